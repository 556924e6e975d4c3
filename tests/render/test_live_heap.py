"""The heap's weights in `dfprof top --live`."""

import sys

import pytest

from support import info
from support.heap_profiles import service
from test_live import frames, on_screen, operations

pytestmark = pytest.mark.unsanitized


def test_a_frame_has_the_weight_with_its_margin(tmp_path):
    (tmp_path / "run").mkdir()
    totals = info(service("run/x.dfprofile"))["heap"]
    (frame,) = frames("run", "--weight", "live")
    (function,) = operations(frame)["start-up"]["functions"]
    assert frame["heap"] == totals and frame["all"]["weight"] == totals["live"]["bytes"]
    assert function["margin"] / function["weight"] == pytest.approx(0.086, abs=0.01)


def test_the_key_goes_round_the_heaps_weights():
    with on_screen("--heap", "--no-waits", "--", sys.executable, "-c",
                   "import time; kept = bytearray(300 << 20); time.sleep(60)") as terminal:
        terminal.press("", r"heap 30\d MB.*% of cpu")
        terminal.press("p", "PAUSED")
        terminal.press("w", "% of allocated")
        terminal.press("w", r"% of live.*300 MB +±0 %")
        terminal.press("w", "% of peak")
