#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <latch>

#include "support/files/disk_cache.hpp"
#include "support/process/limits.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit {
namespace {

namespace fs = std::filesystem;

TEST(ThreadPool, RunsEachTaskOnceForAnyCountAndCaller) {
  ThreadPool pool(5);
  const auto submit = [&] {
    for (int job = 0; job < 2000; ++job) {
      std::vector<int> runs(job % 23);
      pool.run(job % 23, 1 + job % 6, [&](int task) { ++runs[task]; });
      ASSERT_EQ(std::ranges::count(runs, 1), job % 23);
    }
  };
  const std::jthread other(submit);
  submit();
}

TEST(ThreadPool, WakesSleepingWorkersToRunTasksTogether) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::latch all_started(3);
    std::vector<std::thread::id> threads(3);
    pool.run(3, 3, [&](int task) {
      all_started.arrive_and_wait();
      if (task > 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));  // the caller sleeps too
      threads[task] = std::this_thread::get_id();
    });
    std::ranges::sort(threads);
    EXPECT_EQ(std::ranges::adjacent_find(threads), threads.end());
  }
}

class InFolder : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path folder_ = fs::temp_directory_path() / ("sennit-test-" + std::to_string(getpid()));
};

TEST_F(InFolder, TheCacheMissesOnADamagedEntry) {
  const DiskCache cache(folder_);
  const Hash key = hash_bytes("key");
  EXPECT_FALSE(cache.load(key));
  cache.store(key, "contents");
  EXPECT_EQ(cache.load(key), "contents");
  std::ofstream(fs::directory_iterator(folder_)->path(), std::ios::app) << "x";
  EXPECT_FALSE(cache.load(key));
}

TEST_F(InFolder, TheCacheTrimsOnlyItsOwnOldestFiles) {
  const DiskCache cache(folder_, 4000);
  std::ofstream(folder_ / "notes.txt") << std::string(9000, 'x');
  for (std::uint64_t k = 1; k <= 10; ++k) cache.store({k, 0}, std::string(900, 'x'));
  for (const auto& entry : fs::directory_iterator(folder_)) {
    fs::last_write_time(entry, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  EXPECT_TRUE(cache.load({4, 0}));
  cache.trim();
  EXPECT_TRUE(cache.load({4, 0}));
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 4);
}

TEST_F(InFolder, TheTightestCgroupQuotaCounts) {
  fs::create_directories(folder_ / "job/step");
  EXPECT_FALSE(cgroup_cpu_quota(folder_, "/job/step"));
  std::ofstream(folder_ / "job/step/cpu.max") << "max 100000\n";
  std::ofstream(folder_ / "job/cpu.max") << "250000 100000\n";
  std::ofstream(folder_ / "cpu.cfs_quota_us") << "800000\n";
  std::ofstream(folder_ / "cpu.cfs_period_us") << "100000\n";
  EXPECT_EQ(cgroup_cpu_quota(folder_, "/job/step"), 3);
  EXPECT_EQ(cgroup_cpu_quota(folder_, "/"), 8);
}

}  // namespace
}  // namespace sennit
