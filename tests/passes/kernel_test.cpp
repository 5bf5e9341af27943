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
  EXPECT_EQ(after(orient_views, in), R"(@)");
}

TEST(Interchange, WalksTheContiguousDimensionLast) {
  const char* in = R"(
    loop "mark" over [0, 16) x [0, 32)
      view0: buffer0 i64[32, 16]
      %i: i64 = index0
      %j: i64 = index1
      view0[%j, %i] = %i)";
  EXPECT_EQ(after(interchange, in), R"(@)");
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
  EXPECT_EQ(after(merge_stores, in), R"(@)");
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
  EXPECT_EQ(after(forward_stores, in), R"(@)");
}

}  // namespace
}  // namespace sennit::passes
