// sennit/detail/transfer.hpp: each call is checked, and then recorded or run at once.
#include "comm/gpu/transfers.hpp"
#include "comm/session.hpp"
#include "comm/transport/tags.hpp"
#include "runtime/api/transfers.hpp"
#include "sennit/comm.hpp"
#include "support/for_bindings.hpp"
#include "support/text.hpp"

namespace sennit {
namespace comm {
namespace {

using runtime::TransferUse;
using Usage = TransferUse::Kind;

/// A call's views, and then its communicator.
class CallViews {
 public:
  CallViews(const Source& source, const CommunicatorState& group,
            std::initializer_list<TransferUse> views) {
    for (const TransferUse& use : views) {
      if (!use.view) continue;
      if (!use.view->storage()) fail(source, "a View or Scalar is empty (default-constructed)");
      all_[count_++] = use;
    }
    all_[count_++] = {&group.token, Usage::Change};
  }

  [[nodiscard]] std::span<const TransferUse> all() const { return {all_.data(), count_}; }
  [[nodiscard]] std::span<const TransferUse> views() const { return all().first(count_ - 1); }

  [[nodiscard]] bool any_is_on_gpu() const {
    return std::ranges::any_of(
        views(), [](const TransferUse& use) { return use.view->storage()->is_on_gpu(); });
  }

  /// Calls `transfer(addresses)` once pending work has run.
  template <class Transfer>
  void run_now(const Source& source, const Transfer& transfer) const {
    std::array<std::byte*, most> addresses{};
    runtime::look_for_transfer(source, all(), addresses.data());
    try {
      transfer(addresses);
    } catch (const std::exception& error) {
      runtime::spoil(views(), error.what());
      throw;
    }
    if (timeline::enabled()) timeline::flush();
  }

 private:
  static constexpr std::size_t most = 5;

