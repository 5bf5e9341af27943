"""Finding out, through PyTorch's store, which ranks share a node."""

import os
import secrets
from typing import Any

from torch.distributed import PrefixStore

from .._comm import LocalGroup, this_node
from .many_nodes import ManyNodes
from .one_node import OneNode
from .ranks import Ranks


def start_ranks(store: Any, rank: int, size: int, timeout: float) -> Ranks:
    # The store may outlive a group, and serve another of the same name.
    store = PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", ""), store)
    start = (store.add("starts", 1) - 1) // size

    def all_gather(what: str, own: object) -> list[str]:
        store.set(f"{start}/{what}/{rank}", str(own))
        return [store.get(f"{start}/{what}/{each}").decode() for each in range(size)]

    offers = all_gather("node", f"{this_node()} {secrets.token_hex()}")
    nodes = [offer.split()[0] for offer in offers]
    near = [each for each in range(size) if nodes[each] == nodes[rank]]
    group = LocalGroup(offers[near[0]], near.index(rank), len(near), timeout)
    if not group.shares_memory:
        near = [rank]
        group = LocalGroup(secrets.token_hex(), 0, 1, timeout)
    node = OneNode(group, timeout)
    if len(near) == size:
        return node
    leaders = sorted({int(leader) for leader in all_gather("leader", near[0])})
    return ManyNodes(PrefixStore(str(start), store), rank, size, timeout, node, leaders)
