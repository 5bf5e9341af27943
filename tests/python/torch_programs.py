"""For test_torch_backend.py: each rank runs `torch_programs.py NAME BACKEND [ARG]`."""

import datetime
import json
import os
import random
import signal
import sys
import threading
import time
import zlib
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook

import sennit.torch
from sennit.comm import Communicator, all_reduce

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
FOLDS = {
    "SUM": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
    "AVG": torch.add,
}


class Step:
    """One random call. Each rank can work out what any other holds."""

    def __init__(self, dice, group, members):
        self.dice, self.group, self.members = dice, group, members
        self.rank, self.ranks = members.index(RANK), range(len(members))
        self.dtype = dice.choice([*FLOATS, *INTEGERS, torch.bool, torch.complex64])
        self.count = dice.choice([0, 1, 5, 2049, 40001, 150001])
        self.root, self.is_async = dice.choice(self.ranks), dice.random() < 0.4
        self.is_strided = [dice.random() < 0.2 for _ in self.ranks][self.rank]
        names = ["SUM", "PRODUCT", "MIN", "MAX"]
        names += ["AVG"] if self.dtype in FLOATS else ["BAND", "BOR", "BXOR"]
        self.name = "SUM" if self.dtype.is_complex else dice.choice(names)
        self.op = getattr(ReduceOp, self.name)

    def of(self, rank, share=0, count=None):
        k = torch.arange(self.count if count is None else count)
        return ((k * k + 2 * rank + k * share + share) % 3).to(self.dtype)

    def held(self, values):
        return torch.stack([values, values], 1)[:, 1] if self.is_strided else values.clone()

    def room(self, count=None):
        return self.held(self.of(7, 1, count))

    def total(self, share=0):
        total = self.of(0, share)
        for rank in self.ranks[1:]:
            total = FOLDS[self.name](total, self.of(rank, share))
        return total / len(self.ranks) if self.name == "AVG" else total

    def call(self, function, *arguments, **named):
        return function(*arguments, group=self.group, async_op=self.is_async, **named)

    def all_reduce(self):
        data = self.held(self.of(self.rank))
        return self.call(dist.all_reduce, data, self.op), [data], [self.total()]

    def reduce(self):
        data = self.held(self.of(self.rank))
        work = self.call(dist.reduce, data, self.members[self.root], self.op)
        return work, [data], [self.total() if self.rank == self.root else self.of(self.rank)]

    def broadcast(self):
        data = self.held(self.of(self.rank))
        return (
            self.call(dist.broadcast, data, self.members[self.root]),
            [data],
            [self.of(self.root)],
        )

    def all_gather(self):
        counts = [self.count + rank * (self.root % 2) for rank in self.ranks]
        wanted = [self.of(rank, 0, count) for rank, count in enumerate(counts)]
        parts = [self.room(count) for count in counts]
        return self.call(dist.all_gather, parts, self.held(wanted[self.rank])), parts, wanted

    def all_gather_single(self):
        whole = self.room(self.count * len(self.ranks))
        work = self.call(dist.all_gather_single, whole, self.held(self.of(self.rank)))
        return work, [whole], [torch.cat([self.of(rank) for rank in self.ranks])]

    def reduce_scatter(self):
        part, shares = self.room(), [self.of(self.rank, share) for share in self.ranks]
        if self.root % 2:
            work = self.call(dist.reduce_scatter, part, shares, self.op)
        else:
            work = self.call(
                dist.reduce_scatter_single, part, self.held(torch.cat(shares)), self.op
            )
        return work, [part], [self.total(self.rank)]

    def gather(self):
        parts = [self.room() for _ in self.ranks] if self.rank == self.root else []
        own, root = self.held(self.of(self.rank)), self.members[self.root]
        work = self.call(dist.gather, own, parts or None, root)
        return work, parts, [self.of(rank) for rank in self.ranks][: len(parts)]

    def scatter(self):
        parts = (
            [self.held(self.of(rank)) for rank in self.ranks] if self.rank == self.root else None
        )
        own = self.room()
        work = self.call(dist.scatter, own, parts, self.members[self.root])
        return work, [own], [self.of(self.rank)]

    def all_to_all(self):
        def going(source, target):
            return self.of(source, target, self.count + source * target * (self.root % 2))

        sent = [going(self.rank, rank) for rank in self.ranks]
        wanted = [going(rank, self.rank) for rank in self.ranks]
        if self.count % 2:
            got = [self.room(len(each)) for each in wanted]
            return self.call(dist.all_to_all, got, sent), got, wanted
        got, splits = (
            self.room(sum(map(len, wanted))),
            [[*map(len, side)] for side in (wanted, sent)],
        )
        work = self.call(dist.all_to_all_single, got, self.held(torch.cat(sent)), *splits)
        return work, [got], [torch.cat(wanted)]

    def barrier(self):
        return self.call(dist.barrier), [], []

    def ring(self):
        got, size = self.room(self.count + 1), len(self.ranks)
        if size == 1:
            return None, [], []
        right, left = (self.members[(self.rank + step) % size] for step in (1, -1))
        work = dist.irecv(got, left, self.group, self.root)
        dist.send(self.held(self.of(self.rank, 0, len(got))), right, self.group, self.root)
        work.wait()
        return None, [got], [self.of((self.rank - 1) % size, 0, len(got))]


