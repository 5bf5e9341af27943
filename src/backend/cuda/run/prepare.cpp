#include "backend/cuda/cuda_backend.hpp"

#include "backend/control.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/batch.hpp"
#include "backend/cuda/run/host_step.hpp"

namespace sennit::backend::cuda {
namespace {

using passes::Step;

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
  Preparer(const passes::Schedule& schedule, Meters* meters)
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

  [[nodiscard]] Ready timed(const passes::Launch& launch, Ready ready) const {
    if (!is_timed_ || launch.renames() || graph::is_marker(launch.role)) return ready;
    return with_probe(launch, meters_, std::make_unique<Awaited>(std::move(ready)));
  }

  [[nodiscard]] Ready alone(const Step& step) const {
    if (const auto* control = std::get_if<passes::Control>(&step))
      return make_host_repeater(*control, sequence_of(control->body));
    if (const auto* split = std::get_if<passes::Split>(&step)) {
      if (is_timed_) return sequence_of(split->body);
      const auto& kernel = *split->kernel().as<passes::KernelStep>();
      std::vector<Ready> parts;
      parts.push_back(make_batch(kernel, split->parts[0].boxes, schedule_));
      parts.push_back(sequence_of(split->transfers()));
      parts.push_back(make_batch(kernel, split->parts[1].boxes, schedule_));
      return make_sequence(std::move(parts));
    }
    const auto& launch = *passes::step_as<passes::Launch>(step);
    if (launch.batch != passes::no_batch) return timed(launch, make_batch({&step, 1}, schedule_));
    if (graph::is_marker(launch.role)) return make_sequence({});
    const bool is_lazy = launch.role == passes::Role::Fill && !launch.views.empty() &&
                         !schedule_.buffers[launch.views[0].buffer].is_merged;
    return is_lazy ? make_lazy_fill(launch.views[0].buffer)
                   : with_views_at_hand(
                         launch, in_sequence(cpu::prepare_on_host({&step, 1}, schedule_, meters_)));
  }

  const passes::Schedule& schedule_;
  Meters* meters_;
  bool is_timed_;
};

}  // namespace

std::vector<Part> prepare_on_gpu(std::span<const Step> steps, const passes::Schedule& schedule,
                                 Meters* meters) {
  return Preparer(schedule, meters).parts_of(steps);
}

}  // namespace sennit::backend::cuda
