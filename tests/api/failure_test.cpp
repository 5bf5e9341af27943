// Mistakes that show only when work runs.
#include <thread>

#include "helpers.hpp"

namespace {

constexpr std::int64_t too_many = std::int64_t{1} << 52;

TEST(Failure, SpoilsWhatDependsOnItAndNothingElse) {
  const View<double> huge("huge", too_many), spoilt("spoilt", 2), sound("sound", 2);
  parallel_for("depends", 2, [=](Index i) { spoilt(i) = huge(i); });
  const Scalar<double> total = sum_of(spoilt);
  parallel_for("independent", 2, [=](Index i) { sound(i) = 1; });

  const auto cause =
      AllOf(HasSubstr("[View \"huge\"] failure_test.cpp:"), HasSubstr("out of memory"));
  EXPECT_THAT(error_of([] { fence(); }), cause);
  EXPECT_THAT(contents(sound), Each(1));
  EXPECT_THAT(error_of([&] { spoilt.host(); }),
              AllOf(HasSubstr("\"spoilt\" holds no result"), cause));
  EXPECT_THAT(error_of([&] { total.get(); }), cause);
  EXPECT_THAT(error_of([&] { capture([&] { sum_of(spoilt); }).launch(); }), cause);

  parallel_for("overwrite", 2, [=](Index i) { spoilt(i) = 3; });
  EXPECT_THAT(contents(spoilt), Each(3));
}

TEST(Failure, InAThreadThatHasEndedReachesTheNextFence) {
  View<double> huge;
  std::thread([&] { huge = View<double>("huge", too_many); }).join();
  EXPECT_THAT(error_of([] { fence(); }), HasSubstr("out of memory"));
  EXPECT_NO_THROW(fence());
}

TEST(Failure, ARepeatWhileThatCanNeverEnd) {
  const View<double> x("x", 2);
  const Variable<bool> running("running");
  const Graph graph = capture(
      [&] { repeat_while(running, [&] { parallel_for("add", 2, [=](Index i) { x(i) += 1; }); }); });
  graph.launch();
  EXPECT_THAT(contents(x), Each(0));
  running.set(true);
  EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("can never end"));
}

template <class Body>
std::string error_when_run(Body body) {
  parallel_for("faulty", independent(4), body);
  const std::string message = error_of([] { fence(); });
  EXPECT_THAT(message, HasSubstr("[parallel_for \"faulty\"] failure_test.cpp:"));
  return message;
}

TEST(Failure, AnIndirectOverrunSpoilsOnlyWhatItWrites) {
  const View<int> index = view_of<int>("index", {0, 1, 9, 2});
  const View<double> x("x", 4), y("y", 4);
  EXPECT_THAT(error_when_run([=](Index i) { y(i) = x(index(i)); }),
              HasSubstr("iteration 2 reads \"x\" out of bounds: index 9"));
  EXPECT_THAT(error_of([&] { y.host(); }), HasSubstr("holds no result"));
  EXPECT_THAT(contents(x), Each(0));
}

TEST(Failure, AConditionalOverrunOfASlice) {
  const auto x = View<double>("x", 8).slice(2, 6);
  EXPECT_THAT(error_when_run([=](Index i) { if_(i < 2, [&] { x(i - 1) = 1; }); }),
              HasSubstr("iteration 0 writes \"x\" out of bounds: index -1"));
}

TEST(Checked, CatchesEachKindOfRace) {
  const View<double> a("a", 5), b("b", 5), c("c", 5);
  EXPECT_THAT(error_when_run([=](Index i) { a(i / 2) = i; }),
              HasSubstr("race on \"a\": iteration 1 writes an element that iteration 0 writes"));
  EXPECT_THAT(error_when_run([=](Index i) { b(i) = b(i + 1); }),
              HasSubstr("iteration 1 writes an element that iteration 0 reads"));
  EXPECT_THAT(error_when_run([=](Index i) { c.slice(1, 5)(i) = c(i); }),
              HasSubstr("iteration 1 reads an element that iteration 0 writes"));
}

TEST(Checked, ACallOnWrappedMemoryThrowsItself) {
  std::vector<double> memory(4);
  const auto x = View<double>::wrap(memory.data(), 4);
  EXPECT_THAT(error_of([&] { parallel_for("race", independent(4), [=](Index i) { x(0) = i; }); }),
              HasSubstr("race"));
}

TEST(Failure, AGraphWorksAgainOnceItsInputIsMended) {
  const View<int> index = view_of<int>("index", {5});
  const View<double> x = iota("x", 4), y("y", 1);
  const Graph graph =
      capture([&] { parallel_for("gather", 1, [=](Index i) { y(i) = x(index(i)); }); });
  EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("index 5"));
  index.host()(0) = 3;
  graph.launch();
  EXPECT_THAT(contents(y), ElementsAre(3));
}

TEST(Failure, ABodyIsSpoiltOnlyIfItRunsAndRecoversWithItsInput) {
  const View<double> x("x", 2);
  const Variable<bool> forever("forever", true), wanted("wanted");
  const Variable<double> total("total", 5);
  const Graph graph = capture([&] { run_if(wanted, [&] { total.set(sum_of(x)); }); });
  const auto set_x = [&] { parallel_for("set", 2, [=](Index i) { x(i) = 1; }); };
  repeat_while(forever, set_x);
  EXPECT_THROW(fence(), Error);
  graph.launch();
  EXPECT_EQ(total.get(), 5);
  wanted.set(true);
  EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("can never end"));
  set_x();
  graph.launch();
  EXPECT_EQ(total.get(), 2);
}

}  // namespace
