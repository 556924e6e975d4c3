"""dfprof diff on scripted profiles, whose right answers are known."""

import itertools
import json
import random
from pathlib import Path

import pytest

from support import dfprof, dfprof_json
from support.scripted import MS, job, phase, profile, scope, script, sleep, work, write


def query(parse=100, execute=200, emit=50, *more):
    return scope("query", phase("parse", parse), phase("execute", execute), phase("emit", emit), *more)


def series(name, steps, **options):
    return write(script(f"{name}{i}.dfprofile", step, **options) for i, step in enumerate(steps))


def diff(*arguments, **options):
    """The JSON, with scopes by path and functions by name."""
    result = dfprof_json("diff", *arguments, **options)
    result["scopes"] = {"/".join(row["path"]): row for row in result["scopes"]}
    result["functions"] = {row["name"]: row for row in result["functions"]}
    return result


def verdicts(rows):
    return {name: row["verdict"] for name, row in rows.items()}


def test_a_slower_phase_is_named_with_its_function():
    result = diff(profile("a", query()), profile("b", query(execute=240)))
    assert list(verdicts(result["scopes"]).items()) == [
        ("query/execute", "slower"), ("query", "slower"), ("query/parse", "same"), ("query/emit", "same")]
    execute = result["scopes"]["query/execute"]
    assert (execute["base_ns"], execute["new_ns"], execute["change_percent"]) == (200 * MS, 240 * MS, 20)
    assert (result["wall"]["base_ns"], result["wall"]["new_ns"]) == (350 * MS, 390 * MS)
    assert result["scopes"]["query"]["own"]["verdict"] == "same"
    for path in "query", "query/execute":
        assert [(cause["name"], cause["change_ns"], cause["callers"])
                for cause in result["scopes"][path]["functions"]] == [("do_execute", 40 * MS, ["main"])]
    assert result["largest"] == {"slower": {"scopes": [["query", "execute"]], "functions": ["do_execute"]},
                                 "faster": {"scopes": [], "functions": []}}


def test_one_faster_function_does_not_make_the_others_grow():
    result = diff(profile("a", query()), profile("b", query(execute=20)))
    assert verdicts(result["functions"]) == {
        "main": "faster", "do_execute": "faster", "do_parse": "same", "do_emit": "same"}
    assert result["functions"]["main"]["own"]["base_ns"] == 0


def test_new_and_gone_have_null_on_their_empty_side():
    result = diff(profile("a", query(100, 200, 50, phase("sort", 30))),
                  profile("b", query(100, 200, 50, phase("hash", 40))))
    assert [(row["verdict"], row["base_ns"], row["new_ns"])
            for row in (result["scopes"]["query/sort"], result["scopes"]["query/hash"])] == [
        ("gone", 30 * MS, None), ("new", None, 40 * MS)]
    assert [result["functions"][name]["verdict"] for name in ("do_sort", "do_hash")] == ["gone", "new"]


def test_calls_and_mean_tell_more_calls_from_slower_ones():
    call = phase("get", 10)
    row = diff(profile("a", *[call] * 10), profile("b", *[call] * 15))["scopes"]["get"]
    assert (row["verdict"], row["calls"]) == ("slower", {"base": 10, "new": 15})
    assert row["mean"] == {"base_ns": 10 * MS, "new_ns": 10 * MS}


def test_only_the_five_largest_changes_each_way_are_listed():
    result = diff(profile("a", *(phase(f"p{i}", 100) for i in range(-7, 8))),
                  profile("b", *(phase(f"p{i}", 100 + 10 * i) for i in range(-7, 8))))
    assert result["largest"]["slower"]["scopes"] == [[f"p{i}"] for i in (7, 6, 5, 4, 3)]
    assert result["largest"]["faster"]["functions"] == [f"do_p{i}" for i in (-7, -6, -5, -4, -3)]


def test_different_rates_compare_in_time_and_differences_are_pointed_out():
    result = diff(profile("a", query(1000, 2000), hz=100, command="db --old", host="one"),
                  profile("b", query(1000, 3000), command="db --new", host="two"))
    assert [result["functions"]["do_parse"][key] for key in ("base_ns", "new_ns")] == [1000 * MS] * 2
    assert result["functions"]["do_execute"]["verdict"] == "slower"
    assert [note.split(":")[0] for note in result["notes"]] == [
        "The command differs", "The sampling rate differs", "The machine differs"]


