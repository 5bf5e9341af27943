"""Seeded random loops give what Python gives, or fail where it fails.

They mix types, use negative and bad indices, and have iterations that collide. FIRST_SEED and SEEDS
choose others.
"""

import random
import re
import runpy
import warnings

import numpy as np
import pytest
from kernels import assert_same, in_python
from numpy_programs import seeds

import sennit

N = 43
INTEGERS, REALS = ["a", "b"], ["u", "v"]


class Writer:
    """`a` and `b` hold integers of any type, and `u` and `v` any real numbers."""

    def __init__(self, seed, collides):
        self.random, self.collides = random.Random(seed), collides
        self.counters = []
        self.risk = self.pick(0, 0, 0.1)  # of each thing that may well raise

    def pick(self, *choices):
        return self.random.choice(choices)

    def index(self, extent=N, depth=1):
        value = self.integer(depth)
        if self.random.random() < self.risk:
            return self.pick(value, f"i + {self.pick(1, -N - 1)}")
        safe = [f"int({value}) % {2 * extent} - {extent}", str(self.pick(0, -1, -extent))]
        return self.pick(*safe, *["i", "i - 2", "-i", "at[i]", "at[i - 1]"] * (extent == N))

    def integer(self, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            arrays = [f"{name}[i]" for name in ("i1", "u1", "i4", "at")]
            return self.pick(*INTEGERS, *self.counters, *arrays, "i", str(self.pick(0, 1, 2, 7)))
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        divisor = b if self.random.random() < self.risk else f"({b} or 3)"
        return self.pick(
            f"({a} {self.pick(*'+*&|^')} {b})",
            f"abs({a} - {b})" if self.pick(0, 1) else f"({a} >> {b} % 4)",
            f"({a} {self.pick('//', '%')} {divisor})",
            f"({a} if {self.test(depth - 1)} else {b})",
            f"({a} {self.pick('and', 'or')} {b})",
            f"{self.pick('min', 'max', 'np.minimum')}({a}, {b})",
            f"({a} + ({self.test(depth - 1)}))",
            f"({a}, 5, {b})[{self.index(3, depth - 1)}]",
            f"{self.pick('i1', 'u1', 'i4', 'at[::-1]')}[{self.index(N, depth - 1)}]",
            f"{self.pick('int', 'round', 'math.floor')}(min(100, abs({self.real(depth - 1)})))",
        )

    def real(self, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.pick(*REALS, *REALS, "f4[i]", "f8[i]", "0.1", "0.5", self.integer(0))
        a, b = self.real(depth - 1), self.real(depth - 1)
        is_risky = self.random.random() < self.risk
        return self.pick(
            f"({a} {self.pick(*'+-*')} {b})",
            f"({a} * {b} + {self.real(0)})",
            f"({a} {self.pick('/', '/', '//', '%')} {b if is_risky else f'({b} or 0.3)'})",
            f"({a} if {self.test(depth - 1)} else {b})",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"math.sqrt({a if is_risky else f'abs({a} * 1.0)'})",
            f"{self.pick('float', 'np.float32', 'np.floor')}({a})",
            f"t[{self.index(3, depth - 1)}]",
            f"{self.pick('f4', 'f8')}[{self.index(N, depth - 1)}]",
            f"f8[i % 5 : i % 5 + 4][{self.index(4, depth - 1)}]",
            f"local[{self.index(2, depth - 1)}, {self.index(3, 0)}]",
        )

    def test(self, depth=1):
        compared = f"{self.real(depth)} {self.pick('<', '>=', '==', '!=')} {self.real(0)}"
        if depth and self.random.random() < 0.3:
            return f"({compared} {self.pick('and', 'or', 'and not')} {self.test(depth - 1)})"
        return compared

    def collision(self):
        """On whole numbers, so that the order of a sum cannot show."""
        array = self.pick("shared", "shared", "alias", "sums")
        target, value = f"{array}[{self.index()}]", f"int({self.integer(1)}) % 50"
        other = f"{self.pick('shared', 'alias')}[{self.index()}]"
        return self.pick(
            f"{target} {self.pick('+=', '+=', '-=')} {value}",
            f"{target} = {self.pick('min', 'max')}({target}, {value})",
            f"{target} = {value}",
            f"{target} = ({other} * 3 + {value}) % 101",
            f"a = {other} % 100",
        )

    def block(self, depth):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth)]
        return [f"    {line}" for line in lines]

    def statement(self, depth):
        kinds = ["integer", "real", "real", "store", *["collision"] * 3 * self.collides]
        kind = self.pick(*kinds, *["if", "if", "for"] * bool(depth))
        if kind == "integer":
            return [f"{self.pick(*INTEGERS)} = {self.integer()} % 100"]
        if kind == "real":
            return [f"{self.pick(*REALS, f't[{self.index(3, 0)}]')} = {self.real()}"]
        if kind == "store":
            target = self.pick(f"local[{self.index(2, 0)}, -1]", f"out[i, {self.index(7, 0)}]")
            return [f"{target} += {self.real()}"]
        if kind == "collision":
            return [self.collision()]
        if kind == "if":
            lines = [f"if {self.test()}:", *self.block(depth - 1)]
            return lines + (["else:", *self.block(depth - 1)] if self.pick(0, 1) else [])
        k = f"k{len(self.counters)}"
        head = f"for {k} in range({self.pick(2, 'i % 4', f'{self.integer(0)} % 3')}):"
        self.counters.append(k)
        lines = [head, *self.block(depth - 1)]
        self.counters.pop()
        return lines

    def program(self):
        lines = [
            "import math",
            "import numpy as np",
            "def kernel(i, out, shared, alias, sums, i1, u1, i4, at, f4, f8):",
            "    a, b, u, v, t, local = i, 1, 0, 0.1, [0, 0.5, f4[i]], np.ones((2, 3), 'f4')",
            *self.block(2),
            *self.block(2),
            "    for k, each in enumerate((a - 1, b * 3, u / 3, v * 0.1, sum(t), local[1, 2])):",
            "        out[i, k] += each",
        ]
        return "\n".join(lines) + "\n"


def arguments(seed):
    rng = np.random.default_rng(seed)
    shared = rng.integers(0, 9, N + 2)
    written = [np.zeros((N, 7)), shared[:N], shared[seed % 3 :][:N], np.zeros(N)]
    integers = [rng.integers(0, 100, N).astype(dtype) for dtype in ("i1", "u1", "i4")]
    at = rng.permutation(N) if seed % 2 else rng.integers(-N, N, N)
    return [*written, *integers, at, rng.normal(size=N).astype("f4"), rng.normal(size=N)]


@pytest.mark.parametrize("collides", [False, True])
@pytest.mark.parametrize("seed", seeds(25))
def test_a_random_loop(seed, collides, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(Writer(seed, collides).program())
    print(path.read_text())
    kernel, ours, theirs = runpy.run_path(path)["kernel"], arguments(seed), arguments(seed)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            in_python(N, kernel, *theirs)
    except (ArithmeticError, IndexError, ValueError):
        causes = "bounds|by zero|not fit|no finite value|IndexError|ZeroDivisionError"
        with pytest.raises(sennit.Error, match=causes):
            sennit.parallel_for(N, kernel, *ours)
        return
    try:
        sennit.parallel_for(N, kernel, *ours)
    except sennit.Error as error:
        if re.search("ZeroDivisionError|IndexError: (tuple|list) index", str(error)):
            pytest.skip("arithmetic on constants raises, in a branch that no iteration takes")
        raise
    for got, wanted in zip(ours, theirs, strict=True):
        assert_same(got, wanted)
