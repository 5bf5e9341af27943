#include "comm/node/node_group.hpp"

#include <cstring>

#include "comm/collectives/flat_plan.hpp"
#include "comm/collectives/packet_run.hpp"
#include "comm/collectives/staging.hpp"
#include "comm/transport/backoff.hpp"

namespace sennit::detail {

using comm::Spec;

class NodeGroup::State {
 public:
  State(int rank, int size, Host host)
      : wiring(rank, size, host.all_gather), host_(std::move(host)) {
    if (wiring.is_one_node()) packets_.prepare(chooser_.plan_for_packets(), wiring);
  }

  void prefer(const collective::Plan& plan) {
    const int root = std::max(plan.verify().root, 0);
    const bool is_reduce = plan.collective() == collective::Collective::Reduce;
    const Spec spec{is_reduce ? Spec::Call::Reduce : static_cast<Spec::Call>(plan.collective()),
                    {Type::F64, 1, 1},
                    Combine::Sum,
                    false,
                    root};
    if (!chooser_.choose({.call = "plan"}, spec, &plan).may_share)
      fail("the plan \"{}\" has too many chunks in one message for shared memory", plan.name());
    users_plans_.emplace_back(plan, root);
  }

  [[nodiscard]] const collective::Plan* plan_for(const Spec& spec) const {
    for (const auto& [plan, root] : users_plans_) {
      if (plan.collective() == spec.collective() && (!spec.has_root() || root == spec.root))
        return &plan;
    }
    return nullptr;
  }

  [[gnu::always_inline]] void run(const PlainCall& call, bool is_ours) {
    auto* const in = static_cast<std::byte*>(const_cast<void*>(call.in));
    auto* const out = static_cast<std::byte*>(call.out);
    const std::int64_t bytes = call.share_bytes;
    if (wiring.size == 1) {
      if (bytes > 0 && call.kind != CollectiveKind::Broadcast) std::memmove(out, in, bytes);
      return;
    }
    if (!failure.empty()) fail("{}", failure);
    try {
      Prepared& prepared = is_ours ? last_of_ours_ : last_by_kind_[static_cast<int>(call.kind)];
      if (!prepared.suits(call)) prepare(prepared, call, is_ours);
      const std::uint64_t fingerprint = begin(prepared.digest);
      if (prepared.choice.in_packets) {
        if (in != out && bytes > 0) std::memmove(out, in, bytes);
        packets_.begin(out, bytes, prepared.combine, fingerprint);
        if (!packets_.advance(patience_)) wait([&](bool& /*moved*/) { return packets_.advance(); });
      } else if (bytes > 0) {
        run_plan(prepared, in, out, fingerprint);
      }
      wiring.note_end_of(calls_);
    } catch (const std::exception& error) {
      failure = error.what();
      wiring.progress_of(wiring.rank).has_failed = true;
      throw;
    }
  }

  comm::Wiring wiring;
  std::string failure;

 private:
  /// What depends only on the kind of call, and not on its buffers.
  struct Prepared {
    Spec spec;
    std::int64_t share_bytes = -1;
    comm::Choice choice;
    comm::CombineFunction combine;
    std::uint64_t digest = 0;
    const comm::FlatPlan* flat = nullptr;

    [[nodiscard]] bool suits(const PlainCall& call) const {
      return share_bytes == call.share_bytes && spec.share.type == call.how.type &&
             spec.combine == call.how.combine && spec.root == call.root;
    }
  };

  /// Of a word of `Progress::last_calls`. The rest stand for the call.
  static constexpr std::uint64_t bits_of_number = 0xffff;

  [[gnu::noinline]] void prepare(Prepared& last, const PlainCall& call, bool is_ours) {
    const Spec spec{Spec::call_of(call.kind),
                    {call.how.type, 1, call.share_bytes / ir::size_of(call.how.type)},
                    call.how.combine,
                    false,
                    call.root};
    const collective::Plan* const plan = is_ours ? nullptr : plan_for(spec);
    last = {spec, call.share_bytes, chooser_.choose({.call = "collective"}, spec, plan),
            comm::combine_function(call.how), spec.digest() + (is_ours ? 1 : 0)};
    const collective::Rounds* const rounds = last.choice.plan;
    if (plan) {
      last.digest += rounds->digest;
    } else if (spec.call != Spec::Call::AllReduce && chooser_.is_small(call.share_bytes) &&
               comm::FlatPlan::can_hold(*rounds)) {
      last.flat = &flat_plans_.try_emplace(rounds, *rounds, wiring).first->second;
      scratch_.at_least((rounds->scratch_cells + 1) * call.share_bytes);
    }
  }

