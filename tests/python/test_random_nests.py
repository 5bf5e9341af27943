"""Generated loops over elements and slices give NumPy's bits, and its exceptions."""

import numpy as np
from hypothesis import given, note, seed, settings
from hypothesis import strategies as st
from numpy_programs import EXAMPLES, SEED, defined, matches_numpy, quickly

# {i} is an index, {s} a slice, {r} a row, {x} a number, and {m} a matrix. In one statement, every
# {s} is as long as the others.
INDICES = ["i", "i", "j", "j", "0", "-1", "i - 1", "n - 1 - j", "(i + j) % n", "at[i]"]
SLICES = [
    [":"], [":j"], [":i + 1", "n - 1 - i:"], ["i:", ":n - i"], ["1:", ":-1"], ["::-1", ":"],
    ["j // 2:j // 2 + 3", ":3"], ["i:i + 4"], ["j - 5:j - 1:2"],
    ["j:i"], ["i::2"], ["max(i - 2, 0):i + 2"], ["1:-1", "2:", ":-2"],
]  # fmt: skip
ROWS = [
    "{m}[{i}, {s}]", "{m}[{i}, {s}]", "{m}[{s}, {i}]", "v[{s}]", "w[{s}]", "np.flip(v[{s}])",
    "v[at[{s}]]", "{m}[{i}][{s}]", "{m}.T[{i}, {s}]",
]  # fmt: skip
OF_ROWS = [
    "({r} + {r})", "({r} * {x})", "({x} - {r})", "({r} / 3)", "np.sqrt(abs({r}))", "{r}.copy()",
    "np.where({r} > {x}, {r}, 1)", "np.minimum({r}, {r})", "np.cumsum({r})", "half({r})",
    "(({m}[{s}, :2] > 3) @ np.array([1.0, 2.0]))", "(({r} > 2) * 1.0 @ ({m}[{s}, {s}] > 4))",
]  # fmt: skip
NUMBERS = ["{m}[{i}, {i}]", "v[{i}]", "w[{i}]", "t", "k", "0.5", "2", "i", "y[1]"]
OF_NUMBERS = [
    "({x} + {x})", "({x} * {x})", "({x} - {x})", "max({x}, {x})", "({x} if {x} > 3 else {x})",
    "np.dot(({r} > 2) * 1.0, {r} > 3)", "({r} > {x}).sum()", "len({r})", "half({x})",
    "np.count_nonzero({r}[{r} > 4])", "np.arange(len({r})).sum()",
]  # fmt: skip
STATEMENTS = [
    "{m}[{i}, {i}] = {x}", "{m}[{i}, {i}] -= {x}", "v[{i}] += {x}", "{m}[{i}, {s}] = {r}",
    "{m}[{s}, {i}] += {r}", "v[{s}] = {r}", "v[{s}] *= {x}", "w[{s}] = {x}", "t = t * 0.5 + {x}",
    "k += 1", "y = y * 0.5 + {x}", "y, z = z, y - z", "{m}[{s}, {s}] -= np.outer({r}, {r}) / 99",
    "row = {r}; v[{s}] = 1; w[{s}] = row", "v[{s}][v[{s}] > 5] = 2", "np.add.at(w, at[{s}], {r})",
    "z = np.array([{x}, y[0], 1.0], float)", "p, q, _ = y; t = p - q",
]  # fmt: skip
# These may raise, or be more than a kernel can do.
RISKY = [
    "v[i + j] = 1", "t = {r}.max()", "v[:j] = w[:i]", "t = 1 / (j - 5)", "at[{i}] = {x}", "y += 1",
    "w[{i}] = np.sort({r})[0]", "k = k * 1000 + 1", "y = z", "assert t < 50", "y = v[:3]",
    "v[{i}] = {r}.argmin()", "t = {r}.sum() * 0 + int({x})",
]  # fmt: skip
INNER = ["for j in range(i):", "for j in range(i, n):", "for j in range(n - 1, -1, -2):"]


class Writer:
    def __init__(self, rng, is_compiled):
        self.rng, self.is_compiled = rng, is_compiled

    def filled(self, template, depth):
        pick = self.rng.choice
        for hole in ["{r}", "{x}", "{m}", "{i}", "{s}"]:
            while hole in template:
                is_deep = depth > 0 and self.rng.random() < 0.5
                choices = {
                    "{r}": OF_ROWS if is_deep else ROWS, "{x}": OF_NUMBERS if is_deep else NUMBERS,
                    "{m}": "ab", "{i}": INDICES, "{s}": self.slices,
                }  # fmt: skip
                template = template.replace(hole, self.filled(pick(choices[hole]), depth - 1), 1)
        return template

    def block(self, depth):
        lines = []
        for _ in range(self.rng.randint(1, 2)):
            self.slices, chance = self.rng.choice(SLICES), self.rng.random()
            if depth and chance < 0.5:
                heads = [*INNER, self.filled("if {x} > 4:", 1)]
                lines += [self.rng.choice(heads), *(f"    {of}" for of in self.block(depth - 1))]
            elif not self.is_compiled and chance > 0.8:
                lines.append(self.filled(self.rng.choice([*RISKY, "if {x} > 9: break"]), 1))
            else:
                lines.append(self.filled(self.rng.choice(STATEMENTS), 2))
        return lines

    def lines(self):
        head = self.rng.choice(["range(n)", "range(1, n)", "reversed(range(n))"])
        results = self.rng.sample(["t", "k", "y", "z"], self.rng.randint(0, 2))
        return [
            "def half(value): return value / 2",
            "n, t, k, y, z = len(a), np.float64(0), 0, np.ones(3), np.zeros(3)",
            f"for i in {head}:",
            "    j = i // 2",
            "    b[i, j] += 1",
            *(f"    {line}" for line in self.block(2)),
            f"return ({''.join(f'{name}, ' for name in results)})",
        ]

    def arguments(self):
        n, data = self.rng.choice([11, 20]), np.random.default_rng(self.rng.randrange(2**32))
        a, b = (data.uniform(0, 9, (n, n)).copy(self.rng.choice("CF")) for _ in range(2))
        self.alias = self.rng.choice([
            lambda a, b, v, w: (a, b, v, w), lambda a, b, v, w: (a, b, v[::-1], w),
            lambda a, b, v, w: (a, a.T, v, w), lambda a, b, v, w: (a, b, a[3], v),
            lambda a, b, v, w: (a, b, v, v),
        ])  # fmt: skip
        return a, b, *data.uniform(0, 9, (2, n)).copy(), data.integers(-n, n, n)

    def prepared(self, *given):
        return *self.alias(*given[:-1]), given[-1]


def fallen_back(rng, is_compiled):
    writer = Writer(rng, is_compiled)
    note("\n".join(lines := writer.lines()))
    function = defined("a, b, v, w, at", lines)
    return matches_numpy(function, *writer.arguments(), prepare=writer.prepared)


@seed(SEED)
@settings(quickly, max_examples=EXAMPLES // 3)
@given(st.randoms(use_true_random=True))
def test_a_nest_matches_numpy_and_never_falls_back(rng):
    lines = fallen_back(rng, is_compiled=True)
    # Only NumPy can tell in what order it copies from a matrix to its own transpose.
    assert lines == [] or any("copies between arrays that overlap" in line for line in lines)


@seed(SEED)
@settings(quickly, max_examples=EXAMPLES // 3)
@given(st.randoms(use_true_random=True))
def test_a_nest_that_may_fail_matches_numpy(rng):
    fallen_back(rng, is_compiled=False)
