"""How each library's process is set up."""

import functools
import importlib
import os
import sys
from pathlib import Path

from rows import Row
from workload import Version

THREAD_COUNTS = "SENNIT_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
# JAX and PyTorch allocate temporaries on each call. This does for them what tcmalloc would: freed
# memory is kept, in huge pages, and is not faulted in again.
KEEP_MEMORY = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("mmap_max=0", f"trim_threshold={2**40}", "arena_max=1", "hugetlb=1")
)
# Set for the workers if every Sennit kernel is to ask for contraction.
CONTRACT = "COMPARE_CONTRACT"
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
# conda-forge's PyTorch keeps SLEEF in a library that compiled kernels are not linked to.
if (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
    SETTINGS["torch"]["LD_PRELOAD"] = str(sleef)


def environment(library: str, threads: int) -> dict[str, str]:
    return os.environ | dict.fromkeys(THREAD_COUNTS, str(threads)) | SETTINGS.get(library, {})


def require_vectorising_torch() -> None:
    """Where its probe fails to build or load, torch.compile makes scalar code without a word."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        sys.exit("torch.compile cannot vectorise here, so the comparison would not be fair")


def version_of(row: Row, library: str) -> Version:
    if library == "torch":
        require_vectorising_torch()
    if library == "sennit" and os.environ.get(CONTRACT):
        import sennit

        sennit.kernel = functools.partial(sennit.kernel, contract=True)
    workload = importlib.import_module(row.name.replace("-", "_"))
    if library.startswith("numba"):
        return workload.with_numba(row.size, parallel=library == "numba")
    return getattr(workload, f"with_{library}")(row.size)
