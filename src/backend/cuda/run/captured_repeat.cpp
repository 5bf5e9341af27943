#include "backend/cuda/run/captured_repeat.hpp"

#include <algorithm>
#include <map>

#include "backend/cuda/run/batch.hpp"

namespace sennit::backend::cuda {
namespace {

using Capture = graph::Capture;

/// The same on all ranks, whatever else their bodies hold.
constexpr std::int64_t most_passes_a_launch = 1000;

/// One pass, with a library's calls in place of its transfers. As when the host drives, a send only
/// copies its data, and the messages so far are swapped when one of them is waited for.
class Pass {
 public:
  struct Call {
    Capture::Step::Kind kind;
    std::vector<int> transfers;  // among the program's
  };

  /// Its calls are numbered from `first_callback`.
  Pass(std::span<const Step> body, int first_callback) : first_callback_(first_callback) {
    add(body);
    swap_held();
  }

  std::vector<Step> steps;
  std::vector<Call> calls;
  int in_flight = 0;  // at its end

 private:
  void add(std::span<const Step> body) {
    for (const Step& step : body) {
      if (const auto* split = std::get_if<passes::Split>(&step)) {
        add_boxes(split->kernel(), split->parts[0].boxes);
        add(split->transfers());
        add_boxes(split->kernel(), split->parts[1].boxes);
      } else if (const auto* transfer = std::get_if<TransferStep>(&step)) {
        add(*transfer);
      } else {
        steps.push_back(step);
      }
    }
  }

  void add_boxes(const Launch& kernel, std::span<const ir::Box> boxes) {
    for (const ir::Box& box : boxes)
      std::get<KernelStep>(steps.emplace_back(*kernel.as<KernelStep>())).range = box;
  }

  void add(const TransferStep& step) {
    using Kind = graph::TransferFacts::Kind;
    const Kind kind = step.transfer->kind;
    if (kind != Kind::Send && step.phase != Phase::Whole)
      in_flight += step.phase == Phase::Start ? 1 : -1;
    if (kind == Kind::Collective) {
      if (step.phase == Phase::Wait) return;
      swap_held();
      return add_call(Capture::Step::Kind::Collective, {&step});
    }
    if (step.phase != Phase::Wait) held_.push_back(&step);
    if (kind == Kind::Send) return add_call(Capture::Step::Kind::Copy, {&step});
    const auto is_this = [&](const TransferStep* held) {
      return held->foreign.callback == step.foreign.callback;
    };
    if (step.phase != Phase::Start && std::ranges::any_of(held_, is_this)) swap_held();
  }

  void swap_held() {
    if (!held_.empty()) add_call(Capture::Step::Kind::Exchange, std::exchange(held_, {}));
  }

  void add_call(Capture::Step::Kind kind, const std::vector<const TransferStep*>& transfers) {
    CallbackStep call;
    call.role = Role::Native;
    call.loops = transfers[0]->loops;
    call.foreign = {.callback = first_callback_ + static_cast<int>(calls.size()),
                    .place = graph::Foreign::Place::GpuStream};
    calls.push_back({kind});
    for (const TransferStep* transfer : transfers) {
      calls.back().transfers.push_back(transfer->foreign.callback);
      call.order.insert(call.order.end(), transfer->order.begin(), transfer->order.end());
      if (kind == Capture::Step::Kind::Exchange &&
          transfer->transfer->kind == graph::TransferFacts::Kind::Send)
        continue;
      // Its last view stands for its communicator.
      call.views.insert(call.views.end(), transfer->views.begin(), transfer->views.end() - 1);
      const auto& uses = transfer->foreign.uses;
      call.foreign.uses.insert(call.foreign.uses.end(), uses.begin(), uses.end() - 1);
    }
    steps.emplace_back(std::move(call));
  }

  int first_callback_;
  std::vector<const TransferStep*> held_;
};

class CapturedCall final : public graph::Callback {
 public:
  CapturedCall(Capture& capture, std::size_t step) : capture_(capture), step_(step) {}

  /// As a Thrown, or the graph would be built again, with no other rank.
  void call(const graph::Call& call) const override {
    try {
      capture_.enqueue(step_, call.views, call.stream.value_or(nullptr));
    } catch (const Error& error) {
      throw Thrown(error.what(), std::current_exception());
    }
  }

