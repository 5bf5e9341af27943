// A collective on the GPU: the ranks meet on the host, and then enqueue a plan's kernel or NCCL's.
#include "comm/gpu/connection.hpp"
#include "comm/gpu/transfers.hpp"
#include "support/rounding.hpp"

namespace sennit::comm::gpu {
namespace {

using Call = Spec::Call;

/// Of all ranks' terms, for a reduction that NCCL cannot make.
constexpr std::int64_t most_bytes_gathered = 64 << 20;

struct NativeReduction {
  Nccl::Type type;
  Nccl::Operator operation;
};

/// NCCL has no 16-bit integers and no bitwise operators, and says nothing of NaN or of -0.
std::optional<NativeReduction> native(const Spec& spec) {
  const Type type = spec.share.type;
  const Combine combine = spec.combine;
  if (type == Type::Bool && combine != Combine::Xor) {
    const bool any = combine == Combine::Sum || combine == Combine::Max || combine == Combine::Or;
    return {{Nccl::U8, any ? Nccl::Max : Nccl::Min}};
  }
  if (type == Type::I16 || type == Type::U16 ||
      combine > (ir::is_float(type) ? Combine::Prod : Combine::Max))
    return {};
  constexpr std::array types{Nccl::U8,  Nccl::I8,  Nccl::U8,  Nccl::I32, Nccl::I64,
                             Nccl::U8,  Nccl::U8,  Nccl::U32, Nccl::U64, Nccl::F32,
                             Nccl::F64, Nccl::F16, Nccl::BF16};
  constexpr std::array operations{Nccl::Sum, Nccl::Prod, Nccl::Min, Nccl::Max};
  return {{types.at(static_cast<int>(type)), operations.at(static_cast<int>(combine))}};
}

std::string describe_nccl(const Spec& spec) {
  if (spec.reduces() && !native(spec))
    return "NCCL gathers the terms and a kernel combines them: NCCL lacks this reduction";
  switch (spec.call) {
    case Call::AllReduce:
    case Call::Reduce: return "NCCL's all-reduce";
    case Call::AllGather: return "NCCL's all-gather";
    case Call::ReduceScatter: return "NCCL's reduce-scatter";
    case Call::Broadcast: return "NCCL's broadcast";
    default: return "NCCL's sends and receives";
  }
}

/// One run of a collective through NCCL, which takes only packed data, in place in its own way.
class NcclRun {
 public:
  NcclRun(Connection& connection, Lock& lock, const Source& source, const Spec& spec,
          api::Stream stream, ScratchSource scratch)
      : connection_(connection),
        lock_(lock),
        source_(source),
        spec_(spec),
        stream_(stream),
        scratch_(scratch) {}

  /// For a call that is in place, `in` is `out`.
  void enqueue(const DeviceView& in, const DeviceView& out) {
    const bool is_one_sided = spec_.is_one_sided_on(rank_);
    const bool only_reads = (spec_.call == Call::Broadcast && spec_.root == rank_) ||
                            (is_one_sided && spec_.call != Call::Scatter);
    const bool drops_sum = is_one_sided && spec_.call == Call::Reduce;
    out_ = is_packed(*out.layout) && !drops_sum ? out.first : scratch_(out.bytes());
    in_ = in.first;
    if (is_one_sided || spec_.call == Call::Broadcast || reduces_whole()) {
      if (out_ != in_ && (only_reads || spec_.reduces())) pack(in, out_, {0, bytes_}, stream_);
      in_ = out_;
    } else if (!is_packed(*in.layout) || is_in_the_way(in.bytes(), out.bytes())) {
      in_ = scratch_(in.bytes());
      pack(in, in_, {0, in.bytes()}, stream_);
    }
    move();
    if (out_ != out.first && !only_reads) unpack(out_, out, {0, out.bytes()}, stream_);
  }

 private:
  [[nodiscard]] bool reduces_whole() const {
    return spec_.call == Call::AllReduce || spec_.call == Call::Reduce;
  }

