"""The examples reach their published values."""

import pytest
from helpers import output_of


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("name", ["ep", "cg", "mg", "is"])
def test_nas_class_s(name, threads):
    assert output_of("example_nas", name, "S", env={"SENNIT_THREADS": threads}) == "verified\n"


@pytest.mark.parametrize("name", ["mg", "is"])
def test_nas_has_no_race_or_overrun(name):
    assert output_of("example_nas", name, "S", env={"SENNIT_CHECK": 1}) == "verified\n"


def test_lennard_jones_conserves_energy_with_the_same_bits_on_any_threads():
    printed = output_of("example_lennard_jones", env={"SENNIT_THREADS": 1})
    assert printed == output_of("example_lennard_jones", env={"SENNIT_THREADS": 5})
    energies = [float(line.split()[1]) for line in printed.splitlines()]
    assert len(energies) == 11
    assert max(energies) - min(energies) < 2e-4 * abs(energies[0])
    # The crystal's energy with the shifted potential, and 3/2 kT.
    assert energies[0] == pytest.approx(-6.3328 + 1.5 * 1.44, abs=0.1)


def test_compaction_finds_the_mean_of_a_normal_tail():
    printed = output_of("example_compact")
    assert printed.startswith("3 loops in 2 kernels")
    assert float(printed.split()[-1]) == pytest.approx(1.525, abs=0.011)
