"""Several ranks on the CUDA backend: NCCL, plans as kernels, their fallbacks, and faults."""

import json
import re

import pytest
from gpu import GPU, gpu_count, needs_cuda, needs_stand_in
from helpers import BUILD, report_of
from jobs import USUAL_MPI, job, launcher_of, start

BRIEF = ["--gtest_brief=1", "--gtest_color=no", "--gtest_fail_fast"]
COUNTED = {"STAND_IN_NCCL_COUNTS": 1}
EXPLAINS = "Gpu.EachKind*"
BETWEEN_KERNELS = "Gpu.CollectivesLieBetween*"


def on_gpus(ranks, program, *args, env=None, **options):
    if gpu_count() < ranks:
        pytest.skip(f"it needs {ranks} GPUs")
    return job(ranks, program, *args, env=GPU | (env or {}), **options)


def run_tests(ranks, chosen, env=None, **options):
    return on_gpus(ranks, "comm_tests", *BRIEF, f"--gtest_filter={chosen}", env=env, **options)


def assert_pass(ranks, chosen, env=None, **options):
    result = run_tests(ranks, chosen, env, **options)
    # The ranks' lines may cut into each other.
    passed, are_none = result.stdout.count("PASSED"), re.search(r"\b0 tests", result.stdout)
    assert (result.returncode, passed, are_none) == (0, ranks, None), result.stdout + result.stderr
    return result


def calls_of(result, name):
    """On each rank that made any."""
    return [int(count) for count in re.findall(rf"NCCL on rank.* {name}=(\d+)", result.stderr)]


@needs_cuda
@pytest.mark.parametrize(
    ("ranks", "chosen", "env"),
    [
        (1, "Gpu.*:Collectives.Exchanges*", {}),
        (2, "*", {"SEEDS": 1}),
        (
            3,
            "Gpu.*:Messages.*:Launches.*:Random.Mess*",
            {"MESSAGE_BYTES": 4096, "DELAY_SEED": 3, "SEEDS": 2},
        ),
        (4, "Halos.*:Gpu.Neigh*:Gpu.APlan*", {}),
        (2, "Gpu.Neigh*:Messages.*", {"SENNIT_OVERLAP": 0}),
    ],
)
def test_the_suite(ranks, chosen, env):
    assert_pass(ranks, chosen, env)


@needs_cuda
def test_a_program_with_several_communicators_and_mpi_of_its_own():
    result = on_gpus(3, "mpi_probe_mpich", mpi="mpich")
    assert (result.returncode, result.stdout) == (0, "done\n" * 3), result.stderr


@needs_cuda
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_solve(ranks, tmp_path):
    def solution_in(name):
        return [float(line) for line in (tmp_path / name).read_text().splitlines()[2:]]

    problem = ["solve", "--problem", "poisson3d:9", "--output"]
    alone = report_of(*problem, tmp_path / "cpu.mtx")
    result = on_gpus(ranks, "sennit", *problem, tmp_path / "gpu.mtx", "--json", env=COUNTED)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["converged"]
    assert abs(report["iterations"] - alone["iterations"]) <= 1
    assert solution_in("gpu.mtx") == pytest.approx(solution_in("cpu.mtx"), abs=1e-7)
    if "NCCL on rank" in result.stderr:
        assert min(calls_of(result, "all_reduce")) > 3 * report["iterations"]
        assert len(calls_of(result, "send")) == result.stderr.count("was destroyed") == ranks


@needs_stand_in
@pytest.mark.parametrize(
    ("ranks", "chosen", "launches", "captured"),
    [
        (1, "Gpu.ARepeatWithTransfers*", 3, 10),
        (3, "Gpu.ARepeatWithTransfers*", 3, 2 * 10),
        (2, "Gpu.*ALongRepeat*", 2, 2 * 1003),
    ],
)
def test_a_repeat_with_transfers_is_one_launch(ranks, chosen, launches, captured, tmp_path):
    counted = {"STAND_IN_COUNTS": tmp_path / "counts.json", "GTEST_ALSO_RUN_DISABLED_TESTS": 1}
    result = assert_pass(ranks, chosen, COUNTED | counted)
    assert calls_of(result, "captured") == [captured] * ranks
    # The ranks write over each other's counts, which are alike.
    assert re.search(rf'"cuGraphLaunch": *{launches}\b', (tmp_path / "counts.json").read_text())


@needs_stand_in
def test_nccl_carries_a_shift_round_a_ring():
    result = assert_pass(3, "Gpu.AShift*", COUNTED)
    assert len(calls_of(result, "send")) == 3


@needs_stand_in
def test_every_kind_of_kernel_compiles_for_each_architecture():
    chosen = "Gpu.PlansOnOther*:Gpu.ReductionsThat*"
    assert_pass(2, chosen, {"STAND_IN_ALL_ARCHS": 1, "STAND_IN_ARCH": 80})
    assert "through the switch" in assert_pass(2, EXPLAINS, {"STAND_IN_ARCH": 100}).stdout


@needs_stand_in
def test_explain_says_what_carries_each_transfer():
    result = assert_pass(2, EXPLAINS, COUNTED)
    for how in [
        "NCCL's all-reduce",
        "NCCL gathers the terms and a kernel combines them",
        "allreduce_allpairs_packet_2x1 as a kernel over peers' memory, with packets",
        "allreduce_nvls_2x1 as a kernel over peers' memory, through the switch",
        "by NCCL if both ranks send and receive here",
        "through the host, since the host must learn its length",
    ]:
        assert how in result.stdout
    assert calls_of(result, "all_reduce") == [1, 1]