@pytest.mark.parametrize("old, new, name", [
    ("scan.isra.0", "scan.constprop.3.cold", "scan"),
    ("f(int) [clone .part.0]", "f(int)", "f(int)"),
    ("db::get::h0123456789abcdef", "db::get::hfedcba9876543210", "db::get"),
    ("libz.so+0x1a40@/a/libz.so", "libz.so+0x2b00@/b/libz.so", "[unnamed in libz.so]"),
    ("scan@/old/db", "scan@/new/db", "scan")])
def test_functions_and_unmarked_programs_match_across_builds(old, new, name):
    result = diff(profile("a", work(100, old), program="db-old"),
                  profile("b", work(100, new), program="db-new"))
    assert verdicts(result["functions"]) == {"main": "same", name: "same"}
    assert verdicts(result["scopes"]) == {"db-old": "same"}


def test_recursion_counts_once():
    result = diff(*[profile(name, work(100, "walk", "walk", "walk")) for name in "ab"])
    assert result["functions"]["walk"]["base_ns"] == 100 * MS


def test_a_slowdown_off_the_cpu_blames_no_function():
    row = diff(profile("a", scope("fetch", work(100, "decode"), sleep(100))),
               profile("b", scope("fetch", work(101, "decode"), sleep(200))))["scopes"]["fetch"]
    assert (row["verdict"], row["functions"]) == ("slower", [])


# ---- Noise ----

def judged(base, new):
    return diff(*series("a", (phase("p", ms) for ms in base)), "--vs",
                *series("b", (phase("p", ms) for ms in new)))["scopes"]["p"]


@pytest.mark.parametrize("base, new, verdict", [
    ([100] * 3, [101.9] * 3, "same"),
    ([100] * 3, [102.1] * 3, "slower"),
    ([100] * 3, [97.9] * 3, "faster"),
    ([80, 90, 100, 110, 120], [90, 100, 110, 120, 130], "same"),
    ([100, 101, 99, 100, 400], [120, 121, 119, 120, 122], "slower"),
    ([100, 101, 99, 100, 102], [100, 101, 99, 100, 400], "same"),
    ([100, 101, 99, 100, 102], [120], "slower"),
    ([100], [104], "same"),
    ([100], [106], "slower")])
def test_verdicts(base, new, verdict):
    assert judged(base, new)["verdict"] == verdict


def test_the_noise_of_runs_is_the_manuals_formula():
    row = judged([100, 102, 104], [110, 112, 117])
    pooled_variance, t_of_4_degrees = (8 + 26) / 4, 4.604095
    assert (row["base_ns"], row["new_ns"], row["noise_from"]) == (102 * MS, 112 * MS, "runs")
    assert row["noise_ns"] == pytest.approx(t_of_4_degrees * 1.25 * (pooled_variance * 2 / 3) ** 0.5 * MS)


def test_false_alarms_are_rare_and_real_changes_are_found():
    rng = random.Random(6)

    def run_of_many(slower):
        times = (rng.gauss(100, 2) * (slower if i < 40 else 1) for i in range(200))
        return scope("all", *(scope(f"p{i}", sleep(ms)) for i, ms in enumerate(times)))

    result = diff(*series("a", (run_of_many(1) for _ in range(5))), "--vs",
                  *series("b", (run_of_many(1.2) for _ in range(5))))
    changed = {int(path[len("all/p"):]) for path, row in result["scopes"].items()
               if path != "all" and row["verdict"] != "same"}
    assert len(changed & set(range(40))) >= 38 and len(changed - set(range(40))) <= 1


@pytest.mark.parametrize("base, new, verdict", [
    ([10] * 50, [10] * 25 + [110] + [10] * 24, "same"),
    ([10] * 50, [12] * 50, "slower"),
    (range(1, 51), [1.2 * ms for ms in range(1, 51)], "slower")])
def test_one_interrupted_call_is_noise_but_a_steady_change_is_not(base, new, verdict):
    row = diff(profile("a", *(phase("p", ms) for ms in base)), profile("b", *(phase("p", ms) for ms in new)))
    assert row["scopes"]["p"]["change_percent"] == 20 and row["scopes"]["p"]["verdict"] == verdict


