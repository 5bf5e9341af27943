"""A model of MSCCL++'s executor, with its limits and quirks, which shares no code with Sennit."""

import random
from collections import Counter, defaultdict

PACKET_SOURCES = {"upkt": 0, "rppkt": 0, "gstorepkt": 0}  # from which source on they are packets
PACKET_SOURCES |= dict.fromkeys(["repkt", "respkt", "recpkt", "recspkt"], 1)
PACKET_TARGETS = {"cpkt": 0, "ppkt": 0, "rppkt": 0, "gstorepkt": 0}
PACKET_TARGETS |= dict.fromkeys(["respkt", "recpkt", "recspkt"], 1)
PAIRWISE = {"put", "pws", "pwsf", "get", "ppkt"}
UNITS = 12  # in a chunk; a pipeline's round moves half of them


class Model:
    def __init__(self, plan, inputs):
        self.plan, self.gpus = plan, plan["gpus"]
        self.counts = Counter()
        self.memory = {}
        for rank, values in enumerate(inputs):
            for k, value in enumerate(values):
                self.memory[self.address(rank, "i", k)] = value
            assert len(self.gpus[rank]["semaphores"]) <= 16
            for number, semaphore in enumerate(self.gpus[rank]["semaphores"]):
                self.counts[rank, number] = semaphore["init_value"]

    def address(self, rank, kind, unit, packet=False):
        sizes = {
            k[0]: self.gpus[rank][f"{k}_chunks"] * UNITS for k in ("input", "output", "scratch")
        }
        assert 0 <= unit < sizes[kind]
        assert not packet or (kind, self.plan["protocol"]) == ("s", "LL")
        whole = "o" if sizes["o"] > sizes["i"] else "i"
        if self.plan["inplace"] and kind not in (whole, "s"):
            return rank, whole, unit + rank * sizes[kind] * (sizes["i"] != sizes["o"]), False
        return rank, kind, unit, packet

    def outputs(self, seed, ranks):
        blocks = [Block(self, g["id"], b).run() for g in self.gpus for b in g["threadblocks"]]
        dice = random.Random(seed)
        while blocks:
            dice.shuffle(blocks)
            states = [next(block, "done") for block in blocks]
            assert set(states) != {"stuck"}
            blocks = [block for block, state in zip(blocks, states, strict=True) if state != "done"]
        units = range(self.gpus[0]["output_chunks"] * UNITS)
        return [[self.memory[self.address(rank, "o", k)] for k in units] for rank in ranks]


