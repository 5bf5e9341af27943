"""Seeded random arithmetic gives Python's numbers, whatever types the data makes them.

The tracer leaves out code for signs and overflows where it knows a number's bounds, so the numbers
here lie at the ends of their types. FIRST_SEED and SEEDS choose others.
"""

import random
import re
import runpy

import numpy as np
import pytest
from kernels import assert_same
from numpy_programs import seeds

import sennit

N = 200
INTEGERS, FLOATS = ["i1", "u1", "i2", "i4", "u4", "i8", "u8"], ["f2", "f4", "f8"]
CONSTANTS = [0, 0, 1, 1, 2, 3, 5, 7, 8, 97, 127, 128, 255, -1, -1, -3, -128, 2**31, 2**62, True]
FRACTIONS = [0.0, -0.0, 0.5, 0.1, -2.5, 3.0, 2.0**24 + 1, 1e-40, 1e30]
OPERATORS = ["+", "+", "-", "-", "*", "//", "//", "%", "%", "%", "<", ">=", "=="]

# The limits that the manual lists, and mistakes on a path that no iteration takes.
REFUSALS = (
    "64 bits|no float is exactly|no type holds both|does not fit|too large|one type can hold|"
    "OverflowError|ZeroDivisionError|TypeError|ValueError|NumPy's bools|not take bool"
)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.has_floats = seed % 3 == 0
        self.types = self.random.sample(INTEGERS, self.pick(1, 1, 2))
        self.types += self.random.sample(FLOATS, self.pick(1, 2) * self.has_floats)
        self.constants = CONSTANTS + FRACTIONS * 2 * self.has_floats
        self.operators = OPERATORS + list("//*" if self.has_floats else "&|^")
        self.names = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def leaf(self):
        array = self.pick(*self.types)
        element, constant = f"{array}[i]", f"({self.pick(*self.constants)})"
        in_python = f"{'float' if array in FLOATS else 'int'}({element})"
        weak = self.pick("i", "(i % 5)", "(i % 7 - 3)", "(-i)", "(i > 99)", in_python)
        return self.pick(element, constant, weak, *self.names[-3:])

    def choice(self, a, b):
        return f"({a} if coins[i, {self.random.randrange(4)}] else {b})"

    def number(self, depth):
        if depth == 0:
            return self.leaf()
        a, b = self.number(depth - 1), self.number(self.random.randrange(depth))
        of_integers = [
            f"({a} {self.pick('<<', '>>')} {self.pick(1, 7, f'({b} & 7)', f'({b} % 70)')})",
            f"({a} ** {self.pick(0, 2, 3, f'({b} & 3)')})",
            f"(~({a} + 0))",
            f"np.{self.pick('int8', 'uint8', 'int32', 'int64')}({a})",
            f"{self.pick('np.minimum', 'np.maximum')}({a}, {b})",
        ]
        of_floats = [f"{name}({a})" for name in ("float", "np.float32", "np.floor", "round")]
        return self.pick(
            *(f"({a} {self.pick(*self.operators)} {b})" for _ in range(8)),
            *(of_floats if self.has_floats else of_integers),
            f"({a} {self.pick('//', '%')} {self.pick(3, 4, 97, -5)})",
            f"{self.pick('-', '+', 'abs', 'abs', 'int', 'bool', 'np.abs', 'np.sign')}({a})",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"({a} {self.pick('and', 'or')} {b})",
            f"({a} if {a} {self.pick('<', '>')} {b} else {b})",
            f"(5, {a}, {b})[int({self.leaf()}) % 3]",
            self.choice(a, b),
        )

    def statement(self, name):
        first, second = self.number(self.pick(0, 0, 1)), self.number(self.pick(0, 1))
        step = f"{name} = {name} {self.pick(*self.operators)} {self.leaf()}"
        return self.pick(
            [f"{name} = {self.number(2)}"],
            [f"{name} = {self.choice(first, second)}"],
            [f"{name} = {self.choice(first, second)}", step],
            [f"{name} = {first}", f"if coins[i, {len(self.names)}]:", f"    {name} = {second}"],
            [f"{name} = {first}", "for _ in range(i % 4):", f"    {step}"],
        )

    def program(self):
        lines = ["i = int(chosen[k]) % 256"]
        for name in "abcd":
            lines += self.statement(name)
            self.names.append(name)
        for column, name in enumerate(self.names):
            last = self.pick(f"{name} % 11", f"{name} // 3", f"abs({name})", f"{name} < 0", name)
            last = f"({last}) * 1.1" if self.has_floats else f"int({last}) & (2**63 - 1)"
            lines.append(f"out[i, {column}] = {last}")
        arrays = ", ".join(INTEGERS + FLOATS)
        head = f"import numpy as np\ndef kernel(k, chosen, out, coins, {arrays}):\n"
        return head + "".join(f"    {line}\n" for line in lines)


def arguments(seed):
    rng = np.random.default_rng(seed)

    def values(dtype):
        if dtype in FLOATS:
            ends = [np.finfo(dtype).max, -np.inf, np.nan, *FRACTIONS, *rng.normal(size=9) * 9]
        else:
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            ends = [least, least + 1, most - 1, most, *range(max(least, -9), 10)]
        return rng.choice(np.array(ends, dtype), N)

    out = np.zeros((N, 4), float if Writer(seed).has_floats else int)
    return [out, rng.random((N, 4)) < 0.5, *map(values, INTEGERS + FLOATS)]


def runs_in_python(kernel, i, given):
    try:
        kernel(0, [i], *given)
    except (ArithmeticError, TypeError, ValueError):
        given[0][i] = 0
        return False
    return True


def matches_python(seed, path):
    """In the iterations where Python raises nothing. False if there are none, or Sennit refuses,
    as it does an int of more than 64 bits."""
    path.write_text(Writer(seed).program())
    kernel, ours, theirs = runpy.run_path(path)["kernel"], arguments(seed), arguments(seed)
    chosen = np.array([i for i in range(N) if runs_in_python(kernel, i, theirs)], int)
    try:
        sennit.parallel_for(len(chosen), kernel, chosen, *ours)
    except sennit.Error as error:
        if re.search(REFUSALS, str(error)):
            return False
        raise
    print(path.read_text())
    assert_same(ours[0], theirs[0])
    return len(chosen) > 0


@pytest.mark.filterwarnings("ignore")
def test_random_arithmetic(tmp_path):
    compared = [matches_python(seed, tmp_path / f"program_{seed}.py") for seed in seeds(60)]
    assert sum(compared) > len(compared) * 0.7 - 5
