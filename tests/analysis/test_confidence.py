"""Whether diff tells a slower program from a slower machine, on scripted runs under known conditions."""

import random

import pytest

from support import dfprof, dfprof_json
from support.scripted import MS, WAITS, phase, profile, scope, script, sleep, wait, work, write

PHASES = {"parse": 100, "execute": 200, "emit": 100}


def side(name, runs=5, others=0, cpus=2, work_by=None, delay=0, pause=0, jitter=0.002, waits=False,
         stats=None, **meta):
    """Runs of three phases. `work_by` scales their CPU time, `delay` is the share of it that each also waits
    for a CPU, "execute" sleeps for `pause` ms, and neighbours keep `others` CPUs busy."""
    rng = random.Random(name)

    def one(number):
        cpu_ms = {key: ms * (work_by or {}).get(key, 1) * rng.gauss(1, jitter) for key, ms in PHASES.items()}
        share = delay[number] if isinstance(delay, list) else delay
        off = (lambda state, ms: wait(state, ms, "idle")) if waits else (lambda state, ms: sleep(ms))
        steps = [scope(key, work(ms, f"do_{key}"), off("runnable", ms * share),
                       off("blocked", pause * (key == "execute"))) for key, ms in cpu_ms.items()]
        own_ms = sum(cpu_ms.values())
        wall_ms = own_ms * (1 + share) + pause
        figures = {"user_ns": round(own_ms * MS), "machine_busy_ns": round((own_ms + others * wall_ms) * MS)}
        return script(f"{name}/{number}.dfprofile", *steps, stats={**figures, **(stats or {})}, cpus=cpus,
                      series=WAITS if waits else None, **meta)

    write(one(number) for number in range(runs))
    return name


def gate(base, new, *options, status=0):
    sides = side("base", **base), "--vs", side("new", **new)
    result = dfprof_json("diff", *sides, "--fail-above", 5, *options, status=status)
    return result, {row["path"][0]: row for row in result["scopes"]}


ALL = dict.fromkeys(PHASES, 1.3)
SLOWER = {"execute": 1.2}
BUSY = {"others": 1.4, "delay": 0.6}
UNSTEADY = {**BUSY, "delay": [0.2, 0.4, 0.6, 0.8, 1]}


@pytest.mark.parametrize("base, new", [
    ({}, {"work_by": SLOWER}),
    ({"runs": 1}, {"runs": 1, "work_by": SLOWER}),
    ({}, {"work_by": ALL}),
    ({}, {"pause": 40}),
    (BUSY, {**BUSY, "work_by": SLOWER}),
    ({"others": 3, "cpus": 64}, {"others": 3, "cpus": 64, "pause": 40}),
    ({}, {**BUSY, "work_by": {"execute": 2}}),
    ({}, {"others": 0.4, "delay": 0.66, "work_by": SLOWER}),
    ({"waits": True}, {**BUSY, "waits": True, "pause": 200}),
    (UNSTEADY, {**UNSTEADY, "work_by": SLOWER}),
], ids=["calm", "one run", "every phase", "a sleep", "equally busy", "spare CPUs", "stands out",
        "one shared CPU", "blocked, not runnable", "by CPU time alone"])
def test_a_slower_program_fails(base, new):
    result, rows = gate(base, new, status=1)
    assert (rows["execute"]["verdict"], rows["execute"]["confidence"]) == ("slower", "sure")
    assert (result["confidence"], result["runs_needed"]) == ("sure", None)
    assert ["execute"] in result["gate"]["over"] and ["execute"] in result["largest"]["slower"]["scopes"]
    assert any("its CPU time shows it" in note for note in result["notes"]) == (base is UNSTEADY)


@pytest.mark.parametrize("base, new, cause", [
    ({}, BUSY, "waiting for a CPU: other programs kept 0.00 CPUs busy during the base runs, and 1.38"),
    ({"runs": 1}, {"runs": 1, **BUSY}, "waiting for a CPU"),
    ({}, {"others": 1, "work_by": ALL}, "Shared cores and caches"),
    ({}, {"others": 1, "work_by": SLOWER}, "0.97 during the new ones. Its CPU time changed by +19 %"),
    (BUSY, {"others": 1.5, "delay": 1}, "waiting for a CPU"),
    ({"waits": True}, {"waits": True, **BUSY}, "waiting for a CPU"),
    ({}, {"delay": 1, "stats": {"cgroup_throttled_ns": 400 * MS}}, "a cgroup's quota"),
    ({}, {"work_by": ALL, "stats": {"machine_stolen_ns": 140 * MS}}, "a hypervisor"),
    ({}, {"work_by": dict.fromkeys(PHASES, 1.07)}, "Every phase moved alike"),
    ({"cpu_model": "fast"}, {"cpu_model": "slow", "work_by": ALL}, "the model of CPU differs"),
], ids=["neighbours", "one run", "shared cores", "one phase", "more neighbours", "runnable", "quota",
        "stolen", "drift", "another CPU"])
