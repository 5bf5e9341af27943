"""Operators and functions mean in a kernel what they do in Python and NumPy."""

import cmath
import itertools
import math
import operator

import numpy as np
import pytest
from kernels import add_up, agrees, assert_same, elementwise

import sennit

INTEGERS = [-128, -17, -8, -7, -1, 0, 1, 2, 3, 7, 8, 64, 127]
FLOATS = [-math.inf, -7.5, -2.0, -0.1, -0.0, 0.0, 0.1, 1.0, 2.5, 1e30, math.inf, math.nan]
COMPARISONS = "lt le gt ge eq ne"


def pairs(values, first, second=None):
    a, b = np.array(list(itertools.product(values, repeat=2))).T
    return a.astype(first), b.astype(second or first)


def all_agree(names, a, b):
    """In one kernel, since each costs a compile."""
    functions = [getattr(operator, name, None) or getattr(np, name) for name in names.split()]
    with np.errstate(all="ignore"):
        wanted = [function(a, b) for function in functions]
    got = [np.zeros_like(each) for each in wanted]

    def kernel(i):
        for out, function in zip(got, functions, strict=True):
            value = function(a[i], b[i] if isinstance(b, np.ndarray) else b)
            assert value.dtype == out.dtype
            out[i] = value

    sennit.parallel_for(len(a), kernel)
    for each in zip(got, wanted, strict=True):
        assert_same(*each)


@pytest.mark.parametrize("types", ["i1 i1", "u1 u1", "i4 i8", "u4 i2", "u8 u8", "i8 i8"])
def test_integer_operators_are_numpys(types):
    names = "add sub mul truediv floordiv mod and_ or_ xor lshift rshift minimum maximum fmod gcd"
    all_agree(f"{names} {COMPARISONS}", *pairs(INTEGERS, *types.split()))


@pytest.mark.parametrize("divisor", [-8, -3, 1, 3, 8])
def test_dividing_by_a_python_int_rounds_down(divisor):
    all_agree("floordiv mod mul", np.array(INTEGERS, "i2"), divisor)


def test_signed_and_unsigned_compare_by_value():
    all_agree(COMPARISONS, *pairs(INTEGERS, "i8", "u8"))
    all_agree(COMPARISONS, *pairs(INTEGERS, "u8", "i1"))
    all_agree(COMPARISONS, np.array(INTEGERS).astype("u1"), -1)


@pytest.mark.parametrize("types", ["f8 f8", "f4 f4", "f4 f8"])
def test_float_operators_are_numpys(types):
    names = f"add sub mul truediv floordiv mod copysign fmod {COMPARISONS}"
    all_agree(names, *pairs(FLOATS, *types.split()))


def test_numpys_extremes_mind_nan_and_pythons_do_not():
    a, b = pairs([-1.0, 2.0, math.nan], "f8")
    all_agree("minimum maximum fmin fmax", a, b)
    for pick in (min, max):
        assert_same(elementwise(pick, a, b), np.array(list(map(pick, a, b))))


@pytest.mark.parametrize("size", [abs, lambda x: np.copysign(x, 1.0)])
@pytest.mark.parametrize("pick", [np.maximum, np.minimum, np.fmax, np.fmin])
def test_an_extreme_of_zero_and_a_magnitude(pick, size):
    x = np.array([-3.0, -1e-310, 2.0, math.inf, -math.inf, math.nan])
    assert_same(elementwise(lambda a: pick(0.0, size(a)), x), pick(0.0, abs(x)))
    assert_same(elementwise(lambda a: pick(size(a), 0.0), x), pick(abs(x), 0.0))


def test_a_python_number_takes_an_arrays_type():
    def kernel(i, out, x, h):
        assert (x[i] * 0.1).dtype == (x[i] * i).dtype == np.sqrt(x[i]).dtype == np.float32
        assert (h[i] * 31).dtype == (h[i] * (1 if x[i] > 0 else 2)).dtype == np.uint32
        assert (h[i] + i).dtype == np.uint32
        out[i] = x[i] * 0.1

    x, out = np.linspace(0, 1, 50, dtype="f4"), np.zeros(50)
    sennit.parallel_for(50, kernel, out, x, np.zeros(50, "u4"))
    np.testing.assert_array_equal(out, x * 0.1)


def test_a_hash_wraps_as_numpys_does():
    def kernel(i, out, data):
        h = np.uint32(17)
        for k in range(i + 1):
            h = h * 31 + data[k]
        out[i] = h

    agrees(20, kernel, np.zeros(20, "i8"), np.arange(20, dtype="u4") * 123456789)


def test_bools_count_as_in_python():
    def kernel(i, out):
        a, b = i > 2, i % 2 == 0
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = a + b, a - b, -a, (a & b) | (a ^ b)

    agrees(6, kernel, np.zeros((6, 4), int))


def test_powers():
    def kernel(i, out, x):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = i**3, 2**i, (-1) ** i, 3**i
        out[i, 4], out[i, 5], out[i, 6] = x[i] ** 2, x[i] ** 0.5, x[i] ** -1
        out[i, 7], out[i, 8], out[i, 9] = x[i] ** x[i], (i + 1) ** -2, 2.0**-i

    agrees(12, kernel, np.zeros((12, 10)), np.linspace(0.5, 3, 12), rtol=1e-15)


