"""Records, SENNIT_TUNE, many ranks, and the command."""

import contextlib
import json
import os
import pty
import shutil
from pathlib import Path

import pytest
from helpers import BUILD, report_of, run
from jobs import launcher_of, start
from tuning import FAVOURITE, log_of


def test_a_stored_result_is_used_unless_tuning_is_off(site):
    assert site.probe("launch-often")["config"] == ""
    assert site.records() == []
    site.probe("tune")
    stored = site.probe("launch")
    assert f"stored config: {FAVOURITE}" in stored["stderr"]
    assert site.probe("launch", SENNIT_TUNE="off")["config"] == ""


def test_only_the_same_size_class_threads_and_vectors_match(site):
    site.probe("tune")
    assert site.probe("launch", 0, 900)["config"] == FAVOURITE
    assert site.probe("launch", 0, 3000)["config"] == ""
    assert site.probe("launch", SENNIT_THREADS=3)["config"] == ""
    if report_of("info")["vector_bits"] > 128:
        assert site.probe("launch", SENNIT_VECTOR_BITS=128)["config"] == ""
    started = [row for row in log_of(site.probe("tune", 60, 3000)) if row["event"] == "started"]
    assert started[1]["config"] == FAVOURITE


@pytest.mark.parametrize("mode", ["launch-often", "call-often"])
def test_hot_work_is_tuned_once(site, mode):
    site.probe("launch", SENNIT_TUNE="quick")
    assert site.records() == []
    report = site.probe(mode, SENNIT_TUNE="quick")
    assert (f"tuned config: {FAVOURITE}" in report["stderr"]) == (mode == "launch-often")
    (record,) = site.records()
    assert json.loads(record.read_text())["result"]["config"] == FAVOURITE
    site.worker.unlink()
    assert "not tuned" not in site.probe(mode, SENNIT_TUNE="quick")["stderr"]
    assert "not tuned" in site.probe(mode, SENNIT_TUNE="full")["stderr"]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda _: "", "it is empty"),
        (lambda text: text[:100], "cut short"),
        (lambda text: text.replace("lanes=2", "lanes=4"), "checksum"),
        (lambda text: text.replace("{", "z", 1), "not JSON"),
        (lambda text: text.replace('"checksum"', '"x"'), "malformed"),
        (lambda _: "[" * 100000, "nested too deeply"),
    ],
)
def test_a_damaged_record_is_a_miss_with_a_reason(site, damage, reason):
    site.probe("tune")
    (record,) = site.records()
    record.write_text(damage(record.read_text()))
    report = site.probe("launch")
    assert (report["config"], reason in report["stderr"]) == ("", True)
    assert reason in site.command("list").stdout
    site.probe("tune")
    assert site.probe("launch")["config"] == FAVOURITE


def test_a_later_releases_record_is_left_alone(site):
    site.probe("tune")
    (record,) = site.records()
    later = record.read_text().replace('"version": 1', '"version": 2')
    record.write_text(later)
    assert "version 2 of the format" in site.probe("launch")["stderr"]
    assert site.probe("tune")["config"] == FAVOURITE
    assert record.read_text() == later


def test_a_stored_winner_that_crashes_is_dropped_and_no_effort_is_lost(site):
    site.probe("launch-often", SENNIT_TUNE="full", SENNIT_THREADS=1)
    site.probe("tune", "inf", SENNIT_THREADS=1)
    assert json.loads(site.records()[0].read_text())["result"]["effort"] == "full"
    site.probe("tune", FAULT="segfault", SENNIT_THREADS=1)
    assert site.probe("launch", SENNIT_THREADS=1)["config"] == ""


def test_version_1_still_opens(site):
    sample = Path(__file__).with_name("tuning_records_v1.json")
    assert site.command("import", sample).stdout == "imported 2 records\n"
    by_name = lambda text: sorted(json.loads(text)["records"], key=lambda record: record["name"])  # noqa: E731
    assert by_name(site.command("export").stdout) == by_name(sample.read_text())
    listed = by_name(site.command("list", "--json").stdout)
    assert [each["name"] for each in listed] == ["double", "q = A p, p.q, x += alpha p, ..."]
    assert "q = A p" in site.command("list").stdout


def test_a_programs_key_is_the_same_in_every_release(site):
    """If this fails, users' records are no longer found: say so in CHANGELOG.md.

    The loop has no multiply-add, so its key is the same on a CPU with no FMA.
    """
    site.probe("tune")
    (record,) = site.records()
    assert json.loads(record.read_text())["graph"] == "ca40355fd1e94bab"


