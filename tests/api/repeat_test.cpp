// `repeat` against a plain `for` that calls the same body.
#include <functional>
#include <random>

#include "helpers.hpp"

namespace {

using Pass = std::function<void()>;
using Repeat = std::function<void(int, const Pass&)>;

void by_for(int count, const Pass& pass) {
  for (int k = 0; k < count; ++k) pass();
}

void by_repeat(int count, const Pass& pass) { repeat(count, pass); }

/// `program(repeat, x, log)` works on `x`, and its callbacks may write to `log`. Checks it in a
/// capture launched twice, and outside one. Returns the graph.
template <class Program>
Graph expect_as_for(const Program& program) {
  Graph graph;
  const auto outcome = [&](const Repeat& repeater, bool captures) {
    const View<double> x = iota("x", 40);
    const auto log = std::make_shared<std::vector<double>>();
    if (captures) {
      graph = capture([&] { program(repeater, x, log); });
      graph.launch();
      graph.launch();
    } else {
      program(repeater, x, log);
    }
    const std::vector<double> values = contents(x);
    return std::pair(values, *log);
  };
  for (const bool captures : {false, true}) {
    const auto expected = outcome(by_for, captures);
    EXPECT_EQ(outcome(by_repeat, captures), expected) << (captures ? graph.explain() : "");
  }
  return graph;
}

void smooth_into(const View<double>& to, const View<double>& from, double source = 1) {
  parallel_for("smooth", Range(1, from.size() - 1),
               [=](Index i) { to(i) = (from(i - 1) + from(i + 1)) / 2 + source; });
}

TEST(Repeat, CallsItsBodyForEachPass) {
  const View<double> x("x", 4);
  double t = 0;
  repeat(10, [&] {
    t += 1;
    parallel_for("step", 4, [=](Index i) { x(i) += t; });
    repeat(0, [&] { t = -1; });
  });
  EXPECT_EQ(t, 10);
  EXPECT_THAT(contents(x), Each(55));
}

TEST(Repeat, ACapturedBodyIsCalledOnce) {
  const View<double> x("x", 2);
  double t = 0;
  repeat_captured(5, [&] {
    t += 2;
    parallel_for("step", 2, [=](Index i) { x(i) += t; });
  });
  EXPECT_EQ(t, 2);
  EXPECT_THAT(contents(x), Each(10));
}

TEST(Repeat, WithNoHostStateItGivesTheGraphOfACapturedBody) {
  const View<double> u("u", 1 << 16), v("v", 1 << 16);
  const Variable<double> total("total");
  Scalar<double> last;
  const auto sweep = [&] {
    const View<double> flux("flux", u.size());
    smooth_into(flux, u);
    smooth_into(v, flux);
    rotate(u, v);
  };
  const auto explain = [&](const auto& repeater) {
    last = {};
    return capture([&] {
             repeater(7, [&] {
               repeater(50, sweep);
               last = sum_of(u);
               run_if(last > 0, [&] { total += last; });
               on_host({total}, {}, [=] { total.get(); });
             });
           })
        .explain();
  };
  EXPECT_EQ(
      explain([](int n, const auto& pass) { repeat(n, pass, detail::Location("f", 1)); }),
      explain([](int n, const auto& pass) { repeat_captured(n, pass, detail::Location("f", 1)); }));
}

TEST(Repeat, SwappedPointersAndHandlesRollUp) {
  for (const int views : {2, 3}) {
    const Graph graph = expect_as_for([&](const Repeat& repeater, View<double> x, const auto&) {
      std::vector<View<double>> ring{x};
      while (std::ssize(ring) < views) ring.emplace_back("other", x.size());
      repeater(101, [&] {
        smooth_into(ring[1], ring[0]);
        std::ranges::rotate(ring, ring.begin() + 1);
      });
      deep_copy(x, ring[0]);
    });
    EXPECT_LE(graph.stats().loops, 2 * views);
  }
}

TEST(Repeat, SwapsAndChangingNumbersStillPipeline) {
  const View<double> a("a", 1 << 20), b("b", 1 << 20);
  for (const double dt : {0.0, 0.25}) {
    const Graph graph = capture([&] {
      const View<double>*u = &a, *v = &b;
      double t = 0;
      repeat(2000, [&] {
        smooth_into(*v, *u, t += dt);
        std::swap(u, v);
      });
    });
    EXPECT_LE(graph.stats().loops, dt == 0 ? 2 : 130);
    if (optimising() && system_info().pipeline) {
      EXPECT_GE(graph.stats().programmatic_edges, dt == 0 ? 1 : 60) << graph.explain();
    }
  }
}

TEST(Repeat, ChangingNumbersOfEveryTypeRollUp) {
  for (const int count : {2, 32, 500}) {
    const Graph graph = expect_as_for([&](const Repeat& repeater, View<double> x, const auto&) {
      const Variable<double> sum("sum");
      int step = 0;
      repeater(count, [&] {
        ++step;
        const auto small = static_cast<std::int8_t>(-step);
        parallel_for("mix", x.size(), [=](Index i) {
          x(i) += select(Val<bool>(step % 3 == 0), Val<float>(0.5F * static_cast<float>(step)),
                         Val<std::int8_t>(small)) +
                  0.25 * step;
        });
        sum += step;
        parallel_for("history", 1, [=](Index) { x(step % 40) += sum(); });
      });
    });
    EXPECT_LE(graph.stats().loops, 110);
  }
}

TEST(Repeat, NestedRepeatsRollUpWhicheverChangesTheNumbers) {
  const Graph graph = expect_as_for([](const Repeat& repeater, View<double> x, const auto&) {
    const View<double> y("y", x.size());
    double outer = 0, inner = 0;
    repeater(12, [&] {
      outer += 1;
      repeater(35, [&] {
        smooth_into(y, x, outer);
        smooth_into(x, y, inner -= 0.5);
      });
      repeater(5, [&] { parallel_for("cool", x.size(), [=](Index i) { x(i) -= outer; }); });
    });
  });
  EXPECT_LE(graph.stats().loops, 80);
}

TEST(Repeat, AnOccasionalStepRollsUpWithThePassesBetween) {
  const Graph graph = expect_as_for([](const Repeat& repeater, View<double> x, const auto&) {
    int step = 0;
    repeater(400, [&] {
      parallel_for("add", x.size(), [=](Index i) { x(i) += 1; });
      if (++step % 20 == 0) parallel_for("halve", x.size(), [=](Index i) { x(i) /= 2; });
    });
  });
  EXPECT_EQ(graph.stats().loops, 3);
}

TEST(Repeat, ValuesThatHandlesCarryRollUp) {
  const Graph graph = expect_as_for([](const Repeat& repeater, View<double> x, const auto&) {
    View<double> old("old", x.size()), u("u", x.size());
    deep_copy(u, x);
    Scalar<double> total = 0;
    repeater(50, [&] {
      const View<double> next("next", x.size());
      parallel_for("wave", Range(1, 39), [=](Index i) { next(i) = u(i - 1) + u(i + 1) - old(i); });
      old = u;
      u = next;
      total = total + sum_of(u);
    });
    parallel_for("out", x.size(), [=](Index i) { x(i) = u(i) + 2 * old(i) + total(); });
  });
  EXPECT_LE(graph.stats().loops, 6);
}

TEST(Repeat, ResultsThatTheProgramKeepsAreNotShared) {
  const View<double> x("x", 2);
  std::vector<Scalar<double>> kept;
  const auto pass = [&] {
    parallel_for("add", 2, [=](Index i) { x(i) += 1; });
    const Scalar<double> sum = kept.emplace_back(sum_of(x));
    on_host({sum}, {}, [sum] { sum.get(); });
  };
  repeat(4, pass);
  capture([&] { repeat(4, pass); }).launch();
  for (std::size_t k = 0; k < 8; ++k) EXPECT_EQ(kept[k].get(), 2 * (k + 1));
}

TEST(Repeat, EachPassCallsItsOwnCallback) {
  const Graph graph = expect_as_for([](const Repeat& repeater, View<double> x, const auto& log) {
    double t = 0;
    repeater(40, [&] {
      t += 1;
      launch_native("add", x.size(), {}, {x}, [=](Tile tile) {
        for (auto i = tile.begin(); i < tile.end(); ++i) x.host()(i) += t;
      });
      const Scalar<double> sum = sum_of(x);
      on_host({sum}, {}, [=] { log->insert(log->end(), {t, sum.get()}); });
    });
  });
  EXPECT_LE(graph.nodes().size(), 8);
}

TEST(Repeat, SortsGraphsAndBranchesRollUp) {
  const View<double> x = iota("x", 8);
  const Graph child =
      capture([&] { parallel_for("negate", 8, [=](Index i) { x(i) = 1 - x(i); }); });
  const auto nodes_for = [&](int count) {
    GraphBuilder builder;
    builder.begin();
    repeat(count, [&] {
      const auto streams = builder.split(2);
      builder.on(streams[1], [&] { child.launch(); });
      builder.join(streams);
      sort_by_key(x);
    });
    const Graph graph = builder.end();
    graph.launch();
    return graph.nodes().size();
  };
  EXPECT_EQ(nodes_for(2), nodes_for(31));
  EXPECT_THAT(contents(x), ElementsAre(-6, -5, -4, -3, -2, -1, 0, 1));
}

TEST(Repeat, OutsideACaptureTheHostSeesEachPass) {
  std::vector<double> memory(2), seen;
  const View<double> x = wrap(memory), y("y", 2);
  int step = 0;
  repeat(3, [&] {
    parallel_for("add", 2, [=](Index i) { x(i) += 1; });
    seen.push_back(std::exchange(memory[0], 10 * memory[0]));
  });
  repeat(9, [&] {
    parallel_for("add", 2, [=](Index i) { y(i) += 1; });
    if (++step % 4 == 0) seen.push_back(y.host()(0));
  });
  repeat(2, [&] {
    on_host({}, {}, [&] { seen.push_back(step); });
    ++step;
  });
  EXPECT_THAT(seen, ElementsAre(1, 11, 111, 4, 8, 9, 10));
  EXPECT_THAT(contents(y), Each(9));
}

TEST(Repeat, ARolledUpGraphCanBePointedAtOtherViews) {
  const View<double> x("x", 4), y("y", 4);
  std::vector<double> seen;
  const Graph graph = capture([&] {
    double t = 0;
    repeat(50, [&] {
      t += 1;
      parallel_for("add", Range(0, Scalar<int>(4)), [=](Index i) { x(i) += t; });
      on_host({x}, {}, [=, &seen] { seen.push_back(x.host_read()(0) / t); });
    });
  });
  graph.update({{x, y}});
  graph.launch();
  EXPECT_EQ(graph.stats().loops, 2);
  EXPECT_EQ(seen.back(), 25.5);
  EXPECT_THAT(contents(x), Each(0));
  EXPECT_THAT(contents(y), Each(1275));
}

TEST(Repeat, ThePassesBeforeAnExceptionStay) {
  expect_as_for([](const Repeat& repeater, View<double> x, const auto&) {
    double t = 0;
    EXPECT_THROW(repeater(100,
                          [&] {
                            parallel_for("add", x.size(), [=](Index i) { x(i) += t; });
                            if (++t == 50) throw Error("enough");
                          }),
                 Error);
  });
}

/// Random statements, each of which may change host state that the others use.
class RandomPasses {
 public:
  RandomPasses(unsigned seed, const Repeat& repeater, const View<double>& x,
               std::shared_ptr<std::vector<double>> log)
      : engine_(seed), repeater_(repeater), u_(x), log_(std::move(log)) {
    const Pass all = block(2);
    repeater_(draw(9) + 2, all);
    parallel_for("out", 40, [&](Index i) { x(i) = u_(i) + v_(i) + carried_() + before_(); });
  }

