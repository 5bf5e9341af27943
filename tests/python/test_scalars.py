"""Each operation, on each mix of Python's and NumPy's numbers, gives what Python gives, or fails.

A case's kernel is run on all the values that Python takes, and then on some that it refuses.
SEEDS asks for more of the mixes.
"""

import cmath
import itertools
import math
import operator
import os
import random
import warnings

import numpy as np
import pytest
from kernels import assert_same

import sennit

INTEGERS = [0, 1, -1, 2, 3, -7, 8, 63, 64, 127, -128, 255, 300, 2**31, 2**53, 2**63 - 1, -(2**63)]
FLOATS = [
    0.0,
    -0.0,
    0.1,
    0.5,
    -1.0,
    2.0,
    3.0,
    -7.5,
    1e3,
    1e30,
    1e308,
    math.inf,
    -math.inf,
    math.nan,
]
COMPLEX = [0j, 1 + 0j, -2 + 0j, complex(-0.0, 1), 0.1 - 0.7j, 3 + 4j, complex(math.inf, 1)]
TYPES = [
    *(bool, int, float, complex, np.bool_, np.int8, np.uint8, np.int32, np.int64, np.uint64),
    *(np.float32, np.float64, np.complex64, np.complex128),
]
REAL_TYPES = [each for each in TYPES if np.dtype(each).kind != "c"]
MIXES = int(os.environ.get("SEEDS", 3))


def values_of(kind):
    dtype = np.dtype(kind)
    if dtype.kind in "iu":
        return [n for n in INTEGERS if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max]
    return {"b": [False, True], "f": FLOATS, "c": COMPLEX}[dtype.kind]


def may_be_refused(function, given):
    """Whether Python takes it, but 64 bits may not be enough."""
    integers = [int(value) for value in given if isinstance(value, int | np.integer)]
    if function in (operator.pow, operator.lshift) and all(isinstance(v, int) for v in given):
        return given[1] > 300 or (function is operator.pow and 2**53 < abs(pow(*given)) < 2**64)
    if function in (min, max) and np.uint64 in map(type, given) and min(given) < 0:
        return True
    meets_float = function is operator.truediv or len(integers) < len(given)
    return meets_float and max(map(abs, integers), default=0) > 2**53


def outcomes(function, kinds):
    """What Python gives, by the arguments; and the arguments that it refuses."""
    given, refused = [], []
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for values in itertools.product(*map(values_of, kinds)):
            arguments = [kind(value) for kind, value in zip(kinds, values, strict=True)]
            try:
                if may_be_refused(function, arguments):
                    continue
                result = function(*arguments)
            except (ArithmeticError, TypeError, ValueError):
                refused.append(arguments)
                continue
            if type(result) is int and abs(result) >= 2**63 - 2**30:
                refused += [arguments] * (abs(result) >= 2**64)
            elif type(result) is complex and not any(map(np.iscomplexobj, arguments)):
                refused.append(arguments)
            else:
                given.append((arguments, result[()] if type(result) is np.ndarray else result))
    return given, refused


def run(function, kinds, rows, result_type):
    with np.errstate(all="ignore"):
        arrays = [np.array(column, kind) for kind, column in zip(kinds, zip(*rows), strict=True)]  # noqa: B905
    out = np.zeros(len(rows), result_type or complex)

    def kernel(i):
        result = function(*[kind(array[i]) for kind, array in zip(kinds, arrays, strict=True)])
        assert result_type is None or isinstance(result, result_type)
        out[i] = result

    sennit.parallel_for(len(rows), kernel)
    return out


def compare(function, kinds, ulps=0):
    given, refused = outcomes(function, kinds)
    for result_type in dict.fromkeys(type(result) for _, result in given):
        rows, wanted = zip(*[each for each in given if type(each[1]) is result_type], strict=True)
        got, wanted = run(function, kinds, rows, result_type), np.array(wanted, result_type)
        if ulps and wanted.dtype.kind == "f":
            info = np.finfo(result_type)
            np.testing.assert_allclose(got, wanted, ulps * info.eps, info.smallest_subnormal)
        elif function in (np.maximum, np.minimum, np.fmax, np.fmin):  # either zero may win a tie
            np.testing.assert_array_equal(got, wanted)
        else:
            assert_same(got, wanted)
    for row in random.Random(0).sample(refused, min(len(refused), 4 * MIXES)):
        with pytest.raises(sennit.Error):
            print(row, run(function, kinds, [row], None))


def cases(functions, types, count):
    """Python's own types always, and some other mixes."""
    mixes = list(itertools.product(types, repeat=count))
    for function in functions:
        others = random.Random(function.__name__).sample(mixes, min(MIXES, len(mixes)))
        for kinds in dict.fromkeys([(int,) * count, (float,) * count, *others]):
            names = "-".join(
                each.__name__ + "_" * (each is np.bool_) for each in (function, *kinds)
            )
            yield pytest.param(function, kinds, id=f"{function.__module__}.{names}")


