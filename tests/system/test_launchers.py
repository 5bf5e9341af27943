"""What the variables of Slurm and PALS tell a process, with neither installed."""

import os

import pytest
from helpers import report_of, run
from jobs import launcher_of

CPUS = os.cpu_count()
SOLVE = ["solve", "--problem", "poisson3d:4"]


def threads(**env):
    return report_of("info", env=env)["threads"]


@pytest.mark.parametrize(
    "env",
    [
        {"PALS_LOCAL_SIZE": CPUS},
        {"SLURM_STEP_TASKS_PER_NODE": CPUS},
        {"SLURM_STEP_TASKS_PER_NODE": f"1(x2),{CPUS}(x3),1", "SLURM_NODEID": 4},
        {"SLURM_STEP_TASKS_PER_NODE": 2, "SLURM_CPUS_ON_NODE": 2},
    ],
)
def test_the_ranks_of_a_node_share_its_cpus(env):
    assert threads(**env) == 1


@pytest.mark.parametrize(
    "env",
    [
        {"SLURM_STEP_TASKS_PER_NODE": f"{CPUS}(x2),1", "SLURM_NODEID": 2},
        {"SLURM_TASKS_PER_NODE": CPUS, "SLURM_NTASKS": CPUS, "SLURM_PROCID": 0},
        {"SLURM_STEP_TASKS_PER_NODE": "(x,,"},
    ],
)
def test_a_rank_alone_on_its_node_has_them_all(env):
    assert threads(**env) == threads()


def test_srun_with_no_pmi_is_an_error():
    launcher_of("openmpi")
    result = run("sennit", *SOLVE, env={"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 4})
    assert result.returncode != 0
    assert "srun started 4 tasks with no PMI" in result.stderr


@pytest.mark.parametrize("env", [{"SLURM_NTASKS": 4}, {"SLURM_STEP_NUM_TASKS": 1}])
def test_a_batch_script_or_a_lone_task_is_one_rank(env):
    assert report_of(*SOLVE, env=env | {"SLURM_PROCID": 0})["converged"]
