"""`sennit.collective`: the language, the verifier's reports, and plan files."""

import csv
import gc
import gzip
import inspect
import json
import os
import runpy
import threading
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest

import sennit
from sennit import collective
from sennit.collective import Plan, Program

ROOT = Path(__file__).resolve().parents[2]
PLANS = ROOT / "../shared/data/plans"
# It relays through output[0] of rank 8 while another block receives there, in place or not.
CORRECTED = {"msccl-xml/tools_alltonext_24.xml": "wrong"}


def line_above():
    return f"test_collective.py:{inspect.currentframe().f_back.f_lineno - 1}"


def allpairs(n, **options):
    p = Program("allpairs", "allreduce", n, chunks=n, in_place=True, **options)
    for r, q in permutations(range(n), 2):
        p.on(r).add(p.input(r)[r], p.input(q)[r])
    for r, q in permutations(range(n), 2):
        p.on(r).put(p.input(q)[r], p.input(r)[r])
    return p


def assert_runs_right(plan):
    n, report = plan.ranks, plan.verify()
    assert report, str(report)
    x = np.random.default_rng(1).integers(-99, 99, (n, plan.input_size(37)))
    expected = {
        "allreduce": lambda: [x.sum(0)] * n,
        "allgather": lambda: [x.ravel()] * n,
        "reducescatter": lambda: x.sum(0).reshape(n, -1),
        "alltoall": lambda: x.reshape(n, n, -1).swapaxes(0, 1).reshape(n, -1),
        "broadcast": lambda: [x[report.root]] * n,
        "sendrecv": lambda: x[report.senders],
        "reduce": lambda: x.sum(0),
        "gather": x.ravel,
        "scatter": lambda: x[report.root].reshape(n, -1),
    }[plan.collective]()
    ranks = report.root if plan.collective in ("reduce", "gather") else slice(None)
    for seed in (None, 7):
        np.testing.assert_array_equal(plan.run(x, seed=seed)[ranks], expected)


def test_a_program_compiles_to_what_it_does_in_cpp():
    plan = allpairs(4).compile()
    assert " ".join(plan.instructions(0, 0)) == "rlxsignal rlxwait nop rres nop signal wait"
    assert (plan.name, plan.collective, plan.ranks) == ("allpairs", "allreduce", 4)
    assert (plan.in_place, plan.reduction, plan.blocks(0)) == (True, "sum", 1)
    report = plan.verify()
    assert (report.verdict, report.errors, report.root, report.senders) == ("ok", [], None, [])
    assert_runs_right(plan)


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples/butterfly.py"), run_name="__main__")
    plan = Plan.parse(capsys.readouterr().out)
    assert plan.ranks == 8
    assert plan.verify().fixed_tree
    assert_runs_right(plan)


def test_options_reach_the_plan():
    assert "rres" not in allpairs(2, optimise=False).compile().instructions(0, 0)
    both = [
        allpairs(3, instances=2, replication=r).compile() for r in ("interleaved", "duplicated")
    ]
    assert both[0].steps() != both[1].steps()
    for plan in both:
        assert plan.blocks(0) == 2
        assert_runs_right(plan)

    hinted = allpairs(2, min_bytes=1, max_bytes=99, threads=64, alignment=32, reuse_resources=True)
    written = json.loads(hinted.compile().to_json())
    keys = ["min_message_size", "max_message_size", "num_threads_per_block", "buffer_alignment"]
    assert [written[key] for key in keys] == [1, 99, 64, 32]
    assert written["reuse_resources"]

    p = Program("from one", "broadcast", 2, in_place=True, root=1)
    p.on(0).get(p.input(0), p.input(1))
    assert p.compile().verify().root == 1

    p = Program("spread", "custom", 1, output_chunks=4, max_blocks=2)
    for chunk in p.output(0)[:-1]:
        p.on(0).copy(chunk, p.input(0))
    plan = p.compile()
    assert (plan.blocks(0), plan.verify().verdict) == (2, "unchecked")
    assert plan.verify().has("no-postcondition")
    np.testing.assert_array_equal(plan.run([[5]]), [[5, 5, 5, np.nan]])