def test_conversions_and_rounding():
    def kernel(i, out, x):
        v = x[i]
        out[i, 0], out[i, 1], out[i, 2] = int(v), round(v), math.floor(v)
        out[i, 3], out[i, 4], out[i, 5] = math.ceil(v), math.trunc(v) // 2, round(v, 1)
        out[i, 6], out[i, 7], out[i, 8] = float(i) / 3, np.float32(v), np.int8(i * 9)
        out[i, 9], out[i, 10] = divmod(v, 2)
        out[i, 11] = x[int(abs(v))] + bool(v)

    x = np.array([-2.5, -1.26, -0.5, 0, 0.5, 1.5, 2.5, 3.71])
    agrees(len(x), kernel, np.zeros((len(x), 12)), x)


def test_the_math_module():
    names = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 exp2 log log2 log10"
    names += " log1p sqrt cbrt erf erfc gamma lgamma fabs degrees radians isnan isinf isfinite"
    unary = [getattr(math, name) for name in names.split()]
    binary = [math.atan2, math.hypot, math.pow, math.log, math.fmod, math.remainder, math.isclose]

    def kernel(i, out, x):
        for k, function in enumerate(unary):
            out[i, k] = function(x[i])
        for k, function in enumerate(binary, len(unary)):
            out[i, k] = function(x[i], 0.3)
        out[i, -1] = math.ldexp(x[i], i) + math.dist((x[i], 1), (0, 2)) + math.hypot(i, 2, 3)

    agrees(9, kernel, np.zeros((9, 40)), np.linspace(0.1, 0.9, 9), rtol=1e-13)


@pytest.mark.parametrize("types", ["i1 u1", "i4 i4", "i8 i8", "u8 i8"])
def test_math_gcd_is_exact_for_any_integers(types):
    def kernel(i, out, a, b):
        out[i, 0], out[i, 1] = math.gcd(a[i], b[i]), math.gcd(a[i], -90, i)
        out[i, 2] = math.gcd(b[i]) + math.gcd() * math.gcd(4, 6)

    a, b = pairs([*INTEGERS, 360, -84], *types.split())
    agrees(len(a), kernel, np.zeros((len(a), 3), "u8"), a, b)


def test_numpys_functions():
    def kernel(i, out, x):
        v = x[i]
        out[i, 0], out[i, 1], out[i, 2] = np.exp(v), np.sign(v), np.clip(v, -1, 1)
        out[i, 3], out[i, 4], out[i, 5] = np.where(v > 0, v, 7), np.abs(v), np.floor(v)
        out[i, 6] = np.arctan2(v, np.pi) + np.finfo(x.dtype).eps + np.square(v)

    agrees(9, kernel, np.zeros((9, 7)), np.linspace(-2.2, 2.2, 9), rtol=1e-14)


def test_complex_numbers():
    def kernel(i, out, z):
        a, b = z[i], complex(i + 1, -0.5)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = a * b + 1j, a / b, 2 - a, a.conjugate() * 3
        out[i, 4], out[i, 5], out[i, 6], out[i, 7] = abs(a), a**3, a**b, cmath.exp(a)
        out[i, 8], out[i, 9], out[i, 10] = cmath.sqrt(a), np.sin(a), cmath.phase(a) + a.imag
        w = 0
        for _ in range(i):
            w = w * 0.5 + a
        out[i, 11] = w if a != b else 1

    z = np.linspace(-2, 2, 8) + 1j * np.linspace(3, -1, 8)
    agrees(8, kernel, np.zeros((8, 12), complex), z, rtol=1e-13)
    assert complex(sennit.parallel_reduce(8, add_up, z)) == pytest.approx(z.sum())


def test_scalars_have_the_same_arithmetic():
    a, b = sennit.Scalar(-7), sennit.Scalar(2.0, np.float32)
    assert [(a // 2).get(), (a % 2).get(), (a / 2).get(), abs(a).get()] == [-4, 1, -3.5, 7]
    assert isinstance(np.sqrt(b), sennit.Scalar)
    assert (b * 0.1).dtype == np.float32
    assert np.where(a < 0, b, 5).get() == 2
    assert f"{b:.2f} {a}" == "2.00 -7"
    assert (math.sqrt(b), int(a), bool(a < 0), [1, 2][a + 8]) == (math.sqrt(2), -7, True, 2)
    np.testing.assert_array_equal(np.ones(2) * b, [2, 2])
    assert np.isclose(b, 2)


def test_a_variable_changes_and_its_snapshot_does_not():
    dt = same = sennit.Variable("dt", 0.5)
    before = sennit.Scalar(dt)
    dt *= 4
    dt += before
    assert dt is same
    assert (dt.get(), before.get()) == (2.5, 0.5)
    count = sennit.Variable(0)
    with pytest.raises(sennit.Error, match="fraction"):
        count += 0.5


def test_a_python_number_is_not_narrowed_by_what_another_path_holds():
    def kernel(i, out, small, single, wide):
        v, counts, t = 200, [0, 0], i / 3
        if i > 8:
            v, t = small[i], single[i]
        counts[0] = small[i]
        for _ in range(300):
            counts[1] += 1
        out[i, 0], out[i, 1], out[i, 2] = v + 100, counts[1], t
        out[i, 3] = (small[i] if i > 8 else 0) - 1 + max(small[i], 200) + 100
        out[i, 4] = int(wide[i]) - 2

    arrays = [np.arange(4, dtype=dtype) for dtype in ("u1", "f4", "u8")]
    agrees(4, kernel, np.zeros((4, 5)), *arrays)


def test_a_sum_is_not_taken_to_be_positive_because_it_is_on_another_path():
    def kernel(i, out, x):
        total = (x[i] if i % 2 else 0) + x[i] % 5
        out[i, 0], out[i, 1], out[i, 2] = total % 97, total // 3, abs(total)

    agrees(8, kernel, np.zeros((8, 3), int), np.arange(-20, -12))
