// The language in which collective algorithms are written.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "sennit/collective/plan.hpp"
#include "sennit/detail/arguments.hpp"
#include "sennit/detail/function_ref.hpp"

namespace sennit::detail {
struct ProgramState;
class OpenPipeline;
}  // namespace sennit::detail

namespace sennit::collective {

enum class Buffer : std::uint8_t { Input, Output, Scratch };

/// A run of one rank's chunks.
struct SENNIT_API Chunks {
  int rank = 0;
  Buffer buffer = Buffer::Input;
  int index = 0;
  int size = 0;
  bool packets = false;

  Chunks operator[](int k) const;
  [[nodiscard]] Chunks slice(int lo, int hi) const;
};

/// Two ranks that name each other with the same kind and number share a channel.
struct Channel {
  /// The default number is that of the block that uses it.
  Channel(Via kind = Via::Memory, int id = -1) : via(kind), number(id) {}
  Via via;
  int number;
};

struct Semaphore {
  int rank = -1;
  int id = -1;
};

/// Which chunks each instance takes: every n-th, or a run of its own.
enum class Replication : std::uint8_t { Interleaved, Duplicated };

/// What only MSCCL++'s executor heeds.
struct LaunchHints {
  bool reuse_resources = false;
  int alignment = 16;
  int threads = 1024;           // in a block
  std::uint64_t min_bytes = 0;  // of the messages that it is chosen for
  std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
};

struct Options {
  /// In a rank's buffer, or in its share of a buffer that holds a share for each rank.
  int chunks = 1;
  bool in_place = false;
  /// False: the program means its moves in the order written, and the compiler synchronises them.
  bool sync_by_hand = false;
  /// Copies of the program that run side by side, each on its share of the data.
  int instances = 1;
  Replication replication = Replication::Interleaved;
  int root = 0;
  /// For each rank and instance, where the compiler places them.
  int max_blocks = 8;
  bool optimise = true;
  /// Of a custom collective. 0: as many as its input.
  int output_chunks = 0;
  LaunchHints launch = {};
};

/// Where instructions run: a rank, one of its thread blocks, or a group that shares each move.
class SENNIT_API Worker {
  using Location = detail::Location;

 public:
  /// Within this rank. It packs if `to` is packets, and awaits and unpacks if `from` is.
  void copy(const Chunks& to, const Chunks& from, Location where = Location()) const;
  /// To a peer. It packs or forwards if `to` is packets.
  void put(const Chunks& to, const Chunks& from, Channel channel = {},
           Location where = Location()) const;
  void get(const Chunks& to, const Chunks& from, Location where = Location()) const;
  /// `to` becomes the sum of the terms, which may be this rank's, a peer's, or packets.
  void reduce(const Chunks& to, const std::vector<Chunks>& terms,
              Location where = Location()) const;
  /// `to += from`
  void add(const Chunks& to, const Chunks& from, Location where = Location()) const;

  /// Through a switch: `to` becomes the sum of the chunks at `from`'s place on all of `ranks`.
  void load_reduce(const Chunks& to, const Chunks& from, const std::vector<int>& ranks,
                   Location where = Location()) const;
  /// Through a switch: writes the chunks at `to`'s place on all of `ranks`.
  void store(const Chunks& to, const Chunks& from, const std::vector<int>& ranks,
             Location where = Location()) const;

  // These need `sync_by_hand`. The relaxed forms say "I am here", and publish no data.
  void signal(int peer, Channel channel = {}, Location where = Location()) const;
  void wait(int peer, Channel channel = {}, Location where = Location()) const;
  void signal_relaxed(int peer, Channel channel = {}, Location where = Location()) const;
  void wait_relaxed(int peer, Channel channel = {}, Location where = Location()) const;
  /// Waits until the port has done this channel's puts.
  void flush(int peer, Channel channel = Via::Port, Location where = Location()) const;
  void acquire(Semaphore semaphore, Location where = Location()) const;
  void release(Semaphore semaphore, Location where = Location()) const;
  /// Among the blocks of this group.
  void barrier(Location where = Location()) const;

 private:
  friend class Program;
  Worker(std::shared_ptr<detail::ProgramState> state, int rank, std::vector<int> blocks)
      : state_(std::move(state)), rank_(rank), blocks_(std::move(blocks)) {}

  std::shared_ptr<detail::ProgramState> state_;
  int rank_;
  std::vector<int> blocks_;  // empty: the compiler chooses
};

/// One text for all ranks. Copies share it.
class SENNIT_API Program {
  using Location = detail::Location;

 public:
  Program(detail::Label name, Collective collective, int ranks, const Options& options = {});
  Program(const Program&) = default;  // and no move, so that none is ever empty
  Program& operator=(const Program&) = default;

  [[nodiscard]] Chunks input(int rank, Location where = Location()) const;
  [[nodiscard]] Chunks output(int rank, Location where = Location()) const;
  /// Each call takes new chunks.
  [[nodiscard]] Chunks scratch(int rank, int size, Location where = Location());
  /// Scratch that carries its own readiness: each chunk is written once, and a reader waits for it.
  [[nodiscard]] Chunks packets(int rank, int size, Location where = Location());
  [[nodiscard]] Semaphore semaphore(int rank, int initial = 0, Location where = Location());

  Worker on(int rank, Location where = Location());
  Worker on(int rank, int block, Location where = Location());
  Worker group(int rank, const std::vector<int>& blocks, Location where = Location());

  /// Each block runs its part of `body` in rounds, which move the next `unit_bytes` of each
  /// operand.
  void pipeline(std::int64_t unit_bytes, detail::FunctionRef<void()> body,
                Location where = Location());

  /// Verifies, optimises, and verifies again. Throws, with the verifier's findings, if it is wrong.
  [[nodiscard]] Plan compile() const;

 private:
  friend detail::OpenPipeline;
  std::shared_ptr<detail::ProgramState> state_;
};

}  // namespace sennit::collective

namespace sennit::detail {

/// A pipeline whose body is no callable, as in Python's `with`. What is not kept is forgotten.
class SENNIT_API OpenPipeline {
 public:
  OpenPipeline(collective::Program& program, std::int64_t unit_bytes, Location where);
  OpenPipeline(const OpenPipeline&) = delete;
  OpenPipeline& operator=(const OpenPipeline&) = delete;
  ~OpenPipeline();

  /// Once, after the body.
  void keep();

 private:
  std::shared_ptr<ProgramState> state_;
  std::int64_t unit_bytes_;
  std::size_t first_;  // of its statements
  bool kept_ = false;
};

}  // namespace sennit::detail
