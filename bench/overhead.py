"""What each profiler costs its host, and what it spends itself, on seven workloads.

Every round runs each profiler once on a workload, in a new order, so that drift falls on all alike. A
slowdown is a run's time against the median of the runs with no profiler."""

import ctypes.util
import os
import random
import re
import statistics
from typing import Callable, Dict, List

from harness import DFPROF, Word, figure, heading, measure, spread
from workloads import (
    HOSTS,
    PROFILE,
    Run,
    Workload,
    dfprof_record,
    gxx,
    info,
    installed,
    perf_record,
    perf_report,
    python,
    redis,
    repeats,
    run,
    sqlite,
    zstd,
)

NONE, FLOOR, SLOW, OURS = "no profiler", "bare perf timer (the floor)", "dfprof, 100 Hz", "dfprof, 1000 Hz"
DWARF, GPERFTOOLS = "perf, DWARF, 8 KB", "gperftools"

WORKLOADS: Dict[str, Callable[[], Workload]] = {
    "sqlite3": lambda: sqlite(150_000),
    "zstd": zstd,
    "python3": python,
    "g++": gxx,
    "redis-server": redis,
    "ping-pong": lambda: Workload([HOSTS / "loads", "ping-pong", 100_000]),
    "1,000 short threads": lambda: Workload([HOSTS / "loads", "threads", 1000]),
}


def find_profilers() -> Dict[str, Callable[[Workload], Run]]:
    profilers: Dict[str, Callable[[Workload], Run]] = {
        NONE: run,
        FLOOR: lambda workload: run(workload, [HOSTS / "floor"]),
        SLOW: lambda workload: run(workload, dfprof_record("--rate", 100)),
        OURS: lambda workload: run(workload, dfprof_record()),
    }
    if installed("perf"):
        profilers["perf, frame pointers"] = lambda workload: run(workload, perf_record("-g"))
        profilers[DWARF] = lambda workload: run(workload, perf_record("-z", "--call-graph", "dwarf"))
        profilers["perf, DWARF, 32 KB"] = lambda workload: run(
            workload, perf_record("-z", "--call-graph", "dwarf,32768")
        )
    if library := ctypes.util.find_library("profiler"):
        inside: List[Word] = [
            "env",
            f"LD_PRELOAD={library}",
            "CPUPROFILE=run.prof",
            "CPUPROFILE_FREQUENCY=1000",
        ]
        profilers[GPERFTOOLS] = lambda workload: run(workload, inside=inside)
    return profilers


PROFILERS = find_profilers()


class Trial:
    """All the runs of one workload."""

    def __init__(self, workload: Workload, rounds: int) -> None:
        self.runs: Dict[str, List[Run]] = {name: [] for name in PROFILERS}
        self.reading_cpu_s: Dict[str, float] = {}
        run(workload)  # fills the caches
        for number in range(rounds):
            for name in random.Random(number).sample([NONE, *PROFILERS], len(PROFILERS) + 1):
                self.runs[name].append(PROFILERS[name](workload))
                if number == 0:
                    self.read_profile(name)

    def read_profile(self, name: str) -> None:
        if name == OURS:
            self.facts = info()
            self.reading_cpu_s[name] = measure([DFPROF, "top", PROFILE]).cpu_s
        elif name == DWARF:
            self.reading_cpu_s[name] = measure(perf_report("--no-inline")).cpu_s

    def slowdowns(self, name: str) -> List[float]:
        base_s = statistics.median(each.wall_s for each in self.runs[NONE])
        return [100 * (each.wall_s / base_s - 1) for each in self.runs[name]]

    def cpu_to_top_list_s(self, name: str) -> float:
        return statistics.median(each.profiler_cpu_s for each in self.runs[name]) + self.reading_cpu_s[name]


def gperftools_hz(runs: List[Run]) -> float:
    interrupts = sum(
        int(count) for each in runs for count in re.findall(r"interrupts\S* = (\d+)", each.stderr)
    )
    return interrupts / sum(each.cpu_s for each in runs)


def print_trial(name: str, trial: Trial) -> None:
    heading(f"{name}, {statistics.median(each.wall_s for each in trial.runs[NONE]):.2f} s a run")
    print(f"  {'':<30} {'slowdown, % (quartiles)':<26} CPU of its own processes")
    for profiler, runs in trial.runs.items():
        own = f"{1000 * statistics.median(each.profiler_cpu_s for each in runs):.0f} ms"
        if profiler == GPERFTOOLS:
            own = f"none; it reached {gperftools_hz(runs):.0f} Hz"
        elif profiler in (NONE, FLOOR):
            own = ""
        print(f"  {profiler:<30} {spread(trial.slowdowns(profiler)):<26} {own}")
    cpu, samples = trial.facts["cpu"], trial.facts["samples"]
    figure(
        "dfprof: CPU time that got samples",
        100 * (1 - cpu["unsampled_ns"] / (cpu["user_ns"] + cpu["system_ns"])),
        "%",
    )
    figure("dfprof: samples lost", samples["lost"], "")
    if DWARF in PROFILERS:
        figure(
            "dfprof: CPU up to a top list, against perf's with DWARF",
            trial.cpu_to_top_list_s(OURS) / trial.cpu_to_top_list_s(DWARF),
            "times",
            at_most=0.2,
        )


def print_verdicts(slowdown: Callable[[str], float]) -> None:
    figure("1000 Hz, above the floor", slowdown(OURS) - slowdown(FLOOR), "points", at_most=1)
    figure("100 Hz", slowdown(SLOW), "%", at_most=0.5)
    if DWARF in PROFILERS:
        figure("1000 Hz, above perf with DWARF", slowdown(OURS) - slowdown(DWARF), "points", at_most=2)


def bench_lost_time() -> None:
    """Far steadier than a workload's time, but blind to what a sample does to the caches."""
    trial = Trial(Workload([HOSTS / "loads", "spin", 200]), repeats(3))
    lost = {name: [100 * float(each.stdout) for each in runs] for name, runs in trial.runs.items()}
    heading("Time that interruptions take from a spinning thread, % (quartiles)")
    for name, shares in lost.items():
        print(f"  {name:<30} {spread(shares)}")
    print_verdicts(lambda name: statistics.median(lost[name]) - statistics.median(lost[NONE]))


def main() -> None:
    trials = []
    for name, make in WORKLOADS.items():
        workload = make()
        if name in os.environ.get("WORKLOADS", name) and installed(workload.command[0]):
            trials.append(Trial(workload, repeats(5)))
            print_trial(name, trials[-1])
    heading("All workloads together: the median slowdown")
    print_verdicts(lambda name: statistics.median(each for trial in trials for each in trial.slowdowns(name)))
    bench_lost_time()


if __name__ == "__main__":
    main()
