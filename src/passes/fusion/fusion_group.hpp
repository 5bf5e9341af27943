// Steps that fusion has put together, and the two questions it asks: may they, and does it pay.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "passes/schedule.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::passes {

struct Dependence {
  enum class Kind : std::uint8_t { None, SameIteration, Full };
  Kind kind = Kind::None;
  const Footprint* earlier = nullptr;  // the pair that makes it Full
  const Footprint* later = nullptr;
  bool shares_data = false;  // even if only to read it
};

/// One step, or several launches over one range that will become one.
class FusionGroup {
 public:
  FusionGroup(Step step, const Config& config);

  [[nodiscard]] bool is_scalar_arithmetic() const {
    const auto* launch = step_as<Launch>(steps_.front());
    return launch && launch->is_open() && !is_kernel_;
  }
  [[nodiscard]] const ir::Box& range() const { return step_as<Launch>(steps_.front())->range; }
  [[nodiscard]] bool has_range_of(const FusionGroup& other) const {
    return step_as<Launch>(steps_.front())->has_range_of(*step_as<Launch>(other.steps_.front()));
  }
  /// Whether it prints, or its iterations may collide.
  [[nodiscard]] bool runs_alone() const { return prints_ || is_ordered_; }
  [[nodiscard]] const std::vector<Footprint>& footprints() const { return footprints_; }
  /// Of its last recorded call.
  [[nodiscard]] const Source& source() const;
  [[nodiscard]] int last_call() const { return step_as<Launch>(steps_.back())->calls.back(); }
  /// Whether it holds any parallel loop, and not just zero-fills.
  [[nodiscard]] bool has_loop() const;

  [[nodiscard]] Dependence dependence_of(const FusionGroup& later) const;
  /// Of arrays that both touch.
  [[nodiscard]] std::int64_t bytes_shared_with(const FusionGroup& other) const;
  /// Null if running `later` in the same kernel pays.
  [[nodiscard]] const char* why_not_worth_joining(const FusionGroup& later,
                                                  const Schedule& schedule) const;

  /// Its loops that reduce nothing and have no dependence with the others, each with the rest.
  [[nodiscard]] std::vector<std::pair<FusionGroup, FusionGroup>> ways_to_part(
      const Config& config) const;
  /// Arrays read, and arrays written.
  [[nodiscard]] int traffic(const Schedule& schedule) const;

  void absorb(FusionGroup later);
  Step into_step(Apart apart) &&;

 private:
  /// The part of `why_not_worth_joining` that weighs cycles.
  [[nodiscard]] const char* why_slower_joined(const FusionGroup& later,
                                              const Schedule& schedule) const;
  [[nodiscard]] bool is_result(const Footprint& footprint) const;
  /// The cycles of communication that it could hide, and could not once fused with `other`.
  [[nodiscard]] double cycles_hidden_apart_from(const FusionGroup& other,
                                                const Schedule& schedule) const;

  std::vector<Step> steps_;
  bool is_kernel_ = false;  // made of parallel loops and zero-fills
  std::vector<Footprint> footprints_;
  std::vector<int> results_;
  std::uint64_t buffer_filter_ = 0;  // a bit for each buffer, modulo 64
  Cost cost_;
  Ties ties_;
  int instrs_ = 0;
  int last_dimension_ = 0;
  std::int64_t local_bytes_ = 0;
  bool scans_ = false;
  bool prints_ = false;
  bool is_ordered_ = false;
  bool has_inner_loop_ = false;
  bool needs_cuts_ = false;
};

}  // namespace sennit::passes
