// The passes that a backend picks among, and its own.
#include "backend/cpu/plan/code_plan.hpp"
#include "backend/cuda/plan/gpu_shape.hpp"
#include "parse.hpp"

namespace sennit::passes {
namespace {

std::string plan_of(std::string_view text) {
  Config config = small_machine();
  config.masks_are_slow = true;
  const Schedule schedule = parse(text, config);
  return backend::cpu::plan_code(std::get<KernelStep>(schedule.steps[0]), schedule).text();
}

TEST(OverlapTransfers, IndependentWorkRunsBetweenTheStartAndTheWait) {
  const char* in = R"(
    transfer "receive"
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
    loop "needs it" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "does not" over [0, 1000)
      view0: buffer2 f64[1000]
      view1: buffer3 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(overlap_transfers, in), R"(
    transfer "receive"
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
      only its start
    loop "does not" over [0, 1000)
      view0: buffer2 f64[1000]
      view1: buffer3 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1
    transfer "receive"
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
      only its wait
    loop "needs it" over [0, 1000)
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %0: i64 = index0
      %1: f64 = view0[%0]
      view1[%0] = %1)");
}

TEST(OverlapTransfers, AKernelRunsItsInteriorBeforeWaiting) {
  const char* in = R"(
    transfer "receive"
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
    loop "needs one element" over [0, 1000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(after(overlap_transfers, in), R"(
    transfer "receive"
      view0: buffer0 f64[1], written
      view1: buffer9 bool[], written
      only its start
    split, rim last
      part0: [4, 1000)
      part1: [0, 4)
      transfer "receive"
        view0: buffer0 f64[1], written
        view1: buffer9 bool[], written
        only its wait
      loop "needs one element" over [0, 1000), lanes 4, threads 2, cycles 1000000
        view0: buffer0 f64[1000]
        view1: buffer1 f64[1000]
        %0: i64 = index0
        %1: f64 = view0[%0]
        view1[%0] = %1)");
}

TEST(SplitProducers, ACollectiveTakesItsDataInChunks) {
  const char* in = R"(
    loop "produce" over [0, 1000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    transfer "all-reduce", started, pieces 4000
      view0: buffer1 f64[1000], written
      view1: buffer9 bool[], written)";
  EXPECT_EQ(after(split_producers, in), R"(
    split, chunks
      part0: [0, 500)
      part1: [500, 1000)
      loop "produce" over [0, 1000), lanes 4, threads 2, cycles 1000000
        view0: buffer0 f64[1000]
        view1: buffer1 f64[1000]
        %0: i64 = index0
        %1: f64 = view0[%0]
        view1[%0] = %1
      transfer "all-reduce"
        view0: buffer1 f64[1000], written
        view1: buffer9 bool[], written
        only its start)");
}

TEST(HoistInvariants, ScalarArithmeticLeavesARepeat) {
  const char* in = R"(
    repeat, limit 10
      scalar "invariant"
        view0: buffer0 f64[]
        view1: buffer1 f64[]
        %x: f64 = view0[]
        view1[] = %x
      scalar "changing"
        view0: buffer2 f64[]
        %x: f64 = view0[]
        %y: f64 = neg %x
        view0[] = %y)";
  EXPECT_EQ(after(hoist_invariants, in), R"(
    scalar "invariant"
      view0: buffer0 f64[]
      view1: buffer1 f64[]
      %0: f64 = view0[]
      view1[] = %0
    repeat, limit 10
      scalar "changing"
        view0: buffer2 f64[]
        %0: f64 = view0[]
        %1: f64 = neg %0
        view0[] = %1)");
}

TEST(LinkDependents, GroupsANativeKernelWithItsPrimary) {
  const char* in = R"(
    native "primary" over [0, 100)
    native "dependent" over [0, 100), programmatic)";
  EXPECT_EQ(after(link_dependents, in), R"(
    dependents
      native "primary" over [0, 100)
      native "dependent" over [0, 100))");
}

