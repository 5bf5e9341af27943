// All that the rest of the library knows of a backend.
#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"
#include "passes/pass_runner.hpp"

namespace sennit::backend {

/// What a tuning record is good for.
struct Identity {
  std::string processor;
  std::string compiler;  // all that generated code depends on
  int width = 1;         // the threads or multiprocessors that it shares work out over
};

/// A knob that is worth tuning, with its present value.
struct KnobRange {
  Knob knob;
  std::int64_t value;
  std::vector<std::int64_t> choices;
};
/// From `first`, by `factor`, up to `last`, which is always included.
std::vector<std::int64_t> doubling(std::int64_t first, std::int64_t last, int factor = 2);

/// How a kernel stands in its schedule.
enum class Placing : std::uint8_t {
  Alone,
  CouldBeStage,  // it has neighbours, or passes, to form a pipeline with
  Stage,         // a pipeline shares its work out
};

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual Identity identity() const = 0;
  /// The device that it runs on, in words; empty for the host. Throws if it cannot be used.
  [[nodiscard]] virtual std::string describe_device() const { return {}; }
  /// Whether that device has had an error that only a new process can recover from.
  [[nodiscard]] virtual bool is_broken() const { return false; }
  [[nodiscard]] virtual bool has_fma() const = 0;
  /// Sets the cost model, and turns off the passes that it does not want.
  virtual void configure(passes::Defaults& defaults) const = 0;

  /// Runs the shared passes, and then its own.
  [[nodiscard]] Schedule make_schedule(const graph::Program& program, Config config) const;

  /// How it runs a finished kernel: in a few words for `explain`, and in full.
  [[nodiscard]] virtual std::string summarise(const KernelStep& launch,
                                              const Schedule& schedule) const = 0;
  [[nodiscard]] virtual std::string describe_code(const KernelStep& launch,
                                                  const Schedule& schedule) const = 0;
  [[nodiscard]] virtual std::vector<KnobRange> knobs_of(const KernelStep& launch, Placing placing,
                                                        const Schedule& schedule) const = 0;

  /// Makes `steps` ready to run. With `meters`, each launch is timed.
  [[nodiscard]] virtual std::vector<Part> prepare(std::span<const Step> steps,
                                                  const Schedule& schedule,
                                                  Meters* meters) const = 0;
  /// The same for a whole schedule, which may then adapt to how it runs.
  [[nodiscard]] virtual std::vector<Part> prepare_all(const Schedule& schedule,
                                                      Meters* meters) const {
    return prepare(schedule.steps, schedule, meters);
  }
  /// Null if it works in the host's memory.
  [[nodiscard]] virtual std::unique_ptr<Memory> make_memory(const Schedule& /*schedule*/) const {
    return nullptr;
  }

 private:
  virtual Schedule run_late_passes(passes::Costed schedule, passes::PassRunner& run) const = 0;
};

const Backend& named(BackendKind kind);
/// The one that a schedule is made for.
const Backend& of(const passes::Defaults& defaults);
/// See `backend_in_force`.
const Backend& in_force();

inline Ready prepare_alone(const Step& step, const Schedule& schedule) {
  return std::move(of(schedule.config).prepare({&step, 1}, schedule, nullptr).front().executable);
}

}  // namespace sennit::backend
