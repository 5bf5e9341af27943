import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build/dev"))


def clean_environment(env):
    """Default settings, except for those in `env`."""
    clean = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("SENNIT_") or name in ("SENNIT_CACHE_DIR", "SENNIT_VERIFY_IR")
    }
    return clean | {name: str(value) for name, value in (env or {}).items()}


def run(program, *args, env=None, timeout=600, **options):
    try:
        return subprocess.run(
            [BUILD / "bin" / program, *map(str, args)],
            env=clean_environment(env),
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
            **options,
        )
    except subprocess.TimeoutExpired as expired:
        pytest.fail(f"it hung, after printing: {expired.stdout!r} {expired.stderr!r}")


def output_of(program, *args, **options):
    result = run(program, *args, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def report_of(*args, **options):
    return json.loads(output_of("sennit", *args, "--json", **options))


def cmake_setting(name):
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line for line in lines if line.startswith(f"{name}:")).split("=", 1)[1]


SANITISED = "-fsanitize" in cmake_setting("CMAKE_CXX_FLAGS")
needs_no_tsan = pytest.mark.skipif(
    "=thread" in cmake_setting("CMAKE_CXX_FLAGS"),
    reason="ThreadSanitizer must see the whole program",
)


def with_asan_after(*libraries):
    """The environment for a program that loads Sennit, but is not itself built with a sanitizer."""
    if not SANITISED:
        return {}
    return {
        "LD_PRELOAD": ":".join([*map(str, libraries), "libasan.so.8", "libstdc++.so.6"]),
        "ASAN_OPTIONS": "detect_leaks=0:handle_segv=0:verify_asan_link_order=0",
    }


# What sennit-c++ builds needs Sennit's malloc, and a `new` that calls it, ahead of the sanitizer's.
FOR_SENNIT_CXX = with_asan_after(BUILD / "lib/libsennit_host.so", "libstdc++.so.6")
