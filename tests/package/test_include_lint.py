"""The lint step that holds the direction of includes finds each kind of fault."""

import sys
from pathlib import Path

import pytest

from support import ROOT, run

SOUND = {"lib/base/a.h": [], "lib/base/a.c": ["base/a.h"], "lib/base/b.h": ["base/a.h"],
         "lib/analysis/calls/c.h": ["base/b.h", "math.h"], "tools/dfprof/d.c": ["analysis/calls/c.h"]}


@pytest.mark.parametrize("change, message", [
    ({}, ""),
    ({"lib/base/e.c": ["analysis/calls/c.h"]}, "lib/base may not include lib/analysis/calls/c.h"),
    ({"lib/analysis/e.c": ["jansson.h"]}, "may not include jansson.h"),
    ({"lib/analysis/e.c": ["stdio.h"]}, "may not include stdio.h"),
    ({"lib/base/a.c": ["b.h"]}, "lib/base/a -> lib/base/b -> lib/base/a"),
    ({"lib/new/e.c": []}, "lib/new has no place"),
])
def test_includes(change, message):
    for name, includes in {**SOUND, **change}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(f'#include "{include}"\n' for include in includes))
    assert message in run(sys.executable, ROOT / "tools/lint/includes.py", status=1 if message else 0).stderr
