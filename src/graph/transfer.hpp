// Communication, as a graph holds it and a backend drives it. src/comm implements these.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sennit/detail/function_ref.hpp"
#include "support/error.hpp"

namespace sennit::graph {

/// What the passes know of a transfer.
struct TransferFacts {
  enum class Kind : std::uint8_t {
    Send,  // takes its data as it starts, and so is never waited for
    Receive,
    Collective,
    LoopEnd,  // no other transfer may cross it
  };

  Kind kind = Kind::Collective;
  std::int64_t lane = 0;         // transfers of one lane start in program order
  std::int64_t cycles = 0;       // on the wire, which computation could hide
  std::int64_t piece_bytes = 0;  // if not 0, it can start on so much of its first view
  bool merges = false;           // it can share its messages with its neighbours in the lane
  /// Its views are addresses on the GPU. `start` puts it after what is on this thread's stream, and
  /// `wait` puts what follows there after it; neither waits for the GPU.
  bool on_gpu = false;
  std::string what;  // "100 double to rank 1"
  std::string how;   // the algorithm, and why

  [[nodiscard]] bool is_collective() const { return kind == Kind::Collective; }
  /// Those that sway a schedule.
  static void fields(auto& self, auto&& archive) {
    archive(self.kind, self.lane, self.cycles, self.piece_bytes, self.merges, self.on_gpu);
  }
};

/// How a collective travels, where that is not left to its communicator.
struct Way {
  enum class Algorithm : std::uint8_t { Usual, Doubling, HalvingDoubling, AllPairs, Mpi };
  static constexpr std::array<std::string_view, 5> algorithm_names{
      "usual", "doubling", "halving_doubling", "allpairs", "mpi"};

  Algorithm algorithm = Algorithm::Usual;
  int instances = 0;  // of the plan, each on its own piece of the data; 0 for the usual

  bool operator==(const Way&) const = default;
};

class RankGroup;

/// One place in one program: at most one run of it is in flight.
class Transfer {
 public:
  static constexpr std::int64_t everything = std::numeric_limits<std::int64_t>::max();

  struct Starting {
    std::int64_t ready_bytes = everything;
    bool joins_next = false;  // the next start follows at once, and may be merged with this
  };

  virtual ~Transfer() = default;
  [[nodiscard]] virtual std::shared_ptr<Transfer> clone() const = 0;
  [[nodiscard]] virtual RankGroup& rank_group() const = 0;
  /// Whether it could stand in for `other`, given the same views.
  [[nodiscard]] virtual bool does_same_as(const Transfer& /*other*/) const { return false; }

  /// `views` has each one's first element. Never waits for a peer to reach its own transfer.
  virtual void start(std::span<std::byte* const> views, Starting how) = 0;
  /// More of the first view is ready.
  virtual void release(std::int64_t ready_bytes) = 0;
  /// Returns at once if it is not in flight.
  virtual void wait() = 0;
  /// With nothing between the two.
  virtual void start_and_wait(std::span<std::byte* const> views) {
    start(views, {});
    wait();
  }

  /// Those besides the usual that are worth timing, for these views.
  [[nodiscard]] virtual std::vector<Way> ways(std::span<std::byte* const> /*views*/) const {
    return {};
  }
  /// Unless the ranks are known to have `agreed`, it holds only in launches in which all prefer
  /// alike.
  virtual void prefer(Way /*way*/, bool /*agreed*/) {}
};

/// Whether the ranks are launching graphs whose communication matches.
class Agreement {
 public:
  virtual ~Agreement() = default;
  /// With `may_merge` false, no start of this launch will join the next. With `awaits`, it
  /// will run nothing until it has the verdict.
  virtual void propose(bool may_merge, bool awaits) = 0;
  /// Throws, on every rank, if they differ.
  virtual void await() = 0;
  /// The launch is over.
  virtual void close() noexcept = 0;
};

/// The transfers of one pass of a `repeat`, as steps of a CUDA graph. All that their ranks' hosts
/// would say to each other on every pass, they settle in one vote.
class Capture {
 public:
  struct Step {
    enum class Kind : std::uint8_t {
      Copy,      // takes the data of one send
      Exchange,  // carries sends whose data has been taken, and receives; its views are the
                 // latter's
      Collective,
    };
    Kind kind;
    std::vector<const Transfer*> transfers;
  };
  /// The least wins.
  enum class Vote : std::uint8_t { Refuse, Build, Replay };

  virtual ~Capture() = default;
  /// The earlier tries of this loop on these ranks, whichever graphs made them.
  virtual std::int64_t count_try() = 0;
  /// Gives the same on all ranks that would have to take part.
  virtual Vote vote(std::int64_t passes, Vote own) = 0;
  /// Puts a step on a stream that is being captured. `views` are on the GPU.
  virtual void enqueue(std::size_t step, std::span<std::byte* const> views, void* stream) = 0;
  /// `enqueue_graph` puts that on this thread's stream.
  virtual void launch(detail::FunctionRef<void()> enqueue_graph) = 0;
};

struct Repetition;

/// A line of a program's communication: a transfer, or the start or end of a body.
struct Listed {
  const Transfer* transfer = nullptr;
  bool joins_next = false;
  const Repetition* opens = nullptr;
};

/// The ranks of a communicator.
class RankGroup {
 public:
  struct Made {
    std::shared_ptr<Transfer> transfer;
    std::shared_ptr<const TransferFacts> facts;
  };

  virtual ~RankGroup() = default;
  [[nodiscard]] virtual int size() const = 0;
  /// Collective. Gives each rank's text.
  virtual std::vector<std::string> exchange(const Source& source, std::string_view own) = 0;
  [[nodiscard]] virtual bool needs_main_thread() const = 0;
  [[nodiscard]] virtual bool has_failed() const = 0;
  virtual std::unique_ptr<Agreement> agree_on(std::span<const Listed> listing) = 0;
  /// Null if some of them cannot be captured.
  virtual std::unique_ptr<Capture> capture(const Source& loop,
                                           std::span<const Capture::Step> steps) = 0;
  /// A collective that fails unless its one view, an int64_t, is equal on all ranks.
  virtual Made agree_on_passes(const Source& loop) = 0;
  /// The like for a loop that holds only messages, and makes these on every pass. It may be empty.
  virtual Made follow_passes(const Source& loop, std::span<Transfer* const> messages) = 0;
  /// A collective has thrown before it began. Unless it did on all ranks, their next will fail.
  virtual void refuse(std::string_view cause) noexcept = 0;
  /// This rank will not do its part. Stops what is in flight, and tells the others why.
  virtual void abandon(const std::string& cause) noexcept = 0;
};

}  // namespace sennit::graph