 private:
  Capture& capture_;
  std::size_t step_;
};

class CapturedRepeat final : public Executable {
 public:
  CapturedRepeat(const Control& control, const Schedule& schedule, Ready on_host)
      : control_(control), schedule_(schedule), on_host_(std::move(on_host)) {}

  void bind(const Arguments& arguments) override {
    on_host_->bind(arguments);
    if (!std::exchange(is_drafted_, true)) draft(arguments);
    std::ranges::copy(arguments.callbacks, callbacks_.begin());
    Arguments extended = arguments;
    extended.callbacks = callbacks_;
    for (const auto& [passes, batch] : batches_) batch->bind(extended);
  }

  void run() override {
    for (std::int64_t left = control_.limit.value_or(0); left > 0; left -= most_passes_a_launch) {
      const std::int64_t passes = std::min(left, most_passes_a_launch);
      interrupt::throw_if_any();
      if (!try_launch(passes)) on_host_->repeat(passes);
    }
  }

 private:
  void draft(const Arguments& arguments) {
    callbacks_.resize(arguments.callbacks.size());
    const Pass pass(control_.body, static_cast<int>(callbacks_.size()));
    std::vector<Capture::Step> steps;
    for (const auto& [kind, transfers] : pass.calls) {
      steps.push_back({kind});
      for (const int transfer : transfers)
        steps.back().transfers.push_back(arguments.transfers[transfer].get());
    }
    if (pass.in_flight == 0)
      capture_ = steps[0].transfers[0]->rank_group().capture(control_.source, steps);
    if (!capture_) return;
    for (std::size_t step = 0; step < steps.size(); ++step)
      callbacks_.push_back(std::make_shared<CapturedCall>(*capture_, step));
    const std::int64_t all = control_.limit.value_or(0);
    for (const std::int64_t passes :
         {std::min(all, most_passes_a_launch), all % most_passes_a_launch}) {
      if (passes == 0 || batches_.contains(passes)) continue;
      Control unrolled = control_;
      unrolled.limit = passes;
      unrolled.body = pass.steps;
      unrolled.is_unrolled = true;
      batches_[passes] = make_shared_batch(std::move(unrolled), schedule_);
    }
  }

  /// A vote may wait for a rank that never casts one, so after each refusal they are half as often.
  /// So they are while each launch needs a new graph, which costs more than it saves.
  bool try_launch(std::int64_t passes) {
    constexpr std::int64_t longest_period = 1024, most_builds_in_a_row = 8;
    if (!capture_ || capture_->count_try() % period_ != 0) return false;
    SharedBatch& batch = *batches_.at(passes);
    const Capture::Vote verdict =
        capture_->vote(passes, batch.is_built() ? Capture::Vote::Replay : Capture::Vote::Build);
    builds_in_a_row_ = verdict == Capture::Vote::Replay
                           ? 0
                           : builds_in_a_row_ + (verdict == Capture::Vote::Build ? 1 : 0);
    const bool is_wasted =
        verdict == Capture::Vote::Refuse || builds_in_a_row_ > most_builds_in_a_row;
    period_ = is_wasted ? std::min(2 * period_, longest_period) : 1;
    if (verdict == Capture::Vote::Refuse) return false;
    if (verdict == Capture::Vote::Build) batch.forget_graph();
    capture_->launch([&] { batch.run(); });
    return true;
  }

  const Control& control_;
  const Schedule& schedule_;
  Ready on_host_;
  bool is_drafted_ = false;
  std::unique_ptr<Capture> capture_;
  std::vector<std::shared_ptr<const graph::Callback>>
      callbacks_;                                                 // the program's, and then its own
  std::map<std::int64_t, std::unique_ptr<SharedBatch>> batches_;  // by their passes
  std::int64_t builds_in_a_row_ = 0;
  std::int64_t period_ = 1;
};

}  // namespace

Ready make_captured_repeat(const Control& control, const Schedule& schedule, Ready on_host) {
  return std::make_unique<CapturedRepeat>(control, schedule, std::move(on_host));
}

}  // namespace sennit::backend::cuda
