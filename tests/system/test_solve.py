import csv
import gzip
import io
import json
import os
import resource
import tarfile

import pytest
from helpers import ROOT, SANITISED, output_of, report_of, run

MATRICES = ROOT.parent / "shared/data/matrices"
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"
GENERAL = BANNER.replace("symmetric", "general")
ARRAY = "%%MatrixMarket matrix array real general\n"
ENTRIES = "1 1 4\n2 1 1\n2 2 3\n3 2 -1\n3 3 2\n"
PLAIN = BANNER + "3 3 5\n" + ENTRIES
RHS = ARRAY + "3 1\n6\n4\n4\n"


def write(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def read_vector(path):
    return [float(line) for line in path.read_text().splitlines()[2:]]


def solve(folder, matrix, *args, **options):
    return run("sennit", "solve", write(folder / "a.mtx", matrix), *args, **options)


def solution(folder, matrix, rhs=RHS, **options):
    files = ["--rhs", write(folder / "b.mtx", rhs), "--output", folder / "x.mtx"]
    result = solve(folder, matrix, *files, **options)
    assert result.returncode == 0, result.stderr
    return read_vector(folder / "x.mtx")


def tar_of(text):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("a.mtx")
        member.size = len(text)
        tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


def test_published_matrices():
    if not MATRICES.exists() and not os.environ.get("CI"):
        pytest.skip(f"{MATRICES} is absent")
    with (MATRICES / "index.tsv").open() as index:
        rows = list(csv.reader(index, delimiter="\t"))[1:]
    assert rows
    for name, header, size, columns, _, definite, iterations, *_ in rows:
        result = run("sennit", "solve", MATRICES / name, "--json")
        if "complex" in header or "skew" in header or size != columns:
            assert result.returncode == 2, name
        elif definite == "yes" and iterations.isdigit():
            report = json.loads(result.stdout)
            assert (result.returncode, report["converged"], report["rows"]) == (0, True, int(size))
            assert report["relative_residual"] <= 1e-8
            assert report["iterations"] == pytest.approx(int(iterations), rel=0.1, abs=2)
        else:
            assert (result.returncode, json.loads(result.stdout)["converged"]) == (1, False), name


SPELLINGS = {
    "plain": PLAIN,
    "capitals": PLAIN.upper(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "bom": "\ufeff" + PLAIN,
    "utf16": PLAIN.encode("utf-16"),
    "tabs": PLAIN.replace(" ", "\t"),
    "blank and indented": "\n" + PLAIN.replace("\n", " \n\n  "),
    "no last newline": PLAIN.strip(),
    "comments": BANNER + "% 9 9 9\n3 3 5\n%\n" + ENTRIES,
    "stray mark": BANNER + "!\n3 3 5\n" + ENTRIES,
    "gzip": gzip.compress(PLAIN.encode()),
    "integer": PLAIN.replace("real", "integer"),
    "fortran": BANNER + "3 3 5\n1 1 0.4D+01\n2 1 +1.\n2 2 .3d1\n3 2 -10.0-001\n3 3 2E0\n",
    "duplicates and zeros": BANNER + "3 3 8\n1 1 -2\n3 1 0\n1 1 2\n" + ENTRIES,
    "upper triangle": BANNER + "3 3 5\n1 1 4\n1 2 1\n2 2 3\n2 3 -1\n3 3 2\n",
    "general": GENERAL + "3 3 7\n1 2 1\n2 3 -1\n" + ENTRIES,
    "array": ARRAY + "3 3\n4\n1\n0\n1\n3\n-1\n0\n-1\n2\n",
    "symmetric array": ARRAY.replace("general", "symmetric") + "3 3\n4\n1\n0\n3\n-1\n2\n",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_one_matrix(tmp_path, name):
    x = solution(tmp_path, SPELLINGS[name], env={"LC_ALL": "de_DE.UTF-8"})
    assert x == pytest.approx([1, 2, 3])


VECTOR = "%%MatrixMarket vector array real general\n"
SPARSE_VECTOR = VECTOR.replace("array", "coordinate")


@pytest.mark.parametrize(
    "rhs",
    [
        RHS.replace("real", "unsigned-integer"),
        VECTOR + "3\n6\n4\n4\n",
        VECTOR + "3 1\n6\n4\n4\n",
        VECTOR.replace("real general", "integer").upper() + "3\n6 4 4\n",
        SPARSE_VECTOR + "3 4\n3 4\n1 1\n2 4\n1 5\n",
        SPARSE_VECTOR + "3\n1 6\n2 4\n3 4\n",
    ],
)
def test_spellings_of_one_right_hand_side(tmp_path, rhs):
    assert solution(tmp_path, PLAIN, rhs) == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(
    ("rhs", "cause"),
    [
        (VECTOR + "2\n6\n4\n", "needs 3 rows"),
        (VECTOR + "3\n6\n4\n", "ends after 2 of 3"),
        (VECTOR.replace("general", "symmetric") + "3\n", "line 1: a vector cannot be symmetric"),
        (SPARSE_VECTOR + "3\n0 6\n1 4\n2 4\n", "line 3: the index 0 is out of range"),
        (SPARSE_VECTOR + "3 1\n1 1 6\n", "line 3: an entry should hold an index and a value"),
        (SPARSE_VECTOR + "3 1 1\n1 6\n", "line 2: the size line of a vector"),
    ],
)
def test_bad_vectors(tmp_path, rhs, cause):
    result = solve(tmp_path, PLAIN, "--rhs", write(tmp_path / "b.mtx", rhs))
    assert result.returncode == 2
    assert cause in result.stderr


def test_unsigned_integers_and_a_vector_in_place_of_the_matrix(tmp_path):
    unsigned = BANNER.replace("real", "unsigned-integer") + "1 1 1\n1 1 18446744073709551615\n"
    assert solution(tmp_path, unsigned, VECTOR + "1\n1\n") == pytest.approx([2**-64], abs=0)
    assert "this is a vector" in solve(tmp_path, VECTOR + "1\n1\n").stderr


def test_a_pattern_holds_ones_and_a_right_hand_side_may_be_sparse(tmp_path):
    identity = BANNER.replace("real", "pattern") + "2 2 2\n1 1\n2 2\n"
    assert solution(tmp_path, identity, GENERAL + "2 1 1\n2 1 7\n") == [0, 7]


@pytest.mark.parametrize("scale", ["e200", "e-200"])
def test_extreme_scales(tmp_path, scale):
    matrix = BANNER + "3 3 5\n" + ENTRIES.replace("\n", scale + "\n")
    expected = [k / float("1" + scale) for k in (1, 2, 3)]
    assert solution(tmp_path, matrix) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("rows", [1000, 1024])
def test_diagonals_that_mirror_each_other_and_one_that_nearly_does(tmp_path, rows):
    entries = {(i, i): 9.0 for i in range(rows)}
    for offset in (1, 37, 64):
        for i in range(rows - offset):
            entries[i, i + offset] = entries[i + offset, i] = -1 / (1 + (i * offset) % 13)
    entries[537, 500] *= 1 + 2**-50
    x = [1.0 + i % 7 for i in range(rows)]
    b = [0.0] * rows
    for (i, j), value in entries.items():
        b[i] += value * x[j]
    lines = "".join(f"{i + 1} {j + 1} {value!r}\n" for (i, j), value in entries.items())
    matrix = f"{GENERAL}{rows} {rows} {len(entries)}\n{lines}"
    rhs = f"{ARRAY}{rows} 1\n" + "".join(f"{value!r}\n" for value in b)
    assert solution(tmp_path, matrix, rhs) == pytest.approx(x, abs=1e-6)


def test_a_zero_right_hand_side(tmp_path):
    assert solution(tmp_path, PLAIN, ARRAY + "3 1\n0\n0\n0\n") == [0, 0, 0]


FAULTS = {
    "the file is empty": "",
    "line 1: the Matrix Market banner is missing": "3 3 5\n" + ENTRIES,
    "tar archive": tar_of(PLAIN),
    "gzip data is truncated": gzip.compress(PLAIN.encode())[:-12],
    "ends before the size line": BANNER,
    "line 7: the file is truncated": BANNER + "3 3 6\n" + ENTRIES,
    "line 7: an entry should hold": PLAIN[:-3],
    "line 7: there are more entries": BANNER + "3 3 4\n" + ENTRIES,
    "line 6: the row index 4 is out of range": PLAIN.replace("3 2 -1", "4 2 -1"),
    "line 4: the column index 0 is out of range": PLAIN.replace("2 1 1", "2 0 1"),
    'line 3: the value "nan" is NaN': PLAIN.replace("1 1 4", "1 1 nan"),
    '"1e999" is not finite': PLAIN.replace("1 1 4", "1 1 1e999"),
    "with a point": PLAIN.replace("1 1 4", "1 1 4,5"),
    "line 2: the size 99999999999 x": BANNER + "99999999999 99999999999 1\n1 1 1\n",
    "line 2: the size line gives 2000000000 rows": BANNER + "2000000000 2000000000 1\n1 1 1\n",
    "after 5 of 999999999999 entries": BANNER + "2000000000 2000000000 999999999999\n" + ENTRIES,
    "after 1 of 1000000000000 entries": ARRAY + "1000000 1000000\n1\n",
    "negative": BANNER + "3 3 -5\n",
    "complex": PLAIN.replace("real symmetric", "complex Hermitian"),
    "skew-symmetric": PLAIN.replace("symmetric", "skew-symmetric"),
    "rectangular": GENERAL + "3 4 5\n" + ENTRIES,
    "not symmetric: entry (2, 1) is 1 but": GENERAL + "3 3 5\n" + ENTRIES,
    "change symmetric to general": BANNER + "3 3 6\n1 2 1\n" + ENTRIES,
    "change pattern to real": PLAIN.replace("real", "pattern"),
}


def limit_memory():
    if not SANITISED:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))


@pytest.mark.parametrize("message", FAULTS)
def test_bad_files(tmp_path, message):
    result = solve(tmp_path, FAULTS[message], "--json", preexec_fn=limit_memory)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "needs a matrix"),
        (["missing.mtx"], "missing.mtx: cannot open"),
        (["."], "directory"),
        (["a.mtx", "--problem", "poisson3d:2"], "excludes"),
        (["--problem", "poisson3d:0"], "expected poisson3d:N"),
        (["a.mtx", "--tol", "nan"], "positive number"),
        (["a.mtx", "--max-iterations", "-1"], "negative"),
        (["a.mtx", "--rhs", "a.mtx"], "needs 3 rows and 1 column"),
        (["a.mtx", "--output", "no/such/x.mtx"], "cannot write"),
        (["a.mtx", "--output", "./a.mtx"], "overwrite an input"),
    ],
)
def test_bad_arguments(tmp_path, args, message):
    write(tmp_path / "a.mtx", PLAIN)
    result = run("sennit", "solve", *args, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("matrix", "args", "message"),
    [
        (BANNER + "2 2 3\n1 1 1\n2 1 -3\n2 2 2\n", [], "breakdown in iteration 1"),
        (BANNER + "2 2 1\n1 1 1\n", [], "diagonal entry 2 is zero"),
        (PLAIN, ["--max-iterations", 1], "no convergence within 1 iterations"),
    ],
)
def test_the_answer_is_no(tmp_path, matrix, args, message):
    result = solve(tmp_path, matrix, *args, "--json")
    assert (result.returncode, json.loads(result.stdout)["converged"]) == (1, False)
    assert message in result.stderr


