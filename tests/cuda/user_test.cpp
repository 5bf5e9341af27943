// sennit/cuda.hpp. `DependentLaunch` opens with the three checks that cuda.core makes.
#include "helpers.hpp"

namespace {

constexpr const char* source = R"(
#include "sennit_ptx.cuh"
using namespace sennit;

extern "C" __global__ void add_one(int* value) {
  wait_for_dependencies();
  *value += 1;
}

extern "C" __global__ void watch(int* flags) {
  launch_dependents();
  const unsigned long long start = global_time();
  while (global_time() - start < 50000000 && atomicAdd(flags, 0) == 0) __nanosleep(1000);
  atomicExch(flags + 1, atomicAdd(flags, 0));
}

extern "C" __global__ void raise_flag(int* flags) { atomicExch(flags, 1); }

extern "C" __global__ void write_slowly(int* out, int value) {
  launch_dependents();
  for (int k = 0; k < 200; ++k) __nanosleep(5000);
  out[threadIdx.x] = value;
}

extern "C" __global__ void leave_at_once(int* unused) {}

struct Line { double slope; float offset; };
extern "C" __global__ void apply(double* y, const double* x, Line line, const double* scale, long long n) {
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = (line.slope * x[i] + line.offset) * *scale;
}

extern "C" __global__ void through_shared(int* out, int last) {
  int* const room = reinterpret_cast<int*>(shared_memory());
  room[last] = 7;
  *out = room[last];
}

extern "C" __global__ void through_both_kinds(int* out, int last) {
  int* const room = reinterpret_cast<int*>(shared_memory());
  room[last] = 8;
#ifdef __CUDACC_RTC__  // the stand-in counts this, but cannot run it
  __shared__ volatile int own[4096];
  own[last % 4096] = room[last];
  room[last] = own[last % 4096];
#endif
  *out = room[last];
}

extern "C" __global__ void crash() { __trap(); }
)";

cuda::Kernel kernel(const char* name) { return {source, name}; }

constexpr cuda::LaunchConfig as_dependent{.programmatic_stream_serialization = true};

class DependentLaunch : public GpuTest {
 protected:
  /// Whether the second kernel ran while the first was still running.
  static bool overlaps(bool captured, bool programmatic) {
    const View<int> flags = view_of<int>("flags", {0, 0});
    const auto both = [&, watch = kernel("watch"), raise = kernel("raise_flag")] {
      cuda::launch("primary", watch, {}, {cuda::writes(flags)});
      cuda::launch("secondary", raise, {.programmatic_stream_serialization = programmatic},
                   {cuda::writes(flags)});
    };
    captured ? capture(both).launch() : both();
    return flags.host_read()(1) != 0;
  }

  static void expect_overlap_only_if_asked(bool captured) {
    if (!has_programmatic_edges()) GTEST_SKIP() << "it needs sm_90";
    EXPECT_FALSE(overlaps(captured, false));
    for (int attempt = 0; attempt < 5; ++attempt) {
      if (overlaps(captured, true)) return;
    }
    GTEST_SKIP() << "the kernels did not overlap, which is allowed";
  }
};

TEST_F(DependentLaunch, IsCapturedAsOneProgrammaticEdge) {
  const Variable<int> value("value", 0);
  const cuda::Kernel add_one = kernel("add_one");
  const Graph graph = capture([&] {
    cuda::launch("first", add_one, {}, {cuda::writes(value)});
    cuda::launch("second", add_one, as_dependent, {cuda::writes(value)});
  });
  const Built built(graph);
  ASSERT_EQ(built.edges.size(), 1U);
  EXPECT_EQ(built.programmatic_edges(), has_programmatic_edges() ? 1 : 0);
  EXPECT_EQ(built.edges[0].from_port,
            has_programmatic_edges() ? CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC : 0);
  EXPECT_EQ(graph.stats().programmatic_edges, built.programmatic_edges());
  graph.launch();
  EXPECT_EQ(value.get(), 2);
}

TEST_F(DependentLaunch, OverlapsWhenLaunchedDirectly) { expect_overlap_only_if_asked(false); }
TEST_F(DependentLaunch, OverlapsInAGraph) { expect_overlap_only_if_asked(true); }

TEST_F(DependentLaunch, ALoopSeesWhatSlowPrimariesWroteAfterTheirTriggers) {
  const View<int> a("a", 32), b("b", 32), sum("sum", 32);
  const cuda::Kernel slow = kernel("write_slowly");
  const auto calls = [&](int value) {
    cuda::launch("a", slow, {.block = {32}}, {cuda::writes(a), value});
    cuda::launch("b", slow, {.block = {32}}, {cuda::writes(b), 10 * value});
    parallel_for("add", 32, [=](Index i) { sum(i) = a(i) + b(31 - i); });
  };
  calls(1);
  EXPECT_THAT(contents(sum), Each(11));
  capture([&] { calls(2); }).launch();
  EXPECT_THAT(contents(sum), Each(22));
}

