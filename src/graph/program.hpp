// Recorded work, as data. It names buffers by slot, never by address.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/kernel.hpp"
#include "support/error.hpp"
#include "trace/body.hpp"

namespace sennit::graph {

struct Buffer {
  std::string_view label;  // the recording's, so not for keeping
  std::int64_t bytes = 0;
  bool is_array = false;
  bool kept = true;     // its contents can be seen after the program ends
  bool aligned = true;  // to a cache line
  /// Buffers whose addresses overlap are parts of one of them, their home, which spans them all.
  int home = 0;
  std::int64_t offset_in_home = 0;
};

enum class Role : std::uint8_t {
  Loop,    // a parallel_for or parallel_reduce
  Fill,    // zeroes the one view, which is a whole buffer
  Scalar,  // arithmetic on Scalars and Variables
};

struct Loop {
  Role role = Role::Loop;
  Source source;
  std::shared_ptr<const trace::Body> body;
  ir::Box range;
  std::vector<ir::ViewBinding> views;
  int first_number = 0;      // in the program's numbers
  std::vector<int> results;  // the buffer that each reduction writes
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
  std::vector<Node> nodes;
};

/// The loop that zeroes a whole buffer laid out as `view`.
Loop make_fill(const ir::ViewBinding& view);

/// Makes `nodes`, copied from another program, name the slots `slots[old]`, and numbers that are
/// `number_shift` further on.
void renumber(std::vector<Node>& nodes, const std::vector<int>& slots, int number_shift);

/// Equal for programs to which the passes would do the same. `scratch` saves allocating.
Hash signature_of(const Program& program, std::vector<std::int64_t>& scratch);

/// The same for one loop, whose `first_number` counts in `numbers`.
Hash signature_of(const Loop& loop, std::span<const ir::Bits> numbers,
                  std::vector<std::int64_t>& scratch);

}  // namespace sennit::graph
