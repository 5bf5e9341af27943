#include "runtime/record/pass_tables.hpp"

#include <algorithm>

#include "runtime/record/body_scope.hpp"
#include "runtime/record/recorder.hpp"

namespace sennit::runtime {
namespace {

using detail::Handle;
using detail::Ref;
using ir::Type;
using trace::operand_of;
using Nodes = std::vector<graph::Node>;
using SharedCallback = std::shared_ptr<const graph::Callback>;

/// Enough for a pipeline of the greatest depth.
constexpr std::int64_t max_passes_in_group = 32;
constexpr std::int64_t max_loops_in_group = 64;
constexpr std::int64_t word_bytes = sizeof(ir::Bits);

/// Calls the callback that one of its views counts to.
class CallbackOfPass final : public graph::Callback {
 public:
  CallbackOfPass(std::vector<SharedCallback> callbacks, std::size_t view)
      : callbacks_(std::move(callbacks)), view_(view) {}

  void call(const graph::Call& call) const override {
    callbacks_[*reinterpret_cast<const ir::Bits*>(call.views[view_])]->call(call);
  }
  void note_update() const override {
    for (const SharedCallback& callback : callbacks_) callback->note_update();
  }

 private:
  std::vector<SharedCallback> callbacks_;
  std::size_t view_;
};

/// Takes the series in [begin, end) that change only between passes, with lengths in passes. The
/// others belong to a repetition further in.
template <class T>
std::map<int, Series<T>> take_series(std::map<int, Series<T>>& all, std::size_t begin,
                                     std::size_t end, std::int64_t passes) {
  std::map<int, Series<T>> taken;
  for (auto each = all.lower_bound(static_cast<int>(begin));
       each != all.lower_bound(static_cast<int>(end));) {
    auto& runs = each->second.runs;
    std::int64_t total = 0;
    for (const auto& run : runs) total += run.length;
    const std::int64_t per_pass = total / passes;
    if (std::ranges::any_of(runs, [&](const auto& run) { return run.length % per_pass != 0; })) {
      ++each;
      continue;
    }
    for (auto& run : runs) run.length /= per_pass;
    taken.insert(all.extract(each++));
  }
  return taken;
}

Handle make_words(const Source& repeat, const char* label, std::int64_t count) {
  return {new Storage(Storage::Kind::Array, {repeat.call, label, repeat.where}, count * word_bytes),
          {.extents = {count}, .strides = {1}, .rank = 1, .type = Type::I64}};
}

void append(Nodes& to, Nodes from) { std::ranges::move(from, std::back_inserter(to)); }

/// How many passes to lay out in a row. Only plain sweeps gain from more than one.
std::int64_t passes_in_group(const Nodes& body, std::int64_t count) {
  std::int64_t sweeps = 0;
  for (const graph::Node& node : body) {
    const auto* loop = std::get_if<graph::Loop>(&node);
    if (!loop || (!loop->body && !loop->foreign.has_reach)) return 1;
    if (loop->role == graph::Role::Loop || loop->role == graph::Role::Native) ++sweeps;
  }
  if (sweeps == 0) return 1;
  return std::clamp<std::int64_t>(max_loops_in_group / sweeps, 1,
                                  std::min(count, max_passes_in_group));
}

class TableWriter {
 public:
  TableWriter(Recording& recording, Variations variations)
      : recording_(recording), variations_(std::move(variations)) {}

  Nodes rewrite(std::span<const Stretch> stretches, Nodes nodes) && {
    Nodes rest = rewrite(stretches, std::move(nodes), 1);
    append(resets_, std::move(rest));
    return std::move(resets_);
  }

 private:
  struct Table {
    Handle rows;
    Handle next;     // the offset in `rows` of the next pass's row
    Handle current;  // the rows of the group that is running
    int current_slot = 0;
    std::int64_t columns = 0;
  };

  /// The nodes that `calls` record.
  Nodes nodes_of(const Source& repeat, detail::FunctionRef<void()> calls) {
    const std::size_t first = recording_.program().nodes.size();
    recording_.add_inline(BodyScope::record(repeat, calls));
    return recording_.take_nodes(first);
  }

  Nodes zero_fill(const Source& repeat, const Handle& whole) {
    return nodes_of(repeat, [&] {
      BodyScope::innermost()->recording().add_fill(whole.storage(), whole.layout());
    });
  }

