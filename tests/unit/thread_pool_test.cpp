#include "support/threads/thread_pool.hpp"

#include <gtest/gtest.h>

#include <latch>

namespace {

using sennit::ThreadPool;

/// False if that takes ten seconds.
bool wait_for(const std::atomic<int>& count, int wanted) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (count < wanted && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  return count >= wanted;
}

TEST(SharedPool, ASecondCallerGetsWorkersWhileTheFirstIsStillRunning) {
  ThreadPool pool(2);
  std::atomic<int> begun{0}, released{0}, met{0};
  std::thread first([&] {
    const std::thread::id caller = std::this_thread::get_id();
    pool.run(2, 2, [&](int /*task*/) {
      ++begun;
      EXPECT_TRUE(std::this_thread::get_id() != caller || wait_for(released, 1));
    });
  });
  EXPECT_TRUE(wait_for(begun, 2));
  pool.run(2, 2, [&](int /*task*/) {
    ++met;
    EXPECT_TRUE(wait_for(met, 2)) << "both tasks should run at once";
  });
  ++released;
  first.join();
}

TEST(SharedPool, ManyCallersEachHaveEveryTaskRunOnce) {
  constexpr int callers = 12, rounds = 300, tasks = 17;
  ThreadPool pool(3);
  std::latch start(callers);
  std::vector<std::jthread> threads;
  threads.reserve(callers);
  for (int caller = 0; caller < callers; ++caller) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      std::vector<int> runs(tasks);
      for (int round = 0; round < rounds; ++round)
        pool.run(tasks, 3, [&](int task) { ++runs[task]; });
      EXPECT_EQ(runs, std::vector<int>(tasks, rounds));
    });
  }
}

TEST(SharedPool, ATaskRunsItsOwnTasksItself) {
  ThreadPool pool(3);
  pool.run(2, 2, [&](int /*task*/) {
    const std::thread::id own = std::this_thread::get_id();
    pool.run(8, 3, [&](int /*inner*/) { EXPECT_EQ(std::this_thread::get_id(), own); });
  });
}

}  // namespace