  [[nodiscard]] bool is_in_the_way(std::int64_t in_bytes, std::int64_t out_bytes) const {
    const bool is_in_place = (spec_.call == Call::AllGather && in_ == out_ + rank_ * bytes_) ||
                             (spec_.call == Call::ReduceScatter && out_ == in_ + rank_ * bytes_);
    return !is_in_place && in_ < out_ + out_bytes && out_ < in_ + in_bytes;
  }

  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) {
    connection_.call(lock_, source_,
                     [&](Nccl::Comm comm) { return function(arguments..., comm, stream_); });
  }

  void move() {
    const Nccl& nccl = connection_.nccl;
    if (spec_.call == Call::AllGather) return call(nccl.all_gather, in_, out_, bytes_, Nccl::U8);
    if (spec_.call == Call::Broadcast)
      return call(nccl.broadcast, in_, out_, bytes_, Nccl::U8, spec_.root);
    if (spec_.call == Call::AllToAll) return swap_shares(in_, out_, bytes_);
    if (!spec_.reduces()) return pass_with_root();
    const auto how = native(spec_);
    if (!how) return gather_and_fold();
    call(reduces_whole() ? nccl.all_reduce : nccl.reduce_scatter, in_, out_,
         bytes_ / ir::size_of(spec_.share.type), how->type, how->operation);
  }

  void pass_with_root() {
    const bool gathers = spec_.call == Call::Gather;
    std::vector<Passage> passages{{gathers, spec_.root, gathers ? in_ : out_, bytes_}};
    for (int peer = 0; rank_ == spec_.root && peer < ranks_; ++peer)
      passages.push_back({!gathers, peer, (gathers ? out_ : in_) + peer * bytes_, bytes_});
    connection_.pass(lock_, source_, passages, stream_);
  }

  /// `length` bytes of each share of `from` go to its rank.
  void swap_shares(Address from, Address to, std::int64_t length) {
    std::vector<Passage> passages;
    for (int peer = 0; peer < ranks_; ++peer) {
      passages.push_back({true, peer, from + peer * bytes_, length});
      passages.push_back({false, peer, to + peer * length, length});
    }
    connection_.pass(lock_, source_, passages, stream_);
  }

  void gather_and_fold() {
    constexpr std::int64_t widest = 16;
    const std::int64_t most =
        std::min(most_bytes_gathered, connection_.group.wiring.mpi_message_bytes);
    const std::int64_t piece = std::min(bytes_, round_up(ceil_div(most, ranks_), widest));
    const Address terms = scratch_(piece * ranks_);
    for (std::int64_t at = 0; at < bytes_; at += piece) {
      const std::int64_t length = std::min(piece, bytes_ - at);
      if (reduces_whole()) {
        call(connection_.nccl.all_gather, in_ + at, terms, length, Nccl::U8);
      } else {
        swap_shares(in_ + at, terms, length);
      }
      fold(terms, ranks_, out_ + at, length, {spec_.combine, spec_.share.type}, stream_);
    }
  }

  Connection& connection_;
  Lock& lock_;
  const Source& source_;
  const Spec& spec_;
  api::Stream stream_;
  ScratchSource scratch_;
  const int rank_ = connection_.group.wiring.rank;
  const int ranks_ = connection_.group.wiring.size;
  const std::int64_t bytes_ = spec_.share_bytes();
  Address in_ = 0;
  Address out_ = 0;
};

class GpuCollective final : public Wrapper {
 public:
  struct Details {
    CommunicatorRef group;
    Source source;
    Spec spec;
    std::vector<ir::Layout> layouts;
    std::shared_ptr<const collective::KernelPlan> plan;  // null for NCCL
  };

  GpuCollective(std::shared_ptr<Transfer> meeting, Details details)
      : Wrapper(std::move(meeting)), details_(std::move(details)) {}

  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<GpuCollective>(on_host().clone(), details_);
  }

