"""The markers, and the rules that give each sample to a scope."""

import os

import pytest
from pytest import approx

from support import DFPROF, dfprof, host, info, scopes, stacks, weight
from support.capture import PROFILE, Running, cpu_ms, need_perf, owners, record, scene
from support.clocks import between, stolen_ns
from support.machine import need_sanitizers


def play(name, *options):
    result = record(scene(f"markers/{name}"), *options)
    dfprof("validate", PROFILE)
    samples = info(PROFILE)["samples"]
    assert samples["total"] is None or samples["total"] == sum(
        samples[kind] for kind in ("attributed", "ambiguous", "unattributed")
    )
    return result


def counts():
    return {key: value for key, value in info(PROFILE)["scopes"].items() if value and key != "operations"}


@pytest.mark.patient
@pytest.mark.parametrize("options", [(), ("--rate", "100"), ("--rings", "thread")])
def test_known_shares_and_durations(user, options):
    need_perf()
    hz = 100 if "100" in options else 1000
    own_clock = user.record(scene("markers/shares", 1.5 if hz == 100 else 0.6), *options).stdout.split()
    found, about = scopes(PROFILE), info(PROFILE)
    stolen = stolen_ns() / (about["samples"]["total"] * about["series"][0]["period_ns"])
    for phase, share, ns in zip(("parse", "plan", "emit"), (0.6, 0.3, 0.1), own_clock):
        sampled = found[f"query/{phase}"]["self_samples"] / about["samples"]["total"]
        assert sampled == between(share / (1 + stolen) - 0.03, (share + stolen) / (1 + stolen) + 0.03)
        assert found[f"query/{phase}"]["total_ns"] == approx(int(ns), rel=0.01, abs=5e5)
    slack = 0.25 if "thread" in options else 0.05  # a thread's ring comes when the collector gets to it
    # The ticks that fall due while the CPU is stolen come as one.
    assert about["effective_hz"] == between(hz * (1 - slack) / (1 + stolen), hz * (1 + slack + stolen))
    assert about["cpu"]["unsampled_ns"] < 2 * slack * about["cpu"]["user_ns"]
    assert (about["complete"], about["sampler"], about["sample_hz"]) == (True, "perf", hz)
    assert os.stat(PROFILE).st_mode & 0o777 == 0o600


def test_operations_on_two_threads_keep_their_own_functions(sampler):
    play("at_once")
    assert (owners("alpha"), owners("beta")) == ({"first"}, {"second"})


def test_pool_work_lands_in_the_entered_operation(sampler):
    play("pool")
    found = scopes(PROFILE)
    assert (owners("alpha"), owners("beta")) == ({"first"}, {"second"})
    assert (found["first"]["counters"], found["first/task"]["calls"]) == ({"rows": 100}, 20)
    assert (found["first"]["tags"], found["second"]["results"]) == ({"table": {"orders": 1}}, {"error": 1})
    assert found["first"]["active_ns"] >= 80e6
    assert counts() == {"total": 42}


def test_a_new_thread_inherits_the_scope_where_it_was_made(sampler):
    play("inherited")
    assert owners("beta") == {"maker"}
    assert info(PROFILE)["samples"]["inherited"] >= weight(stacks(PROFILE), "beta") > 0


def test_a_thread_with_no_scope_is_unattributed_then_claimed_then_ambiguous():
    need_perf()
    play("claims")
    samples, folded = info(PROFILE)["samples"], stacks(PROFILE)
    assert owners("beta") == {"all/deeper"}
    assert not any("all" in owner or "rival" in owner for owner in owners("alpha") | owners("gamma_"))
    assert samples["unattributed"] >= weight(folded, "alpha") > 40
    assert samples["ambiguous"] == approx(weight(folded, "gamma_"), abs=3) and samples["ambiguous"] > 40


def test_crossed_operations_make_their_overlap_ambiguous(sampler):
    play("crossed")
    found = scopes(PROFILE)
    assert (owners("alpha"), owners("gamma_")) == ({"a"}, {"b"})
    assert info(PROFILE)["samples"]["ambiguous"] == approx(weight(stacks(PROFILE), "beta"), abs=2)
    assert min(found["a"]["total_ns"], found["b"]["total_ns"]) >= 120e6
    assert counts() == {"total": 2, "crossed": 2}


