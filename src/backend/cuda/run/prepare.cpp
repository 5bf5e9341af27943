#include "backend/cuda/cuda_backend.hpp"

#include <algorithm>
#include <bit>

#include "backend/control.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/batch.hpp"
#include "backend/cuda/run/captured_repeat.hpp"
#include "backend/cuda/run/residency.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cuda {
namespace {

struct Need {
  ir::ViewBinding view;
  Intent intent;
};

std::vector<Need> needs_of(const Launch& launch) {
  std::vector<Need> needs;
  needs.reserve(launch.views.size());
  for (const ir::ViewBinding& view : launch.views) needs.push_back({view, Intent::Read});
  if (const auto* traced = launch.as<KernelStep>()) {
    for (const Instr& instr : traced->kernel.body) {
      if (ir::writes(instr.kind)) needs[instr.imm].intent = Intent::Change;
    }
  } else {
    const graph::Foreign& foreign = launch.as<passes::ForeignStep>()->foreign;
    for (std::size_t v = 0; v < foreign.uses.size(); ++v) {
      if (foreign.uses[v].write)
        needs[v].intent = foreign.uses[v].overwrites ? Intent::Overwrite : Intent::Change;
      if (v + foreign.undeclared >= needs.size()) needs[v].intent = Intent::Change;
    }
  }
  if (launch.role == Role::Transfer) needs.pop_back();  // its communicator
  // One view may be read where another, of the same bytes, is overwritten.
  std::ranges::stable_sort(needs, {}, &Need::intent);
  return needs;
}

class OnHost final : public Executable {
 public:
  OnHost(std::vector<Need> needs, Ready inner, Phase phase = Phase::Whole)
      : needs_(std::move(needs)), inner_(std::move(inner)), phase_(phase) {}

  void bind(const Arguments& arguments) override {
    residency_ = &Residency::of(arguments);
    inner_->bind(arguments);
  }

  /// The wait for a transfer lets the GPU work on.
  void run() override {
    if (phase_ != Phase::Wait) {
      synchronise();
      for (const auto& [view, intent] : needs_)
        (*residency_)[view.buffer].lend_to_host(view.layout, intent);
      wait_for_stream();
    }
    FirstException failure;
    failure.attempt([&] { inner_->run(); });
    for (const auto& [view, intent] : needs_) {
      if (intent != Intent::Read && phase_ != Phase::Start)
        (*residency_)[view.buffer].take_back(view.layout);
    }
    failure.rethrow();
  }

 private:
  std::vector<Need> needs_;
  Ready inner_;
  Phase phase_;
  Residency* residency_ = nullptr;
};

/// A transfer that takes addresses on the GPU.
class OnDevice final : public Executable {
 public:
  OnDevice(std::vector<Need> needs, Ready inner, Phase phase)
      : needs_(std::move(needs)), inner_(std::move(inner)), phase_(phase) {}

  void bind(const Arguments& arguments) override {
    residency_ = &Residency::of(arguments);
    for (const Need& need : needs_) residency_->address(need.view.buffer);
    addresses_.assign(arguments.addresses.begin(), arguments.addresses.end());
    Arguments on_device = arguments;
    on_device.addresses = addresses_;
    inner_->bind(on_device);
  }

  void run() override {
    for (std::size_t k = 0; phase_ != Phase::Wait && k < needs_.size(); ++k) {
      const int buffer = needs_[k].view.buffer;
      addresses_[buffer] = std::bit_cast<std::byte*>(residency_->address(buffer));
      const std::array bytes{ir::bytes_of(needs_[k].view.layout)};
      (*residency_)[buffer].give_to_device(
          bytes, std::span(bytes).first(needs_[k].intent == Intent::Read ? 0 : 1));
    }
    inner_->run();
  }

 private:
  std::vector<Need> needs_;
  Ready inner_;
  Phase phase_;
  Residency* residency_ = nullptr;
  std::vector<std::byte*> addresses_;
};

/// A zero-fill that touches no memory yet.
class LazyFill final : public Executable {
 public:
  explicit LazyFill(int buffer) : buffer_(buffer) {}

  void bind(const Arguments& arguments) override { residency_ = &Residency::of(arguments); }
  void run() override { (*residency_)[buffer_].zero(); }

