"""What the workloads share.

A workload is a module with a function `with_<library>(size)` for each library that runs it. Each
imports its own library, so that no process holds two of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Version:
    """A workload in one library, with its arrays."""

    run: Callable[[], object]  # returns when the work is done
    outputs: Callable[[], dict[str, Any]]  # what the libraries must agree on, after a run
    reset: Callable[[], None] = lambda: None
    runs_per_reset: int = 2**62


def noise(seed: int, *shape: int) -> Array:
    """Values from 0.5 to 1.5 that follow no pattern."""
    values = np.random.default_rng(seed).random(shape)
    values += 0.5
    return values