TEST_F(DependentLaunch, OneThatNeverWaitsHidesNothingFromThoseAfterIt) {
  const View<int> a("a", 32), copy("copy", 32);
  const cuda::Kernel slow = kernel("write_slowly");
  const cuda::Kernel idle = kernel("leave_at_once");
  const auto calls = [&](int value) {
    cuda::launch("slow", slow, {.block = {32}}, {cuda::writes(a), value});
    cuda::launch("idle", idle, as_dependent, {cuda::writes(a)});
    parallel_for("copy", 32, [=](Index i) { copy(i) = a(i); });
  };
  for (int value = 1; value <= 6; ++value) {
    value % 2 == 0 ? capture([&] { calls(value); }).launch() : calls(value);
    EXPECT_THAT(contents(copy), Each(value));
  }
}

using UserKernel = GpuTest;

TEST_F(UserKernel, TakesViewsScalarsAndValuesAndFollowsAnUpdate) {
  struct Line {
    double slope;
    float offset;
  };
  const View<double> x = iota("x", 4), y("y", 3), other = view_of("other", {5, 5, 5, 5});
  const Variable<double> scale("scale", 1);
  const Graph graph = capture([&] {
    cuda::launch("apply", kernel("apply"), {{2}, {2}},
                 {cuda::writes(y), cuda::reads(x.slice(1, 4)), Line{2, 0.5},
                  cuda::reads(scale + 1.0), y.size()});
  });
  graph.launch();
  EXPECT_THAT(contents(y), ElementsAre(5, 9, 13));
  scale.set(0);
  graph.update({{x, other}});
  graph.launch();
  EXPECT_THAT(contents(y), Each(10.5));
}

TEST_F(UserKernel, RunsInsideAConditionalNode) {
  const Variable<int> value("value", 0);
  const Variable<bool> running("running", true);
  const Graph graph = capture([&] {
    repeat_while(running, [&] {
      cuda::launch("add", kernel("add_one"), as_dependent, {cuda::writes(value)});
      running.set(value < 5);
    });
  });
  EXPECT_THAT(Built(graph).nodes, testing::Contains(CU_GRAPH_NODE_TYPE_CONDITIONAL));
  graph.launch();
  EXPECT_EQ(value.get(), 5);
}

TEST_F(UserKernel, MayAskForMoreSharedMemoryThanTheDefault) {
  const Variable<int> out("out", 0);
  cuda::launch("big", kernel("through_shared"), {.shared_bytes = 60000},
               {cuda::writes(out), 14999});
  EXPECT_EQ(out.get(), 7);
  cuda::launch("both", kernel("through_both_kinds"), {.shared_bytes = 40000},
               {cuda::writes(out), 9999});
  EXPECT_EQ(out.get(), 8);
}

/// As a program would without Sennit. `form` is "CUBIN" or "PTX".
CUmodule load_module(const std::string& target, const std::string& form) {
  const auto nvrtc = []<class... Arguments>(const std::string& name, Arguments... arguments) {
    void* library =
        dlopen(("libnvrtc.so." + std::to_string(CUDA_VERSION / 1000)).c_str(), RTLD_NOW);
    ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name.c_str()))(arguments...),
              0)
        << name;
  };
  const std::string option = "--gpu-architecture=" + target;
  void* program = nullptr;
  std::size_t size = 0;
  nvrtc("nvrtcCreateProgram", &program, R"(extern "C" __global__ void set(int* x) { *x = 42; })",
        "set.cu", 0, nullptr, nullptr);
  nvrtc("nvrtcCompileProgram", program, 1, std::array{option.c_str()}.data());
  nvrtc("nvrtcGet" + form + "Size", program, &size);
  std::string image(size, '\0');
  nvrtc("nvrtcGet" + form, program, image.data());
  nvrtc("nvrtcDestroyProgram", &program);
  CUmodule module = nullptr;
  EXPECT_EQ(DRIVER(cuModuleLoadData)(&module, image.data()), CUDA_SUCCESS);
  return module;
}

cuda::Kernel kernel_of(CUmodule module, const Flag& unloaded = {}) {
  CUfunction function = nullptr;
  DRIVER(cuModuleGetFunction)(&function, module, "set");
  return cuda::Kernel(function, std::shared_ptr<void>(module, [=](CUmodule own) {
                        DRIVER(cuModuleUnload)(own);
                        unloaded.raise();
                      }));
}

