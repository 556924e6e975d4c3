"""The manual's worked queries, and the tables' agreement with the other commands, on a real program."""

import pytest

from support import dfprof, host, info, scopes
from support.capture import need_perf
from support.sql import each_engine, results, rows, worked_query


def record(folder, *flags):
    need_perf()
    profile = folder.mktemp("sql") / "service.dfprofile"
    dfprof("record", "--waits", "-o", profile, "--", host("sql_service.c", *flags))
    return profile


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return record(tmp_path_factory)


@pytest.fixture(scope="module")
def not_inlined(tmp_path_factory):
    return record(tmp_path_factory, "-fno-inline")


@each_engine
def test_the_tables_agree_with_the_other_commands(engine, service):
    counted, paths, tags, counters, types = results(engine, """
        SELECT count(*), count(scope_id), count(*) FILTER (WHERE ambiguous) FROM samples;
        SELECT path, count(*), sum(duration_ns), sum(own_ns), sum(active_ns) FROM scopes GROUP BY path;
        SELECT value, result, count(*) FROM tags JOIN scopes USING (scope_id) GROUP BY 1, 2 ORDER BY 1;
        SELECT name, sum(value) FROM counters GROUP BY name;
        SELECT type, count(*) FROM stack_samples GROUP BY type""", service)
    samples = info(service)["samples"]
    assert counted == [(samples["total"], samples["attributed"], samples["ambiguous"])]
    assert set(paths) == {(path, scope["calls"], scope["total_ns"], scope["own_ns"], scope["active_ns"])
                          for path, scope in scopes(service).items()}
    assert tags == [("index", "ok", 99), ("scan", "ok", 1)]
    assert counters == [("rows", sum(range(100)))]
    assert dict(types)["samples/count"] == dict(types)["cpu/nanoseconds"] == samples["total"]


@each_engine
def test_transitions_chain_and_cover_each_thread(engine, service):
    broken, uncovered, states, waits = results(engine, """
        SELECT * FROM (SELECT from_state, end_time_ns - duration_ns AS start_ns,
                              lag(to_state) OVER w AS entered, lag(end_time_ns) OVER w AS entered_ns
                       FROM thread_transitions
                       WINDOW w AS (PARTITION BY thread_id ORDER BY end_time_ns, duration_ns DESC))
          WHERE from_state <> entered OR start_ns <> entered_ns;
        SELECT thread_id FROM thread_transitions JOIN threads USING (thread_id) GROUP BY thread_id
          HAVING abs(sum(duration_ns) - max(end_ns - start_ns)) > 1000000;
        SELECT from_state, sum(duration_ns) FROM thread_transitions GROUP BY 1;
        SELECT state, sum(duration_ns) FROM waits GROUP BY 1""", service)
    assert broken == [] and uncovered == []
    assert dict(states)["running"] > 250e6
    assert len(waits) == 2 and set(waits) < set(states)


def test_a_filter_does_not_turn_waits_into_running_time(service):
    query = "SELECT DISTINCT from_state FROM thread_transitions"
    states = rows("sqlite", query, service, "--tag", "plan=index")
    assert ("undetermined",) in states and ("running",) not in states


@each_engine
def test_off_cpu_histogram(engine, service):
    bins = rows(engine, worked_query("An off-CPU histogram"), service)
    assert {row[:2]: row[3] for row in bins}["sleep", 10**8] > 350e6


@each_engine
def test_inlining_before_and_after(engine, service, not_inlined):
    query = worked_query("Inlining before and after")
    assert ("stir",) in rows(engine, query, not_inlined, service)
    assert ("stir",) not in rows(engine, query, service, not_inlined)


@each_engine
def test_stack_categories(engine, service):
    percent = {name: share for name, _, share in rows(engine, worked_query("Stack categories"), service)}
    assert 10 < percent["allocation"] < 45
    assert sum(percent.values()) == pytest.approx(100, abs=0.3)


@each_engine
def test_spikes_in_runnable_threads(engine, service):
    assert 2 <= rows(engine, worked_query("Spikes in runnable threads"), service)[0][1] <= 4


@each_engine
def test_the_slowest_percent(engine, service):
    name, slowest, others = rows(engine, worked_query("The functions in the slowest 1 %"), service)[0]
    assert name == "rare_work" and slowest > 10 and others == 0