  /// `runs` says how often each of `nodes` runs.
  Nodes rewrite(std::span<const Stretch> stretches, Nodes nodes, std::int64_t runs) {
    Nodes done;
    auto next = nodes.begin();
    for (const Stretch& stretch : stretches) {
      if (stretch.count > 0) {
        append(done, rewrite_roll(stretch, std::get<graph::Control>(std::move(*next)),
                                  runs * stretch.count));
      } else {
        std::move(next, next + static_cast<std::ptrdiff_t>(stretch.nodes),
                  std::back_inserter(done));
      }
      next += static_cast<std::ptrdiff_t>(stretch.nodes);
    }
    std::move(next, nodes.end(), std::back_inserter(done));  // of a pass that threw
    return done;
  }

  Nodes rewrite_roll(const Stretch& roll, graph::Control control, std::int64_t passes) {
    const Source& repeat = control.source;
    const std::int64_t group = passes_in_group(control.body, roll.count);
    const Table table = make_table(roll, control, passes, group);
    Nodes done, pass;
    for (const Carry& carry : roll.carries) {
      std::vector<Handle> views;
      for (const int slot : carry)
        views.emplace_back(&recording_.slots()[slot].storage(), recording_.slots()[slot].whole);
      append(pass, rotation(repeat, views));
      // Backwards, so that the first pass finds everything where it is now.
      append(done, zero_fill(repeat, views.back()));
      append(done, rotation(repeat, {views.rbegin(), views.rend()}));
    }
    append(pass, rewrite(roll.body, std::move(control.body), passes));
    if (table.columns == 0) {
      control.body = std::move(pass);
      done.emplace_back(std::move(control));
      return done;
    }
    const Nodes rest =
        roll.count % group > 0 ? make_group(repeat, table, pass, roll.count % group) : Nodes();
    control.body = make_group(repeat, table, pass, group);
    control.limit = roll.count / group;
    if (control.limit == 1) {
      append(done, std::move(control.body));
    } else {
      done.emplace_back(std::move(control));
    }
    append(done, rest);
    return done;
  }

  Nodes rotation(const Source& repeat, const std::vector<Handle>& views) {
    if (views[0].storage()->kind() != Storage::Kind::Value)
      return nodes_of(repeat, [&] { detail::record_rotate(views, repeat.where); });
    const Type type = views[0].layout().type;
    const auto exchange = [&](const Ref*, const Ref*) {
      std::vector<Ref> values;
      values.reserve(views.size());
      for (const Handle& view : views)
        values.push_back(detail::trace_apply(ir::Op::Cast, type, {operand_of(view)}));
      for (std::size_t v = 0; v < views.size(); ++v)
        detail::trace_assign(*detail::trace_element(views[v], {}),
                             operand_of(values[(v + 1) % views.size()], type));
    };
    return nodes_of(repeat, [&] {
      Recorder::of_this_thread().record({.role = graph::Role::Scalar, .source = repeat}, exchange);
    });
  }

  /// Also makes the body of `control` read what varies from the first row of `current`.
  Table make_table(const Stretch& roll, graph::Control& control, std::int64_t passes,
                   std::int64_t group) {
    auto numbers = take_series(variations_.numbers, roll.begin.numbers, roll.end.numbers, passes);
    auto callbacks =
        take_series(variations_.callbacks, roll.begin.callbacks, roll.end.callbacks, passes);
    const std::int64_t columns = std::ssize(numbers) + std::ssize(callbacks);
    if (columns == 0) return {};
    const Source& repeat = control.source;
    Table table{.rows = make_words(repeat, "host values", passes * columns),
                .next = make_value({repeat.call, "pass", repeat.where}, Type::I64),
                .current = make_words(repeat, "host values", group * columns),
                .columns = columns};
    table.current_slot = static_cast<int>(recording_.slots().size());
    recording_.declare(table.current.storage(), table.current.layout());
    append(resets_, zero_fill(repeat, table.next));

    auto* words = reinterpret_cast<ir::Bits*>(table.rows.storage()->for_host(true));
    std::int64_t column = 0;
    const auto write_column = [&](const auto& series, const auto& word_of) {
      std::int64_t row = 0;
      for (std::size_t k = 0; k < series.runs.size(); ++k) {
        for (const std::int64_t end = row + series.runs[k].length; row < end; ++row)
          words[row * columns + column] = word_of(k);
      }
      return word_bytes * column++;
    };
    std::map<int, std::int64_t> number_offsets, callback_offsets;
    for (const auto& entry : numbers)
      number_offsets[entry.first] =
          write_column(entry.second, [&](std::size_t k) { return entry.second.runs[k].value; });
    for (const auto& [index, series] : callbacks)
      callback_offsets[index] = write_column(series, [](std::size_t k) { return k; });

    const auto rewrite_loop = [&](graph::Loop& loop) {
      if (loop.body) return load_numbers(loop, number_offsets, table.current_slot);
      const int index = loop.foreign.callback;
      if (!graph::is_foreign(loop.role) || !callbacks.contains(index)) return;
      choose_callback(loop, callbacks[index],
                      {table.current_slot, {.offset = callback_offsets[index], .type = Type::I64}});
    };
    graph::for_each_loop(control.body, rewrite_loop);
    return table;
  }

