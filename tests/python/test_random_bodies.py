"""Seeded random kernels give what Python gives. FIRST_SEED and SEEDS choose others."""

import random
import runpy

import numpy as np
import pytest
from kernels import agrees
from numpy_programs import seeds

NAMES = "abc"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = 0
        self.counters = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def number(self, names, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.pick(*names, *names, str(self.random.randint(-4, 9)))
        a, b = self.number(names, depth - 1), self.number(names, depth - 1)
        forms = [
            f"({a} {self.pick(*'+-*&|^')} {b})",
            f"({a} {self.pick('//', '%')} {self.pick(2, 3, -5, 8, f'(abs({b}) + 1)')})",
            f"({a} {self.pick('and', 'or')} {b})",
            f"({a} if {self.test(names, depth - 1)} else {b})",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"x[{a} % len(x)]",
            f"({a} {self.pick('<<', '>>')} {b} % 4)",
            f"(3, {b}, -1)[{a} % 3]",
        ]
        if self.functions:
            forms += [f"f{self.random.randrange(self.functions)}({a}, {b}, i, x, out)"] * 2
        return self.pick(*forms)

    def test(self, names, depth=1):
        compared = f"{self.number(names, depth)} {self.pick('<', '>=', '==', '!=', '>')} "
        compared += self.number(names, 0)
        if depth and self.random.random() < 0.4:
            return f"({compared} {self.pick('and', 'or', 'and not')} {self.test(names, depth - 1)})"
        return compared

    def block(self, names, depth, exits):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth, exits)
        return [f"    {line}" for line in lines]

    def statement(self, names, depth, exits):
        kind = self.pick(
            "set", "set", "swap", "store", *["if", "exit", "for", "while"] * bool(depth)
        )
        target, other = self.random.sample(NAMES, 2)
        if kind == "set":
            return [f"{target} = {self.pick(self.number(names) + ' % 97', self.number(names, 0))}"]
        if kind == "swap":
            return [f"{target}, {other} = {other}, ({target} + {self.number(names, 0)}) % 97"]
        if kind == "store":
            return [f"out[i] = (out[i] * 3 + {self.number(names, 1)}) % 10007"]
        if kind == "exit":
            before = self.block(names, 0, exits) if self.pick(0, 1) else []
            return [f"if {self.test(names)}:", *before, f"    {self.pick(*exits)}"]
        if kind == "if":
            lines = [f"if {self.test(names)}:", *self.block(names, depth - 1, exits)]
        else:
            self.counters += 1
            k = f"k{self.counters}"
            body = self.block([*names, k], depth - 1, [*exits, "break", "continue"])
            if kind == "for":
                over = self.pick("range(2)", "range(9)", "(4, 1)", f"range({target} % 5)")
                lines = [f"for {k} in {over}:", *body]
            else:
                head = f"while {k} < 4 and {self.test(names)}:"
                lines = [f"{k} = 0", head, f"    {k} += 1", *body]
        return lines + (
            ["else:", *self.block(names, depth - 1, exits)] if self.pick(0, 0, 1) else []
        )

    def program(self):
        lines, names = [], [*NAMES, "i"]
        for _ in range(self.random.randint(0, 2)):
            exits = [f"return {name}" for name in (*NAMES, 7)]
            lines += [f"def f{self.functions}(a, b, i, x, out):", "    a, b, c = a % 97, b % 97, 0"]
            lines += [*self.block(names, 2, exits), "    return a - b"]
            self.functions += 1
        lines += ["def kernel(i, x, out):", "    a, b, c = x[i], 1, 0", "    out[i] = 1"]
        lines += [*self.block(names, 3, ["return"]), "    out[i] = out[i] * 5 + a + 3 * b - 7 * c"]
        return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", seeds(40))
def test_a_random_kernel(seed, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(Writer(seed).program())
    print(path.read_text())
    x = np.random.default_rng(seed).integers(-9, 10, 45)
    agrees(len(x), runpy.run_path(path)["kernel"], x, np.full_like(x, 10**9))
