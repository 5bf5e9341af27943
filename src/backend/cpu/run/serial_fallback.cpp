#include "backend/cpu/run/serial_fallback.hpp"

#include <algorithm>
#include <numeric>

namespace sennit::backend::cpu {
namespace {

constexpr std::int64_t least_runs_between_trials = 512;
/// The first of them move the data, and wake the workers.
constexpr std::size_t runs_in_trial = 24;
constexpr double longest_seconds = 50e-6;
constexpr double least_gain = 1.1;
constexpr double hopeless_ratio = 4;
constexpr double most_share_lost = 0.01;

bool has_condition(const Step& step) {
  if (!body_of(step)) return false;
  const auto* control = std::get_if<Control>(&step);
  return (control && control->condition) || std::ranges::any_of(*body_of(step), has_condition);
}

bool suits_trials(const std::vector<Step>& steps, const Config& config) {
  bool has_threads = false, is_ours = true;
  passes::for_each_launch(steps, [&](const Launch& launch) {
    has_threads |= launch.strategy.threads > 1 || launch.strategy.cost_depends_on_data;
    is_ours &= !launch.as<passes::ForeignStep>() && !config.knobs.get(launch.site, Knob::Threads);
  });
  return has_threads && is_ours && config.threads > 1 && std::ranges::none_of(steps, has_condition);
}

class WithFallback final : public Executable {
 public:
  WithFallback(SerialFallback fallback, std::vector<Part> parts)
      : fallback_(std::move(fallback)), parts_(std::move(parts)) {}

  void bind(const Arguments& arguments) override {
    for (const Part& part : parts_) part.executable->bind(arguments);
  }

  void run() override {
    std::size_t step = 0;
    try {
      fallback_.run([&] {
        for (; step < parts_.size(); ++step) parts_[step].executable->run();
      });
    } catch (...) {
      failed_step_ = step;
      throw;
    }
  }
  [[nodiscard]] std::size_t steps_before_failure() const override { return failed_step_; }

 private:
  SerialFallback fallback_;
  std::vector<Part> parts_;
  std::size_t failed_step_ = 0;
};

}  // namespace

std::vector<Part> with_serial_fallback(const std::vector<Step>& steps, const Config& config,
                                       std::vector<Part> parts) {
  SerialFallback fallback(steps, config);
  if (!fallback.is_active()) return parts;
  std::vector<Part> whole;
  whole.push_back({steps, std::make_unique<WithFallback>(std::move(fallback), std::move(parts))});
  return whole;
}

SerialFallback::SerialFallback(const std::vector<Step>& steps, const Config& config)
    : is_active_(suits_trials(steps, config)) {
  if (!is_active_) return;
  times_.reserve(runs_in_trial);
  passes::for_each_launch(steps, [&](const Launch& launch) {
    may_grow_ |= launch.strategy.cost_depends_on_data || launch.end.has_value();
  });
}

void SerialFallback::note(double seconds, bool is_sampled) {
  if (is_watched() && seconds > hopeless_ratio * longest_seconds) {
    is_solo_ = false;
    times_.clear();
    return end_trial(0);
  }
  if (!is_sampled) return;
  times_.push_back(seconds);
  const bool is_hopeless = is_trying_ && !is_solo_ && seconds > hopeless_ratio * usual_seconds_;
  if (times_.size() < runs_in_trial && !is_hopeless) return;
  const double total = std::reduce(times_.begin(), times_.end());
  const double lost = total - static_cast<double>(times_.size()) * usual_seconds_;
  std::ranges::sort(times_);
  const double median = times_[times_.size() / 2];
  times_.clear();
  if (is_trying_) {
    const bool wins =
        !is_hopeless && (is_solo_ ? median < usual_seconds_ : median * least_gain < usual_seconds_);
    is_solo_ = is_solo_ != wins;
    return end_trial(lost);
  }
  usual_seconds_ = median;
  is_trying_ = is_solo_ || median < longest_seconds;
  if (!is_trying_) end_trial(0);
}

void SerialFallback::end_trial(double seconds_lost) {
  constexpr double most_runs = 1e5;
  const double runs = seconds_lost / most_share_lost / std::max(usual_seconds_, 1e-9);
  is_trying_ = false;
  until_timed_ =
      static_cast<std::int64_t>(std::clamp<double>(runs, least_runs_between_trials, most_runs));
}

}  // namespace sennit::backend::cpu
