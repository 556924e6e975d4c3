"""Slow calls against typical ones: the ledger, its groups, and the verdict on a hotspot."""

import random

import pytest
from support import dfprof, dfprof_json, host
from support.scripted import MS, WAITS, detached, phase, profile, queued, scope, sleep, thread, wait, work

LOCK = ("take_lock", "futex_wait@/lib/libc.so.6")
SORT = ("rank_scores", "std::sort", "std::__unguarded_partition")


def words(finding):
    return "".join(part["text"] for part in finding["parts"])


def said(path, kind="slow_calls"):
    return [words(each) for each in dfprof_json("inspect", path)["findings"] if each["kind"] == kind]


def detail(path, *options):
    return dfprof_json("inspect", path, "--semantic", "1", *options)["opened"]["detail"]


def groups(path, *options):
    return detail(path, *options)["slow"]["groups"]


def gaps_ms(ledger):
    return {(each["state"], each["label"]): each["gap_ns"] / MS for each in ledger["lines"] if each["gap_ns"]}


def assert_adds_up(ledger):
    for parts in ledger["lines"], ledger["states"].values():
        for member in "slow_ns", "typical_ns", "gap_ns":
            assert sum(each[member] for each in parts) == ledger[member]
        assert sum(each["share"] for each in parts) == pytest.approx(1, abs=1e-4)
        assert all(each["slow_ns"] >= 0 and each["typical_ns"] >= 0 for each in parts)


def test_every_state_has_its_line():
    slow = [queued(40), work(22, "handle"), wait("blocked", 30, *LOCK), wait("runnable", 6), sleep(4)]
    calls = [detached("job", *(slow if i == 9 else [work(2, "handle")])) for i in range(40)]
    (group,) = groups(profile("run", *calls, series=WAITS))
    assert gaps_ms(group["ledger"]) == {
        ("queued", "queued, with no thread working for it"): 40,
        ("blocked", "futex_wait, from take_lock"): 30,
        ("running", "handle"): 20,
        ("runnable", "waiting for a CPU"): 6,
        ("running", "code that got no samples"): 4,
    }
    assert_adds_up(group["ledger"])


def test_a_lone_outlier_has_its_own_duration_and_opens():
    path = profile("run", *[scope("request", work(2, "hot"), sleep(500 * (i == 120))) for i in range(200)])
    assert said(path) == [
        "1 of the 200 calls of request (slowest:1:1) took 502 ms, against a typical 2.00 ms. "
        "Of the extra 500 ms, 100 % is not measured."
    ]
    ledger = dfprof_json("inspect", path, "--slowest", "1:1")["call"]["ledger"]
    assert gaps_ms(ledger) == {("unmeasured", "not measured"): 500}
    text = dfprof("inspect", path, "--slowest", "1:1").stdout
    assert "Why this call was slow (it took 500 ms more than a typical call)" in text


def test_an_outlier_is_named_however_many_calls_there_are():
    path = profile("run", *[scope("get", work(30 if i == 5 else 1, "find")) for i in range(3000)])
    assert "1 of the 3,000 calls of get (slowest:1:1) took 30.0 ms" in said(path)[0]


def test_time_in_a_queue_leads_the_finding():
    slow, usual = detached("job", queued(200), work(20, "handle")), detached("job", work(2, "handle"))
    path = profile("run", *[slow if i % 20 == 3 else usual for i in range(100)])
    assert said(path) == [
        "5 of the 100 calls of job took 220 ms each, against a typical 2.00 ms. Of the extra 218 ms a call, "
        "92 % is queued, with no thread working for it; 8 % is running in handle."
    ]
    assert said(path, "queued") == [
        "job spends 78 % of its time (1.00 s) queued, with no thread working for it."
    ]
    verdict = dfprof_json("inspect", path)["hotspots"][0]["verdict"]
    assert (verdict["state"], words(verdict)) == ("queued", "queued 78 %")


def test_causes_are_grouped_and_not_averaged():
    def call(i):
        extra = {1: work(60, "rebuild"), 2: wait("blocked", 60, *LOCK), 3: work(60, "compact")}
        return scope("get", work(5, "find"), extra.get(i % 25, sleep(0)))

    found = groups(profile("run", *map(call, range(100)), series=WAITS))
    assert sorted((each["calls"], *gaps_ms(each["ledger"]).items()) for each in found) == [
        (4, (("blocked", "futex_wait, from take_lock"), 60)),
        (4, (("running", "compact"), 60)),
        (4, (("running", "rebuild"), 60)),
    ]


def test_one_cause_at_two_sizes_is_two_groups():
    path = profile("run", *[phase("get", 900 if i == 0 else 40 if i < 7 else 4) for i in range(100)])
    assert [(each["calls"], each["max_ns"] / MS) for each in groups(path)] == [(1, 900), (6, 40)]


def test_a_common_slow_path_is_counted_whole_and_is_not_typical():
    (group,) = groups(profile("run", *[phase("get", 50 if i % 5 < 2 else 2) for i in range(100)]))
    assert (group["calls"], group["ledger"]["typical_ns"]) == (40, 2 * MS)


