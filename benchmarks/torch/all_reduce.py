"""`all_reduce` on "sennit" beside Gloo: torchrun --standalone --nproc-per-node 2 all_reduce.py

Each call follows a rewrite of its tensor, whose own time is taken off.
"""

import statistics
import time
from typing import Any

import torch
import torch.distributed as dist

import sennit.torch  # noqa: F401

ROUNDS, SECONDS_EACH = 7, 0.03


def seconds_for(group: Any, data: torch.Tensor, fresh: torch.Tensor, calls: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        data.copy_(fresh)
        if group:
            dist.all_reduce(data, group=group)
    slowest = torch.tensor((time.perf_counter() - start) / calls)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return slowest.item()


def main() -> None:
    dist.init_process_group("sennit")
    groups = dist.new_group(backend="gloo"), dist.group.WORLD
    rank, gains = dist.get_rank(), []
    for size in (4 << shift for shift in range(0, 25, 2)):
        fresh = ((torch.arange(size // 4) + 7 * rank) % 1024).float()
        results = [fresh.clone() for _ in groups]
        calls = [
            2 + int(SECONDS_EACH / seconds_for(group, data, fresh, 3))
            for group, data in zip(groups, results, strict=True)
        ]
        assert torch.equal(*results)
        rounds = []
        for _ in range(ROUNDS):
            rewriting = seconds_for(None, results[0], fresh, calls[1])
            pairs = zip(groups, calls, strict=True)
            rounds.append([seconds_for(g, results[0], fresh, n) - rewriting for g, n in pairs])
        gloo, ours = map(statistics.median, zip(*rounds, strict=True))
        gains.append(gloo / ours)
        if rank == 0:
            print(f"{size:>9} bytes: Gloo {gloo * 1e6:9.1f} us, Sennit {gains[-1]:5.1f}x")
    if rank == 0:
        print(f"geometric mean {statistics.geometric_mean(gains):.1f}x, least {min(gains):.1f}x")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
