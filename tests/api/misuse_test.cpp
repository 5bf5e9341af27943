// Mistakes that throw from the call that makes them.
#include <optional>

#include "helpers.hpp"

namespace {

class Misuse : public testing::Test {
 protected:
  void SetUp() override {
    parallel_for("earlier", 4, [&](Index i) { x_(i) = i; });
  }
  /// Earlier work is still pending, the failed call left no trace, and the library still works.
  void TearDown() override { EXPECT_EQ(sum_of(x_).get(), 6); }

  template <class Body>
  static std::string error_in_loop(Body body) {
    const std::string message = error_of([&] { parallel_for("faulty", 4, body); });
    EXPECT_THAT(message, HasSubstr("[parallel_for \"faulty\"] misuse_test.cpp:"));
    return message;
  }

  View<double> x_{"x", 4};
};

TEST_F(Misuse, AnUnconditionalOverrunNamesTheLoopTheViewAndTheLine) {
  const int line = __LINE__ + 1;
  const auto shift = [&] { parallel_for("shift", 4, [&](Index i) { x_(i + 1) = 0; }); };
  EXPECT_EQ(error_of(shift),
            "[parallel_for \"shift\"] misuse_test.cpp:" + std::to_string(line) +
                ": the loop writes \"x\" out of bounds: index 4 in dimension 0, whose extent is 4");
}

TEST_F(Misuse, EveryAffineOverrunIsCaught) {
  const View<double, 2> grid("grid", 4, 4);
  const auto part = x_.slice(0, 3);
  EXPECT_THAT(error_in_loop([&](Index i) { grid(0, i) = x_(i - 1); }),
              HasSubstr("reads \"x\" out of bounds: index -1"));
  EXPECT_THAT(error_in_loop([&](Index i) { grid(0, 2 * i) = 1; }),
              HasSubstr("index 6 in dimension 1"));
  EXPECT_THAT(error_in_loop([&](Index i) { part(i) = 1; }), HasSubstr("whose extent is 3"));
  EXPECT_THAT(error_in_loop([&](Index i) { x_(4 - cast<int>(i)) = 1; }), HasSubstr("index 4"));
  EXPECT_THAT(error_in_loop([&](Index i) {
                for (const Index k : serial(0, 5)) grid(i, k) = 1;
              }),
              HasSubstr("index 4 in dimension 1"));
}

TEST_F(Misuse, AGuardedOverrunIsNoMistake) {
  const View<double> y("y", 4);
  parallel_for("guarded", 4, [&](Index i) {
    for (const Index k : serial(0, 9)) {
      break_if(k == 4);
      y(i) += x_(k);
    }
    return_if(i == 3);
    y(i) += x_(i + 1);
  });
  EXPECT_THAT(contents(y), ElementsAre(7, 8, 9, 6));
}

TEST_F(Misuse, BreakOrReturnOutOfSerial) {
  const auto advice = AllOf(HasSubstr("C++ break or return left a serial"), HasSubstr("break_if"));
  EXPECT_THAT(error_in_loop([&](Index i) {
                for (const Index k : serial(0, 3)) {
                  x_(i) += k;
                  break;
                }
              }),
              advice);
  EXPECT_THAT(error_in_loop([&](Index i) {
                if_(i > 0, [&] {
                  for (const Index k : serial(0, 3)) {
                    x_(i) += k;
                    return;
                  }
                });
              }),
              advice);
}

TEST_F(Misuse, AnIfThatRecordsNothing) {
  int count = 0;
  EXPECT_THAT(error_in_loop([&](Index i) { if_(x_(i) > 0, [&] { ++count; }); }),
              HasSubstr("an if_ records nothing"));
  EXPECT_THAT(error_in_loop([&](Index i) { if_(i > 0, [&] { return x_(i) + 1; }); }),
              HasSubstr("return_if"));
}

TEST_F(Misuse, AWhileThatCanNeverEnd) {
  const View<double> y("y", 4);
  int k = 0;
  const auto never = HasSubstr("a while_ can never end");
  EXPECT_THAT(error_in_loop([&](Index i) { while_([&] { return k < 3; }, [&] { x_(i) += ++k; }); }),
              never);
  EXPECT_THAT(
      error_in_loop([&](Index i) { while_([&] { return x_(i) > 0; }, [&] { y(i) += 1; }); }),
      never);
  EXPECT_THAT(error_in_loop([&](Index i) {
                const Val<bool> stale = i < 3;
                while_([&] { return stale; }, [&] { ++i; });
              }),
              never);
}

TEST_F(Misuse, AValueOutsideItsScope) {
  std::optional<Val<double>> leaked;
  EXPECT_THAT(error_in_loop([&](Index i) {
                for (const Index k : serial(0, 2)) leaked.emplace(k);
                x_(i) = leaked.value();
              }),
              HasSubstr("used outside its scope; declare it before"));
  EXPECT_THAT(error_in_loop([&](Index i) { x_(i) = leaked.value(); }),
              HasSubstr("another loop's body"));
  EXPECT_THAT(error_of([&] { x_(0) = 1; }), HasSubstr("x.host()(i)"));
}

TEST_F(Misuse, AnExitWithNoLoop) {
  EXPECT_THAT(error_in_loop([](Index i) { break_if(i > 0); }), HasSubstr("break_if is not inside"));
  EXPECT_THAT(error_in_loop([](Index i) { continue_if(i > 0); }), HasSubstr("write return_if"));
}

TEST_F(Misuse, HostCallsInALoopBody) {
  const Variable<double> v("v");
  const auto refused = HasSubstr("cannot be used inside a loop body");
  EXPECT_THAT(error_in_loop([&](Index i) { x_(i) = v.get(); }), refused);
  EXPECT_THAT(error_in_loop([&](Index) { v.set(1); }), refused);
  EXPECT_THAT(error_in_loop([&](Index) { (void)View<double>("inner", 1); }), refused);
  EXPECT_THAT(error_in_loop([&](Index) { parallel_for("inner", 1, [](Index) {}); }), refused);
}

TEST_F(Misuse, AnAccumulatorChangedByAnotherOperation) {
  EXPECT_THAT(error_of([&] {
                parallel_reduce("s", 4, Sum<double>{}, [&](Index i, auto& s) { s = x_(i); });
              }),
              HasSubstr("write sum += value"));
  EXPECT_THAT(error_of([&] {
                parallel_reduce("m", 4, Max<double>{},
                                [&](Index i, auto& m) { m = min(m, x_(i)); });
              }),
              HasSubstr("write m = max(m, value)"));
}

TEST_F(Misuse, LookingDuringACapture) {
  const Variable<double> v("v");
  const auto host = x_.host();
  const auto in_capture = [](auto look) { return error_of([&] { (void)capture(look); }); };
  const auto refused = HasSubstr("the host cannot look during a capture");
  EXPECT_THAT(in_capture([&] { v.get(); }),
              AllOf(refused, HasSubstr("[get \"v\"] misuse_test.cpp:")));
  EXPECT_THAT(in_capture([&] { x_.host_read(); }), refused);
  EXPECT_THAT(in_capture([&] { (void)x_.pin(); }), refused);
  EXPECT_THAT(in_capture([&] { host(0) = 1; }), refused);
  EXPECT_THAT(in_capture([] { fence(); }), refused);
  EXPECT_THAT(error_of([&] { repeat_captured(2, [&] { v.get(); }); }), refused);
}

TEST_F(Misuse, LeavingAHandleNamingAnotherBuffer) {
  View<double> u("u", 4), v("v", 4);
  const Variable<bool> flag("flag");
  const auto swap = [&] { std::swap(u, v); };
  const auto advice = HasSubstr("record two steps");
  EXPECT_THAT(error_of([&] { (void)capture(swap); }), advice);
  EXPECT_THAT(error_of([&] { repeat_captured(2, swap); }), advice);
  EXPECT_THAT(error_of([&] { repeat_while(flag, swap); }), advice);
  EXPECT_THAT(error_of([&] { run_if(flag, [&] { u = u.slice(1, 2); }); }), advice);
  Scalar<double> total = sum_of(x_);
  EXPECT_THAT(error_of([&] { repeat_captured(2, [&] { total = total + 1; }); }),
              HasSubstr("in a Variable"));
}

TEST_F(Misuse, BadShapesAndPointers) {
  std::vector<double> memory(2);
  auto* crooked = reinterpret_cast<double*>(reinterpret_cast<char*>(memory.data()) + 1);
  EXPECT_THAT(error_of([] { (void)View<double>("v", -1); }), HasSubstr("is negative"));
  EXPECT_THAT(error_of([] { (void)View<double, 2>("v", 1LL << 40, 1LL << 40); }),
              HasSubstr("too large"));
  EXPECT_THAT(error_of([] { (void)Range(0, std::size_t{0} - 1); }),
              HasSubstr("unsigned subtraction"));
  EXPECT_THAT(error_of([] { parallel_for("all", Range(INT64_MIN, INT64_MAX), [](Index) {}); }),
              HasSubstr("2^62"));
  EXPECT_THAT(error_of([] { View<double>::wrap(nullptr, 3); }), HasSubstr("null"));
  EXPECT_THAT(error_of([&] { View<double>::wrap(crooked, 1); }), HasSubstr("not aligned"));
  EXPECT_THAT(error_of([&] { (void)x_.slice(2, 5); }), HasSubstr("[2, 5) is out of bounds"));
  EXPECT_THAT(error_of([&] { (void)x_.extent(1); }), HasSubstr("no dimension 1"));
  EXPECT_THAT(error_of([&] { x_.host()(4); }), HasSubstr("out of bounds: index 4"));
  EXPECT_THAT(error_of([] { repeat(-1, [] {}); }), HasSubstr("negative"));
}

TEST_F(Misuse, EmptyHandles) {
  EXPECT_THAT(error_in_loop([](Index i) { View<double>()(i) = 1; }), HasSubstr("empty"));
  EXPECT_THAT(error_of([] { Scalar<double>().get(); }), HasSubstr("empty"));
  EXPECT_THAT(error_of([] { Graph().launch(); }), HasSubstr("empty"));
}

TEST_F(Misuse, AnyUseOfAPartialSum) {
  const auto error_in = [](const std::function<void(Index, Val<double>&)>& body) {
    return error_of([&] { parallel_reduce("s", 4, Sum<double>{}, body); });
  };
  const auto advice = HasSubstr("write sum += value");
  EXPECT_THAT(error_in([](Index, auto& s) { s = s * 2 + 1; }), advice);
  EXPECT_THAT(error_in([](Index, auto& s) { s = 1 - s; }), advice);
  EXPECT_THAT(error_in([](Index, auto& s) { s += s; }), advice);
  EXPECT_THAT(error_in([](Index i, auto& s) { if_(i > 0, [&] { s = 1; }); }), advice);
  EXPECT_THAT(error_in([](Index, auto& s) { if_(s < 2, [&] { s += 1; }); }), advice);
  EXPECT_THAT(error_in([&](Index i, auto& s) { x_(i) = s += 1; }), advice);
  EXPECT_THAT(error_in([](Index i, auto& s) { s = select(i > 0, fma(i, 2.0, s) - 1, s); }),
              HasSubstr("nothing was thrown"));
}

TEST_F(Misuse, AnIndexThatWrapsOrIsDivided) {
  EXPECT_THAT(error_of([&] {
                parallel_for("wraps", 4, [&](Index i) { x_(cast<std::uint32_t>(i) - 1U) = 1; });
              }),
              HasSubstr("index 4294967295"));
  EXPECT_THAT(error_of([&] { parallel_for("halves", 100, [&](Index i) { x_(i / 2) = 1; }); }),
              HasSubstr("index 49"));
}

TEST_F(Misuse, AnElementKeptFromAnotherLoop) {
  Val<double>* kept = nullptr;
  const View<double> y("y", 4);
  parallel_for("keeps", 4, [&](Index i) { kept = std::addressof(y(i)); });
  EXPECT_THAT(error_of([&] {
                parallel_for("uses", 4, [&](Index i) {
                  y(i) = 1;
                  *kept = 2;
                });
              }),
              HasSubstr("outside its scope"));
}

TEST_F(Misuse, UpdatingACopyOfTheAccumulator) {
  const auto add = [](Val<double> sum, const Val<double>& term) { sum += term; };
  EXPECT_THAT(error_of([&] {
                parallel_reduce("s", 4, Sum<double>{}, [&](Index i, auto& s) { add(s, x_(i)); });
              }),
              HasSubstr("take it by reference"));
}

TEST_F(Misuse, ButNotGrowingTwoOutsideVectors) {
  std::vector<View<double>> first{x_}, second;
  EXPECT_NO_THROW((void)capture([&] {
    const View<double> made("made", 1);
    first.push_back(made);
    second.push_back(made);  // likely into the memory that `first` has just left
  }));
}

TEST_F(Misuse, ReplacingAnOutsideHandleInPlace) {
  std::optional<View<double>> current(x_);
  EXPECT_THAT(error_of([&] { repeat_captured(2, [&] { current.emplace("next", 4); }); }),
              HasSubstr("record two steps"));
}

}  // namespace
