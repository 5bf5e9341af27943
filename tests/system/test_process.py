"""Settings, the code cache, and what shows only in a whole process."""

import os
import platform
import shutil

import pytest
from helpers import BUILD, SANITISED, needs_no_tsan, output_of, report_of, run
from jobs import require, start

CHANGING_TOTAL = sum(k * i + (1 if k < 30 else k) for k in range(1, 61) for i in range(50 + k))


def run_changing(cache):
    assert int(output_of("probe", "changing", env={"SENNIT_CACHE_DIR": cache})) == CHANGING_TOTAL


def entries(cache):
    return {path.name: path.stat().st_ino for path in cache.iterdir()}


@pytest.mark.parametrize("threads", [1, 5])
def test_a_replay_allocates_nothing(threads):
    assert output_of("probe", "replay", env={"SENNIT_THREADS": threads}) == "0\n"


@needs_no_tsan
@pytest.mark.parametrize(("ours", "usual", "team"), [(2, 2, 2), (3, 2, 2), (2, 3, 2), (2, 2, 3)])
def test_loops_between_openmp_loops(ours, usual, team):
    env = {"SENNIT_THREADS": ours, "OMP_NUM_THREADS": usual, "OMP_WAIT_POLICY": "active"}
    printed = output_of("openmp_probe", team, env=env)
    assert printed == "right 1, threads replaced 0, child's status 0\n"


def test_changing_sizes_and_numbers_cost_three_compiles_and_then_none(tmp_path):
    run_changing(tmp_path)
    compiled = entries(tmp_path)
    assert len(compiled) == 3
    run_changing(tmp_path)
    assert entries(tmp_path) == compiled


def test_a_varying_number_of_calls_costs_few_compiles(tmp_path):
    assert output_of("probe", "varying", env={"SENNIT_CACHE_DIR": tmp_path}) == "820\n"
    assert len(entries(tmp_path)) <= 8


def test_an_update_compiles_nothing(tmp_path):
    total = output_of("probe", "updating", env={"SENNIT_CACHE_DIR": tmp_path})
    assert (int(total), len(entries(tmp_path))) == (20 * 499501, 1)


def test_a_static_destructor_may_compile(tmp_path):
    for attempt in range(5):
        cold = {"SENNIT_CACHE_DIR": tmp_path / str(attempt)}
        assert output_of("probe", "exiting", env=cold) == "12\n"


