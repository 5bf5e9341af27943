"""The manual's Python snippets run, and print what the manual shows.

A page's snippets make one script. A `text` block directly under a snippet is what it prints, and
a line of `...` there stands for any lines.
"""

import re
import zlib

import pytest
from apart import GPU, HERE, ROOT, needs_cuda, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
SNIPPET = re.compile(r"^```python\n(.*?)^```\n(?:```text\n(.*?)^```)?", re.S | re.M)

# What the pages on GPUs take as given, and what they should have computed.
ON_A_GPU = {
    "cuda-code.md": (
        f"""
import re, sys, numpy as np, sennit
sys.path.append({str(HERE)!r})
import gpu_arrays, kernels
gpu_arrays.use_gpu(0)
source = re.search(r'R"\\((.*?)\\)"', open({str(ROOT / "docs/cuda-code.md")!r}).read(), re.S)[1]
n, x, y, my_stream = 4, np.ones(4), np.zeros(4), gpu_arrays.made_by("cuStreamCreate", 1)
def axpy(stream, x, y): gpu_arrays.call("cuMemcpyDtoDAsync_v2", y, x, 8, stream)
@sennit.graph
def step(y, x): sennit.parallel_for(n, kernels.axpy, y, 2.0, x)
""",
        "assert y.tolist() == [3, 4, 4, 4]",
    ),
    "gpu-arrays.md": (
        f"""
import sys, types, numpy as np, sennit
sys.path.append({str(HERE)!r})
import gpu_arrays
from kernels import axpy
gpu_arrays.use_gpu(0)
n, torch = 4, types.SimpleNamespace(
    rand=lambda n, device: gpu_arrays.ByDlpack(np.ones(n)),
    zeros_like=lambda x: gpu_arrays.ByDlpack(np.zeros(len(x))))
""",
        "assert np.asarray(u).tolist() == [2] * 4",
    ),
}


def snippets_of(page):
    return SNIPPET.findall(page.read_text())


def on_any_cpu(text):
    text = re.sub(r"^.*(pipeline|rolling window).*\n", "", text, flags=re.M)
    return re.sub(r"^ +|vectors of \d+", "", text, flags=re.M)


def check(page, snippets, folder, **options):
    script = folder / ("coral.py" if page.name == "tutorial.md" else "model.py")
    script.write_text("\n".join(code for code, _ in snippets))
    result = python(script, **options)
    assert result.returncode == 0, result.stderr
    printed = on_any_cpu(result.stdout.replace(f"{folder}/", ""))
    shown = on_any_cpu("...\n".join(output for _, output in snippets))
    pattern = "(?:.*\n)*?".join(map(re.escape, re.split(r"(?:\.\.\.\n)+", f"...\n{shown}...\n")))
    assert re.fullmatch(pattern, printed), printed


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[needs_cuda] if page.name in ON_A_GPU else [])
        for page in PAGES
        if snippets_of(page) and page.name != "torch.md"  # test_torch_backend.py runs that
    ],
)
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name in ON_A_GPU:
        given, last = ON_A_GPU[page.name]
        check(page, [(given, ""), *snippets_of(page), (last, "")], tmp_path, env=GPU)
    else:
        check(page, snippets_of(page), tmp_path)


def test_the_tutorials_last_step_on_several_ranks(tmp_path):
    first, *_, last = snippets_of(TUTORIAL)
    check(TUTORIAL, [first, last], tmp_path, ranks=2)


def test_the_page_on_ranks_on_several(tmp_path):
    page = ROOT / "docs/python-ranks.md"
    check(page, snippets_of(page), tmp_path, ranks=2)


def test_the_tutorials_example_draws_its_picture(tmp_path):
    def pixels(path):
        return zlib.decompressobj().decompress(path.read_bytes().partition(b"IDAT")[2])

    result = python(ROOT / "examples/gray_scott.py", tmp_path / "coral.png", ranks=3)
    assert result.stdout == snippets_of(TUTORIAL)[-1][1], result.stderr
    assert pixels(tmp_path / "coral.png") == pixels(ROOT / "docs/gray-scott.png")
