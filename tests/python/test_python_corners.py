"""Corners of Python and NumPy in which what stands in for a value could give itself away."""

import copy
import dataclasses
import operator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from kernels import agrees

import sennit

N = 70_000
SCALE = 1
EDGES, POINTS = [[0, 1], [2, 1], [3, 0]], np.arange(8.0).reshape(4, 2)


def described(function, arguments):
    try:
        result = function(*(given := copy.deepcopy(arguments)))
    except Exception as error:
        return type(error)
    return repr((result, [each.tolist() if type(each) is np.ndarray else each for each in given]))


def matches(function, *calls):
    compiled = sennit.graph(function)
    for arguments in calls:
        is_same = described(compiled, arguments) == described(function, arguments)
        assert is_same, arguments


class Circle(NamedTuple):
    r: float

    def area(self):
        return 3 * self.r**2


class Square(NamedTuple):
    r: float

    def area(self):
        return self.r**2


class Span(NamedTuple):
    lo: float
    hi: float

    def __contains__(self, value):
        return self.lo <= value <= self.hi

    def __lt__(self, other):
        return self.hi < other.hi

    def __add__(self, other):
        return Span(self.lo + other.lo * SCALE, self.hi)


@dataclasses.dataclass
class Box:
    value: float

    def __len__(self):
        return SCALE

    def __float__(self):
        return float(SCALE)


class Switch(NamedTuple):
    value: float

    def __bool__(self):
        return SCALE > 1

    def __getitem__(self, place):
        return SCALE


def doubled(array):
    array *= 2
    return array


def starred(a, i):
    _, *rest = a[i], 1.0, 2.0
    return rest == [1.0, 2.0]


def assigned_list(a, i):
    items = [1.0, 2.0]
    items[i % 2] = a[i]
    return isinstance(items, list)


def own_function(a, i):
    def rate():
        return 1

    return callable(rate) + 2 * callable(a[:2] * 2)


def branch_of_classes(a, i):
    shape = Circle(2.0)
    if i % 2:
        shape = Square(2.0)
    return shape.area()


def rebinds_for_its_generator(a, i):
    total = a[i]
    for term in (total * k for k in (1, 2, 3)):
        total += term
    return total


def writes_for_its_generator(a, i):
    for term in (a[i] * k for k in (1, 2, 3)):
        a[i] += term
    return a[i]


def drain(terms, a, i):
    for term in terms:
        a[i] += term
    return a[i]


def same_nan(a, i):
    value = float(a[i]) * np.nan
    return value in (value, 1)


def through_a_closure(a, i):
    total = a[i]

    def scaled(k):
        return total * k

    for term in (scaled(k) for k in (1, 2, 3)):
        total += term
    return total


def over_what_it_writes(a, i):
    row = np.ones(3)
    for term in (x * 2 for x in row):
        row[2] = term + a[i]
    return row[2]


def kept_in_enumerate(a, i):
    terms = enumerate(a[i] * k for k in (1, 2, 3))
    for _, term in terms:
        a[i] += term
    return a[i]


def named_or_given_a_default(a, i):
    if i < 2 or (value := a[i]) < 0:
        value = 0.0
    assert a[i] < 99 and (other := a[i]) > -9  # noqa: PT018, RUF018
    if i > 3 and (k := a[i]) > 0:
        value += k
    for k in range(3):
        value += k
    return value + other


