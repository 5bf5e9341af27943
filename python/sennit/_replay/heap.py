"""Keeps loading Sennit from slowing NumPy's temporaries."""

import functools

import numpy as np


@functools.cache
def keep_freed_arrays() -> None:
    """glibc hands memory back to the system once twice its largest freed block is idle. Whether a
    program's temporaries pass that mark is luck, which loading Sennit changes, and page faults
    can double its time. Freeing the largest block that counts raises the mark to 64 MiB."""
    np.empty(2**25 - 2**16, np.uint8)
