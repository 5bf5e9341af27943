#include "parse.hpp"

#include <iomanip>
#include <map>
#include <sstream>

namespace sennit::passes {
namespace {

/// A line's words, without its punctuation.
struct Line {
  explicit Line(std::string text) : depth(text.find_first_not_of(' ')) {
    std::ranges::replace_if(
        text, [](char c) { return std::string_view(",:=[]()").find(c) != std::string_view::npos; },
        ' ');
    std::istringstream stream(text);
    for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  }

  [[nodiscard]] bool has(std::string_view word) const {
    return std::ranges::count(words, word) > 0;
  }
  [[nodiscard]] bool begins(std::string_view word) const { return words[0].starts_with(word); }

  /// Those that follow a word.
  [[nodiscard]] std::vector<std::int64_t> numbers(std::string_view after) const {
    std::vector<std::int64_t> found;
    auto word = std::ranges::find(words, after);
    if (word != words.end()) ++word;
    for (; word != words.end() && (*word == "x" || std::isdigit(word->front())); ++word) {
      if (*word != "x")
        found.push_back(word->starts_with("0b") ? std::stoll(word->substr(2), nullptr, 2)
                                                : std::stoll(*word));
    }
    return found;
  }
  [[nodiscard]] std::int64_t number(std::string_view after, std::int64_t otherwise) const {
    return has(after) ? numbers(after).at(0) : otherwise;
  }

  /// The 3 of "buffer3".
  [[nodiscard]] std::optional<int> numbered(std::string_view stem) const {
    for (const std::string& word : words) {
      if (word.starts_with(stem) && std::isdigit(word[stem.size()]))
        return std::stoi(word.substr(stem.size()));
    }
    return std::nullopt;
  }

  /// The first value of an enum, up to `last`, that it names.
  template <class Enum>
  [[nodiscard]] std::optional<Enum> named(Enum last) const {
    using ir::name_of;
    for (int k = 0; k <= static_cast<int>(last); ++k) {
      if (has(name_of(static_cast<Enum>(k)))) return static_cast<Enum>(k);
    }
    return std::nullopt;
  }
  [[nodiscard]] ir::Type type() const { return named(ir::Type::F64).value_or(ir::Type::Bool); }

  std::size_t depth;
  std::vector<std::string> words;
};

class Parser {
 public:
  Parser(std::string_view text, const Config& config) : schedule_{.config = config} {
    std::istringstream stream{std::string(text)};
    for (std::string line; std::getline(stream, line);) {
      if (line.find_first_not_of(' ') != std::string::npos) lines_.emplace_back(line);
    }
  }

  Schedule run() && {
    schedule_.steps = steps(lines_[0].depth);
    schedule_.first_made = static_cast<int>(schedule_.buffers.size());
    return std::move(schedule_);
  }

 private:
  const Line* next(std::size_t least_depth) {
    return at_ < lines_.size() && lines_[at_].depth >= least_depth ? &lines_[at_++] : nullptr;
  }

  int buffer(const Line& line, const ir::Layout& first_view) {
    const int k = line.numbered("buffer").value_or(0);
    while (std::ssize(schedule_.buffers) <= k) schedule_.add_buffer({}, {});
    BufferInfo& info = schedule_.buffers[k];
    if (info.label.empty()) {
      info.label = "b" + std::to_string(k);
      info.bytes = ir::bytes_of(first_view).hi;
      info.is_array = first_view.rank > 0;
    }
    return k;
  }

  std::vector<Step> steps(std::size_t depth) {
    std::vector<Step> body;
    while (const Line* line = next(depth)) {
      if (line->begins("buffer")) {
        BufferInfo& info = schedule_.buffers[buffer(*line, {})];
        info.label = line->words[1];
        info.bytes = std::stoll(line->words[2]);
        info.is_array = !line->has("scalar");
        info.kept = !(info.fresh = line->has("temporary"));
        info.exposed = info.wrapped = line->has("exposed");
      } else if (line->begins("repeat")) {
        Control control{{.source = {.call = "repeat"}}};
        if (line->has("limit")) control.limit = line->number("limit", 0);
        if (line->has("while")) control.condition = buffer(*line, {});
        control.body = steps(line->depth + 1);
        body.emplace_back(std::move(control));
      } else {
        body.push_back(launch(*line));
      }
    }
    return body;
  }

