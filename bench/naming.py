"""What it costs to get from a run to a named top list, beside perf with DWARF stacks."""

import shutil
import statistics
from typing import Dict, List

from harness import CACHE, DFPROF, Word, figure, heading, measure
from workloads import (
    PERF_DATA,
    PROFILE,
    Workload,
    dfprof_record,
    gxx,
    info,
    installed,
    node,
    perf_record,
    perf_report,
    reap_collectors,
    repeats,
    run,
    sqlite,
)

# With inlined frames perf can take minutes, so its time is cut off and the ratio is a lower bound.
PERF_PATIENCE_S = 3
REPORTS: Dict[str, List[Word]] = {
    "flat report": perf_report(),
    "default report": ["perf", "report", "-i", PERF_DATA, "--stdio"],
}


def compare(name: str, workload: Workload) -> None:
    heading(f"From a run of {name} to a top list")
    if not installed(workload.command[0], "perf"):
        return
    shutil.rmtree(CACHE, ignore_errors=True)
    cold = run(workload, dfprof_record())
    ours = [(run(workload, dfprof_record()), measure([DFPROF, "top", PROFILE])) for _ in range(repeats(3))]
    wait_s = statistics.median(recording.after_exit_s + top.wall_s for recording, top in ours)
    cpu_s = statistics.median(recording.profiler_cpu_s + top.cpu_s for recording, top in ours)
    samples = info()["samples"]
    figure(
        "stacks that reach the root", 100 - 100 * samples["truncated"] / samples["total"], "%", at_least=99
    )
    figure("from the host's exit, with inlined frames", 1000 * wait_s, "ms")
    figure("CPU of dfprof's processes", 1000 * cpu_s, "ms")
    figure("the same with a cold cache", 1000 * (cold.profiler_cpu_s + ours[0][1].cpu_s), "ms")

    theirs = run(workload, perf_record("-z", "--call-graph", "dwarf"))
    for kind, report in REPORTS.items():
        limited = f'timeout -s KILL {PERF_PATIENCE_S} "$@" || [ $? = 137 ]'
        inlined_s = measure(["sh", "-c", limited, "sh", *report, "--inline"]).wall_s
        reap_collectors()
        cut = ", cut off" if inlined_s >= PERF_PATIENCE_S else ""
        figure(
            f"as fast as perf's {kind} with inlined frames{cut}",
            (theirs.after_exit_s + inlined_s) / wait_s,
            "times",
            at_least=10,
        )
        theirs_s = theirs.profiler_cpu_s + measure([*report, "--no-inline"]).cpu_s
        figure(f"CPU of perf's record and {kind} without them", 1000 * theirs_s, "ms")
        figure("dfprof's CPU against that", cpu_s / theirs_s, "times", at_most=0.2)


def bench_floor() -> None:
    heading("From a run with no samples to a top list")
    runs = [run(Workload(["true"]), dfprof_record()).profiler_cpu_s for _ in range(repeats(5))]
    cpu_s = statistics.median(runs) + measure([DFPROF, "top", PROFILE]).cpu_s
    figure("CPU of dfprof's processes", 1000 * cpu_s, "ms")


if __name__ == "__main__":
    bench_floor()
    compare("g++", gxx(("map", "regex"), 'seen[s] = std::regex_match(s, std::regex("a+b"));'))
    compare("node", node())
    compare("sqlite3", sqlite(300_000))
