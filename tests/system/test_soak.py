"""Long runs hold no more than short ones. SOAK=1 makes them longer, and adds the slowest."""

import os

import pytest
from helpers import SANITISED, output_of

IS_LONG = os.environ.get("SOAK") == "1"
only_when_long = pytest.mark.skipif(not IS_LONG, reason="takes minutes; set SOAK=1")


@pytest.mark.skipif(SANITISED, reason="a sanitizer keeps freed memory")
@pytest.mark.parametrize(
    ("name", "count", "slack_mebibytes"),
    [
        ("replays", 1_000_000 if IS_LONG else 100_000, 1),
        ("captures", 200_000, 8) if IS_LONG else ("captures", 20_000, 32),
        pytest.param("compiles", 10_000, 4, marks=only_when_long),
    ],
)
def test_what_the_process_holds_stays_flat(name, count, slack_mebibytes, tmp_path):
    printed = output_of("soak_probe", name, count, env={"SENNIT_CACHE_DIR": tmp_path})
    print(printed)
    kibibytes, threads, descriptors, mappings = zip(
        *(map(int, line.split()) for line in printed.splitlines()), strict=True
    )
    # Bounded caches fill, and empty, in the first half.
    assert max(kibibytes[5:]) <= max(kibibytes[:5]) + 1024 * slack_mebibytes
    assert max(mappings[5:]) <= 1.05 * max(mappings[:5])
    assert max(threads[5:]) <= max(threads[:5])
    assert max(descriptors[5:]) <= max(descriptors[:5])


def test_an_idle_program_does_not_spin():
    assert int(output_of("soak_probe", "idling", 500_000)) < 50_000


@only_when_long
def test_an_array_of_more_than_two_to_the_31_elements():
    count = 3 * 2**30
    assert output_of("soak_probe", "bytes", count).split() == [str(count), "2"]
