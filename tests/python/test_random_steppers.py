"""Generated time steppers, with Python's state and control flow among their arrays, do on every
call what they do undecorated. FIRST_SEED and SEEDS choose others."""

import contextlib
import io
import random
import re
import types

import numpy as np
import pytest
from numpy_programs import assert_alike, defined, outcome, seeds, sharing

import sennit

CALLS = 14
# {a} is an array, {m} one that may be changed, {x} a float, {k} an int, and {c} a condition.
LEAVES = {
    "{m}": ["s.u", "s.v", "u", "u", "p", "q", "s.fields['w']", "s.pair[0]"],
    "{a}": ["{m}"],
    "{x}": ["dt", "s.t", "s.rate", "x", "x", "0.25", "s.fields['h']", "s.table[1]"],
    "{k}": ["n", "s.count", "k", "k", "j", "2", "len(s.log)", "len(u)"],
    "{c}": ["s.flag", "{k} % 3 == 0", "{x} > 1", "{k} < {k}", "{m}.max() > 2", "s.extra is None"],
}  # fmt: skip
BRANCHES = {
    "{m}": LEAVES["{m}"],
    "{a}": [
        "({a} * 0.5 + {a} * 0.25)", "({a} * 0.5 - {x})", "np.roll({a}, {k})", "np.roll({a}, 1)",
        "np.where({a} > {x}, {a}, 0.5)", "np.minimum({a}, {x})", "({a} if {c} else {a})",
        "{a}[::-1]", "{a}.copy()", "smooth({a})", "({a} * 0.5 + {k} % 5)", "np.full_like(u, {x})",
    ],
    "{x}": [
        "({x} * 0.5 + {x})", "({x} / (1 + {k} % 4))", "abs({a}).max()", "float({a}[{k} % 4])",
        "{a}[-1]", "min({x}, {x})", "({x} if {c} else {k})", "({a} > 1).mean()", "({x} % 3)",
    ],
    "{k}": [
        "({k} + {k})", "({k} - {k})", "({k} * 3 % 7)", "({k} // 2)", "int(({a} > {x}).sum())",
        "{a}.argmax()", "max({k}, {k})", "abs({k})", "int({c})", "np.count_nonzero({a} > 1)",
    ],
    "{c}": ["({c} and {c})", "({c} or {c})", "(not {c})", "({a} > {x}).any()", "({x} < {x})"],
}  # fmt: skip
STATEMENTS = [
    "p = {a}", "q = {a}", "u = {a}", "s.u = {a}", "s.v = {a}", "{m}[:] = {a}", "{m}[:] = {a}",
    "{m} *= 0.5", "{m} += {a} * 0.125", "{m}[{k} % 4] = {x}", "{m}[: {k} % 5] *= 0.5",
    "{m}[1:-1] = {m}[2:] * 0.5 + {m}[:-2] * 0.25", "s.u, s.v = s.v, s.u", "p, q = q, p",
    "u, s.v = s.v, u", "s.pair = [s.pair[1], {a}]", "s.fields['w'] = {a}", "s.fields['h'] = {x}",
    "x = {x}", "x += {x}", "k = {k}", "k += 1", "s.t += {x}", "s.count += 1", "s.count = {k} % 9",
    "s.rate = {x}", "s.flag = not s.flag", "s.flag = {c}", "s.table[{k} % 3] = {x}",
    "s.log.append({x})", "s.log.append({m})", "s.log.append(({k}, {a}.copy()))", "print({k}, {x})",
    "s.extra = {a} if {c} else None", "bump(s)", "p += s.random.random(p.shape)",
    "x = s.random.random()", "np.multiply({a}, 0.5, out={m})",
]  # fmt: skip
RISKY = ["x = 1 / ({k} % 4)", "assert {c}", "{m}[{k}] = 1", "if {c}: return {a}, {k}"]
HEAVY = [[], ["p = smooth(p) * 0.5 + {a} * 0.25"], ["q[:] = smooth(q) * 0.5 - smooth({a}) * 0.25"]]
HEADS = [
    "if {c}:", "if {c}:", "for j in range({k} % 4):", "for j in range(2):", "for j in range(13):",
    "for j in range(n):", "for j, x in enumerate(s.table):",
]  # fmt: skip
# What the caller does between calls.
CHANGES = [
    "s.u[0] += 1", "s.v = s.u", "s.v = s.v.copy()", "s.rate = s.rate * 0.5 + 1", "s.count += 1",
    "s.flag = not s.flag", "s.log.clear()", "s.table[1] = 2", "s.fields['w'] = s.u[::-1]",
    "s.extra = None", "s.t = 0", "dt = dt * 0.75", "dt = np.float32(dt)", "n += 1", "n = 0",
    "u = u.copy()", "u = s.v", "s.v = s.v.astype('f4')",
]  # fmt: skip


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def filled(self, template, depth=2):
        for hole in LEAVES:
            while hole in template:
                choices = BRANCHES if depth > 0 and self.rng.random() < 0.5 else LEAVES
                chosen = self.filled(self.rng.choice(choices[hole]), depth - 1)
                template = template.replace(hole, chosen, 1)
        return template

    def indented(self, depth, in_loop):
        return [f"    {line}" for line in self.block(depth - 1, in_loop)]

    def statement(self, depth, in_loop):
        chance = self.rng.random()
        if depth == 0 or chance > 0.35:
            jumps = ["if {c}: break", "if {c}: continue"] * 2 * in_loop
            statement = self.rng.choice(STATEMENTS * 2 + RISKY + jumps)
            # Light statements alone are not worth a replay.
            return [self.filled(each) for each in [statement, *self.rng.choice(HEAVY)]]
        if chance < 0.03:
            caught = "except (ArithmeticError, AssertionError, IndexError):"
            handler = self.rng.choice([caught, "finally:"])
            return ["try:", *self.indented(depth, in_loop), handler, *self.indented(1, False)]
        if chance < 0.09:
            passes = f"passes{depth}"
            head = self.filled(f"while {{c}} and {passes} < 12:")
            return [f"{passes} = 0", head, f"    {passes} += 1", *self.indented(depth, True)]
        head = self.filled(self.rng.choice(HEADS))
        lines = [head, *self.indented(depth, in_loop or head.startswith("for"))]
        return lines + (["else:", *self.indented(depth, in_loop)] if chance < 0.14 else [])

    def block(self, depth, in_loop=False):
        count = self.rng.randint(1, 3)
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def lines(self):
        return [
            "def smooth(a): return a * 0.5 + np.roll(a, 1) * 0.25 + np.roll(a, -1) * 0.25",
            "def bump(of): of.count += 1; of.u[1] = 0.5",
            "p, q, x, k, j = smooth(u) * 0.5 + s.u * 0.25, smooth(s.v) - 0.5, 0.5, 0, 0",
            *self.block(2),
            *self.block(2),
            self.filled(self.rng.choice(["return {a}", "return {x}, {k}", "return p, q, x, k"])),
        ]

    def changes(self):
        usual = ["pass"] * 4 + self.rng.sample(CHANGES, 3)
        return self.rng.choices(usual, k=CALLS)


