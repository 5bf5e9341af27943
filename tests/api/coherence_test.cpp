// The host and loops using different parts of one buffer. On a GPU, each has a copy of its own.
#include <sys/mman.h>

#include "helpers.hpp"

namespace {

void increment(const View<int>& view) {
  parallel_for("increment", view.size(), [=](Index i) { view(i) += 1; });
}

TEST(Parts, APointerOutlastsLoopsOnAnotherSlice) {
  const View<int> whole("whole", 4);
  int* const low = whole.slice(0, 2).host().data();
  increment(whole.slice(2, 4));
  fence();
  low[0] = 5;
  increment(whole);
  EXPECT_THAT(contents(whole), ElementsAre(6, 1, 2, 2));
}

TEST(Parts, OneThreadWritesASliceWhileAnotherLaunchesOnTheRest) {
  constexpr int passes = 300;
  const View<int> whole("whole", 4);
  const Graph graph = capture([&] { increment(whole.slice(2, 4)); });
  fence();
  std::thread launcher([&] {
    for (int pass = 0; pass < passes; ++pass) graph.launch();
  });
  for (int pass = 0; pass < 20 * passes; ++pass) whole.slice(0, 2).host()(1) += 1;
  launcher.join();
  EXPECT_THAT(contents(whole), ElementsAre(0, 20 * passes, passes, passes));
}

TEST(Parts, ALookAtOneSliceSparesWhatAHostStepIsWritingInAnother) {
  const View<int> whole("whole", 4);
  const View<int> low = whole.slice(0, 2);
  const Flag written, looked;
  const Graph graph = capture([&] {
    increment(whole);
    on_host({}, {low}, [=] {
      low.host()(0) = 5;
      written.raise();
      looked.wait();
    });
  });
  fence();
  std::thread launcher([&] { graph.launch(); });
  written.wait();
  EXPECT_THAT(contents(whole.slice(2, 4)), Each(1));
  looked.raise();
  launcher.join();
  EXPECT_THAT(contents(whole), ElementsAre(5, 1, 1, 1));
}

TEST(Parts, GhostCellsOfPinnedMemoryAreTheProgramsDuringALaunch) {
  const View<int, 2> grid("grid", 3, 4);
  const Pin<int> pin = grid.pin();
  capture([&] {
    parallel_for("interior", MDRange<2>({0, 1}, {3, 3}),
                 [=](Index i, Index j) { grid(i, 3 - j) += 1; });
    on_host({}, {}, [&] { pin.data()[0] = pin.data()[7] = 7; });
  }).launch();
  EXPECT_THAT(contents(grid), ElementsAre(7, 1, 1, 0, 0, 1, 1, 7, 0, 1, 1, 0));
}

TEST(Parts, TheGapsOfWrappedMemoryNeedNotBeReadable) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  auto* const memory = static_cast<char*>(
      mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory + page, page, PROT_NONE);
  const auto rows =
      subview(View<std::int8_t, 2>::wrap(reinterpret_cast<std::int8_t*>(memory), 2, 2 * page),
              Range(0, 2), Range(0, 2));
  memory[2 * page] = 3;
  parallel_for("add", MDRange<2>({0, 0}, {2, 2}), [=](Index i, Index j) { rows(i, j) += 1; });
  EXPECT_EQ(memory[0] + memory[2 * page], 5);
  munmap(memory, 3 * page);
}

}  // namespace