def test_chunks_are_a_sequence():
    p = Program("p", "allreduce", 2, chunks=5)
    x = p.input(1)
    assert (len(x), x.rank, x.buffer, x.index, x.packets) == (5, 1, "input", 0, False)
    assert x[-1] == x[4] == x[np.int64(4)] == x[4:] == x[2:][-1]
    assert x[:] == x != p.output(1)
    assert x != "input"
    for lo, hi in product([None, *range(-5, 6)], repeat=2):
        if expected := list(range(5))[lo:hi]:
            assert [chunk.index for chunk in x[lo:hi]] == expected
        else:
            with pytest.raises(IndexError, match="there are no chunks"):
                x[lo:hi]
    assert len({x[0], x[-5], *x}) == 5
    for outside in (5, -6, 2**40, slice(0, 6), slice(-6, 2), slice(0, 10**30)):
        with pytest.raises(IndexError, match=r"input\[0:5\] of rank 1; the option `chunks`"):
            x[outside]
    with pytest.raises(ValueError, match="no step"):
        x[::2]


def test_packets():
    p = Program("packed", "allreduce", 2)
    inbox = [p.packets(r, 1) for r in range(p.ranks)]
    for r in (0, 1):
        p.on(r).put(inbox[1 - r], p.input(r))
    for r in (0, 1):
        p.on(r).reduce(p.output(r), (p.input(r), inbox[r]))
    plan = p.compile()
    assert "ppkt" in plan.instructions(0, 0)
    assert plan.instructions(0, 1) == ["repkt"]
    assert_runs_right(plan)


@pytest.mark.parametrize("via", ["memory", "port"])
def test_synchronising_by_hand(via):
    p = Program("swap", "sendrecv", 2, sync_by_hand=True)
    for r in (0, 1):
        w = p.group(r, [0, 1])
        w.signal(1 - r, relaxed=True, via=via)
        w.wait(1 - r, relaxed=True, via=via)
        w.put(p.output(1 - r), p.input(r), via=via)
        w.signal(1 - r, via=via)
        if via == "port":
            w.flush(1 - r)
        w.wait(1 - r, via=via)
    plan = p.compile()
    assert {"memory": "rlxwait", "port": "pwsf"}[via] in plan.instructions(0, 1)
    links = [(link.source, link.target, link.via, link.bytes) for link in plan.links(100)]
    assert links == [(0, 1, via, 100), (1, 0, via, 100)]
    assert_runs_right(plan)


def test_channels_semaphores_and_barriers():
    p = Program("relay", "sendrecv", 2, sync_by_hand=True)
    for r in (0, 1):
        staged, ready = p.scratch(r, 1), p.semaphore(r)
        p.on(r, 2).copy(staged, p.input(r))
        p.on(r, 2).release(ready)
        sender = p.on(r, block=r)  # the ranks' blocks differ, so the channel needs a number
        sender.acquire(ready)
        sender.put(p.output(1 - r), staged, via="port", channel=5)
        sender.signal(1 - r, via="port", channel=5)
        sender.flush(1 - r, channel=5)
        sender.wait(1 - r, via="port", channel=5)
        p.group(r, range(3)).barrier()
    plan = p.compile()
    assert {"sem_acquire", "pwsf", "barrier"} <= set(plan.instructions(1, 1))
    assert_runs_right(plan)


def test_a_pipeline_through_a_switch():
    n = 3
    p = Program("staged", "allreduce", n, chunks=n, in_place=True)
    with p.pipeline(512):
        for r in range(n):
            mine = p.input(r)[r]
            p.on(r).load_reduce(mine, mine, range(n))
            p.on(r).store(mine, mine, range(n))
    plan = p.compile()
    assert "in rounds of 512 bytes" in plan.steps()
    assert {(link.source, link.target) for link in plan.links(64)} >= {(0, None), (None, 0)}
    assert_runs_right(plan)


def test_a_pipeline_that_does_not_end_well_is_forgotten():
    p = allpairs(2)
    expected = p.compile().steps()

    def spoil_and(call):
        with p.pipeline(16):
            p.on(0).add(p.input(0), p.input(1))
            call()

    with pytest.raises(ZeroDivisionError):
        spoil_and(lambda: 1 / 0)
    with pytest.raises(sennit.Error, match="inside a pipeline"):
        spoil_and(p.compile)
    with pytest.raises(sennit.Error, match="do not nest"):
        spoil_and(p.pipeline(16).__enter__)
    with pytest.raises(sennit.Error, match="multiple of 16"), p.pipeline(17):
        pass
    p.pipeline(16).__exit__(None, None, None)
    abandoned = p.pipeline(16)
    abandoned.__enter__()
    p.on(0).add(p.input(0), p.input(1))
    del abandoned
    assert p.compile().steps() == expected


