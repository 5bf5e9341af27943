"""The torch.distributed backend, on several processes."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor

import pytest
from apart import HERE, ROOT, python
from test_manual import snippets_of

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="scripts/test-other-pythons runs these"
)
PROGRAMS = HERE / "torch_programs.py"


@pytest.fixture
def on_ranks(tmp_path):
    def results_of(size, name, backend="sennit", *arguments, nodes=""):
        store = tmp_path / f"{name}-{backend}"
        env = {"WORLD_SIZE": size, "INIT_METHOD": f"file://{store}", "NODES": nodes}
        env["GLOO_SOCKET_IFNAME"] = "lo"

        def run(rank):
            return python(PROGRAMS, name, backend, *arguments, env=env | {"RANK": rank})

        with ThreadPoolExecutor(size) as pool:
            return [*pool.map(run, range(size))]

    return results_of


def outputs_of(results):
    assert not any(each.returncode for each in results), "".join(each.stderr for each in results)
    return [each.stdout for each in results]


@pytest.mark.parametrize(("size", "nodes"), [(1, ""), (2, ""), (3, ""), (4, 2)])
def test_random_calls(on_ranks, size, nodes):
    outputs_of(on_ranks(size, "random_calls", nodes=nodes))


@pytest.mark.parametrize(
    "name",
    ["messages", "much_that_is_expected", "other_ways_to_call", "mistakes", "groups_come_and_go"],
)
def test_on_two_ranks(on_ranks, name):
    outputs_of(on_ranks(2, name))


def test_after_the_main_thread_has_ended(on_ranks):
    assert outputs_of(on_ranks(2, "after_the_main_thread")) == ["2.0\n"] * 2


def test_distributed_data_parallel_trains_as_on_gloo(on_ranks):
    ours, gloos = (outputs_of(on_ranks(2, "training", backend)) for backend in ("sennit", "gloo"))
    assert ours[0] == ours[1] == gloos[0] != ""


def test_a_rank_that_dies_gives_the_others_an_exception(on_ranks):
    first, _, last = on_ranks(3, "death")
    assert all("rank 1 has ended" in output for output in outputs_of([first, last]))


def test_so_does_one_on_another_node(on_ranks):
    results = on_ranks(4, "death", "sennit", "linger", nodes=2)
    assert all(outputs_of([results[0], *results[2:]]))


def test_under_torchrun():
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2]
    result = python(
        *torchrun, "--local-addr", "localhost", PROGRAMS, "beside_a_communicator", "sennit"
    )
    assert result.stdout.replace("\n", "") == "2222", result.stderr


def test_the_manuals_snippet_under_torchrun(tmp_path):
    ((snippet, _),) = snippets_of(ROOT / "docs/torch.md")
    script = tmp_path / "train.py"
    script.write_text(snippet + "assert model.module.weight.grad.tolist() == [[1] * 8]\n")
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "localhost"]
    outputs_of([python(*torchrun, "--nproc-per-node", 2, script)])
