// The passes that change one kernel at a time.
#include "parse.hpp"

namespace sennit::passes {
namespace {

TEST(OrientViews, ReversesAColumnMajorView) {
  const char* in = R"(
    loop "mark" over [0, 4) x [0, 8)
      view0: buffer0 i64[4, 8], strides [1, 4]
      %i: i64 = index0
      %j: i64 = index1
      view0[%i, %j] = %i)";
  EXPECT_EQ(after(orient_views, in), R"(
    loop "mark" over [0, 4) x [0, 8)
      view0: buffer0 i64[8, 4], strides [4, 1]
      %0: i64 = index0
      %1: i64 = index1
      view0[%1, %0] = %0)");
}

TEST(Interchange, WalksTheContiguousDimensionLast) {
  const char* in = R"(
    loop "mark" over [0, 16) x [0, 32)
      view0: buffer0 i64[32, 16]
      %i: i64 = index0
      %j: i64 = index1
      view0[%j, %i] = %i)";
  EXPECT_EQ(after(interchange, in), R"(
    loop "mark" over [0, 32) x [0, 16)
      view0: buffer0 i64[32, 16], strides [16, 1]
      %0: i64 = index1
      %1: i64 = index0
      view0[%1, %0] = %0)");
}

TEST(MergeStores, StoresOnceAfterABranch) {
  const char* in = R"(
    loop "choose" over [0, 100)
      view0: buffer0 bool[100]
      view1: buffer1 f64[100]
      %i: i64 = index0
      %flag: bool = view0[%i]
      if %flag
        %one: f64 = 1
        view1[%i] = %one
      else
        %two: f64 = 2
        view1[%i] = %two
      end)";
  EXPECT_EQ(after(merge_stores, in), R"(
    loop "choose" over [0, 100)
      view0: buffer0 bool[100]
      view1: buffer1 f64[100]
      %0: i64 = index0
      %1: bool = view0[%0]
      %2: f64 = 0
      %3: f64 = var %2
      if %1
        %5: f64 = 1
        assign %3, %5
      else
        %8: f64 = 2
        assign %3, %8
      end
      %11: i64 = index0
      %12: f64 = read %3
      view1[%11] = %12)");
}

TEST(ForwardStores, ALoadTakesTheValueJustStored) {
  const char* in = R"(
    loop "twice" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 i64[100]
      %i: i64 = index0
      view0[%i] = %i
      %again: i64 = view0[%i]
      view1[%i] = %again)";
  EXPECT_EQ(after(forward_stores, in), R"(
    loop "twice" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 i64[100]
      %0: i64 = index0
      view0[%0] = %0
      view1[%0] = %0)");
}

TEST(Simplify, FoldsConstantsAndThenFindsWhatIsEqual) {
  const char* in = R"(
    loop "sum" over [0, 100)
      view0: buffer0 i64[100]
      %i: i64 = index0
      %two: i64 = 2
      %three: i64 = 3
      %product: i64 = mul %two, %three
      %six: i64 = 6
      %is_six: bool = eq %product, %six
      %again: i64 = index0
      %chosen: i64 = select %is_six, %again, %two
      %a: i64 = add %i, %product
      %b: i64 = add %chosen, %six
      %sum: i64 = xor %a, %b
      view0[%i] = %sum)";
  EXPECT_EQ(after(simplify, in), R"(
    loop "sum" over [0, 100)
      view0: buffer0 i64[100]
      %0: i64 = index0
      %1: i64 = 6
      %2: i64 = add %0, %1
      %3: i64 = xor %2, %2
      view0[%0] = %3)");
}