CALLS = "all_reduce reduce broadcast all_gather all_gather_single reduce_scatter gather scatter"
CALLS += " all_to_all barrier ring"


def random_calls():
    dice, pending = random.Random(SIZE), []
    memberships = [
        [*range(SIZE)],
        *(sorted(dice.sample(range(SIZE), max(SIZE - 1, 1))) for _ in "ab"),
    ]
    groups = [dist.group.WORLD, *map(dist.new_group, memberships[1:])]
    for _ in range(250):
        which, name, seed = dice.randrange(3), dice.choice(CALLS.split()), dice.random()
        if RANK in memberships[which]:
            step = Step(random.Random(seed), groups[which], memberships[which])
            pending.append((f"{name} {step.name} {step.dtype}", *getattr(step, name)()))
    for what, work, got, wanted in reversed(pending):
        assert work is None or (work.wait() and work.is_completed())
        assert all(torch.equal(*pair) for pair in zip(got, wanted, strict=True)), what
    names = [None] * SIZE
    dist.all_gather_object(names, f"rank {RANK}")
    assert names == [f"rank {rank}" for rank in range(SIZE)]


def messages():
    data = torch.zeros(3_000_000)
    if RANK == 0:
        work = dist.all_reduce(total := torch.ones(1), async_op=True)  # which must not wait
        for tag in (1, 2):
            dist.send(data + tag, 1, tag=tag)
        assert work.get_future().wait()[0].item() == 2
        dist.send(torch.ones(5), 1)
        return
    assert dist.recv(data, tag=2) == 0
    assert data[-1] == 2
    dist.recv(data, 0, tag=1)
    assert data[-1] == 1
    dist.all_reduce(total := torch.ones(1))
    assert total == 2
    time.sleep(0.3)  # so that the sender has ended
    with pytest.raises(RuntimeError, match="sent 20 bytes, but rank 1 has room for 8"):
        dist.recv(data[:2], 0)


def much_that_is_expected():
    group, tensors = (
        dist.new_group(),
        [torch.full((size,), RANK, dtype=torch.uint8) for size in (257 << 20, 4)],
    )
    works = [(dist.irecv if RANK else dist.send)(tensor, 1 - RANK, group) for tensor in tensors]
    dist.barrier()
    assert all(work is None or work.wait() for work in works)
    assert not any(tensor[-1] for tensor in tensors)


def other_ways_to_call():
    group, data = dist.group.WORLD, torch.full((4,), RANK + 1.0, dtype=torch.float16)
    group.reduce(data, 1, op=ReduceOp.PRODUCT).wait()
    group.broadcast(data, root=1, timeout=datetime.timedelta(seconds=20)).wait()
    with torch.autocast("cpu"):
        dist.reduce_scatter(data, [data, data])
    pending = functional.all_reduce(data, "sum", group)
    dist.all_reduce(pending)
    assert pending.tolist() == [16] * 4
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.BatchNorm1d(2))
    compiled = torch.compile(model, backend="eager")
    for _ in range(3):
        compiled(torch.eye(2) + RANK).sum().backward()
    assert model.module.bias.grad.tolist() == [6, 6]


def after_the_main_thread():
    def late():
        threading.main_thread().join()
        print(dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()[0].item())

    threading.Thread(target=late).start()
    sys.exit()


