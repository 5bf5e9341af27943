// Tests the tester: each wrong program must be reported, and its right twin must not be.
#include "self_test.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cmath>

namespace stand_in::test {
namespace {

using Program = void (*)(Gpu&);
constexpr std::size_t two_mebibytes = 2 << 20;

/// Each run has its own process, since faults are sticky and settings are read once.
void check(Program program, int status, const char* message, const char* schedule,
           const char* setting) {
  const auto run = [&] {
    setenv("STAND_IN_SCHEDULE", schedule, 1);
    if (setting) putenv(const_cast<char*>(setting));
    Gpu gpu;
    program(gpu);
    cuCtxSynchronize();
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(status), message) << schedule;
}

constexpr std::array schedules{"serial", "reversed", "random", "consumer_first", "one_block"};

void passes(Program program, const char* setting = nullptr) {
  for (const char* schedule : schedules) check(program, 0, "^$", schedule, setting);
}

void fails(const std::string& message, Program program, const char* setting = nullptr) {
  const std::string pattern = "stand-in: " + message;
  for (const char* schedule : schedules) check(program, 97, pattern.c_str(), schedule, setting);
}

// A consumer that runs before its producer finds the bytes unset, rather than in conflict.
constexpr const char* unordered = "T5: .*(race|unset)";

void produce_and_consume(Gpu& gpu) {
  gpu.add_kernel("sennit_add_one", gpu.add_kernel("sennit_fill"), programmatic);
  gpu.run_graph();
  expect(gpu.read(gpu.b, count - 1) == count);
}

void hand_over_by_event(Gpu& gpu) {
  CUevent event = nullptr;
  ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  gpu.launch("sennit_fill");
  ok(cuEventRecord(event, gpu.stream));
  ok(cuStreamCreate(&gpu.stream, CU_STREAM_NON_BLOCKING));
  ok(cuStreamWaitEvent(gpu.stream, event, 0));
  gpu.launch("sennit_add_one");
  expect(gpu.read(gpu.b, 4) == 5);
}

TEST(StandIn, FindsMissingOrder) {
  passes(produce_and_consume);
  fails(unordered, produce_and_consume, "STAND_IN_MUTATE=drop_wait");
  fails(unordered, produce_and_consume, "STAND_IN_MUTATE=drop_edge");
  passes(hand_over_by_event);
  fails(unordered, hand_over_by_event, "STAND_IN_MUTATE=drop_event");
  fails(unordered, [](Gpu& gpu) {
    gpu.launch("sennit_fill");
    gpu.launch("load_before_wait", true);
  });
}

TEST(StandIn, OnlyAKernelThatWaitsPassesOrderOn) {
  static constexpr auto through = [](Gpu& gpu, const char* middle) {
    gpu.add_kernel("sennit_add_one",
                   gpu.add_kernel(middle, gpu.add_kernel("sennit_fill"), programmatic));
    gpu.run_graph();
  };
  passes([](Gpu& gpu) { through(gpu, "only_wait"); });
  fails(unordered, [](Gpu& gpu) { through(gpu, "never_wait"); });
}

TEST(StandIn, FindsBadAccesses) {
  fails("T5: .*out of bounds", [](Gpu& gpu) { gpu.launch("sennit_fill", false, blocks + 1); });
  fails("T5: .*unset read", [](Gpu& gpu) { gpu.launch("sennit_add_one"); });
  fails("T5: .*misaligned: .* 16 bytes", [](Gpu& gpu) {
    ok(cuMemAlloc(&gpu.b, 8 * bytes));
    gpu.b += 8;
    gpu.launch("wide_copy", false, 1);
  });
  passes([](Gpu& gpu) {
    gpu.b += 8;
    gpu.launch("store_pair", false, 1);
  });
  fails("T5: .*no live allocation", [](Gpu& gpu) {
    ok(cuMemFree(gpu.a));
    gpu.launch("sennit_fill");
  });
  fails("T6: the host touched", [](Gpu& gpu) {
    gpu.read(gpu.b, 0);
    expect(*std::bit_cast<volatile int*>(gpu.b) == 0);
  });
}

TEST(StandIn, FindsRacesWithinAKernel) {
  passes([](Gpu& gpu) {
    gpu.launch("same_value");
    gpu.launch("teams");
    expect(gpu.read(gpu.a, 72) == 75);
    gpu.launch("sum");
    expect(gpu.read(gpu.b, 1) == count * (count - 1) / 2);
    ok(cuMemsetD8Async(gpu.b, 0, bytes, gpu.stream));
    gpu.launch("chain", false, 40);
    expect(gpu.read(gpu.a, 39) == 390);
  });
  passes([](Gpu& gpu) {
    ok(cuMemsetD8Async(gpu.a, 0, 1, gpu.stream));
    gpu.launch("narrow_atomic");
    expect((gpu.read(gpu.a, 0) & 0xffff) == 0x900 + count);
  });
  fails("T5: .*race", [](Gpu& gpu) { gpu.launch("different_values"); });
  fails(unordered, [](Gpu& gpu) { gpu.launch("teams_without_sync"); });
  fails("T5: .*race.*another block", [](Gpu& gpu) {
    gpu.launch("sennit_fill");
    gpu.launch("sum_without_fence");
  });
}

TEST(StandIn, FindsThreadsThatCannotMeet) {
  fails("T3: .*divergent barrier", [](Gpu& gpu) { gpu.launch("divergent_barrier"); });
  fails("T3: .*leaves out its caller", [](Gpu& gpu) { gpu.launch("mask_without_caller"); });
  const Program relies_on_overlap = [](Gpu& gpu) {
    gpu.a = gpu.b;
    gpu.launch("spin");
    gpu.launch("raise_flag", true);
  };
  check(relies_on_overlap, 0, "^$", "consumer_first", nullptr);
  check(relies_on_overlap, 97, "T3: spin makes no progress", "serial", "STAND_IN_PATIENCE_MS=50");
  const Program waits_for_a_lock = [](Gpu& gpu) {
    gpu.a = gpu.b;
    gpu.launch("spin_on_lock");
    gpu.launch("unlock", true);
  };
  check(waits_for_a_lock, 0, "^$", "consumer_first", nullptr);
}

TEST(StandIn, RefusesIllegalGraphs) {
  fails("P17",
        [](Gpu& gpu) { gpu.add_kernel("only_wait", gpu.add_kernel("only_wait"), {.type = 1}); });
  fails("P17", [](Gpu& gpu) {
    CUgraphNodeParams empty{CU_GRAPH_NODE_TYPE_EMPTY};
    gpu.add_kernel("only_wait", Gpu::add(gpu.graph, empty), programmatic);
  });
  fails("G4", [](Gpu& gpu) {
    CUgraphNodeParams host{CU_GRAPH_NODE_TYPE_HOST};
    Gpu::add(gpu.add_loop(gpu.graph, gpu.b, 1), host);
    gpu.run_graph();
  });
  fails("G6", [](Gpu& gpu) {
    gpu.add_loop(gpu.graph, gpu.b, 3, false);
    gpu.run_graph();
  });
  fails("G6", [](Gpu& gpu) {
    gpu.add_loop(gpu.add_loop(gpu.graph, gpu.b, 2), gpu.b + 4, 3);
    gpu.run_graph();
  });
}

TEST(StandIn, UpdatesOnlyAnEqualTopology) {
  passes([](Gpu& gpu) {
    gpu.add_loop(gpu.graph, gpu.b, 3);
    CUgraphExec executable = gpu.run_graph();
    ok(cuGraphCreate(&gpu.graph, 0));
    gpu.add_loop(gpu.graph, gpu.b + 4, 8);
    CUgraphExecUpdateResultInfo info{};
    ok(cuGraphExecUpdate(executable, gpu.graph, &info));
    ok(cuGraphLaunch(executable, gpu.stream));
    expect(gpu.read(gpu.b, 0) == 3 && gpu.read(gpu.b, 1) == 8);
    gpu.add_kernel("only_wait");
    expect(cuGraphExecUpdate(executable, gpu.graph, &info) == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  });
}

TEST(StandIn, CapturesProgrammaticEdges) {
  passes([](Gpu& gpu) {
    ok(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    gpu.launch("sennit_fill");
    gpu.launch("sennit_add_one", true);
    ok(cuStreamEndCapture(gpu.stream, &gpu.graph));
    CUgraphNode from = nullptr;
    CUgraphNode to = nullptr;
    CUgraphEdgeData edge{};
    std::size_t edges = 1;
    ok(cuGraphGetEdges(gpu.graph, &from, &to, &edge, &edges));
    expect(edges == 1 && edge.type == 1 && edge.from_port == 1);
    gpu.run_graph();
    expect(gpu.read(gpu.b, 9) == 10);
  });
  fails("G10", [](Gpu& gpu) {
    ok(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    cuStreamQuery(gpu.stream);
  });
}

TEST(StandIn, OrdinaryErrorsOnlyReturnTheirCodes) {
  passes([](Gpu& gpu) {
    expect(cuMemAlloc(&gpu.a, std::size_t{1} << 50) == CUDA_ERROR_OUT_OF_MEMORY);
    gpu.launch("trap");
    expect(cuStreamSynchronize(gpu.stream) == CUDA_ERROR_LAUNCH_FAILED);
    expect(cuMemAlloc(&gpu.a, 1) == CUDA_ERROR_LAUNCH_FAILED);
  });
  passes(
      [](Gpu& gpu) {
        expect(cuMemAlloc(&gpu.a, 1) == CUDA_ERROR_NOT_SUPPORTED);
        ok(cuMemAlloc(&gpu.a, 8));
        gpu.launch("maths");
        expect(std::abs(std::bit_cast<float>(gpu.read(gpu.a, 0)) - 0.841471F) < 1e-6F);
        expect(gpu.read(gpu.a, 1) == 36);
      },
      "STAND_IN_FAIL=cuMemAlloc:3:801");
}

TEST(StandIn, RefusesALoadThatCouldRiseAboveTheWait) {
  const Program program = [](Gpu&) {
    compile(
        "#include \"sennit_ptx.cuh\"\n"
        "extern \"C\" __global__ void k(const int* a, int* b) {"
        "  sennit::wait_for_dependencies(); *b = __ldg(a); }");
  };
  check(program, 97, "stand-in: T7: k waits", "", nullptr);
}

TEST(StandIn, ABlockedHostFunctionHoldsOnlyItsStream) {
  passes([](Gpu& gpu) {
    static std::atomic<bool> may_return = false;
    CUstream blocked = nullptr;
    ok(cuStreamCreate(&blocked, CU_STREAM_NON_BLOCKING));
    ok(cuLaunchHostFunc(
        blocked,
        [](void*) {
          while (!may_return) usleep(100);
        },
        nullptr));
    expect(gpu.read(gpu.b, 0) == 0 && cuStreamQuery(blocked) == CUDA_ERROR_NOT_READY);
    may_return = true;
    ok(cuStreamSynchronize(blocked));
  });
}

TEST(StandIn, AnotherProcessCanRaiseAFlag) {
  const Program program = [](Gpu& gpu) {
    ok(cuMemAlloc(&gpu.a, two_mebibytes));
    ok(cuMemsetD8Async(gpu.a, 0, 4, gpu.stream));
    ok(cuStreamSynchronize(gpu.stream));
    CUipcMemHandle handle{};
    ok(cuIpcGetMemHandle(&handle, gpu.a));
    const pid_t child = fork();
    if (child == 0) ok(cuIpcOpenMemHandle(&gpu.a, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    gpu.launch(child == 0 ? "raise_flag" : "spin");
    ok(cuStreamSynchronize(gpu.stream));
    if (child == 0) return ok(cuIpcCloseMemHandle(gpu.a));
    int status = 0;
    expect(waitpid(child, &status, 0) == child && status == 0);
    ok(cuMemFree(gpu.a));
  };
  check(program, 0, "^$", "", nullptr);
}

/// Points `a` at a multicast object of two devices.
void map_multicast(Gpu& gpu) {
  const CUmulticastObjectProp properties{2, two_mebibytes};
  CUmemGenericAllocationHandle group = 0;
  ok(cuMulticastCreate(&group, &properties));
  for (const int device : {0, 1}) ok(cuMulticastAddDevice(group, device));
  for (const int device : {0, 1}) {
    const CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemGenericAllocationHandle memory = 0;
    ok(cuMemCreate(&memory, two_mebibytes, &where, 0));
    ok(cuMulticastBindMem(group, 0, memory, 0, two_mebibytes, 0));
  }
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  ok(cuMemAddressReserve(&gpu.a, two_mebibytes, 0, 0, 0));
  ok(cuMemMap(gpu.a, two_mebibytes, 0, group, 0));
  ok(cuMemSetAccess(gpu.a, two_mebibytes, &access, 1));
}

TEST(StandIn, OnlyMultimemTouchesAMulticastAddress) {
  passes([](Gpu& gpu) {
    map_multicast(gpu);
    gpu.launch("broadcast");
    expect(gpu.read(gpu.b, 21) == 42);
  });
  fails("M4", [](Gpu& gpu) {
    map_multicast(gpu);
    gpu.launch("sennit_fill");
  });
}

}  // namespace
}  // namespace stand_in::test