def test_the_residual_is_that_of_the_written_solution(tmp_path):
    result = solve(tmp_path, PLAIN, "--max-iterations", 1, "--output", tmp_path / "x", "--json")
    x, y, z = read_vector(tmp_path / "x")
    squares = (5 - 4 * x - y) ** 2 + (3 - x - 3 * y + z) ** 2 + (1 + y - 2 * z) ** 2
    assert json.loads(result.stdout)["relative_residual"] == pytest.approx((squares / 35) ** 0.5)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    old = write(tmp_path / "x.mtx", "old")
    args = ["solve", "--problem", "poisson3d:12", "--output", old]
    result = run("sennit", *args, preexec_fn=limit_files)
    assert result.returncode == 2
    assert "cannot write" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_every_setting_writes_the_same_solution(tmp_path):
    settings = [{}, {"SENNIT_FUSE": 0}, {"SENNIT_THREADS": 5}, {"SENNIT_BACKEND": "reference"}]
    reports, solutions = [], set()
    for env in settings:
        args = ["--problem", "poisson3d:20", "--output", tmp_path / "x", "--explain"]
        reports.append(report_of("solve", *args, env=env))
        solutions.add((tmp_path / "x").read_text())
    assert len(solutions) == 1
    assert read_vector(tmp_path / "x") == pytest.approx([1] * 8000)
    assert [(report["loops"], report["kernels"]) for report in reports[:2]] == [(8, 3), (8, 8)]
    assert "vectors of" in reports[0]["explain"]


def test_the_version():
    assert output_of("sennit", "--version").strip() == report_of("info")["version"]
