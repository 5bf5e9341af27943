"""The CUDA backend, on the stand-in driver; or on the machine's own, with REAL_GPU=1."""

import ctypes
import os

import pytest
from helpers import BUILD, ROOT

REAL = os.environ.get("REAL_GPU") == "1"
STAND_IN = BUILD / "stand_in"
HAS_STAND_IN = not REAL and (STAND_IN / "libcuda.so.1").exists()

GPU = {"SENNIT_BACKEND": "cuda"}
if not REAL:
    GPU["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, [str(STAND_IN), os.environ.get("LD_LIBRARY_PATH")])
    )

DISASSEMBLER = ROOT / "build/cuda/nvdisasm"

# In CI, these tests run, and so fail, if the toolkit is missing.
needs_cuda = pytest.mark.skipif(
    not (REAL or HAS_STAND_IN or os.environ.get("CI")), reason="there is no CUDA toolkit"
)
needs_stand_in = pytest.mark.skipif(
    REAL or not (HAS_STAND_IN or os.environ.get("CI")), reason="it needs the stand-in driver"
)


def gpu_count():
    if not REAL:
        return 8
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(0)
    assert driver.cuInit(0) == driver.cuDeviceGetCount(ctypes.byref(count)) == 0
    return count.value