def named(module, names):
    return [getattr(module, name) for name in names.split()]


EXACT_ON_ANY = named(operator, "add sub mul truediv eq ne")
EXACT_ON_REALS = [
    *named(operator, "floordiv mod lshift rshift and_ or_ xor lt ge"),
    *named(np, "add subtract floor_divide maximum fmin less logical_and copysign"),
    *(min, max, math.copysign, math.fmod, math.remainder, math.isclose),
]
EXACT_OF_ONE = [
    *named(operator, "neg invert not_"),
    *named(math, "sqrt floor ceil isnan fabs"),
    *named(np, "sqrt square absolute sign floor isfinite invert"),
    *(abs, bool, int, float, np.float32),
]
NEAR_OF_ONE = named(math, "exp expm1 log log1p sin tan asin acosh atanh sinh tanh gamma lgamma")


@pytest.mark.parametrize(
    ("function", "kinds"),
    [
        *cases(EXACT_ON_ANY, TYPES, 2),
        *cases(EXACT_ON_REALS, REAL_TYPES, 2),
        *cases(EXACT_OF_ONE, REAL_TYPES, 1),
    ],
)
def test_the_same_bits(function, kinds):
    compare(function, kinds)


@pytest.mark.parametrize(
    ("function", "kinds"),
    [*cases([operator.pow, math.pow], REAL_TYPES, 2), *cases(NEAR_OF_ONE, [np.float32], 1)],
)
def test_nearly_the_same(function, kinds):
    compare(function, kinds, ulps=8 if function in (math.gamma, math.lgamma) else 2)


@pytest.mark.parametrize("function", [operator.add, operator.sub, operator.mul, operator.invert])
@pytest.mark.parametrize("kinds", [(np.bool_, np.bool_), (bool, np.bool_), (bool, bool)])
def test_bools(function, kinds):
    compare(function, kinds[: 1 if function is operator.invert else 2])


@pytest.mark.parametrize("function", [operator.mul, operator.truediv, operator.sub])
@pytest.mark.parametrize(
    "kinds", [(complex, complex), (np.complex128, complex), (float, np.complex64)]
)
def test_complex_arithmetic(function, kinds):
    compare(function, kinds)


@pytest.mark.parametrize("function", named(operator, "add sub mul truediv"))
@pytest.mark.parametrize("kinds", [(complex, complex), (float, complex), (complex, float)])
def test_pythons_complex_numbers_follow_its_version(function, kinds, monkeypatch):
    parts = (-0.0, 2.0, 1e300, -math.inf, math.nan)
    monkeypatch.setitem(globals(), "COMPLEX", [complex(a, b) for a in parts for b in parts])
    compare(function, kinds)


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
@pytest.mark.parametrize("digits", [None, 0, 1, 2, 7])
def test_round(kind, digits):
    ties = np.arange(-2005, 2005, 5) / 1000
    rows = [[kind(value)] for value in (*ties, 2.675, 1e15 + 0.25, 1e18, -1e-9)]
    wanted = [round(row[0], digits) for row in rows]
    got = run(lambda x: round(x, digits), [kind], rows, type(wanted[0]))
    assert_same(got, np.array(wanted))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_power_has_the_same_bits_whether_its_exponent_is_data_or_not(kind):
    exponents = [0, 1, 2, 3, 4, 5, 7, 11, 16, 17, 0.5, -1, -2, 2.5]
    with np.errstate(all="ignore"):
        x = np.array([*FLOATS, *np.random.default_rng(0).uniform(-3, 3, 500)], kind)
        wanted = np.array([[kind(np.longdouble(v) ** n) for n in exponents] for v in x])
    known, by_data = np.zeros_like(wanted), np.zeros_like(wanted)

    def kernel(i, data):
        for k, n in enumerate(exponents):
            known[i, k] = x[i] ** n
        for k in range(len(data)):
            by_data[i, k] = x[i] ** data[k]

    sennit.parallel_for(len(x), kernel, np.array(exponents, kind))
    assert_same(by_data, known)
    finite = np.isfinite(wanted)
    assert_same(known[~finite], wanted[~finite])
    np.testing.assert_array_max_ulp(known[finite], wanted[finite], 1)


def test_exp_fails_only_past_the_last_finite_result():
    last = math.log(np.finfo(float).max)
    assert run(math.exp, [float], [[last]], float) == pytest.approx(math.exp(last))
    with pytest.raises(sennit.Error, match="no finite value"):
        run(math.exp, [float], [[math.nextafter(last, math.inf)]], float)


def test_cmath_fails_where_python_does():
    assert run(cmath.sqrt, [np.float32], [[-4]], complex) == 2j
    for function, value in ((cmath.log, 0), (cmath.exp, 1000)):
        with pytest.raises(sennit.Error, match="no finite value"):
            run(function, [complex], [[value]], complex)