# Each takes an array and an index.
TRANSLATED = [
    starred, assigned_list, own_function, same_nan, named_or_given_a_default,
    lambda a, i: np.sum(POINTS[EDGES[i % 3]] * np.ones((2, 2))),
    lambda a, i: EDGES[i % 3][:1] == [0],
    lambda a, i: Span(a[i], 9.0) == Span(1.0, 9.0),
    lambda a, i: hasattr(a[i], "shape") + 10 * hasattr(i, "dtype") + getattr(i, "ndim", 100),
    lambda a, i: ([1, 2], [3, 4])[i % 2] == [1, 2],
    lambda a, i: isinstance(a[i].imag, np.floating),
    lambda a, i: a[i] * 0.5 in Span(0.0, 1.0),
    lambda a, i: Span(a[i], 9.0) < Span(5.0, 2.0),
    lambda a, i: sum(k * k for k, _ in enumerate(a[:2], np.int32(99_998) + np.int32(i))),
]  # fmt: skip
REFUSED = [
    branch_of_classes, rebinds_for_its_generator, writes_for_its_generator,
    through_a_closure, over_what_it_writes, kept_in_enumerate,
    lambda a, i: isinstance(Circle(2.0) if i % 2 else (2.0,), Circle),
    lambda a, i: min(Span(a[i], 9.0), Span(5.0, 2.0)).lo,
    lambda a, i: (Span(a[i], 9.0), 0) < (Span(5.0, 2.0), 1),
    lambda a, i: len(f"{Box(a[i])}"),
    lambda a, i: drain((a[i] * k for k in (1, 2, 3)), a, i),
    lambda a, i: sum((doubled(a[i : i + 1]) for _ in range(3)), 1.0)[0],
    lambda a, i: (Circle(2.0), Square(2.0))[i % 2].area(),
    lambda a, i: (Circle(2.0) if i % 2 else Square(2.0)).area(),
    lambda a, i: 1 if range(i) else 2,
    lambda a, i: {"k0": 5}.get("k%s" % i, -1),  # noqa: UP031
    lambda a, i: f"k{i}" in {"k0": 5},
    lambda a, i: f"{i}" == "0",
]  # fmt: skip


def storing(term):
    def kernel(i, out, a):
        out[i] = term(a, i)

    return kernel


@pytest.mark.parametrize("term", TRANSLATED)
def test_in_a_kernel(term):
    agrees(6, storing(term), np.full(6, -1.0), np.ones(6))


@pytest.mark.parametrize("term", REFUSED)
def test_a_kernel_refuses(term):
    with pytest.raises(sennit.Error):
        sennit.parallel_for(6, storing(term), np.zeros(6), np.ones(6))


@pytest.mark.parametrize("term", TRANSLATED + REFUSED)
def test_in_a_long_loop(term):
    def program(out, a):
        for i in range(100):
            out[i] = term(a, i)

    matches(program, (np.zeros(100), np.ones(100)))


def generator_in_the_loop(a):
    for i in range(100):
        for term in (a[i] * k for k in (1, 2, 3)):
            a[i] += term


def named_on_an_earlier_pass(a):
    for i in range(100):
        if a[i] % 2 == 0 and (last := a[i] * 2) > 100:
            a[i] = 0
        a[i] += last


def named_on_no_pass(a):
    for i in range(100):
        if a[i] < 0 and (last := a[i] * 2) > 100:
            a[i] = 0
        a[i] += last


def sums_one_buffer(a):
    buffer = np.empty_like(a)
    return sum(np.multiply(a, k, out=buffer) for k in (1.0, 2.0, 3.0))[1]


def keeps_a_generator(a):
    scale = 1.0
    terms = (scale for _ in (1, 2))
    twice = a * 2
    scale = twice.sum()
    return list(terms)


def fills_from_itself(a):
    square = a[: 260 * 260].reshape(260, 260)
    np.fill_diagonal(square, a[255:515])
    return (square * 2)[6, 6]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "program",
    [
        generator_in_the_loop, named_on_an_earlier_pass, named_on_no_pass,
        sums_one_buffer, keeps_a_generator, fills_from_itself,
        lambda a: sum(doubled(a) for _ in range(4))[1],
        lambda a: np.trace(a.reshape(280, 250) * 2, np.uint8(3)),
        lambda a: np.triu(a.reshape(-1, 350) * 2, np.uint8(3))[0, 3],
        lambda a: np.pad(a, 2, constant_values=-0.0)[0],
        lambda a: (np.mgrid[np.int32(0) : np.int32(300), np.int32(0) : np.int32(300)] * 2).dtype,
        lambda a: (np.mgrid[0:N:0] * 2)[1],
        lambda a: (np.roll(a, 3, ()) * 2)[0],
        lambda a: np.sum(a * 2, where=None),
        lambda a: np.power(np.full(N, -np.inf, "f2"), 0.5)[0],
    ],
)  # fmt: skip
def test_on_an_array(program):
    matches(program, (np.arange(float(N)),))


def test_a_name_is_read_where_a_short_circuit_has_set_it():
    def kernel(i, out, x):
        if i < 2 or (half := x[i] / 2) < 1:
            return
        out[i] = half + (third if i > 4 and (third := x[i] / 3) > 0 else 0)

    agrees(6, kernel, np.zeros(6), np.arange(6.0))


