// What the passes work on, and what backends run. Whatever else a step with a body says, its result
// is that of running the body in order.
#pragma once

#include <array>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "passes/config.hpp"
#include "passes/launch.hpp"
#include "passes/wavefront.hpp"

namespace sennit::passes {

struct Control;
struct Pipeline;
struct Dependents;
struct Branches;
struct Split;
using Step = std::variant<KernelStep, CallbackStep, TransferStep, MarkerStep, Control, Pipeline,
                          Dependents, Branches, Split>;

struct Control : graph::Repetition {
  std::vector<Step> body;
  std::string why_passes_apart;
  // On a device.
  int batch = no_batch;
  bool is_unrolled = false;            // or else, in a batch, it is a conditional node
  const char* why_on_host = nullptr;   // if it is in none
  bool may_capture_transfers = false;  // and so be launched whole, if its ranks agree
};

/// Launches that run tile by tile, with no barrier between them.
struct Pipeline : Wavefront {
  std::vector<Step> body;

  [[nodiscard]] const Launch& launch_of(const Stage& stage) const;
};

/// A kernel, then native kernels that each may start when the one before it says so.
struct Dependents {
  std::vector<Step> body;
};

/// Steps that each run on one thread, once those that they depend on have ended.
struct Branches {
  std::vector<Step> body;
  std::vector<std::vector<int>> after;  // by step
  int threads = 1;
};

/// A kernel that runs in parts, with transfers started or awaited between them.
struct Split {
  enum class Kind : std::uint8_t {
    RimLast,   // waits, and the kernel: they come between its interior and its rim
    RimFirst,  // the kernel, and sends: they come between its rim and its interior
    Chunks,    // the kernel, and a start: each part releases more of the transfer's view
  };
  struct Part {
    std::vector<ir::Box> boxes;
    std::int64_t ready_bytes = graph::Transfer::everything;
  };

  Kind kind = Kind::RimLast;
  std::vector<Step> body;
  std::vector<Part> parts;

  [[nodiscard]] const Launch& kernel() const;
  [[nodiscard]] std::span<const Step> transfers() const;
};

/// Null unless the step is a `Wanted`, which may be a base such as Launch.
template <class Wanted, class AnyStep>
auto* step_as(AnyStep& step) {
  using Result = std::conditional_t<std::is_const_v<AnyStep>, const Wanted, Wanted>;
  const auto if_it_is = []<class Own>(Own& own) -> Result* {
    if constexpr (std::is_base_of_v<Wanted, Own>) return &own;
    return nullptr;
  };
  return std::visit(if_it_is, step);
}

inline const Launch& Split::kernel() const {
  return *step_as<Launch>(kind == Kind::RimLast ? body.back() : body.front());
}

inline std::span<const Step> Split::transfers() const {
  return std::span(body).subspan(kind == Kind::RimLast ? 0 : 1, body.size() - 1);
}

inline const Launch& Pipeline::launch_of(const Stage& stage) const {
  return stage.part ? *stage.part : *step_as<Launch>(body[stage.step]);
}

struct BufferInfo : graph::BufferFacts {
  /// Whether it is an array that only one run sees, at one address, so its memory is ours to
  /// choose.
  [[nodiscard]] bool is_scratch() const { return is_array && fresh && !kept && !rotates; }
  std::string label;
  bool rotates = false;    // its address changes during a run
  bool rolls = false;      // see RollingWindow
  bool is_merged = false;  // it is the home of others, or a part of one
  int memory = 0;          // the buffer whose memory it uses
};

/// An inspector whose inputs no step changes. Before each run, the host sets its flags by whether
/// anything else has changed them.
struct Memo {
  std::vector<ir::ViewBinding> inputs;
  std::vector<int> numbers;  // among the program's
  int is_stale = 0;          // the inspector runs if this is set, and clears it
  int collides = 0;
  int is_clear = 0;                // the opposite of that
  bool awaits_second_run = false;  // inspecting costs more than one run in parallel saves
};

/// A choice of yes or no that a pass made about a kernel, which may since have gone.
struct Decision {
  Dial dial;
  bool is_yes = false;
  std::vector<int> sites;
  std::string kernel;
};

struct Schedule {
  /// Gives the knob's value if it is set, and otherwise `by_default`. Notes it for the tuner.
  bool decide(Knob knob, const KernelStep& launch, bool by_default);
  /// Makes a buffer for a pass. It starts as zeros, and if it is `kept`, lasts from one run to the
  /// next.
  int add_buffer(std::string label, const graph::BufferFacts& facts);
  /// A kept bool.
  int add_flag(std::string label) { return add_buffer(std::move(label), {.bytes = 1}); }
  [[nodiscard]] bool is_made(int buffer) const { return buffer >= first_made; }

  Config config;
  /// The program's; then those that stand for streams and events; then those that passes made.
  std::vector<BufferInfo> buffers;
  int first_made = 0;
  std::vector<Memo> memos;
  std::vector<Decision> decisions;
  std::vector<Step> steps;
  int loops_recorded = 0;
  std::vector<Source> loops_removed;  // because nothing could see what they did
  std::vector<std::string> notes;     // for `explain`: about steps that have gone
  bool has_transfers = false;
  std::vector<Step> before_overlap;
  /// By bit of Ties: the cycles that a transfer could hide, behind what does not need it and behind
  /// what does not feed it.
  std::array<std::pair<double, double>, 64> hideable{};
};

/// A schedule goes through these phases in turn. Each pass takes one of them, so the compiler
/// refuses a pass that is out of order.
struct Lowered : Schedule {};   // a launch for each recorded call
struct Checked : Schedule {};   // every index is proved in bounds, or checked
struct Resolved : Schedule {};  // every loop gives the serial result, so passes may now optimise
struct Fused : Schedule {};     // the kernels are final
struct Costed : Schedule {};    // each has a Strategy. Only now may steps be put in groups
struct Arranged : Schedule {};  // the order of the steps is final

/// Null for a Launch.
const std::vector<Step>* body_of(const Step& step);
std::vector<Step>* body_of(Step& step);

/// Calls `visit` on each launch of that kind, those in bodies too.
template <class Wanted = Launch, class Steps, class Visit>
void for_each_launch(Steps&& steps, const Visit& visit) {
  for (auto& step : steps) {
    if (auto* launch = step_as<Wanted>(step)) {
      visit(*launch);
    } else if (auto* body = body_of(step)) {
      for_each_launch<Wanted>(*body, visit);
    }
  }
}

/// Calls `visit` on the body of each Control, the innermost first, and then on `steps`.
void for_each_body(std::vector<Step>& steps, const auto& visit) {
  for (Step& step : steps) {
    if (auto* control = std::get_if<Control>(&step)) for_each_body(control->body, visit);
  }
  visit(steps);
}

/// Of a Launch or a Control.
int batch_of(const Step& step);

/// In its body too.
bool holds_transfer(const Step& step);

/// All that a step may touch. `dense` marks only what it is certain to.
std::vector<Footprint> footprints_of(const Step& step);

/// A whole Scalar or Variable.
Footprint value_footprint(int buffer, Type type, bool write);

/// The buffers that need memory for `steps` to run, each once.
std::vector<int> buffers_used(std::span<const Step> steps);
/// By buffer: how many views name it.
std::map<int, int> count_views(std::span<const Step> steps);

bool uses_exposed_memory(const Step& step, const Schedule& schedule);

}  // namespace sennit::passes
