"""The collector's CPU and memory, the most samples that it can take, and what happens beyond that."""

import os
import signal
import subprocess
import time
from typing import Sequence

from harness import BUILD, SCRATCH, Word, figure, heading, measure
from workloads import (
    HOSTS,
    PROFILE,
    await_collector,
    dfprof_record,
    info,
    installed,
    memory_mb,
    perf_record,
    reap_collectors,
    repeats,
    run,
    sqlite,
)

REPLAYED = 640_000


def start(command: Sequence[Word]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([str(word) for word in command], cwd=SCRATCH, stdout=subprocess.DEVNULL)


def peak_mb(pid: int) -> float:
    """Polled, since wait4's figure also covers the children, and whatever ran before the exec."""
    peak = 0.0
    while now := memory_mb(pid, "VmHWM"):
        peak = now
        time.sleep(0.005)
    return peak


def bench_sqlite() -> None:
    long_run = run(sqlite(300_000, repeats(10)), dfprof_record())
    heading(f"{long_run.cpu_s:.0f} s of sqlite3 at 1000 Hz")
    figure("CPU of dfprof's processes", 100 * long_run.profiler_cpu_s / long_run.cpu_s, "% of one", at_most=3)
    figure(
        "size of a sample, names included",
        PROFILE.stat().st_size / info()["samples"]["total"],
        "bytes",
        at_most=25,
    )

    heading("Peak resident memory on sqlite3")
    command = sqlite(300_000, 3).command
    with start([*dfprof_record(), *command]):
        ours_mb = peak_mb(await_collector())
    reap_collectors()
    figure("dfprof-collector", ours_mb, "MB", at_most=100)
    if installed("perf"):
        with start([*perf_record("-z", "--call-graph", "dwarf"), *command]) as perf:
            theirs_mb = peak_mb(perf.pid)
        figure("perf record, with DWARF", theirs_mb, "MB")
        figure("dfprof against perf", ours_mb / theirs_mb, "times", at_most=1)


def bench_replay() -> None:
    heading(f"{REPLAYED:,} samples of sqlite3, replayed")
    printed = measure([BUILD / "bench/replay", PROFILE, REPLAYED, *sqlite(300_000, 100).command]).stdout
    samples = info()["samples"]
    if samples["total"] < REPLAYED or samples["truncated"] > REPLAYED / 100:
        raise SystemExit(f"the replay did not do the whole work: {samples}")
    figure("on one core", REPLAYED / float(printed.split()[-1]), "a second", at_least=64_000)


def bench_overload() -> None:
    heading("A collector that cannot keep up (it is stopped four fifths of the time)")
    with start([*dfprof_record(), HOSTS / "loads", "spin", 2000]) as record:
        collector = await_collector()
        while record.poll() is None:
            time.sleep(0.1)
            os.kill(collector, signal.SIGSTOP)
            try:
                time.sleep(0.4)
            finally:
                os.kill(collector, signal.SIGCONT)
    reap_collectors()
    facts = info()
    samples, due = facts["samples"], (facts["cpu"]["user_ns"] + facts["cpu"]["system_ns"]) / 1e6
    figure("samples kept, of those due", 100 * samples["total"] / due, "%")
    figure(
        "samples kept or counted as lost", 100 * (samples["total"] + samples["lost"]) / due, "%", at_least=95
    )


if __name__ == "__main__":
    if installed("sqlite3"):
        bench_sqlite()
        bench_replay()
    bench_overload()
