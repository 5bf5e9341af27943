"""Right answers on several ranks, under both MPIs and on both transports."""

import json
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BUILD, ROOT, SANITISED, output_of, report_of, run
from jobs import job, launcher_of, output_of_job, require, start

TRANSPORTS = ["auto", "mpi"]
BRIEF = ["--gtest_brief=1", "--gtest_color=no", "--gtest_fail_fast"]


# These take most of the suite's time, so each runs under only some settings.
SLOWEST = "Collectives.NoPinnedWay*:Collectives.SumsKeep*:Messages.AllSendFirst*:Plans.EveryBuiltIn"


def assert_all_pass(ranks, *args, **options):
    assert output_of_job(ranks, "comm_tests", *BRIEF, *args, **options).count("PASSED") == ranks


def test_without_a_launcher_there_is_one_rank_and_no_mpi():
    assert "PASSED" in output_of("comm_tests", *BRIEF)
    loaded = run("sennit", "solve", "--problem", "poisson3d:3", env={"LD_DEBUG": "files"}).stderr
    assert "libsennit" in loaded
    assert "libmpi" not in loaded


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5])
def test_under_random_delays(ranks, transport):
    left_out = "" if transport == TRANSPORTS[ranks % 2] else SLOWEST
    env = {"SENNIT_TRANSPORT": transport, "DELAY_SEED": ranks, "SEEDS": 2}
    assert_all_pass(ranks, f"--gtest_filter=-{left_out}", env=env)


@pytest.mark.parametrize(
    ("ranks", "mpi", "env"),
    [
        (2, "openmpi", {"SENNIT_THREADS": 3}),
        (2, "openmpi", {"SENNIT_CHECK": 1, "SEEDS": 0}),
        (2, "openmpi", {"SENNIT_BACKEND": "reference", "SEEDS": 0}),
        (3, "openmpi", {"SENNIT_OVERLAP": 0, "SENNIT_VECTOR_BITS": 128, "SEEDS": 1}),
        (5, "openmpi", {"RANKS_PER_NODE": 2, "MESSAGE_BYTES": 16384, "DELAY_SEED": 7, "SEEDS": 2}),
        (8, "openmpi", {"SEEDS": 1}),
        (2, "mpich", {"SEEDS": 2}),
        (
            4,
            "mpich",
            {"SENNIT_TRANSPORT": "mpi", "DELAY_SEED": 8, "SEEDS": 1, "GREATEST_TAG": 32767},
        ),
    ],
)
def test_other_settings(ranks, mpi, env):
    left_out = "" if mpi == "mpich" or "RANKS_PER_NODE" in env else SLOWEST
    assert_all_pass(ranks, f"--gtest_filter=-{left_out}", mpi=mpi, env=env)


@pytest.mark.parametrize(("ranks", "transport"), [(2, "auto"), (3, "auto"), (3, "mpi")])
def test_with_no_launcher(ranks, transport):
    left_out = "" if ranks == 2 else SLOWEST
    env = {"LOCAL_NAME": uuid.uuid4(), "LOCAL_COUNT": ranks, "SENNIT_TRANSPORT": transport}

    def output_of_rank(rank):
        own = env | {"LOCAL_INDEX": rank, "SEEDS": 2}
        return output_of("comm_tests", *BRIEF, f"--gtest_filter=-{left_out}", env=own)

    with ThreadPoolExecutor(ranks) as pool:
        assert all("PASSED" in output for output in pool.map(output_of_rank, range(ranks)))


def test_the_random_programs_reach_every_kind_of_overlap():
    env = {"SENNIT_TRANSPORT": "mpi", "EXPLAIN": 1}
    printed = output_of_job(2, "comm_tests", "--gtest_filter=Random.*", env=env)
    for kind in ["the interior [", "chunks, each", "merged with", "hides a transfer"]:
        assert kind in printed


def test_ranks_may_differ_in_settings_and_caches(tmp_path):
    settings = [f"SENNIT_CACHE_DIR={tmp_path}", "SENNIT_OVERLAP=0", "SENNIT_TRANSPORT=mpi"]
    command = [launcher_of("openmpi")]
    for setting in settings:
        command += ["-n", 1, "env", setting, BUILD / "bin/comm_tests", *BRIEF]
        command += ["--gtest_filter=Random.*:Launches.*:Overlap.Small*", ":"]
    result = start(command[:-1], env={"SEEDS": 2})
    assert result.stdout.count("PASSED") == 3, result.stdout + result.stderr


def test_across_two_network_namespaces():
    launcher_of("openmpi")
    allowed = shutil.which("ip") and start(["unshare", "--net", "--uts", "true"]).returncode == 0
    if not allowed:
        pytest.skip("this user cannot make network namespaces")
    script = ROOT / "tests/system/two-hosts"
    result = start([script, BUILD / "bin/comm_tests", *BRIEF], env={"APART": 1, "SEEDS": 2})
    assert result.stdout.count("PASSED") == 4, result.stdout + result.stderr
    result = start([script, BUILD / "bin/example_gradient_step"])
    assert "allreduce_doubling over shared memory and MPI" in result.stderr


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_program_that_uses_mpi_itself(mpi):
    assert output_of_job(3, f"mpi_probe_{mpi}", mpi=mpi) == "done\n" * 3


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_heat_has_the_bits_of_one_rank(transport):
    alone = output_of("example_heat_on_ranks")
    assert int(alone.split()[0]) > 20
    for ranks in (2, 3, 4):
        env = {"SENNIT_TRANSPORT": transport}
        assert output_of_job(ranks, "example_heat_on_ranks", env=env) == alone


