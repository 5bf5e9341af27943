"""NumPy is the oracle for array code: it runs the same source, on arrays laid out alike."""

import copy
import itertools
import linecache
import os
import textwrap
import warnings

import numpy as np
from hypothesis import HealthCheck, settings
from kernels import assert_same

import sennit

SEED, EXAMPLES = int(os.environ.get("FIRST_SEED", "0")), int(os.environ.get("EXAMPLES", "120"))
quickly = settings(
    max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
_files = itertools.count()


def seeds(usual_count):
    return range(SEED, SEED + int(os.environ.get("SEEDS", usual_count)))


def defined(parameters, lines):
    """A function whose source can be found."""
    source = f"def program({parameters}):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
    file = f"<program {next(_files)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = {"np": np}
    exec(compile(source, file, "exec"), names)
    return names["program"]


def outcome(function, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = function(*arguments)
        except Exception as error:
            return [type(error), str(error)]
    return list(result) if type(result) is tuple else [result]


def sharing(values):
    arrays = [each for each in values if isinstance(each, np.ndarray)]
    return [(a is b, np.shares_memory(a, b)) for a, b in itertools.combinations(arrays, 2)]


def assert_alike(got, wanted, rtol):
    assert type(got) is type(wanted), (got, wanted)
    if not isinstance(wanted, np.ndarray | np.generic):
        assert got == wanted or (got != got and wanted != wanted)
        return
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    assert got.flags.writeable == wanted.flags.writeable
    for extent, ours, theirs in zip(got.shape, got.strides, wanted.strides, strict=True):
        assert extent <= 1 or ours == theirs
    if rtol:
        np.testing.assert_allclose(got, wanted, rtol=rtol)
    else:
        assert_same(np.atleast_1d(got), np.atleast_1d(wanted))


def matches_numpy(function, *arguments, prepare=lambda *given: given, rtol=0, calls=3):
    """Compares results, arguments, aliasing and errors. Returns what fell back to NumPy.

    `prepare` makes the function's arguments from copies of these, so it can make views."""
    compiled = sennit.graph(function)
    ours, theirs = (prepare(*copy.deepcopy(arguments)) for _ in range(2))
    kept_ours, kept_theirs = [*ours], [*theirs]  # a later call must leave earlier results alone
    for _ in range(calls):
        kept_ours += outcome(compiled, ours)
        kept_theirs += outcome(function, theirs)
        assert len(kept_ours) == len(kept_theirs), (kept_ours[-2:], kept_theirs[-2:])
        for got, wanted in zip(kept_ours, kept_theirs, strict=True):
            assert_alike(got, wanted, rtol)
    assert sharing(kept_ours) == sharing(kept_theirs)
    if any(isinstance(each, type) for each in kept_ours):
        return ["it raises"]
    return [line for line in compiled.explain().splitlines() if " in Python " in line]


def matches_numpy_on_each(function, makers):
    """Likewise, for a call on the new arguments that each of `makers` gives."""
    compiled, kept_ours, kept_theirs = sennit.graph(function), [], []
    for make in makers:
        ours, theirs = make(), make()
        ours, theirs = [*ours, *outcome(compiled, ours)], [*theirs, *outcome(function, theirs)]
        assert len(ours) == len(theirs), (ours[-2:], theirs[-2:])
        assert sharing(ours) == sharing(theirs)
        kept_ours += ours
        kept_theirs += theirs
    for got, wanted in zip(kept_ours, kept_theirs, strict=True):
        assert_alike(got, wanted, rtol=0)
