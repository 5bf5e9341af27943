"""Messages between two ranks, which match in order within a tag. The peer `no_rank` is nobody."""

from typing import Any

import numpy as np
import numpy.typing as npt

from .. import _comm
from .._arrays.view import View, _element, view_of
from .._core import Error
from .._labels import assigned_name
from .._numbers.kind import checked_dtype
from .._numbers.number import Scalar, check_range, described, handle_of, is_number, kind_of
from . import checks
from .communicator import Ranks, group_of


def _address(peer: int, tag: int) -> tuple[int, int]:
    return checks.integer(peer, "the peer"), checks.integer(tag, "the tag")


def send(ranks: Ranks, data: Any, peer: int, tag: int = 0) -> None:
    """Takes a copy of `data`, and never waits for the peer. A tag is from 0 to 32767."""
    group, cargo = group_of(ranks), checks.readable("send", data)
    _comm.submit_message(group, True, cargo.handle, *_address(peer, tag), None)


def recv(ranks: Ranks, data: Any, peer: int, tag: int = 0) -> None:
    """Into an array or a Variable. The message must have as many elements, of its type."""
    group, cargo = group_of(ranks), checks.writable("recv", data)
    _comm.submit_message(group, False, cargo.handle, *_address(peer, tag), None)


def send_first(ranks: Ranks, data: Any, count: Any, peer: int, tag: int = 0) -> None:
    """Sends the first `count` elements: an integer, which may be a Scalar or a Variable."""
    group, cargo = group_of(ranks), checks.readable("send_first", data)
    if not is_number(count) or not kind_of(count).is_integer:
        found = f"a {kind_of(count).dtype}" if is_number(count) else described(count)
        raise Error(f"the count is an integer, and this is {found}")
    check_range(count, np.dtype(np.int64))
    elements = handle_of(Scalar(count, np.int64))
    _comm.submit_message(group, True, cargo.handle, *_address(peer, tag), elements)


def recv_up_to(ranks: Ranks, data: Any, peer: int, tag: int = 0) -> Scalar:
    """Receives a message of any length that fits into the start of `data`. Returns that length."""
    group, cargo = group_of(ranks), checks.writable("recv_up_to", data)
    count = Scalar(0, np.int64)
    _comm.submit_message(group, False, cargo.handle, *_address(peer, tag), handle_of(count))
    return count


def recv_new(
    ranks: Ranks, peer: int, tag: int = 0, *, dtype: npt.DTypeLike = float, label: str = ""
) -> View:
    """Receives a message of any length into a new View. It cannot be captured."""
    group, element = group_of(ranks), _element(checked_dtype(dtype))
    name = str(label) or assigned_name()
    return view_of(_comm.receive_new(group, name, *element, *_address(peer, tag)))
