"""What test_comm.py has every rank of a job run."""

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit
from sennit import comm
from sennit.comm import Communicator, Grid

world = Communicator.world()
RANK, SIZE = world.rank, world.size
RIGHT, LEFT = (RANK + 1) % SIZE, (RANK - 1) % SIZE
TRIANGLE = SIZE * (SIZE + 1) // 2


def eagerly(calls):
    return calls()


def in_deferred(calls):
    with sennit.deferred():
        return calls()


def in_capture(calls):
    results = []
    sennit.capture(lambda: results.append(calls())).launch()
    return results[0]


def in_graph(calls):
    return sennit.graph(calls)()


@pytest.fixture(params=[eagerly, in_deferred, in_capture, in_graph])
def run(request):
    return request.param


def of_rank(rank, n, dtype=float):
    return ((np.arange(n) * 7 + rank * 3) % 11 + 1).astype(dtype)


def test_all_reduce_is_in_place_on_arrays_and_variables(run):
    array, strided = np.full(5000, RANK + 1.0), np.full((4, 6), RANK + 1, np.int16)
    view, shared = sennit.View(3, dtype="c8"), world.allocate("shared", (70, 90), dtype="f4")
    variable = sennit.Variable(RANK + 1)
    view[:], shared[:] = (RANK + 1) * (1 + 2j), RANK + 1

    def calls():
        for data in (array, strided[:, ::2].T, view, shared, variable):
            assert comm.all_reduce(world, data) is None

    run(calls)
    assert (array == TRIANGLE).all()
    assert (strided == [TRIANGLE, RANK + 1] * 3).all()
    assert (view == TRIANGLE * (1 + 2j)).all()
    assert (shared.label, shared.shape, shared.dtype) == ("shared", (70, 90), np.float32)
    assert (shared == TRIANGLE).all()
    assert variable.get() == TRIANGLE


def test_a_scalar_or_a_number_gives_a_new_scalar(run):
    x = np.full(10, RANK + 1.0)

    def calls():
        own = sennit.parallel_reduce(10, add_up, x)
        return (
            comm.all_reduce(world, own),
            own,
            comm.all_reduce(world, RANK, sennit.Max),
            comm.all_reduce(world, own > 0),
            comm.all_reduce(world, RANK == 0, sennit.LogicalAnd),
            comm.all_reduce(world, (RANK + 1) * (1 - 1j)),
            comm.broadcast(world, own, SIZE - 1),
        )

    wanted = [10 * TRIANGLE, x.sum(), SIZE - 1, SIZE, SIZE == 1, TRIANGLE * (1 - 1j), 10 * SIZE]
    assert [result.get() for result in run(calls)] == wanted


@pytest.mark.parametrize(
    ("reducer", "ufunc", "dtype"),
    [
        (sennit.Prod, np.multiply, "f8"),
        (sennit.Min("f4"), np.minimum, "f4"),
        (sennit.Max(), np.maximum, "i1"),
        (sennit.BitAnd, np.bitwise_and, "u2"),
        (sennit.BitOr, np.bitwise_or, "i8"),
        (sennit.BitXor, np.bitwise_xor, "u4"),
    ],
)
def test_reducers(reducer, ufunc, dtype):
    data = of_rank(RANK, 40, dtype)
    comm.all_reduce(world, data, reducer)
    assert (data == ufunc.reduce([of_rank(r, 40, dtype) for r in range(SIZE)])).all()


@pytest.mark.skipif(SIZE == 1, reason="a plan has at least two ranks")
def test_a_plan_and_any_order_reach_the_graph():
    plan = sennit.collective.build("allreduce_ring", SIZE)

    @sennit.graph
    def step(x, y):
        comm.all_reduce(world, x, plan=plan)
        comm.all_reduce(world, y, any_order=True)

    x, y = np.full((2, 600), RANK + 1.0)
    step(x, y)
    assert (x == TRIANGLE).all()
    assert (y == TRIANGLE).all()
    assert "allreduce_ring" in step.explain()
    assert "in any order" in step.explain()