 private:
  int buffer_;
  Residency* residency_ = nullptr;
};

/// Runs `inner`, a launch that the host drives, with its views on the side where it needs them.
Ready with_views_at_hand(const Launch& launch, Ready inner) {
  const auto* transfer = launch.as<TransferStep>();
  const Phase phase = transfer ? transfer->phase : Phase::Whole;
  if (transfer && transfer->transfer->on_gpu)
    return std::make_unique<OnDevice>(needs_of(launch), std::move(inner), phase);
  return std::make_unique<OnHost>(needs_of(launch), std::move(inner), phase);
}

/// For a repetition that the host drives.
Ready make_host_repeater(const Control& control, Ready body) {
  if (!control.condition) return make_repeater(control, std::move(body));
  std::vector<Need> needs{{{*control.condition, {.type = ir::Type::Bool}}, Intent::Read}};
  std::vector<Ready> pass;
  pass.push_back(std::move(body));
  pass.push_back(std::make_unique<OnHost>(needs, make_sequence({})));
  if (control.passes)
    needs.push_back({{*control.passes, {.type = ir::Type::I64}}, Intent::Overwrite});
  return std::make_unique<OnHost>(std::move(needs),
                                  make_repeater(control, make_sequence(std::move(pass))));
}

class Awaited final : public Executable {
 public:
  explicit Awaited(Ready inner) : inner_(std::move(inner)) {}

  void bind(const Arguments& arguments) override { inner_->bind(arguments); }
  void run() override {
    inner_->run();
    wait_for_stream();
  }

 private:
  Ready inner_;
};

class Preparer {
 public:
  Preparer(const Schedule& schedule, Meters* meters)
      : schedule_(schedule), meters_(meters), is_timed_(meters || timeline::enabled()) {}

  [[nodiscard]] std::vector<Part> parts_of(std::span<const Step> steps) const {
    std::vector<Part> parts;
    for (std::size_t first = 0, end = 0; first < steps.size(); first = end) {
      const int batch = is_timed_ ? passes::no_batch : batch_of(steps[first]);
      for (++end; batch != passes::no_batch && end < steps.size() && batch_of(steps[end]) == batch;)
        ++end;
      const std::span<const Step> own = steps.subspan(first, end - first);
      parts.push_back(
          {own, batch == passes::no_batch ? alone(own.front()) : make_batch(own, schedule_)});
    }
    return parts;
  }

 private:
  [[nodiscard]] Ready sequence_of(std::span<const Step> steps) const {
    return in_sequence(parts_of(steps));
  }

  [[nodiscard]] Ready timed(const Launch& launch, Ready ready) const {
    if (!is_timed_ || launch.renames() || graph::is_marker(launch.role)) return ready;
    return with_probe(launch, meters_, std::make_unique<Awaited>(std::move(ready)));
  }

  [[nodiscard]] Ready alone(const Step& step) const {
    if (const auto* control = std::get_if<Control>(&step)) {
      return control->may_capture_transfers && !is_timed_
                 ? make_captured_repeat(*control, schedule_, sequence_of(control->body))
                 : make_host_repeater(*control, sequence_of(control->body));
    }
    if (const auto* split = std::get_if<passes::Split>(&step)) {
      if (is_timed_) return sequence_of(split->body);
      const auto& kernel = *split->kernel().as<KernelStep>();
      std::vector<Ready> parts;
      parts.push_back(make_batch(kernel, split->parts[0].boxes, schedule_));
      parts.push_back(sequence_of(split->transfers()));
      parts.push_back(make_batch(kernel, split->parts[1].boxes, schedule_));
      return make_sequence(std::move(parts));
    }
    const auto& launch = *passes::step_as<Launch>(step);
    if (launch.batch != passes::no_batch) return timed(launch, make_batch({&step, 1}, schedule_));
    if (graph::is_marker(launch.role)) return make_sequence({});
    const bool is_lazy = launch.role == Role::Fill && !launch.views.empty() &&
                         !schedule_.buffers[launch.views[0].buffer].is_merged;
    if (is_lazy) return std::make_unique<LazyFill>(launch.views[0].buffer);
    Ready inner = in_sequence(cpu::prepare_on_host({&step, 1}, schedule_, meters_));
    return with_views_at_hand(launch, std::move(inner));
  }

  const Schedule& schedule_;
  Meters* meters_;
  bool is_timed_;
};

}  // namespace

std::vector<Part> prepare_on_gpu(std::span<const Step> steps, const Schedule& schedule,
                                 Meters* meters) {
  return Preparer(schedule, meters).parts_of(steps);
}

}  // namespace sennit::backend::cuda