  /// Gives the call's fingerprint.
  std::uint64_t begin(std::uint64_t digest) {
    const std::uint64_t number = ++calls_;
    auto& last_calls = wiring.progress_of(wiring.rank).last_calls;
    last_calls[number % last_calls.size()].store(
        (digest & ~bits_of_number) | (number & bits_of_number), std::memory_order_relaxed);
    return digest + number * 0x9e3779b97f4a7c15;
  }

  /// Where an all-gather's input lies if it is in place. For the others, that is the output.
  [[nodiscard]] std::byte* own_share_of(const Prepared& call, std::byte* out) const {
    return out + (call.spec.call == Spec::Call::AllGather ? wiring.rank * call.share_bytes : 0);
  }

  [[gnu::always_inline]] void run_plan(const Prepared& call, std::byte* in, std::byte* out,
                                       std::uint64_t fingerprint) {
    const Spec& spec = call.spec;
    const std::int64_t bytes = call.share_bytes;
    const bool in_place = call.choice.plan->in_place;
    const bool has_one = spec.call == Spec::Call::Broadcast || spec.is_one_sided_on(wiring.rank);
    if (has_one)
      in = out = spec.call == Spec::Call::Reduce || spec.call == Spec::Call::Gather ? in : out;
    const bool is_apart = in >= out + bytes * spec.output_shares(wiring.size) ||
                          out >= in + bytes * spec.input_shares(wiring.size);
    const bool will_do = has_one || is_apart || (in_place && in == own_share_of(call, out));
    if (call.choice.users_plan || !will_do) return run_on_copies(call, in, out, fingerprint);
    std::byte* const original = in_place && is_apart ? in : nullptr;
    if (!call.flat)
      return run_pieces(call, {in_place ? out : in, out}, original, bytes, fingerprint);
    call.flat->run({in_place ? out : in, out, scratch_.data(), original}, bytes, call.combine,
                   fingerprint, [this](auto attempt) { return wait_for_pointer(attempt); });
    if (original && spec.call == Spec::Call::AllGather)
      std::memcpy(own_share_of(call, out), original, bytes);
  }

  [[gnu::noinline]] void run_on_copies(const Prepared& call, std::byte* in, std::byte* out,
                                       std::uint64_t fingerprint) {
    const Spec& spec = call.spec;
    const auto row = [&](int shares) {
      const bool has_one = spec.is_one_sided_on(wiring.rank);
      return comm::row_of({spec.share.type, 1, spec.share.count * (has_one ? 1 : shares)});
    };
    const ir::Layout input = row(spec.input_shares(wiring.size));
    const ir::Layout output = row(spec.output_shares(wiring.size));
    const comm::Buffers own =
        staging_.begin(spec, call.choice, {in, &input}, {out, &output}, wiring);
    run_pieces(call, own, nullptr, staging_.share_bytes(), fingerprint);
    staging_.finish();
  }

  [[gnu::noinline]] void run_pieces(const Prepared& call, comm::Buffers own, std::byte* original,
                                    std::int64_t share_bytes, std::uint64_t fingerprint) {
    comm::Piece piece{.plan = call.choice.plan,
                      .fingerprint = fingerprint,
                      .own = own,
                      .share_bytes = share_bytes,
                      .combine = call.combine,
                      .original = original};
    for (; piece.offset < share_bytes; piece.offset += piece.bytes) {
      piece.bytes = std::min(call.choice.piece_bytes, share_bytes - piece.offset);
      piece.cell_bytes =
          comm::cell_bytes_for(*piece.plan, piece.bytes, call.spec.share.element_bytes());
      plan_run_.begin(piece);
      bool moved = false;
      const bool has_ended = plan_run_.advance(moved);
      // In place, the plan would not have to copy it.
      if (original && call.spec.call == Spec::Call::AllGather)
        std::memcpy(own_share_of(call, own[1]) + piece.offset, original + piece.offset,
                    piece.bytes);
      if (!has_ended) wait([&](bool& has_moved) { return plan_run_.advance(has_moved); });
    }
  }

  template <class Attempt>
  [[gnu::noinline]] std::byte* wait_for_pointer(Attempt attempt) {
    std::byte* found = nullptr;
    wait([&](bool& /*moved*/) { return (found = attempt()) != nullptr; });
    return found;
  }

