// A plan at one geometry: threads of simple events over numbered cells and counters.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "collective/geometry.hpp"
#include "collective/ir.hpp"

namespace sennit::collective {

enum class EventKind : std::uint8_t {
  Mark,    // a block's start or end, or where it hands work to another thread or takes it back
  Move,    // the one kind that touches data
  Post,    // adds one to a counter
  Take,    // waits to subtract one
  Await,   // waits until a cell of packets is written
  Arrive,  // at a barrier
  Leave,
  Flush,
};

struct Event {
  EventKind kind = EventKind::Mark;
  bool relaxed = false;
  bool unordered_sum = false;  // a switch's
  int thread = 0;
  int position = 0;
  int after = -1;  // an event of another thread
  int id = -1;     // the counter, barrier, cell or channel
  int round = -1;
  const Op* op = nullptr;
  // Of a Move: its operands' first cells, in the order that they are summed, and their length.
  std::vector<int> sources;
  std::vector<int> targets;
  int cells = 0;
};

/// A block; or its queue on a port; or one cell of packets that it writes, since a peer that sees
/// one cell learns nothing of the others.
struct Thread {
  int rank = 0;
  int block = 0;
  int port = -1;  // the channel
  bool is_block = false;
  std::vector<int> events;
};

struct Counter {
  int initial = 0;
  int owner = 0;     // the rank that takes
  int channel = -1;  // or else a semaphore
  int semaphore = -1;
  std::vector<int> posts;
  std::vector<int> takes;
};

struct Cell {
  Ref ref;     // of its chunk
  int offset;  // within that
};

class Events {
 public:
  Events(const Ir& plan_to_unroll, const Geometry& size);

  const Ir& plan;
  Geometry geometry;
  std::vector<Event> events;
  std::vector<Thread> threads;    // rank by rank
  std::vector<int> first_thread;  // of each rank, and then their number
  std::vector<Counter> counters;
  int barriers = 0;

  const Event& operator[](int event) const { return events[event]; }
  [[nodiscard]] int rank_of(int event) const { return threads[events[event].thread].rank; }
  [[nodiscard]] int cell_count() const { return plan.size() * starts_.back(); }
  [[nodiscard]] int first_cell(const Ref& ref) const;
  [[nodiscard]] Cell locate(int cell) const;
  [[nodiscard]] bool is_packet(int cell) const { return cell % starts_.back() >= starts_[3]; }

  [[nodiscard]] std::string describe_cell(int cell) const;
  [[nodiscard]] std::string describe_counter(int id) const;
  [[nodiscard]] std::string place(int id) const;

 private:
  std::array<int, 5> starts_{};  // within a rank: input, output, scratch, packets, and their end
};

/// Calls `visit(cell, written)`, for what a Move reads and then for what it writes.
template <class Visit>
void for_each_cell(const Event& event, Visit visit) {
  for (const int first : event.sources) {
    for (int k = 0; k < event.cells; ++k) visit(first + k, false);
  }
  for (const int first : event.targets) {
    for (int k = 0; k < event.cells; ++k) visit(first + k, true);
  }
}

}  // namespace sennit::collective
