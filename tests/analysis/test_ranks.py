"""Folders as runs, and load balance across ranks and threads, on scripted profiles."""

import shutil
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, info, scopes
from support.scripted import MS, job, phase, profile, scope, sleep, thread, work

MPI = "PMPI_Allreduce@/usr/lib/libmpi.so.40"


def solves(*times):
    return [phase("solve", ms) if ms else None for ms in times]


def balance(*arguments):
    """The rows by name, and the sentences of the findings about them."""
    model = dfprof_json("report", *arguments)
    rows = {row["name"]: row for row in model["balance"]["scopes"]} if model["balance"] else {}
    return rows, ["".join(part["text"] for part in finding["parts"])
                  for finding in model["findings"] if finding["kind"] == "imbalance"]


def in_ms(values):
    return [value and value / MS for value in values]


# ---- Folders ----

def test_a_folder_is_one_run_and_ranks_selects():
    folder = job("run", solves(10, 20, 40, 80))
    Path("run/notes.txt").write_text("not a profile")
    assert info(folder)["samples"]["total"] == 150
    assert scopes(folder)["solve"]["calls"] == 4
    assert scopes(folder, "--ranks", "0,2-3")["solve"]["total_ns"] == 130 * MS


@pytest.mark.parametrize("times, options, warning", [
    ((1, 0, 1, 1), [], "missing rank 1"), ((0, 1, 1, 0, 0), [], "missing ranks 0, 3-4"),
    ((1, 1), ["--ranks", "1-2"], "missing rank 2"), ((1, 0, 1), ["--ranks", "0,2"], None)])
def test_missing_ranks_are_named(times, options, warning):
    errors = dfprof("info", job("run", solves(*times)), *options).stderr
    assert errors == (f"dfprof: run: {warning}\n" if warning else "")


def test_one_ranks_file_does_not_miss_the_others():
    job("run", solves(10, 20))
    assert dfprof("info", "run/1.dfprofile").stderr == ""


@pytest.mark.parametrize("command", ["info", "report", "sql"])
def test_files_of_different_jobs_are_not_one_run(command):
    job("run", solves(10, 10, 10, 10), job="monday")
    job("run", solves(10, 10), job="tuesday")
    assert "come from different jobs" in dfprof(command, "run", status=2).stderr


def test_a_rank_cannot_count_twice():
    job("run", solves(10, 10))
    shutil.copy("run/1.dfprofile", "run/copy.dfprofile")
    assert "both rank 1" in dfprof("info", "run", status=2).stderr


@pytest.mark.parametrize("ranks, cause", [
    ("7", "none of the ranks"), ("2-1", "takes a list"), ("a", "takes a list"), ("", "takes a list"),
    ("1,", "takes a list"), ("-1", "takes a list"), ("0-99999999999", "takes a list")])
def test_bad_rank_lists(ranks, cause):
    assert cause in dfprof("info", job("run", solves(10, 10)), f"--ranks={ranks}", status=2).stderr


def test_ranks_needs_a_job():
    assert "not recorded as a rank" in dfprof("info", profile("a", work(5)), "--ranks", 0, status=2).stderr


# ---- Ranks ----

def test_the_spread_of_each_scope_in_order_of_saving():
    rows, findings = balance(job("run", [
        scope("step", phase("mesh", mesh), phase("solve", solve, cells=solve * 10))
        for mesh, solve in ((10, 100), (40, 100), (10, 200), (20, 100))]))
    assert list(rows) == ["step/solve", "step", "step/mesh"]
    assert rows["step/solve"]["time"] == {"min_ns": 100 * MS, "mean_ns": 125 * MS, "max_ns": 200 * MS,
                                          "slowest": 2, "imbalance": 0.6, "saving_ns": 75 * MS}
    assert in_ms(rows["step/mesh"]["cells"]["time_ns"]) == [10, 40, 10, 20]
    assert rows["step/solve"]["counters"] == [{"name": "cells", "values": [1000, 1000, 2000, 1000]}]
    assert findings[0] == ("step/solve is imbalanced by 60 %: rank 2 takes 200 ms, against a mean of 125 ms "
                           "over 4 ranks. Balancing it would save about 75.0 ms.")
    assert len(findings) == 2 and findings[1].startswith("step/mesh is imbalanced by 100 %: rank 1")


@pytest.mark.parametrize("slowest, findings", [(114, 0), (115, 1)])
def test_a_finding_starts_at_15_percent(slowest, findings):
    assert len(balance(job("run", solves(200 - slowest, slowest)))[1]) == findings


def test_spinning_in_mpi_does_not_hide_the_busy_rank():
    rows, findings = balance(job("run", [
        scope("step", work(ms, "relax:12"), work(410 - ms, "exchange:30", MPI, "poll@/usr/lib/libc.so.6"))
        for ms in (200, 400, 200, 200)]))
    step = rows["step"]
    assert (step["time"]["imbalance"], step["judged_by"]) == (0, "work")
    assert step["waiting_share"] == pytest.approx(640 / 1640, abs=1e-5)
    assert (step["work"]["slowest"], step["work"]["imbalance"]) == (1, 0.6)
    assert [(line["name"], line["line"], line["values"]) for line in step["lines"]] == [
        ("relax", 12, [200, 400, 200, 200]), ("exchange", 30, [210, 10, 210, 210])]
    assert "rank 1 computes outside MPI for 400 ms" in findings[0]


def test_the_rank_that_waits_longest_in_a_barrier_is_not_blamed():
    _, findings = balance(job("run", [
        scope("step", phase("solve", ms), scope("barrier", work(401 - ms, MPI)))
        for ms in (100, 400, 400, 400)]))
    assert len(findings) == 1 and findings[0].startswith("step/solve is imbalanced by 23 %: rank 1")