class Block:
    def __init__(self, model, rank, block):
        self.model, self.rank, self.ops = model, rank, block["ops"]
        gpu = model.gpus[rank]
        declared = defaultdict(list)
        for entry in gpu["channels"]:
            mine = declared[entry["channel_type"]]
            for peer in entry.get("connected_to", []):
                mine.append((peer, sum(other == peer for other, _ in mine)))
            mine += [(entry["buffer_type"], g["ranks"]) for g in entry.get("rank_groups", [])]
        self.channels = {
            entry["channel_type"]: [
                declared[entry["channel_type"]][k] for k in entry["channel_ids"]
            ]
            for entry in block["channels"]
        }
        self.buffers = {
            entry["access_channel_type"]: [
                gpu["remote_buffers"][k] for k in entry["remote_buffer_ids"]
            ]
            for entry in block["remote_buffer_refs"]
        }
        assert all(len(table) <= 16 for table in [*self.channels.values(), *self.buffers.values()])
        assert sum(1 + len(op.get("ops", [])) for op in self.ops) <= 64

    def run(self):
        for op in self.ops:
            if op["name"] != "pipeline":
                yield from self.step(op)
                continue
            for start in range(0, op["iter_context"]["num_chunks"] * UNITS, UNITS // 2):
                for inner in op["ops"]:
                    yield from self.step(inner, start)

    def until(self, holds):
        while not holds():
            yield "stuck"

    def step(self, op, start=None):
        name, counts, kind = (
            op["name"].removeprefix("rlx"),
            self.model.counts,
            op.get("channel_type"),
        )
        assert len(op.get("channel_ids", [])) <= 8
        assert max(len(op.get("src_buff", [])), len(op.get("dst_buff", []))) <= 10
        assert name != "glre"
        assert name != "flush" or len(op["dst_buff"]) == len(op["channel_ids"])
        if "src_buff" in op:
            yield from self.move(op, start)
        channels = [self.channels[kind][k] for k in op.get("channel_ids", [])]
        semaphores = [(self.rank, k) for k in op.get("semaphore_ids", [])]
        if name in ("signal", "pws", "pwsf", "sem_release"):
            counts.update(semaphores + [(kind, self.rank, peer, k) for peer, k in channels])
        if name in ("wait", "sem_acquire"):
            for key in semaphores + [(kind, peer, self.rank, k) for peer, k in channels]:
                yield from self.until(lambda key=key: counts[key] > 0)
                counts[key] -= 1
        if name == "barrier":
            assert op["barrier_id"] < 16
            key, size = (self.rank, "barrier", op["barrier_id"]), op["num_threadblocks"]
            counts[key] += 1
            goal = -(-counts[key] // size) * size
            yield "ran"
            yield from self.until(lambda: counts[key] >= goal)
        yield "ran"

    def places(self, op, ref, unit, packet):
        unit += ref["index"] * UNITS
        if "switch_channel_id" in ref:
            kind, ranks = self.channels["switch"][ref["switch_channel_id"]]
        elif "buffer_id" in ref:
            remote = self.buffers[op["channel_type"]][ref["buffer_id"]]
            kind, ranks = remote["type"], [remote["rank"]]
        else:
            kind, ranks = ref["type"], [self.rank]
        return [self.model.address(rank, kind, unit, packet) for rank in ranks]

    def move(self, op, start):
        name, sources, targets, memory = (
            op["name"],
            op["src_buff"],
            op["dst_buff"],
            self.model.memory,
        )
        if name == "get":  # the two indices change places
            sources, targets = (
                [a | {"index": b["index"]} for a, b in zip(first, second, strict=True)]
                for first, second in ((sources, targets), (targets, sources))
            )
        elif name in PAIRWISE:  # the first source's buffer stands for all
            sources = [ref | {"type": sources[0]["type"]} for ref in sources]
        raw = name == "ppkt" and op["channel_type"] == "port"
        packed_from = 0 if raw else PACKET_SOURCES.get(name, len(sources))
        moves = (
            [([a], [b]) for a, b in zip(sources, targets, strict=True)]
            if name in PAIRWISE
            else [(sources, targets)]
        )
        group = op.get("tbg_info", {"tb_id": 0, "tbg_size": 1})
        for terms, results in moves:
            length, member, members = terms[0]["size"] * UNITS, group["tb_id"], group["tbg_size"]
            first, end = (
                t * (length // members) + min(t, length % members) for t in (member, member + 1)
            )
            if start is not None:
                assert first + start < end
                first, end = first + start, min(end, first + start + UNITS // 2)
            for unit in range(first, end):
                reads = [
                    p
                    for k, ref in enumerate(terms)
                    for p in self.places(op, ref, unit, k >= packed_from)
                ]
                yield from self.until(lambda reads=reads: all(p in memory for p in reads if p[3]))
                total = sum(memory[place] for place in reads)
                for k, ref in enumerate(results):
                    for place in self.places(
                        op, ref, unit, k >= PACKET_TARGETS.get(name, len(targets))
                    ):
                        memory[place] = total
            yield "ran"


def check(plan, report, seed=0):
    """Runs it in one random order, and asserts the collective's result."""
    dice, gpus = random.Random(seed), plan["gpus"]
    inputs = [[dice.getrandbits(40) for _ in range(g["input_chunks"] * UNITS)] for g in gpus]
    share = len(inputs[0]) // len(gpus)
    total = [sum(terms) for terms in zip(*inputs, strict=True)]
    definitions = {
        "allreduce": lambda r: total,
        "reducescatter": lambda r: total[r * share : (r + 1) * share],
        "allgather": lambda r: [x for values in inputs for x in values],
        "alltoall": lambda r: [x for values in inputs for x in values[r * share : (r + 1) * share]],
        "broadcast": lambda r: inputs[report["root"]],
        "sendrecv": lambda r: inputs[report["senders"][r]],
        "scatter": lambda r: inputs[report["root"]][r * share : (r + 1) * share],
    }
    on_root = {"reduce": "allreduce", "gather": "allgather"}.get(plan["collective"])
    ranks = [report["root"]] if on_root else range(len(gpus))
    expected = [*map(definitions[on_root or plan["collective"]], ranks)]
    assert Model(plan, inputs).outputs(seed, ranks) == expected
