#include "ir/rewriter.hpp"
#include "trace/reducers/update.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {
namespace {

/// Runs a raw trace symbolically. Its accumulators are the inputs, as Index instructions.
class Flattener {
 public:
  Flattener(Trace& trace, const Source& source) : registers_(trace.raw.body.size(), none) {
    trace.views.clear();
    ir::rewrite(trace.raw.body, registers_, [&](Id id, Instr instr) {
      switch (instr.kind) {
        case Kind::Accumulator: instr.kind = Kind::Index; [[fallthrough]];
        case Kind::Const:
        case Kind::Index:
        case Kind::Apply: return flat.add(instr);
        case Kind::Number: return builder_.constant(instr.type, trace.numbers[instr.imm]);
        case Kind::Assign:
          registers_[trace.raw.body[id].args[0]] = guarded(instr.args[1], instr.args[0]);
          break;
        case Kind::If: conditions_.push_back(instr.args[0]); break;
        case Kind::Else: conditions_.back() = builder_.apply(Op::Not, {conditions_.back()}); break;
        case Kind::End: conditions_.pop_back(); break;
        default:
          fail(source,
               "a reducer's init and join may use only their arguments, host numbers, "
               "select and if_");
      }
      return none;
    });
  }

  /// Accumulator r is the r-th instruction of a trace of rank 0.
  [[nodiscard]] Id final_value(std::size_t accumulator) const { return registers_[accumulator]; }

  ir::Kernel flat;

 private:
  Id guarded(Id value, Id otherwise) {
    for (const Id condition : conditions_)
      value = builder_.apply(Op::Select, {condition, value, otherwise});
    return value;
  }

  ir::Builder builder_{flat};
  std::vector<Id> registers_;
  std::vector<Id> conditions_;
};

}  // namespace

ir::Join trace_join(Tracer& tracer, const Source& source, const detail::Reducers& reducers) {
  std::vector<ir::Reduction> twice(reducers.parts.begin(), reducers.parts.end());
  twice.insert(twice.end(), reducers.parts.begin(), reducers.parts.end());
  const std::size_t count = reducers.parts.size();
  const Flattener init(tracer.trace(source, 0, reducers.parts,
                                    [&](const Ref*, const Ref* into) { reducers.init(into); }),
                       source);
  const Flattener join(
      tracer.trace(source, 0, twice,
                   [&](const Ref*, const Ref* into) { reducers.join(into, into + count); }),
      source);

  std::vector<Bits> values(init.flat.body.size());
  run_straight_line(init.flat, values);
  ir::Join result{.body = join.flat.body};
  for (std::size_t r = 0; r < count; ++r) {
    if (reducers.parts[r].combine != Combine::Custom) {
      // The join has no use for these inputs.
      result.body[r].kind = result.body[count + r].kind = Kind::Const;
      result.body[r].imm = result.body[count + r].imm = 0;
      continue;
    }
    result.body[r].imm = 2 * result.outputs.size();
    result.body[count + r].imm = 2 * result.outputs.size() + 1;
    result.outputs.push_back(join.final_value(r));
    result.identities.push_back(values[init.final_value(r)]);
  }
  return result;
}

}  // namespace sennit::trace
