"""The tests that suit any backend, on the CUDA one. FIRST_SEED and GPU_SEEDS choose programs."""

import os

import pytest
from gpu import GPU, REAL, needs_cuda
from helpers import output_of

pytestmark = needs_cuda

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
SEEDS = int(os.environ.get("GPU_SEEDS", "18" if REAL else "8"))
LIMIT = 100 + 2 * SEEDS if REAL else 600 + 10 * SEEDS  # seconds
SHARDS = 16 if REAL else 1  # a machine with a GPU has the cores to compile for them at once
REFERENCE = {"SENNIT_BACKEND": "reference"}
# A real GPU has a maths library of its own, which the stand-in replaces by the CPU's.
LOOP_BY_LOOP = GPU | {"SENNIT_FUSE": 0, "SENNIT_PIPELINE": 0}


def digests(*args, env):
    lines = output_of("digests", *args, env=env, timeout=LIMIT).splitlines()
    return {name: digest for name, digest, *_ in map(str.split, lines)}


def differences(expected, actual):
    assert len(actual) == len(expected) > 0
    return [name for name in expected if expected[name] != actual[name]]


@pytest.mark.parametrize("shard", range(SHARDS))
def test_the_public_api(shard):
    left_out = "-Checked.*:Tuning.*" + (":Maths/?.*Ulp*:Maths/?.*CLibrary" if REAL else ":Large.*")
    env = GPU | {"GTEST_TOTAL_SHARDS": SHARDS, "GTEST_SHARD_INDEX": shard}
    output_of("api_tests", "--gtest_brief=1", f"--gtest_filter={left_out}", env=env, timeout=LIMIT)


@pytest.mark.parametrize("part", range(4 if REAL else 1))
@pytest.mark.parametrize(
    ("kind", "count", "architecture"),
    [("programs", SEEDS, 100), ("stencils", SEEDS // 2, 80), ("simulations", SEEDS // 3, 90)],
)
def test_random_programs(kind, count, architecture, part):
    args = (kind, FIRST_SEED + part * count, count)
    expected = digests(*args, env=LOOP_BY_LOOP if REAL else REFERENCE)
    assert differences(expected, digests(*args, env=GPU | {"STAND_IN_ARCH": architecture})) == []


def test_every_operation():
    different = differences(digests("operations", env=REFERENCE), digests("operations", env=GPU))
    assert [name for name in different if not (REAL and name.startswith("maths/"))] == []
