"""The picture and the timeline, read by other programs."""

import json
import subprocess
from xml.etree import ElementTree

from helpers import output_of, run

LABELS = ['say "hi"\\N\n<b>&amp;', "caf\u00e9 \ufffd{|}", "ends in \\"]


def test_graphviz_shows_labels_as_they_are():
    dot = output_of("probe", "labelled")
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert drawn.stderr == ""
    texts = ElementTree.fromstring(drawn.stdout).iterfind(".//{*}text")
    shown = {text.text.replace("\u00a0", " ").strip() for text in texts}
    assert {label.replace("\n", " ") for label in LABELS} | {"programmatic", "repeat 2"} <= shown


def test_the_timeline_has_compiles_kernels_and_tiles(tmp_path):
    path = tmp_path / "trace.json"
    output_of("probe", "labelled", env={"SENNIT_TRACE": path, "SENNIT_THREADS": 2})
    events = json.loads(path.read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]

    def names(category):
        return [span["name"] for span in spans if span["cat"] == category]

    assert f"compile {LABELS[0]}" in names("compile")
    assert names("kernel") == ["zero-fill", "zero-fill", "pipeline", LABELS[2], LABELS[2]]
    assert set(names("tile")) == set(LABELS[:2])
    whole = next(span for span in spans if span["name"] == "pipeline")
    for span in (span for span in spans if span["cat"] == "tile"):
        assert whole["ts"] <= span["ts"] <= whole["ts"] + whole["dur"]
    named = {event["tid"] for event in events if event["name"] == "thread_name"}
    assert {span["tid"] for span in spans} == named


def test_a_timeline_that_cannot_be_written_is_named(tmp_path):
    result = run("probe", "labelled", env={"SENNIT_TRACE": tmp_path / "no/trace.json"})
    assert result.returncode == 1
    assert "SENNIT_TRACE" in result.stderr
