"""Whatever a candidate, a worker or the program's own process does, the program is unhurt."""

import json
import os
import signal
import time

import pytest
from helpers import SANITISED
from tuning import FAVOURITE, log_of, wait_until

CAUSES = ["crashed", "hung", "out_of_memory", "wrong", "other"]


def causes_in(report):
    return [cause for cause in CAUSES if report[cause] > 0]


@pytest.mark.parametrize(
    ("fault", "cause", "detail"),
    [
        ("segfault", "crashed", "SIGSEGV"),
        ("late-segfault", "crashed", "SIGSEGV"),
        ("writes-input", "crashed", "SIGSEGV"),
        ("no-memory", "out_of_memory", "an allocation failed"),
        ("killed", "out_of_memory", "killed"),
        ("nan", "wrong", "not the default's"),
        ("skipped-tail", "wrong", "not the default's"),
        ("no-writes", "wrong", "not the default's"),
        ("stray-write", "wrong", "outside a buffer"),
        ("compiler-throws", "other", "no such instruction"),
        ("junk", "other", "junk"),
    ],
)
def test_a_fast_candidate_that_fails_never_wins(site, fault, cause, detail):
    report = site.probe("tune", FAULT=fault, FAULT_ON=FAVOURITE)
    assert (report["finished"], report["config"], causes_in(report)) == (1, "", [cause])
    log = log_of(report)
    assert any(row["config"] == FAVOURITE and detail in row["detail"] for row in log)
    barred = json.loads(site.records()[0].read_text())["barred"]
    assert (FAVOURITE in barred) == (cause in ("crashed", "wrong"))
    assert (site.probe("tune")["config"] == FAVOURITE) == (FAVOURITE not in barred)


@pytest.mark.parametrize("fault", ["loops", "compiler-hangs", "half-a-reply"])
def test_a_hang_costs_that_candidate_alone(site, fault):
    report = site.probe("tune", 8, FAULT=fault, FAULT_ON="k0.lanes=2 k0.streaming=1")
    assert (report["config"], causes_in(report)) == (FAVOURITE, ["hung"])


@pytest.mark.skipif(SANITISED, reason="a sanitizer's shadow takes yet more")
def test_a_memory_hog_is_stopped(site):
    with site.start("handler", 120, FAULT="hog", FAULT_ON=FAVOURITE) as program:
        logs = lambda: "".join(path.read_text() for path in site.cache.glob("tuning/*.csv"))  # noqa: E731
        was_stopped = wait_until(lambda: "out of memory" in logs())
        program.send_signal(signal.SIGINT)
        program.communicate()
    assert was_stopped


@pytest.mark.parametrize("fault", ["slow-start", "compiler-floods"])
def test_what_is_no_failure(site, fault):
    report = site.probe("tune", FAULT=fault, FAULT_ON=FAVOURITE, SENNIT_THREADS=1)
    assert (report["config"], causes_in(report), report["stderr"]) == (FAVOURITE, [], "")


def test_a_freak_time_is_retimed(site):
    report = site.probe("tune", FAULT="freak", FAULT_ON=FAVOURITE, FAVOURITE="", SENNIT_THREADS=1)
    ratios = {(row["event"], row["config"]): row["ratio"] for row in log_of(report)}
    assert float(ratios["timed", FAVOURITE]) < 0.1
    assert (report["finished"], report["config"]) == (1, "")


@pytest.mark.parametrize(
    ("budget", "fault", "warning"),
    [
        (60, "segfault", "every candidate failed ("),
        (0, "", "the budget is 0"),
        (60, "missing", "sennit-tune-worker cannot be started: No such file"),
        (60, "not-a-worker", "a worker did not start"),
    ],
)
def test_the_untuned_config_runs_after_one_warning(site, budget, fault, warning):
    if fault == "missing":
        site.worker.unlink()
    if fault == "not-a-worker":
        site.worker.write_text("#!/bin/sh\nexit 3\n")
    report = site.probe("tune", budget, FAULT=fault)
    assert (report["finished"], report["config"], report["stderr"].count("\n")) == (0, "", 1)
    assert warning in report["stderr"]
    assert (f"{report['crashed']} crashed" in report["stderr"]) == (fault == "segfault")


@pytest.mark.parametrize("fault", ["compiler-hangs", "loops"])
@pytest.mark.parametrize(
    ("mode", "number", "status"),
    [("tune", signal.SIGKILL, -9), ("tune", signal.SIGINT, -2), ("handler", signal.SIGINT, 130)],
)
def test_workers_and_their_children_end_with_the_program(site, fault, mode, number, status):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # it may be ignored here
    with site.start(mode, FAULT=fault, FAULT_ON=FAVOURITE) as program:
        signal.signal(signal.SIGINT, previous)
        assert wait_until(site.hung.exists)
        assert len(site.workers()) >= 2
        sent = time.monotonic()
        os.killpg(program.pid, number)  # as a terminal does
        assert program.wait(10) == status
    assert wait_until(lambda: not site.workers(), sent + 10 - time.monotonic())
    assert all(json.loads(path.read_text())["result"] is None for path in site.records())
    assert site.probe("tune")["config"] == FAVOURITE


def test_an_interrupted_search_resumes(site):
    with site.start("handler", FAULT="compiler-hangs", FAULT_ON=f"{FAVOURITE} ") as program:
        assert wait_until(site.hung.exists)
        program.send_signal(signal.SIGINT)
        program.communicate()
    timed = {row["config"] for row in json.loads(site.records()[0].read_text())["unfinished"]}
    assert FAVOURITE in timed
    report = site.probe("tune")
    again = [row["config"] for row in log_of(report) if row["event"] == "timed" and row["config"]]
    assert (report["config"], len(again)) == (FAVOURITE, len(set(again)))
    assert timed < set(again)


@pytest.mark.parametrize("fault", ["", "segfault", "breaks-pipe"])
def test_a_host_that_ignores_sigchld_and_has_no_stdin(site, fault):
    report = site.probe("odd-host", FAULT=fault, FAULT_ON="lanes=1")
    assert (report["config"], causes_in(report)) == (FAVOURITE, ["crashed"] if fault else [])
    assert any(row["detail"] == "SIGSEGV" for row in log_of(report)) == (fault == "segfault")


@pytest.mark.skipif(SANITISED, reason="a sanitizer cannot follow a main thread that has ended")
def test_workers_outlive_a_thread_of_the_program(site):
    report = site.probe("on-thread")
    assert (report["config"], causes_in(report)) == (FAVOURITE, [])


def test_a_worker_has_no_launchers_variables_or_descriptors(site, tmp_path):
    site.probe("tune", ENVIRONMENT_FILE=tmp_path / "seen", OMPI_COMM_WORLD_RANK=0, PMI_RANK=0)
    assert (tmp_path / "seen").read_text() == "|-1"