def test_export_clear_and_import(site, tmp_path):
    site.probe("tune")
    (listed,) = json.loads(site.command("list", "--json").stdout)["records"]
    assert (listed["name"], listed["config"], listed["threads"]) == ("double", FAVOURITE, 2)
    path = tmp_path / "records.json"
    assert site.command("export", path).returncode == 0
    assert site.command("clear").stdout == "removed 1 record\n"
    assert list(site.cache.glob("tuning/*")) == []
    (tmp_path / "bad.json").write_text(path.read_text().replace("double", "triple"))
    assert site.command("import", tmp_path / "bad.json").returncode == 2
    assert site.probe("launch")["config"] == ""
    path.write_text("\ufeff" + json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert site.command("import", path).returncode == 0
    assert site.probe("launch")["config"] == FAVOURITE


def test_many_processes_fill_one_cold_cache_while_it_is_emptied(site):
    programs = [site.start("tune", 200, SENNIT_THREADS=1) for _ in range(16)]
    while sum(program.poll() is None for program in programs) > 8:
        for path in list(site.cache.rglob("*.*")):
            with contextlib.suppress(OSError):
                path.unlink()
        with contextlib.suppress(Exception):
            programs[0].wait(0.2)
    for program in programs:
        assert json.loads(program.communicate()[0])["right"]
    site.probe("tune", SENNIT_THREADS=1)
    assert site.probe("launch", SENNIT_THREADS=1)["config"] == FAVOURITE


def test_a_killed_writer_leaves_nothing_in_the_way(site):
    site.probe("tune")
    (record,) = site.records()
    record.with_suffix(".json.k1LLed").write_text(record.read_text()[:50])
    assert site.probe("tune")["config"] == FAVOURITE
    assert site.command("clear").stdout == "removed 1 record\n"


@pytest.mark.parametrize("where", ["under-a-file", "nowhere"])
def test_without_a_cache_results_last_for_the_process(site, where):
    env = {"SENNIT_CACHE_DIR": site.worker / "cache"}
    if where == "nowhere":
        env = {"SENNIT_CACHE_DIR": "", "HOME": "", "XDG_CACHE_HOME": ""}
    report = site.probe("tune", **env)
    assert (report["config"], report["stderr"].count("\n")) == (FAVOURITE, 1)
    assert "last only as long as this process" in report["stderr"]


def test_code_that_others_could_write_is_not_loaded(site):
    site.probe("launch")
    kernels = list(site.cache.glob("*.sennit-kernel"))
    for kernel in kernels:
        kernel.chmod(0o666)
    site.probe("launch")
    assert [kernel.stat().st_mode & 0o77 for kernel in kernels] == [0] * len(kernels) != []


def test_a_terminal_shows_progress(site):
    ours, theirs = pty.openpty()
    with site.start("tune", stderr=theirs, FAULT="slow-start", SENNIT_THREADS=1) as program:
        program.communicate()
    os.set_blocking(ours, False)
    assert "tried, best" in os.read(ours, 65536).decode()


def on_ranks(site, mode, *settings, transport="auto"):
    command = [launcher_of("openmpi")]
    for extra in settings:
        assignments = [f"{name}={value}" for name, value in (site.env | extra).items()]
        command += ["-n", 1, "env", *assignments, BUILD / "bin/tune_probe", mode, 20, 100000, ":"]
    result = start(command[:-1], env={"SENNIT_TRANSPORT": transport})
    reports = [json.loads(line) for line in result.stdout.replace("}{", "}\n{").split("\n") if line]
    assert [report["right"] for report in reports] == [1] * len(settings), result.stderr
    return reports


@pytest.mark.parametrize("transport", ["auto", "mpi"])
def test_ranks_adopt_one_choice(site, transport):
    reports = on_ranks(site, "ranks", {}, {}, {}, transport=transport)
    assert len({report["config"] for report in reports}) == 1
    assert FAVOURITE in reports[0]["config"]
    assert any(row["config"] == "c0.algorithm=doubling" for row in log_of(reports[0]))
    stored = on_ranks(site, "ranks-stored", {}, {}, {"SENNIT_TUNE": "off"}, transport=transport)
    assert {report["config"] for report in stored} == {reports[0]["config"], ""}


def test_the_slowest_rank_decides(site):
    reports = on_ranks(site, "ranks", {}, {"FAVOURITE": ""})
    assert [(report["finished"], "k0" in report["config"]) for report in reports] == [
        (1, False)
    ] * 2


def test_a_rank_with_no_worker_holds_up_nobody(site, tmp_path):
    broken = shutil.copytree(site.lib, tmp_path / "broken", symlinks=True)
    (broken / site.worker.name).unlink()
    reports = on_ranks(site, "ranks", {}, {"LD_LIBRARY_PATH": broken})
    assert [(report["finished"], report["config"]) for report in reports] == [(0, "")] * 2


def test_the_command_tunes_what_solve_runs(site, tmp_path):
    env = {"SENNIT_CACHE_DIR": site.cache}
    arguments = ["--problem", "poisson3d:8"]
    (row,) = report_of("tune", *arguments, "--budget", 3, "--log", tmp_path / "log", env=env)[
        "rows"
    ]
    assert (row["finished"], sum(row["failures"].values())) == (True, 0)
    assert sum(entry["event"] == "timed" for entry in log_of(row)) == row["tried"] + 1
    site.records()[0].write_text("")
    assert "not using the record" in report_of("solve", *arguments, "--explain", env=env)["explain"]


def test_a_tuned_benchmark(site):
    arguments = ["bench", "chain", "--size", "2^10", "--tuned", "--budget", 3, "--random", 0.2]
    (row,) = report_of(*arguments, env={"SENNIT_CACHE_DIR": site.cache})["rows"]
    assert row["same_result"]
    assert min(row["gain"], row["tried"], row["random_seconds"]) > 0


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["nonsense"],
        ["absent.mtx"],
        ["chain", "--budget", "-1"],
        ["chain", "--budget", "nan"],
        ["chain", "--size", "7"],
        ["chain", "--size", "2^10", "--log", "/absent/log.csv"],
        ["import"],
        ["import", "/absent"],
        ["clear", "all"],
    ],
)
def test_bad_usage(site, args):
    result = run("sennit", "tune", *args, env=site.env)
    assert (result.returncode, result.stdout, result.stderr != "") == (2, "", True)
