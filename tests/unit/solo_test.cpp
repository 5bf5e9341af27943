#include <gtest/gtest.h>

#include <set>

#include "support/thread_pool.hpp"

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

}  // namespace
