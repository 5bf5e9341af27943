// sennit/detail/record.hpp: loops, Scalar arithmetic and repetition.
#include "ir/evaluate.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/names.hpp"
#include "runtime/api/transfers.hpp"
#include "runtime/execute/async_launches.hpp"
#include "sennit/graph.hpp"

namespace sennit {
namespace detail {
namespace {

using runtime::make_value;

/// Records `target = op(operands...)`.
void record_scalar(const char* call, const Handle& target, bool fresh, Op op, Type type,
                   List<Operand> operands) {
  const auto body = [&](const Ref* /*indices*/, const Ref* /*accumulators*/) {
    const Operand value = operand_of(trace_apply(op, type, operands), target.layout().type);
    trace_assign(*trace_element(target, {}), value);
  };
  Recorder::of_this_thread().record(
      {.role = Role::Scalar, .source = {.call = call}, .fresh = {&target, fresh ? 1U : 0U}}, body);
}

/// `condition` and `passes` may be empty.
void record_control(graph::Repetition repetition, const Handle& condition, const Handle& passes,
                    const ControlBody& body) {
  Recorder& recorder = Recorder::of_this_thread();
  Recorder::check_may_record(repetition.source);
  if (repetition.limit.value_or(0) < 0) {
    fail(repetition.source, "the number of passes, {}, is negative", repetition.limit.value_or(0));
  }
  const Recording recorded =
      condition.storage()
          ? runtime::record_control_body(repetition.source, body, repetition.limit != 1)
          : BodyScope::record(repetition.source, body.call, {.watches_wrapped = true});
  repetition.endless = !repetition.limit && !recorded.writes(*condition.storage());
  std::vector<Touch> touches = runtime::touches_of(recorded);
  if (condition.storage()) touches.push_back({condition.storage(), false});
  recorder.submit(
      touches,
      [&](Recording& recording) {
        if (passes.storage()) recording.declare(passes.storage(), passes.layout());
        recording.add_control(repetition, condition.storage(), passes.storage(), recorded);
        if (passes.storage()) runtime::add_checks_of_passes(recording, repetition.source, passes);
      },
      recorded.has_effects());
  const bool has_run =
      recorded.has_effects() && !recorder.is_deferring() && !BodyScope::innermost();
  if (has_run && condition.storage() && repetition.limit != 1)
    runtime::check_after_callbacks(repetition.source, body, recorded);
}

/// A range that begins at a Scalar is counted from 0, and that is added to each index.
void record_over(Source source, const Iterations& range, const Reducers& reducers, bool scans,
                 LoopBody body, Handle* results) {
  Recorder::check_may_record(source);
  runtime::check_bounds_exist(source, range);
  runtime::LoopCall call = runtime::call_over(std::move(source), range, reducers.parts, results);
  call.reducers = &reducers;
  call.scans = scans;
  call.is_independent = range.is_independent;
  call.code = range.code;
  call.code.frame = __builtin_frame_address(0);
  if (!range.begin) {
    Recorder::of_this_thread().record(std::move(call), body);
    return;
  }
  const Handle begin =
      record_apply(Op::Cast, Type::I64, {operand_of(*range.begin)});  // the loop may change it
  const Handle count = record_apply(
      Op::Sub, Type::I64,
      {range.end ? operand_of(*range.end) : operand(range.box.hi[0]), operand_of(begin)});
  call.end = &count;
  call.end_is_count = true;
  call.range.hi[0] = 1;
  Recorder::of_this_thread().record(
      std::move(call), [&](const Ref* steps, const Ref* accumulators) {
        std::array<Ref, max_rank> indices{};
        std::copy_n(steps, range.box.rank, indices.begin());
        indices[0] =
            trace_apply(Op::Add, Type::I64, {operand_of(begin), operand_of(steps[0], Type::I64)});
        body(indices.data(), accumulators);
      });
}

}  // namespace

void record_loop(const Label& label, const Iterations& range, const Reducers& reducers,
                 LoopBody body, Handle* results) {
  record_over({reducers.parts.empty() ? "parallel_for" : "parallel_reduce", std::string(label.text),
               label.where},
              range, reducers, false, body, results);
}

void record_scan(const Label& label, const Iterations& range, const Reducers& reducers,
                 LoopBody body, Handle* results) {
  record_over({"parallel_scan", std::string(label.text), label.where}, range, reducers, true, body,
              results);
}

Handle record_apply(Op op, Type type, List<Operand> operands) {
  const Handle result = make_value({"Scalar", "Scalar"}, ir::is_comparison(op) ? Type::Bool : type);
  record_scalar("Scalar arithmetic", result, true, op, type, operands);
  return result;
}

Handle record_variable(const Label& label, Type type, Operand initial) {
  const Handle variable = make_value({"Variable", std::string(label.text), label.where}, type);
  record_scalar("Variable's constructor", variable, true, Op::Cast, type, {initial});
  return variable;
}

void record_set(const Handle& variable, Operand value) {
  if (in_callback()) {
    const Type type = variable.layout().type;
    const ir::Bits bits =
        value.kind == Operand::Kind::Number
            ? value.bits
            : ir::load(static_cast<std::byte*>(value.handle->look(false, Location(nullptr, 0))),
                       value.type);
    ir::store(runtime::declared_address(variable, true), type, ir::convert(bits, value.type, type));
    return;
  }
  record_scalar("Variable::set", variable, false, Op::Cast, variable.layout().type, {value});
}

void record_repeat_captured(std::int64_t count, FunctionRef<void()> body, Location where) {
  record_control({.source = {"repeat", {}, where}, .limit = count}, {}, {}, {body});
}

Handle record_repeat_while(const Handle& running, const Bound* limit, const ControlBody& body,
                           Location where) {
  graph::Repetition repetition{.source = {"repeat_while", {}, where}};
  if (limit) repetition.limit = limit->value;
  const Handle passes = make_value({"repeat_while", "passes", where}, Type::I64);
  record_control(repetition, running, passes, body);
  return passes;
}

void record_run_if(const Handle& flag, const ControlBody& body, Location where) {
  const Source source{"run_if", {}, where};
  if (!flag.storage()) fail(source, "the flag is an empty (default-constructed) Scalar");
  record_control({.source = source, .limit = 1}, flag, {}, body);
}

void record_switch(const char* call, const Handle& choice,
                   List<std::pair<std::int64_t, ControlBody>> cases, Location where) {
  const Source source{call, {}, where};
  Recorder::check_may_record(source);
  if (!choice.storage()) fail(source, "it chooses by an empty (default-constructed) Scalar");
  const Recording recorded = BodyScope::record(source, [&] {
    const Operand chosen = operand_of(choice);
    std::vector<Handle> flags;  // all come first, since a case may change the choice
    for (const auto& [number, body] : cases)
      flags.push_back(record_apply(Op::Eq, Type::I64, {chosen, operand(number)}));
    auto flag = flags.begin();
    for (const auto& [number, body] : cases) {
      const std::string arm = choice.layout().type != Type::Bool ? fmt::format("case {}", number)
                              : number == 1                      ? "if"
                                                                 : "else";
      record_control({.source = {call, arm, where}, .limit = 1}, *flag++, {}, body);
    }
  });
  Recorder::of_this_thread().submit_whole(recorded);
}

void run_tracing_once(FunctionRef<void()> calls) {
  ++runtime::trace_once_depth;
  try {
    calls();
  } catch (...) {
    --runtime::trace_once_depth;
    throw;
  }
  --runtime::trace_once_depth;
}

void run_deferred(FunctionRef<void()> body) {
  Recorder& recorder = Recorder::of_this_thread();
  recorder.begin_deferred();
  try {
    body();
  } catch (...) {
    recorder.end_deferred(false);
    throw;
  }
  recorder.end_deferred(true);
}

}  // namespace detail

void fence(detail::Location where) {
  Recorder& recorder = Recorder::of_this_thread();
  Recorder::check_may_look({"fence", {}, where});
  runtime::wait_out_callbacks(
      "fence", [] { return CallQueue::is_running(nullptr) || runtime::async_launches::any(); });
  CallQueue::flush_all();
  runtime::async_launches::wait_for_all();
  recorder.queue().throw_failure();
  runtime::take_for_fence().throw_if_any();
}

}  // namespace sennit