  template <class Advance>
  void wait(const Advance& advance) {
    bool moved = false;
    for (int spins = comm::Backoff::spins(); spins > 0; --spins) {
      if (advance(moved)) return;
    }
    constexpr std::chrono::milliseconds between_looks_for_faults(20);
    comm::Backoff since_look;
    for (comm::Backoff backoff; !advance(moved);) {
      if (std::exchange(moved, false)) backoff = {};
      try {
        host_.while_waiting(backoff.waited());
      } catch (const Error& error) {
        fail("{}{}", error.what(), latecomer());
      }
      host_.may_sleep ? backoff.pause(false) : backoff.pause_awake();
      if (since_look.waited() < between_looks_for_faults) continue;
      since_look = {};
      if (const std::string fault = find_fault(); !fault.empty()) {
        if (advance(moved)) return;
        fail("{}", fault);
      }
    }
  }

  /// What that rank has noted in the place of this call.
  [[nodiscard]] std::uint64_t call_of(int rank) const {
    const auto& last_calls = wiring.progress_of(rank).last_calls;
    return last_calls[calls_ % last_calls.size()];
  }

  [[nodiscard]] std::string latecomer() const {
    for (int peer = 0; peer < wiring.size; ++peer) {
      if (call_of(peer) != call_of(wiring.rank) &&
          wiring.progress_of(peer).collectives_ended < calls_)
        return fmt::format(", which rank {} had not begun", peer);
    }
    return {};
  }

  /// Why the call can never end, or empty.
  [[nodiscard]] std::string find_fault() const {
    std::string fault;
    for (int peer = 0; peer < wiring.size; ++peer) {
      const comm::Wiring::Progress& progress = wiring.progress_of(peer);
      const std::uint64_t difference = call_of(peer) ^ call_of(wiring.rank);
      if (difference != 0 && (difference & bits_of_number) == 0)
        return fmt::format(
            "ranks {} and {} are in different collectives, or differ in the size, type, "
            "operation, root or plan",
            wiring.rank, peer);
      const bool has_failed = progress.has_failed;
      const bool has_stopped = has_failed || (host_.has_gone && host_.has_gone(peer));
      // One that has failed may only have noticed another's end.
      if (has_stopped && progress.collectives_ended < calls_ && (fault.empty() || !has_failed))
        fault = fmt::format("rank {} has {}, and left rank {} waiting in a collective", peer,
                            has_failed ? "failed" : "ended", wiring.rank);
    }
    return fault;
  }

  Host host_;
  std::vector<std::pair<collective::Plan, int>> users_plans_;  // with their roots
  comm::Chooser chooser_{wiring};
  comm::PacketRun packets_;
  comm::PlanRun plan_run_{wiring};
  comm::Staging staging_;
  std::map<const collective::Rounds*, comm::FlatPlan> flat_plans_;
  comm::Bytes scratch_;  // for those
  std::array<Prepared, static_cast<int>(CollectiveKind::Scatter) + 1> last_by_kind_;
  Prepared last_of_ours_;
  std::int64_t calls_ = 0;
  const int patience_ = is_oversubscribed() ? 1 : 1000;  // about two microseconds of looks
};

NodeGroup::NodeGroup(std::unique_ptr<State> state) : state_(std::move(state)) {}
NodeGroup::~NodeGroup() = default;

std::unique_ptr<NodeGroup> NodeGroup::make(int rank, int size, Host host) {
  if (size > most_ranks) return nullptr;
  auto state = std::make_unique<State>(rank, size, std::move(host));
  if (!state->wiring.is_one_node()) return nullptr;
  return std::unique_ptr<NodeGroup>(new NodeGroup(std::move(state)));
}

void NodeGroup::prefer(const collective::Plan& plan) {
  if (plan.ranks() == state_->wiring.size) state_->prefer(plan);
}

bool NodeGroup::has_plan_for(CollectiveKind kind, int root) const {
  return state_->plan_for({.call = Spec::call_of(kind), .root = root}) != nullptr;
}

void NodeGroup::run(const PlainCall& call) { state_->run(call, false); }

void NodeGroup::barrier() { state_->run({}, true); }

bool NodeGroup::all_say(bool yes) {
  state_->run({.in = &yes, .out = &yes, .share_bytes = 1, .how = {Combine::And, Type::Bool}}, true);
  return yes;
}

double NodeGroup::greatest(double value) {
  state_->run(
      {.in = &value, .out = &value, .share_bytes = sizeof value, .how = {Combine::Max, Type::F64}},
      true);
  return value;
}

bool NodeGroup::has_failed() const { return !state_->failure.empty(); }

}  // namespace sennit::detail
