"""How long a capture takes to start and to end, and to give its first answer."""

import json
import os
import shutil
import statistics
import time
from pathlib import Path
from typing import List, Sequence

from harness import BUILD, DFPROF, SCRATCH, Word, figure, heading, measure
from workloads import (
    PROFILE,
    Workload,
    dfprof_record,
    gxx,
    installed,
    node,
    perf_record,
    perf_report,
    reap_collectors,
    repeats,
    run,
)

NOBODY = 65534
REPORT_LIMIT_S = 30


def median_ms(command: Sequence[Word], count: int) -> float:
    """The pause lets the last run finish its exit, and is too short for perf events to go cold."""
    times = []
    for _ in range(count):
        times.append(1000 * measure(command).wall_s)
        reap_collectors()
        time.sleep(0.02)
    return statistics.median(times)


def bench_start(build: Path, folder: Path, user: List[Word]) -> None:
    ours_ms = median_ms(
        [*user, build / "bin/dfprof", "record", "-q", "-o", folder / "x.dfprofile", "--", "true"], repeats(21)
    )
    around_ms = median_ms([*user, "true"], repeats(21)) - median_ms(["true"], repeats(21))
    figure("dfprof record -- true", ours_ms - around_ms, "ms")
    if installed("perf"):
        theirs_ms = median_ms(
            [
                *user,
                "perf",
                "record",
                "-q",
                "-o",
                folder / "perf.data",
                "--no-bpf-event",
                "--no-buildid-cache",
                "true",
            ],
            repeats(5),
        )
        figure("perf record --no-bpf-event true", theirs_ms - around_ms, "ms")
        figure("dfprof against perf", (ours_ms - around_ms) / (theirs_ms - around_ms), "times", at_most=0.2)
    times = json.loads(
        measure([*user, build / "bench/hosts/marking", "restart", folder / "x.dfprofile"]).stdout
    )
    reap_collectors()
    figure("df_start", times["start_ms"], "ms")
    figure("df_start and df_stop", times["both_ms"], "ms", at_most=10)


def bench_start_unprivileged() -> None:
    """From a copy of the build, since the checkout may be out of that user's reach."""
    public = SCRATCH / "public"
    for folder in ("bin", "lib", "libexec", "bench/hosts"):
        shutil.copytree(BUILD / folder, public / folder, symlinks=True)
    SCRATCH.chmod(0o711)
    os.chown(public, NOBODY, NOBODY)
    heading("Starting and ending, as user nobody")
    bench_start(public, public, ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"])


def bench_first_answer(name: str, workload: Workload) -> None:
    heading(f"From the exit of {name} to a top list with inlined frames")
    if not installed(workload.command[0], "perf"):
        return
    ours_s = statistics.median(
        run(workload, dfprof_record()).after_exit_s + measure([DFPROF, "top", PROFILE]).wall_s
        for _ in range(repeats(3))
    )
    figure("dfprof record's end, and top", 1000 * ours_s, "ms")
    ending_s = run(workload, perf_record("-z", "--call-graph", "dwarf")).after_exit_s
    report_s = measure(
        ["sh", "-c", f'timeout {REPORT_LIMIT_S} "$@" || [ $? = 124 ]', "sh", *perf_report("--inline")]
    ).wall_s
    reap_collectors()
    cut = " (stopped unfinished)" if report_s >= REPORT_LIMIT_S else ""
    figure(f"perf record's end, and report{cut}", 1000 * (ending_s + report_s), "ms")
    figure("as fast as perf", (ending_s + report_s) / ours_s, "times", at_least=10)


def main() -> None:
    heading(f"Starting and ending, as {'an unprivileged user' if os.geteuid() else 'root'}")
    bench_start(BUILD, SCRATCH, [])
    if os.geteuid() == 0:
        bench_start_unprivileged()
    bench_first_answer("g++", gxx(("map", "regex"), 'seen[s] = std::regex_match(s, std::regex("a+b"));'))
    bench_first_answer("node", node())


if __name__ == "__main__":
    main()
