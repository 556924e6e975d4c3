"""The collector's CPU and memory, the most samples that it can take, and what happens beyond that."""

import os
import shutil
import signal
import statistics
import subprocess
import time
from typing import Sequence, Tuple

from harness import BUILD, CACHE, SCRATCH, Word, figure, heading, measure
from workloads import (
    HOSTS,
    PROFILE,
    Workload,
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


def peaks_mb(pid: int) -> Tuple[float, float]:
    """In all, and without the pages of files, which the host and other programs share. They are polled, since
    wait4's figure also covers the children, and whatever ran before the exec."""
    peak = own = 0.0
    while now := memory_mb(pid, "VmHWM"):
        peak, own = now, max(own, memory_mb(pid, "RssAnon"))
        time.sleep(0.005)
    return peak, own


def collector_cpu_ms(workload: Workload) -> float:
    with start([*dfprof_record(), *workload.command]):
        pass
    return 1000 * reap_collectors()


def bench_fixed_work() -> None:
    heading("The collector's CPU time on a short run (sqlite3, about 100 samples)")
    cold = []
    for _ in range(repeats(3)):
        shutil.rmtree(CACHE, ignore_errors=True)
        cold.append(collector_cpu_ms(sqlite(30_000)))
    figure("with a cold cache", statistics.median(cold), "ms")
    warm = [collector_cpu_ms(sqlite(30_000)) for _ in range(repeats(7))]
    figure("with a warm cache", statistics.median(warm), "ms", at_most=20)


def bench_sqlite() -> None:
    long_run = run(sqlite(300_000, repeats(10)), dfprof_record())
    heading(f"{long_run.cpu_s:.0f} s of sqlite3 at 1000 Hz")
    share = 100 * long_run.profiler_cpu_s / long_run.cpu_s
    figure("CPU of dfprof's processes", share, "% of one", at_most=1.5)
    figure(
        "size of a sample, names included",
        PROFILE.stat().st_size / info()["samples"]["total"],
        "bytes",
        at_most=25,
    )


def bench_memory() -> None:
    heading("Peak resident memory on sqlite3")
    command = sqlite(300_000, 3).command
    shutil.rmtree(CACHE, ignore_errors=True)
    for cache, target_mb in (("cold", None), ("warm", 10)):
        with start([*dfprof_record(), *command]):
            ours_mb, our_own_mb = peaks_mb(await_collector())
        reap_collectors()
        figure(f"dfprof-collector, with a {cache} cache", ours_mb, "MB", at_most=target_mb)
    figure("the same, without the pages of files", our_own_mb, "MB")
    with start([*dfprof_record(), "sleep", "0.3"]):
        figure("a collector that gets no samples", peaks_mb(await_collector())[0], "MB")
    reap_collectors()
    if installed("perf"):
        with start([*perf_record("-z", "--call-graph", "dwarf"), *command]) as perf:
            theirs_mb, their_own_mb = peaks_mb(perf.pid)
        figure("perf record, with DWARF", theirs_mb, "MB")
        figure("the same, without the pages of files", their_own_mb, "MB")
        figure("dfprof with a warm cache, against perf", ours_mb / theirs_mb, "times", at_most=0.5)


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
        bench_fixed_work()
        bench_sqlite()
        bench_memory()
        bench_replay()
    bench_overload()
