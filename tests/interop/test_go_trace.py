"""A fresh Go execution trace reads as it does in Go's own parser."""

import re
from collections import Counter
from pathlib import Path

import pytest

from support import need, run, scopes
from support.foreign import self_weights
from support.sql import rows


def test_transitions_samples_and_regions_agree_with_go():
    go = need("go")
    if int(re.search(r"go1\.(\d+)", run(go, "version").stdout).group(1)) < 24:
        pytest.skip("it needs Go 1.24 or later (conda-forge has go-nocgo)")
    run(go, "run", Path(__file__).with_name("traced.go"), timeout=600)
    parsed = run(go, "tool", "trace", "-d=parsed", "run.trace", timeout=600).stdout

    for table, column, kind in (("g_transitions", "g", "GoID"), ("p_transitions", "p", "ProcID")):
        theirs = re.findall(rf"StateTransition Time=(\d+) .*?{kind}=(\d+) (\w+)->(\w+)", parsed)
        ours = rows("sqlite", f"SELECT end_time_ns, {column}, from_state, to_state FROM {table} ORDER BY 1",
                    "run.trace")
        origin = int(theirs[0][0]) - ours[0][0]
        assert ours == [(int(time) - origin, int(who), old.lower(), new.lower())
                        for time, who, old, new in theirs]

    assert self_weights("run.trace") == Counter(re.findall(r"StackSample .*\nStack=\n\t(.*) @", parsed))
    sleeps = re.findall(r'Region(Begin|End) Time=(\d+) .*Type="sleep"', parsed)
    sleep = scopes("run.trace")["request/work/sleep"]
    assert sleep["calls"] == 400
    assert sleep["total_ns"] == sum(int(time) if edge == "End" else -int(time) for edge, time in sleeps)
    assert sleep["active_ns"] < sleep["total_ns"] / 2
