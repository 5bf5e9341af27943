"""A generated function gives NumPy's bits while its arguments change from call to call.

A replay is right only if it notices each change that matters: of size, type, layout, overlap or
number.
"""

import copy

import numpy as np
import test_random_nests as nests
import test_random_numpy as expressions
from hypothesis import given, note, seed, settings
from hypothesis import strategies as st
from numpy_programs import EXAMPLES, SEED, defined, matches_numpy_on_each, quickly

CALLS = 10
OVERLAPS = [lambda a: a, np.flip, np.transpose, np.copy, lambda a: a[...]]


def spaced(array):
    wide = np.zeros((*array.shape[:-1], 2 * array.shape[-1] + 1), array.dtype)
    wide[..., 1::2] = array
    return wide[..., 1::2]


LAYOUTS = [np.ascontiguousarray, np.asfortranarray, spaced, lambda a: a[::-1].copy()[::-1]]


def walk(rng, first, choices):
    """Settings for each call. One changes at a time, and earlier ones come back."""
    visited = [first]
    for _ in range(CALLS):
        name = rng.choice([*choices, "", "", ""])
        visited.append(
            visited[-1] | {name: rng.choice(choices[name])} if name else rng.choice(visited)
        )
    return visited


@seed(SEED)
@settings(quickly, max_examples=EXAMPLES // 8)
@given(st.randoms(use_true_random=True))
def test_array_expressions(rng):
    writer = expressions.Writer(rng, is_compiled=rng.random() < 0.7)
    note("\n".join(lines := writer.lines()))
    choices = {
        "longer": [0, 1, 2, 3, -2], "overlap": OVERLAPS, "s": [1.25, -3.5, 0.0, 2, np.float32(3)],
        "n": [2, 0, 1, 3, -1, True], **{f"layout {k}": LAYOUTS for k in range(3)},
        "type": ["float64", "float32", "int32"],
    }  # fmt: skip
    first = {name: each[0] for name, each in choices.items()}
    first |= {"overlap": writer.alias, "type": writer.arguments[1].dtype}

    def maker(call, chosen):
        def make():
            data, arrays = np.random.default_rng(call), []
            for k, like in enumerate(writer.arguments):
                shape = [extent + chosen["longer"] for extent in like.shape]
                dtype = chosen["type"] if k == 1 else like.dtype
                values = data.uniform(0, 12, shape) - 3 * (dtype != np.uint8)
                arrays.append(chosen[f"layout {k}"](values.astype(dtype)))
            return *arrays, chosen["overlap"](arrays[0]), chosen["s"], chosen["n"]

        return make

    makers = [maker(*each) for each in enumerate(walk(rng, first, choices))]
    matches_numpy_on_each(defined("a, b, c, d, s, n", lines), makers)


@seed(SEED)
@settings(quickly, max_examples=EXAMPLES // 15)
@given(st.randoms(use_true_random=True))
def test_nests(rng):
    writer = nests.Writer(rng, is_compiled=rng.random() < 0.7)
    note("\n".join(lines := writer.lines()))

    def maker():
        arguments = writer.arguments()
        its_own = copy.copy(writer)  # as each set of arguments overlaps in its own way
        return lambda: its_own.prepared(*copy.deepcopy(arguments))

    makers = rng.choices([maker() for _ in range(4)], k=CALLS)
    matches_numpy_on_each(defined("a, b, v, w, at", lines), makers)
