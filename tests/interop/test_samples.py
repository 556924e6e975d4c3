"""Public files from other profilers give the totals and top functions in the folder's expected.json."""

import gzip
import json
import os
from pathlib import Path

import pytest

from support import ROOT, dfprof
from support.foreign import folded, format_and_unit, refusal, self_weights

SAMPLES = Path(os.environ.get("DFPROF_SAMPLES", ROOT / "../shared/samples"))
if not (SAMPLES / "expected.json").exists():
    pytest.skip("the samples are missing (set DFPROF_SAMPLES)", allow_module_level=True)
EXPECTED = {entry["file"]: entry for entry in json.loads((SAMPLES / "expected.json").read_text())}
INVALID = "speedscope/invalid-unclosed.json"
NANOSECONDS = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}


def test_every_file_is_tested():
    assert {str(path.relative_to(SAMPLES)) for path in SAMPLES.glob("*/*")} == {*EXPECTED, INVALID}


@pytest.mark.parametrize("name", EXPECTED)
def test_total_and_top_function(name):
    expected = EXPECTED[name]
    Path("packed").write_bytes(gzip.compress((SAMPLES / name).read_bytes()))
    dfprof("export", SAMPLES / name, "-o", "converted.dfprofile")
    for profile in (SAMPLES / name, "packed", "converted.dfprofile"):
        weights = self_weights(profile)
        assert format_and_unit(profile) == (expected["format"], expected["unit"])
        assert weights.total() == expected["total"]
        assert weights[expected["top_function"]] == max(weights.values()) == expected["top_self"]


def test_an_unclosed_frame_is_refused():
    assert "never closed" in refusal(SAMPLES / INVALID)


def test_old_and_new_firefox_tables_give_the_same_stacks():
    assert folded(SAMPLES / "firefox/samply-ls-v41.json") == folded(
        SAMPLES / "firefox/samply-ls-upgraded-v75.json")


@pytest.mark.parametrize("output", ["x.folded", "x.pprof", "x.firefox.json", "x.speedscope.json",
                                    "x.trace.json", "x.callgrind"])
@pytest.mark.parametrize("name", EXPECTED)
def test_an_export_keeps_the_total_and_top_function(name, output):
    expected = EXPECTED[name]
    dfprof("export", SAMPLES / name, "-o", output)
    weights = self_weights(output)
    units = format_and_unit(output)[1], expected["unit"]
    scale = NANOSECONDS[units[0]] / NANOSECONDS[units[1]] if set(units) <= set(NANOSECONDS) else 1
    assert round(weights.total() * scale) == expected["total"]
    assert weights[expected["top_function"]] == max(weights.values())
    assert round(max(weights.values()) * scale) == expected["top_self"]
