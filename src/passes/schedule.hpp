// What the passes work on, and what backends run.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graph/program.hpp"
#include "ir/footprint.hpp"
#include "passes/config.hpp"

namespace sennit::passes {

using graph::Role;

/// How a kernel should be compiled and run.
struct Strategy {
  int lanes = 1;
  int threads = 1;
  double cycles = 0;                  // estimated, for the whole range on one thread
  bool cost_depends_on_data = false;  // so the backend should measure it, and choose threads itself
};

/// One kernel over one range. Its buffers are all homes (see graph::Buffer).
struct Launch {
  Role role = Role::Loop;
  std::vector<Source> loops;  // the recorded calls in it
  std::string why_apart;      // from the kernel before it
  Hash body;                  // before fusion: equal for calls that traced alike
  ir::Kernel kernel;
  ir::Box range;
  std::vector<ir::ViewBinding> views;
  std::vector<int> numbers;            // where each is, among the program's
  std::vector<ir::KnownNumber> known;  // the values that the program's signature covers
  std::vector<int> results;
  Strategy strategy;

  /// For an empty range, finds nothing.
  [[nodiscard]] ir::Analysis analyse() const;
  /// Drops the views and numbers that the body no longer uses.
  void drop_unused_arguments();
};

struct Control;
using Step = std::variant<Launch, Control>;

struct Control : graph::Repetition {
  std::vector<Step> body;
};

struct BufferInfo {
  std::string label;
  std::int64_t bytes = 0;
  bool is_array = false;
  bool kept = true;
  bool aligned = true;
};

struct Schedule {
  Config config;
  std::vector<BufferInfo> buffers;
  std::vector<Step> steps;
  int loops_recorded = 0;
  std::vector<Source> loops_removed;  // because nothing could see what they did
};

/// Calls `visit` on each Launch, those in bodies too.
template <class Steps, class Visit>
void for_each_launch(Steps& steps, const Visit& visit) {
  for (auto& step : steps) {
    if (auto* launch = std::get_if<Launch>(&step)) {
      visit(*launch);
    } else {
      for_each_launch(std::get<Control>(step).body, visit);
    }
  }
}

/// All that a step may touch. `dense` marks only what it is certain to.
std::vector<ir::Footprint> footprints_of(const Step& step);

/// A whole Scalar or Variable.
ir::Footprint value_footprint(int buffer, ir::Type type, bool write);

/// The buffers that need memory for `steps` to run, each once.
std::vector<int> buffers_used(std::span<const Step> steps);

}  // namespace sennit::passes
