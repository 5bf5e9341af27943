#include "helpers.hpp"

namespace {

TEST(Print, LinesComeInProgramOrder) {
  const View<double> x = iota("x", 100'000);
  testing::internal::CaptureStdout();
  parallel_for("first", x.size(), [=](Index i) {
    if_(i % 40'000 == 1,
        [&] { print("x({}) = {:.1f} {{{}}} {}", i, x(i), Val<std::int8_t>(-1), i > 1); });
  });
  parallel_for("second", x.size(), [](Index i) { if_(i == 0, [] { print("done"); }); });
  fence();
  EXPECT_EQ(
      testing::internal::GetCapturedStdout(),
      "x(1) = 1.0 {-1} false\nx(40001) = 40001.0 {-1} true\nx(80001) = 80001.0 {-1} true\ndone\n");
}

TEST(Print, ABadFormatIsNamed) {
  const auto refusal = [](const char* format) {
    return error_of([&] { parallel_for("print", 1, [&](Index i) { print(format, i); }); });
  };
  EXPECT_THAT(refusal("%d"), HasSubstr("more values than {} fields"));
  EXPECT_THAT(refusal("{} {}"), HasSubstr("more {} fields than values"));
  EXPECT_THAT(refusal("{:.2f}"), HasSubstr("print(\"{:.2f}\", ...)"));
}

}  // namespace
