"""How each library's process is set up."""

import importlib
import os

from rows import Row
from workload import Version

THREAD_COUNTS = "SENNIT_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
# JAX and PyTorch allocate temporaries on each call. This does for them what tcmalloc would: freed
# memory is kept, in huge pages, and is not faulted in again.
KEEP_MEMORY = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("mmap_max=0", f"trim_threshold={2**40}", "arena_max=1", "hugetlb=1")
)
SETTINGS = {
    "sennit": {"SENNIT_TUNE": "off"},
    "numba": {"NUMBA_THREADING_LAYER": "omp", "OMP_PROC_BIND": "true"},
    "jax": {
        "GLIBC_TUNABLES": KEEP_MEMORY,
        "JAX_PLATFORMS": "cpu",
        "JAX_ENABLE_X64": "1",
        "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0",  # each call is waited for
    },
    "torch": {"GLIBC_TUNABLES": KEEP_MEMORY, "OMP_PROC_BIND": "true"},
}


def environment(library: str, threads: int) -> dict[str, str]:
    return os.environ | dict.fromkeys(THREAD_COUNTS, str(threads)) | SETTINGS.get(library, {})


def version_of(row: Row, library: str) -> Version:
    workload = importlib.import_module(row.name.replace("-", "_"))
    if library.startswith("numba"):
        return workload.with_numba(row.size, parallel=library == "numba")
    return getattr(workload, f"with_{library}")(row.size)
