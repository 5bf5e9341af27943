"""A kernel's statements do what they do in Python."""

import dataclasses
import functools
import itertools
import math
import typing

import numpy as np
import pytest
from kernels import agrees

import sennit

N = 37  # so that there is a partial vector
DATA = np.random.default_rng(0).integers(-9, 10, N)


def on_data(kernel, columns=1):
    agrees(N, kernel, np.zeros((N, columns)), DATA)


def test_branches_and_early_return():
    def kernel(i, out, x):
        if x[i] == 0:
            return
        if x[i] < -3:
            t, pair = 1, (2, 0.5)
        elif x[i] < 3:
            t, pair = x[i] / 2, (i, 3)
        else:
            if i % 2:
                return
            t, pair = -i, (0, 0)
        out[i] = t + pair[0] * pair[1]

    on_data(kernel)


def test_break_continue_and_else():
    def kernel(i, out, x):
        total = 0
        for k in range(i, N):
            if x[k] < 0:
                continue
            if x[k] > 7:
                break
            total += x[k]
        else:
            total = -total
        out[i, 0] = total
        for k in range(50):
            if k * k > i:
                break
        out[i, 1] = k
        while (step := total // 3) > 0:
            total -= step
            if total == 5:
                break
        else:
            total += 100
        out[i, 2] = total + step

    on_data(kernel, 3)


def test_a_swap_in_a_loop_takes_both_old_values():
    def kernel(i, out, x):
        a, b = i + 1, abs(x[i])
        while b:
            a, b = b, a % b
        p = (0, 1)
        for _ in range(i):
            p = (p[1], p[0] + p[1])
        out[i] = a + p[0]

    on_data(kernel)


def test_a_guarded_division_by_a_count_that_starts_at_zero():
    def kernel(i, out, x):
        count = 0
        for k in range(i):
            if k > 0:
                out[i, 0] += 100 // count + x[k]
            count += 1  # noqa: SIM113

    on_data(kernel)


def test_ranges_with_steps():
    def kernel(i, out, x):
        for k in range(i, -1, -3):
            out[i, 0] += k
        for k in range(1, 30, abs(x[i]) + 1):
            out[i, 1] += k
        for k in reversed(range(i)):
            out[i, 2] = out[i, 2] / 2 + k
        for k in range(x[i], 0, -1 if x[i] > 0 else 2):
            out[i, 3] += k

    on_data(kernel, 4)


def test_and_or_and_conditional_expressions_evaluate_only_what_python_does():
    def noted(out, i, value):
        out[i, 0] += 1
        return value

    def kernel(i, out, x):
        if (i + 1 < N and x[i + 1] > 0) or noted(out, i, i % 3):
            out[i, 1] = 1
        out[i, 2] = (x[i] % 2 and noted(out, i, 5)) or -i
        out[i, 3] = noted(out, i, 1) if x[i] > 0 else x[i - 1] if i else 9
        out[i, 4] = -5 < x[i] <= noted(out, i, 4) != i
        out[i, 5] = (x[i] in (1, 2, 3)) + (i not in range(4, 9)) + ((i, x[i]) == (0, x[0]))

    on_data(kernel, 6)


def test_returns_from_inside_a_called_functions_loops():
    @sennit.kernel
    def find(x, start, wanted):
        for k in range(start, N):
            for j in range(k, N):
                if x[k] + x[j] == wanted:
                    return k, j
                if j > k + 4:
                    break
        return -1, -1

    def kernel(i, out, x):
        for wanted in range(i % 3, 3):
            k, j = find(x, i, wanted=wanted * 5)
            out[i, 0] += k * j

    on_data(kernel)


def test_functions_of_every_sort():
    class Scaled:
        factor = 3

        def __call__(self, v):
            return self.twice(v) * self.factor if v > 0 else 0

        def twice(self, v):
            return 2 * v

    def power(v, n):
        return 1 if n == 0 else v * power(v, n - 1)

    def spread(first, *rest, scale=2, **more):
        return (first + sum(rest) + more["extra"]) * scale

    scaled, cube = Scaled(), functools.partial(power, n=3)

    def kernel(i, out, x):
        def shifted(v, by=1):
            return v + by + offset

        offset = i
        pick = lambda a, b: a if a > b else b  # noqa: E731
        out[i] = scaled(x[i]) + cube(x[i]) + shifted(2) + pick(i, 9) + spread(*(i, 2), extra=i)

    on_data(kernel)


class Point(typing.NamedTuple):
    x: float
    y: float


@dataclasses.dataclass
class Settings:
    weights: tuple
    table: np.ndarray


def test_tuples_records_and_lists():
    settings = Settings((0.5, 0.25, 2), np.arange(10.0))

    def kernel(i, out, x):
        p = Point(i, 1)
        if x[i] > 0:
            p = Point(p.y, x[i])
        first, *others = p.x, p.y, settings.weights[i % 3], settings.table[abs(x[i])]
        sums = [0] * 3
        for k in range(i):
            sums[k % 3] += x[k] / 2
        squares = [v * v for v in others]
        out[i] = first + sum(squares) + max(sums) + sums[-1]
        for di, dj in itertools.product((-1, 1), repeat=2):
            out[i, 0] += di * dj * i
        for a, b in ((1, 2.0), (3, 4.0), (5, 6.0)):
            if a > x[i]:
                break
            out[i, 0] += b

    on_data(kernel)


def test_generators_over_ranges_that_are_data():
    def kernel(i, out, x):
        out[i, 0] = sum(x[k] * j for k in range(i) if x[k] > 0 for j in range(2))
        out[i, 1] = any(x[k] > 8 for k in range(i)) + 2 * all(v for v in x[:i])

    on_data(kernel, 2)


def test_rows_and_slices():
    def kernel(i, out, x, grid):
        row = grid[i]
        for k, (a, b) in enumerate(zip(row, x[i : i + 3], strict=False)):
            out[i, 0] += k * a * b
        tail = x[x[i] :: -2]
        out[i, 1] = len(tail) + tail[-1] + grid[:, 1][i] + row.shape[0]
        out[i, 2:] = i

    agrees(N, kernel, np.zeros((N, 4)), DATA, np.arange(N * 5).reshape(N, 5))


def test_arrays_of_one_iteration():
    def kernel(i, out, x):
        counts, m = np.zeros(4, int), np.array([[1, i], [0.5, 2]])
        for k in range(i):
            counts[x[k] % 4] += 1
        out[i] = counts[i % 4] + m[i % 2, 1] + np.ones((2, 2))[1, 0]

    on_data(kernel)


def test_print(capfd):
    def kernel(i, x):
        print("at {", i, f"{x[i]:.2f}")

    sennit.parallel_for(2, kernel, np.array([0.5, 2]))
    assert capfd.readouterr().out == "at { 0 0.50\nat { 1 2.00\n"


counter = 0
seen = []


def with_try(i, x):
    try:
        x[i] = 1
    finally:
        pass


def with_global(i, x):
    global counter


def with_append(i, x):
    seen.append(1)


def with_outer_list(i, x):
    seen[0] = 1


def with_random(i, x):
    x[i] = np.random.rand()


def with_whole_array(i, x):
    x[i] = math.sqrt(x)


def with_sorted_array(i, x):
    x[i] = np.sort(x)[0]


def with_float_index(i, x):
    x[i / 2] = 1


def with_typo(i, x):
    x[i] = countre  # noqa: F821


def with_result(i, x):
    return x[i]


def with_recursion(i, x):
    return with_recursion(i - 1, x) if i else None


def with_overrun(i, x):
    x[i + 1] = 0


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (with_try, "try is not supported"),
        (with_global, "global is not supported"),
        (with_append, "append cannot be called"),
        (with_outer_list, "only to an array"),
        (with_random, "rand cannot be called"),
        (with_whole_array, "a whole array to sqrt"),
        (with_sorted_array, "only NumPy can work out its sort"),
        (with_float_index, "must be an integer"),
        (with_typo, "countre is not defined"),
        (with_result, "nothing takes"),
        (with_recursion, "recursion"),
    ],
)
def test_a_mistake_names_its_line_and_runs_nothing(kernel, words):
    x = np.zeros(4)
    with pytest.raises(sennit.Error, match=words) as caught:
        sennit.parallel_for(4, kernel, x)
    assert str(caught.value).startswith(
        f"{__file__}:{kernel.__code__.co_firstlineno + 1}: in with_"
    )
    assert not x.any()
    assert not seen