  static void load_numbers(graph::Loop& loop, const std::map<int, std::int64_t>& offsets,
                           int slot) {
    const auto first = offsets.lower_bound(loop.first_number);
    const auto end = offsets.lower_bound(loop.first_number + loop.body->kernel.numbers);
    if (first == end) return;
    ir::Kernel kernel = loop.body->kernel;
    for (ir::Instr& instr : kernel.body) {
      if (instr.kind != ir::Kind::Number) continue;
      const auto found = offsets.find(loop.first_number + static_cast<int>(instr.imm));
      if (found == offsets.end()) continue;
      const ir::Layout layout{.offset = found->second, .type = instr.type};  // a word's low bytes
      instr = ir::make(ir::Kind::Load, instr.type, {}, loop.views.size());
      kernel.views.push_back(ir::param_for(layout));
      loop.views.push_back({slot, layout});
    }
    loop.body = trace::make_body(std::move(kernel));
  }

  void choose_callback(graph::Loop& loop, const Series<SharedCallback>& series,
                       const ir::ViewBinding& choice) {
    std::vector<SharedCallback> callbacks;
    callbacks.reserve(series.runs.size());
    for (const auto& run : series.runs) callbacks.push_back(run.value);
    recording_.program_to_edit().callbacks[loop.foreign.callback] =
        std::make_shared<CallbackOfPass>(std::move(callbacks), loop.views.size());
    loop.views.push_back(choice);
    loop.foreign.uses.emplace_back();
  }

  /// Fetches the rows of `passes` passes, and runs them.
  Nodes make_group(const Source& repeat, const Table& table, const Nodes& pass,
                   std::int64_t passes) {
    const std::int64_t words = passes * table.columns;
    const auto fetch = [&](const Ref* indices, const Ref*) {
      const detail::Operand word = operand_of(indices[0], Type::I64);
      const Ref at = detail::trace_apply(ir::Op::Add, Type::I64, {operand_of(table.next), word});
      const Ref value = *detail::trace_element(table.rows, {operand_of(at, Type::I64)});
      detail::trace_assign(*detail::trace_element(table.current, {word}),
                           operand_of(value, Type::I64));
    };
    const auto advance = [&](const Ref*, const Ref*) {
      const Ref sum = detail::trace_apply(ir::Op::Add, Type::I64,
                                          {operand_of(table.next), detail::operand(words)});
      detail::trace_assign(*detail::trace_element(table.next, {}), operand_of(sum, Type::I64));
    };
    Nodes group = nodes_of(repeat, [&] {
      Recorder& recorder = Recorder::of_this_thread();
      recorder.record({.source = {repeat.call, "host values", repeat.where},
                       .range = {.hi = {words}, .rank = 1}},
                      fetch);
      recorder.record({.role = graph::Role::Scalar, .source = repeat}, advance);
    });
    for (std::int64_t row = 0; row < passes; ++row) {
      Nodes copy = pass;
      const auto shift = [&](graph::Loop& loop) {
        for (auto& [buffer, layout] : loop.views)
          layout.offset += buffer == table.current_slot ? row * table.columns * word_bytes : 0;
      };
      graph::for_each_loop(copy, shift);
      append(group, std::move(copy));
    }
    return group;
  }

  Recording& recording_;
  Variations variations_;
  Nodes resets_;  // of each table's `next`, which runs on through the passes of outer repeats
};

}  // namespace

void add_pass_tables(Recording& recording, std::span<const Stretch> stretches,
                     Variations variations) {
  Nodes nodes = recording.take_nodes(stretches.front().begin.nodes);
  recording.append_nodes(
      TableWriter(recording, std::move(variations)).rewrite(stretches, std::move(nodes)));
}

}  // namespace sennit::runtime
