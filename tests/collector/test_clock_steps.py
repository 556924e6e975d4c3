"""A real, rotated capture, during which the collector's wall clock jumps."""

import os
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest

from support import BUILD, DFPROF, dfprof, dfprof_json, host, info
from support.capture import Running, await_true

pytestmark = pytest.mark.unsanitized  # the sanitizer must be the first library


def pieces():
    return len(list(Path("run").glob("*.dfprofile")))


def await_pieces(more):
    wanted = pieces() + more
    await_true(lambda: pieces() >= wanted)


def iso(unix_s):
    return datetime.fromtimestamp(unix_s, timezone.utc).isoformat()


@pytest.mark.parametrize("step_s, suspends, notice", [
    (3600, "", "set forward by"), (-3600, "", "set back by"), (3600, "STEP_SUSPENDS=1", "was suspended")])
def test_times_of_day_follow_the_clock(step_s, suspends, notice):
    shim = host("stepped_clock.c", "-shared", "-fPIC", link=False)
    Path("collector").write_text(f'#!/bin/sh\nSTEP_FILE="{Path("step").resolve()}" {suspends} '
                                 f'LD_PRELOAD="{shim}" exec "{BUILD}/libexec/dfprof-collector" "$@"\n')
    os.chmod("collector", 0o755)
    with Running(DFPROF, "record", "-o", "run/x.dfprofile", "--rotate", "100ms", "--", "cat",
                 env={"DFPROF_COLLECTOR": Path("collector").resolve()}) as recording:
        await_pieces(2)
        before_s = time.time()
        await_pieces(2)
        os.symlink(str(step_s), "step")
        await_pieces(3)
        after_s = time.time()
        await_pieces(2)
        recording.communicate()

    whole = info("run")
    assert [notice in each["text"] for each in whole["notices"] if "wall clock" in each["text"]] == [True]
    for real_s, shown_s in (before_s, before_s), (after_s, after_s + step_s):
        window = "--from", iso(shown_s), "--to", iso(shown_s + 0.01)
        part = dfprof_json("report", "run", *window)["capture"]
        assert (part["start_unix_ns"] + part["from_ns"]) / 1e9 == pytest.approx(real_s, abs=0.05)
    assert "nothing was recorded" in dfprof("info", "run", "--from", iso(after_s), status=2).stderr
