// Recorded work, as data. It names buffers by slot, never by address.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/callback.hpp"
#include "graph/transfer.hpp"
#include "ir/kernel.hpp"
#include "support/error.hpp"
#include "trace/body.hpp"

namespace sennit::graph {

struct BufferFacts {
  std::int64_t bytes = 0;
  bool is_array = false;
  bool kept = true;      // its contents can be seen after the program ends
  bool aligned = true;   // to a cache line
  bool fresh = false;    // made by this program, so nothing is in it at the start
  bool exposed = false;  // the user may hold its address
  bool wrapped = false;  // it is the user's memory, which another process may share
  bool on_gpu = false;   // its contents are there, at an address that the user holds

  /// Any other buffer is given aligned memory there.
  [[nodiscard]] bool is_unaligned_on_gpu() const { return on_gpu && !aligned; }
};

struct Buffer : BufferFacts {
  std::string_view label;  // the recording's, so not for keeping
  /// Buffers whose addresses overlap are parts of one of them, their home, which spans them all.
  int home = 0;
  std::int64_t offset_in_home = 0;
};

enum class Role : std::uint8_t {
  Loop,      // a parallel_for or parallel_reduce
  Fill,      // zeroes the one view, which is a whole buffer
  Scalar,    // arithmetic on Scalars and Variables
  Rotate,    // gives each view the contents of the next
  Host,      // a callback, on the launching thread
  Native,    // a callback, whole or for each tile
  Transfer,  // its last view stands for its communicator
  Signal,    // marks `event` on its stream
  Wait,      // makes its stream wait for `event`
};

/// Tuning keys are made of these names.
constexpr std::string_view name_of(Role role) {
  constexpr std::array names{"loop",   "fill",     "scalar", "rotate", "host",
                             "native", "transfer", "signal", "wait"};
  return names.at(static_cast<std::size_t>(role));
}

/// The Source calls of the loops that the library writes itself.
inline constexpr const char* copy_call = "deep_copy";
inline constexpr const char* fill_call = "fill";

constexpr bool is_foreign(Role role) { return role == Role::Host || role == Role::Native; }
constexpr bool is_traced(Role role) {
  return role == Role::Loop || role == Role::Fill || role == Role::Scalar || role == Role::Rotate;
}
constexpr bool is_marker(Role role) { return role == Role::Signal || role == Role::Wait; }

/// A Scalar or Variable that says, as the loop starts, where its first dimension ends. The loop's
/// own range is then the most that it might be.
struct End {
  int buffer = 0;
  ir::Type type = ir::Type::I64;
  std::int64_t greatest = 0;  // beyond which an access would be out of bounds
  bool is_count = false;      // the user's range began at a Scalar, and the loop counts from there
  bool operator==(const End&) const = default;
};

struct Loop {
  Role role = Role::Loop;
  Source source;
  std::shared_ptr<const trace::Body> body;  // null for a callback, a transfer or a marker
  ir::Box range;
  std::vector<ir::ViewBinding> views;
  int first_number = 0;      // in the program's numbers
  std::vector<int> results;  // the buffer that each reduction writes
  std::optional<End> end;
  Foreign foreign;
  std::shared_ptr<const TransferFacts> transfer;
  int stream = 0;  // streams and events are numbered together, as tokens
  int event = 0;

  [[nodiscard]] bool writes(std::size_t view) const {
    return body ? body->writes[view] : foreign.uses[view].write;
  }
};

/// `repeat`, `repeat_while` and `run_if`: runs a body while a condition holds, up to a limit.
struct Repetition {
  Source source;
  std::optional<std::int64_t> limit;
  std::optional<int> condition;  // a buffer of one bool
  std::optional<int> passes;     // a buffer of one int64_t, to write the count to
  bool endless = false;          // nothing could stop it, so starting it is an error

  [[nodiscard]] bool runs_for_certain() const { return !condition && limit != 0; }
};

struct Control;
using Node = std::variant<Loop, Control>;

struct Control : Repetition {
  std::vector<Node> body;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<ir::Bits> numbers;
  std::vector<std::shared_ptr<const Callback>> callbacks;
  std::vector<std::shared_ptr<Transfer>> transfers;
  std::vector<Node> nodes;
  int tokens = 0;  // besides the first stream

  [[nodiscard]] std::uint64_t array_bytes() const {
    std::uint64_t bytes = 0;
    for (const Buffer& buffer : buffers)
      bytes += buffer.is_array && &buffer == &buffers[buffer.home] ? buffer.bytes : 0;
    return bytes;
  }
};

/// Calls `on_loop` and `on_control` on each node, those in bodies too.
template <class Nodes, class OnLoop, class OnControl>
void for_each_node(Nodes& nodes, const OnLoop& on_loop, const OnControl& on_control) {
  for (auto& node : nodes) {
    if (auto* loop = std::get_if<Loop>(&node)) {
      on_loop(*loop);
    } else {
      on_control(std::get<Control>(node));
      for_each_node(std::get<Control>(node).body, on_loop, on_control);
    }
  }
}

template <class Nodes, class OnLoop>
void for_each_loop(Nodes& nodes, const OnLoop& on_loop) {
  for_each_node(nodes, on_loop, [](const Control& /*control*/) {});
}

/// The loop that zeroes a whole buffer laid out as `view`.
Loop make_fill(ir::ViewBinding view);

/// Makes `nodes`, copied from another program, name the slots `slots[old]` and run on `stream`,
/// with their numbers, callbacks, transfers and tokens after those of `into`.
void renumber(std::vector<Node>& nodes, const std::vector<int>& slots, int stream,
              const Program& into);

/// Equal for programs to which the passes would do the same. `scratch` saves allocating.
Hash signature_of(const Program& program, std::vector<std::int64_t>& scratch);

/// The same for one loop, whose `first_number` counts in `numbers`.
Hash signature_of(const Loop& loop, std::span<const ir::Bits> numbers,
                  std::vector<std::int64_t>& scratch);

}  // namespace sennit::graph
