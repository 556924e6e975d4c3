"""The answers that sqlprof gives on the public sample files."""

import os
from pathlib import Path

import pytest

from support import ROOT, dfprof
from support.sql import each_engine, needs_duckdb, results, rows, worked_query

SAMPLES = Path(os.environ.get("DFPROF_SAMPLES", ROOT / "../shared/samples"))
TRACE = SAMPLES / "gotrace/testprog-go1.23.3.trace"
BEFORE, AFTER = SAMPLES / "pprof/before-pgo.pprof", SAMPLES / "pprof/after-pgo.pprof"

pytestmark = pytest.mark.skipif(not TRACE.exists(), reason="the samples are missing (set DFPROF_SAMPLES)")


@each_engine
def test_goroutines(engine):
    sizes = {"goroutines": 21, "g_transitions WHERE duration_ns > 50e6": 402, "g_transitions": 1823,
             "p_transitions": 1585, "stack_samples WHERE type = 'samples/count'": 427, "metrics": 132,
             "procs": 10, "frames WHERE inlined IS NOT NULL": 0}
    counting = "".join(f"SELECT count(*) FROM {name};" for name in sizes)
    *counts, main, groups, busiest, first = results(engine, counting + """
        SELECT * FROM goroutines WHERE g = 1;
        SELECT sum(count), sum(transitions) FROM goroutine_groups;
        SELECT src_g FROM stack_samples GROUP BY 1 ORDER BY count(*) DESC LIMIT 1;
        SELECT rel_time_ns(min(end_time_ns)), rel_time_ns(max(end_time_ns)) FROM g_transitions""", TRACE)
    assert counts == [[(size,)] for size in sizes.values()]
    assert main == [(1, "main.main", False, 4949160448, 2881280, 0, 5053839296, 10005881024, 738, 1)]
    assert groups == [(21, 1823)]
    assert busiest == [(1,)]
    assert first == [(576, 10005921088)]


@needs_duckdb
def test_histogram_of_sleeps():
    bins = rows("duckdb", """
        WITH naps AS (FROM g_transitions WHERE list_contains(stack(stack_id), 'time.Sleep'))
        SELECT count FROM histogram(naps, duration_ns)""", TRACE)
    assert [count for (count,) in bins] == [107, 13, 12, 15, 7, 12, 5, 6, 5, 3, 9, 3, 2]


@each_engine
def test_inlining(engine):
    pairs = "SELECT DISTINCT name, inlined FROM frames JOIN functions USING (function_id)"
    assert [len(rows(engine, pairs, profile)) for profile in (BEFORE, AFTER)] == [272, 278]
    names = rows(engine, worked_query("Inlining before and after"), BEFORE, AFTER)
    assert (len(names), names[0], names[-1]) == (34, ("bytes.(*Buffer).Write",), ("sync.(*WaitGroup).Wait",))


@needs_duckdb
def test_csv_output_is_a_table_for_duckdb():
    for name, profile in ("old.csv", BEFORE), ("new.csv", AFTER):
        Path(name).write_text(dfprof("sql", profile, "--engine", "duckdb", "--format", "csv",
                                     "SELECT DISTINCT name, inlined FROM stack_functions").stdout)
    assert len(rows("duckdb", "FROM 'new.csv' WHERE inlined EXCEPT FROM 'old.csv'", BEFORE)) == 34


@each_engine
def test_stack_categories(engine):
    percents = {"runtime.gcBgMarkWorker": 1.71, "runtime.bgsweep": 1.86, "gcWriteBarrier": 8.68,
                "runtime.gcAssistAlloc": 0.31, "runtime.mallocgc": 24.81}
    cases = " ".join(f"WHEN list_contains(funcs(src_stack_id), '{name}') THEN '{name}'" for name in percents)
    query = f"SELECT CASE {cases} END, sum(value) FROM stack_samples WHERE type LIKE 'cpu/%' GROUP BY 1"
    totals = dict(rows(engine, query, SAMPLES / "pprof/gcoverhead-go1.23.3.pprof"))
    assert {name: round(100 * totals[name] / sum(totals.values()), 2) for name in percents} == percents


@needs_duckdb
def test_runnable_goroutines():
    buckets = rows("duckdb", """
        SELECT (end_time_ns - (SELECT min(end_time_ns) FROM g_transitions)) // 1_000_000 AS ms,
               count_if(to_state = 'runnable') AS came, count_if(from_state = 'runnable') AS went,
               sum(came - went) OVER (ORDER BY ms)
        FROM g_transitions WHERE 'runnable' IN (from_state, to_state) GROUP BY ms ORDER BY ms""", TRACE)
    _, came, went, waiting = zip(*buckets)
    assert (len(buckets), sum(came), sum(went), max(waiting)) == (424, 560, 560, 1)
    assert [bucket[0] for bucket in buckets if bucket[3]] == [2495, 4484, 7095, 8334]
