#include <gtest/gtest.h>

#include <set>

#include "backend/cpu/run/serial_fallback.hpp"
#include "backend/cpu/run/timed_choice.hpp"
#include "support/threads/thread_pool.hpp"

namespace {

TEST(Solo, KeepsEveryTaskOnTheCallingThreadUntilTheOutermostEnds) {
  sennit::ThreadPool pool(3);
  const sennit::ThreadPool::Solo outer(true);
  {
    const sennit::ThreadPool::Solo inner(false);
  }
  std::vector<std::thread::id> ran_on(64);
  pool.run(64, 3, [&](int task) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    ran_on[task] = std::this_thread::get_id();
  });
  EXPECT_EQ(std::set(ran_on.begin(), ran_on.end()), std::set{std::this_thread::get_id()});
}

struct StoppedClock {
  static inline std::chrono::microseconds time{};
  static std::chrono::microseconds now() { return time; }
};

TEST(TimedChoice, FollowsTheFasterWayAndSpendsLittleOnTheOther) {
  sennit::backend::cpu::TimedChoice choice;
  const auto runs_of_second_way = [&](int first_takes, int second_takes) {
    int count = 0;
    for (int run = 0; run < 10'000; ++run) {
      choice.run<StoppedClock>([&](int way) {
        StoppedClock::time += std::chrono::microseconds(way == 0 ? first_takes : second_takes);
        count += way;
      });
    }
    return count;
  };
  EXPECT_LT(runs_of_second_way(100, 200), 110);
  EXPECT_GT(runs_of_second_way(200, 100), 9500);
  EXPECT_LT(runs_of_second_way(100, 100), 800);
}

class SerialFallback : public testing::Test {
 protected:
  SerialFallback() {
    launch.strategy.cost_depends_on_data = true;
    config.threads = 2;
  }

  /// How many of `runs` it makes on one thread, where they take so many microseconds.
  static int solo_runs(sennit::backend::cpu::SerialFallback& trials, int runs, int alone,
                       int shared) {
    int count = 0;
    for (int run = 0; run < runs; ++run) {
      trials.run<StoppedClock>([&] {
        const bool is_alone = sennit::ThreadPool::Solo::is_on();
        count += is_alone;
        StoppedClock::time += std::chrono::microseconds(is_alone ? alone : shared);
      });
    }
    return count;
  }

  sennit::passes::KernelStep launch;
  sennit::passes::Config config;
};

TEST_F(SerialFallback, MostRunsGoTheFasterWay) {
  sennit::backend::cpu::SerialFallback trials({launch}, config);
  EXPECT_GT(solo_runs(trials, 20'000, 5, 10), 19'000);
  EXPECT_LT(solo_runs(trials, 100'000, 10, 5), 4'000);
}

TEST_F(SerialFallback, WorkThatGrowsGetsItsThreadsBackAfterOneRun) {
  sennit::backend::cpu::SerialFallback trials({launch}, config);
  ASSERT_GT(solo_runs(trials, 300, 5, 10), 100);
  EXPECT_EQ(solo_runs(trials, 2000, 2000, 1000), 1);
}

TEST_F(SerialFallback, NoneIsMadeRoundARepetitionThatDataEnds) {
  sennit::passes::Control repeated;
  repeated.body = {launch};
  EXPECT_TRUE(sennit::backend::cpu::SerialFallback({repeated}, config).is_active());
  repeated.condition = 0;
  EXPECT_FALSE(sennit::backend::cpu::SerialFallback({repeated}, config).is_active());
}

}  // namespace
