"""Every setting gives the reference backend's bits. FIRST_SEED and SEEDS choose other programs."""

import functools
import os
import platform
import re

import pytest
from helpers import output_of, report_of

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
SEEDS = int(os.environ.get("SEEDS", "60"))
OLDER_CPUS = ["x86-64", "x86-64-v2", "sandybridge", "x86-64-v3"] * (platform.machine() == "x86_64")
NARROWER = [{"vector_bits": 128}, {"vector_bits": 256}, *({"cpu": cpu} for cpu in OLDER_CPUS)]


def table(*args, **settings):
    env = {f"SENNIT_{name.upper()}": value for name, value in settings.items()}
    lines = output_of("digests", *args, env=env, timeout=None).splitlines()
    return {name: rest for name, *rest in map(str.split, lines)}


@functools.cache
def reference(*args, cpu=""):
    """Contraction and the maths functions depend on whether the CPU has FMA."""
    return table(*args, backend="reference", cpu=cpu)


def assert_same_bits(*args, **settings):
    expected, actual = reference(*args, cpu=settings.get("cpu", "")), table(*args, **settings)
    assert len(actual) == len(expected) > 0
    assert [name for name in expected if expected[name][0] != actual[name][0]] == []
    return actual


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_random_programs(threads):
    def counts(fuse):
        results = assert_same_bits("programs", FIRST_SEED, SEEDS, fuse=fuse, threads=threads)
        return [sum(int(row[k]) for row in results.values()) for k in (1, 2, 3)]

    loops, unfused, removed = counts(fuse=0)
    assert removed == 0
    assert loops <= unfused < 1.1 * loops  # a few have inspectors
    _, fused, removed = counts(fuse=1)
    assert fused < 0.7 * unfused
    assert removed > SEEDS / 4


@pytest.mark.parametrize("kind", ["programs", "stencils", "simulations", "collisions"])
@pytest.mark.parametrize("target", NARROWER, ids=str)
def test_random_work_on_narrower_vectors_and_older_cpus(target, kind):
    first = FIRST_SEED + SEEDS * (1 + NARROWER.index(target))
    assert_same_bits(kind, first, SEEDS // 5, **target)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_random_stencil_chains(threads):
    results = assert_same_bits("stencils", FIRST_SEED, SEEDS, threads=threads)
    assert sum(int(row[4]) > 0 for row in results.values()) > 0.8 * SEEDS


@pytest.mark.parametrize("threads", [1, 3])
def test_random_simulations(threads):
    results = assert_same_bits("simulations", FIRST_SEED, SEEDS, threads=threads)
    # Each stands for an optimisation, as tests/random/main.cpp has it. Other seeds may miss one.
    for letter in "ixnwrpgu" if FIRST_SEED == 0 else "":
        assert sum(letter in row[5] for row in results.values()) >= SEEDS // 20, letter


@pytest.mark.parametrize(
    "settings",
    [
        {"threads": 1, "fuse": 0},
        {"threads": 2},
        {"threads": 5, "check_bounds": 0, "vector_bits": 256},
    ],
    ids=str,
)
def test_random_colliding_loops(settings):
    assert_same_bits("collisions", FIRST_SEED, SEEDS // 2, **settings)


def test_checking_finds_no_fault_in_correct_programs():
    assert_same_bits("programs", FIRST_SEED, SEEDS, check=1)
    assert_same_bits("stencils", FIRST_SEED, SEEDS // 10, check=1)


def test_fast_maths_changes_only_maths_functions_and_alike_on_each_backend():
    fast = table("operations", fast_math=1)
    assert fast == table("operations", fast_math=1, backend="reference")
    changed = {name.split("/")[0] for name in fast if fast[name] != reference("operations")[name]}
    assert changed == {"maths"}


@pytest.mark.parametrize("target", [{"vector_bits": 512}, *NARROWER], ids=str)
def test_every_operation(target):
    assert_same_bits("operations", **target)


@pytest.mark.parametrize("cpu", OLDER_CPUS)
def test_code_for_an_older_cpu_has_no_newer_instruction(cpu, tmp_path):
    newer = {"x86-64-v3": r"%zmm|%k\d", "sandybridge": r"%zmm|\svfn?m"}.get(cpu, r"^\sv")
    output_of("example_heat", env={"SENNIT_CPU": cpu, "SENNIT_DUMP": tmp_path})
    code = "".join(path.read_text() for path in tmp_path.rglob("*.s"))
    assert "addpd" in code
    assert not re.findall(newer, code, re.M)
    assert report_of("info", env={"SENNIT_CPU": cpu})["cpu"] == cpu