def test_uneven_calls_do_not_excuse_any_change():
    calls = [phase("p", 10)] * 49
    dfprof("diff", profile("a", phase("p", 10), *calls), profile("b", phase("p", 300), *calls),
           "--fail-above", 50, status=1)


def test_few_samples_prove_nothing():
    Path("a.folded").write_text("main;rare 4\nmain;common 4000\nmain;once 1\n")
    Path("b.folded").write_text("main;rare 8\nmain;common 8000\n")
    result = diff("a.folded", "b.folded", "--fail-above", 5, status=1)
    assert verdicts(result["functions"]) == {
        "main": "slower", "common": "slower", "rare": "same", "once": "same"}
    assert result["functions"]["rare"]["base_ns"] is None and result["wall"] is None


# ---- The gate ----

@pytest.mark.parametrize("options, status", [
    (["--fail-above", 19], 1), (["--fail-above", 21], 0), ([], 0),
    (["--fail-above", 5, "--scope", "parse"], 0), (["--fail-above", 5, "--scope", "query/execute"], 1),
    (["--fail-above", 15, "--scope", "query"], 0),
    (["--fail-above", 5, "--scope", "execute", "--scope", "parse"], 1),
    (["--fail-above", 5, "--scope", "exec"], 2),
    (["--fail-above", 5, "--scope", "parse", "--scope", "no"], 2),
    (["--fail-above", "five"], 2), (["--fail-above", "nan"], 2), (["--fail-above", -5], 2)])
def test_gate(options, status):
    files = profile("a", query()), profile("b", query(execute=240))
    result = dfprof("diff", *files, *options, status=status)
    assert ("query/execute is slower: +20.0 %" in result.stderr) == (status == 1)


@pytest.mark.parametrize("step, options, cause", [
    (query(), {"complete": False}, "b.dfprofile is incomplete"),
    (query(), {"stats": {"dropped_scopes": 3}}, "dropped 3 scopes"),
    (query(), {"exit_status": 1}, "ended with status 0, and b.dfprofile with 1"),
    (scope("query", phase("parse", 100), phase("execute", 900, unclosed=True)), {}, "never ended"),
    (phase("other", 100), {}, "no ended scope in common")])
def test_the_gate_never_passes_by_accident(step, options, cause):
    files = profile("a", query(), exit_status=0), profile("b", step, **options)
    result = dfprof("diff", *files, "--fail-above", 5, "--json", status=2)
    assert cause in result.stderr and json.loads(result.stdout)["gate"]["result"] == "undecided"
    dfprof("diff", *files)


def test_a_gated_scope_must_be_in_every_run():
    result = dfprof("diff", profile("a", query()), profile("b", scope("query", phase("parse", 100))),
                    "--fail-above", 5, "--scope", "execute", status=2)
    assert "only 1 of the 2 runs" in result.stderr


def test_a_cut_file_cannot_pass():
    whole = Path(profile("a", query())).read_bytes()
    for size in 0, 20, len(whole) // 2, len(whole) - 1:
        Path("cut.dfprofile").write_bytes(whole[:size])
        result = dfprof("diff", "a.dfprofile", "cut.dfprofile", "--fail-above", 5, status=2)
        assert "cut.dfprofile" in result.stderr


def test_noise_wider_than_the_budget_is_said():
    result = dfprof("diff", *series("a", (phase("p", ms) for ms in (80, 100, 120))), "--vs",
                    *series("b", (phase("p", ms) for ms in (90, 110, 130))), "--fail-above", 5)
    assert "passed, with reservations" in result.stdout
    assert "noise is wider than the budget, and could hide a regression, in p (+10.0 %" in result.stderr


# ---- Ranks ----

def test_the_gate_goes_by_the_slowest_rank():
    base = job("base", [phase("solve", 100)] * 4)
    new = job("new", [phase("solve", ms) for ms in (90, 90, 130, 90)])
    result = diff(base, new, "--fail-above", 5, status=1)
    solve = result["scopes"]["solve"]
    assert solve["new_ns"] == 130 * MS
    assert (solve["ranks"]["new_slowest"], solve["ranks"]["new_mean_ns"]) == (2, 100 * MS)
    assert [(cause["name"], cause["change_ns"]) for cause in solve["functions"]] == [("do_solve", 30 * MS)]
    assert "slowest rank, 2" in result["gate"]["reasons"][0]
    dfprof("diff", base, new, "--fail-above", 5, "--ranks", "0-1,3")