 private:
  int draw(int limit) { return static_cast<int>(engine_() % limit); }

  Pass block(int depth) {
    std::vector<Pass> statements(draw(4) + 1);
    for (Pass& each : statements) each = statement(depth);
    return [statements] {
      for (const Pass& each : statements) each();
    };
  }

  Pass statement(int depth) {
    switch (draw(depth > 0 ? 11 : 8)) {
      case 0: return [this] { std::swap(u_, v_); };
      case 1: return [this] { t_ += 1; };
      case 2: return [this] { smooth_into(v_, u_, t_); };
      case 3: return [this] { before_ = std::exchange(carried_, carried_ / 2 + t_); };
      case 4: return [this] { carried_ = sum_of(u_) / 64; };
      case 5: return [this] { parallel_for("add", 40, [&](Index i) { u_(i) += before_() / 4; }); };
      case 6:
        return [this] {
          const View<double> next("next", 40);
          smooth_into(next, u_);
          u_ = next;
        };
      case 7:
        return [this] {
          on_host({carried_}, {},
                  [log = log_, t = t_, s = carried_] { log->push_back(t + s.get()); });
        };
      case 8:
        return [period = draw(3) + 2, calls = std::make_shared<int>(), inner = block(depth - 1)] {
          if (++*calls % period == 0) inner();
        };
      default:
        return [this, count = draw(6), inner = block(depth - 1)] { repeater_(count, inner); };
    }
  }

  std::mt19937 engine_;
  const Repeat& repeater_;
  View<double> u_;
  View<double> v_{"v", 40};
  Scalar<double> carried_ = 1;
  Scalar<double> before_ = 2;
  double t_ = 0;
  std::shared_ptr<std::vector<double>> log_;
};

TEST(Repeat, RandomPassesGiveWhatAForGives) {
  const char* seeds = std::getenv("SEEDS");
  for (unsigned seed = 0; seed < (seeds ? std::stoul(seeds) : 12); ++seed) {
    SCOPED_TRACE(seed);
    expect_as_for([&](const Repeat& repeater, View<double> x, const auto& log) {
      const RandomPasses passes(seed, repeater, x, log);
    });
  }
}

}  // namespace
