"""dfprof does what this kernel's settings allow an ordinary user, and says what they do not.

These hold on any machine. `make test-kernel` runs them under each setting, on eight CPUs."""

import json
import os

import pytest

from support import dfprof, host, info, run, scopes, stacks, weight
from support.capture import PROFILE, cpu_ms, notices, scene
from support.machine import perf_refusal, setting

WAYS = ["record", "preloaded"]


@pytest.mark.parametrize("way", WAYS)
def test_perf_events_are_used_exactly_where_they_are_allowed(unprivileged, way):
    said = getattr(unprivileged, way)(scene("plain/burn", 200)).stderr
    assert info(PROFILE)["sampler"] == ("timer" if perf_refusal(unprivileged=True) else "perf")
    assert ("perf_event_paranoid=2" in said) == (setting("perf_event_paranoid") > 2)
    assert weight(stacks(PROFILE), "main", "alpha") > 0


def test_doctor_agrees(unprivileged):
    said = run(unprivileged.dfprof, "doctor", "--json", **unprivileged.settings).stdout
    works = {check["name"]: check["works"] for check in json.loads(said)["checks"]}
    assert works["perf events"] == (not perf_refusal(unprivileged=True)) and works["timer fallback"]


def test_work_on_every_cpu_is_sampled_or_counted_as_lost(unprivileged):
    cpus = sorted(os.sched_getaffinity(0))[-16:]
    burn = " ".join(map(str, unprivileged.reachable(scene("plain/burn", 200))))
    unprivileged.record(["sh", "-c", "".join(f"taskset -c {cpu} {burn}; " for cpu in cpus)], "--rate", 100)
    dfprof("validate", PROFILE)
    query = "SELECT count(DISTINCT thread_id) AS n FROM samples"
    sampled = dfprof("sql", PROFILE, query, "--include", "alpha", "--format", "json").stdout
    assert json.loads(sampled) == [{"n": len(cpus)}]
    assert cpu_ms(weight(stacks(PROFILE), "alpha") + info(PROFILE)["samples"]["lost"]) > 100 * len(cpus)


@pytest.mark.patient
@pytest.mark.parametrize("way", WAYS)
def test_a_blocked_thread_has_its_stack_or_yama_is_named(unprivileged, way, monkeypatch):
    if way == "preloaded":
        monkeypatch.setenv("DFPROF_WAITS", "1")
    getattr(unprivileged, way)([host("waits.c"), "nap", "1000"], *(["--waits"] if way == "record" else []))
    assert scopes(PROFILE)["sleep"]["blocked_ns"] > 500e6
    has_stack = weight(stacks(PROFILE, "--weight", "blocked"), "main", "take_nap") > 0
    assert has_stack or (setting("yama/ptrace_scope") > 0 and "ptrace_scope" in notices())
