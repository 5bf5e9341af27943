"""The CUDA backend: its own tests, the driver calls that it makes, and how it fails."""

import json
import os

import pytest
from gpu import DISASSEMBLER, GPU, needs_cuda, needs_stand_in
from helpers import report_of, run
from jobs import require
from tuning import log_of

pytestmark = needs_cuda

SCHEDULES = ["serial", "reversed", "random", "consumer_first", "one_block"]
QUICK = "-Order.*:OnGpu.ASortIn*:OnGpu.Sorts*"


def stand_in(**settings):
    return {f"STAND_IN_{name.upper()}": value for name, value in settings.items()}


def gtest(pattern, *options, **env):
    return run("cuda_tests", f"--gtest_filter={pattern}", *options, env=GPU | env)


def passed(pattern, *options, **env):
    result = gtest(pattern, *options, **env)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[  PASSED  ] 0 tests" not in result.stdout
    return result.stdout


def first_on_library_path(folder):
    rest = (os.environ | GPU).get("LD_LIBRARY_PATH")
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), rest]))}


@pytest.fixture
def counts(tmp_path):
    def count(pattern, **env):
        passed(pattern, **stand_in(counts=tmp_path / "counts.json"), **env)
        return json.loads((tmp_path / "counts.json").read_text())

    return count


def test_dependent_launch():
    print(passed("DependentLaunch.*"))


def test_the_rest_of_its_own_tests():
    passed("-DependentLaunch.*", **stand_in(all_archs=1))


@needs_stand_in
def test_machine_code_waits_first_and_keeps_to_registers(tmp_path):
    require(DISASSEMBLER.exists(), "there is no disassembler")
    every_form = "CudaGraph.AnOverrun*:CudaGraph.NestedLoops*:Order.OfANested*:Order.OfAScan*"
    passed(
        every_form,
        SENNIT_CACHE_DIR=tmp_path,
        **stand_in(disassembler=DISASSEMBLER, registers_only=1),
    )


@needs_stand_in
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_under_every_schedule(schedule):
    output = passed(QUICK, **stand_in(schedule=schedule))
    assert schedule != "consumer_first" or "did not overlap" not in output


@needs_stand_in
def test_on_an_older_gpu_and_a_newer_one():
    assert "it needs sm_90" in passed("DependentLaunch.*:CudaGraph.K*", **stand_in(arch=80))
    passed("CudaGraph.K*", **stand_in(arch=100))


@needs_stand_in
@pytest.mark.parametrize("mutation", ["drop_wait", "drop_edge"])
def test_the_tests_notice_a_missing_wait_or_edge(mutation):
    result = gtest("CudaGraph.KernelsThatCannotFuse*", **stand_in(mutate=mutation))
    assert result.returncode != 0
    assert "stand-in: " in result.stderr


@needs_stand_in
def test_views_move_only_when_the_host_looks(counts):
    made = counts("Residency.ViewsMove*")
    assert (made["bytes_to_device"], made["bytes_to_host"]) == (8 * 8192, 8 * 8192)
    assert (made["cuLaunchKernelEx"], made.get("cuGraphInstantiateWithFlags")) == (6, None)
    assert made["wide_accesses"] == 6 * 3 * 8192 // 2


def test_memory_on_the_gpu_needs_no_setting():
    passed("OnGpu.*", SENNIT_BACKEND="")


@needs_stand_in
def test_a_sort_in_a_time_loop_moves_nothing(counts):
    made = counts("OnGpu.ASortIn*")
    assert made["cuGraphLaunch"] == 1
    assert made["bytes_to_device"] <= 512  # its 400, once, in whole lines
    assert made["bytes_to_host"] < 900  # it reads twice


@needs_stand_in
def test_a_graph_is_updated_and_not_rebuilt(counts):
    made = counts("Residency.AnUpdate*")
    assert (made["cuGraphInstantiateWithFlags"], made["cuGraphExecUpdate"]) == (1, 3)