def test_a_slower_machine_is_inconclusive(base, new, cause):
    result, rows = gate(base, new)
    row = rows["execute"]
    assert (row["verdict"], row["confidence"], result["confidence"]) == ("slower", *["inconclusive"] * 2)
    assert cause in row["reason"] and "About 5 runs a side" in row["reason"] and row["runs_needed"] == 5
    assert ["execute"] in result["gate"]["inconclusive"] and not result["gate"]["over"]
    strict = dfprof("diff", "base", "new", "--fail-above", 5, "--strict", status=1)
    assert "not shown to be within the budget: execute is inconclusive" in strict.stderr
    assert "slower?" in strict.stdout and "Confidence: inconclusive" in strict.stdout


@pytest.mark.parametrize("base, new", [
    ({"others": 1, "delay": 0.2}, {"work_by": SLOWER}),
    ({"others": 1, "work_by": SLOWER}, {"work_by": SLOWER}),
    ({"others": 1, "delay": 0.2}, {"pause": 40}),
    ({"jitter": 0.15}, {"jitter": 0.15, "work_by": SLOWER})])
def test_a_hidden_slowdown_is_never_surely_the_same(base, new):
    row = gate(base, new, "--scope", "execute")[1]["execute"]
    assert (row["verdict"], row["confidence"]) == ("same", "inconclusive")


@pytest.mark.parametrize("conditions", [{}, {"runs": 1}, BUSY])
def test_identical_runs_pass_even_strictly(conditions):
    result, rows = gate(conditions, conditions, "--strict")
    assert result["confidence"] == "sure" and result["reason"]
    assert {(row["verdict"], row["confidence"]) for row in rows.values()} == {("same", "sure")}


def test_a_faster_machine_is_no_improvement():
    row = gate(BUSY, {})[1]["execute"]
    assert (row["verdict"], row["confidence"]) == ("faster", "inconclusive")


def test_only_what_the_machine_cannot_account_for_is_held_against_the_budget():
    gate({}, {"others": 0.4, "delay": 0.66, "work_by": SLOWER}, status=1)
    assert dfprof_json("diff", "base", "new", "--fail-above", 30)["confidence"] == "inconclusive"


def test_the_runs_asked_for_do_settle_it():
    def compare(count):
        times = ([92, 96, 100, 104, 108] * count)[:count]
        for name in "ab":
            write(script(f"{name}/{i}.dfprofile", phase("p", ms)) for i, ms in enumerate(times))
        return dfprof_json("diff", "a", "b")

    needed = compare(5)["runs_needed"]
    assert 5 < needed < 50 and compare(needed)["confidence"] == "sure"


def test_noise_in_a_negligible_scope_does_not_spoil_the_whole():
    runs = [profile(name, phase("long", 1000), phase("tiny", 0.1)) for name in "ab"]
    result = dfprof_json("diff", *runs, "--fail-above", 5, "--strict")
    assert result["confidence"] == "sure" and result["scopes"][-1]["confidence"] == "inconclusive"
    dfprof("diff", *runs, "--fail-above", 5, "--strict", "--scope", "tiny", status=1)


def test_a_run_that_is_not_whole_is_inconclusive():
    result = dfprof_json("diff", profile("a", phase("p", 100)), profile("b", phase("p", 50), complete=False))
    assert result["confidence"] == result["scopes"][0]["confidence"] == "inconclusive"
    assert "b.dfprofile is incomplete" in result["reason"]


def test_strict_needs_a_budget():
    run = profile("a", phase("p", 1))
    assert "--fail-above" in dfprof("diff", run, run, "--strict", status=2).stderr


def test_functions_with_no_time_and_no_change_get_no_row():
    runs = [profile(name, work(200, "outer", "steady"), work(ms, "caller", "changed"))
            for name, ms in (("a", 100), ("b", 200))]
    table = dfprof("diff", *runs).stdout.split("Functions:")[1].split("\n\n")[0]
    assert [line.split()[0] for line in table.splitlines()[2:]] == ["changed", "main", "caller", "steady"]
