"""Generated array programs give NumPy's bits. They use only operations that are exact."""

import contextlib
import copy

import numpy as np
from hypothesis import given, note, seed
from hypothesis import strategies as st
from numpy_programs import SEED, defined, matches_numpy, quickly

TYPES = ["float64"] * 4 + ["float32", "int64", "int32", "int16", "uint8", "bool"]
NUMBERS = ["2", "3", "-1", "0.5", "-2.5", "0.1", "np.float32(1.5)", "np.int64(3)", "s", "n"]
# In a template, {a}, {b} and {c} are arrays, {x} is an array or a number, and {k} is a number.
OF_ELEMENTS = [
    *(f"({{a}} {op} {{x}})" for op in "+ - * / + - * // % < >= == != & | ^".split()),  # noqa: SIM905
    *(f"({{k}} {op} {{a}})" for op in "+-*/"),
    "(-{a})", "(~{a})", "abs({a})", "({a} ** 2)", "np.sqrt({a})", "np.square({a})", "np.sign({a})",
    "np.floor({a})", "np.isnan({a})", "np.logical_and({a}, {x})", "np.where({a} > 1, {x}, {b})",
    "np.clip({a}, 1, a_max=3)", "{a}.astype(np.float32)", "{a}.astype(float)", "{a}.astype(bool)",
    "np.maximum({a}, {x})", "np.minimum({a}, {x})", "np.maximum(0, abs({a}))",
    "({a} * (1 + 2j)).imag", "abs(({a} + 0.1j) * ({b} - 0.3j))",
    "(({a} + 1.7j) ** 2 / (s + 1j)).real",
    "({a} > 2).astype(np.float32).astype(np.int16)",
]  # fmt: skip
OF_SHAPES = [
    "{a}.T", "{a}.copy()", "np.copy({a})", "{a}.ravel()", "{a}.flatten()", "{a}.reshape(2, -1)",
    "{a}.reshape(-1, 1, 3)", "np.swapaxes({a}, 0, -1)", "np.flip({a}, {axis})", "{a}[{key}]",
    "{a}[{key}]", "{a}[{key}]", "np.roll({a}, {shift}, {axis})", "np.diff({a}, axis={axis})",
    "np.concatenate(({a}, {b}), {axis})", "np.stack([{a}, {b}], axis={axis})", "np.outer({a}, {b})",
    "np.vstack(({a}, {b}))", "np.hstack([{a}, {b}])", "np.zeros_like({a})", "np.ones({a}.shape)",
    "np.zeros({a}.shape, np.int16, 'F')",
    "np.full_like({a}, 3)", "abs({a}).max(axis={axis})", "np.min(abs({a}), {axis}, keepdims=True)",
    "({a} > 1).sum(axis={axis})", "({a} > 1).any({axis})", "np.all({a}, axis={axis})",
    "({a} > {x}).mean(axis={axis}, keepdims=True)", "({a} - abs({b}).max())",
    "(({a} > 0).astype(float).reshape(-1, 3) @ np.arange(float(3)))",
    "np.dot(np.eye(3), ({a} > 0).reshape(3, -1))",
    "(({a} > 1) * 1.0 @ (({b} > 2) * 2))", "np.matmul({a} > 3, {b} > 4)",
    "np.einsum('...j,...j->...', ({a} > 1) * 2, ({b} > 2) * 1.5)",
    "np.einsum('ij,kj', ({a} > 1) * 2.0, {b} > 2)", "np.einsum('ij,j->ji', {a}, {b})",
    "np.cumsum({a}, {axis})", "{a}.cumprod()", "np.maximum.reduce(abs({a}))",
    "np.maximum.accumulate({a}, {axis})", "({a} + ({b} * 1).argmin())",
    "{a}.argmax({axis})", "np.argmin({a}, axis={axis}, keepdims=True)",
    "np.count_nonzero({a}, axis={axis})", "np.sum(({a} > 1) * 1, {axis}, where={b} > 2)",
    "np.pad({a}, 1)", "np.pad({a}, (1, 0), {mode})", "np.pad({a}, (0, 2), constant_values=3)",
    "np.repeat({a}, 2, {axis})", "np.tile({a}.copy(), (2, 1))", "np.roll({a}, {shift})",
    "np.roll({a}, (1, {shift}), (0, {axis}))", "np.triu(np.outer({a}, {b}), {shift})",
    "np.tril(np.outer({a}, {b}))", "np.diag({a}).copy()", "np.moveaxis({a}, 0, -1)",
    "np.expand_dims({a}, {axis})", "np.column_stack([{a}, {b}])", "np.meshgrid({a}, {b})[1]",
    "np.array([{a}, {b}])", "np.array([s, n, abs({a}).max(), 2])", "np.mgrid[:3, 1:9:2]",
    "{a}[{index}]", "{a}[{index}]", "{a}[{index}, {key}]", "{a}[..., {index}]", "{a}[[0, -1]]",
    "{a}[{index}, ..., {index}]", "{a}[0, :, {index}]", "np.take({a}, {index}, {axis})",
    "np.bincount(({index}).ravel() + 1, minlength=5)", "({a} * 0 + ({b}[{b} > 2] > 4).sum())",
    "np.isclose({a} * 1.0, {b} * 1.0, 0.1)", "np.round({a} * 1.0, 2)", "np.linspace(0, s, 4)",
]  # fmt: skip
STORES = [
    "{v}[{key}] = {x}", "{v}[{key}] = {x}", "{v}[{key}] += {x}", "{v}[...] = {a}", "{v} *= {x}",
    "{v} -= {x}", "{v}[1:] = {v}[:-1]", "{v}[::-1] += {v}", "{v}[{v} > 2] = 1", "{v}.fill(2)",
    "np.add({a}, {x}, out={v})", "{v}[..., 1:-1] = {v}[..., 2:] + {v}[..., :-2]",
    "np.add({a}, {x}, out={v}, where={b} > 2)", "{v}[{v} > 2] *= 2", "{v}[{index}] += {k}",
    "{v}[{v} < 5] = {v}[{v} < 5] / 3", "np.add.at({v}, {index}, 1)", "{v}[..., {index}] = {k}",
    "np.maximum.at({v}, {index}, 3.5)", "{v}[[1, 0, 1]] = {v}[:3]",
]  # fmt: skip
ONLY_IN_NUMPY = [
    "np.sort({a})", "{a}[{a} > 1]", "{a}[({b}).astype(int)]", "{a}.astype(np.int8)",
    "({a} + 300)", "({a} ** -1)", "({a} << 70)", "{a}[n]", "{a}[:n]", "np.clip({a}, {x}, {k})",
    "np.argmax({a}, keepdims=True)", "{a}[{b}.argmax()]", "({a} - {b}[{b} > 8].max())",
    "{a}.reshape(n, -1)", "np.where({a}, 300, {b})",
]  # fmt: skip
SLICES = [":", ":", "1:", ":-1", "1:-1", "::2", "::-1", "2:0:-1", "-2:", "0", "-1", "None"]


