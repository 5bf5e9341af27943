"""Programs that know nothing of Sennit, for test_pmpi.py: `python mpi_programs.py NAME [ARG]`."""

import collections
import ctypes
import json
import os
import random
import sys
import tempfile
import threading
import time
import zlib
from pathlib import Path

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
IS_MPICH = MPI.get_vendor()[0] == "MPICH"
OPERATIONS = {
    "i": ["SUM", "PROD", "MIN", "MAX", "BAND", "BOR", "BXOR", "LAND"],
    "f": ["SUM", "MIN", "MAX"],
    "c": ["SUM"],
    "b": ["LAND", "LOR", "LXOR"],
}


def print_from_all(value):
    if (values := WORLD.gather(value)) is not None:
        print(json.dumps(values))


class Sequence:
    """Random calls. Every sum is exact, so any library must give the same bits."""

    def __init__(self, seed):
        self.dice, self.own = random.Random(seed), np.random.default_rng([seed, RANK])
        self.digests, self.taken, self.raced = [], collections.Counter(), collections.Counter()
        self.users_sum = MPI.Op.Create(self.add, commute=True)
        self.comms = [WORLD]

    @staticmethod
    def add(a, b, datatype):
        total = np.frombuffer(b, datatype.typechar)
        total += np.frombuffer(a, datatype.typechar)

    def numbers(self, count, dtype):
        return self.own.integers(0, 2 if dtype == "?" else 4, count).astype(dtype)

    def count(self):
        return self.dice.choice([0, 1, 1, 3, 15, 64, 257, 1024, 2049, 20011, 70001])

    def note(self, comm, name, is_taken, *arrays, is_raced=False):
        self.digests.append([name, *(zlib.crc32(array.tobytes()) for array in arrays)])
        if comm.size > 1 and is_taken:
            (self.raced if is_raced else self.taken)[f"MPI_{name}"] += 1

    def change_communicators(self):
        if len(self.comms) > 3:
            self.comms.pop(self.dice.randrange(1, len(self.comms))).Free()
        colours = [self.dice.randrange(3) // 2 for _ in range(SIZE)]
        order = self.dice.sample(range(SIZE), SIZE)
        splits = self.dice.random() < 0.6
        self.comms.append(WORLD.Split(colours[RANK], order[RANK]) if splits else WORLD.Dup())
        self.barrier(self.comms[-1])

    def barrier(self, comm):
        comm.Barrier()
        self.note(comm, "Barrier", True)

    def reduction(self, comm):
        dice = self.dice
        name = dice.choice(["Allreduce", "Reduce", "Reduce_scatter", "Reduce_scatter_block"])
        dtype = dice.choice(["f4", "f8", "f8", "i4", "i8", "u4", "u8", "i2", "u1", "c16", "?", "g"])
        category = np.dtype(dtype).kind.replace("u", "i")
        is_narrow = np.dtype(dtype).itemsize < 4 and category == "i"
        chosen = dice.choice(OPERATIONS[category] + ["own"] * (dtype in ("f8", "i4")))
        chosen = "BXOR" if is_narrow and chosen == "PROD" else chosen
        operation = self.users_sum if chosen == "own" else getattr(MPI, chosen)
        is_passed = chosen == "own" or (chosen, category) == ("LAND", "i") or dtype == "g"
        is_passed |= is_narrow and chosen == "SUM"
        count, root, in_place = self.count(), dice.randrange(840) % comm.size, dice.random() < 0.4
        uneven = [self.count() // 4 for _ in range(SIZE)][: comm.size]
        counts = {"Reduce_scatter": uneven, "Reduce_scatter_block": [count] * comm.size}.get(name)
        given = self.numbers(sum(counts) if counts else count, dtype)
        if category == "f":
            given -= 2
        length = counts[comm.rank] if counts else count
        # MPICH 4.0 crashes on a large one in place, but for rank 0.
        in_place &= name != "Reduce" or (comm.rank == root and (root == 0 or not IS_MPICH))
        result = given if in_place else np.zeros(length, dtype)
        last = {"Reduce": [operation, root], "Reduce_scatter": [counts, operation]}
        getattr(comm, name)(
            MPI.IN_PLACE if in_place else given, result, *last.get(name, [operation])
        )
        shown = [result[:length]] if in_place else [given, result]
        shown = [array.astype("f8") if dtype == "g" else array for array in shown]  # it has padding
        self.note(comm, name, given.size and not is_passed, *shown)

    def laid_out(self, count, shares, style):
        """Of int32, as this rank alone chooses. The third style has gaps, and the last swaps."""
        data = self.numbers(count * shares * (2 if style == 2 else 1), "i4")
        if style == 0:
            return data, [data, count, MPI.INT]
        datatype, each = [
            (MPI.INT.Create_contiguous(2), 2),
            (MPI.INT.Create_resized(0, 8), 1),
            (MPI.INT.Create_indexed([1, 1], [1, 0]), 2),
        ][style - 1]
        return data, [data, count // each, datatype.Commit()]

    def copy(self, comm):
        dice = self.dice
        name, count = dice.choice(["Bcast", "Allgather", "Alltoall"]), self.count() * 2
        root, in_place = dice.randrange(840) % comm.size, dice.random() < 0.3 or name == "Bcast"
        styles = [[dice.choice([0] * 6 + [1, 2, 3]) for _ in "io"] for _ in range(SIZE)]
        style_in, style_out = styles[comm.rank]
        _, sent = self.laid_out(count, comm.size if name == "Alltoall" else 1, style_in)
        data, got = self.laid_out(count, 1 if name == "Bcast" else comm.size, style_out)
        if name == "Bcast":
            comm.Bcast(got, root)
        else:
            getattr(comm, name)(MPI.IN_PLACE if in_place else sent, got)
        is_awkward = any(max(each[in_place:]) > 1 for each in styles[: comm.size])
        is_large = count * 4 > 16384
        self.note(comm, name, count and not (is_large and is_awkward), data, is_raced=is_large)


def random_calls(seed):
    sequence = Sequence(int(seed))
    for _ in range(300):
        call = sequence.dice.choices(
            [sequence.reduction, sequence.copy, sequence.barrier, None], [10, 8, 1, 1]
        )[0]
        call(sequence.dice.choice(sequence.comms)) if call else sequence.change_communicators()
    print_from_all([sequence.digests, sequence.taken, sequence.raced])


def rounding():
    terms = np.random.default_rng(RANK).normal(size=70001) * 10.0**RANK
    sums = [np.empty(count) for count in (5, 70001)]
    for total in sums:
        WORLD.Allreduce(terms[: total.size], total)
    assert sums[0].tolist() == sums[1][:5].tolist()
    print_from_all(zlib.crc32(sums[1].tobytes()))


def sums():
    WORLD.Allreduce(MPI.IN_PLACE, terms := np.random.default_rng(RANK).normal(size=1000))
    print_from_all(zlib.crc32(terms.tobytes()))


def unordered():
    results = []
    for odd in (np.nan, -0.0):
        for count, holder in ((1, 0), (1, SIZE - 1), (3000, 1)):
            given, result = np.full(count, odd if holder == RANK else 0.0), np.zeros(count)
            for operation in (MPI.MIN, MPI.MAX):
                WORLD.Allreduce(given, result, operation)
                results.append(result[:2].tobytes().hex())
                WORLD.Reduce(given, result, operation, 1)
                results.append(result[:2].tobytes().hex())
    print_from_all(results)


def progress():
    """A large message moves only while its sender is inside MPI."""
    data = np.full(1 << 22, RANK, "i1")[::2].copy()
    gaps = MPI.BYTE.Create_vector(1 << 20, 1, 2).Commit()
    request = WORLD.Isend([data, 1, gaps], 1) if RANK == 0 else MPI.REQUEST_NULL
    if RANK == 1:
        WORLD.Recv([data, 1, gaps], 0)
    WORLD.Barrier()
    request.Wait()
    for tag in range(50):  # nothing promises this, but it holds on MPI's own barrier
        request = WORLD.Isend(data[:8], 1 - RANK, tag)
        WORLD.Barrier()
        assert WORLD.Iprobe(1 - RANK, tag)
        WORLD.Recv(data[8:16], 1 - RANK, tag)
        request.Wait()
    print_from_all(int(data[100]))


def threads():
    assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
    totals = [0] * 3

    def work(index, parent):
        for _ in range(10):
            comm, data = parent.Dup(), np.full(3000, index + 1)
            for count in (1, 3000):
                comm.Allreduce(MPI.IN_PLACE, data[:count])
            totals[index] += int(data[0] + data[-1])
            comm.Free()

    workers = [threading.Thread(target=work, args=(k, WORLD.Dup())) for k in range(3)]
    [worker.start() for worker in workers]
    [worker.join() for worker in workers]
    print_from_all(totals)


def use_of_system():
    maps = Path("/proc/self/maps").read_text()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return [maps.count("memfd:sennit"), len(os.listdir("/proc/self/fd")), pages * 4096]


def many_communicators():
    data, uses = np.zeros(1), []
    for _ in range(2):
        for _ in range(1500):
            comm = WORLD.Dup()
            comm.Allreduce(MPI.IN_PLACE, data)
            comm.Free()
        uses.append(use_of_system())
    alive = [WORLD.Dup() for _ in range(200)]
    for comm in alive:
        comm.Allreduce(MPI.IN_PLACE, data)
    print_from_all([*uses, use_of_system()])


def intercommunicator():
    half = WORLD.Split(RANK % 2, RANK)
    between, total = half.Create_intercomm(0, WORLD, 1 - RANK % 2), np.zeros(1)
    between.Allreduce(np.array([RANK + 1.0]), total)
    between.Bcast(total, (MPI.ROOT if RANK == 0 else MPI.PROC_NULL) if RANK % 2 == 0 else 0)
    between.Merge().Allreduce(MPI.IN_PLACE, total)
    print_from_all(total[0])


def class_of_error(call, *arguments):
    try:
        call(*arguments)
    except MPI.Exception as error:
        return error.Get_error_class()
    return 0


def mistakes():
    data, other = np.zeros(4), np.zeros(4)
    classes = [
        class_of_error(WORLD.Bcast, data, SIZE),
        class_of_error(WORLD.Reduce, data, other, MPI.SUM, -7),
        class_of_error(WORLD.Allreduce, data, other, MPI.BXOR),
        class_of_error(WORLD.Allreduce, data, other, MPI.OP_NULL),
        class_of_error(MPI.COMM_NULL.Barrier),
    ]
    WORLD.Barrier()
    print_from_all(classes)


def disagreement():
    comm = WORLD.Dup()
    comm.Barrier()
    print_from_all(class_of_error(comm.Allreduce, MPI.IN_PLACE, np.zeros(1 + RANK)) != 0)


def device_memory():
    for mark in (0.0, 1234.0 * RANK):
        WORLD.Allreduce(MPI.IN_PLACE, np.array([mark]))
        WORLD.Bcast(np.array([mark]), 0)


def collective_in_a_callback():
    key, totals = MPI.Comm.Create_keyval(delete_fn=lambda comm, key, value: comm.Barrier()), []
    for is_first in (True, False):
        comm = WORLD.Dup()
        if not is_first:
            comm.Barrier()
        comm.Set_attr(key, 1)
        comm.Barrier()
        comm.Free()
        alone = WORLD.Split(RANK)
        alone.Allreduce(MPI.IN_PLACE, total := np.array([RANK + 1]))
        totals.append(int(total[0]))
        alone.Free()
    print_from_all(totals)


def from_the_bottom():
    data = np.full(4, RANK)
    datatype = MPI.LONG.Create_hindexed([2], [MPI.Get_address(data[1:])]).Commit()
    WORLD.Bcast([MPI.BOTTOM, 1, datatype], 1)
    print_from_all(data.tolist())


def file():
    path = WORLD.bcast(tempfile.mktemp())
    opened = MPI.File.Open(WORLD, path, MPI.MODE_CREATE | MPI.MODE_RDWR | MPI.MODE_DELETE_ON_CLOSE)
    opened.Write_at_all(8 * RANK, np.array([RANK + 1]))
    opened.Sync()
    opened.Read_at_all(0, data := np.zeros(SIZE, int))
    opened.Close()
    print_from_all(data.tolist())


def trapping():
    data, invalid = np.array([0.0, -0.0, -2.5 * RANK - 1]), 1
    libm = ctypes.CDLL("libm.so.6")
    libm.feenableexcept(invalid)
    WORLD.Allreduce(MPI.IN_PLACE, data, MPI.MAX)
    libm.fedisableexcept(invalid)
    print_from_all(str(data))


def late_rank():
    time.sleep(0.2 * RANK)
    WORLD.Allreduce(MPI.IN_PLACE, data := np.ones(100000))
    print_from_all(data[-1])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