def test_the_other_collectives(run):
    own, share = of_rank(RANK, 2 * SIZE), slice(2 * RANK, 2 * RANK + 2)
    own.flags.writeable = False
    everyones = np.array([of_rank(r, 2 * SIZE) for r in range(SIZE)])
    whole, part, crossed = np.zeros((SIZE, 2 * SIZE)), np.zeros(2), np.zeros((SIZE, 2))
    roots, numbers = own.copy(), np.zeros(SIZE, complex)

    def calls():
        comm.all_gather(world, own, whole)
        comm.all_gather(world, RANK * 1j, numbers)
        comm.reduce_scatter(world, own, part, sennit.Max)
        comm.barrier(world)
        comm.all_to_all(world, own, crossed)
        comm.broadcast(world, roots, root=SIZE - 1)

    run(calls)
    assert (whole == everyones).all()
    assert (numbers == np.arange(SIZE) * 1j).all()
    assert (part == everyones.max(0)[share]).all()
    assert (crossed == everyones[:, share]).all()
    assert (roots == everyones[-1]).all()


def test_collectives_with_a_root(run):
    root, part, back = SIZE - 1, of_rank(RANK, 5), np.zeros(10)[::2]
    whole = np.zeros((SIZE, 5)) if root == RANK else None

    def calls():
        comm.gather(world, part, whole, root)
        comm.scatter(world, whole, back, root)
        comm.reduce(world, part, root, sennit.Max)
        return comm.reduce(world, RANK + 1, root)

    comm.reduce(world, np.zeros((0, 3)) if root == RANK else np.broadcast_to(1.0, (0, 3)), root)
    assert run(calls).get() == (TRIANGLE if root == RANK else RANK + 1)
    assert back.tolist() == of_rank(RANK, 5).tolist()
    everyones = [of_rank(rank, 5) for rank in range(SIZE)]
    assert part.tolist() == (np.max(everyones, 0) if root == RANK else back).tolist()


def test_all_to_all_with_counts(run):
    sent, received = np.full(TRIANGLE, RANK), np.full(SIZE * SIZE + 1, -1)
    going, coming = np.arange(1, SIZE + 1), np.zeros(SIZE, int)
    run(lambda: comm.all_to_all(world, sent, received, counts_sent=going, counts_received=coming))
    assert (coming == RANK + 1).all()
    assert (received[: coming.sum() + 1] == [*np.repeat(range(SIZE), RANK + 1), -1]).all()


def test_messages_round_a_ring(run):
    ring, start, variable = of_rank(RANK, 9), np.zeros(SIZE + 1), sennit.Variable(0.0)

    def calls():
        comm.send(world, RANK + 0.5, RIGHT, tag=7)
        comm.send_first(world, ring, sennit.Scalar(RANK) + 1, RIGHT, tag=8)
        comm.send(world, ring, RIGHT)
        comm.recv(world, ring, LEFT)
        comm.recv(world, variable, LEFT, tag=7)
        comm.send(world, ring, comm.no_rank)
        comm.recv(world, ring, comm.no_rank)
        return comm.recv_up_to(world, start, LEFT, tag=8)

    assert run(calls).get() == LEFT + 1
    assert (ring == of_rank(LEFT, 9)).all()
    assert (start[: LEFT + 2] == [*ring[: LEFT + 1], 0]).all()
    assert variable.get() == LEFT + 0.5


def test_recv_new_has_the_length_of_its_message():
    comm.send(world, np.arange(RANK + 2, dtype="i4"), RIGHT, 3)
    came = comm.recv_new(world, LEFT, 3, dtype="i4", label="came")
    assert (came.label, list(came)) == ("came", list(range(LEFT + 2)))