def failure_of(call):
    with pytest.raises(sennit.Error) as raised:
        call()
    return str(raised.value)


def test_a_wrong_value_names_its_python_line():
    p = Program("forgetful", "allreduce", 2, in_place=True)
    made = line_above()
    p.on(0).put(p.input(1), p.input(0))
    written = line_above()
    message = failure_of(p.compile)
    assert message.startswith(f'[Program "forgetful"] {made}')
    assert "error [wrong-value]" in message
    assert written in message


def test_a_race_and_a_deadlock_name_their_python_lines():
    p = Program("racy", "custom", 1, sync_by_hand=True)
    p.on(0, 0).copy(p.output(0), p.input(0))
    first = line_above()
    p.on(0, 1).copy(p.input(0), p.output(0))
    second = line_above()
    message = failure_of(p.compile)
    assert all(part in message for part in ("error [race]", first, second))

    p = Program("stuck", "custom", 2, sync_by_hand=True)
    p.on(0).wait(1)
    waits = line_above()
    message = failure_of(p.compile)
    assert all(part in message for part in ("error [deadlock]", waits))


def test_a_warning_names_its_line_after_the_code_is_gone():
    source = """if True:
        p = Program("eager", "sendrecv", 2, sync_by_hand=True)
        for r in (0, 1):
            p.on(r).put(p.output(1 - r), p.input(r))
            p.on(r).signal(1 - r)
            p.on(r).wait(1 - r)
    """
    scope = {"Program": Program}
    exec(compile(source, f"cell{len(scope)}.py", "exec"), scope)
    worker, program = scope["p"].on(0), scope["p"]
    del scope
    gc.collect()
    report = program.compile().verify()
    assert (report.right, report.verdict, report.has("handshake")) == (True, "hazard", True)
    assert str(report).startswith("warning [handshake]")
    finding, chunks = report.warnings[0], program.input(0)
    del program, report
    gc.collect()
    assert finding.kind == "handshake"
    assert "cell1.py:4" in finding.message
    assert '"eager"' in failure_of(lambda: worker.put(chunks, chunks))


