// Host code in a body, which tracing runs once whatever the data.
#include <sys/mman.h>

#include <cstdlib>
#include <functional>
#include <future>
#include <optional>
#include <random>

#include "helpers.hpp"

namespace {

auto changes_in_body() {
  return AllOf(HasSubstr("host_state_test.cpp:"), HasSubstr("host state changes in the body"));
}
auto changes_in_arm() { return HasSubstr("host state changes inside an if_"); }

/// AddressSanitizer may keep local variables off the stack, where Sennit does not look for them.
#ifdef __SANITIZE_ADDRESS__
constexpr bool sees_captured_variables = false;
#else
constexpr bool sees_captured_variables = true;
#endif

class HostState : public testing::Test {
 protected:
  template <class Body>
  static std::string refusal_of(Body body) {
    return error_of([&] { parallel_for("body", 4, body); });
  }

  View<double> x = iota("x", 4), y{"y", 4};
  Variable<bool> flag{"flag", true};
};

TEST_F(HostState, ADrawOrACounterInALoopIsAnError) {
  std::mt19937 engine;
  static int calls = 0;
  EXPECT_THAT(refusal_of([&](Index i) { y(i) = std::rand(); }), changes_in_body());
  EXPECT_THAT(refusal_of([&](Index i) { y(i) = engine() % 1000; }), changes_in_body());
  EXPECT_THAT(refusal_of([&](Index i) { (++calls % 2 == 0 ? x : y)(i) = 1; }), changes_in_body());
  EXPECT_THAT(refusal_of([this, next = 0](Index i) mutable { y(i) = next++; }), changes_in_body());
  const auto sum = [&] {
    parallel_reduce("sum", 4, Sum<int>{}, [](Index, auto& s) { s += ++calls; });
  };
  EXPECT_THAT(error_of(sum), changes_in_body());
  EXPECT_THAT(error_of(sum), changes_in_body());
  EXPECT_THAT(contents(y), Each(0));
}

TEST_F(HostState, AVariableThatOnlyTheHostReadsIsFoundToo) {
  if (!sees_captured_variables) GTEST_SKIP();
  int count = 0;
  bool found = false;
  double dt = 1;
  EXPECT_THAT(refusal_of([&](Index i) { y(i) = 1, ++count; }), changes_in_body());
  EXPECT_THAT(refusal_of([&](Index i) { if_(x(i) > 9, [&] { found = true, y(i) = 1; }); }),
              changes_in_arm());
  EXPECT_THAT(error_of([&] { run_if(flag, [&] { dt /= 2; }); }), changes_in_body());
  EXPECT_THAT(error_of([&] { repeat_while(flag, [&] { ++count, flag.set(false); }); }),
              changes_in_body());
}

TEST_F(HostState, AVariableSetInABranchIsAnError) {
  const std::vector<std::function<void(Index, double&)>> bodies{
      [&](Index i, double& w) { if_(x(i) > 5, [&] { w = 2, x(i) = 5; }); },
      [&](Index i, double& w) { if_(x(i) > 5, [&] { x(i) = 5; }, [&] { w = 2; }); },
      [&](Index i, double& w) {
        if_(x(i) > 5, [&] { w = 2; }, [&] { x(i) = std::exchange(w, 1); });
      },
      [&](Index i, double& w) {
        if_(x(i) > 5, [&] { w = 2, x(i) = 5; });
        if_(x(i) < 0, [&] { w = 2, x(i) = 0; });
      },
      [&](Index i, double&) {
        if_(x(i) > 1, [&] {
          double inner = 1;
          if_(x(i) > 5, [&] { inner = 2, x(i) = 5; });
          x(i) *= inner;
        });
      },
      [&](Index i, double& w) { x(i) = and_then(i > 2, [&] { return x(i) > (w = 2); }); },
  };
  for (const auto& body : bodies) {
    EXPECT_THAT(refusal_of([&](Index i) {
                  double weight = 1;
                  body(i, weight);
                  y(i) = weight;
                }),
                changes_in_arm())
        << &body - bodies.data();
  }
}

TEST_F(HostState, AVariableSetInAnInnerLoopIsAnError) {
  const std::vector<std::function<void(Index, int&)>> bodies{
      [&](Index, int& k) {
        for (const Index j : serial(0, 4)) x(j) += k++;
      },
      [&](Index i, int& k) {
        for (const Index j : serial(0, i)) x(j) = k = 1;
      },
      [&](Index i, int& k) { while_([&] { return x(i) < 9; }, [&] { x(i) += 1, ++k; }); },
      [&](Index i, int& k) { while_([&] { return x(i) < 9 - k++; }, [&] { x(i) += 1; }); },
      [&](Index i, int& k) {
        x(i) = parallel_reduce(inner(4), Sum<int>{}, [&](Index, auto& s) { s += ++k; });
      },
  };
  for (const auto& body : bodies) {
    EXPECT_THAT(refusal_of([&](Index i) {
                  int count = 0;
                  body(i, count);
                  y(i) = count;
                }),
                changes_in_arm())
        << &body - bodies.data();
  }
}

TEST_F(HostState, BodiesThatShareACallSiteAreEachChecked) {
  const auto each = [&](const auto& value) {
    parallel_for("each", 4, [&](Index i) { y(i) = value(); });
  };
  each([] { return 1; });
  EXPECT_THAT(error_of([&] { each([] { return std::rand(); }); }), changes_in_body());
}

TEST_F(HostState, HostCodeThatLeavesNoTraceIsNoError) {
  std::vector<double> table{1, 2, 3, 4};
  std::vector<int> scratch;
  parallel_for("fine", 4, [&](Index i) {
    std::vector<Val<double>> terms;
    terms.reserve(3);
    for (int k = 0; k < 3; ++k) terms.emplace_back(x(i) * k);
    Random random(1, i);
    Val<double> sum;
    double scale = 0;
    for (const Index k : serial(0, 3)) {
      scale = 2;
      scratch.assign({1, 2});
      if_(
          k > 0,
          [&] {
            int sign = 1;
            for (const Val<double>& term : terms) sum += (sign = -sign) * term * scratch[0];
          },
          [&] { sum += 0 * random.uniform(); });
    }
    Local<double, 4> local;
    if_(i == 0, [&] { local(i) = wrap(table)(i); });
    assert_(i >= 0, "negative");
    sum += local(i);
    y(i) = sum * scale;
  });
  EXPECT_THAT(contents(y), ElementsAre(2, -4, -8, -12));
}

TEST_F(HostState, ACallSiteIsCheckedOnce) {
  static int calls = 0;
  const auto step = [&] {
    run_if(flag, [&] { parallel_for("step", 4, [&](Index i) { ++calls, y(i) += 1; }); });
  };
  step();
  calls = 0;
  step();
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(contents(y), Each(2));
}

TEST_F(HostState, TraceOnceTakesABodyAsItFindsIt) {
  int next = 0;
  trace_once([&] {
    run_if(flag, [&] { parallel_for("generated", 4, [&](Index i) { y(i) = ++next; }); });
  });
  EXPECT_THAT(contents(y), Each(1));
}

TEST_F(HostState, ABodyThatDataRepeatsOrSkipsMayNotChangeIt) {
  const auto state = std::make_shared<double>();
  const View<double>*u = &x, *v = &y;
  std::vector<Scalar<double>> sums;
  const std::vector<std::function<void()>> bodies{
      [&] { fill(y, *state += 1); },
      [&] { repeat(3, [&] { fill(y, *state += 1); }); },
      [&] { deep_copy(*v, *u), std::swap(u, v); },
      [&] { sums.push_back(sum_of(x)); },
  };
  const auto refused = HasSubstr("host state changes in the body");
  for (const auto& body : bodies) {
    EXPECT_THAT(error_of([&] { repeat_while(flag, 2, body); }), changes_in_body());
    EXPECT_THAT(error_of([&] { run_if(flag, [] {}, body); }), changes_in_body());
    EXPECT_THAT(error_of([&] { run_switch(Scalar<int>(0), body); }), refused);
  }
  EXPECT_THAT(contents(y), Each(0));
}

TEST_F(HostState, SuchABodyMayStillFillAnEmptyHandle) {
  Scalar<double> sum;
  std::optional<View<double>> made;
  run_if(flag, [&] {
    double t = 0;
    made.emplace("made", 4);
    repeat(40, [&] { parallel_for("add", 4, [&, by = ++t](Index i) { (*made)(i) += by; }); });
    sum = sum_of(*made);
  });
  EXPECT_EQ(sum.get(), 4 * 820);
}

TEST(ForeignWrite, DuringACaptureIsAnError) {
  const auto wrote = HasSubstr("the program wrote to the memory of");
  std::vector<double> small(8), large(3 << 20);
  const View<double> x = wrap(small), y = wrap(large), own("own", 4);
  const Pin<double> pin = own.pin();
  const auto refusal = [](const auto& body) { return error_of([&] { (void)capture(body); }); };
  EXPECT_THAT(refusal([&] { fill(x, 1), small[7] += 1; }), wrote);
  EXPECT_THAT(refusal([&] { small[0] += 1, sum_of(x); }), wrote);
  EXPECT_THAT(refusal([&] { sum_of(y), large[1234567] += 1; }), wrote);
  EXPECT_THAT(refusal([&] { fill(own, 1), pin.data()[2] += 1; }), wrote);
  EXPECT_THAT(refusal([&] { repeat(2, [&] { sum_of(wrap(small)), small[1] += 1; }); }), wrote);
  EXPECT_THAT(error_of([&] { repeat_captured(2, [&] { sum_of(x), small[1] += 1; }); }), wrote);
  GraphBuilder builder;
  builder.begin();
  fill(subview(x, Strided(0, 8, 2)), 1);
  small[6] += 1;
  EXPECT_THAT(error_of([&] { (void)builder.end(); }), wrote);
}

TEST(ForeignWrite, ToWhatTheGraphDoesNotUseOrBySennitIsNoError) {
  std::vector<double> memory(8), other(8);
  const View<double> x = wrap(memory), y = wrap(other);
  const Graph count = capture([&] { parallel_for("add", 8, [=](Index i) { y(i) += 1; }); });
  capture([&] {
    memory[1] = 5;
    fill(subview(x, Strided(0, 8, 2)), sum_of(y));
    memory[3] = 7;
    std::thread([&] { count.launch(); }).join();
  }).launch();
  EXPECT_THAT(memory, ElementsAre(8, 5, 8, 7, 8, 0, 8, 0));
}

TEST(HostStep, IsOrderedAgainstWrappedMemoryThatItDidNotDeclare) {
  std::vector<double> memory(4), seen;
  const View<double> x = wrap(memory), y("y", 4), z("z", 4);
  const Pin<double> pin = y.pin();
  const auto steps = [&] {
    parallel_for("add", 4, [=](Index i) { x(i) += 1; });
    parallel_for("copy", 4, [=](Index i) { y(i) = x(i); });
    rotate(y, z);
    on_host({}, {}, [&] {
      seen.insert(seen.end(), {memory[0], pin.data()[0]});
      memory[0] *= 10;
    });
  };
  capture([&] { steps(), steps(); }).launch();
  deferred([&] { steps(), steps(); });
  EXPECT_THAT(seen, ElementsAre(1, 0, 11, 1, 111, 11, 1111, 111));
}

TEST(HostStep, DoesNotSpoilWrappedMemoryThatItDidNotDeclare) {
  std::vector<double> memory(4);
  const View<double> x = wrap(memory);
  EXPECT_THROW(deferred([&] {
                 fill(x, 1);
                 on_host({}, {}, [] { throw 7; });
               }),
               int);
  EXPECT_THAT(contents(x), Each(1));
}

TEST(Callback, AThreadMayWaitLongForASlowOne) {
  const View<double> x("x", 4);
  const Flag begun;
  const std::jthread launcher([&] {
    on_host({}, {x}, [=] {
      begun.raise();
      std::this_thread::sleep_for(std::chrono::milliseconds(3300));
      x.host()(0) = 1;
    });
  });
  ASSERT_TRUE(begun.wait());
  EXPECT_EQ(std::async(std::launch::async, [&] { return x.host_read()(0); }).get(), 1);
}

TEST(Callback, AHelperThreadThatLooksGetsAnErrorAndDoesNotHang) {
  const auto refusal_in =
      [](const std::function<void(const View<double>&, const std::function<void()>&)>& run,
         void (*look)(const View<double>&)) {
        const View<double> x("x", 4);
        std::string refusal;
        run(x, [&] {
          refusal =
              std::async(std::launch::async, [&] { return error_of([&] { look(x); }); }).get();
        });
        return refusal;
      };
  const auto look = [](const View<double>& x) { x.host()(0) = 1; };
  const auto on_a_slice = [](const View<double>& x, const auto& helper) {
    launch_native("native", {}, {x.slice(0, 2)}, helper);
  };
  const auto in_flight = [](const View<double>& x, const auto& helper) {
    capture([&] { on_host({}, {x}, helper); }).launch_async().wait();
  };
  const auto after_a_rotate = [](const View<double>& x, const auto& helper) {
    const View<double> other("other", 4);
    capture([&] { rotate(x, other), on_host({}, {x}, helper); }).launch();
  };
  // At the same time, since each waits a few seconds.
  std::vector<std::future<std::string>> refusals;
  refusals.push_back(std::async(std::launch::async, [&] { return refusal_in(on_a_slice, look); }));
  refusals.push_back(std::async(std::launch::async, [&] { return refusal_in(in_flight, look); }));
  refusals.push_back(
      std::async(std::launch::async, [&] { return refusal_in(after_a_rotate, look); }));
  for (auto& refusal : refusals)
    EXPECT_THAT(refusal.get(), HasSubstr("hand the accessor to its threads"));
}

TEST_F(HostState, ARandomChoiceThatOftenComesOutAlike) {
  static int draws = 0;
  EXPECT_THAT(refusal_of([&](Index i) { y(i) = ++draws % 8 == 0 ? 1.0 : -1.0; }),
              changes_in_body());
}

TEST_F(HostState, AFlagThatIsSetAfterAReturn) {
  if (!sees_captured_variables) GTEST_SKIP() << "local variables may be off the stack";
  bool any = false;
  const auto body = [&](Index i) {
    return_if(x(i) < 60);
    y(i) = 1;
    any = true;
  };
  EXPECT_THAT(refusal_of(body), changes_in_arm());
}

TEST_F(HostState, ACounterThatShowsEveryTenthPass) {
  static int steps = 0;
  const auto pass = [&] { fill(y, ++steps % 10 == 0 ? 1.0 : 0.0); };
  EXPECT_THAT(error_of([&] { repeat_while(flag, pass, 20); }), changes_in_body());
}

TEST_F(HostState, ACallbackThatChangesANumberOfItsOwnRepeat) {
  const View<double> z("z", 4);
  const auto run = [&](bool loop_uses_it) {
    double t = 0;
    const Variable<bool> go("go", true);
    const auto pass = [&] {
      on_host({}, {}, [&] { t += 1; });
      parallel_for("use", 4, [&](Index i) { z(i) += loop_uses_it ? t : 1.0; });
    };
    repeat_while(go, pass, 10);
    return t;
  };
  EXPECT_EQ(run(false), 10);
  EXPECT_THAT(error_of([&] { run(true); }), HasSubstr("keep it in a Variable"));
}

TEST_F(HostState, WrappedMemoryThatTheBodyFrees) {
  const View<double> u("u", 4);
  const Variable<bool> go("go", true);
  const auto pass = [&] {
    constexpr std::size_t bytes = 4096;
    void* table = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const auto w = View<double>::wrap(static_cast<double*>(table), 4);
    parallel_for("add", 4, [=](Index i) { u(i) += w(i); });
    munmap(table, bytes);
  };
  EXPECT_THAT(error_of([&] { repeat_while(go, pass, 3); }), HasSubstr("was freed"));
}

}  // namespace
