#include "passes/knobs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "graph/transfer.hpp"
#include "ir/reduction.hpp"

namespace sennit::passes {
namespace {

struct Spec {
  std::string_view name;
  std::int64_t least;
  std::int64_t greatest;
  bool doubles = false;  // its values are powers of two
};

constexpr std::int64_t any_extent = std::int64_t{1} << 40;
constexpr std::array specs{Spec{"cut", 0, 1},
                           Spec{"inline", 0, 1},
                           Spec{"reshape", 0, 1},
                           Spec{"rotate", 0, 1},
                           Spec{"lanes", 1, ir::reduction_lanes, true},
                           Spec{"streaming", 0, 1},
                           Spec{"prefetch", 0, 1},
                           Spec{"threads", 1, 4096},
                           Spec{"grain", 1, 64, true},
                           Spec{"block", 32, 1024, true},
                           Spec{"items", 1, 8, true},
                           Spec{"unroll", 1, 8, true},
                           Spec{"merge", 0, 1},
                           Spec{"trigger", 0, trigger_names.size() - 1},
                           Spec{"depth", 1, 256},
                           Spec{"rows", 1, any_extent},
                           Spec{"columns", 1, any_extent},
                           Spec{"bands", 1, 4096},
                           Spec{"algorithm", 0, graph::Way::algorithm_names.size() - 1},
                           Spec{"instances", 1, 1024}};

const Spec& spec_of(Knob knob) { return specs.at(static_cast<int>(knob)); }
/// Empty for a knob whose values are numbers.
std::span<const std::string_view> value_names(Knob knob) {
  if (knob == Knob::Trigger) return trigger_names;
  if (knob == Knob::Algorithm) return graph::Way::algorithm_names;
  return {};
}

char letter_of(Knob knob) { return is_for_collective(knob) ? 'c' : 'k'; }

template <class T>
bool read_number(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0;
}

Dial parse_dial(std::string_view name) {
  const std::size_t dot = name.find('.');
  const auto* const spec = std::ranges::find(specs, name.substr(dot + 1), &Spec::name);
  if (spec == specs.end()) {
    std::string known;
    for (const Spec& each : specs) known += fmt::format(" {}", each.name);
    fail("no knob is called \"{}\"; there are:{}", name.substr(dot + 1), known);
  }
  Dial dial{.knob = static_cast<Knob>(spec - specs.begin())};
  if (dot != std::string_view::npos &&
      (name[0] != letter_of(dial.knob) || !read_number(name.substr(1, dot - 1), dial.site)))
    fail("\"{0}\" should be written as {1}, or as {2}0.{1}", name, spec->name,
         letter_of(dial.knob));
  return dial;
}

std::int64_t parse_value(const Dial& dial, std::string_view text) {
  if (const auto names = value_names(dial.knob); !names.empty()) {
    const auto found = std::ranges::find(names, text);
    if (found != names.end()) return found - names.begin();
    fail("{}={}: expected one of: {}", dial.name(), text, fmt::join(names, " "));
  }
  const Spec& spec = spec_of(dial.knob);
  std::int64_t value = 0;
  if (!read_number(text, value) || value < spec.least || value > spec.greatest ||
      (spec.doubles && !std::has_single_bit(static_cast<std::uint64_t>(value)))) {
    fail("{}={}: expected a {} from {} to {}", dial.name(), text,
         spec.doubles ? "power of two" : "whole number", spec.least, spec.greatest);
  }
  return value;
}

}  // namespace

std::string Dial::name() const {
  return site == every_site ? std::string(spec_of(knob).name)
                            : fmt::format("{}{}.{}", letter_of(knob), site, spec_of(knob).name);
}

std::string Dial::text_of(std::int64_t value) const {
  const auto names = value_names(knob);
  return names.empty() ? std::to_string(value) : std::string(names[value]);
}

Knobs Knobs::parse(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n,";
  Knobs knobs;
  for (std::size_t at = text.find_first_not_of(spaces); at != std::string_view::npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(spaces, at) - at);
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) fail("\"{}\" is not of the form knob=value", word);
    const Dial dial = parse_dial(word.substr(0, equals));
    knobs.values[dial] = parse_value(dial, word.substr(equals + 1));
    at = text.find_first_not_of(spaces, at + word.size());
  }
  return knobs;
}

std::string Knobs::text() const {
  std::string text;
  for (const auto& [dial, value] : values)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", dial.name(), dial.text_of(value));
  return text;
}

std::optional<std::int64_t> Knobs::get(int site, Knob knob) const {
  for (const int place : {site, every_site}) {
    if (const auto found = values.find({place, knob}); found != values.end()) return found->second;
  }
  return {};
}

}  // namespace sennit::passes
