"""`sennit plan`, on published plans, on its own, and on damaged files."""

import csv
import gzip
import json
import os
import subprocess

import mscclpp_model
import pytest
from helpers import ROOT, output_of, report_of, run

PLANS = ROOT / "../shared/data/plans"
# It relays through output[0] of rank 8 while another block receives there, in place or not.
CORRECTED = {"msccl-xml/tools_alltonext_24.xml": "wrong"}

SWAP = """<algo name="swap" proto="Simple" nchannels="1" nchunksperloop="1" ngpus="2" \
coll="allreduce" inplace="1">
{}</algo>"""
SWAP = SWAP.format(
    "".join(
        f"""<gpu id="{r}" i_chunks="1" o_chunks="0" s_chunks="0">
<tb id="0" send="{1 - r}" recv="{1 - r}" chan="0">
<step s="0" type="s" srcbuf="i" srcoff="0" dstbuf="o" dstoff="-1" cnt="1" \
depid="-1" deps="-1" hasdep="0"/>
<step s="1" type="rrc" srcbuf="i" srcoff="0" dstbuf="i" dstoff="0" cnt="1" \
depid="-1" deps="-1" hasdep="0"/>
</tb></gpu>
"""
        for r in (0, 1)
    )
)


def samples():
    if not PLANS.exists() and not os.environ.get("CI"):
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=f"{PLANS} is absent"))]
    with (PLANS / "index.tsv").open() as index:
        return [(row["file"], row["verdict"]) for row in csv.DictReader(index, delimiter="\t")]


def verify(path):
    result = run("sennit", "plan", "verify", path, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["correct"] else 1)
    return report


def assert_written_well(path, count):
    report = verify(path)
    assert report["correct"]
    assert {w["kind"] for w in report["warnings"]}.isdisjoint({"limit", "stale", "missing-nop"})
    assert report_of("plan", "run", path, "--count", count)["wrong"] == 0
    mscclpp_model.check(json.loads(path.read_text()), report)
    return report


@pytest.fixture
def built(tmp_path):
    output_of(
        "sennit",
        "plan",
        "build",
        "allreduce_allpairs",
        "--ranks",
        2,
        "--output",
        tmp_path / "p.json",
    )
    return tmp_path / "p.json"


@pytest.mark.parametrize(("name", "verdict"), samples())
def test_published_plan(name, verdict, tmp_path):
    report = verify(PLANS / name)
    assert report["verdict"] == CORRECTED.get(name, verdict)
    converted = tmp_path / "converted.json"
    statuses = [
        run("sennit", "plan", "run", PLANS / name, "--count", 1003).returncode,
        run("sennit", "plan", "convert", PLANS / name, "--output", converted).returncode,
    ]
    assert statuses == [0 if report["correct"] else 1] * 2
    assert converted.exists() == report["correct"]
    if report["correct"]:
        assert assert_written_well(converted, 3)["fixed_tree"] == report["fixed_tree"]


@pytest.mark.parametrize("ranks", [1, 3, 12, 20])
def test_built_in_plans_suit_the_executor(ranks, tmp_path):
    for algorithm in report_of("plan", "list")["algorithms"]:
        options = ["--ranks", ranks, "--instances", 1 + ranks % 2, "--output", tmp_path / "p.json"]
        assert report_of("plan", "build", algorithm["name"], *options)["fits_executor"]
        assert assert_written_well(tmp_path / "p.json", 5)["warnings"] == []


def test_the_example(tmp_path):
    (tmp_path / "p.json").write_text(output_of("example_butterfly"))
    assert assert_written_well(tmp_path / "p.json", 100)["fixed_tree"]


def test_show(built):
    assert "rres        input[0], input[0] of rank 1 = input[0] + input[0] of rank 1" in output_of(
        "sennit", "plan", "show", built
    )
    links = report_of("plan", "show", built, "--bytes", 100)["links"]
    assert links == [{"from": r, "to": 1 - r, "via": "memory", "bytes": 100} for r in (0, 1)]
    picture = output_of("sennit", "plan", "show", built, "--dot")
    assert picture.count("dashed") == 4
    assert (
        "rres"
        in subprocess.run(
            ["dot", "-Tsvg"], input=picture, capture_output=True, text=True, check=True
        ).stdout
    )


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_other_encodings(built, encode):
    for text in (built.read_text(), SWAP):
        built.write_bytes(encode(text))
        assert verify(built)["verdict"] == "ok"