TEST(Pipeline, AStencilLagsBehindItsProducer) {
  const char* in = R"(
    loop "first" over [0, 1000000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 f64[1000000]
      view1: buffer1 f64[1000000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "second" over [0, 999999), lanes 4, threads 2, cycles 1000000
      view0: buffer1 f64[1000000]
      view1: buffer2 f64[1000000]
      %i: i64 = index0
      %by: i64 = 1
      %j: i64 = add %i, %by
      %x: f64 = view0[%j]
      view1[%i] = %x)";
  EXPECT_EQ(after(pipeline, in), R"(
    pipeline, passes 1, rows 1368, columns 1, seams [125000, 250000, 375000, 500000, 625000, 750000, 875000], threads 2
      stage: step 0, pass 0, lag 0, back 0
      stage: step 1, pass 0, lag 4, back 0
      loop "first" over [0, 1000000), lanes 4, threads 2, cycles 1000000
        view0: buffer0 f64[1000000]
        view1: buffer1 f64[1000000], kept in cache
        %0: i64 = index0
        %1: f64 = view0[%0]
        view1[%0] = %1
      loop "second" over [0, 999999), lanes 4, threads 2, cycles 1000000
        view0: buffer1 f64[1000000], kept in cache
        view1: buffer2 f64[1000000]
        %0: i64 = index0
        %1: i64 = 1
        %2: i64 = add %0, %1
        %3: f64 = view0[%2]
        view1[%0] = %3)");
}

TEST(RollTemporaries, APipelinesOwnTemporaryGetsAWindow) {
  const char* in = R"(
    buffer1 "t": 8000000 bytes, temporary
    loop "first" over [0, 1000000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 f64[1000000]
      view1: buffer1 f64[1000000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x
    loop "second" over [0, 999999), lanes 4, threads 2, cycles 1000000
      view0: buffer1 f64[1000000]
      view1: buffer2 f64[1000000]
      %i: i64 = index0
      %by: i64 = 1
      %j: i64 = add %i, %by
      %x: f64 = view0[%j]
      view1[%i] = %x)";
  EXPECT_EQ(after(
                +[](Costed& schedule) {
                  pipeline(schedule);
                  roll_temporaries(schedule);
                },
                in),
            R"(
    buffer1 "t": 8000000 bytes, temporary, rolls
    pipeline, passes 1, rows 1368, columns 1, seams [125000, 250000, 375000, 500000, 625000, 750000, 875000], threads 2
      stage: step 0, pass 0, lag 0, back 0
      stage: step 1, pass 0, lag 4, back 0
      loop "first" over [0, 1000000), lanes 4, threads 2, cycles 1000000
        view0: buffer0 f64[1000000]
        view1: buffer1 f64[1000000], kept in cache
        %0: i64 = index0
        %1: f64 = view0[%0]
        view1[%0] = %1
      loop "second" over [0, 999999), lanes 4, threads 2, cycles 1000000
        view0: buffer1 f64[1000000], kept in cache
        view1: buffer2 f64[1000000]
        %0: i64 = index0
        %1: i64 = 1
        %2: i64 = add %0, %1
        %3: f64 = view0[%2]
        view1[%0] = %3)");
}

TEST(OverlapBranches, IndependentSerialStepsRunTogether) {
  const char* in = R"(
    native "left", cycles 1000000
      view0: buffer0 f64[10], written
    native "right", cycles 1000000
      view0: buffer1 f64[10], written)";
  EXPECT_EQ(after(overlap_branches, in), R"(
    branches, threads 2, after [[], []]
      native "left", lanes 1, threads 1, cycles 1000000
        view0: buffer0 f64[10], written
      native "right", lanes 1, threads 1, cycles 1000000
        view0: buffer1 f64[10], written)");
}

TEST(ChooseAtomics, ASmallHistogramGetsACopyForEachThread) {
  const char* in = R"(
    loop "count" over [0, 1000000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 i64[1000000]
      view1: buffer1 i64[16]
      %i: i64 = index0
      %bin: i64 = view0[%i]
      %one: i64 = 1
      %old: i64 = atomic add view1[%bin], %one)";
  EXPECT_EQ(after(backend::cpu::choose_atomics, in), R"(
    loop "count" over [0, 1000000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 i64[1000000]
      view1: buffer1 i64[16], privatised
      %0: i64 = index0
      %1: i64 = view0[%0]
      %2: i64 = 1
      %3: i64 = atomic add view1[%1], %2)");
}

TEST(BatchForGpu, AHostStepEndsABatch) {
  const char* in = R"(
    repeat, limit 3
      loop "inside" over [0, 1000)
    loop "before" over [0, 1000)
    host "look"
    loop "after" over [0, 1000))";
  EXPECT_EQ(after(backend::cuda::batch_for_gpu, in), R"(
    repeat, limit 3, batch 0, unrolled
      loop "inside" over [0, 1000), batch 0
    loop "before" over [0, 1000), batch 0
    host "look"
    loop "after" over [0, 1000), batch 1)");
}

TEST(PlanCode, CutsRowsBundlesLoadsAndRedoesEnds) {
  const char* in = R"(
    loop "edge" over [0, 999), lanes 4
      view0: buffer0 f64[1000]
      view1: buffer1 f64[1000]
      %i: i64 = index0
      %one: i64 = 1
      %next: i64 = add %i, %one
      %a: f64 = view0[%i]
      %b: f64 = view0[%next]
      %is_inside: bool = ge %i, %one
      if %is_inside
        %d: f64 = sub %b, %a
        view1[%i] = %d
      end)";
  EXPECT_EQ(plan_of(in),
            "lanes 4, ends redone, view0 read-only, %5 cuts rows, %3 bundled at %3+0 by 1, %4 "
            "bundled at %3+1 by 1");
}

TEST(PlanCode, StreamsALargeStore) {
  const char* in = R"(
    loop "copy" over [0, 4000000), lanes 4, threads 2, cycles 1000000
      view0: buffer0 f64[4000000]
      view1: buffer1 f64[4000000]
      %i: i64 = index0
      %x: f64 = view0[%i]
      view1[%i] = %x)";
  EXPECT_EQ(plan_of(in), "lanes 4, ends masked, view0 read-only, view1 streaming");
}

}  // namespace
}  // namespace sennit::passes
