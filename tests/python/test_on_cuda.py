"""sennit.cuda, and the rest of the package on the CUDA backend."""

from apart import GPU, assert_cases_pass, needs_cuda, python


@needs_cuda
def test_on_the_gpu():
    assert_cases_pass("cuda_cases.py", env=GPU)


@needs_cuda
def test_numpy_programs():
    assert_cases_pass(
        "test_numpy.py", "-k", "time_loop or overlap or nan or products or masks or step", env=GPU
    )


@needs_cuda
def test_nests():
    assert_cases_pass("test_nests.py", "-k", "compiled or exception", env=GPU)


def test_a_kernel_needs_the_cuda_backend():
    result = python("-c", "import sennit; sennit.cuda.Kernel('', 'f')")
    assert "sennit.Error" in result.stderr
    assert "SENNIT_BACKEND=cuda" in result.stderr
