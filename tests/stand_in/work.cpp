// The scheduler. Work runs late, on whichever thread waits for it.
#include "work.hpp"

#include <pthread.h>

#include <csignal>

#include "grid.hpp"
#include "memory.hpp"

namespace stand_in {
namespace {

struct Scheduler {
  std::vector<std::shared_ptr<Queue>> queues;  // those with something ready or running
  std::vector<std::uint32_t> last_ticks;
  Clock host;
  std::int64_t last_attended = 0;
  std::int64_t stalled_since = 0;
  bool has_caretaker = false;
};
Scheduler& scheduler() { return lasting<Scheduler>(); }

void start_thread(void* (*run)(void*), void* argument) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, run, argument) == 0) {
    pthread_detach(thread);
  } else {
    device_fault(CUDA_ERROR_UNKNOWN, "T4", "cannot start a thread");
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Stamp next_stamp(const Clock& clock) {
  std::vector<std::uint32_t>& ticks = scheduler().last_ticks;
  std::uint32_t lane = 0;
  while (lane < ticks.size() && !clock.knows({lane, ticks[lane]})) ++lane;
  if (lane == ticks.size()) ticks.push_back(0);
  return {lane, ++ticks[lane]};
}

void add_conditions(Work& launch, const Plan& plan) {
  for (const Condition& condition : plan.conditions)
    (*launch.conditions)[condition.handle] = condition;
  for (const Plan::Step& step : plan.steps) {
    for (const auto& body : step.action->bodies) add_conditions(launch, *body);
  }
}

void spawn(const WorkPointer& parent, const Plan& plan) {
  static const auto& nothing = *new std::shared_ptr<const Action>(new Action);
  std::vector<WorkPointer> children(std::max<std::size_t>(plan.steps.size(), 1));
  parent->unfinished_children = children.size();
  for (std::size_t k = 0; k < children.size(); ++k) {
    children[k] =
        std::make_shared<Work>(Work{plan.steps.empty() ? nothing : plan.steps[k].action,
                                    parent->queue, parent->schedule, parent, parent->conditions});
    children[k]->at_start = parent->at_end;
    if (plan.steps.empty() || settings().mutation == Mutation::DropEdge) continue;
    for (const Edge& edge : plan.steps[k].needs) {
      add_dependency(children[k], *children[edge.from], edge.port != 0);
    }
  }
  for (const WorkPointer& child : children) release(child);
}

/// The body that a conditional node runs next, if any.
const Plan* choose_body(Work& node) {
  const Action& action = *node.action;
  Condition& condition = node.conditions->at(action.condition);
  if (!condition.is_set) {
    device_fault(CUDA_ERROR_LAUNCH_FAILED, "G6",
                 "a condition has no default and was not set, or a loop was not armed again");
  } else if (condition.setter.tick != 0 && !node.at_end.knows(condition.setter)) {
    device_fault(CUDA_ERROR_LAUNCH_FAILED, "G5",
                 "a conditional node is not ordered after the kernel that sets its condition");
  }
  std::size_t body = condition.value;
  if (action.conditional_type != CU_GRAPH_COND_TYPE_SWITCH) body = condition.value != 0 ? 0 : 1;
  if (action.conditional_type == CU_GRAPH_COND_TYPE_WHILE && body == 1) condition.is_set = false;
  return body < action.bodies.size() ? action.bodies[body].get() : nullptr;
}

void finish(const WorkPointer& work) {
  ++progress;
  trigger(*work);
  work->is_done = true;
  work->end_time = nanoseconds();
  for (const WorkPointer& follower : std::exchange(work->followers, {})) {
    follower->at_start.learn(work->at_end);
    release(follower);
  }
  for (const WorkPointer& follower : std::exchange(work->programmatic_followers, {})) {
    follower->after_wait.learn(work->at_end);
    --follower->unfinished_primaries;
  }
  work->grid.reset();
  work->action.reset();
  const WorkPointer parent = std::move(work->parent);
  if (!parent) return;
  parent->at_end.learn(work->at_end);
  if (--parent->unfinished_children > 0) return;
  const bool loops = parent->action->conditional_type == CU_GRAPH_COND_TYPE_WHILE;
  if (const Plan* body = loops ? choose_body(*parent) : nullptr) return spawn(parent, *body);
  finish(parent);
}

void* run_host_function(void* pointer) {
  const std::unique_ptr<WorkPointer> work(static_cast<WorkPointer*>(pointer));
  is_in_host_function = true;
  (*work)->action->function((*work)->action->user_data);
  lock_driver();
  finish(*work);
  unlock_driver();
  return nullptr;
}

void start(const WorkPointer& work) {
  ++progress;
  const Action& action = *work->action;
  work->at_end = work->at_start;
  switch (action.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      work->stamp = next_stamp(work->at_start);
      work->at_end.learn(work->stamp);
      work->at_trigger = work->at_start;
      work->after_wait.learn(work->at_start);
      work->grid = std::make_shared<Grid>(*work);
      return work->queue->running.push_back(work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
      work->stamp = next_stamp(work->at_start);
      work->at_end.learn(work->stamp);
      run_transfer(*work);
      break;
    case CU_GRAPH_NODE_TYPE_HOST: return start_thread(run_host_function, new WorkPointer(work));
    case CU_GRAPH_NODE_TYPE_GRAPH:
      if (!work->conditions) {
        work->conditions = std::make_shared<decltype(work->conditions)::element_type>();
        add_conditions(*work, *action.bodies[0]);
      }
      return spawn(work, *action.bodies[0]);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      if (const Plan* body = choose_body(*work)) return spawn(work, *body);
      break;
    default: break;
  }
  finish(work);
}

bool overlaps(const WorkPointer& work) {
  return work->schedule == Schedule::Random || work->schedule == Schedule::ConsumerFirst;
}

void start_next(Queue& queue) {
  const Schedule schedule = queue.ready.front()->schedule;
  auto next = queue.ready.begin();
  if (schedule == Schedule::Random) next += random_below(queue.ready.size());
  if (schedule == Schedule::Reversed || schedule == Schedule::ConsumerFirst) {
    next = queue.ready.end() - 1;
  }
  const WorkPointer work = std::move(*next);
  queue.ready.erase(next);
  start(work);
}

void advance(Queue& queue) {
  constexpr std::size_t most_grids = 3;
  if (!queue.ready.empty() && queue.running.size() < most_grids &&
      std::ranges::all_of(queue.running, overlaps)) {
    start_next(queue);
  }
  // Newest first, so that a consumer gets as far as it can before its primary goes on.
  for (std::size_t k = queue.running.size(); k-- > 0 && sticky_error == CUDA_SUCCESS;) {
    const WorkPointer work = queue.running[k];
    if (!work->grid->advance()) continue;
    queue.running.erase(queue.running.begin() + static_cast<std::ptrdiff_t>(k));
    finish(work);
  }
}

void give_up_if_stalled() {
  Scheduler& state = scheduler();
  const Grid* spinning = nullptr;
  for (const auto& queue : state.queues) {
    if (!queue->running.empty()) spinning = queue->running.front()->grid.get();
  }
  if (!spinning || state.stalled_since == 0) state.stalled_since = nanoseconds();
  if (!spinning || nanoseconds() - state.stalled_since < settings().patience_ms * 1'000'000) return;
  device_fault(CUDA_ERROR_LAUNCH_TIMEOUT, "T3",
               spinning->launch.kernel->name +
                   " makes no progress; it may rely on kernels or blocks that overlap (P5, M6)");
}

/// Gives each queue a turn, and says whether anything came of it.
bool run_round() {
  Scheduler& state = scheduler();
  const std::uint64_t before = progress;
  const std::size_t count = state.queues.size();
  const std::size_t first = count > 1 ? random_below(count) : 0;
  for (std::size_t k = 0; k < count && sticky_error == CUDA_SUCCESS; ++k) {
    advance(*state.queues[(first + k) % count]);
  }
  std::erase_if(state.queues, [](const auto& queue) {
    queue->is_listed = !queue->ready.empty() || !queue->running.empty();
    return !queue->is_listed;
  });
  if (progress == before) {
    give_up_if_stalled();
  } else {
    state.stalled_since = 0;
  }
  return progress != before && sticky_error == CUDA_SUCCESS;
}

void stop_running() {
  const auto is_busy = [](const auto& queue) { return !queue->running.empty(); };
  if (std::ranges::none_of(scheduler().queues, is_busy)) hide_device_memory();
}

/// Runs work that nobody waits for, since another process may need its results.
void* take_care(void* /*unused*/) {
  constexpr int neglect_us = 50'000;
  Scheduler& state = scheduler();
  lock_driver();
  while (sticky_error == CUDA_SUCCESS) {
    pause_unlocked(neglect_us);
    const auto is_neglected = [&] {
      return nanoseconds() - state.last_attended > neglect_us * 1000L;
    };
    for (int idle = 0; idle < 20 && is_neglected() && sticky_error == CUDA_SUCCESS;) {
      const std::int64_t deadline = nanoseconds() + 2'000'000;
      while (run_round() && nanoseconds() < deadline) idle = 0;
      if (state.queues.empty()) ++idle;
      stop_running();
      pause_unlocked(200);
    }
  }
  unlock_driver();
  return nullptr;
}

}  // namespace

WorkPointer make_work(std::shared_ptr<const Action> action, std::shared_ptr<Queue> queue) {
  Scheduler& state = scheduler();
  if (!std::exchange(state.has_caretaker, true)) {
    pthread_atfork(lock_driver, unlock_driver, unlock_driver);  // or a child could inherit its lock
    start_thread(take_care, nullptr);
  }
  if (state.queues.empty()) state.last_attended = nanoseconds();
  Schedule schedule = settings().schedule;
  if (schedule == Schedule::Any) {
    // Ranks choose differently, and one resident block may not be the one that a peer waits for.
    schedule = static_cast<Schedule>(random_below(has_shared_memory ? 4 : 5));
  }
  auto work = std::make_shared<Work>(Work{std::move(action), std::move(queue), schedule});
  work->at_start = state.host;
  return work;
}

void add_dependency(const WorkPointer& work, Work& earlier, bool is_programmatic) {
  if (!is_programmatic || settings().architecture < 90) {
    if (earlier.is_done) return work->at_start.learn(earlier.at_end);
    ++work->unmet;
    return earlier.followers.push_back(work);
  }
  ++counts.programmatic_edges_run;
  if (earlier.has_triggered) {
    work->at_start.learn(earlier.at_trigger);
  } else {
    ++work->unmet;
  }
  if (earlier.is_done) return work->after_wait.learn(earlier.at_end);
  ++work->unfinished_primaries;
  earlier.programmatic_followers.push_back(work);
}

void release(const WorkPointer& work) {
  if (--work->unmet > 0) return;
  work->queue->ready.push_back(work);
  if (!std::exchange(work->queue->is_listed, true)) scheduler().queues.push_back(work->queue);
}

void trigger(Work& work) {
  if (std::exchange(work.has_triggered, true)) return;
  ++progress;
  for (const WorkPointer& follower : work.programmatic_followers) {
    follower->at_start.learn(work.at_trigger);
    release(follower);
  }
}

bool try_to_finish(const Work& work) {
  while (!work.is_done && run_round()) {
  }
  stop_running();
  scheduler().last_attended = nanoseconds();
  if (sticky_error != CUDA_SUCCESS) throw CUresult{sticky_error};
  if (work.is_done) scheduler().host.learn(work.at_end);
  return work.is_done;
}

void wait_for(const Work& work) {
  while (!try_to_finish(work)) pause_unlocked(20);
}

}  // namespace stand_in