  void start(std::span<std::byte* const> views, Starting /*how*/) override {
    const auto& [group, source, spec, layouts, plan] = details_;
    close_exchanges();
    on_host().start_and_wait(views);
    if (spec.share_bytes() == 0) return;
    Connection& connection = *group->gpu;
    Window* const window = plan ? connection.plans.window_for(*plan, source) : nullptr;
    const DeviceView in{reinterpret_cast<Address>(views[0]), &layouts.front()};
    const DeviceView out{reinterpret_cast<Address>(views[layouts.size() - 1]), &layouts.back()};
    Lock lock = group->enter(source);
    const auto operation = connection.begin(lock, source, spec.describe());
    connection.enqueue(operation, [&] {
      if (window)
        return connection.plans.run(*details_.plan, *window, details_.spec, in, out, *operation);
      const auto scratch = [&](std::int64_t bytes) { return operation->scratch(bytes); };
      NcclRun(connection, lock, details_.source, details_.spec, connection.stream(), scratch)
          .enqueue(in, out);
    });
    in_flight_ = operation;
  }

  void wait() override {
    if (in_flight_) Connection::order_after(*std::exchange(in_flight_, nullptr));
  }

  [[nodiscard]] const Details& details() const { return details_; }

 private:
  Details details_;
  std::shared_ptr<Operation> in_flight_;
};

}  // namespace

CapturedCollective capture_collective(const graph::Transfer& transfer) {
  const auto* collective = dynamic_cast<const GpuCollective*>(&transfer);
  if (!collective || collective->details().plan) return {};
  return [details = collective->details()](Lock& lock, std::span<std::byte* const> views,
                                           api::Stream stream, ScratchSource scratch) {
    const auto& [group, source, spec, layouts, plan] = details;
    if (spec.share_bytes() == 0) return;
    NcclRun(*group->gpu, lock, source, spec, stream, scratch)
        .enqueue({reinterpret_cast<Address>(views[0]), &layouts.front()},
                 {reinterpret_cast<Address>(views[layouts.size() - 1]), &layouts.back()});
  };
}

graph::RankGroup::Made make_collective(const CommunicatorRef& group, const Request& request) {
  const Spec& spec = request.spec;
  if (!group->gpu || !spec.has_shares()) {
    const auto collective = std::make_shared<Collective>(group, request);
    return staged({collective, collective->facts()}, !spec.has_shares() && spec.call != Call::Uneven
                                                         ? ""
                                                     : group->gpu ? "the host must learn its counts"
                                                                  : group->why_staged);
  }
  GpuCollective::Details details{group, request.source, spec};
  for (const ir::Layout* layout : request.views) {
    if (layout) details.layouts.push_back(*layout);
  }
  Request meeting = request;
  meeting.only_meets = true;
  std::string how = describe_nccl(spec);
  if (request.plan) {
    group->chooser.choose(request.source, spec, request.plan);  // throws if it will not do
    PlanKernels& plans = group->gpu->plans;
    const auto plan = plans.lower(*request.plan);
    const std::string obstacle = spec.is_one_sided()
                                     ? "a plan's kernel needs an input and an output on every rank"
                                     : plans.obstacle_to(*plan);
    meeting.kernel_digest = plan->digest;
    if (obstacle.empty()) details.plan = plan;
    how = obstacle.empty()
              ? fmt::format("{} as a kernel over peers' memory{}{}: it was asked for", plan->name,
                            plan->packet_cells > 0 ? ", with packets" : "",
                            plan->uses_switch ? ", through the switch" : "")
              : fmt::format("{}, in place of the plan \"{}\", since {}", how, plan->name, obstacle);
  }
  const std::int64_t bytes = spec.share_bytes() * (details.layouts.size() > 1 ? group->size() : 1);
  return {std::make_shared<GpuCollective>(std::make_shared<Collective>(group, meeting),
                                          std::move(details)),
          facts_on_gpu({.what = spec.describe(), .how = std::move(how)}, bytes)};
}

}  // namespace sennit::comm::gpu
