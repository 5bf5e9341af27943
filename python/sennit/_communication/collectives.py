"""Calls that all ranks make together. Elements travel in row-major order."""

from typing import Any

import numpy as np

from .. import _comm
from .._collective import Plan
from .._comm import Collective
from .._core import Combine, Error
from .._numbers.complex import Complex
from .._numbers.number import Scalar, described, handle_of, kind_of
from .._tracing.accumulators import Sum
from . import checks
from .communicator import Ranks, group_of, refusing


def _checked_plan(plan: object) -> Plan | None:
    if plan is not None and not isinstance(plan, Plan):
        raise Error(f"a plan is a sennit.collective.Plan, and this is {described(plan)}")
    return plan


def _fresh_parts(value: Any, combine: Combine | None) -> list[Scalar]:
    """Scalars that nobody else has seen, and that may thus still be written."""
    kind = kind_of(value)
    if kind.is_complex:
        return [Scalar(part, kind.part.dtype) for part in (value.real, value.imag)]
    is_counted = kind.dtype == np.bool_ and combine == Combine.Sum  # as parallel_reduce does
    return [Scalar(value, np.int64 if is_counted else None)]


def _in_place(
    kind: Collective,
    ranks: Ranks,
    data: Any,
    plan: Plan | None,
    reducer: Any = Sum,
    any_order: bool = False,
    root: int = 0,
) -> Any:
    group = group_of(ranks)
    with refusing(group):
        plan, root = _checked_plan(plan), checks.integer(root, "the root")
        if checks.is_value(data):
            combine = checks.combine_for(reducer, kind_of(data).dtype)
            parts = _fresh_parts(data, None if kind == Collective.broadcast else combine)
            handles = [handle_of(part) for part in parts]
        else:
            only_reads = kind == Collective.reduce and root != group.rank
            handle, dtype = (checks.readable if only_reads else checks.writable)(kind.name, data)
            combine, parts, handles = checks.combine_for(reducer, dtype), [], [handle]
    for each in handles:
        _comm.submit_collective(group, kind, each, each, plan, combine, bool(any_order), root)
    return Complex(parts[0], parts[1]) if len(parts) == 2 else parts[0] if parts else None


def _out_of_place(
    kind: Collective,
    ranks: Ranks,
    source: Any,
    target: Any,
    plan: Plan | None,
    reducer: Any = Sum,
    any_order: bool = False,
) -> None:
    group = group_of(ranks)
    with refusing(group):
        read, written = checks.input_and_output(kind.name, source, target)
        plan, combine = _checked_plan(plan), checks.combine_for(reducer, read.dtype)
    _comm.submit_collective(
        group, kind, read.handle, written.handle, plan, combine, bool(any_order), 0
    )


def all_reduce(
    ranks: Ranks,
    data: Any,
    reducer: Any = Sum,
    *,
    plan: Plan | None = None,
    any_order: bool = False,
) -> Any:
    """In place, element by element, on an array or a Variable. A Scalar or a number gives a Scalar.

    A floating-point sum or product follows one fixed tree over the ranks, unless `any_order` allows
    a faster order, or a `plan` takes the place of Sennit's choice.
    """
    return _in_place(Collective.all_reduce, ranks, data, plan, reducer, any_order)


def broadcast(ranks: Ranks, data: Any, root: int, *, plan: Plan | None = None) -> Any:
    """In place, on an array or a Variable. A Scalar or a number gives the root's, as a Scalar."""
    return _in_place(Collective.broadcast, ranks, data, plan, root=root)


def reduce(
    ranks: Ranks, data: Any, root: int, reducer: Any = Sum, *, plan: Plan | None = None
) -> Any:
    """As `all_reduce`, with the same bits, but only the root gets the result.

    The other ranks' arrays stay as they were, and a Scalar or a number gives them their own.
    """
    return _in_place(Collective.reduce, ranks, data, plan, reducer, root=root)


def _with_root(
    kind: Collective, ranks: Ranks, source: Any, target: Any, root: int, plan: Plan | None
) -> None:
    group = group_of(ranks)
    with refusing(group):
        plan, root = _checked_plan(plan), checks.integer(root, "the root")
        if root == group.rank:
            read, written = checks.input_and_output(kind.name, source, target)
        elif kind == Collective.gather:
            read = written = checks.readable(kind.name, source)
        else:
            read = written = checks.writable(kind.name, target)
    _comm.submit_collective(
        group, kind, read.handle, written.handle, plan, Combine.Sum, False, root
    )


def gather(ranks: Ranks, part: Any, whole: Any, root: int, *, plan: Plan | None = None) -> None:
    """The root's `whole` gets each rank's `part`. The others' is not used, and may be None."""
    _with_root(Collective.gather, ranks, part, whole, root, plan)


def scatter(ranks: Ranks, whole: Any, part: Any, root: int, *, plan: Plan | None = None) -> None:
    """`part` gets this rank's share of the root's `whole`. The others' may be None."""
    _with_root(Collective.scatter, ranks, whole, part, root, plan)


def all_gather(ranks: Ranks, part: Any, whole: Any, *, plan: Plan | None = None) -> None:
    """`whole` gets each rank's `part`, in the order of the ranks."""
    _out_of_place(Collective.all_gather, ranks, part, whole, plan)


def reduce_scatter(
    ranks: Ranks,
    whole: Any,
    part: Any,
    reducer: Any = Sum,
    *,
    plan: Plan | None = None,
    any_order: bool = False,
) -> None:
    """`part` gets this rank's share of the reduction of every rank's `whole`."""
    _out_of_place(Collective.reduce_scatter, ranks, whole, part, plan, reducer, any_order)


def all_to_all(
    ranks: Ranks,
    sent: Any,
    received: Any,
    *,
    counts_sent: Any = None,
    counts_received: Any = None,
    plan: Plan | None = None,
) -> None:
    """Share r of `sent` goes to rank r, and share r of `received` comes from it.

    With the counts, which are arrays of int64, the first `counts_sent[0]` elements go to rank 0,
    the next `counts_sent[1]` to rank 1, and so on. `received` is filled from its start in the same
    way, and `counts_received` is set to say how.
    """
    call = Collective.all_to_all
    if counts_sent is None and counts_received is None:
        _out_of_place(call, ranks, sent, received, plan)
        return
    group = group_of(ranks)
    with refusing(group):
        if counts_sent is None or counts_received is None or plan is not None:
            raise Error("with counts, all_to_all takes both arrays of them, and no plan")
        read, written = checks.input_and_output(call.name, sent, received)
        going = checks.counts(checks.readable(call.name, counts_sent))
        coming = checks.counts(checks.writable(call.name, counts_received))
    _comm.submit_uneven(group, read.handle, going, written.handle, coming)


def barrier(ranks: Ranks) -> None:
    """No rank's host steps pass it until every rank's have reached it."""
    _comm.submit_barrier(group_of(ranks))