def first_names(seed):
    rng = np.random.default_rng(seed)
    u, v, w, a, b, given = (rng.uniform(0, 3, [7, 60, 3000][seed % 3]) for _ in range(6))
    state = types.SimpleNamespace(
        u=u, v=v, fields={"w": w, "h": 0.1}, pair=[a, b], t=0.0, rate=1.5, count=0, flag=True,
        extra=None, table=[0.5, 1.5, 2.5], log=[], random=rng,
    )  # fmt: skip
    return {"np": np, "s": state, "u": given, "dt": 0.1, "n": [3, 15][seed % 2]}


def flattened(value):
    if isinstance(value, dict):
        return flattened(list(value.items()))
    if isinstance(value, list | tuple):
        return [type(value), *(leaf for item in value for leaf in flattened(item))]
    return [value.bit_generator.state if isinstance(value, np.random.Generator) else value]


def after_call(function, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = outcome(function, [names[name] for name in ("s", "u", "dt", "n")])
    state = vars(names["s"]) | {"log": (len(names["s"].log), names["s"].log[-20:])}
    return flattened([result, printed.getvalue(), names["u"], state])


def loops_after_matching(seed):
    """How many loops were compiled."""
    writer = Writer(seed)
    print(f"# seed {seed}", *(lines := writer.lines()), sep="\n")
    function = defined("s, u, dt, n", lines)
    compiled, ours, theirs = sennit.graph(function), first_names(seed), first_names(seed)
    for change in writer.changes():
        print("# and before a call:", change)
        exec(change, ours)
        exec(change, theirs)
        got, wanted = after_call(compiled, ours), after_call(function, theirs)
        for each, its in zip(got, wanted, strict=True):
            assert_alike(each, its, rtol=0)
        assert sharing(got) == sharing(wanted)
    return sum(map(int, re.findall(r"(\d+) loops? in \d+ kernel", compiled.explain())))


@pytest.mark.filterwarnings("ignore")
def test_random_steppers():
    loops = [loops_after_matching(seed) for seed in seeds(20)]
    print(loops)
    assert sum(count > 4 for count in loops) >= len(loops) // 3  # the first lines make four
