// A line of text is "C digest description" for a collective or a body that holds one, or
// "M sends peer tag times type count description". -1 stands for what only a run can tell. The
// last line is "S digest", of the collectives in the order that they run.
#include "comm/checks/listing.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "comm/gpu/transfers.hpp"
#include "graph/program.hpp"
#include "support/text.hpp"

namespace sennit::comm {
namespace {

constexpr std::int64_t unknown = -1;

/// A polynomial hash of a sequence, modulo a Mersenne prime. Appending a part many times gives the
/// same as appending its items one by one, in logarithmic time. It is 0 for no items.
class SequenceDigest {
 public:
  SequenceDigest() = default;

  void append(std::uint64_t item) { append_once({item % (prime - 1) + 1, base}); }
  void append(SequenceDigest part, std::int64_t times) {
    for (; times > 0; times /= 2) {
      if (times % 2 == 1) append_once(part);
      part.append_once(part);
    }
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  static constexpr std::uint64_t prime = (std::uint64_t{1} << 61) - 1;
  static constexpr std::uint64_t base = 0x1e3779b97f4a7c15;

  SequenceDigest(std::uint64_t value, std::uint64_t scale) : value_(value), scale_(scale) {}

  static std::uint64_t product(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(a) * b % prime);
  }
  void append_once(SequenceDigest part) {
    value_ = (product(value_, part.scale_) + part.value_) % prime;
    scale_ = product(scale_, part.scale_);
  }

