"""A thread whose ring is nearly full sums its scopes, and every call is still counted."""

import glob
import json

import pytest
from pytest import approx

from support import DFPROF, dfprof, info, scopes, stacks, weight
from support.capture import PROFILE, Running, need_perf, owners, record, scene
from support.clocks import between

REQUESTS = 60000


def play(name, *options, arguments=(), meetings=1, status=0):
    with Running(DFPROF, "record", "-o", PROFILE, *options, "--", *scene(f"sums/{name}", *arguments)) as run:
        run.arrives()
        run.goes_on_with_the_collector_stopped()
        for meeting in range(meetings):
            if meeting:
                run.arrives()
            run.go_on()
        run.finishes(status)
    dfprof("validate", PROFILE)
    assert info(PROFILE)["stats"]["summed_scopes"] > 10000
    return run


def calls(profile=PROFILE):
    return {path: entry["calls"] for path, entry in scopes(profile).items() if path != "first"}


def faults(profile=PROFILE):
    found = info(profile)["scopes"]
    return {key: count for key, count in found.items() if count and key not in ("total", "operations")}


def query(sql):
    return json.loads(dfprof("sql", PROFILE, sql, "--format", "json").stdout)


def served(requests, under=""):
    children = {"": requests, "/step": 3 * requests, "/kind 0": requests // 2, "/kind 1": requests // 2}
    return {f"{under}request{path}": count for path, count in children.items()}


def assert_own_times_add_up(found):
    for path, entry in found.items():
        children = sum(other["total_ns"] for name, other in found.items() if name.rpartition("/")[0] == path)
        assert entry["own_ns"] == approx(entry["total_ns"] - children, rel=0.002, abs=2000), path
        assert entry["active_ns"] == approx(entry["total_ns"], rel=0.002, abs=2000), path


@pytest.mark.parametrize("options", [(), ("--keep-slower-than", "60s")])
def test_phases_counters_and_results_are_exact(options):
    play("nested", "--sampler", "none", *options)
    found = scopes(PROFILE)
    assert (calls(), faults()) == ({"outer": 1, **served(REQUESTS, "outer/")}, {})
    assert found["outer"]["counters"] == {"served": REQUESTS}
    assert found["outer/request"]["counters"] == {"rows": 6 * REQUESTS}
    assert found["outer/request"]["results"] == {"ok": REQUESTS * 9 // 10, "error": REQUESTS // 10}
    assert_own_times_add_up(found)
    assert "their detail was left out" in dfprof("summary", PROFILE).stdout


def test_totals_and_histograms_agree_with_the_hosts_clock():
    least_ns, most_ns = map(int, play("durations", "--sampler", "none").output.split())
    assert scopes(PROFILE)["call"]["total_ns"] == between(least_ns * 0.999, most_ns * 1.001)
    bars = query("SELECT b.* FROM scope_buckets b JOIN scopes USING (scope_id) WHERE path = 'call'")
    assert sum(bar["calls"] for bar in bars) == 1000
    assert sum(bar["calls"] for bar in bars if bar["max_ns"] >= 199000) == between(100, 150)
    assert all(1990 <= bar["min_ns"] <= bar["max_ns"] <= bar["min_ns"] * 1.035 for bar in bars)


def test_samples_and_waits_go_to_the_summed_scope_that_they_fell_in():
    need_perf()
    play("sampled", "--waits")
    assert [owners(name) for name in ("alpha", "beta", "gamma_")] == [{"outer/a"}, {"outer/a/b"}, {"outer"}]
    assert scopes(PROFILE)["outer/a/b"]["blocked_ns"] >= 4 * 4.5e6


def test_samples_whose_scope_was_not_seen_are_ambiguous():
    need_perf()
    play("unseen")
    assert info(PROFILE)["samples"]["ambiguous"] >= weight(stacks(PROFILE), "alpha") > 3
    assert owners("alpha") == {""} and (calls()["outer/a"], faults()) == (1, {})


def test_a_thread_that_is_killed_inside_a_marker_leaves_sums_that_agree():
    begun = int(play("killed_in_a_marker", "--sampler", "none").output)
    assert begun <= calls()["call"] <= begun + 5 and set(faults()) <= {"unclosed"}
    summed = query("SELECT sum(calls) AS calls FROM scopes WHERE summary")
    assert query("SELECT sum(calls) AS calls FROM scope_buckets") == summed


def test_scopes_that_are_open_when_the_collector_comes_go_on_as_ordinary_ones(sampler):
    play("left_open", meetings=2)
    found = scopes(PROFILE)
    assert (calls(), faults()) == ({"filler": REQUESTS, "request": 1, "request/step": 2}, {})
    assert owners("alpha") == {"request/step"} and weight(stacks(PROFILE), "alpha") > 3
    assert found["request"]["results"] == {"ok": 1} and found["request/step"]["total_ns"] >= 60e6
    assert_own_times_add_up(found)


def test_memory_belongs_to_the_summed_scope_that_allocated_it():
    play("allocating", "--heap")
    assert scopes(PROFILE)["small/large"]["allocated_bytes"] == approx(80 << 20, rel=0.01)


def test_tags_are_counted_as_lost_and_flag_their_scope():
    play("tagged", "--sampler", "none")
    assert (calls()["tagged"], faults()) == (100, {"lost_events": 100})
    assert query("SELECT DISTINCT path FROM scopes WHERE lost_events") == [{"path": "tagged"}]


def test_a_summed_scope_can_be_handed_to_another_thread():
    play("handed_over", "--sampler", "none")
    assert (calls(), faults()) == ({"filler": 3 * REQUESTS, "job": 3, "job/task": 3, "after": 3}, {})
    assert scopes(PROFILE)["job"]["counters"] == {"rows": 15}


def test_a_forked_child_works_under_a_summed_scope():
    play("forking")
    assert (calls(), faults()) == ({"filler": REQUESTS, "parent": 1, "parent/in child": 1}, {})


@pytest.mark.parametrize("how", ["exit", "kill", "stop"])
def test_sums_are_read_however_their_thread_ends(how):
    play("ending", arguments=[how], meetings=how != "kill", status=137 if how == "kill" else 0)
    profile = "inner.dfprofile" if how == "stop" else PROFILE
    assert (calls(profile), faults(profile)) == ({"filler": REQUESTS, "cut short": 1}, {"unclosed": 1})


def test_what_the_sums_have_no_room_for_is_dropped_and_counted():
    play("many_names", "--sampler", "none")
    found = info(PROFILE)["scopes"]
    assert found["total"] + found["dropped"] == 1 + 2 * REQUESTS + 5000
    assert list(faults()) == ["dropped"] and calls()["filler"] >= REQUESTS and calls()["name 400"] == 1


def test_every_call_is_counted_once_while_the_collector_reads_and_rotates():
    record(scene("sums/racing", 150000), "--rotate", "1s")
    pieces = glob.glob("x*.dfprofile")
    found = json.loads(dfprof("export", *pieces, "--format", "semantic", "-o", "-").stdout)["scopes"]
    assert {"/".join(entry["path"]): entry["calls"] for entry in found} == served(300000)
    assert [entry["counters"] for entry in found if entry["counters"]] == [{"rows": 6 * 300000}]