def test_a_rank_that_skips_a_scope_is_idle_and_one_that_never_ends_it_is_unknown():
    rows, _ = balance(job("run", [scope("step", phase("io", 90)), scope("step", sleep(1)),
                                  scope("step", phase("io", 5, unclosed=True)), scope("step", sleep(1))]))
    assert in_ms(rows["step/io"]["cells"]["time_ns"]) == [90, 0, None, 0]
    assert rows["step/io"]["time"]["mean_ns"] == 30 * MS


def test_selected_ranks_keep_their_numbers():
    _, findings = balance(job("run", solves(100, 900, 100, 200)), "--ranks", "2-3")
    assert "rank 3 takes 200 ms, against a mean of 150 ms" in findings[0]


def test_without_samples_the_share_in_mpi_is_unknown():
    rows, findings = balance(job("run", solves(100, 200), hz=0))
    assert (rows["solve"]["waiting_share"], rows["solve"]["work"], len(findings)) == (None, None, 1)


# ---- Threads ----

@pytest.mark.parametrize("basis, worker", [
    ("durations", lambda ms: thread("worker", phase("solve", ms))),
    ("visits", lambda ms: thread("worker", work(ms, "kernel"), enters=True)),
    ("samples", lambda ms: thread("worker", work(ms, "kernel")))])
def test_threads(basis, worker):
    steps = [*map(worker, (200, 200, 400, 200)), thread("logger", work(10, "flush"))]
    rows, findings = balance(profile("a", *(steps if basis == "durations" else [scope("solve", *steps)])))
    assert rows["solve"]["basis"] == basis
    assert in_ms(rows["solve"]["cells"]["time_ns"]) == [None, 200, 200, 400, 200, None]
    assert "imbalanced by 60 %: thread 104 (worker)" in findings[0]


def test_phases_in_lockstep_and_an_overloaded_worker_are_findings():
    lockstep = [thread("worker", phase("mesh", ms), phase("solve", 400 - ms)) for ms in (100, 300)]
    assert len(balance(profile("a", *lockstep))[1]) == 2
    pool = [thread("worker", *[phase("get", 50)] * calls) for calls in (2, 2, 5)]
    assert "thread 104 (worker) takes 250 ms" in balance(profile("b", *pool))[1][0]


def test_openmp_threads_spin_too():
    def member(ms):
        runtime = "gomp_thread_start@/usr/lib/libgomp.so.1"
        return thread("omp", work(ms, runtime, "solve._omp_fn.0"), work(400 - ms, runtime))

    rows, findings = balance(profile("a", member(400), member(200), member(200)))
    assert (rows["program"]["time"]["imbalance"], rows["program"]["work"]["imbalance"]) == (0, 0.5)
    assert "thread 102 (omp) computes for 400 ms" in findings[0]


@pytest.mark.parametrize("steps", [
    [phase("solve", 100)],
    [thread("first", phase("solve", 100)), sleep(150), thread("second", phase("solve", 300))],
    [thread("a", work(4, "kernel")), thread("b", work(7, "kernel"))],
    [thread("reader", work(100, "read")), thread("writer", work(400, "write"))],
    [thread("a", *[phase("get", 50)] * 3, phase("put", 50)),
     thread("b", phase("get", 50), *[phase("put", 50)] * 3)]],
    ids=["one thread", "one after another", "few samples", "different duties", "a pool's mix of requests"])
def test_what_is_no_imbalance(steps):
    assert balance(profile("a", *steps))[1] == []


# ---- In the terminal ----

def uneven_job(ranks, busy):
    return job("run", [scope("step", work(ms, "relax:12"), work(90 - ms, MPI), cells=ms)
                       for ms in (80 if rank == busy else 40 for rank in range(ranks))])


def words(*arguments):
    return " ".join(dfprof(*arguments).stdout.split())


def test_inspect_and_summary_show_the_balance():
    overview = words("inspect", uneven_job(4, 2))
    assert "step 90.0 ms 90.0 ms 90.0 ms 0 % rank 0 44 % 60 % rank 2 30.0 ms" in overview
    assert "without MPI 40.0 ms 40.0 ms ▲ 80.0 ms 40.0 ms" in overview
    assert "| 44 % | 60 % | rank 2 | 30.0 ms |" in words("summary", "run")
    details = words("inspect", "run", "--semantic", "step")
    assert "cells 40 40 ▲ 80 40" in details and "Samples at program.c:12 relax 40 40 ▲ 80 40" in details


def test_even_threads_are_shown_only_on_request():
    profile("a", *[thread("worker", phase("solve", 50))] * 2)
    assert "Load balance" not in words("inspect", "a.dfprofile")
    assert "solve 50.0 ms 50.0 ms 50.0 ms 0 %" in words("inspect", "a.dfprofile", "--semantic", "solve")


def test_annotate_breaks_lines_down_by_rank():
    job("run", [scope("step", work(10, "walk:5", "walk:5", "walk:9"), work(ms, "walk:7", "leaf"),
                      work(9, "f:7"))
                for ms in (20, 90, 20)])
    assert dfprof_json("annotate", "run", "walk")["functions"][0]["by_rank"]["lines"] == [
        {"line": None, "values": [30, 100, 30]}, {"line": 7, "values": [20, 90, 20]},
        {"line": 5, "values": [10, 10, 10]}, {"line": 9, "values": [10, 10, 10]}]
    text = words("annotate", "run", "walk", "--ranks", "1-2")
    assert "rank 1 rank 2 All lines ▲ 100 30 Line 7 ▲ 90 20" in text


def test_one_busy_rank_among_many_stays_visible():
    assert f"{'▄' * 24}█{'▄' * 23} 40.2 ms 80.0 ms rank 97" in words("inspect", uneven_job(192, 97))
