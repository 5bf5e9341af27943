// Fusion, and the costs that are worked out after it.
#include "parse.hpp"

namespace sennit::passes {
namespace {

TEST(Fuse, JoinsLoopsThatMeetWithinAnIteration) {
  const char* in = R"(
    loop "first" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "second" over [0, 1000)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(fuse, in), R"(
    loop "first + second" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      view2: buffer2 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
      %3: i64 = index0
      %4: f64 = view1[%3]
      view2[%3] = %4)");
}

TEST(Fuse, KeepsApartALoopThatReadsItsNeighbour) {
  const char* in = R"(
    loop "first" over [0, 999)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "second" over [0, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %by: i64 = 1
      %j: i64 = add %i, %by
      %x: f64 = view0[%j]
      view1[%i] = %x)";
  EXPECT_EQ(after(fuse, in), R"(
    loop "first" over [0, 999)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    loop "second" over [0, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %0: i64 = index0
      %1: i64 = 1
      %2: i64 = add %0, %1
      %3: f64 = view0[%2]
      view1[%0] = %3)");
}

TEST(TieToTransfers, MarksOnlyWhatNeedsTheMessage) {
  const char* in = R"(
    transfer "receive"
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
    loop "needs it" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "does not" over [0, 1000)
      view0: buffer2 f64[1000]
      view1: buffer3 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(tie_to_transfers, in), R"(
    transfer "receive", needs 0b1, feeds 0b1
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
    loop "needs it" over [0, 1000), needs 0b1
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    loop "does not" over [0, 1000)
      view0: buffer2 f64[1000]
      view1: buffer3 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1)");
}

TEST(ChooseStrategy, PicksVectorsForACopyAndScalarCodeForAScatter) {
  const char* in = R"(
    loop "copy" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "scatter" over [0, 1000)
      view0: buffer2 i64[1000]
      view1: buffer3 i64[1000]
      %i: i64 = index0
      %at: i64 = view0[%i]
      view1[%at] = %i)";
  EXPECT_EQ(after(choose_strategy, in), R"(
    loop "copy" over [0, 1000), lanes 4, threads 1, cycles 750
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    loop "scatter" over [0, 1000), lanes 1, threads 1, cycles 1500
      view0: buffer2 i64[1000]
      view1: buffer3 i64[1000]
      %0: i64 = index0
      %1: i64 = view0[%0]
      view1[%1] = %0)");
}

TEST(ChooseThreads, KernelsOverOneRangeDecideTogether) {
  const char* in = R"(
    loop "heavy" over [0, 1000), cycles 15000
    loop "light beside it" over [0, 1000), cycles 100
    loop "light alone" over [0, 999), cycles 100)";
  EXPECT_EQ(after(choose_threads, in), R"(
    loop "heavy" over [0, 1000), lanes 1, threads 2, cycles 15000
    loop "light beside it" over [0, 1000), lanes 1, threads 2, cycles 100
    loop "light alone" over [0, 999), lanes 1, threads 1, cycles 100)");
}

}  // namespace
}  // namespace sennit::passes
