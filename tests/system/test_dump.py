"""SENNIT_DUMP, and the page that quotes it."""

import re

import pytest
from helpers import ROOT, output_of, run

SETTINGS = {"SENNIT_THREADS": 2, "SENNIT_VECTOR_BITS": 256}


def dump(folder, **env):
    return output_of("example_normalise", env=SETTINGS | {"SENNIT_DUMP": folder} | env)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump") / "not yet made"
    # The run before it leaves the kernels in the cache.
    assert output_of("example_normalise", env=SETTINGS) == dump(folder)
    return folder


def test_the_pages_on_internals_quote_real_dumps(folder):
    def on_any_cpu(text):
        return re.sub(r"kernel-\w+|lanes \d+|cycles \d+", "", text)

    pages = [ROOT / "docs/architecture.md", ROOT / "docs/cpu-backend.md"]
    manual = "".join(page.read_text() for page in pages)
    quoted = re.findall(r"(?:`(\d\d-\w+\.txt)`[^`]*)?```text\n(.*?)```", manual, re.DOTALL)
    assert len(quoted) > 3
    for name, text in quoted:
        dumped = (folder / "graph-1" / (name or "00-lower.txt")).read_text()
        assert on_any_cpu(text) in on_any_cpu(dumped)


def test_each_kernel_has_its_llvm_ir_and_assembly(folder):
    names = re.findall(r"code: (kernel-\w+)", max(folder.glob("graph-1/*")).read_text())
    assert len(names) == 2
    for name in names:
        (ir,) = folder.glob(f"{name}*.ll")
        assert "define void @sennit_kernel" in ir.read_text()
        assert "sennit_kernel:" in ir.with_suffix(".s").read_text()


def test_a_second_run_keeps_the_first(tmp_path):
    dump(tmp_path)
    dump(tmp_path, SENNIT_FUSE=0)
    graphs = sorted(tmp_path.glob("graph-*"))
    assert [any(graph.glob("*-fuse.txt")) for graph in graphs] == [True, True, False, False]


def test_a_folder_that_cannot_be_made_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    result = run("example_normalise", env={"SENNIT_DUMP": tmp_path / "file/dump"})
    assert result.returncode == 1
    assert re.match("SENNIT_DUMP=.*file/dump: Not a directory", result.stderr)
