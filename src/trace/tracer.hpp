// Writes down what a loop body does to its Vals, and catches misuse as it happens.
#pragma once

#include <deque>
#include <vector>

#include "sennit/detail/handle.hpp"
#include "sennit/detail/record.hpp"
#include "support/error.hpp"
#include "support/storage.hpp"
#include "trace/ir_names.hpp"
#include "trace/reducers/accumulators.hpp"

namespace sennit::trace {

using detail::Operand;
using detail::Ref;

inline Operand operand_of(Ref ref, Type type) {
  Operand operand{Operand::Kind::Traced, type, {}};
  operand.ref = ref;
  return operand;
}

inline Operand operand_of(Bits number, Type type) {
  return {Operand::Kind::Number, type, {number}};
}

inline Operand operand_of(const detail::Handle& stored) {
  Operand operand{Operand::Kind::Stored, stored.layout().type, {}};
  operand.handle = &stored;
  return operand;
}

struct TracedView {
  detail::StorageRef storage;
  ir::Layout layout;
};

/// One call of a body. `raw` is in the form that build_ssa.hpp describes.
struct Trace {
  ir::Kernel raw;
  std::vector<TracedView> views;
  std::vector<Bits> numbers;
  std::vector<Accumulators> nested;  // reductions
  bool contracts = true;             // multiply-adds
};

class Arms;

/// One for each thread, reused so that tracing seldom allocates.
class Tracer {
 public:
  /// Calls `body`, with this as the thread's active tracer. The result lasts until the next call.
  /// `arms` decides how often to call each branch's and each inner loop's host code; else once.
  Trace& trace(const Source& source, int rank, std::span<const ir::Reduction> reductions,
               detail::LoopBody body, Arms* arms = nullptr);

  /// Throws if this thread is not inside a loop body.
  static Tracer& active();
  /// The loop whose body this thread is in, or null.
  static const Source* active_source() { return active_tracer ? active_tracer->source_ : nullptr; }

  Ref apply(Op op, Type type, std::span<const Operand> operands);
  void assign(Ref target, Operand value);
  void print(std::string_view format, std::span<const Operand> values);

  void forbid_contraction() { trace_.contracts = false; }

  void check(Operand condition, std::string_view format, std::span<const Operand> values);
  /// Throws at once if the index is a host number.
  void check_index(std::int64_t extent, Operand index);
  /// See detail::trace_subscript.
  Operand subscript(Operand index, Operand extent, std::string_view what);
  void count_from_end() { trace_.raw.counts_from_end = true; }
  void keep_order() { trace_.raw.keeps_order = true; }

  Ref* element(const detail::Handle& view, std::span<const Operand> indices);
  Ref array(Type type, std::int64_t length, bool zeroed = true);
  Ref* array_element(Ref array, Operand index);
  /// Call it just after the reduction's inner loop has ended.
  void note_nested(std::span<const ir::Reduction> parts, std::span<const Ref> arrays, Ref lane);
  Ref* choice(std::span<const Ref> choices, Operand index);
  Ref atomic(ir::AtomicOp op, Ref element, Operand value, Operand expected);

  void branch(Operand condition, detail::FunctionRef<void()> then,
              const detail::FunctionRef<void()>* otherwise, bool may_do_nothing = false);
  void block(detail::FunctionRef<void()> body);
  void loop(detail::FunctionRef<Operand()> condition, detail::FunctionRef<void()> body);
  /// `body` takes the counter, and which of a nested reduction's partial results the pass goes to.
  void inner_loop(Operand lo, Operand hi, detail::FunctionRef<void(Ref, Ref)> body);
  void exit(detail::Exit exit, Operand condition);
  Ref begin_serial(Operand lo, Operand hi);
  bool next_serial();
  void end_serial();
  static void abandon_serial() {
    if (active_tracer) active_tracer->abandoned_ = true;
  }

 private:
  static inline thread_local Tracer* active_tracer = nullptr;

  /// Marks the id of a Ref that names an element, not an instruction.
  static constexpr std::uint32_t element_flag = 1U << 31;

  struct Element {
    std::array<Ref, 2> self;  // the memory of its Val; the second is for an imaginary part
    Instr load;               // a Load or a Read; for a choice, only its type and its index
    int scope;
    std::vector<Ref> choices;
  };

  Ref ref_to(Id id) const { return {static_cast<std::uint32_t>(id), serial_}; }
  Id emit(const Instr& instr);
  Id emit_check(Instr check, std::string message);
  Id index_of(Operand index);
  void check_visible(Ref ref) const;
  Id value_of(Operand operand, Type type, bool copy = false);
  Id value_of(Ref ref);
  [[nodiscard]] Type type_of(Ref ref) const;
  void assign(Ref target, Id value);
  Ref call_in_float(Op op, Type half, std::span<const Operand> operands);
  Ref next_half(Type half, Operand from, Operand toward);
  Instr load_from(const detail::Handle& view, int part = 0);
  Ref* add_element(const Instr& load);
  Id load_element(const Element& element);
  void store_element(const Element& element, Id value);
  Ref update_local(ir::AtomicOp op, Ref element, Operand value, Operand expected);
  Id is_choice(const Element& element, std::size_t choice);

  Id open(const Instr& construct);
  void close(Kind closer);
  void check_not_abandoned() const;
  /// Each says whether to call the arm's host code, for the first time or again.
  bool enter_arm(Id construct);
  bool leave_arm();
  void call_arm(Id construct, detail::FunctionRef<void()> body);
  [[nodiscard]] bool has_effect_since(Id construct) const;
  [[nodiscard]] bool can_end(Id loop, Id test) const;

  const Source* source_ = nullptr;
  std::uint32_t serial_ = 0;
  Trace trace_;
  std::deque<Element> elements_;
  std::vector<int> scope_of_;  // by instruction
  std::vector<bool> scope_is_open_;
  struct OpenScope {
    int scope;
    Kind kind;
    Id construct = none;
    bool was_entered = false;  // of a serial loop
  };
  std::vector<OpenScope> open_;
  Id inner_loop_ = none;  // the innermost that is open
  bool abandoned_ = false;
  Arms* arms_ = nullptr;
};

/// Traces the functions of a loop's own reducers. Their branches become selects.
ir::Join trace_join(Tracer& tracer, const Source& source, const detail::Reducers& reducers);

}  // namespace sennit::trace