P = Program("p", "allreduce", 2, chunks=2)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Program("p", "allreduce", 0), "the ranks must be from 1"),
        (lambda: P.input(-1), "there is no rank -1"),
        (lambda: P.scratch(0, 0), "the size must be"),
        (lambda: P.group(0, [1, 1]), "listed twice"),
        (lambda: P.semaphore(0), "sync_by_hand"),
        (lambda: P.on(0).signal(1), "sync_by_hand"),
        (lambda: P.on(0).copy(P.output(0)[0], P.input(0)), "have 1 and 2 chunks"),
        (lambda: P.on(0).put(P.output(0), P.input(1)), "the target comes first"),
        (lambda: P.on(0).reduce(P.output(0), []), "no terms"),
        (lambda: P.on(0).get(P.output(0)[0], allpairs(3).input(1)[2]), "rank 1 has no input"),
    ],
)
def test_a_mistake_names_its_line(mistake, words):
    message = failure_of(mistake)
    assert f"test_collective.py:{mistake.__code__.co_firstlineno}:" in message
    assert words in message


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Program("p", "all_reduce", 2), ValueError, "'allreduce', .* not 'all_reduce'"),
        (lambda: Program("p", "custom", 2, replication="none"), ValueError, "'duplicated'"),
        (lambda: P.on(0).signal(1, via="wire"), ValueError, "'memory', 'port'"),
        (lambda: P.on(0).signal(1, channel=-1), ValueError, "negative"),
        (lambda: P.on(0).reduce(P.output(0), [None]), TypeError, "reduce"),
        (lambda: P.on(2**40), TypeError, "on"),
        (lambda: collective.Worker(), TypeError, "no constructor"),
        (lambda: collective.build("allgather", 2).verify().has("typo"), ValueError, "'race'"),
        (lambda: collective.build("allgather", 2).blocks(2), sennit.Error, "no rank 2"),
        (lambda: collective.build("ring", 2), sennit.Error, "there are: .*allreduce_ring"),
        (lambda: Plan.parse("{"), sennit.Error, "line 1"),
        (lambda: Plan.load("absent.json"), sennit.Error, "absent.json: cannot read"),
        (lambda: Plan.load("a\0b"), TypeError, "load"),
    ],
)
def test_bad_arguments(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_what_run_takes():
    plan = allpairs(2).compile()
    strided = np.arange(12, dtype=np.float32).reshape(2, 6)[:, ::-2]
    strided.flags.writeable = False
    for inputs in (strided, strided.tolist(), iter(strided), strided.astype(">f8")):
        outputs = plan.run(inputs)
        assert [output.tolist() for output in outputs] == [[16, 12, 8]] * 2
        assert outputs[0].dtype == np.float64
    assert [output.size for output in plan.run([[], []])] == [0, 0]
    assert "is given 0 inputs" in failure_of(lambda: plan.run([]))
    assert "must be equal" in failure_of(lambda: plan.run([[1], [1, 2]]))
    with pytest.raises(ValueError, match="one dimension"):
        plan.run([1, 2])


def test_one_thread_may_write_while_another_compiles():
    p = allpairs(8)
    plans = []
    compiler = threading.Thread(target=lambda: plans.extend(p.compile() for _ in range(10)))
    compiler.start()
    for _ in range(200):
        p.on(0).copy(p.scratch(0, 1), p.input(0)[0])
    compiler.join()
    assert [plan.verify().right for plan in plans] == [True] * 10


def test_reprs():
    p = allpairs(2)
    plan = p.compile()
    assert repr(p) == "<Program 'allpairs': allreduce on 2 ranks>"
    assert repr(p.packets(1, 3)[1:]) == "<Chunks packets[1:3] of rank 1>"
    assert repr(p.group(1, (0, 2))) == "<Worker of 'allpairs': rank 1, blocks [0, 2]>"
    assert repr(plan) == "<Plan 'allpairs': allreduce on 2 ranks, in place>"
    assert repr(plan.verify()) == "<Report ok: errors 0, warnings 0>"
    assert repr(plan.links(8)[0]) == "<Link 0 -> 1 via memory: 8 bytes>"
    assert plan.dot().startswith("digraph")
    assert all(getattr(collective, name).__doc__ for name in collective.__all__)


@pytest.mark.parametrize("algorithm", collective.algorithms(), ids=lambda a: a.name)
def test_a_built_in_plan_through_a_file(algorithm, tmp_path):
    built = collective.build(algorithm.name, 3, instances=2)
    (tmp_path / "p.json").write_text(built.to_json())
    loaded = Plan.load(tmp_path / "p.json")
    assert (loaded.name, loaded.collective) == (built.name, algorithm.collective)
    assert_runs_right(loaded)


def test_the_options_of_build():
    assert collective.build("broadcast", 4, root=2).verify().root == 2
    links = collective.build("allreduce_two_level", 4, ranks_per_node=4).links(64)
    assert {link.via for link in links} == {"memory"}


def test_the_forms_of_a_file(tmp_path):
    text = allpairs(2).compile().to_json()
    path = tmp_path / "pl\N{LATIN SMALL LETTER A WITH DIAERESIS}n.gz"
    path.write_bytes(gzip.compress(text.encode()))
    plans = [Plan.load(form(path)) for form in (Path, str, os.fsencode)]
    plans += [Plan.parse(form) for form in (text, text.encode(), text.encode("utf-16"))]
    assert {plan.to_json() for plan in plans} == {text}


def test_a_plan_that_only_sennit_can_run():
    p = Program("shifted", "custom", 2, chunks=2)
    p.on(0).get(p.output(0)[0], p.input(1)[1])
    plan = p.compile()
    assert "cannot be written for MSCCL++" in failure_of(plan.to_json)
    assert Plan.parse(plan.to_json(ignore_limits=True)).verify().verdict == "over-limit"


def test_a_wrong_file_loads_but_does_not_run():
    plan = Plan.parse(allpairs(2).compile().to_json().replace('"allreduce"', '"broadcast"'))
    report = plan.verify()
    assert (bool(report), report.verdict, report.errors[0].kind) == (False, "wrong", "wrong-value")
    assert "is wrong" in failure_of(plan.to_json)
    assert "is wrong" in failure_of(lambda: plan.run([[1], [2]]))


def samples():
    if not PLANS.exists() and not os.environ.get("CI"):
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=f"{PLANS} is absent"))]
    with (PLANS / "index.tsv").open() as index:
        return [(row["file"], row["verdict"]) for row in csv.DictReader(index, delimiter="\t")]


@pytest.mark.parametrize(("name", "verdict"), samples())
def test_published_plan(name, verdict):
    plan = Plan.load(PLANS / name)
    report = plan.verify()
    assert report.verdict == CORRECTED.get(name, verdict)
    if report and plan.ranks <= 8:
        assert Plan.parse(plan.to_json()).verify()