  std::array<TransferUse, most> all_;
  std::size_t count_ = 0;
};

/// On the GPU even a call that runs at once is recorded, so that its views can stay there.
void submit_to_gpu(const CommunicatorState& group, const Source& source, const CallViews& uses,
                   bool records, graph::RankGroup::Made made) {
  if (records) return runtime::record_transfer(source, uses.all(), std::move(made));
  // From within a run, a thread that may not communicate would fail the whole group.
  if (!group.has_failed()) static_cast<void>(group.enter(source));
  runtime::run_transfer(source, uses.all(), std::move(made));
}

void submit(const CommunicatorRef& group, Request&& request, const CallViews& uses) {
  for (std::size_t v = 0; v < uses.views().size(); ++v)
    request.views[v] = &uses.views()[v].view->layout();
  const bool records = runtime::records_transfers(request.source);
  const bool does_nothing = group->wiring.size == 1 && uses.views().size() < 2;
  if (does_nothing && !request.plan) return;
  // A recorded run would hide that an uneven all-to-all's shortfall leaves the ranks in step.
  if ((group->is_on_gpu && (records || request.spec.call != Spec::Call::Uneven)) ||
      uses.any_is_on_gpu()) {
    Lock lock(Session::get().mutex);
    graph::RankGroup::Made made = gpu::make_collective(group, request);
    lock.unlock();
    if (!does_nothing) submit_to_gpu(*group, request.source, uses, records, std::move(made));
    return;
  }
  if (records) {
    Lock lock(Session::get().mutex);
    const auto collective = std::make_shared<Collective>(group, request);
    lock.unlock();
    if (!does_nothing)
      runtime::record_transfer(request.source, uses.all(), {collective, collective->facts()});
    return;
  }
  if (request.plan) {  // refuse an unsuitable plan before any view can be spoiled
    const Lock lock(Session::get().mutex);
    group->chooser.choose(request.source, request.spec, request.plan);
  }
  uses.run_now(request.source, [&](std::span<std::byte* const> addresses) {
    const Spec& spec = request.spec;
    if (group->is_quick() && request.can_be_quick(group->chooser)) {
      const CombineFunction combine = combine_function({spec.combine, spec.share.type});
      if (!group->all_reduce_quickly(addresses[0], spec.share_bytes(), combine, spec.digest()))
        Collective(group, request).go_on_slowly(addresses);
      return;
    }
    Lock lock = group->enter(request.source);
    Collective(group, request).run(lock, addresses);
  });
}

/// The other ranks may well go on to make a collective that throws here.
template <class Submit>
void submit_or_refuse(const CommunicatorRef& group, const Submit& submit) {
  try {
    submit();
  } catch (const Contained&) {
    throw;
  } catch (const std::exception& error) {
    detail::refuse_collective(group, error.what());
    throw;
  }
}

void check_rank(const Source& source, const CommunicatorState& group, const char* role, int rank) {
  if (rank < 0 || rank >= group.wiring.size)
    fail(source, "the {} is {}, but the ranks are 0 to {}", role, rank, group.wiring.size - 1);
}

void check_tag(const Source& source, int tag) {
  if (tag < 0 || tag >= tags::users)
    fail(source, "the tag {} is not from 0 to {}", tag, tags::users - 1);
}

/// The elements in one rank's share.
std::int64_t share_of(const Source& source, const Spec& spec, const detail::CollectiveCall& call,
                      const Wiring& wiring) {
  if (spec.is_one_sided_on(wiring.rank))
    return (spec.call == Spec::Call::Scatter ? call.out : call.in).layout().size();
  const int ranks = wiring.size;
  const std::int64_t in = call.in.layout().size();
  const std::int64_t out = call.out.layout().size();
  const int in_shares = spec.input_shares(ranks);
  const int out_shares = spec.output_shares(ranks);
  if (in % in_shares == 0 && out == in / in_shares * out_shares) return in / in_shares;
  const bool gathers = spec.call == Spec::Call::AllGather || spec.call == Spec::Call::Gather;
  fail(source, "the input has {} and the output {}; on {}, {}", counted(in, "element", "elements"),
       out, counted(ranks, "rank", "ranks"),
       spec.call == Spec::Call::AllToAll
           ? fmt::format("they must be equal, and a multiple of {}", ranks)
       : gathers ? fmt::format("the output must have {}", in * ranks)
                 : fmt::format("the input must have {}", out * ranks));
}

void check_and_submit(const CommunicatorRef& group, const detail::CollectiveCall& call) {
  using enum Spec::Call;
  constexpr std::array names{"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                             "broadcast",  "reduce",     "gather",         "scatter"};
  Request request{.source = {names.at(static_cast<int>(call.kind)), {}, call.where},
                  .spec = {Spec::call_of(call.kind), {}, call.combine, false, call.root},
                  .plan = call.plan};
  Spec& spec = request.spec;
  const bool is_one_sided = spec.is_one_sided_on(group->wiring.rank);
  const bool in_place = spec.call == AllReduce || spec.call == Broadcast || spec.call == Reduce;
  const bool only_listens = spec.call == Broadcast && call.root != group->wiring.rank;
  const bool has_input = is_one_sided ? spec.call != Scatter : !in_place;
  const bool has_output = !is_one_sided || spec.call == Scatter;
  const CallViews uses(request.source, *group,
                       {{has_input ? &call.in : nullptr, Usage::Read},
                        {has_output ? &call.out : nullptr,
                         in_place && !only_listens ? Usage::Change : Usage::Overwrite}});
  check_rank(request.source, *group, "root", call.root);
  const ir::Layout& layout = uses.views()[0].view->layout();
  spec.share = {layout.type, layout.parts, share_of(request.source, spec, call, group->wiring)};
  spec.any_order = call.any_order && spec.reduces();
  submit(group, std::move(request), uses);
}

}  // namespace

void submit_message(const CommunicatorRef& group, const Source& source,
                    const detail::MessageCall& call) {
  const bool records = runtime::records_transfers(source);
  const Usage written = call.count ? Usage::Change : Usage::Overwrite;
  const CallViews uses(source, *group,
                       {{&call.view, call.sends ? Usage::Read : written},
                        {call.count, call.sends ? Usage::Read : Usage::Overwrite}});
  if (call.peer == no_rank) return;
  check_rank(source, *group, "peer", call.peer);
  Message::Call what{group,     source,   call.sends,        call.count != nullptr,
                     call.peer, call.tag, call.view.layout()};
  if (group->is_on_gpu || uses.any_is_on_gpu())
    return submit_to_gpu(*group, source, uses, records, gpu::make_message(std::move(what)));
  if (records) {
    const auto message = std::make_shared<Message>(std::move(what));
    runtime::record_transfer(source, uses.all(), {message, message->facts()});
    return;
  }
  uses.run_now(source, [&](std::span<std::byte* const> addresses) {
    Message message(std::move(what));
    message.start(addresses, {});
    message.wait();
  });
}

}  // namespace comm

using comm::CallViews;
using comm::Usage;

Communicator Communicator::world() { return Communicator(comm::Session::get().world()); }

Communicator Communicator::connect(std::string_view name, int rank, int size) {
  try {
    return Communicator(comm::Session::get().connect(name, rank, size));
  } catch (const Error& error) {
    fail({"connect", std::string(name)}, "{}", error.what());
  }
}

int Communicator::rank() const { return inside_->wiring.rank; }
int Communicator::size() const { return inside_->wiring.size; }

void Communicator::set_timeout_seconds(double seconds) const {
  if (!(seconds >= 0)) fail({.call = "set_timeout"}, "the timeout cannot be {} s", seconds);
  const comm::Lock lock(comm::Session::get().mutex);
  inside_->timeout_seconds = seconds;
}

detail::CommunicatorRef detail::group_of(const void* mpi_communicator) {
  return comm::Session::get().group_of(mpi_communicator);
}

void detail::refuse_collective(const CommunicatorRef& group, std::string_view cause) {
  if (!runtime::is_in_body()) group->refuse(cause);
}

void detail::announce_exit_status(int status) { comm::Session::get().exit_status = status; }

void detail::submit_collective(const CommunicatorRef& group, const CollectiveCall& call) {
  comm::submit_or_refuse(group, [&] { comm::check_and_submit(group, call); });
}

void detail::submit_uneven(const CommunicatorRef& group, const Handle& in,
                           const Handle& counts_sent, const Handle& out,
                           const Handle& counts_received, Location where) {
  comm::submit_or_refuse(group, [&] {
    const Source source{"all_to_all", {}, where};
    const CallViews uses(source, *group,
                         {{&in, Usage::Read},
                          {&out, Usage::Change},
                          {&counts_sent, Usage::Read},
                          {&counts_received, Usage::Overwrite}});
    for (const Handle* counts : {&counts_sent, &counts_received}) {
      if (counts->layout().size() != group->wiring.size)
        fail(source, "\"{}\" has {}, but there {}", counts->label(),
             counted(counts->layout().size(), "count", "counts"),
             (group->size() == 1 ? "is " : "are ") + counted(group->size(), "rank", "ranks"));
    }
    comm::submit(group, {source, {comm::Spec::Call::Uneven, {in.layout().type, in.layout().parts}}},
                 uses);
  });
}

void detail::submit_barrier(const CommunicatorRef& group, Location where) {
  const Source source{"barrier", {}, where};
  comm::submit_or_refuse(group,
                         [&] { comm::submit(group, {source}, CallViews(source, *group, {})); });
}

void detail::submit_message(const CommunicatorRef& group, const MessageCall& call) {
  const char* name =
      call.sends ? (call.count ? "send_first" : "send") : (call.count ? "recv_up_to" : "recv");
  const Source source{name, {}, call.where};
  comm::check_tag(source, call.tag);
  comm::submit_message(group, source, call);
}

detail::Handle detail::receive_new(const CommunicatorRef& group, const Label& label,
                                   ElementType element, int peer, int tag) {
  const Source source{"recv_new", std::string(label.text), label.where};
  comm::check_tag(source, tag);
  runtime::check_may_look(source);
  Handle view = Handle::allocate(label, element, {{Bound(0)}});
  if (peer == no_rank) return view;
  comm::check_rank(source, *group, "peer", peer);
  CallViews(source, *group, {}).run_now(source, [&](std::span<std::byte* const> /*addresses*/) {
    comm::Message message({group, source, false, false, peer, tag, view.layout()});
    message.start_when_announced([&](std::int64_t count) {
      view = Handle::allocate(label, element, {{Bound(count)}});
      return comm::Elements{static_cast<std::byte*>(view.look(true, label.where)), &view.layout()};
    });
    message.wait();
  });
  return view;
}

}  // namespace sennit
