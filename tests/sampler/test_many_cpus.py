"""On many CPUs, short threads bring rings for each thread, and nothing that lasts is lost."""

import os
import sys
from pathlib import Path

import pytest

from support import BUILD, DFPROF, dfprof_json, host, info, scopes, stacks, weight
from support.capture import (PROFILE, Running, await_true, collector_of, cpu_ms, need_perf, notices, owners,
                             record, scene)
from support.clocks import between, stolen_ns


@pytest.fixture(autouse=True)
def many_cpus(monkeypatch):
    need_perf()
    variables = {
        "LD_PRELOAD": str(host("capture/many_cpus.c", "-shared", "-fPIC", link=False)),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    wrapper = Path("collector").resolve()
    wrapper.write_text(f"""#!{sys.executable} -S
import os, sys
os.execve({str(BUILD / "libexec/dfprof-collector")!r}, sys.argv, {{**os.environ, **{variables!r}}})""")
    wrapper.chmod(0o755)
    monkeypatch.setenv("DFPROF_COLLECTOR", str(wrapper))


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.patient
def test_threads_children_execs_and_markers_are_followed_after_the_change():
    command = [DFPROF, "record", "-o", PROFILE, "--stack-size", 8192, "--", *scene("churn/churns")]
    with Running(*command) as churn:
        churn.arrives()
        collector = await_true(collector_of)
        await_true(lambda: descriptors(collector) < 128)
        churn.go_on()
        churn.finishes()
    about, sampled = info(PROFILE), stacks(PROFILE)
    assert "rings of its own" in churn.errors and about["meta"]["rings"] == "thread"
    # What a thread that was never followed has left is found by a sweep, up to 100 ms later.
    stolen_ms = stolen_ns() / 1e6
    assert cpu_ms(weight(sampled, "alpha")) == between(115, 165 + stolen_ms)
    assert cpu_ms(weight(sampled, "beta")) == between(165, 330 + stolen_ms)
    assert cpu_ms(weight(sampled, "gamma_")) == between(305, 495 + stolen_ms)
    assert owners("gamma_") == {"child"}
    assert [scopes(PROFILE)[name]["calls"] for name in ("brief", "child")] == [200, 3]
    assert about["scopes"]["unclosed"] == 0
    assert [thread["name"] for thread in dfprof_json("threads", PROFILE)["threads"]].count("worker") == 2
    # The short threads' time is all there, though it has no samples.
    cpu_ns = about["cpu"]["user_ns"] + about["cpu"]["system_ns"]
    assert cpu_ns == between(0.5 * int(churn.output) + 450e6, int(churn.output) + 700e6 + stolen_ns())


@pytest.mark.unsanitized
@pytest.mark.parametrize("option", ["--rings=cpu", "--waits"])
def test_the_layout_stays_when_it_was_chosen_or_must_miss_nothing(option):
    record(scene("churn/churns_for", 900), "--stack-size", 2048, option)
    assert info(PROFILE)["meta"]["rings"] == "cpu" and "rings of its own" not in notices()
