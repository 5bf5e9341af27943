"""Where source comes from, Ctrl-C, the GIL, and the end of the process."""

import runpy
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import sennit

KERNEL = """
def positive(i, total, x):
    if x[i] > 0:
        total += x[i]
"""
USE = "print(sennit.parallel_reduce(3, positive, np.array([1, -2, 3])))"
IMPORTS = "import sennit, numpy as np\n"


@pytest.fixture(autouse=True)
def _heed_ctrl_c():
    """A shell's background job ignores SIGINT, and so would the processes that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=120, **options
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_kernel_on_the_command_line():
    assert python("-c", IMPORTS + KERNEL + USE, "an argument") == "4\n"


def test_a_kernel_in_a_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    changed = "import math\n" + KERNEL.replace("+= x[i]", "+= math.pow(x[i], 2)")
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in {[IMPORTS, KERNEL, USE, changed, USE]!r}:
    shell.run_cell(cell, store_history=True).raise_error()
"""
    assert python("-c", script) == "4\n10.0\n"


def test_a_kernel_without_source_is_refused():
    names = {}
    exec(KERNEL, names)
    with pytest.raises(sennit.Error, match="source of positive"):
        sennit.parallel_reduce(2, names["positive"], np.array([2, 3]))


@pytest.mark.parametrize("marked", [False, True])
def test_source_edited_after_it_ran_is_not_used(marked, tmp_path):
    path = tmp_path / f"edited_{marked}.py"
    text = KERNEL + ("import sennit\nsennit.kernel(positive)" if marked else "")
    path.write_text(text.replace("positive", path.stem))
    kernel = runpy.run_path(path)[path.stem]
    path.write_text(path.read_text().replace("> 0", "< 0"))
    if marked:
        assert int(sennit.parallel_reduce(2, kernel, np.array([2, -3]))) == 2
    else:
        with pytest.raises(sennit.Error, match="was edited"):
            sennit.parallel_reduce(2, kernel, np.array([2, -3]))


def test_lambdas_on_one_line_are_told_apart():
    def kernel(i, x, functions):
        for function in functions:
            x[i] = function(x[i])

    x = np.ones(1)
    sennit.parallel_for(1, kernel, x, (lambda v: v + 1, lambda v: v * 5, (lambda: lambda v: -v)()))
    assert x[0] == -10


@pytest.mark.parametrize(
    "work",
    [
        "with sennit.repeat(10**15): sennit.parallel_for(len(x), step, x)",
        "with sennit.repeat_while(sennit.Variable(True), limit=10**15): sennit.fill(x, 1)",
        "sennit.parallel_reduce(10**15, count, x)",
    ],
)
def test_ctrl_c_stops_a_long_graph(work):
    script = f"""{IMPORTS}
def step(i, x):
    x[i] = x[i] / 2 + 1

def count(i, total, x):
    total += np.sin(i)

@sennit.graph
def long(x):
    {"return " if "reduce" in work else ""}{work}

x = np.zeros(1000)
long.capture(x).prepare()
try:
    print("ready", flush=True)
    long(x)
except KeyboardInterrupt:
    y = np.zeros(3)
    sennit.parallel_for(3, step, y)
    print(y.sum())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout.readline() == "ready\n"
            with pytest.raises(subprocess.TimeoutExpired):
                job.wait(0.3)
            job.send_signal(signal.SIGINT)
            assert job.communicate(timeout=30)[0] == "3.0\n"
        finally:
            job.kill()


def test_python_runs_while_a_graph_does():
    """The graph ends only when another thread says so."""
    flags, running = np.zeros(2, "i4"), sennit.Variable(True)

    def poll(i):
        sennit.atomic_exchange(flags[0], 1)
        running.set(sennit.atomic_load(flags[1]) == 0)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    graph = sennit.capture(
        lambda: sennit.repeat_while(running, lambda: sennit.parallel_for(1, poll), limit=10**10)
    )
    thread = threading.Thread(target=answer)
    thread.start()
    graph.launch()
    thread.join()
    assert not running


def test_pending_steps_run_before_python_ends():
    script = "x = sennit.View(1); sennit.fill(x, 2); sennit.on_host([x], [], lambda: print(x[0]))"
    assert python("-c", IMPORTS + script) == "2.0\n"


def test_ctrl_c_stops_a_launch_that_is_waited_for():
    script = """
import os, signal, threading
x = sennit.View(9)
endless = lambda: sennit.repeat_while(sennit.Variable(True), turn, limit=10**15)
turn = lambda: sennit.rotate(x[:4], x[5:])
sennit.capture(endless).launch_async()
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    sennit.fence()
except KeyboardInterrupt:
    print("stopped")
"""
    assert python("-c", IMPORTS + script) == "stopped\n"


def test_a_daemon_thread_may_be_launching_when_python_ends():
    script = """
import threading, time
step, x = sennit.graph(lambda x: sennit.fill(x, 1)), np.zeros(9)
threading.Thread(target=lambda: [step(x) for _ in iter(int, 1)], daemon=True).start()
while not x[0]:
    time.sleep(0.01)
"""
    assert python("-c", IMPORTS + script) == ""
