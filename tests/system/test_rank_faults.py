"""What goes wrong between ranks is an error on all of them, or the end of the job; never a hang."""

import os
import re

import pytest
from helpers import SANITISED
from jobs import job, output_of_job

SETTINGS = [("openmpi", "auto"), ("openmpi", "mpi"), ("mpich", "auto")]


def lines_of(ranks, scenario, mpi="openmpi", transport="auto", timeout=60, **env):
    env |= {"SENNIT_TRANSPORT": transport}
    printed = output_of_job(ranks, "rank_probe", scenario, mpi=mpi, env=env, timeout=timeout)
    return [line for line in printed.splitlines() if not line.startswith("[")]  # UCX's warnings


@pytest.mark.parametrize(("mpi", "transport"), SETTINGS)
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("sizes", r"collectives differ.*all_reduce of 9 double, sum \(rank_probe.cpp"),
        ("small-and-large", "collectives differ.*of 100000 double"),
        ("roots", "collectives differ.*8 double from rank 1"),
        ("graph-and-call", "collectives differ.*launch of a graph"),
        ("relaunch", "graphs differ.*rank 2 has all_reduce of 8 double"),
        ("loop", r"repeat_while \(rank_probe.cpp:\d+\), which it left after 3 passes"),
        ("loop-with-halo", "left after 3 passes"),
        ("halo-loop", "different passes"),
        ("halo-loop-and-more", "different passes"),
        ("skipped-call", "collectives differ.*could not make.*overrun"),
        ("skipped-launch", "collectives differ.*could not make.*overrun"),
        ("counts", "rank 2 failed.*the count for rank 0 is 100"),
        ("callback", "the disk is full"),
        ("no-memory", "out of memory"),
    ],
)
def test_every_rank_gets_the_cause(scenario, cause, mpi, transport):
    lines = lines_of(3, scenario, mpi, transport)
    assert [bool(re.search(f"^caught .*{cause}", line)) for line in lines] == [True] * 3, lines


def test_two_ranks_that_wait_for_each_other():
    for line in lines_of(2, "tags"):
        assert re.search("wait for each other: .*recv of 8 double from rank ., tag 2", line)


@pytest.mark.parametrize(("mpi", "transport"), SETTINGS)
def test_a_ring_of_waits_names_who_waits_for_whom(mpi, transport):
    lines = lines_of(5, "ring", mpi, transport)
    assert len(lines) == 5
    for line in lines:
        assert "5 ranks wait for each other" in line
        pairs = re.findall(r"rank (\d) waits for rank (\d) in recv", line)
        assert sorted(pairs) == [(str(k), str((k + 1) % 5)) for k in range(5)]


@pytest.mark.parametrize("transport", ["auto", "mpi"])
@pytest.mark.parametrize(
    ("scenario", "call"),
    [
        ("cycle-with-sum", "rank 0 waits for rank . in all_reduce"),
        ("cycle-with-graph", "rank 0 waits for rank . in .*graph"),
        ("cycle-with-loop-end", "rank 2 waits for rank 1 in the end of"),
    ],
)
def test_a_cycle_through_any_kind_of_wait(scenario, call, transport):
    lines = lines_of(3, scenario, transport=transport)
    assert [bool(re.search(f"wait for each other.*{call}", line)) for line in lines] == [True] * 3


def test_a_chain_of_waits_behind_a_slow_rank_is_no_error():
    assert lines_of(4, "slow-chain") == ["done"] * 4


@pytest.mark.parametrize(("mpi", "transport"), SETTINGS)
@pytest.mark.parametrize(("scenario", "cause"), [("returns", "joined"), ("never-sends", "sent")])
def test_a_rank_that_returns_early(scenario, cause, mpi, transport):
    lines = lines_of(3, scenario, mpi, transport)
    assert sum(f"rank 2 has ended, and never {cause}" in line for line in lines) == 2, lines


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("uncaught", "the disk is full"),
        ("killed", "Killed"),
        ("exits", "exited with status 3"),
        ("slow-launcher", "exited with status 3"),
        ("reads-input", "exited with status 3"),
    ],
)
def test_a_rank_that_dies_ends_the_job(scenario, cause, mpi):
    result = job(3, "rank_probe", scenario, mpi=mpi, timeout=60)
    assert result.returncode != 0
    assert cause in result.stdout + result.stderr


def test_a_timeout_names_the_step_the_peer_and_the_bytes():
    caught = next(line for line in lines_of(2, "stopped", SENNIT_TIMEOUT=2.5) if line != "done")
    assert "timed out after 2.5 s in recv of 8 double from rank 1, tag 7, 64 bytes (rank" in caught


@pytest.mark.parametrize("transport", ["auto", "mpi"])
def test_a_slow_rank_is_no_error_and_the_others_sleep(transport):
    lines = lines_of(8, "idle", transport=transport)
    assert lines.count("done") == 8
    for _, seconds, _, threads in (line.split() for line in lines if line != "done"):
        assert float(seconds) < 0.4
        assert int(threads) <= max(1, os.cpu_count() // 8)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_forked_child_is_refused_and_does_no_harm(mpi):
    assert lines_of(2, "fork", mpi) == ["done"] * 2


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_message_that_nobody_receives_is_a_warning(mpi):
    result = job(2, "rank_probe", "unreceived", mpi=mpi)
    assert (result.returncode, result.stdout.count("done")) == (0, 2)
    assert "rank 0 never received a message from rank 1" in result.stderr


def test_a_collective_has_finished_when_it_returns():
    tcp = {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_btl_tcp_if_include": "lo", "OMPI_MCA_pml": "ob1"}
    assert lines_of(2, "root-leaves", transport="mpi", **tcp) == ["done"] * 2


@pytest.mark.skipif(SANITISED, reason="a sanitizer holds on to freed memory")
@pytest.mark.parametrize("transport", ["auto", "mpi"])
def test_descriptors_and_memory_stay_flat(transport):
    grown = [line.split() for line in lines_of(2, "flat", transport=transport) if line != "done"]
    assert [(word, int(files), int(kib) < 4096) for word, files, kib in grown] == [
        ("grew", 0, True)
    ] * 2


@pytest.mark.skipif(
    SANITISED or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 12 << 30,
    reason="it needs 6 GiB",
)
def test_more_elements_than_an_int_counts():
    assert lines_of(2, "huge", timeout=300) == ["done"] * 2


def test_the_wrong_launcher():
    assert "they are of different MPIs" in job(2, "mpi_probe_openmpi", mpi="mpich").stdout
