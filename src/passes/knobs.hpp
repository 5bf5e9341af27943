// Overrides of what the passes would choose. Any of them suits any graph: one that does not apply
// is ignored, and none changes a result.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace sennit::passes {

enum class Knob : std::uint8_t {
  // Of a loop.
  Cut,
  // Of the kernel that a loop begins.
  Inline,
  Reshape,
  Rotate,
  Lanes,
  Streaming,
  Prefetch,
  Threads,
  Grain,
  // Of that kernel on a GPU.
  Block,
  Items,
  Unroll,
  Merge,
  Trigger,
  // Of the pipeline that it begins.
  Depth,
  Rows,
  Columns,
  Bands,
  // Of a collective.
  Algorithm,
  Instances,
};

constexpr bool is_for_collective(Knob knob) {
  return knob == Knob::Algorithm || knob == Knob::Instances;
}

/// Where a GPU kernel lets its programmatic dependents start.
enum class Trigger : std::uint8_t { AtExit, Early, Late };
inline constexpr std::array<std::string_view, 3> trigger_names{"exit", "early", "late"};

/// Loops that trace alike, over ranges of one size, are one *site*. Sites are numbered as they
/// first appear; so are collectives, apart from them.
inline constexpr int every_site = -1;

struct Dial {
  int site = every_site;
  Knob knob = Knob::Cut;

  /// "k0.lanes"
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string text_of(std::int64_t value) const;
  auto operator<=>(const Dial&) const = default;
};

class Knobs {
 public:
  /// Of "k0.lanes=4 depth=8". Throws if it is not such a text.
  static Knobs parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] std::optional<std::int64_t> get(int site, Knob knob) const;

  std::map<Dial, std::int64_t> values;
};

}  // namespace sennit::passes