TEST(Simplify, HostNumbersAreEqualOnlyIfBothAreKnownAndOfOneType) {
  const char* in = R"(
    loop "neighbours" over [0, 99)
      view0: buffer0 i64[100]
      numbers: 1, ?, 1, ?, 1
      %i: i64 = index0
      %one: i64 = number0
      %a: i64 = number1
      %one_again: i64 = number2
      %b: i64 = number3
      %next: i64 = add %i, %one
      %next_again: i64 = add %i, %one_again
      %x: i64 = view0[%next]
      %ax: i64 = mul %a, %x
      %bx: i64 = mul %b, %x
      %sum: i64 = add %ax, %bx
      %narrow_one: i32 = number4
      %widened: i64 = cast %narrow_one
      %more: i64 = add %sum, %widened
      view0[%next_again] = %more)";
  EXPECT_EQ(after(simplify, in), R"(
    loop "neighbours" over [0, 99)
      view0: buffer0 i64[100]
      numbers: 1, ?, 1, ?, 1
      %0: i64 = index0
      %1: i64 = number0
      %2: i64 = number1
      %3: i64 = number3
      %4: i64 = add %0, %1
      %5: i64 = view0[%4]
      %6: i64 = mul %2, %5
      %7: i64 = mul %3, %5
      %8: i64 = add %6, %7
      %9: i32 = number4
      %10: i64 = cast %9
      %11: i64 = add %8, %10
      view0[%4] = %11)");
}

TEST(MergeGathers, TwoGathersThroughOneIndexAreOne) {
  const char* in = R"(
    loop "twice" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 f64[50]
      view2: buffer2 f64[100]
      sizes: 50, 50
      %i: i64 = index0
      %at: i64 = view0[%i]
      %one: i64 = 1
      %next: i64 = add %at, %one
      %size: i64 = size0
      in bounds %next, %size
      %a: f64 = view1[%next]
      %next_again: i64 = add %at, %one
      %size_again: i64 = size1
      in bounds %next_again, %size_again
      %b: f64 = view1[%next_again]
      %sum: f64 = add %a, %b
      view2[%i] = %sum)";
  const auto both = +[](Resolved& schedule, KernelStep& launch) {
    simplify(schedule, launch);
    merge_gathers(schedule, launch);
  };
  EXPECT_EQ(after(both, in), R"(
    loop "twice" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 f64[50]
      view2: buffer2 f64[100]
      sizes: 50, 50
      %0: i64 = index0
      %1: i64 = view0[%0]
      %2: i64 = 1
      %3: i64 = add %1, %2
      %4: i64 = size0
      in bounds %3, %4
      %6: f64 = view1[%3]
      %7: f64 = add %6, %6
      view2[%0] = %7)");
}

TEST(Simplify, AValueInOneArmIsNotSeenInTheOtherOrAfter) {
  const char* in = R"(
    loop "arms" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 bool[100]
      %i: i64 = index0
      %flag: bool = view1[%i]
      if %flag
        %a: i64 = neg %i
        view0[%i] = %a
      else
        %b: i64 = neg %i
        view0[%i] = %b
      end
      %c: i64 = neg %i
      view0[%i] = %c)";
  EXPECT_EQ(after(simplify, in), R"(
    loop "arms" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 bool[100]
      %0: i64 = index0
      %1: bool = view1[%0]
      if %1
        %3: i64 = neg %0
        view0[%0] = %3
      else
        %6: i64 = neg %0
        view0[%0] = %6
      end
      %9: i64 = neg %0
      view0[%0] = %9)");
}

TEST(Simplify, LeavesLoadsMathsFunctionsAndNaNs) {
  const char* in = R"(
    loop "left" over [0, 100)
      view0: buffer0 f64[100]
      %i: i64 = index0
      %zero: f64 = 0
      %before: f64 = view0[%i]
      %nan: f64 = div %zero, %zero
      view0[%i] = %nan
      %after: f64 = view0[%i]
      %one: f64 = exp %zero
      %sum: f64 = fma %before, %after, %one
      view0[%i] = %sum)";
  EXPECT_EQ(after(simplify, in), R"(
    loop "left" over [0, 100)
      view0: buffer0 f64[100]
      %0: i64 = index0
      %1: f64 = 0
      %2: f64 = view0[%0]
      %3: f64 = div %1, %1
      view0[%0] = %3
      %5: f64 = view0[%0]
      %6: f64 = exp %1
      %7: f64 = fma %2, %5, %6
      view0[%0] = %7)");
}

}  // namespace
}  // namespace sennit::passes
