"""Communicators between processes that no launcher has started."""

import contextlib
import multiprocessing
import os
import signal
import socket
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from apart import python

import sennit
from sennit import comm
from sennit.comm import Communicator


def attempt(results, index, work, *arguments):
    try:
        results.put((index, work(*arguments)))
    except sennit.Error as error:
        results.put((index, str(error)))


def in_processes(work, *calls, method="spawn", answers=None):
    """Each process calls `work(name, *call)`."""
    context, name = multiprocessing.get_context(method), str(uuid.uuid4())
    results = context.SimpleQueue()
    processes = [
        context.Process(target=attempt, args=(results, index, work, name, *call))
        for index, call in enumerate(calls)
    ]
    [process.start() for process in processes]
    [process.join(60) for process in processes]
    assert all(process.exitcode is not None for process in processes)
    found = dict(results.get() for _ in range(answers or len(calls)))
    return [found.get(index) for index in range(len(calls))]


def smooth(name, rank, size):
    ranks = Communicator.connect(name, rank, size)
    grid = comm.Grid(ranks, (30,), periodic=(True,))
    u = np.zeros(grid.view_shape)
    u[1:-1] = np.arange(30.0)[grid.offset[0] + 1 :][: len(u) - 2] ** 2

    @sennit.graph
    def step(u):
        comm.exchange_halo(grid, u)
        u[1:-1] = (u[:-2] + u[2:]) / 2
        return comm.all_reduce(ranks, u[1:-1].max(), sennit.Max)

    again = Communicator.connect(name, size - 1 - rank, size)
    assert comm.broadcast(again, rank, 0).get() == size - 1
    return [float(step(u)) for _ in range(4)], "libmpi" in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_graph_with_halos(method):
    u, wanted = np.arange(30.0) ** 2, []
    for _ in range(4):
        u = (np.roll(u, 1) + np.roll(u, -1)) / 2
        wanted.append(u.max())
    assert in_processes(smooth, (0, 3), (1, 3), (2, 3), method=method) == [(wanted, False)] * 3


def send_and_end(name, rank):
    ranks, sizes = Communicator.connect(name, rank, 2), [3, 9_000_000, 5, 70_000, 70_000]
    for tag, size in enumerate(sizes if rank == 0 else []):
        comm.send(ranks, np.arange(size), 1, tag)
    time.sleep(rank / 2)
    for tag, size in reversed([*enumerate(sizes if rank == 1 else [])]):
        comm.recv(ranks, got := np.zeros(size, int), 0, tag)
        assert (got == np.arange(size)).all()
    return rank and comm.recv(ranks, np.zeros(1), 0)


def test_messages_outlive_their_sender():
    assert "rank 0 has ended, and never sent" in in_processes(send_and_end, (0,), (1,))[1]


def die(name, rank):
    ranks = Communicator.connect(name, rank, 3)
    comm.barrier(ranks)
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return comm.all_reduce(ranks, np.ones(50000))


def test_a_rank_that_dies_gives_the_others_an_error():
    first, _, last = in_processes(die, (0,), (1,), (2,), answers=2)
    assert "rank 1 has ended" in first
    assert "rank 1 has ended" in last


def connect(name, rank, size):
    return Communicator.connect(name, rank, size).size


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([(0, 2), (1, 3)], "rank 0 says that there are 2 ranks, but rank 1 says 3"),
        ([(0, 3), (1, 3), (1, 3)], "two processes say that they are rank 1"),
        ([(2, 2)], "the rank is 2, but the ranks are 0 to 1"),
        ([(0, 0)], "the size must be from 1"),
    ],
)
def test_ranks_that_do_not_add_up(calls, words):
    assert all(words in result for result in in_processes(connect, *calls))


def test_a_rank_that_never_comes():
    program = "import sennit; sennit.comm.Communicator.connect('alone', 0, 2)"
    result = python("-c", program, env={"SENNIT_TIMEOUT": 0.2})
    assert "timed out after 0.2 s waiting for rank 1" in result.stderr


def fork_a_worker(name, rank):
    ranks = Communicator.connect(name, rank, 2)
    if (child := os.fork()) == 0:
        with pytest.raises(sennit.Error, match="forked child"):
            comm.barrier(ranks)
        os._exit(comm.all_reduce(Communicator.connect(name + "2", rank, 2), 21).get())
    return comm.all_reduce(ranks, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])).get()


def test_a_forked_child_may_make_its_own_but_not_use_its_parents():
    assert in_processes(fork_a_worker, (0,), (1,)) == [84, 84]


def join_or_intrude(name, rank):
    """Rank 1 first calls its own rank 0's socket as another user."""
    note = Path(tempfile.gettempdir(), name)
    if rank == 0:
        note.symlink_to(f"/proc/{os.getpid()}/fd")
        return connect(name, 0, 2)
    address = None
    while not address:
        with contextlib.suppress(FileNotFoundError):
            inodes = {os.readlink(link).strip("socket:[]") for link in note.iterdir()}
            rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
            listens = [row for row in rows if row[6] in inodes and row[3] == "00010000"]
            address = listens[0][7] if listens else None
    note.unlink()
    os.seteuid(65534)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as intruder:
        intruder.connect("\0" + address[1:])
        answer = intruder.recv(1000)
    os.seteuid(0)
    return answer, connect(name, 1, 2)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_cannot_join():
    assert in_processes(join_or_intrude, (0,), (1,)) == [2, (b"", 2)]


def test_torchrun_on_several_nodes_is_refused():
    env = {"TORCHELASTIC_RUN_ID": "a", "RANK": 0, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2}
    result = python("-c", "import sennit; sennit.comm.Communicator.world()", env=env)
    assert "torchrun started 4 ranks, but only 2 on this node" in result.stderr