  Step launch(const Line& head) {
    Launch launch{.role = head.named(Role::Wait).value_or(Role::Loop),
                  .loops = {{"call", head.words[1]}},
                  .calls = {calls_++},
                  .strategy = {.lanes = static_cast<int>(head.number("lanes", 1)),
                               .threads = static_cast<int>(head.number("threads", 1)),
                               .cycles = static_cast<double>(head.number("cycles", 0))}};
    const std::vector<std::int64_t> ends = head.numbers("over");
    for (std::size_t k = 0; k < ends.size(); k += 2, ++launch.range.rank) {
      launch.range.lo[k / 2] = ends[k];
      launch.range.hi[k / 2] = ends[k + 1];
    }
    KernelStep traced{{}, {.rank = launch.range.rank}};
    graph::Foreign foreign{.programmatic = head.has("programmatic")};
    names_.clear();
    while (const Line* line = next(head.depth + 1)) {
      if (line->begins("result")) {
        launch.results.push_back(buffer(*line, {.type = line->type()}));
        traced.kernel.reductions.push_back(
            {line->named(ir::Combine::Xor).value_or(ir::Combine::Sum), line->type()});
      } else if (line->begins("numbers")) {
        for (const std::string& word : std::span(line->words).subspan(1)) {
          traced.numbers.push_back(traced.kernel.numbers++);
          traced.known.push_back(word == "?" ? ir::KnownNumber() : std::stoull(word));
        }
      } else if (line->begins("sizes")) {
        for (const std::string& word : std::span(line->words).subspan(1))
          static_cast<void>(traced.add_size(std::stoll(word), traced.kernel));
      } else if (line->numbered("buffer")) {
        const ir::Layout layout = layout_of(*line);
        launch.views.push_back({buffer(*line, layout), layout});
        traced.kernel.views.push_back(ir::param_for(layout));
        foreign.uses.push_back({line->has("written"), line->number("reach", -1)});
        foreign.has_reach |= line->has("reach");
      } else {
        add_instr(*line, traced.kernel);
      }
    }
    if (graph::is_foreign(launch.role))
      return CallbackStep{{launch, foreign}, foreign.programmatic ? calls_ - 2 : -1};
    if (launch.role == Role::Transfer) return transfer(launch, foreign, head);
    static_cast<Launch&>(traced) = launch;
    return traced;
  }

  /// Its label says what kind it is.
  TransferStep transfer(const Launch& launch, graph::Foreign foreign, const Line& head) {
    using enum graph::TransferFacts::Kind;
    schedule_.has_transfers = foreign.is_ours = true;
    const graph::TransferFacts facts{.kind = head.has("send")      ? Send
                                             : head.has("receive") ? Receive
                                                                   : Collective,
                                     .cycles = 100000,
                                     .piece_bytes = head.number("pieces", 0)};
    return {{launch, foreign},
            std::make_shared<graph::TransferFacts>(facts),
            head.has("started") ? Phase::Start : Phase::Whole};
  }

  static ir::Layout layout_of(const Line& line) {
    const std::vector<std::int64_t> extents = line.numbers(ir::name_of(line.type()));
    ir::Layout layout{.offset = line.number("offset", 0),
                      .rank = static_cast<int>(extents.size()),
                      .type = line.type()};
    std::int64_t size = 1;
    for (int d = layout.rank - 1; d >= 0; size *= extents[d--]) {
      layout.extents[d] = extents[d];
      layout.strides[d] = line.has("strides") ? line.numbers("strides")[d] : size;
    }
    return layout;
  }

  void add_instr(const Line& line, ir::Kernel& kernel) {
    const bool defines = line.begins("%");
    std::vector<ir::Id> args;
    for (const std::string& word : std::span(line.words).subspan(defines ? 1 : 0)) {
      if (word.starts_with('%')) args.push_back(names_.at(word));
    }
    const std::string& word = line.words[defines ? 2 : 0];
    ir::Instr instr{.type = line.type()};
    if (const auto view = line.numbered("view")) {
      instr = ir::make(word == "atomic" ? Kind::Atomic
                       : defines        ? Kind::Load
                                        : Kind::Store,
                       kernel.views[*view].type, {}, *view);
      instr.atomic = line.named(ir::AtomicOp::Load).value_or(ir::AtomicOp::Add);
      if (instr.kind != Kind::Load) std::ranges::rotate(args, args.end() - 1);
      if (instr.kind == Kind::Atomic) args.insert(args.begin(), args.front());
    } else if (line.has("bounds")) {
      instr = ir::make(Kind::InBounds, ir::Type::I64, {}, kernel.messages.size());
      kernel.messages.emplace_back();
    } else if (const auto op = line.named(ir::op_traits.back().op)) {
      instr = ir::make_apply(*op, instr.type, kernel.body[args.back()].type, {});
    } else if (word == "true" || word == "false" || !std::isalpha(word[0])) {
      const double value = std::isalpha(word[0]) ? word == "true" : std::stod(word);
      instr.kind = Kind::Const;
      instr.imm =
          ir::with_type(instr.type, [&]<class T>(T) { return ir::to_bits(static_cast<T>(value)); });
    } else {
      const auto is_named = [&](const ir::KindTraits& row) { return word.starts_with(row.name); };
      const ir::KindTraits& row = *std::ranges::find_if(ir::kind_traits, is_named);
      instr.kind = row.kind;
      instr.imm = line.numbered(row.name).value_or(0);
      if (instr.kind == Kind::Assign) instr.type = kernel.body[args[0]].type;
    }
    std::ranges::copy(args, instr.args.begin());
    names_[line.words[0]] = kernel.add(instr);
  }

  Schedule schedule_;
  std::vector<Line> lines_;
  std::size_t at_ = 0;
  std::map<std::string, ir::Id> names_;
  int calls_ = 0;
};

}  // namespace

Schedule parse(std::string_view text, const Config& config) { return Parser(text, config).run(); }

std::string changes(const Schedule& before, const Schedule& schedule) {
  const std::string old = to_string(before);
  std::istringstream lines(to_string(schedule));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("buffer") || old.find(line + '\n') == std::string::npos)
      text += "\n    " + line;
  }
  return text;
}

}  // namespace sennit::passes