@needs_stand_in
@pytest.mark.parametrize(
    ("env", "said", "all_reduces"),
    [
        (
            {"SENNIT_TRANSPORT": "mpi"},
            "through the host, since rank 0 has SENNIT_TRANSPORT=mpi",
            [],
        ),
        ({"STAND_IN_DEVICES": 1}, "through the host, since ranks 0 and 1 share a GPU", []),
        ({"STAND_IN_NCCL_VERSION": 21304}, "since rank 0 has an NCCL older than 2.14", []),
        ({"STAND_IN_NCCL_MUTATE": "refuse"}, "sennit: rank 1 cannot start NCCL", []),
        ({"STAND_IN_MULTICAST": 0}, 'plan "allreduce_nvls_2x1", since it needs a switch', [2, 2]),
        ({"RANKS_PER_NODE": 1}, "since GPUs on different nodes cannot map", [3, 3]),
        ({"STAND_IN_PEER_ACCESS": 0, "STAND_IN_MULTICAST": 0}, "cannot map a peer's", [3, 3]),
        ({"STAND_IN_FAIL": "cuMulticastBindMem:1:801"}, "NCCL stands in for the plan", [2, 2]),
    ],
)
def test_what_stands_in_is_right_and_is_named(env, said, all_reduces):
    result = assert_pass(2, EXPLAINS, COUNTED | env)
    assert said in result.stdout + result.stderr
    assert calls_of(result, "all_reduce") == all_reduces


@needs_cuda
def test_through_the_host_ranks_may_share_a_gpu_and_keep_the_fixed_tree():
    chosen = "--gtest_filter=Collectives.Sums*:Collectives.Exch*:Messages.Strided*:Halos.*:Gpu.AS*"
    result = job(3, "comm_tests", *BRIEF, chosen, env=GPU | {"SENNIT_TRANSPORT": "mpi"})
    assert (result.returncode, result.stdout.count("PASSED")) == (0, 3), result.stdout
    assert "SKIPPED" not in result.stdout


@needs_cuda
def test_a_rank_on_a_gpu_and_one_on_the_cpu():
    tests = [BUILD / "bin/comm_tests", *BRIEF, "--gtest_filter=Collectives.Sums*:Launches.*"]
    command = [launcher_of(USUAL_MPI), "-n", 1, *tests, ":", "-n", 1]
    result = start([*command, "env", "SENNIT_BACKEND=cpu", *tests], env=GPU)
    assert (result.returncode, result.stdout.count("PASSED")) == (0, 2), result.stdout


@needs_stand_in
@pytest.mark.parametrize(
    ("env", "chosen", "said"),
    [
        ({"STAND_IN_MUTATE": "drop_event"}, BETWEEN_KERNELS, "stand-in: .*(race|unset)"),
        ({"STAND_IN_MUTATE": "drop_event"}, "Gpu.Neigh*", "stand-in: .*(race|unset)"),
        ({"STAND_IN_NCCL_MUTATE": "reorder"}, BETWEEN_KERNELS, "stand-in: .*is in all-reduce"),
    ],
)
def test_a_mutation_fails(env, chosen, said):
    result = run_tests(2, chosen, env, timeout=60)
    assert result.returncode != 0
    assert re.search(said, result.stderr), result.stdout + result.stderr


@needs_cuda
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("sizes", r"collectives differ.*all_reduce of 9 double, sum \(rank_probe.cpp"),
        ("roots", "collectives differ.*8 double from rank 1"),
        ("relaunch", "graphs differ.*rank 1 has all_reduce of 8 double"),
        ("loop-with-halo", "left after 3 passes"),
        ("halo-loop", "different passes"),
        ("halo-loop-and-more", "different passes"),
        ("skipped-call", "collectives differ.*could not make.*overrun"),
        ("counts", "rank 1 failed.*the count for rank 0 is 100"),
        ("callback", "the disk is full"),
        ("tags", "wait for each other"),
    ],
)
def test_every_rank_gets_the_cause(scenario, cause):
    result = on_gpus(2, "rank_probe", scenario, timeout=60)
    caught = re.findall(f"^caught .*{cause}", result.stdout, re.MULTILINE)
    assert (result.returncode, len(caught)) == (0, 2), result.stdout + result.stderr


@needs_stand_in
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (
            {"STAND_IN_NCCL_MUTATE": "stall", "SENNIT_TIMEOUT": 2},
            "timed out after 2 s in all_reduce of 500 double.*on the GPU",
        ),
        ({"STAND_IN_NCCL_MUTATE": "break"}, "NCCL failed: unhandled system error"),
    ],
)
@pytest.mark.parametrize("then_reads", [False, True])
def test_a_collective_that_cannot_end_is_an_error_on_all_ranks(env, cause, then_reads):
    result = assert_pass(2, "Gpu.AnAborted*", env | {"NCCL_FAILS": 1 + then_reads}, timeout=60)
    assert len(re.findall(cause, result.stdout)) == 2, result.stdout


@needs_stand_in
def test_a_plan_kernel_whose_peer_never_comes_is_stopped():
    tests = [BUILD / "bin/comm_tests", "--gtest_filter=Gpu.APlanWith*"]
    command = [launcher_of(USUAL_MPI), "-n", 1, *tests, ":", "-n", 1]
    fails = "STAND_IN_FAIL=cuLaunchKernelEx:1:701"
    result = start([*command, "env", fails, *tests], env=GPU, timeout=60)
    assert result.stdout.count("cannot launch a transfer's kernel") == 2, result.stdout
    assert "stand-in: " not in result.stderr