class Writer:
    """Runs each statement as it writes it, to keep those that make sense."""

    def __init__(self, rng, is_compiled):
        self.rng, self.is_compiled = rng, is_compiled
        data, extents = np.random.default_rng(rng.randrange(2**32)), rng.choices(range(3, 7), k=2)
        shape = rng.choices(extents, k=rng.randint(1, 3))
        self.arguments = [
            np.asarray(data.uniform(0, 12, shape[rng.choice([0, 0, -1]) :]) - 3 * (of[0] != "u"))
            .astype(of)
            .copy(rng.choice("CCF"))
            for of in ["float64", *rng.choices(TYPES, k=2)]
        ]
        self.alias = rng.choice([lambda a: a, np.flip, np.transpose, np.copy])
        given = self.prepared(*(each.copy("K") for each in self.arguments))
        self.names = dict(zip("abcdsn", given, strict=True))

    def prepared(self, a, b, c):
        return a, b, c, self.alias(a), 1.25, 2

    def arrays(self):
        return [name for name, value in self.names.items() if type(value) is np.ndarray]

    def targets(self):
        """Stores of floats to integers, and to slices that are empty, run in NumPy."""
        return [
            name
            for name in self.arrays()
            if not self.is_compiled
            or (self.names[name].dtype.kind == "f" and min(self.names[name].shape) >= 3)
        ]

    def filled(self, template, depth):
        pick = self.rng.choice
        a, b, c = (self.expression(depth) if f"{{{of}}}" in template else "" for of in "abc")
        x = self.expression(depth) if "{x}" in template and pick([0, 1, 1]) else pick(NUMBERS)
        key = ", ".join(self.rng.choices(SLICES, k=pick([1, 1, 2, 3])))
        return template.format(
            a=a, b=b, c=c, x=x, k=pick(NUMBERS), v=pick(self.targets()), axis=pick([0, -1, 1]),
            key=pick(["", "", "..., :, "]) + key, shift=pick([1, -1, 7]),
            index=f"(({self.expression(depth)} > 3) * 2 - 1)" if "{index}" in template else "",
            mode=pick(["'edge'", "'wrap'", "'reflect'", "'symmetric'"]),
        )  # fmt: skip

    def expression(self, depth):
        others = [] if self.is_compiled else [ONLY_IN_NUMPY]
        for _ in range(5 if depth > 0 else 0):
            templates = self.rng.choice([OF_ELEMENTS, OF_SHAPES] * 3 + others)
            text = self.filled(self.rng.choice(templates), self.rng.randrange(depth))
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                value = eval(text, {"np": np}, self.names)
                is_array = type(value) is np.ndarray and value.dtype != np.float16
                if is_array and 1 <= value.ndim <= 6 and 0 < value.size < 2000:
                    return text
        return self.rng.choice(self.arrays())

    def statement(self):
        while True:
            is_store = self.rng.random() < 0.4
            text = self.filled(self.rng.choice(STORES), 2) if is_store else self.expression(3)
            text = text if is_store else f"{self.rng.choice('pqr')} = {text}"
            try:
                with np.errstate(all="ignore"):
                    exec(text, {"np": np}, self.names)
            except Exception:
                if self.is_compiled or self.rng.random() < 0.9:
                    continue
            return text

    def grows(self, group):
        """Whether each pass of a loop would make an array larger, until memory ran out."""
        names = copy.deepcopy(self.names)
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            exec("\n".join(group), {"np": np}, names)
        return any(np.size(names[name]) > self.names[name].size for name in self.arrays())

    def lines(self):
        lines = [
            "enough = ((a * 1.5 + 1) * 2 - (a + 0.5) / 3) * (a - 1) + a * a"
        ]  # to be worth a replay
        for _ in range(self.rng.randint(2, 4)):
            group = [self.statement() for _ in range(self.rng.randint(1, 3))]
            if not self.is_compiled and self.rng.random() < 0.4:
                many = "for t in range(2):" if self.grows(group) else "for t in range(11):"
                head = self.rng.choice([many, "for t in range(2):", "if b.any():"])
                group = [head, *(f"    {line}" for line in group)]
            lines += group
        made = [name for name in self.arrays() if name in "pqr"]
        if self.is_compiled:  # a view of an argument is given out by NumPy
            made = [f"{name}.copy()" for name in made]
        return [*lines, f"return (enough, {''.join(f'{name}, ' for name in made)})"]


def fallen_back(rng, is_compiled):
    writer = Writer(rng, is_compiled)
    lines = writer.lines()
    note("\n".join([*lines, *(f"# {of.dtype}{of.shape}" for of in writer.arguments)]))
    function = defined("a, b, c, d, s, n", lines)
    return matches_numpy(function, *writer.arguments, prepare=writer.prepared)


@seed(SEED)
@quickly
@given(st.randoms(use_true_random=True))
def test_what_is_compiled_matches_numpy_and_never_falls_back(rng):
    lines = fallen_back(rng, is_compiled=True)
    assert lines == [] or any("can pad an array so" in line for line in lines)  # reflects one item


@seed(SEED)
@quickly
@given(st.randoms(use_true_random=True))
def test_any_mixture_matches_numpy(rng):
    fallen_back(rng, is_compiled=False)
