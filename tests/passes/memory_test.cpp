// The passes that decide what memory is needed.
#include "parse.hpp"

namespace sennit::passes {
namespace {

TEST(RenameRotations, WholeBuffersExchangeAddresses) {
  const char* in = R"(
    rotate "swap" over [0, 100)
      view0: buffer0 f64[100]
      view1: buffer1 f64[100]
      %i: i64 = index0
      %a: f64 = view0[%i]
      %b: f64 = view1[%i]
      view0[%i] = %b
      view1[%i] = %a)";
  EXPECT_EQ(after(rename_rotations, in), R"(
    buffer0 "b0": 800 bytes, rotates
    buffer1 "b1": 800 bytes, rotates
    rotate "swap" over [0, 100), renames
      view0: buffer0 f64[100]
      view1: buffer1 f64[100]
      %0: i64 = index0
      %1: f64 = view0[%0]
      %2: f64 = view1[%0]
      view0[%0] = %2
      view1[%0] = %1)");
}

TEST(RemoveDeadStores, DropsAnOverwrittenFillAndAnUnreadTemporary) {
  const char* in = R"(
    buffer2 "t": 8000 bytes, temporary
    fill "zero" over [0, 1000)
      view0: buffer1 f64[1000]
      %zero: f64 = 0
      %i: i64 = index0
      view0[%i] = %zero
    loop "kept" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "unseen" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(remove_dead_stores, in), R"(
    loop "kept" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1)");
}

TEST(ShrinkFills, DropsAFillWhenOnlyTheStoredInteriorIsRead) {
  const char* in = R"(
    buffer1 "t": 8000 bytes, temporary
    fill "zero" over [0, 1000)
      view0: buffer1 f64[1000]
      %zero: f64 = 0
      %i: i64 = index0
      view0[%i] = %zero
    loop "write" over [1, 999)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "read" over [1, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(shrink_fills, in), R"(
    loop "write" over [1, 999)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    loop "read" over [1, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1)");
}

TEST(ShareMemory, TemporariesThatNeverMeetShare) {
  const char* in = R"(
    buffer1 "early": 8000 bytes, temporary
    buffer2 "late": 8000 bytes, temporary
    native "first"
      view0: buffer1 f64[1000], written
    native "second"
      view0: buffer2 f64[1000], written)";
  EXPECT_EQ(after(share_memory, in), R"(
    buffer2 "late": 8000 bytes, temporary, in buffer1
    native "first"
      view0: buffer1 f64[1000], written
    native "second"
      view0: buffer2 f64[1000], written)");
}