def test_an_overrun_names_the_array():
    with pytest.raises(sennit.Error, match=r'with_overrun.*"x"'):
        sennit.parallel_for(4, with_overrun, np.zeros(4))


def test_names_that_the_data_would_decide():
    def perhaps_unset(i, x):
        if x[i] > 0:
            t = 1
        x[i] = t

    def either_array(i, x, y):
        a = x
        if i:
            a = y
        a[i] = 1

    def growing(i, x):
        items = ()
        for k in range(i):
            items = (*items, k)
        x[i] = len(items)

    x = np.zeros(4)
    for kernel, args, words in [
        (perhaps_unset, [x], "t may have no value"),
        (either_array, [x, x.copy()], "neither it nor its original can be changed"),
        (either_array, [*np.zeros((2, 99))], "a is an array that depends on the data"),
        (growing, [x], "items changes from pass to pass"),
    ]:
        with pytest.raises(sennit.Error, match=words):
            sennit.parallel_for(4, kernel, *args)


def test_a_loop_over_an_array_sees_what_it_writes_there():
    def kernel(i, rows):
        for k, (v, w) in enumerate(zip(rows[i], (1, 2, 3), strict=False)):
            rows[i, k + 1] += v * w

    agrees(3, kernel, np.ones((3, 4)))


