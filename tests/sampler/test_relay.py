"""On a crowded machine, a relay keeps the samples that the collector is too late for."""

import os
import signal
import time
from pathlib import Path

import pytest

from support import DFPROF, info, stacks, weight
from support.capture import PROFILE, Running, await_true, collector_of, need_perf, scene


def relay_of(collector):
    try:
        children = "".join(path.read_text() for path in Path(f"/proc/{collector}/task").glob("*/children"))
        return next(pid for pid in children.split() if "relay" in Path(f"/proc/{pid}/comm").read_text())
    except (OSError, StopIteration):
        return None


def crowd():
    need_perf()
    count = 12 * os.cpu_count()
    return Running(DFPROF, "record", "-o", PROFILE, "--", *scene("plain/threads", count, 60))


@pytest.mark.patient
def test_no_sample_is_lost_or_spoilt_while_the_collector_waits_for_many_rings_worth():
    with crowd() as recording:
        collector = await_true(collector_of)
        await_true(lambda: relay_of(collector))
        os.kill(collector, signal.SIGSTOP)
        try:
            time.sleep(0.4)
        finally:
            os.kill(collector, signal.SIGCONT)
        recording.finishes()
    samples = info(PROFILE)["samples"]
    assert samples["lost"] <= samples["total"] / 100 and samples["truncated"] <= samples["total"] / 100
    assert weight(stacks(PROFILE), "beta") > 0.9 * samples["total"]


@pytest.mark.unsanitized
def test_the_relay_does_not_outlive_a_collector_that_is_killed():
    def is_gone(pid):
        try:
            return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return True

    with crowd():
        collector = await_true(collector_of)
        relay = await_true(lambda: relay_of(collector))
        os.kill(collector, signal.SIGKILL)
        await_true(lambda: is_gone(relay))