def test_halos_of_several_fields_with_components(run):
    grid = Grid(world, (14, 17), halo=(2, 1), periodic=True)
    rows, columns = (
        (np.arange(extent) + offset) % cells
        for extent, offset, cells in zip(grid.view_shape, grid.offset, (14, 17), strict=True)
    )
    whole = rows[:, None] * 100.0 + columns
    inside = np.zeros_like(whole)
    inside[2:-2, 1:-1] = whole[2:-2, 1:-1]
    p, u, w = inside.copy(), np.stack([inside, -inside]), np.stack([inside, 2 * inside], axis=-1)
    counts = inside.astype(np.int32)
    run(lambda: comm.exchange_halo(grid, p, counts, u))
    run(lambda: comm.exchange_halo(grid, w, components_last=True))
    for each in (p, counts, u[0], -u[1], w[..., 0], w[..., 1] / 2):
        np.testing.assert_array_equal(each, whole)
    assert grid.view(components=3).shape == (3, *grid.view_shape)


@pytest.mark.parametrize("shape", [(13,), (8, 9), (7, 6, 6)], ids=str)
def test_halos_mirror_the_neighbours(run, shape):
    grid = Grid(world, shape, halo=2, periodic=True)
    whole = np.pad(np.arange(np.prod(shape)).reshape(shape), 2, "wrap")
    wanted = whole[tuple(slice(lo, hi + 4) for lo, hi in zip(grid.lo, grid.hi, strict=True))]
    u, block = np.full(grid.view_shape, -1), np.ix_(*grid.block)
    u[block] = wanted[block]
    run(lambda: comm.exchange_halo(grid, u))
    assert (u == wanted).all()


def test_a_grid_with_edges():
    grid = Grid(world, [4, 5 * SIZE], ranks=(1, 0))
    assert (grid.ranks, grid.lo, grid.hi) == ((1, SIZE), (0, 5 * RANK), (4, 5 * RANK + 5))
    assert (grid.offset, grid.block) == ((-1, 5 * RANK - 1), (range(1, 5), range(1, 6)))
    assert grid.neighbour(1, 0) == comm.no_rank
    assert grid.neighbour((0, -1)) == (LEFT if RANK else comm.no_rank)
    u = grid.view(dtype=int)
    assert u.label == "u"
    sennit.fill(u, RANK)
    comm.exchange_halo(grid, u, corners=False)
    assert list(u[:, 0]) == [RANK, *[max(RANK - 1, 0)] * 4, RANK]