@needs_stand_in
def test_kernels_are_compiled_together_and_loops_are_one_launch(counts):
    made = counts("CudaGraph.NestedLoops*")
    assert (made["cuModuleLoadData"], made["cuGraphLaunch"]) == (1, 2)


@needs_stand_in
def test_a_graph_that_the_driver_refuses_is_rebuilt_with_full_edges(counts):
    made = counts("CudaGraph.Independent*", **stand_in(refuse_programmatic=1))
    assert (made["cuGraphInstantiateWithFlags"], made["programmatic_edges_run"]) == (2, 0)


@needs_stand_in
def test_a_failed_update_gives_a_new_executable(counts):
    made = counts("Residency.AnUpdate*", **stand_in(fail="cuGraphExecUpdate:2:910"))
    assert made["cuGraphInstantiateWithFlags"] == 2


@needs_stand_in
def test_running_out_of_memory():
    passed("*RunningOutOfMemory*", "--gtest_also_run_disabled_tests", **stand_in(memory=1 << 26))


def test_a_capture_that_the_user_spoils():
    passed("*WaitsInACapture*", "--gtest_also_run_disabled_tests", **stand_in(bad_captures=1))


@needs_stand_in
def test_a_bad_function_handle():
    assert "SKIPPED" not in passed("*CannotListIts*", **stand_in(fail="cuFuncGetParamInfo:1:400"))


def test_a_sticky_error():
    passed("*AStickyError*", "--gtest_also_run_disabled_tests")


@needs_stand_in
@pytest.mark.parametrize(
    ("env", "message"),
    [
        (stand_in(devices=0), "the driver finds none"),
        (stand_in(driver_version=12020), "the driver is for CUDA 12.2"),
        (stand_in(arch=61), "Sennit needs sm_70"),
        ({"SENNIT_GPU": 8}, "the GPUs are 0 to 7"),
        (stand_in(driver_version=12080), "finds no libnvrtc.so.12"),
    ],
)
def test_a_gpu_that_will_not_do_is_an_error(env, message):
    for command in (["info"], ["solve", "--problem", "poisson3d:4"]):
        result = run("sennit", *command, env=GPU | env)
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr


def test_a_missing_driver_is_an_error_and_not_the_cpu(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("no library")
    result = run("example_normalise", env=GPU | first_on_library_path(tmp_path))
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert "SENNIT_BACKEND=cuda, but there is no GPU to use" in result.stderr


@pytest.mark.parametrize("fault", ["", "gpu-traps"])
def test_the_tuner_tries_its_knobs_and_a_sticky_error_costs_one_worker(site, fault):
    env = GPU | first_on_library_path(site.lib) | {"FAULT": fault, "FAULT_ON": "k0.items=4"}
    report = site.probe("tune", 60, **env, FAVOURITE="k0.block=128")
    assert (report["finished"], report["wrong"], report["other"]) == (1, 0, 0)
    assert "k0.block=128" in report["config"]
    assert (report["crashed"] > 0) == bool(fault)
    tried = " ".join(row["config"] for row in log_of(report))
    assert all(f"k0.{knob}=" in tried for knob in ("block", "items", "trigger"))


def test_info_names_the_gpu():
    assert "NVRTC" in report_of("info", env=GPU)["gpu"]


def test_a_solve_gives_the_cpus_bits_in_one_launch(tmp_path):
    counted = stand_in(counts=tmp_path / "counts.json")
    reports = [
        report_of("solve", "--problem", "poisson3d:7", "--output", tmp_path / name, env=env)
        for name, env in (("cpu", {}), ("gpu", GPU | counted))
    ]
    assert reports[0]["iterations"] == reports[1]["iterations"] > 5
    assert (tmp_path / "cpu").read_text() == (tmp_path / "gpu").read_text()
    if (tmp_path / "counts.json").exists():
        assert json.loads((tmp_path / "counts.json").read_text())["cuGraphLaunch"] == 1
