"""An installation whose worker can be made to fail, and which has a cache of its own."""

import contextlib
import csv
import json
import shutil
import subprocess
import time
from pathlib import Path

from helpers import BUILD, clean_environment, run

FAVOURITE = "k0.lanes=2"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


class Installation:
    def __init__(self, folder):
        self.lib = folder / "a lib"
        self.lib.mkdir()
        for library in (BUILD / "lib").glob("libsennit*.so*"):
            (self.lib / library.name).symlink_to(library)
        self.worker = self.lib / "sennit-tune-worker"
        shutil.copy(BUILD / "bin/faulty_worker", self.worker)
        self.cache = folder / "a cache"
        self.hung = folder / "hung"
        self.env = {
            "LD_LIBRARY_PATH": self.lib,
            "SENNIT_CACHE_DIR": self.cache,
            "SENNIT_THREADS": 2,
            "HUNG_FILE": self.hung,
            "FAVOURITE": FAVOURITE,
        }

    def workers(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                found += [process.name] if (process / "exe").readlink() == self.worker else []
        return found

    def records(self):
        return sorted(self.cache.glob("tuning/*.json"))

    def assert_nothing_is_left(self):
        assert wait_until(lambda: not self.workers(), 2)
        kinds = {path.suffix for path in self.cache.rglob("*") if path.is_file()}
        assert kinds <= {".json", ".csv", ".sennit-kernel"}

    def start(self, *args, stderr=subprocess.PIPE, **env):
        return subprocess.Popen(
            [BUILD / "bin/tune_probe", *map(str, args)],
            env=clean_environment(self.env | env),
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )

    def probe(self, *args, **env):
        """Its report, which must say that the program's data is right, with its `stderr`."""
        result = run("tune_probe", *args, env=self.env | env, timeout=120)
        assert result.returncode == 0, result.stderr
        report = json.loads(result.stdout) | {"stderr": result.stderr}
        assert report["right"]
        return report

    def command(self, *args, **env):
        return run("sennit", "tune", *args, env=self.env | env)


def log_of(report):
    with open(report["log"], newline="") as file:
        return list(csv.DictReader(file))
