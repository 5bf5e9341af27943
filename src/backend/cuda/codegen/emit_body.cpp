#include "backend/cuda/codegen/emit_kernel.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "backend/cuda/codegen/kernel_text.hpp"
#include "backend/cuda/plan/gpu_accesses.hpp"
#include "backend/cuda/plan/narrow_indices.hpp"

namespace sennit::backend::cuda {
namespace {

class Statements {
 public:
  Statements(BodyWriter& writer, const ir::Kernel& kernel)
      : writer_(writer),
        kernel_(kernel),
        body_(kernel.body),
        nesting_(body_),
        read_only_(writer.launch.find_read_only(writer.launch.analyse())),
        is_narrow_(find_narrow(writer.launch, kernel)),
        items_(writer.shape.items),
        item_(items_ > 1 ? "item" : "0"),
        names_(body_.size()) {
    if (writer.shape.team > 1) {
      team_ = fmt::format("Team<{}>", writer.shape.team);
      team_loops_ = team_loops(kernel);
      return;
    }
    for (const ir::Access& access : packed_accesses(writer.launch, kernel, items_, writer.schedule))
      add_pack(access);
    delayed_ = delayed_stores(writer.launch, kernel, items_, writer.schedule).stores;
  }

  std::string write() && {
    if (items_ > 1) {
      line("#pragma unroll");
      line("for (int item = 0; item < {}; ++item) {{", items_);
      line("if (item >= at.count) break;");
    }
    const std::vector<bool> needed = find_needed();
    for (Id id = 0; id < kernel_.size(); ++id) {
      if (needed[id]) ir::is_control(body_[id].kind) ? follow(id) : compute(id);
    }
    if (items_ > 1) line("}}");
    if (writer_.shape.unroll > 1) line("meanwhile();");
    return text_ + stores_;
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  /// A packed access has no use for its indices.
  [[nodiscard]] std::vector<bool> find_needed() const {
    std::vector<bool> needed(body_.size());
    for (Id id = kernel_.size(); id-- > 0;) {
      const Instr& instr = body_[id];
      if (!ir::has_value(instr.kind) || ir::has_effect(instr.kind) || ir::is_control(instr.kind))
        needed[id] = true;
      const std::size_t unused = packs_.contains(id) ? instr.indices().size() : 0;
      for (const Id arg : instr.operands().first(needed[id] ? instr.count() - unused : 0))
        needed[arg] = true;
    }
    return needed;
  }

  [[nodiscard]] const char* offset_type(const Instr& access) const {
    return has_narrow_offsets(writer_.launch.views[access.imm].layout) ? "i32" : "i64";
  }

  void add_pack(const ir::Access& access) {
    const std::string_view type = stored_type(body_[access.instr].type);
    std::vector<Word> words{{Word::Kind::Buffer, access.buffer, access.first.lo}};
    for (int d = 0; d < kernel_.rank; ++d)
      words.push_back(Word::of(access.step[d] / access.step[kernel_.rank - 1]));
    const std::string name =
        fmt::format("{}{}", access.write ? "out" : "in", writer_.text.parameters.starts.size());
    writer_.declare(fmt::format("Packed<{}, {}, {}, {}>", type, kernel_.rank, items_,
                                offset_type(body_[access.instr])),
                    name, words);
    writer_.specialise(name + ".strides", std::span(words).subspan(1, kernel_.rank - 1));
    if (access.write) {
      line("Pack<{}, {}> to_{}{{}};", type, items_, name);
      stores_ += fmt::format("{0}.store(at, to_{0});\n", name);
    } else {
      line("const Pack<{0}, {1}> from_{2} = {2}.load(at);", type, items_, name);
    }
    packs_[access.instr] = fmt::format("{}_{}.item[item]", access.write ? "to" : "from", name);
  }

  [[nodiscard]] std::string list_of(std::span<const Id> ids) const {
    std::string list;
    for (const Id id : ids) list += (list.empty() ? "" : ", ") + names_[id];
    return list;
  }

  std::string element(Id id) {
    if (const auto pack = packs_.find(id); pack != packs_.end()) return pack->second;
    const Instr& access = body_[id];
    const auto& [buffer, layout] = writer_.launch.views[access.imm];
    const std::string name = fmt::format("v{}", access.imm);
    const std::string_view type = stored_type(layout.type);
    std::vector<Word> words{{Word::Kind::Buffer, buffer, layout.offset}};
    for (int d = 0; d < layout.rank; ++d) words.push_back(Word::of(layout.strides[d]));
    if (layout.rank > 0) {
      const bool is_unit = layout.strides[layout.rank - 1] == 1;
      if (writer_.declare(
              fmt::format("View<{}, {}, {}, {}>", type, layout.rank, is_unit, offset_type(access)),
              name, words))
        writer_.specialise(name + ".strides",
                           std::span(words).subspan(1, layout.rank - (is_unit ? 1 : 0)));
      return fmt::format("{}({})", name, list_of(access.indices()));
    }
    const bool is_new = writer_.declare(fmt::format("{}*", type), name, words);
    if (!read_only_[access.imm]) return '*' + name;
    if (is_new) writer_.invariants += fmt::format("const {} s{} = *{};\n", type, access.imm, name);
    return fmt::format("s{}", access.imm);
  }

  std::string number(const Instr& instr) {
    const std::string name = fmt::format("n{}", instr.imm);
    const Word source{Word::Kind::Number, writer_.launch.numbers[instr.imm]};
    if (writer_.declare(std::string(ir::name_of(instr.type)), name, {source}))
      writer_.text.numbers.push_back({name, instr.type, source});
    return name;
  }

  [[nodiscard]] std::string accumulator(const Instr& instr) const {
    const std::size_t count = kernel_.reductions.size();
    const std::string holder = kernel_.scan == ir::Scan::None ? fmt::format("lanes[{}]", item_)
                               : instr.imm < count            ? "running"
                                                              : "shadow";
    return fmt::format("{}.r{}", holder, instr.imm % count);
  }

  /// What a Read or an Assign names.
  [[nodiscard]] std::string variable(const Instr& use) const {
    const Id id = use.args[0];
    if (!body_[id].is_array()) return names_[id];
    if (shared_out_ && std::ranges::count(shared_out_->partials, id) > 0)
      return "own_" + names_[id];
    return fmt::format("{}[within<{}>({})]", names_[id], body_[id].imm,
                       names_[use.operands().back()]);
  }

  [[nodiscard]] std::string name_or_zero(Id id) const { return id == ir::none ? "0" : names_[id]; }
  /// Whether all the members of a team get here with the same values.
  [[nodiscard]] bool is_in_unison() const { return !team_.empty() && !shared_out_; }

  void define(Id id, const std::string& value) {
    names_[id] = fmt::format("t{}", id);
    line("const {} {} = {};", ir::name_of(body_[id].type), names_[id], value);
  }

  void store(Id id) {
    const std::string target =
        kernel_.views[body_[id].imm].contended
            ? fmt::format("static_cast<volatile {}&>({})", stored_type(body_[id].type), element(id))
            : element(id);
    const std::string statement = fmt::format("{} = {};", target, names_[body_[id].args[0]]);
    if (is_in_unison()) return line("{}::once([&] {{ {} }});", team_, statement);
    if (std::ranges::count(delayed_, id) == 0) return line("{}", statement);
    if (waiting_++ == DelayedStores::most_waiting) {
      text_ += std::exchange(stores_, {});
      waiting_ = 1;
    }
    stores_ += statement + '\n';
  }

  void atomic(Id id) {
    const Instr& instr = body_[id];
    const std::string old = atomic_expression(instr, element(id), name_or_zero(instr.args[0]),
                                              name_or_zero(instr.args[1]));
    define(id, is_in_unison() ? fmt::format("{}::once_for_all<{}>([&] {{ return {}; }})", team_,
                                            ir::name_of(instr.type), old)
                              : old);
  }

  void declare(Id id) {
    const Instr& instr = body_[id];
    names_[id] = fmt::format("{}{}", instr.is_array() ? "array" : "var", id);
    if (instr.is_array()) {
      line("{} {}[{}]{};", ir::name_of(instr.type), names_[id], instr.imm,
           instr.is_uninitialised ? "" : " = {}");
    } else {
      line("{} {} = {};", ir::name_of(instr.type), names_[id], name_or_zero(instr.args[0]));
    }
  }

  [[nodiscard]] std::string index(int dimension, std::string_view type = "") const {
    return fmt::format("{0}(range.lo[{1}] + at.step[{1}]){2}", type, dimension,
                       items_ > 1 && dimension + 1 == kernel_.rank ? " + item" : "");
  }

  /// The members of a team must leave together, so in a loop that they share, one only leaves that.
  void fail_if(const std::string& condition, const Instr& check) {
    std::string values, iteration;
    for (const Id value : check.reported())
      values += fmt::format("same_bits<u64>({}), ", names_[value]);
    for (int d = 0; d < kernel_.rank; ++d) iteration += index(d) + ", ";
    line("if ({}) {{", condition);
    line("status->report({{own_failure, {}, {{{}}}, {{{}}}}});", check.imm, values, iteration);
    shared_out_ ? line("has_failed = true;\ngoto after_passes{};", shared_out_->loop)
                : line("return;");
    line("}}");
  }

  [[nodiscard]] bool has_checks(Id loop) const {
    return std::any_of(&body_[loop], &body_[nesting_.end[loop]],
                       [](const Instr& instr) { return ir::is_check(instr.kind); });
  }

  void compute(Id id) {
    const Instr& instr = body_[id];
    std::vector<std::string> operands;
    for (const Id arg : instr.operands()) operands.push_back(names_[arg]);
    switch (instr.kind) {
      case Kind::Const:
      case Kind::Apply:
        return define(
            id, is_narrow_[id] ? narrow_expression(instr, operands) : expression(instr, operands));
      case Kind::Number: names_[id] = number(instr); return;
      case Kind::Size:
        names_[id] = fmt::format("size{}", instr.imm);
        writer_.declare("i64", names_[id], {Word::of(writer_.launch.sizes[instr.imm])});
        return;
      case Kind::Check: return fail_if('!' + operands[0], instr);
      case Kind::Subscript:
        define(id, fmt::format("{0} < 0 ? {0} + {1} : {0}", operands[0], operands[1]));
        operands[0] = names_[id];
        [[fallthrough]];
      case Kind::InBounds:
        return fail_if(fmt::format("u64({}) >= u64({})", operands[0], operands[1]), instr);
      case Kind::Index:
        return define(id, index(static_cast<int>(instr.imm), is_narrow_[id] ? "i32" : ""));
      case Kind::Lane:
        return define(id, fmt::format("u64(minus({}, {})) % {}", operands[0],
                                      names_[body_[instr.args[0]].args[0]], ir::inner_lanes));
      case Kind::Load: return define(id, element(id));
      case Kind::Atomic: return atomic(id);
      case Kind::Store: return store(id);
      case Kind::Var: return declare(id);
      case Kind::Accumulator: names_[id] = accumulator(instr); return;
      case Kind::Read: return define(id, variable(instr));
      case Kind::Assign: return line("{} = {};", variable(instr), operands[1]);
      case Kind::Print:
        return line("printed->print(first_text + {}, {});", instr.imm, name_or_zero(instr.args[0]));
      default: internal_error("an instruction that only vector code has");
    }
  }

  void open_for(Id id) {
    const std::string& lo = names_[body_[id].args[0]];
    const std::string& hi = names_[body_[id].args[1]];
    names_[id] = fmt::format("k{}", id);
    const auto found = std::ranges::find(team_loops_, id, &TeamLoop::loop);
    if (found == team_loops_.end())
      return line("for (i64 {0} = {1}; {0} < {2}; ++{0}) {{", names_[id], lo, hi);
    shared_out_ = &*found;
    line("{{");
    line("{}::sync();", team_);
    if (has_checks(id)) line("bool has_failed = false;");
    for (const Id array : found->partials)
      line("auto own_{0} = {1}::own({0});", names_[array], team_);
    if (const int unroll = unroll_for(id, writer_.launch, kernel_); unroll > 1)
      line("#pragma unroll {}", unroll);
    line("for (u64 pass = {0}::member(); {1} < {2} && pass < u64(minus({2}, {1})); pass += {3}) {{",
         team_, lo, hi, writer_.shape.team);
    line("const i64 {} = plus({}, i64(pass));", names_[id], lo);
  }

  void close(Id construct) {
    line("}}");
    if (left_blocks_.contains(construct)) line("after_block{}:;", construct);
    if (!shared_out_ || shared_out_->loop != construct) return;
    if (has_checks(construct))
      line("after_passes{}:;\nif ({}::any(has_failed)) return;", construct, team_);
    line("{}::sync();", team_);
    for (const Id array : std::exchange(shared_out_, nullptr)->partials)
      line("{1}::gather({0}, own_{0});", names_[array], team_);
    line("}}");
  }

  void follow(Id id) {
    const Instr& instr = body_[id];
    const std::string condition = name_or_zero(instr.args[0]);
    switch (instr.kind) {
      case Kind::If: return line("if ({}) {{", condition);
      case Kind::Else: return line("}} else {{");
      case Kind::For: return open_for(id);
      case Kind::Loop: return line("for (;;) {{");
      case Kind::Block: return line("{{");
      case Kind::End: return close(nesting_.parent[id]);
      case Kind::Break: return line("if ({}) break;", condition);
      case Kind::Continue: return line("if ({}) continue;", condition);
      default:
        left_blocks_.insert(nesting_.target[id]);
        return line("if ({}) goto after_block{};", condition, nesting_.target[id]);
    }
  }

  BodyWriter& writer_;
  const ir::Kernel& kernel_;
  const std::vector<Instr>& body_;
  ir::Nesting nesting_;
  std::vector<bool> read_only_;
  std::vector<bool> is_narrow_;
  int items_;
  std::string item_;
  std::string team_;  // empty for a thread alone
  std::vector<TeamLoop> team_loops_;
  const TeamLoop* shared_out_ = nullptr;  // the one that is open
  std::vector<std::string> names_;
  std::map<Id, std::string> packs_;  // each packed access's element
  std::set<Id> left_blocks_;
  std::string text_;
  std::vector<Id> delayed_;
  std::size_t waiting_ = 0;  // of those, in `stores_`
  std::string stores_;
};

}  // namespace

std::string BodyWriter::statements(const ir::Kernel& kernel) {
  return Statements(*this, kernel).write();
}

bool BodyWriter::declare(const std::string& type, const std::string& name,
                         const std::vector<Word>& value) {
  const bool is_new = declared_.insert(name).second;
  if (is_new) text.add_parameter(fmt::format("{} {}", type, name), value);
  return is_new;
}

void BodyWriter::specialise(const std::string& name, std::span<const Word> values) {
  if (!schedule.config.replays) return;  // one run would not repay a compile for each size
  for (std::size_t k = 0; k < values.size(); ++k)
    text.numbers.push_back({fmt::format("{}[{}]", name, k), ir::Type::I64, values[k]});
}

}  // namespace sennit::backend::cuda