def test_different_rank_counts_compare_per_rank():
    result = diff(job("two", [phase("solve", 100)] * 2), job("eight", [phase("solve", 100)] * 8))
    assert result["functions"]["do_solve"]["new_ns"] == result["scopes"]["solve"]["new_ns"] == 100 * MS
    assert result["wall"]["verdict"] == result["sampled"]["verdict"] == "same"
    assert "number of ranks differs" in result["notes"][0]


def test_a_missing_rank_stops_the_gate():
    step = phase("solve", 100)
    folders = job("base", [step] * 4), job("new", [step, step, step, None])
    result = dfprof("diff", *folders, "--fail-above", 5, status=2)
    assert "new is missing rank 3" in result.stderr


def test_each_job_among_loose_files_is_a_run():
    jobs = [job(name, [phase("solve", ms)] * 2) for name, ms in (("j1", 100), ("j2", 102), ("j3", 200))]
    loose = itertools.chain(*(sorted(Path(folder).iterdir()) for folder in jobs[:2]))
    result = diff(*loose, "--vs", jobs[2])
    assert (len(result["base"]), result["scopes"]["solve"]["base_ns"]) == (2, 101 * MS)


def test_a_folder_of_separate_captures_is_that_many_runs():
    series("old/", [query()] * 3)
    series("new/", [query(execute=207)] * 3)
    result = diff("old", "new")
    assert (len(result["base"]), result["scopes"]["query/execute"]["verdict"]) == (3, "slower")


# ---- Output and bad input ----

def test_text_and_markdown():
    files = profile("a", query()), profile("b", query(execute=240))
    text, markdown = (dfprof("diff", *files, *options).stdout for options in ([], ["--markdown"]))
    assert "query/execute 200 ms 240 ms +20.0 % ±5.0 % slower" in " ".join(text.split())
    assert "| query/execute | 200 ms | 240 ms | +20.0 % | ±5.0 % | slower |" in markdown
    assert "query/execute: +40.0 ms (+20.0 %). Sampled: +40.0 ms in do_execute ← main." in text
    assert "1 of 4 scopes" in dfprof("diff", *files, "--limit", 1).stdout


def test_names_stay_text():
    name = "\x1b[2J|<img>`x`\n# y"
    files = [profile(side, phase(name, ms), command=side + name) for side, ms in (("a", 100), ("b", 200))]
    for options in [], ["--markdown"], ["--json"]:
        result = dfprof("diff", *files, "--fail-above", 5, *options, status=1)
        assert "\x1b" not in result.stdout + result.stderr and "\n# y" not in result.stdout
        assert "--markdown" not in options or "<img>" not in result.stdout.replace("\\<", "")
    assert name in diff(*files)["scopes"]


def test_deep_nesting_is_shortened_in_text_and_refused_in_json():
    def nested(ms):
        step = scope("level", *(phase(f"leaf{i}", ms) for i in range(4000)))
        for _ in range(290):
            step = scope("level", step)
        return step

    files = profile("a", nested(0.1), hz=0), profile("b", nested(1), hz=0)
    text = dfprof("diff", *files, "--fail-above", 5, status=1).stdout
    assert "level/…/level" in text and "And 4,266 more." in text and len(text) < 20_000
    assert "nest too deeply" in dfprof("diff", *files, "--json", status=2).stderr


def test_markers_alone_still_compare():
    result = diff(profile("a", query(), hz=0), profile("b", query(execute=240)))
    assert (result["scopes"]["query/execute"]["verdict"], result["functions"]) == ("slower", {})
    assert "Functions are not compared" in result["notes"][0]


@pytest.mark.parametrize("arguments, cause", [
    ("a.dfprofile", "both sides"), ("a.dfprofile a.dfprofile a.dfprofile", "--vs"),
    ("--vs a.dfprofile", "both sides"),
    ("a.dfprofile absent", "absent"), ("a.dfprofile counts.folded", "nothing can be compared"),
    ("a.dfprofile a.dfprofile --json --markdown", "choose one")])
def test_bad_requests(arguments, cause):
    profile("a", query())
    Path("counts.folded").write_text("main 4\n")
    result = dfprof("diff", *arguments.split(), status=2)
    assert cause in result.stderr and not result.stdout