def test_the_other_examples():
    assert output_of_job(4, "example_senders").split() == [str(90000 * r * r) for r in (1, 2, 3)]
    alone = [float(word) for word in output_of("example_gradient_step").split()[1::2]]
    assert alone[-1] < alone[0] / 100
    shared = job(3, "example_gradient_step", env={"SENNIT_TRANSPORT": "mpi"})
    assert [float(word) for word in shared.stdout.split()[1::2]] == pytest.approx(alone, rel=1e-2)
    assert "chunks, each travelling" in shared.stderr


def test_the_timeline_shows_transfers_beside_kernels(tmp_path):
    env = {"SENNIT_TRACE": tmp_path / "trace.json", "SENNIT_TRANSPORT": "mpi"}
    output_of_job(2, "example_gradient_step", env=env)
    for name in ("trace.json", "trace.1.json"):
        spans = json.loads((tmp_path / name).read_text())["traceEvents"]
        transfers = [s for s in spans if s.get("cat") == "transfer" and "262144" in s["name"]]
        chunks = [s for s in spans if s.get("cat") == "kernel" and s["name"] == "gradient"]
        assert len(transfers) == 8
        first = transfers[0]
        assert any(first["ts"] < chunk["ts"] < first["ts"] + first["dur"] for chunk in chunks)


def solution_in(path):
    return [float(line) for line in path.read_text().splitlines()[2:]]


@pytest.mark.parametrize(("ranks", "transport"), [(4, "auto"), (3, "mpi")])
def test_solve(ranks, transport, tmp_path):
    matrices = sorted((ROOT.parent / "shared/data").rglob("*gr_30_30*"))
    require(matrices, "there are no published matrices")
    tiny = tmp_path / "tiny.mtx"
    tiny.write_text("%%MatrixMarket matrix array real general\n2 2\n4\n1\n1\n3\n")
    for problem in ([matrices[0]], ["--problem", "poisson3d:12"], [tiny]):
        alone = report_of("solve", *problem, "--output", tmp_path / "alone.mtx")
        arguments = ["solve", *problem, "--json", "--output", tmp_path / "shared.mtx"]
        env = {"SENNIT_TRANSPORT": transport}
        shared = json.loads(output_of_job(ranks, "sennit", *arguments, env=env))
        assert (shared["converged"], shared["ranks"], shared["rows"]) == (
            True,
            ranks,
            alone["rows"],
        )
        assert abs(shared["iterations"] - alone["iterations"]) <= 1
        expected = solution_in(tmp_path / "alone.mtx")
        assert solution_in(tmp_path / "shared.mtx") == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("banner", "entries", "status", "cause"),
    [
        ("general", ["1 1 2", "2 2 2", "3 3 2", "3 1 1"], 2, "not symmetric"),
        ("symmetric", ["1 1 2", "3 3 2", "3 1 1", "1 3 1"], 2, "both (1, 3) and (3, 1)"),
        ("symmetric", ["1 1 2", "2 2 2", "3 3 -2", "3 1 1"], 1, "entry 3 is negative"),
        ("symmetric", ["1 1 2", "2 2 2", "3 3 x", "3 1 1"], 2, "5"),
    ],
)
def test_solve_says_once_what_is_wrong(banner, entries, status, cause, tmp_path):
    path = tmp_path / "a.mtx"
    path.write_text(
        "\n".join([f"%%MatrixMarket matrix coordinate real {banner}", "3 3 4", *entries])
    )
    result = job(3, "sennit", "solve", path)
    said = [line for line in result.stderr.splitlines() if line.startswith("sennit:")]
    assert (result.returncode, len(said)) == (status, 1)
    assert cause in said[0]


@pytest.mark.skipif(SANITISED, reason="sanitizers use memory of their own")
def test_each_rank_holds_only_its_share():
    def peak_of(ranks):
        command = [launcher_of("openmpi"), "-n", ranks, BUILD / "bin/sennit", "solve"]
        code = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        problem = ["--problem", "poisson3d:150", "--max-iterations", 1]
        return int(start(["python3", "-c", code, *command, *problem]).stdout.split()[-1])

    assert peak_of(4) < peak_of(1) / 2


@pytest.mark.parametrize("what", ["allreduce", "allgather", "allreduce_ring", "broadcast"])
def test_plan_bench(what):
    arguments = ["plan", "bench", what, "--min-bytes", 8192, "--max-bytes", 16384]
    rows = json.loads(output_of_job(2, "sennit", *arguments, "--json"))["rows"]
    assert [(row["size"], row["wrong"]) for row in rows] == [(8192, 0), (16384, 0)]
    assert rows[0]["algorithm"].startswith(what)
    assert rows[0]["busbw"] == pytest.approx(rows[0]["algbw"] / (2 if what == "allgather" else 1))


def test_benchmarks_of_ranks_need_ranks():
    result = start([BUILD / "bin/sennit", "bench", "allreduce"])
    assert result.returncode == 2
    assert "mpirun -n 2 sennit bench allreduce" in result.stderr
