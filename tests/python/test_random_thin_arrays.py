"""Arrays with one long axis and a few components, whose rows and columns are easily confused."""

import numpy as np
from hypothesis import given, note, seed, settings
from hypothesis import strategies as st
from numpy_programs import EXAMPLES, SEED, defined, matches_numpy, quickly

# The subscripts of the long axis in one statement, which all give one length.
ALONG = [
    [":"], ["1:", ":-1"], ["1:-1", "2:", ":-2"], ["::2", "1::2", ":n // 2", "n // 2:"],
    [":", "::-1"], ["0", "1", "-1"],
]  # fmt: skip


def statement(rng, shape, long):
    pick = rng.choice
    across = [pick([[":"], [*map(str, range(n))], [":", "::-1"]]) for n in shape if n < 5]
    choices = [*across[:long], pick(ALONG), *across[long:]]
    p, q, r = (f"{pick('abtu')}[{', '.join(map(pick, choices))}]" for _ in range(3))
    made, x, y, axis = pick("tu"), pick("abtu"), pick("abtu"), rng.randrange(len(shape))
    return pick([
        f"{p} = {q} * 0.5 - {r} * 0.25", f"{p} += {q} * 0.5 + {r} * 0.25",
        f"{made} = {x} * 0.5 + np.roll({y}, {pick([1, -1])}, {axis}) * 0.5",
        f"{made} = np.cumsum({x}, {(long + 1) % len(shape)}) * 0.25",
        f"{x} -= {y}.max(axis={axis}, keepdims=True) * 0.125", "a, b = b, a",
    ])  # fmt: skip


@seed(SEED)
@settings(quickly, max_examples=EXAMPLES // 2)
@given(st.randoms(use_true_random=True))
def test_steps_on_thin_arrays_match_numpy(rng):
    shape = [rng.choice([1, 2, 2, 2, 3, 4]) for _ in range(rng.choice([1, 1, 2]))]
    shape.insert(long := rng.choice([0, 0, 1, len(shape)]), rng.choice([6, 50, 600, 40_000]))
    lines = [
        f"n, t, u = {shape[long]}, a * 0.5 + b * 0.25 + 1, b * 0.5 - a * 0.25 - 2",
        f"for _ in range({rng.choice([1, 2, 11])}):",
        *(f"    {statement(rng, shape, long)}" for _ in range(rng.randint(2, 6))),
        rng.choice(["return t", "return None", "return t + u"]),
    ]
    note("\n".join(lines))
    arrays = np.random.default_rng(rng.randrange(2**32)).random((2, *shape))
    matches_numpy(defined("a, b", lines), *map(np.copy, arrays), calls=2)
