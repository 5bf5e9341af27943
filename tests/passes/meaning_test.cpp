// The passes that keep what a loop means.
#include "parse.hpp"

namespace sennit::passes {
namespace {

TEST(Lower, FoldsBuffersThatOverlapIntoTheirHome) {
  const ir::Layout half{.extents = {50}, .strides = {1}, .rank = 1, .type = ir::Type::F64};
  const graph::Program program{
      .buffers = {{{.bytes = 800, .is_array = true}, "whole"},
                  {{.bytes = 400, .is_array = true}, "second half", 0, 400}},
      .nodes = {graph::Control{{.limit = 3}, {graph::make_fill({1, half})}}}};
  EXPECT_EQ(changes({}, lower(program, small_machine())), R"(
    buffer0 "whole": 800 bytes
    buffer1 "second half": 400 bytes
    repeat, limit 3
      fill "zero-fill" over [0, 50)
        view0: buffer0 f64[50], offset 400
        %0: f64 = 0
        %1: i64 = index0
        view0[%1] = %0)");
}

TEST(Verify, RefusesAKernelThatDoesNotFitItsViews) {
  Schedule schedule = parse("loop \"a\" over [0, 8)\n  view0: buffer0 f64[8]", small_machine());
  verify(schedule);
  std::get<KernelStep>(schedule.steps[0]).views[0].layout.strides[0] = 2;
  EXPECT_THROW(verify(schedule), Error);
}

TEST(OrderHostSteps, AHostStepReadsExposedMemoryAndWritesItsToken) {
  const char* in = R"(
    buffer0 "wrapped": 8000 bytes, exposed
    loop "copy" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    host "look")";
  EXPECT_EQ(after(order_host_steps, in), R"(
    loop "copy" over [0, 1000), reads token2
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    host "look", writes token2
      view0: buffer0 u8[8000])");
}

TEST(CheckBounds, ChecksALoadedIndexButNotTheLoopsOwn) {
  const char* in = R"(
    loop "gather" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 f64[50]
      view2: buffer2 f64[100]
      %i: i64 = index0
      %at: i64 = view0[%i]
      %x: f64 = view1[%at]
      view2[%i] = %x)";
  EXPECT_EQ(after(check_bounds, in), R"(
    loop "gather" over [0, 100)
      view0: buffer0 i64[100]
      view1: buffer1 f64[50]
      view2: buffer2 f64[100]
      sizes: 50
      %0: i64 = size0
      %1: i64 = index0
      %2: i64 = view0[%1]
      in bounds %2, %0
      %4: f64 = view1[%2]
      view2[%1] = %4)");
}

TEST(CheckBounds, ProvesAGuardedIndexAndDropsACheckThatCannotFail) {
  const char* in = R"(
    loop "guarded" over [0, 100)
      view0: buffer0 i64[50]
      %i: i64 = index0
      %n: i64 = 50
      %is_inside: bool = lt %i, %n
      if %is_inside
        check %is_inside
        view0[%i] = %i
      end)";
  EXPECT_EQ(after(check_bounds, in), R"(
    loop "guarded" over [0, 100)
      view0: buffer0 i64[50]
      sizes: 50
      %0: i64 = index0
      %1: i64 = 50
      %2: bool = lt %0, %1
      if %2
        view0[%0] = %0
      end)");
}

TEST(OrderReduction, AResultThatGuardsACheckMakesASerialScan) {
  const char* in = R"(
    loop "all" over [0, 100)
      view0: buffer0 bool[100]
      result0: buffer1 bool BitAnd
      %all: bool = accumulator0
      %so_far: bool = read %all
      if %so_far
        %i: i64 = index0
        %holds: bool = view0[%i]
        check %holds
        assign %all, %holds
      end)";
  EXPECT_EQ(after(order_reduction, in), R"(
    loop "all" over [0, 100)
      view0: buffer0 bool[100]
      result0: buffer1 bool BitAnd, serial scan
      %0: bool = accumulator0
      %1: bool = read %0
      if %1
        %3: i64 = index0
        %4: bool = view0[%3]
        check %4
        assign %0, %4
      end)");
}

TEST(ResolveCollisions, UpdatesOfOneElementBecomeAReduction) {
  const char* in = R"(
    loop "total" over [0, 10000)
      view0: buffer0 f64[10000]
      view1: buffer1 f64[]
      %i: i64 = index0
      %x: f64 = view0[%i]
      %old: f64 = view1[]
      %new: f64 = add %old, %x
      view1[] = %new)";
  EXPECT_EQ(after(resolve_collisions, in), R"(
    buffer2 "b1": 8 bytes, scalar, temporary
    loop "total" over [0, 10000)
      view0: buffer0 f64[10000]
      result0: buffer2 f64 Sum
      %0: f64 = accumulator0
      %1: i64 = index0
      %2: f64 = view0[%1]
      %3: f64 = read %0
      %4: f64 = add %3, %2
      assign %0, %4
    scalar "total"
      view0: buffer1 f64[]
      view1: buffer2 f64[]
      %0: f64 = view0[]
      %1: f64 = view1[]
      %2: f64 = add %0, %1
      %3: f64 = 0
      %4: bool = eq %1, %3
      %5: f64 = select %4, %0, %2
      view0[] = %5)");
}

TEST(ResolveCollisions, ARecurrenceDownColumnsLeavesTheColumnsFree) {
  const char* in = R"(
    loop "sweep" over [1, 10) x [0, 5000)
      view0: buffer0 f64[10, 5000]
      %i: i64 = index0
      %j: i64 = index1
      %one: i64 = 1
      %above: i64 = sub %i, %one
      %x: f64 = view0[%above, %j]
      view0[%i, %j] = %x)";
  EXPECT_EQ(after(resolve_collisions, in), R"(
    loop "sweep" over [1, 10) x [0, 5000)
      view0: buffer0 f64[10, 5000], strides [5000, 1]
      ordering: carried 0b1, free 0b10
      %0: i64 = index0
      %1: i64 = index1
      %2: i64 = 1
      %3: i64 = sub %0, %2
      %4: f64 = view0[%3, %1]
      view0[%0, %1] = %4)");
}

}  // namespace
}  // namespace sennit::passes
