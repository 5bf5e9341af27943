"""Checking that two processes computed the same arrays, without sending those between them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from workload import noise

TOLERANCE = 1e-9


class Checksum(NamedTuple):
    total: complex  # weighted, so that a misplaced element shows
    scale: float  # the same of the magnitudes


Answer = dict[str, Checksum]


def answer_of(outputs: Mapping[str, Any]) -> Answer:
    return {name: _checksum(output) for name, output in outputs.items()}


def _checksum(output: Any) -> Checksum:
    values = np.asarray(output).ravel()
    terms = values * noise(0, values.size)
    return Checksum(complex(terms.sum()), float(np.abs(terms).sum()))


def differences(expected: Answer, actual: Answer, tolerances: Mapping[str, float]) -> list[str]:
    """The names of the outputs that differ. A NaN differs from everything."""
    return [
        name
        for name, (total, scale) in expected.items()
        if not abs(actual[name].total - total) <= tolerances.get(name, TOLERANCE) * scale
    ]