@pytest.mark.parametrize(
    ("stop", "starts"), [(np.uint8(20), (30, 31, 32)), (np.int8(100), (-100, -101, -102))]
)
def test_a_range_from_a_start_that_varies_to_a_numpy_int(stop, starts):
    def program(a, start, stop):
        for step in range(start, stop):
            a += step

    matches(program, *((np.zeros(N), start, stop) for start in (0, 0, 1, 2, 3, *starts)))


def test_a_long_loop_leaves_real_strings():
    def assigns(a, model):
        for i in range(100):
            a[i] *= 2
            model.status = f"step {i}"

    def appends(a):
        lines = []
        for i in range(100):
            for _ in range(10):
                a[i] += 1
                lines.append("row %s" % i)  # noqa: UP031
        return lines

    matches(assigns, (np.ones(100), SimpleNamespace(status="")))
    matches(appends, (np.ones(100),))


def test_arguments_that_are_equal_and_differ():
    ranges = range(0, 10, 3), range(0, 12, 3), range(0), range(7, 7)
    matches(lambda a, r: (a * r.stop + r.start)[0], *((np.ones(N), each) for each in ranges))
    steps = (np.timedelta64(1, unit) for unit in "sm")
    matches(lambda a, dt: ((a * 2 + 1)[0], dt), *((np.ones(N), each) for each in steps))


def test_changes_to_containers_and_attributes():
    def merges(a, entries):
        for i in range(100):
            same = entries
            same |= {"ran": True}
            a[i] += 1

    def extends(a, items):
        for i in range(100):
            operator.iadd(items, [1.0])
            a[i] += 1

    def reads_its_dict(a, model):
        model.t = model.t + 1
        return (a * model.__dict__["t"] + 0)[0]

    matches(merges, *[(np.ones(100), {"n": 1})] * 2)
    matches(extends, *[(np.ones(100), [0.0])] * 2)
    matches(reads_its_dict, (np.ones(N), SimpleNamespace(t=1.0)))


def test_a_records_own_operator_is_never_stale(monkeypatch):
    def adds(a):
        return (a * (Span(1.0, 2.0) + Span(1.0, 2.0)).lo + 0)[0]

    def measures(a):
        for i in range(100):
            a[i] = len(Box(1.0))
        return a[0]

    def converts(a):
        for i in range(100):
            a[i] = float(Box(1.0))
        return a[0]

    def tests(a):
        return (a * (2 if Switch(1.0) else 3) + 0)[0]

    def subscripts(a):
        return (a * Switch(1.0)[0] + 0)[0]

    for program in (adds, measures, converts, tests, subscripts):
        compiled = sennit.graph(program)
        for scale in (1, 1, 2):
            monkeypatch.setitem(globals(), "SCALE", scale)
            assert compiled(np.ones(N)) == program(np.ones(N))


def test_a_list_that_the_data_picks_is_an_index_of_rows():
    def assembles(forces, a):
        for i in range(200):
            forces[EDGES[i % 3]] += a[i]

    matches(assembles, (np.zeros((4, 2)), np.ones(200)))


def test_a_record_may_refer_to_itself():
    box = Box(None)
    box.value = box

    def kernel(i, out):
        out[i] = box.value is not None

    agrees(2, kernel, np.zeros(2))


def test_a_private_name_is_its_own_classes():
    class Base:
        __k = 2.0

    class Derived(Base):
        __k = 5.0

        def step(self, a):
            return (a * self._Base__k + self.__k)[0]

    assert sennit.graph(Derived.step)(Derived(), np.ones(N)) == 7


@pytest.mark.parametrize(
    ("reducer", "update", "first"),
    [
        (sennit.Max, lambda t, x: max(max(t, x), -1), 9),
        (sennit.Min, lambda t, x: min(min(t, int(x)), -1), 9),
        (sennit.Max, lambda t, x: max(max(t, np.int64(x)), x), 2**62 + 1),
        (sennit.BitXor, lambda t, x: t ^ int(x) ^ -1, 9),
    ],
)
def test_an_accumulator_refuses_a_term_that_it_cannot_hold(reducer, update, first):
    def kernel(i, total, x):
        total = update(total, x[i])

    with pytest.raises(sennit.Error, match="no type holds both|no float is exactly"):
        sennit.parallel_reduce(2, kernel, np.array([first, 5], "u8"), reducer=reducer).get()


def test_a_large_int_is_a_limit_for_floats():
    def kernel(i, least, x):
        least = min(least, x[i], 2**63 - 1)

    assert sennit.parallel_reduce(2, kernel, np.array([7.0, 5.0]), reducer=sennit.Min).get() == 5