def test_a_damaged_cache_is_rebuilt(tmp_path):
    run_changing(tmp_path)
    whole = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for damage, (path, data) in enumerate(whole.items()):
        path.write_bytes([b"", data[:100], data[:200] + b"\xff" * 64 + data[264:]][damage])
    run_changing(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == whole


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    run_changing(tmp_path / "file/cache")


@pytest.mark.skipif(SANITISED, reason="sanitizers use memory of their own")
def test_dropped_views_do_not_pile_up():
    assert int(output_of("probe", "dropping")) < 500


def test_a_forked_child_still_runs_loops():
    total = (1 << 18) * ((1 << 18) - 1) // 2
    env = {"ASAN_OPTIONS": "detect_leaks=0"}  # a child abandons the locks that it inherits
    assert output_of("probe", "forking", env=env).split() == [str(total)] * 2


def test_a_launch_in_flight_ends_before_the_process():
    assert output_of("probe", "leaving") == "landed\n"


def test_info_shows_the_settings_in_force():
    env = {"SENNIT_THREADS": 3, "SENNIT_FUSE": 0, "SENNIT_CACHE_DIR": "", "XDG_CACHE_HOME": "/xdg"}
    info = report_of("info", env=env)
    assert (info["threads"], info["fuse"], info["cache_dir"]) == (3, False, "/xdg/sennit")
    assert info["cpu"] in output_of("sennit", "info")


def test_threads_follow_affinity_and_the_ranks_share_but_not_openmp_binding():
    def pin():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    assert report_of("info", preexec_fn=pin)["threads"] == 1
    assert report_of("info", env={"OMPI_COMM_WORLD_LOCAL_SIZE": os.cpu_count()})["threads"] == 1
    assert report_of("info", env={"OMP_PROC_BIND": "true"}) == report_of("info")


@pytest.mark.parametrize(
    "setting",
    [
        "THREADS=0",
        "THREADS=2x",
        "BACKEND=gpu",
        "GPU=first",
        "FUSE=maybe",
        "VECTOR_BITS=100",
        "CPU=z80",
    ],
)
def test_a_bad_setting_is_named(setting):
    name, value = f"SENNIT_{setting}".split("=")
    result = run("sennit", "solve", "--problem", "poisson3d:2", env={name: value})
    assert result.returncode == 2
    assert f"{name}={value}" in result.stderr


@pytest.mark.parametrize("args", [[], ["nothing"], ["bench", "nothing"], ["info", "--nothing"]])
def test_bad_usage(args):
    result = run("sennit", *args)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


@pytest.mark.skipif(SANITISED, reason="OpenMP's runtime is not instrumented")
def test_every_other_shape_gives_what_its_loops_do():
    rows = report_of("bench", "shapes", "--rounds", 1)["rows"]
    assert len(rows) > 40
    assert [row["name"] for row in rows if not row["same_result"]] == []


@pytest.mark.skipif(SANITISED, reason="OpenMP's runtime is not instrumented")
def test_every_colliding_benchmark_gives_what_its_loops_do():
    rows = report_of("bench", "collisions", "--rounds", 1)["rows"]
    assert len(rows) > 5
    assert [row["name"] for row in rows if not row["same_result"]] == []


@pytest.mark.skipif(SANITISED, reason="OpenMP's runtime is not instrumented")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("size", "names"),
    [
        ("128x64", ["euler"]),
        ("100^2", ["hydro", "boltzmann"]),
        ("12^3", ["hexahedra"]),
        ("20x40^2", ["weather"]),
        ("128^2", ["multigrid"]),
    ],
)
def test_a_simulation_obeys_its_mathematics_and_agrees_each_way(size, names, threads):
    report = report_of(
        "bench", "apps", "--size", size, "--rounds", 1, env={"SENNIT_THREADS": threads}
    )
    assert [row["name"] for row in report["rows"] if row["same_result"]] == names


@pytest.mark.skipif(SANITISED, reason="OpenMP's runtime is not instrumented")
def test_every_benchmark_gives_the_same_result_each_way():
    rows = report_of("bench", "--rounds", 1)["rows"]
    assert len(rows) == 22
    for row in rows:
        assert row["same_result"], row["name"]
        assert min(row["loops_seconds"], row["sennit_seconds"]) > 0
    assert [row["hand_seconds"] is not None for row in rows] == [True] * 15 + [False] * 7
    assert [row["size"] for row in report_of("bench", "launches")["rows"]] == [256]


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="it needs CPUs 0 and 1")
@pytest.mark.parametrize(
    ("machine", "worker"), [("pack:2 [numa] core:1 pu:1", "1"), ("[numa] core:2 pu:1", "0 1")]
)
def test_a_worker_stays_on_its_numa_node_and_the_caller_is_left_alone(machine, worker):
    env = {"HWLOC_SYNTHETIC": machine, "SENNIT_THREADS": 2}
    printed = output_of(
        "probe", "placed", env=env, preexec_fn=lambda: os.sched_setaffinity(0, {0, 1})
    )
    assert [line.strip() for line in printed.splitlines()] == ["0 1", worker]


def test_kernels_with_atomics_on_different_memory_do_not_take_turns():
    assert output_of("probe", "counting", timeout=60) == "250\n"


@pytest.mark.skipif(SANITISED, reason="a sanitizer's memory is too large to emulate")
def test_freed_memory_is_noticed_where_the_system_lacks_process_vm_readv():
    emulator = shutil.which(f"qemu-{platform.machine()}")
    require(emulator, "there is no qemu-user")
    only = "--gtest_filter=HostState.WrappedMemoryThatTheBodyFrees"
    assert "[  PASSED  ] 1 test" in start([emulator, BUILD / "bin/api_tests", only]).stdout