def test_calls_shorter_than_a_period_are_not_sorted_by_who_got_a_sample():
    def call(slow):
        return scope("get", work(0.05, "find"), work(0.16 * slow, "refill"), sleep(0.16 * slow))

    (group,) = groups(profile("run", *[call(i % 5 == 0) for i in range(3000)], hz=1009))
    assert group["calls"] == 600
    assert group["ledger"]["states"]["running"]["share"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("enters", [True, False])
def test_a_thread_that_waits_for_its_helpers_is_not_blamed(enters):
    def call(ms):
        helpers = [thread(name, work(ms, "crunch"), enters=enters) for name in "abc"]
        return scope("solve", *helpers, wait("blocked", ms, "join_all"))

    (group,) = groups(profile("run", *[call(105 if i == 4 else 5) for i in range(20)], series=WAITS))
    first = group["ledger"]["lines"][0]
    assert first["label"] == "crunch" and first["share"] > 0.98
    assert_adds_up(group["ledger"])


def test_a_call_that_is_not_slow_gets_a_plain_account():
    path = profile("run", *[scope("get", work(6, "find"), wait("blocked", 4, "fsync"))] * 10, series=WAITS)
    ledger = dfprof_json("inspect", path, "--slowest", "1:7")["call"]["ledger"]
    assert ledger["typical_calls"] == 0
    assert gaps_ms(ledger) == {("running", "find"): 6, ("blocked", "fsync"): 4}


def test_samples_that_a_filter_took_are_not_measured():
    calls = [scope("get", work(5, "find"), work(50 * (i == 3), "rebuild")) for i in range(20)]
    (group,) = groups(profile("run", *calls, series=WAITS), "--exclude", "rebuild")
    assert gaps_ms(group["ledger"]) == {("unmeasured", "not measured"): 50}


@pytest.mark.parametrize("seed", range(4))
def test_any_ledger_adds_up(seed):
    pick = random.Random(seed)

    def step(depth):
        ms = pick.lognormvariate(0, 1.5)
        simple = [work(ms, pick.choice("fgh")), sleep(ms), wait("blocked", ms, pick.choice("xy")),
                  wait("runnable", ms)]
        if depth > 1 or pick.random() < 0.6:
            return pick.choice(simple)
        inner = [step(depth + 1) for _ in range(pick.randint(1, 3))]
        return pick.choice([scope("part", *inner), thread("helper", *inner, enters=pick.random() < 0.5)])

    calls = [scope("op", *[step(0) for _ in range(pick.randint(1, 4))]) for _ in range(150)]
    found = detail(profile("run", *calls, series=WAITS))
    ledgers = [each["ledger"] for each in (found["slow"], *found["slow"]["groups"], *found["slowest"])]
    assert len(ledgers) > 7
    for ledger in ledgers:
        assert_adds_up(ledger)


def test_findings_name_the_programs_own_function_first():
    path = profile("run", *[scope("rank", work(2, "load"), work(80 * (i == 3), *SORT)) for i in range(20)])
    assert "100 % is running in rank_scores, in std::sort." in said(path)[0]
    bottleneck = dfprof_json("summary", path)["bottleneck"]
    assert "heaviest function is rank_scores, in std::sort (67 %)" in words(bottleneck)
    unmarked = profile("plain", work(30, "load"), work(40, *SORT), work(30, *SORT[:2], "std::__insert"))
    assert words(dfprof_json("summary", unmarked)["bottleneck"]).startswith(
        "The heaviest function is rank_scores, in std::sort: 70 % of"
    )


@pytest.mark.parametrize(
    "waiting, series, expected",
    [
        (wait("blocked", 990, *LOCK), WAITS, ("blocked", "futex_wait, from take_lock")),
        (sleep(990), None, ("unmeasured", "not measured 99 %, scan_rows 1 %")),
        (sleep(0), None, ("running", "scan_rows 100 %")),
    ],
)
def test_one_verdict_for_the_terminal_and_the_page(waiting, series, expected):
    path = profile("run", scope("query", work(10, "scan_rows"), waiting), phase("other", 1), series=series)
    for command in "inspect", "report":
        verdict = dfprof_json(command, path)["hotspots"][0]["verdict"]
        assert (verdict["state"], words(verdict)) == expected
    assert expected[1] in dfprof("inspect", path).stdout


def test_a_real_queue():
    dfprof("record", "-o", "run.dfprofile", "--", host("job_queue.c"))
    group = groups("run.dfprofile")[0]
    assert group["calls"] == 2 and group["ledger"]["lines"][0]["state"] == "queued"
    assert group["ledger"]["lines"][0]["slow_ns"] >= 300 * MS
    assert_adds_up(group["ledger"])


def test_claims_are_true_of_all_calls_when_only_slow_ones_are_kept():
    command = host("job_queue.c"), "in-place"
    dfprof("record", "-o", "run.dfprofile", "--keep-slower-than", "250ms", "--", *command)
    found = groups("run.dfprofile")
    assert sum(each["calls"] for each in found if each["min_ns"] >= 300 * MS) == 2
    assert "of the 100 calls of job" in words(found[0]["summary"])
    assert "for those that were summarised" in words(found[0]["summary"])
    assert_adds_up(found[0]["ledger"])