TEST_F(UserKernel, MayBeACUfunctionWhoseOwnerIsKept) {
  const std::string gpu = system_info().gpu;
  const Variable<int> x("x", 0);
  const Flag unloaded;
  cuda::launch("set", kernel_of(load_module(gpu.substr(gpu.rfind(' ') + 1), "CUBIN"), unloaded), {},
               {cuda::writes(x)});
  EXPECT_FALSE(unloaded.is_raised());
  EXPECT_EQ(x.get(), 42);
  EXPECT_TRUE(unloaded.is_raised());
}

TEST_F(UserKernel, ADriverThatCannotListItsParametersIsNotTakenForOneWithNone) {
  if (!std::getenv("STAND_IN_FAIL")) GTEST_SKIP();
  const Variable<int> x("x", 0);
  EXPECT_THAT(error_of([&] { cuda::launch("mine", kernel("add_one"), {}, {cuda::writes(x)}); }),
              AllOf(HasSubstr("mine"), HasSubstr("CUDA_ERROR_INVALID_HANDLE")));
}

TEST_F(UserKernel, BuiltForAnOlderGpuHasNoWaitAndSoNoProgrammaticEdge) {
  const Variable<int> x("x", 0);
  const Graph graph = capture([&] {
    cuda::launch("first", kernel("add_one"), {}, {cuda::writes(x)});
    cuda::launch("old", kernel_of(load_module("compute_75", "PTX")), as_dependent,
                 {cuda::writes(x)});
  });
  EXPECT_EQ(Built(graph).programmatic_edges(), 0);
  graph.launch();
  EXPECT_EQ(x.get(), 42);
}

TEST_F(UserKernel, MistakesAreErrorsFromTheCall) {
  const View<int> x("x", 1);
  const cuda::Kernel add_one = kernel("add_one");
  const auto error_for = [&](const cuda::LaunchConfig& config,
                             const std::vector<cuda::Argument>& arguments) {
    return error_of([&] { cuda::launch("mine", add_one, config, arguments); });
  };
  EXPECT_THAT(error_for({}, {}),
              AllOf(HasSubstr("mine"), HasSubstr("takes 1 argument, but is given 0")));
  EXPECT_THAT(error_for({}, {3}),
              HasSubstr("argument 1 has 4 bytes, but the kernel's parameter has 8"));
  EXPECT_THAT(error_for({{-1}}, {cuda::writes(x)}), HasSubstr("the grid is -1 x 1 x 1"));
  cuda::launch("empty", add_one, {{0}}, {cuda::writes(x)});
  EXPECT_THAT(error_of([] { cuda::Kernel(source, "add_one", {"--no-such-option"}); }),
              HasSubstr("no-such-option"));
  EXPECT_THAT(error_for({{1}, {64, 32}}, {cuda::writes(x)}), HasSubstr("at most 1024 threads"));
  EXPECT_THAT(error_for({.shared_bytes = 1 << 24}, {cuda::writes(x)}), HasSubstr("shared memory"));
  EXPECT_THAT(error_for({}, {cuda::writes(sum_of(x))}), HasSubstr("a Scalar or a read-only View"));
  EXPECT_THAT(error_for({}, {cuda::writes(View<int>())}), HasSubstr("empty"));
  EXPECT_THAT(error_of([] { cuda::launch("none", {}, {}); }), HasSubstr("the Kernel is empty"));
  EXPECT_THAT(error_of([] { kernel("absent"); }), HasSubstr("called \"absent\""));
  EXPECT_THAT(error_of([] { cuda::Kernel("not CUDA", "f"); }),
              AllOf(HasSubstr("does not compile"), HasSubstr("kernels.cu(1)")));
  cuda::launch("mine", add_one, {}, {cuda::writes(x)});
  EXPECT_THAT(contents(x), ElementsAre(1));
}

/// It leaves the GPU of no use to the process, so it runs alone.
TEST_F(UserKernel, DISABLED_AStickyErrorIsKeptAndSpoilsWhatWasWritten) {
  const View<double> x = iota("x", 4), y("y", 4);
  cuda::launch("crash", kernel("crash"), {});
  parallel_for("copy", 4, [=](Index i) { y(i) = x(i); });
  EXPECT_THAT(error_of([] { fence(); }), HasSubstr("CUDA_ERROR_"));
  EXPECT_THAT(error_of([&] { contents(y); }), HasSubstr("holds no result"));
  EXPECT_THAT(error_of([&] { return sum_of(x).get(); }), HasSubstr("after an earlier failure"));
  EXPECT_THAT(contents(x), ElementsAre(0, 1, 2, 3));
}

using OnStream = GpuTest;

void copy_on(CUstream stream, const View<double>& to, const View<double>& from) {
  DRIVER(cuMemcpyDtoDAsync)(reinterpret_cast<CUdeviceptr>(cuda::address(to)),
                            reinterpret_cast<CUdeviceptr>(cuda::address(from)),
                            from.size() * sizeof(double), stream);
}

