"""sennit.comm: its calls on several ranks, mpi4py beside it, and how a job ends."""

import importlib.util
import textwrap

import pytest
from apart import GPU, ROOT, assert_cases_pass, gpu_count, needs_cuda, output_of, python

needs_mpi4py = pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="no mpi4py")

PRELUDE = """
import sys, numpy as np, pytest, sennit
from sennit.comm import *
"""
MPI4PY = "from mpi4py import MPI\n"


def script(text, first="", **options):
    return python("-c", first + PRELUDE + textwrap.dedent(text), **options)


def assert_succeeds(text, first="", **options):
    result = script(text, first, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout


@pytest.mark.parametrize(("ranks", "transport"), [(None, "auto"), (2, "mpi"), (3, "auto")])
def test_calls(ranks, transport):
    assert_cases_pass("comm_cases.py", ranks=ranks, env={"SENNIT_TRANSPORT": transport})


@needs_cuda
def test_calls_on_gpus():
    if gpu_count() < 2:
        pytest.skip("it needs 2 GPUs")
    assert_cases_pass("comm_cases.py", "-k", "in_graph or different_times", ranks=2, env=GPU)


def test_the_example_gives_the_bits_of_its_twin_in_cpp():
    result = python(ROOT / "examples/heat_on_ranks.py", ranks=3)
    assert result.stdout == output_of("example_heat_on_ranks"), result.stderr


def test_nothing_loads_until_it_is_named_and_one_rank_needs_no_mpi():
    text = """
        import sys, sennit
        loaded = lambda name: name in open("/proc/self/maps").read()
        assert not {"sennit.comm", "sennit.cuda", "sennit.collective"} & sys.modules.keys()
        assert not loaded("sennit/_comm") and not hasattr(sennit, "absent")
        assert sennit.comm.Communicator.world().size == 1
        assert sennit.cuda.Kernel and sennit.collective.Plan
        assert not loaded("libmpi") and not loaded("libcuda") and "mpi4py" not in sys.modules
    """
    result = python("-c", textwrap.dedent(text))
    assert (result.returncode, result.stderr) == (0, "")


@needs_mpi4py
def test_communicators_of_mpi4py():
    text = """
        everyone, rank = MPI.COMM_WORLD, MPI.COMM_WORLD.rank
        half = everyone.Split(rank % 2, -rank)
        assert Communicator(everyone) is Communicator.world()
        assert (Communicator(half).rank, Communicator(half).size) == (half.rank, half.size)
        assert Grid(half, 8).ranks == (half.size,)

        by_argument = sennit.graph(lambda ranks: all_reduce(ranks, rank + 1))
        by_global = sennit.graph(lambda: all_reduce(chosen, rank + 1))
        for chosen in (everyone, half, MPI.COMM_SELF, half, everyone):
            assert by_argument(chosen).get() == by_global().get() == chosen.allreduce(rank + 1)

        ours, size = Communicator(half), half.size
        half.Free()
        assert all_reduce(ours, 1).get() == size
        with pytest.raises(sennit.Error, match="MPI_COMM_NULL"):
            barrier(half)

        shared = Communicator.world().allocate(5)
        MPI.Finalize()
        shared[:] = 2
        assert sum(shared) == 10
        for late in (by_global, lambda: barrier(everyone), lambda: barrier(Communicator.world())):
            with pytest.raises(sennit.Error, match="MPI has been finalised"):
                late()
    """
    assert_succeeds(text, MPI4PY, ranks=3)


@needs_mpi4py
def test_mpi4py_may_come_second_and_exit_handlers_may_communicate():
    text = """
        atexit.register(lambda: print(end=f"{all_reduce(world, 10)};"))
        world = Communicator.world()
        from mpi4py import MPI
        assert all_reduce(MPI.COMM_WORLD, 1).get() == MPI.COMM_WORLD.allreduce(1) == 2
        x = np.ones(3)
        unfinished = sennit.capture(lambda: all_reduce(world, x)).launch_async()
    """
    result = script(text, "import atexit\n", ranks=2)
    assert (result.returncode, result.stdout, result.stderr) == (0, "20;20;", "")


@pytest.mark.parametrize(
    ("first", "wait"),
    [
        ("", "barrier(world)"),
        pytest.param(MPI4PY, "MPI.COMM_WORLD.Barrier()", marks=needs_mpi4py),
    ],
    ids=["sennit", "mpi4py"],
)
def test_an_uncaught_exception_on_one_rank_ends_the_job(first, wait):
    text = f"""
        world = Communicator.world()
        if world.rank == 1:
            raise KeyError("only here")
        {wait}
        print("passed")
    """
    result = script(text, first, ranks=2)
    assert (result.returncode, result.stdout) == (1, "")
    assert "KeyError: 'only here'" in result.stderr


@needs_mpi4py
def test_faults_each_on_a_communicator_of_its_own():
    text = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rank, x = MPI.COMM_WORLD.rank, np.ones(4)

        # A collective that only one rank rejects must not pair with that rank's next.
        ranks = MPI.COMM_WORLD.Dup()
        if rank == 0:
            with pytest.raises(sennit.Error, match="read-only"):
                all_reduce(ranks, np.broadcast_to(1.0, 4))
        with pytest.raises(sennit.Error, match="could not make.*read-only"):
            all_reduce(ranks, x)

        ranks = Communicator(MPI.COMM_WORLD.Dup())
        ranks.set_timeout(0.01)
        if rank == 0:
            with pytest.raises(sennit.Error, match="timed out"):
                recv(ranks, x, 1)
        MPI.COMM_WORLD.Barrier()

        # One rank records another graph, while its peer replays.
        ranks = MPI.COMM_WORLD.Dup()
        step = sennit.graph(lambda x: all_reduce(ranks, x))
        step(x)
        with pytest.raises(sennit.Error, match="all_reduce"):
            step(x if rank else x[:3])

        # The timer's thread runs only if the wait has released the GIL.
        for wait in (lambda: recv(ranks, x, 1), sennit.graph(lambda: all_reduce(ranks, x))):
            ranks = Communicator(MPI.COMM_WORLD.Dup())
            if rank == 0:
                with pytest.raises(KeyboardInterrupt):
                    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
                    wait()
            MPI.COMM_WORLD.Barrier()
            with pytest.raises(sennit.Error, match="rank 0 was interrupted"):
                barrier(ranks)
    """
    assert_succeeds(text, MPI4PY, ranks=2)


@needs_mpi4py
@pytest.mark.parametrize("scenario", ["mixed", "in_flight"])
def test_a_cycle_of_waits_across_communicators(scenario):
    lines = python(ROOT / "tests/python/across_communicators.py", scenario, ranks=3).stdout
    assert lines.count("caught") == lines.count("3 ranks wait for each other") == 3
    assert all(lines.count(f"rank {k} waits for rank {(k + 1) % 3}") == 3 for k in range(3))


@needs_mpi4py
def test_no_cycle_while_another_thread_may_yet_send():
    result = python(ROOT / "tests/python/across_communicators.py", "late_thread", ranks=3)
    assert result.stdout == "done\n" * 3
