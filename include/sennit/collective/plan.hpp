// A collective algorithm for a fixed number of ranks, and any element type and count.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sennit/collective/report.hpp"

namespace sennit::detail {
struct PlanState;
}

namespace sennit::collective {

enum class Collective : std::uint8_t {
  AllReduce,
  AllGather,
  ReduceScatter,
  AllToAll,
  Broadcast,
  SendRecv,
  Reduce,
  Gather,
  Scatter,
  Custom,  // promises nothing of its output
};

/// A block reaches a peer's memory itself; a port queues its puts; a switch sums and multicasts.
enum class Via : std::uint8_t { Memory, Port, Switch };

/// As plan files spell them: "allreduce", "port".
SENNIT_API std::string_view name_of(Collective collective);
SENNIT_API std::string_view name_of(Via via);

/// The traffic in one direction. The end at a switch is -1.
struct Link {
  int from;
  int to;
  Via via;
  std::int64_t bytes;
};

enum class Limits : std::uint8_t { Keep, Ignore };

/// An immutable handle.
class SENNIT_API Plan {
 public:
  /// MSCCL++ JSON of January 2025 or of today, or MSCCL XML. A wrong plan loads; see `verify`.
  static Plan load(const std::string& path);
  static Plan parse(std::string_view text);

  Plan(const Plan&) = default;  // and no move, so that none is ever empty
  Plan& operator=(const Plan&) = default;

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] Collective collective() const;
  [[nodiscard]] int ranks() const;
  [[nodiscard]] bool in_place() const;
  /// What `run` combines with: "sum", unless the plan's file says "min" or "max".
  [[nodiscard]] std::string_view reduction() const;
  /// The names of a thread block's instructions, as in today's MSCCL++ JSON.
  [[nodiscard]] std::vector<std::string> instructions(int rank, int block) const;
  [[nodiscard]] int blocks(int rank) const;

  /// Throws only if the plan is too large to judge.
  [[nodiscard]] Report verify() const;

  /// Today's MSCCL++ JSON, recast to fit its executor. Throws if it is wrong, or cannot be made to
  /// fit. With `Limits::Ignore` it is written as it is, which only Sennit may be able to run.
  [[nodiscard]] std::string to_json(Limits limits = Limits::Keep) const;

  /// Every block's instructions, a line each.
  [[nodiscard]] std::string steps() const;
  /// A Graphviz picture of the instructions, and of which waits for which.
  [[nodiscard]] std::string dot() const;
  [[nodiscard]] std::vector<Link> links(std::int64_t input_bytes) const;

  /// A rank's input, where `count` is the elements that it holds for each rank, or else in all.
  /// For a custom plan, that is rounded up to a multiple of its chunks.
  [[nodiscard]] std::int64_t input_size(std::int64_t count) const;
  /// Runs every rank in this process, and returns their outputs, with NaN where nothing was
  /// written. Throws if the plan is wrong. A seed picks one interleaving, on this thread.
  [[nodiscard]] std::vector<std::vector<double>> run(const std::vector<std::vector<double>>& inputs,
                                                     std::optional<std::uint64_t> seed = {}) const;

 private:
  friend detail::PlanState;
  explicit Plan(std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::PlanState> state_;
};

}  // namespace sennit::collective
