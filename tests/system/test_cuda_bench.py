"""`sennit bench` against hand-written CUDA, and the script that runs it on hardware."""

import json
import os
import subprocess

import pytest
from gpu import GPU, REAL, needs_cuda, needs_stand_in
from helpers import ROOT, output_of, report_of, run

WITH_BASELINES = "chain chain-kept launches maths stream triad heat cg-stencil cg-sparse"
WITHOUT = "histogram scatter-add nas-ep nas-cg nas-mg nas-is lennard-jones"


@needs_cuda
def test_every_baseline_gives_sennits_result():
    report = report_of("bench", "--size", "tiny", env=GPU)
    assert " ".join(row["name"] for row in report["rows"]) == WITH_BASELINES
    assert " ".join(report["left_out"]) == WITHOUT
    assert report["caveat"] is None if REAL else "mean nothing" in report["caveat"]
    for row in report["rows"]:
        assert row["same_result"], row["name"]
        assert min(row[f"{way}_seconds"] for way in ["loops", "graph", "hand", "sennit"]) > 0
        assert "meets_target" not in row


@needs_cuda
def test_simulations_give_the_result_of_openmp():
    names = ["apps"] if REAL else ["boltzmann", "multigrid"]
    rows = report_of("bench", *names, "--size", "tiny", env=GPU)["rows"]
    assert len(rows) >= len(names)
    for row in rows:
        assert row["same_result"], row["name"]
        assert min(row["graph_seconds"], row["sennit_seconds"]) > 0
        assert row["hand_seconds"] is None


@needs_cuda
def test_the_table_names_the_gpu():
    gpu = report_of("info", env=GPU)["gpu"]
    table = output_of("sennit", "bench", "triad", "--size", "tiny", env=GPU)
    assert table.startswith(gpu)
    assert ("the times mean nothing" in table) != REAL


@needs_stand_in
def test_timed_runs_move_no_arrays(tmp_path):
    file = tmp_path / "counts.json"
    report_of("bench", "chain", "--size", "2^10", env=GPU | {"STAND_IN_COUNTS": file})
    counts = json.loads(file.read_text())
    inputs = 2 * 8 * 2**10
    # Each of five versions is given its inputs once, and Sennit's again after its result is read.
    assert counts["bytes_to_device"] < 7 * inputs
    assert counts["bytes_to_host"] < 2 * inputs


@needs_cuda
@pytest.mark.parametrize(
    "args", [["chain", "nas-cg"], ["--size", "W"], ["nas-ep", "--tuned"], ["shapes"]]
)
def test_a_workload_with_no_baseline_is_refused(args):
    result = run("sennit", "bench", *args, env=GPU)
    assert (result.returncode, result.stdout) == (2, "")
    assert "has no CUDA baseline" in result.stderr


def test_the_script_says_when_there_is_no_gpu(tmp_path):
    result = subprocess.run(
        [ROOT / "scripts/test-gpu"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OUT": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert "no GPU" in result.stderr
