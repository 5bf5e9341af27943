// The passes that join loops whose ranges differ, or that read their neighbours' results.
#include "parse.hpp"

namespace sennit::passes {
namespace {

TEST(InlineProducers, ComputesATemporaryAtEachPlaceThatAStencilReads) {
  const char* in = R"(
    buffer1 "t": 8000 bytes, temporary
    loop "square" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      %y: f64 = mul %x, %x
      view1[%i] = %y
    loop "slope" over [0, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %one: i64 = 1
      %j: i64 = add %i, %one
      %a: f64 = view0[%j]
      %b: f64 = view0[%i]
      %d: f64 = sub %a, %b
      view1[%i] = %d)";
  EXPECT_EQ(after(inline_producers, in), R"(
    loop "slope" over [0, 999)
      view0: buffer0 f64[1000]
      view1: buffer2 f64[1000]
      %0: i64 = index0
      %1: i64 = 1
      %2: i64 = add %0, %1
      %3: f64 = view0[%2]
      %4: f64 = mul %3, %3
      %5: f64 = view0[%0]
      %6: f64 = mul %5, %5
      %7: f64 = sub %4, %6
      view1[%0] = %7)");
}

TEST(InlineProducers, NotWhereTheReaderOverwritesItsInput) {
  const char* in = R"(
    buffer1 "t": 8000 bytes, temporary
    loop "square" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      %y: f64 = mul %x, %x
      view1[%i] = %y
    loop "slope" over [0, 999)
      view0: buffer1 f64[1000]
      view1: buffer0 f64[1000]
      %i: i64 = index0
      %one: i64 = 1
      %j: i64 = add %i, %one
      %a: f64 = view0[%j]
      %b: f64 = view0[%i]
      %d: f64 = sub %a, %b
      view1[%i] = %d)";
  EXPECT_NE(after(inline_producers, in).find("loop \"square\""), std::string::npos);
}

TEST(FuseUnequal, GuardsTheShorterLoop) {
  const char* in = R"(
    loop "square" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      %y: f64 = mul %x, %x
      view1[%i] = %y
    loop "copy" over [1, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(fuse_unequal, in), R"(
    loop "square + copy" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      view2: buffer2 f64[1000]
      sizes: 1, 999
      %0: i64 = index0
      %1: f64 = view0[%0]
      %2: f64 = mul %1, %1
      view1[%0] = %2
      %4: i64 = index0
      %5: i64 = size0
      %6: bool = ge %4, %5
      %7: i64 = index0
      %8: i64 = size1
      %9: bool = lt %7, %8
      %10: bool = and %6, %9
      if %10
        %12: i64 = index0
        view2[%12] = %2
      end)");
}

TEST(FuseUnequal, ShiftsALoopOfTheSameLength) {
  const char* in = R"(
    loop "square" over [1, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      %y: f64 = mul %x, %x
      view1[%i] = %y
    loop "shift" over [0, 999)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[1000]
      %i: i64 = index0
      %one: i64 = 1
      %j: i64 = add %i, %one
      %x: f64 = view0[%j]
      view1[%i] = %x)";
  EXPECT_EQ(after(fuse_unequal, in), R"(
    loop "square + shift" over [1, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      view2: buffer2 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      %2: f64 = mul %1, %1
      view1[%0] = %2
      %4: i64 = index0
      %5: i64 = -1
      %6: i64 = add %4, %5
      view2[%6] = %2)");
}

TEST(FuseUnequal, UnrollsALoopOverComponents) {
  const char* in = R"(
    loop "square" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      %y: f64 = mul %x, %x
      view1[%i] = %y
    loop "spread" over [0, 2) x [0, 1000)
      view0: buffer1 f64[1000]
      view1: buffer2 f64[2, 1000]
      %c: i64 = index0
      %i: i64 = index1
      %x: f64 = view0[%i]
      view1[%c, %i] = %x)";
  EXPECT_EQ(after(fuse_unequal, in), R"(
    loop "square + spread" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      view2: buffer2 f64[2, 1000], strides [1000, 1]
      %0: i64 = index0
      %1: f64 = view0[%0]
      %2: f64 = mul %1, %1
      view1[%0] = %2
      %4: i64 = 0
      %5: i64 = index0
      view2[%4, %5] = %2
      %7: i64 = 1
      %8: i64 = index0
      view2[%7, %8] = %2)");
}

}  // namespace
}  // namespace sennit::passes