def test_scopes():
    def kernel(i, out, x):
        def at(d):
            return x[(i + d) % N]

        k = i % 5
        out[i, 0] = sum([at(i) for i in range(3)]) + [at(i) for i in range(3)][1]
        out[i, 1] = sum(x[k] for k in range(k)) + sum(x[k:i]) + max(v for v in x[: i + 1])
        if i in {1, 2} or (i > 3 and (r := x[i] / 2) > 1 and r < 4):
            out[i, 2] = 1
        if i > 3 and (s := x[i] / 2) > 1:
            out[i, 3] = s

    on_data(kernel, 4)


def test_a_users_properties_and_operators_are_traced():
    @dataclasses.dataclass
    class Vector:
        x: float

        def __add__(self, other):
            return Vector(self.x + other.x)

        @property
        def size(self):
            return self.x if self.x > 0 else -self.x

    def kernel(i, out, x):
        out[i] = (Vector(x[i]) + Vector(1)).size

    on_data(kernel)


def test_updates_of_one_element_or_variable_all_count():
    def kernel(i, x, count):
        x[0] += i
        x[-1] = max(x[-1], i % 7)
        count += 1

    x, count = np.zeros(2), sennit.Variable(0)
    sennit.parallel_for(100_000, kernel, x, count)
    assert [*x, count.get()] == [sum(range(100_000)), 6, 100_000]


def test_updates_that_would_be_lost():
    def either_variable(i, x, a, b):
        t = a if i else b
        t += 1

    def beyond_a_slice(i, x, a, b):
        x[i] = x[1:3][2]

    for kernel, words in [
        (either_variable, "only some paths"),
        (beyond_a_slice, "out of bounds"),
    ]:
        with pytest.raises(sennit.Error, match=words):
            sennit.parallel_for(4, kernel, np.zeros(4), sennit.Variable(0), sennit.Variable(0))