def training():
    """On two ranks a sum has one order, so any backend must give the same bits."""
    digests = []
    for style in ("plain", "sparse", "half", "powersgd"):
        torch.manual_seed(RANK)
        model = torch.nn.Sequential(
            torch.nn.Embedding(50, 64, sparse=style == "sparse"),
            torch.nn.BatchNorm1d(64),
            torch.nn.Linear(64, 300),
            torch.nn.Tanh(),
            torch.nn.Linear(300, 1),
        )
        shared = torch.nn.parallel.DistributedDataParallel(
            model,
            bucket_cap_mb=0.01 if style != "powersgd" else 25,
            find_unused_parameters=style == "plain",
        )
        if style == "half":
            shared.register_comm_hook(None, default_hooks.fp16_compress_hook)
        if style == "powersgd":
            state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2)
            shared.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
        optimiser = torch.optim.SGD(shared.parameters(), 0.01)
        for _ in range(6):
            words = torch.randint(50, (16,))
            optimiser.zero_grad()
            (shared(words)[:, 0] - words / 50).square().mean().backward()
            optimiser.step()
        weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
        assert weights.isfinite().all()
        digests.append(zlib.crc32(weights.numpy().tobytes()))
    print(json.dumps(digests), flush=True)
    if dist.get_backend() == "gloo":
        dist.barrier()
        os._exit(0)  # a hook's callback may drop the group on Gloo's own thread, which aborts


def mistakes():
    data = torch.ones(4)
    for words, call in {
        "cannot reduce torch.float32 by ReduceOp.BAND": lambda: dist.all_reduce(
            data, ReduceOp.BAND
        ),
        "cannot reduce torch.int64 by ReduceOp.AVG": lambda: dist.all_reduce(
            data.long(), ReduceOp.AVG
        ),
        "needs a whole of 8, and not 4": lambda: dist.all_gather_single(data, data),
        "the list has 1 tensors": lambda: dist.all_gather([data], data),
        "the root is 5": lambda: dist.broadcast(data, group_src=5),
        "cannot be split": lambda: dist.all_to_all_single(data, data, [1, 1], [2, 2]),
        "takes CPU tensors": lambda: dist.all_reduce(data.to("meta")),
    }.items():
        with pytest.raises(sennit.Error, match=words):
            call()
    dist.all_reduce(data)
    assert data[0] == 2
    dist.barrier()  # or the first could time out as it is made
    hasty, other = (dist.new_group(timeout=datetime.timedelta(seconds=s)) for s in (1, 60))
    if RANK == 0:
        with pytest.raises(RuntimeError, match="timed out after 1 s in a receive"):
            dist.recv(data, 1, hasty)
        with pytest.raises(
            RuntimeError, match="timed out after 1 s in a collective, which rank 1 had"
        ):
            dist.all_reduce(data, group=hasty)
    dist.barrier()
    with pytest.raises(RuntimeError, match=r"different collectives|has failed"):
        dist.barrier(hasty)
    with pytest.raises(RuntimeError, match="differ in the size"):
        dist.all_reduce(torch.ones(RANK + 1), group=other)


def death():
    dist.barrier()
    if RANK == 1:
        if os.fork() == 0:  # as a DataLoader's worker, which holds its parent's files
            os.closerange(0, 3)
            time.sleep(8)
            os._exit(0)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)
    start = time.monotonic()
    with pytest.raises(RuntimeError) as raised:
        dist.all_reduce(torch.ones(100000), async_op=True).get_future().wait()
    assert time.monotonic() - start < 4
    print(raised.value)
    if len(sys.argv) > 3:
        time.sleep(5)  # so that the others must learn of it while this rank lives


def groups_come_and_go():
    def in_use():
        return Path("/proc/self/maps").read_text().count("memfd:sennit")

    before = in_use()
    for _ in range(20):
        group = dist.new_group()
        dist.all_reduce(torch.ones(1), group=group, async_op=True).wait()
        dist.destroy_process_group(group)
    del group
    assert in_use() == before


def beside_a_communicator():
    dist.all_reduce(total := torch.ones(1))
    print(int(total) + all_reduce(Communicator.world(), 10).get())


if __name__ == "__main__":
    torch.set_num_threads(1)
    if nodes := os.environ.get("NODES"):
        from sennit._torch import start

        start.this_node = lambda: RANK * int(nodes) // SIZE
    method = os.environ.get("INIT_METHOD")
    dist.init_process_group(sys.argv[2], method, datetime.timedelta(seconds=60), SIZE, RANK)
    globals()[sys.argv[1]]()
    dist.destroy_process_group()
