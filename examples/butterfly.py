"""An all-reduce by recursive doubling, written as data movement alone. It prints MSCCL++ JSON."""

from sennit.collective import Plan, Program


def butterfly(ranks: int) -> Plan:
    p = Program("butterfly", "allreduce", ranks, in_place=True)
    for step in range(ranks.bit_length() - 1):
        inbox = [p.scratch(r, 1) for r in range(ranks)]
        for r in range(ranks):
            p.on(r).put(inbox[r ^ (1 << step)], p.input(r))
        for r in range(ranks):
            p.on(r).add(p.input(r), inbox[r])
    return p.compile()


if __name__ == "__main__":
    print(butterfly(8).to_json(), end="")
