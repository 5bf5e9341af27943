// Work on the device: what it does, what it waits for, and what is known to have ended before it.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "driver.hpp"

namespace stand_in {

/// A piece of work. The pieces in one lane are ordered, so a clock needs one tick for each lane.
struct Stamp {
  std::uint32_t lane = 0;
  std::uint32_t tick = 0;
  bool operator==(const Stamp&) const = default;
};

/// The work whose effects are visible.
class Clock {
 public:
  bool knows(Stamp stamp) const {
    return stamp.lane < ticks_.size() && ticks_[stamp.lane] >= stamp.tick;
  }
  void learn(Stamp stamp) {
    if (ticks_.size() <= stamp.lane) ticks_.resize(stamp.lane + 1);
    ticks_[stamp.lane] = std::max(ticks_[stamp.lane], stamp.tick);
  }
  void learn(const Clock& other) {
    for (std::uint32_t lane = other.ticks_.size(); lane-- > 0;) learn({lane, other.ticks_[lane]});
  }

 private:
  std::vector<std::uint32_t> ticks_;
};

/// What shim.cuh exports for each kernel.
struct Entry {
  void (*run)(void* const* parameters);
  const unsigned* layout;  // for each parameter, size << 8 | alignment; then 0
};

struct Kernel {
  struct Parameter {
    std::size_t offset;
    std::size_t size;
  };
  std::string name;
  const Entry* entry = nullptr;
  const char* const* image = nullptr;  // where the module's code and constants start and end
  std::vector<Parameter> parameters;
  std::size_t most_threads = 0;
  int architecture = 0;  // that it was compiled for
  std::size_t static_shared_bytes = 0;
  std::size_t most_shared_bytes = 0;  // dynamic
  CUcontext context = nullptr;
  bool is_loaded = true;
};

struct Dimensions {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
  std::size_t count() const { return std::size_t{x} * y * z; }
};

struct Launch {
  const Kernel* kernel = nullptr;
  Dimensions grid;
  Dimensions block;
  unsigned shared_bytes = 0;
  std::string parameters;
};

/// A copy of rows, or with no source a fill.
struct Transfer {
  CUdeviceptr to = 0;
  CUdeviceptr from = 0;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t to_pitch = 0;
  std::size_t from_pitch = 0;
  std::uint32_t pattern = 0;
  std::string staged;  // in place of a source in pageable memory
};

struct Plan;
struct Event;

/// What a stream operation or a graph node does. The type says which members count.
struct Action {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  Launch launch;
  Transfer transfer;
  CUhostFn function = nullptr;
  void* user_data = nullptr;
  std::shared_ptr<Event> event;
  CUgraphConditionalHandle condition = 0;
  CUgraphConditionalNodeType conditional_type = CU_GRAPH_COND_TYPE_IF;
  std::vector<std::shared_ptr<const Plan>> bodies;
};

struct Edge {
  std::size_t from = 0;
  std::uint8_t port = 0;  // not 0 if programmatic
  bool operator==(const Edge&) const = default;
};

struct Condition {
  CUgraphConditionalHandle handle = 0;
  unsigned value = 0;
  bool is_set = false;
  bool has_node = false;
  Stamp setter;  // these two only while a graph runs
  std::uint64_t setting_thread = 0;
};

/// A graph as it was when instantiated.
struct Plan {
  struct Step {
    std::shared_ptr<const Action> action;
    std::vector<Edge> needs;
  };
  std::vector<Step> steps;
  std::vector<Condition> conditions;
};

struct Work;
class Grid;
using WorkPointer = std::shared_ptr<Work>;

/// The work of one stream that could run now. Queues never hold each other up.
struct Queue {
  std::deque<WorkPointer> ready;
  std::vector<WorkPointer> running;
  bool is_listed = false;
};

struct Work {
  std::shared_ptr<const Action> action;
  std::shared_ptr<Queue> queue;
  Schedule schedule = Schedule::Serial;
  WorkPointer parent;  // the graph launch or conditional node that this is part of
  std::shared_ptr<std::unordered_map<CUgraphConditionalHandle, Condition>> conditions;
  std::shared_ptr<Grid> grid;

  std::vector<WorkPointer> followers;
  std::vector<WorkPointer> programmatic_followers;
  int unmet = 1;  // `release` meets the first
  int unfinished_primaries = 0;
  std::size_t unfinished_children = 0;
  bool has_triggered = false;
  bool is_done = false;
  std::int64_t end_time = 0;

  Stamp stamp;
  Clock at_start;
  Clock after_wait;
  Clock at_trigger;
  Clock at_end;
};

/// It knows all that the host has waited for, and does not start before `release`.
WorkPointer make_work(std::shared_ptr<const Action> action, std::shared_ptr<Queue> queue);
void add_dependency(const WorkPointer& work, Work& earlier, bool is_programmatic = false);
void release(const WorkPointer& work);
/// Lets programmatic followers start.
void trigger(Work& work);

/// Runs work until this is done, which the host then knows, or until nothing can advance.
bool try_to_finish(const Work& work);
void wait_for(const Work& work);

/// Rises whenever something happens that a spinning thread could be waiting for.
inline std::uint64_t progress = 0;

}  // namespace stand_in