TEST_F(OnStream, IsCapturedOnceIntoTheSameGraphWithFullEdges) {
  const View<double> x = iota("x", 3), y("y", 3);
  int calls = 0;
  const auto step = [&] {
    parallel_for("before", 3, [=](Index i) { x(i) += 1; });
    cuda::on_stream("copy", {x}, {y}, [=, &calls](CUstream stream) {
      ++calls;
      copy_on(stream, y, x);
    });
    parallel_for("after", 3, [=](Index i) { y(i) *= 2; });
  };
  const Graph graph = capture(step);
  const Built built(graph);
  EXPECT_THAT(built.nodes,
              UnorderedElementsAre(CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_EMPTY,
                                   CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_KERNEL));
  EXPECT_EQ(built.programmatic_edges(), 0);
  graph.launch();
  graph.launch();
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(contents(y), ElementsAre(4, 6, 8));
  step();
  EXPECT_THAT(contents(y), ElementsAre(6, 8, 10));
}

TEST_F(OnStream, LeavesALoopAroundItToTheHost) {
  const View<double> x = iota("x", 3), y("y", 3);
  const Variable<bool> running("running", true);
  const Graph graph = capture([&] {
    repeat_while(running, [&] {
      cuda::on_stream("copy", {x}, {y}, [=](CUstream stream) { copy_on(stream, y, x); });
      parallel_for("grow", 3, [=](Index i) { x(i) = y(i) + 1; });
      running.set(sum_of(x) < 12.0);
    });
  });
  graph.launch();
  EXPECT_THAT(contents(x), ElementsAre(3, 4, 5));
  EXPECT_THAT(graph.explain(), HasSubstr("the host drives it, since it holds a library's calls"));
}

TEST_F(OnStream, WhatItThrowsReachesTheLaunchAndSpoilsOnlyItsWrites) {
  const View<double> x = iota("x", 3), y("y", 3), z("z", 3);
  const Graph graph = capture([&] {
    parallel_for("before", 3, [=](Index i) { x(i) += 1; });
    cuda::on_stream("bad", {x}, {y}, [=, calls = 0](CUstream) mutable {
      if (++calls == 1) contents(x);
    });
    parallel_for("after", 3, [=](Index i) { z(i) = x(2 - i); });
  });
  EXPECT_THAT(error_of([&] { graph.launch(); }),
              HasSubstr("\"x\" is on the GPU; pass cuda::address()"));
  EXPECT_THAT(contents(z), ElementsAre(3, 2, 1));
  EXPECT_THAT(error_of([&] { contents(y); }), HasSubstr("holds no result"));
  EXPECT_THAT(error_of([&] { cuda::address(x); }), HasSubstr("only inside cuda::on_stream"));
}

/// The stand-in must be told that this mistake is meant.
TEST_F(OnStream, DISABLED_OneThatWaitsInACaptureIsRunWithoutOne) {
  const View<double> x = iota("x", 3), y("y", 3);
  for (int attempt = 1; attempt <= 3; ++attempt) {
    const auto waits = [&] {
      parallel_for("before", 3, [=](Index i) { x(i) += 1; });
      cuda::on_stream("waits", {x}, {y}, [=](CUstream stream) {
        copy_on(stream, y, x);
        DRIVER(cuStreamSynchronize)(stream);
      });
    };
    capture(waits).launch();
    EXPECT_THAT(contents(y), ElementsAre(attempt, attempt + 1, attempt + 2));
  }
}

TEST_F(OnStream, AStreamOfTheUsersOrdersOurWorkAfterTheirs) {
  CUstream own = nullptr;
  CUdeviceptr theirs = 0;
  ASSERT_EQ(DRIVER(cuStreamCreate)(&own, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
  ASSERT_EQ(DRIVER(cuMemAlloc)(&theirs, 16), CUDA_SUCCESS);
  const View<std::uint8_t> x("x", 16);
  const auto fetch = [&] {
    cuda::on_stream("fetch", {}, {x}, [=](CUstream stream) {
      DRIVER(cuMemcpyDtoDAsync)(reinterpret_cast<CUdeviceptr>(cuda::address(x)), theirs, 16,
                                stream);
    });
  };
  const Graph graph = capture(fetch);
  for (int way = 0; way < 3; ++way) {
    const cuda::StreamScope scope(own);
    DRIVER(cuMemsetD8Async)(theirs, way + 1, 16, own);
    way == 0 ? fetch() : way == 1 ? graph.launch() : graph.launch_async().wait();
    EXPECT_THAT(contents(x), Each(way + 1));
  }

  cuda::launch("theirs", kernel("add_one"), {}, {cuda::pointer(std::bit_cast<void*>(theirs))});
  fetch();
  EXPECT_EQ(x.host_read()(0), 4);
  DRIVER(cuMemFree)(theirs);
  DRIVER(cuStreamDestroy)(own);
}

}  // namespace
