"""sennit.cuda, and the rest of the package on the CUDA backend."""

import os

import pytest
from apart import GPU, HERE, assert_cases_pass, needs_cuda, needs_stand_in, python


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


@needs_cuda
def test_arrays_that_are_there_already():
    assert_cases_pass("gpu_array_cases.py", env=GPU | {"SENNIT_BACKEND": ""})


@pytest.mark.parametrize("backend", [pytest.param("cuda", marks=needs_cuda), "reference"])
def test_halves(backend):
    assert_cases_pass("test_halves.py", env=GPU | {"SENNIT_BACKEND": backend})


@needs_stand_in
def test_the_first_array_chooses_the_gpu():
    program = """
import gpu_arrays, numpy, sennit
gpu_arrays.use_gpu(3)
x = gpu_arrays.ByInterface(numpy.ones(2))
sennit.fill(x, 2)
print(x.read(), sennit.View.wrap(x).__dlpack_device__())
"""
    path = os.pathsep.join([str(HERE), os.environ["PYTHONPATH"]])
    result = python("-c", program, env=GPU | {"SENNIT_BACKEND": "", "PYTHONPATH": path})
    assert result.stdout == "[2.0, 2.0] (2, 3)\n", result.stderr


@needs_stand_in
def test_asking_for_a_gpu_that_is_not_there():
    program = "import sennit\nwith sennit.backend('cuda'): pass"
    result = python("-c", program, env=GPU | {"SENNIT_BACKEND": "", "STAND_IN_DEVICES": 0})
    assert "sennit.Error: this needs CUDA, but there is no GPU to use" in result.stderr