def test_ranks_may_capture_at_different_times():
    grid, scale = Grid(world, 300 * SIZE, periodic=True), 1.0

    @sennit.graph
    def step(ranks, grid, u, large):
        sennit.parallel_for(grid.block, axpy, u, scale, u)
        comm.exchange_halo(grid, u)
        comm.all_reduce(ranks, large)
        total = sennit.parallel_reduce(grid.block, add_up, u)
        return comm.all_reduce(ranks, total), comm.all_reduce(ranks, total, sennit.Max)

    def scale_of(rank, call):
        return float((call + rank) // (rank + 3))

    kept = [(np.empty(302), np.empty(20000))]
    for call in range(24):
        if RANK == 0 and call % 4 == 2:
            kept.append((np.empty(302), np.empty(20000)))
        (u, large), scale = kept[-1], scale_of(RANK, call)
        u[:], large[:] = call, RANK + 1
        total, most = step(Communicator.world(), grid, u, large)
        values = [call * (1 + scale_of(rank, call)) for rank in range(SIZE)]
        assert (total.get(), most.get()) == (300 * sum(values), 300 * max(values))
        assert (u[0], u[-1]) == (values[LEFT], values[RIGHT])
        assert (large == TRIANGLE).all()
    assert step._replays == 24 > 2 * step._recordings


def test_a_graph_follows_the_grid_that_a_name_holds():
    @sennit.graph
    def exchange(u):
        comm.exchange_halo(grid, u)

    u = np.zeros(6)
    for periodic in (False, True, False):
        grid, u[:] = Grid(world, 4 * SIZE, periodic=periodic), RANK + 1
        u[0] = 0
        exchange(u)
        assert u[0] == (LEFT + 1 if periodic or RANK else 0)


def test_ranks_may_leave_different_lines_to_python():
    log = []

    @sennit.graph
    def solve(x):
        first = comm.all_reduce(world, sennit.parallel_reduce(len(x), add_up, x))
        if RANK == 0:
            log.append(float(first))
        while comm.all_reduce(world, sennit.parallel_reduce(len(x), add_up, x)) < 9 * first:
            sennit.parallel_for(len(x), axpy, x, 1, x)
            if RANK == 1:
                log.append(x[0])
        return comm.all_reduce(world, first)

    for _ in range(5):
        x = np.ones(2)
        assert (solve(x).get(), x[0]) == (2 * SIZE**2, 16)
    assert len(log) == {0: 5, 1: 20}.get(RANK, 0)


@pytest.mark.skipif(SIZE == 1, reason="one rank cannot differ")
def test_captures_that_differ_are_an_error_on_every_rank():
    x = np.ones(3 if RANK else 4)
    with pytest.raises(sennit.Error, match="graphs differ"):
        sennit.capture(lambda: comm.all_reduce(world, x)).launch()
    assert (x == 1).all()
    assert comm.all_reduce(world, 1).get() == SIZE


X, FROZEN, COUNTS = np.zeros(4), np.broadcast_to(0.0, 4), np.zeros(SIZE, int)
MISTAKES = {
    "Communicator, or one of mpi4py's, and this is an array": lambda: comm.all_reduce(X, world),
    "all_reduce would write to an array that is read-only": lambda: comm.all_reduce(world, FROZEN),
    "recv would write to an array that is read-only": lambda: comm.recv(world, FROZEN, 0),
    "strides are negative": lambda: comm.send(world, X[::-1], 0),
    "an array is needed, and this is a list": lambda: comm.all_reduce(world, [1.0]),
    "this one has 0": lambda: comm.all_reduce(world, np.array(1.0)),
    "an array or a Variable, and this is a Scalar": lambda: comm.recv(world, sennit.Scalar(1), 0),
    "and not by 'sum'": lambda: comm.all_reduce(world, X, "sum"),
    "all_gather and reduce on each rank": lambda: comm.all_reduce(world, X, sennit.MinLoc),
    "float64 by BitOr": lambda: comm.all_reduce(world, X, sennit.BitOr),
    "int64 by LogicalOr": lambda: comm.all_reduce(world, 2, sennit.LogicalOr),
    "complex128 by Prod": lambda: comm.all_reduce(world, X + 0j, sennit.Prod),
    "the reducer's type is float32": lambda: comm.all_reduce(world, X, sennit.Sum("f4")),
    "Plan, and this is a str": lambda: comm.all_reduce(world, X, plan="ring"),
    "not int64 and float64": lambda: comm.all_gather(world, 1, X),
    r"comm_cases.py:\d+.*the output must have": lambda: comm.all_gather(world, X, X[:1]),
    "both arrays": lambda: comm.all_to_all(world, X, X, counts_sent=COUNTS),
    "arrays of int64": lambda: comm.all_to_all(world, X, X, counts_sent=X, counts_received=COUNTS),
    "the root is -1": lambda: comm.broadcast(world, X, -1),
    "the peer is an integer, and this is None": lambda: comm.send(world, X, None),
    "the tag cannot be 4294967296": lambda: comm.send(world, X, 0, 2**32),
    "the count is an integer": lambda: comm.send_first(world, X, 1.5, 0),
    "cannot be used while the body": lambda: sennit.capture(lambda: world.allocate(3)),
    "an extent is an integer": lambda: world.allocate(2.5),
    "the timeout cannot be -1": lambda: world.set_timeout(-1),
    "a Grid has 1 to 3 dimensions": lambda: Grid(world, (9, 9, 9, 9)),
    "periodic has 1 items": lambda: Grid(world, (9, 9), periodic=[True]),
    "cannot multiply": lambda: Grid(world, 99, ranks=SIZE + 1),
    "the step has 1 items": lambda: Grid(world, (9, 9)).neighbour(1),
    "the array has the shape": lambda: comm.exchange_halo(Grid(world, (9, 9)), X),
    "has the extent 4": lambda: comm.exchange_halo(Grid(world, 99), X),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_that_all_ranks_make_leaves_them_in_step(message):
    with pytest.raises(sennit.Error, match=message):
        MISTAKES[message]()
    assert comm.all_reduce(world, 1).get() == SIZE
