"""Real jobs under Open MPI, on this machine alone, and a real comparison of two builds."""

import os
from pathlib import Path

import pytest

from support import DFPROF, PRELOAD, dfprof, dfprof_json, host, need, run
from support.capture import need_perf

# Shared memory and loopback only. Waiting ranks spin, as they do on a cluster.
LOCAL = ("--allow-run-as-root", "--host", "localhost:4", "--bind-to", "none", "--mca", "plm", "isolated",
         "--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1", "--mca", "btl", "self,vader",
         "--mca", "mpi_yield_when_idle", 0)


def mpirun(ranks, *command):
    run(need("mpirun"), *LOCAL, "-n", ranks, *command)


def solver():
    return host("solver.c", compiler="mpicc")


def steps(folder):
    model = dfprof_json("report", folder)
    return {row["name"]: row for row in model["balance"]["scopes"]}, model["findings"]


def test_the_rank_with_double_the_work_is_named():
    need_perf()
    mpirun(4, DFPROF, "record", "-o", "deep/run/%r.dfprofile", "--", solver(), 2)
    assert sorted(os.listdir("deep/run")) == [f"{rank}.dfprofile" for rank in range(4)]
    rows, findings = steps("deep/run")
    assert rows["step/compute"]["counters"] == [{"name": "cells", "values": [100, 100, 200, 100]}]
    assert rows["step"]["work"]["slowest"] == 2
    assert rows["step"]["work"]["imbalance"] == pytest.approx(0.6, abs=0.3)
    assert rows["step/exchange"]["waiting_share"] > 0.9 and rows["step/compute"]["waiting_share"] == 0
    assert any("rank 2 " in part["text"]
               for finding in findings if finding["kind"] == "imbalance" for part in finding["parts"])


def test_preloaded_ranks_given_one_path_and_a_later_job_in_their_folder():
    preload = ("-x", f"LD_PRELOAD={PRELOAD}", "-x", "DFPROF_OUTPUT=run/job.dfprofile")
    mpirun(3, *preload, solver())
    assert sorted(os.listdir("run")) == [f"job.rank{rank}.dfprofile" for rank in range(3)]
    assert steps("run")[0]["step"]["cells"]["calls"] == [4, 4, 4]

    kept = Path("run/job.rank2.dfprofile").rename("kept")
    assert "missing rank 2" in dfprof("diff", "run", "run", "--fail-above", 5, status=2).stderr
    mpirun(3, *preload, "true")
    kept.replace("run/job.rank2.dfprofile")
    assert "different jobs" in dfprof("info", "run", status=2).stderr


def test_a_slower_build_is_explained_by_its_function():
    need_perf()
    for name, hz, percent in ("old", 2000, 0), ("new", 1000, 400):
        dfprof("record", "-o", f"{name}.dfprofile", "--rate", hz, "--", host("pipeline.c"), percent)
    result = dfprof_json("diff", "old.dfprofile", "new.dfprofile")
    assert result["largest"]["slower"]["functions"][0] == "transform_rows"
    assert {"/".join(row["path"]): row["calls"] for row in result["scopes"]} == dict.fromkeys(
        ["batch", "batch/decode", "batch/transform", "batch/encode"], {"base": 20, "new": 20})
    assert any("sampling rate differs" in note for note in result["notes"])