  std::uint64_t value_ = 0;
  std::uint64_t scale_ = 1;  // the base, to the power of the length
};

struct Entry {
  std::uint64_t digest = 0;
  std::int64_t times = 0;
  int type = 0;
  std::int64_t count = 0;
  std::string description;
};

std::int64_t times_through(std::span<const graph::Repetition* const> bodies) {
  std::int64_t times = 1;
  for (const graph::Repetition* body : bodies) {
    if (body->condition || __builtin_mul_overflow(times, body->limit.value_or(0), &times))
      return unknown;
  }
  return times;
}

std::string describe(const graph::Repetition& body) {
  return body.condition
             ? body.source.name()
             : describe_call(body.source, counted(body.limit.value_or(0), "pass", "passes"));
}

std::optional<std::string> compare_collectives(const std::vector<std::vector<Entry>>& by_rank) {
  for (std::size_t step = 0;; ++step) {
    const auto digest = [&](const std::vector<Entry>& lines) {
      return step < lines.size() ? lines[step].digest : 0;
    };
    const auto has = [&](const std::vector<Entry>& lines) {
      return step < lines.size() ? lines[step].description : "nothing more";
    };
    const auto other = std::ranges::find_if(
        by_rank, [&](const auto& lines) { return digest(lines) != digest(by_rank[0]); });
    if (other != by_rank.end())
      return fmt::format("at step {} of their collectives, rank 0 has {}, but rank {} has {}",
                         step + 1, has(by_rank[0]), other - by_rank.begin(), has(*other));
    if (step >= by_rank[0].size()) return {};
  }
}

/// For one sender, receiver and tag. It stops at a message that runs an unknown number of times.
std::optional<std::string> compare_messages(std::array<std::vector<Entry>, 2> ends,
                                            std::array<int, 2> ranks) {
  std::array<std::size_t, 2> at{};
  // Bodies with several messages interleave them, so only their totals can be compared.
  const auto repeats_several = [](const std::vector<Entry>& lines) {
    return std::ranges::count_if(lines, [](const Entry& line) { return line.times > 1; }) > 1;
  };
  const bool in_order = std::ranges::none_of(ends, repeats_several);
  while (true) {
    std::array<Entry*, 2> next{};
    for (const int end : {0, 1}) {
      while (at[end] < ends[end].size() && ends[end][at[end]].times == 0) ++at[end];
      if (at[end] < ends[end].size()) next[end] = &ends[end][at[end]];
      if (next[end] && next[end]->times == unknown) return {};
    }
    if (!next[0] && !next[1]) return {};
    if (!next[0] || !next[1]) {
      const int end = next[0] ? 0 : 1;
      return fmt::format("rank {} has {}, but rank {} has no {} for it", ranks[end],
                         next[end]->description, ranks[1 - end], end == 0 ? "receive" : "send");
    }
    const bool counts_differ =
        next[0]->count != next[1]->count && next[0]->count != unknown && next[1]->count != unknown;
    if (in_order && (next[0]->type != next[1]->type || counts_differ))
      return fmt::format("rank {} has {}, but rank {} has {}", ranks[0], next[0]->description,
                         ranks[1], next[1]->description);
    const std::int64_t matched = std::min(next[0]->times, next[1]->times);
    for (Entry* line : next) line->times -= matched;
  }
}

/// Ranks may roll the same passes of a `repeat` up differently, which must not change this.
std::uint64_t digest_of_collectives(std::span<const graph::Listed> lines) {
  std::vector<std::pair<const graph::Repetition*, SequenceDigest>> open(1);
  for (const graph::Listed& line : lines) {
    if (line.opens) {
      open.emplace_back(line.opens, SequenceDigest());
    } else if (!line.transfer) {
      const auto [body, inside] = open.back();
      open.pop_back();
      if (!body->condition) {
        open.back().second.append(inside, body->limit.value_or(0));
      } else if (inside.value() != 0) {
        open.back().second.append(mix(body->passes.has_value(), inside.value()));
      }
    } else if (const auto* collective = gpu::as<const Collective>(line.transfer)) {
      open.back().second.append(collective->digest());
    }
  }
  return open[0].second.value();
}

}  // namespace

Listing::Listing(std::span<const graph::Listed> lines, int rank)
    : collectives_digest(digest_of_collectives(lines)) {
  const auto add_collective_line = [&](std::uint64_t digest, const std::string& description) {
    merges_digest = mix(merges_digest, digest);
    text += fmt::format("C {} {}", digest, description) + '\0';
  };
  std::vector<const graph::Repetition*> bodies;
  std::size_t bodies_listed = 0;
  std::map<std::array<std::int64_t, 3>, std::uint64_t> messages_before;
  for (const auto& [transfer, joins_next, opens] : lines) {
    if (opens) {
      bodies.push_back(opens);
    } else if (!transfer) {
      if (bodies_listed == bodies.size())
        add_collective_line(mix(--bodies_listed), "the end of " + describe(*bodies.back()));
      bodies.pop_back();
    } else if (const auto* collective = gpu::as<const Collective>(transfer)) {
      for (; bodies_listed < bodies.size(); ++bodies_listed) {
        const graph::Repetition& body = *bodies[bodies_listed];
        const std::int64_t passes =
            body.condition ? body.passes.has_value() : body.limit.value_or(0);
        add_collective_line(mix(body.condition.has_value(), passes), describe(body));
      }
      add_collective_line(collective->digest(),
                          describe_call(collective->source(), collective->describe()));
      merges_digest = mix(merges_digest, joins_next);
      const graph::Way way = collective->way();
      ways_digest = mix(ways_digest, way.algorithm, way.instances);
    } else if (const auto* message = gpu::as<const Message>(transfer)) {
      const Message::Call& call = message->call();
      const std::int64_t times = times_through(bodies);
      const int type = static_cast<int>(call.layout.type) * 2 + call.layout.parts - 1;
      const std::int64_t count = call.counted ? unknown : call.layout.size();
      text += fmt::format("M {:d} {} {} {} {} {} {}", call.sends, call.peer, call.tag, times, type,
                          count, describe_call(call.source, message->describe())) +
              '\0';
      const std::uint64_t weight =
          mix(call.sends ? rank : call.peer, call.sends ? call.peer : rank, call.tag,
              messages_before[{call.sends, call.peer, call.tag}]++, times, type, count);
      balance += call.sends ? weight : -weight;
    }
  }
  text += fmt::format("S {}", collectives_digest);
}

std::optional<std::string> Listing::first_difference(const std::vector<std::string>& texts) {
  std::vector<std::vector<Entry>> collectives(texts.size());
  std::vector<std::uint64_t> sequences(texts.size());
  // By sender, receiver and tag.
  std::map<std::array<int, 3>, std::array<std::vector<Entry>, 2>> messages;
  for (int rank = 0; rank < std::ssize(texts); ++rank) {
    std::istringstream fields(texts[rank]);
    const auto rest_of = [&](Entry& line) {
      std::getline(fields >> std::ws, line.description, '\0');
      return line;
    };
    for (char kind = 0; fields >> kind;) {
      Entry line;
      if (kind == 'S') {
        fields >> sequences[rank];
        break;
      }
      if (kind == 'C') {
        fields >> line.digest;
        collectives[rank].push_back(rest_of(line));
        continue;
      }
      int sends = 0, peer = 0, tag = 0;
      fields >> sends >> peer >> tag >> line.times >> line.type >> line.count;
      messages[{sends == 1 ? rank : peer, sends == 1 ? peer : rank, tag}][1 - sends].push_back(
          rest_of(line));
    }
  }
  if (std::ranges::count(sequences, sequences[0]) != std::ssize(sequences)) {
    if (auto difference = compare_collectives(collectives)) return difference;
  }
  for (const auto& [line, ends] : messages) {
    if (auto difference = compare_messages(ends, {line[0], line[1]})) return difference;
  }
  return {};
}

}  // namespace sennit::comm