TEST(ShrinkFills, ZeroesOnlyTheEdgeThatIsRead) {
  const char* in = R"(
    buffer1 "t": 40000 bytes, temporary
    fill "zero" over [0, 5000)
      view0: buffer1 f64[5000]
      %zero: f64 = 0
      %i: i64 = index0
      view0[%i] = %zero
    loop "write" over [1, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "read" over [1, 5000)
      view0: buffer1 f64[5000]
      view1: buffer2 f64[5000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(shrink_fills, in), R"(
    loop "t" over [0, 1)
      view0: buffer1 f64[1], offset 39992
      %0: i64 = index0
      %1: f64 = 0
      view0[%0] = %1
    loop "write" over [1, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    loop "read" over [1, 5000)
      view0: buffer1 f64[5000]
      view1: buffer2 f64[5000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1)");
}

TEST(ShrinkFills, SeesThatStoresSideBySideCoverAnArray) {
  const char* in = R"(
    buffer1 "t": 40000 bytes, temporary
    fill "zero" over [0, 5000)
      view0: buffer1 f64[5000]
      %zero: f64 = 0
      %i: i64 = index0
      view0[%i] = %zero
    loop "pairs" over [0, 2500)
      view0: buffer1 f64[5000]
      %i: i64 = index0
      %x: f64 = 1
      %even: i64 = add %i, %i
      %one: i64 = 1
      %odd: i64 = add %even, %one
      view0[%even] = %x
      view0[%odd] = %x
    loop "read" over [0, 5000)
      view0: buffer1 f64[5000]
      view1: buffer2 f64[5000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(shrink_fills, in), R"(
    loop "pairs" over [0, 2500)
      view0: buffer1 f64[5000]
      %0: i64 = index0
      %1: f64 = 1
      %2: i64 = add %0, %0
      %3: i64 = 1
      %4: i64 = add %2, %3
      view0[%2] = %1
      view0[%4] = %1
    loop "read" over [0, 5000)
      view0: buffer1 f64[5000]
      view1: buffer2 f64[5000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1)");
}

TEST(RotateCopies, ExchangesTheArraysAndMovesTheEdge) {
  const char* in = R"(
    buffer1 "t": 40000 bytes, temporary
    loop "slope" over [0, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %i: i64 = index0
      %one: i64 = 1
      %j: i64 = add %i, %one
      %a: f64 = view0[%j]
      %b: f64 = view0[%i]
      %d: f64 = sub %a, %b
      view1[%i] = %d
    loop "back" over [0, 4999)
      view0: buffer1 f64[5000]
      view1: buffer0 f64[5000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(rotate_copies, in), R"(
    buffer0 "b0": 40000 bytes, rotates
    buffer1 "t": 40000 bytes, temporary, rotates
    loop "slope" over [0, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %0: i64 = index0
      %1: i64 = 1
      %2: i64 = add %0, %1
      %3: f64 = view0[%2]
      %4: f64 = view0[%0]
      %5: f64 = sub %3, %4
      view1[%0] = %5
    loop "back" over [0, 1)
      view0: buffer0 f64[1], offset 39992
      view1: buffer1 f64[1], offset 39992
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    rotate "back" over [0, 5000), renames
      view0: buffer1 f64[5000]
      view1: buffer0 f64[5000]
      %0: i64 = index0
      %1: f64 = view1[%0]
      %2: f64 = view0[%0]
      view1[%0] = %2
      view0[%0] = %1)");
}

TEST(RotateCopies, TwoExchangesCancel) {
  const char* in = R"(
    buffer1 "t": 40000 bytes, temporary
    loop "slope" over [0, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %i: i64 = index0
      %one: i64 = 1
      %j: i64 = add %i, %one
      %a: f64 = view0[%j]
      %b: f64 = view0[%i]
      %d: f64 = sub %a, %b
      view1[%i] = %d
    loop "back" over [0, 4999)
      view0: buffer1 f64[5000]
      view1: buffer0 f64[5000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "slope" over [0, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %i: i64 = index0
      %one: i64 = 1
      %j: i64 = add %i, %one
      %a: f64 = view0[%j]
      %b: f64 = view0[%i]
      %d: f64 = sub %a, %b
      view1[%i] = %d
    loop "back" over [0, 4999)
      view0: buffer1 f64[5000]
      view1: buffer0 f64[5000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(rotate_copies, in), R"(
    loop "slope" over [0, 4999)
      view0: buffer0 f64[5000]
      view1: buffer1 f64[5000]
      %0: i64 = index0
      %1: i64 = 1
      %2: i64 = add %0, %1
      %3: f64 = view0[%2]
      %4: f64 = view0[%0]
      %5: f64 = sub %3, %4
      view1[%0] = %5
    loop "back" over [0, 1)
      view0: buffer0 f64[1], offset 39992
      view1: buffer1 f64[1], offset 39992
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    loop "slope" over [0, 4999)
      view0: buffer1 f64[5000]
      view1: buffer0 f64[5000]
      %0: i64 = index0
      %1: i64 = 1
      %2: i64 = add %0, %1
      %3: f64 = view0[%2]
      %4: f64 = view0[%0]
      %5: f64 = sub %3, %4
      view1[%0] = %5)");
}

}  // namespace
}  // namespace sennit::passes
