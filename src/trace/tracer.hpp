// Writes down what a loop body does to its Vals, and catches misuse as it happens.
#pragma once

#include <deque>
#include <vector>

#include "ir/kernel.hpp"
#include "sennit/detail/handle.hpp"
#include "sennit/detail/record.hpp"
#include "support/error.hpp"
#include "support/storage.hpp"

namespace sennit::trace {

using detail::Operand;
using detail::Ref;

struct TracedView {
  detail::StorageRef storage;
  ir::Layout layout;
};

/// One call of a body. `raw` is in the form that build_ssa.hpp describes.
struct Trace {
  ir::Kernel raw;
  std::vector<TracedView> views;
  std::vector<ir::Bits> numbers;
};

/// One for each thread, reused so that tracing seldom allocates.
class Tracer {
 public:
  /// Calls `body`, with this as the thread's active tracer. The result lasts until the next call.
  Trace& trace(const Source& source, int rank, std::span<const ir::Reduction> reductions,
               detail::LoopBody body);

  /// Throws if this thread is not inside a loop body.
  static Tracer& active();
  /// The loop whose body this thread is in, or null.
  static const Source* active_source();

  Ref apply(ir::Op op, ir::Type type, std::span<const Operand> operands);
  void assign(Ref target, Operand value);
  Ref* element(const detail::Handle& view, std::span<const Operand> indices);

  void branch(Operand condition, detail::FunctionRef<void()> then,
              const detail::FunctionRef<void()>* otherwise);
  void loop(detail::FunctionRef<Operand()> condition, detail::FunctionRef<void()> body);
  void exit(detail::Exit exit, Operand condition);
  Ref begin_serial(Operand lo, Operand hi);
  void end_serial();
  void abandon_serial() { abandoned_ = true; }

 private:
  struct Element {
    Ref self;  // the memory of the Val that names it
    ir::Instr load;
    int scope;
  };

  Ref ref_to(ir::Id id) const { return {static_cast<std::uint32_t>(id), serial_}; }
  ir::Id emit(const ir::Instr& instr);
  void check_visible(Ref ref) const;
  ir::Id value_of(Operand operand, ir::Type type, bool copy = false);
  ir::Instr load_from(const detail::Handle& view);

  ir::Id open(const ir::Instr& construct);
  void close(ir::Kind closer);
  void check_not_abandoned() const;
  [[nodiscard]] bool has_effect_since(ir::Id construct) const;
  [[nodiscard]] bool can_end(ir::Id loop, ir::Id test) const;

  const Source* source_ = nullptr;
  std::uint32_t serial_ = 0;
  Trace trace_;
  std::deque<Element> elements_;
  std::vector<int> scope_of_;  // by instruction
  std::vector<bool> scope_is_open_;
  struct OpenScope {
    int scope;
    ir::Kind kind;
  };
  std::vector<OpenScope> open_;
  bool abandoned_ = false;
};

}  // namespace sennit::trace