def assert_unreadable(path, text, cause):
    path.write_text(text)
    result = run("sennit", "plan", "verify", path, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{path}: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"inplace": true', '"inplace": 1', "inplace: expected true or false, not 1"),
        (
            '"name": "rres"',
            '"name": "rrez"',
            'gpus[0].threadblocks[0].ops[3].name: unknown instruction "rrez"',
        ),
        ('"index": 0', '"index": 2', "src_buff[0].index: chunks [2, 3) are out of range"),
        ('"size": 1}, {', '"size": 2}, {', "1 chunk, but its source has 2"),
        ('"buffer_id": 0', '"buffer_id": 5', "5 is out of range"),
        ('"connected_to": [1]', '"connected_to": [0]', "names itself as a peer"),
        ('"input_chunks": 2', '"input_chunks": 1e9', "from 0 to 65536"),
        ('"id": 1, "input', '"id": 0, "input', "gpus[1].id: expected 1"),
        ('"protocol"', '"protocol', "line 4"),
        ('"gpus": [', '"gpus": ' + "[" * 20, "nested beyond the limit of 16"),
    ],
)
def test_malformed_json(built, old, new, cause):
    assert_unreadable(built, built.read_text().replace(old, new, 1), cause)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('type="rrc"', 'type="ra"', 'line 5: <step>: type="ra"'),
        ('cnt="1"', 'cnt="2"', "line 4: <step>: srcoff: chunks [0, 2) are out of range"),
        ('cnt="1"', 'cnt="one"', "expected a whole number"),
        ('send="1"', 'send="-1"', "no peer to send to"),
        ('ngpus="2"', 'ngpus="3"', "there are 2 <gpu>"),
        ('ngpus="2"', 'ngpus="99999"', "from 1 to 1024"),
        ('s="1" type', 's="0" type', "is used twice"),
        ("</tb>", "", "line 6"),
        ("</tb>", "<a>" * 99 + "</a>" * 99 + "</tb>", "nested beyond"),
    ],
)
def test_malformed_xml(tmp_path, old, new, cause):
    assert_unreadable(tmp_path / "p.xml", SWAP.replace(old, new, 1), cause)


def test_files_that_are_no_plan(tmp_path):
    assert_unreadable(tmp_path / "p", "", "empty")
    assert_unreadable(tmp_path / "p", "name: ring", "not a plan")
    assert_unreadable(tmp_path / "p", "{}", '"gpus" is missing')
    for path, cause in [
        (tmp_path / "absent", "No such file"),
        (tmp_path, "directory"),
        ("/dev/zero", "64 MiB"),
    ]:
        result = run("sennit", "plan", "verify", path)
        assert (result.returncode, cause in result.stderr) == (2, True)


def test_a_dependency_that_is_never_published(tmp_path):
    (tmp_path / "p.xml").write_text(
        SWAP.replace(
            'dstoff="0" cnt="1" depid="-1" deps="-1"', 'dstoff="0" cnt="1" depid="0" deps="0"'
        )
    )
    assert (
        "rank 0 block 0 step 1 waits for ever" in verify(tmp_path / "p.xml")["errors"][0]["message"]
    )


def test_a_maximum_runs_here_but_is_not_converted(built, tmp_path):
    built.write_text(built.read_text().replace('"sum"', '"max"'))
    assert report_of("plan", "run", built)["wrong"] == 0
    refused = run("sennit", "plan", "convert", built, "--output", tmp_path / "q.json")
    assert (refused.returncode, "always sums" in refused.stderr) == (1, True)
    output_of(
        "sennit", "plan", "convert", built, "--output", tmp_path / "q.json", "--ignore-limits"
    )
    assert '"max"' in (tmp_path / "q.json").read_text()


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["build", "ring", "--ranks", 2],
        ["build", "alltoall", "--ranks", 0],
        ["build", "alltoall"],
    ],
)
def test_bad_usage(args, tmp_path):
    assert (
        run("sennit", "plan", *args, *(["--output", tmp_path / "p"] if args else [])).returncode
        == 2
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("count", [-1, 10**12, "many"])
def test_bad_counts(built, count):
    assert run("sennit", "plan", "run", built, "--count", count).returncode == 2