@pytest.mark.parametrize("choice", ["auto", "none"])
def test_mismatched_markers_are_counted_and_harm_no_other(choice):
    play("mismatches", "--sampler", choice)
    assert counts() == {"total": 5, "invalid": 5, "unclosed": 3}
    assert {path for path, entry in scopes(PROFILE).items() if not entry["unclosed"]} == {
        "operation",
        "sound",
    }


def test_an_end_from_another_thread_closes_nothing_there(sampler):
    play("ended_elsewhere")
    assert (owners("alpha"), owners("beta"), owners("gamma_")) == ({"handed over"}, {"bystander"}, {"after"})
    assert counts() == {"total": 3}


def test_scopes_that_others_end_do_not_pile_up():
    play("always_ended_elsewhere")
    assert counts() == {"total": 5000}


def test_a_phase_moves_with_its_fiber(sampler):
    play("fiber")
    assert owners("alpha") == owners("beta") == {"request/step"}
    assert owners("gamma_") == {"scheduler"}
    assert counts() == {"total": 3}


def test_constant_and_changing_names_at_one_site_stay_apart():
    play("names_at_one_site")
    calls = {path: entry["calls"] for path, entry in scopes(PROFILE).items()}
    assert calls == {"first": 100, "second": 100, "changing 0": 100, "changing 1": 100}


def test_strings_are_copied_cut_and_repaired():
    play("strings")
    found = scopes(PROFILE)
    assert {path: entry["calls"] for path, entry in found.items()} == {
        "name 0": 3,
        "name 1": 3,
        "(unnamed)": 1,
        "x" * 1024: 1,
    }
    assert found["x" * 1024]["tags"] == {"bytes": {"a\ufffd<b>\n": 1}}
    assert (info(PROFILE)["stats"]["cut_names"], counts()["invalid"]) == (1, 1)


def test_scopes_past_the_depth_limit_are_dropped_and_counted():
    play("deep", "--sampler", "none")
    assert counts() == {"total": 4097, "dropped": 904}


@pytest.mark.parametrize("choice", ["perf", "timer", "none"])
def test_a_forked_child_works_under_its_parents_scope(choice):
    if choice == "perf":
        need_perf()
    play("forks", "--sampler", choice)
    assert set(scopes(PROFILE)) == {"parent", "parent/in child", "parent/cut by exec", "child program"}
    assert counts() == {"total": 4, "invalid": 1, "unclosed": 1}
    if choice != "none":
        assert [owners(name) for name in ("alpha", "beta", "gamma_")] == [
            {"parent/in child"},
            {"parent"},
            {"child program"},
        ]


def test_a_full_ring_drops_whole_scopes():
    with Running(DFPROF, "record", "-o", PROFILE, "--", *scene("markers/flood")) as recording:
        recording.arrives()
        recording.goes_on_with_the_collector_stopped()
        recording.go_on()
        recording.finishes()
    found = counts()
    assert set(scopes(PROFILE)) == {"outer", "outer/item", "outer/item/lifecycle", "outer/item/step"}
    assert (found.pop("total") + found.pop("dropped"), found) == (300001, {"lost_events": 1})
    assert "dropped" in recording.errors


@pytest.mark.unsanitized
def test_a_ring_that_passes_to_another_thread_is_no_race_to_thread_sanitizer():
    need_sanitizers("thread")
    result = record(scene("markers/detached_threads", flags=("-fsanitize=thread",)))
    assert "ThreadSanitizer" not in result.stderr and counts()["total"] > 2


def test_markers_in_a_signal_handler_are_kept_or_counted():
    calls, handled = map(int, play("in_a_handler").stdout.split())
    found, about = scopes(PROFILE), counts()
    kept = found.get("handler", {"calls": 0})["calls"]
    assert (
        found["loop"]["calls"] + kept + about.get("dropped", 0) + about.get("lost_events", 0)
        == calls + handled
    )
    assert "invalid" not in about and "unclosed" not in about


def test_scopes_end_with_their_block_when_an_exception_leaves_it(sampler):
    calls, caught = map(int, record([host("capture/exceptions.cc", "-std=c++11")]).stdout.split())
    found = counts()
    assert caught * 2 == calls == (found.pop("total") + found.pop("dropped", 0)) / 2 and not found
    throwing = [
        count for stack, count in stacks(PROFILE) if any("store::fetch<long>" in frame for frame in stack)
    ]
    assert cpu_ms(sum(throwing)) > 50
