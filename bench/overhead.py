"""What each profiler costs its host in the steady state, by the method of turns.py. It also draws cost.svg.

WORKLOADS and PROFILERS choose some by name, with commas between. A workload gets 30 rounds, times REPEATS."""

import ctypes.util
import os
import random
import statistics
import subprocess
from dataclasses import astuple
from operator import attrgetter
from typing import Callable, Dict, List, Mapping, Optional, TypeVar

from harness import BUILD, DFPROF, SCRATCH, Word, heading
from turns import Estimate, Job, Profiler, Times, difference, estimate, run_round
from workloads import HOSTS, gxx, installed, perf_record, repeats, sqlite, zstd

NONE, AGAIN, KNOWN = "no profiler", "no profiler again", "a known 1 %"
FLOOR, SLOW, OURS, PERF, GPERFTOOLS = "bare timer", "dfprof 100 Hz", "dfprof", "perf DWARF", "gperftools"
COPY, HEAP, WAITS = "stack copies", "dfprof --heap", "dfprof --waits"

# As a profiler, the one that it is held against, the target in percent, and the workloads that it is set for.
PROGRAMS = ("sqlite3", "python3", "g++", "zstd", "redis")
TARGETS = [
    (OURS, FLOOR, 0.5, PROGRAMS),
    (OURS, COPY, None, PROGRAMS),
    (OURS, PERF, 0, PROGRAMS),
    (SLOW, NONE, 0.5, PROGRAMS),
    (HEAP, OURS, 3, ("sqlite3", "python3", "g++")),
    (WAITS, OURS, 5, ("sqlite3", "redis")),
]

PLOTTED = PROGRAMS[:-1]  # the wall time of redis is mostly its client's, and too noisy

PYTHON = "import json\nfor _ in range(50): json.loads(json.dumps(sorted(map(str, range(30000)))))"
REDIS_CLIENT = """until redis-cli -s socket ping 2>/dev/null; do sleep 0.01; done
    redis-benchmark -s socket -q -c 50 -n 20000 -t set,get; redis-cli -s socket shutdown nosave"""


def in_scratch(command: List[Word], *inputs: str) -> List[Word]:
    return [SCRATCH / str(word) if word in inputs else word for word in command]


JOBS: Dict[str, Callable[[], Job]] = {
    "sqlite3": lambda: Job(sqlite(100_000).command),
    "python3": lambda: Job(["/usr/bin/python3", "-c", PYTHON]),
    "g++": lambda: Job(in_scratch([*gxx().command], "words.cc")),
    "zstd": lambda: Job(in_scratch([*zstd().command], "rows.txt"), one_cpu=False),
    "redis": lambda: Job(["redis-server", "--port", 0, "--unixsocket", "socket", "--save", ""],
                         client=["sh", "-c", REDIS_CLIENT]),
    "ping-pong": lambda: Job([HOSTS / "loads", "ping-pong", 60_000]),
}

Row = TypeVar("Row")


def chosen(variable: str, table: Mapping[str, Row], *always: str) -> Dict[str, Row]:
    names = [*always, *os.environ.get(variable, ",".join(table)).split(",")]
    return {name: row for name, row in table.items() if name in names}


def dfprof(*options: Word) -> Profiler:
    """Python's frames have a benchmark of their own, and none of these peers reads them."""
    return Profiler([DFPROF, "record", "-q", "-o", "x.dfprofile", "--no-interpreter-frames", *options, "--"])


def profilers_for(workload: str, job_s: float) -> Dict[str, Profiler]:
    table = {
        NONE: Profiler(),
        AGAIN: Profiler(),
        KNOWN: Profiler(added_s=job_s / 100),
        FLOOR: Profiler([HOSTS / "floor"]),
        COPY: Profiler([HOSTS / "floor", "--copy"]),
        SLOW: dfprof("--rate", 100),
        OURS: dfprof(),
    }
    if installed("perf"):
        table[PERF] = Profiler(perf_record("-o", "perf.data", "-z", "--call-graph", "dwarf,32768"))
    if library := ctypes.util.find_library("profiler"):
        table[GPERFTOOLS] = Profiler(
            inside=["env", f"LD_PRELOAD={library}", "CPUPROFILE=x.prof", "CPUPROFILE_FREQUENCY=1000"]
        )
    for name, _, _, workloads in TARGETS:
        if name in (HEAP, WAITS) and workload in workloads:
            table[name] = dfprof(name.split()[1])
    return chosen("PROFILERS", table, NONE)


def verdict(figure: Estimate, at_most: Optional[float]) -> str:
    if at_most is None:
        return ""
    word = "met" if figure.high <= at_most else "MISSED" if figure.low > at_most else "within the interval"
    return f"at most {at_most:g}: {word}"


def print_row(rounds: List[Dict[str, Times]], name: str, against: str, at_most: Optional[float]) -> Estimate:
    wall = estimate(difference(rounds, attrgetter("wall_s"), name, against))
    cpu = estimate(difference(rounds, attrgetter("cpu_s"), name, against))
    title = name if against == NONE else f"{name}, above {against}"
    print(f"  {title:<34} {wall!s:<25} {cpu!s:<25} {verdict(wall, at_most)}".rstrip(), flush=True)
    return wall


def bench_workload(workload: str, job: Job) -> Dict[str, Estimate]:
    order = random.Random(workload)
    job_s = statistics.median(run_round(job, {NONE: Profiler()}, order)[NONE].wall_s for _ in range(3))
    profilers = profilers_for(workload, job_s)
    rounds = [run_round(job, profilers, order) for _ in range(repeats(30))]

    heading(f"{workload}, {job_s:.2f} s a run: the slowdown in percent, with its 95 % interval")
    print(f"  {'':<34} {'wall time':<25} CPU time")
    slowdowns = {name: print_row(rounds, name, NONE, None) for name in profilers if name != NONE}
    for name, against, at_most, workloads in TARGETS:
        if workload in workloads and name in profilers and against in profilers:
            print_row(rounds, name, against, at_most)
    return slowdowns


def draw(slowdowns: Mapping[str, Mapping[str, Estimate]]) -> None:
    shown = [SLOW, FLOOR, OURS, PERF, GPERFTOOLS]
    rows = [" ".join([f'"{workload}"', *(str(number) for name in shown for number in astuple(row[name]))])
            for workload, row in slowdowns.items() if workload in PLOTTED and row.keys() >= set(shown)]
    if not rows or not installed("gnuplot"):
        return
    colours = ["#9ecae1", "#bdbdbd", "#2171b5", "#e6550d", "#74c476"]
    bars = ", ".join(
        f"$rows using {2 + 3 * n}:{3 + 3 * n}:{4 + 3 * n}:xtic(1) title '{name}' lc '{colours[n]}'"
        for n, name in enumerate(shown)
    )
    script = ["$rows << END", *rows, "END",
              "set terminal svg size 760,360 font 'sans,13' background 'white' noenhanced",
              f"set output '{BUILD / 'bench/cost.svg'}'",
              "set title 'The slowdown of the host, at 1000 Hz unless stated, with 95 % intervals'",
              "set ylabel 'percent'",
              "set style data histogram; set style histogram errorbars gap 1 lw 1",
              "set style fill solid border -1",
              "set key below; set grid ytics; set border 3; set tics nomirror", f"plot {bars}"]
    subprocess.run(["gnuplot"], input="\n".join(script), text=True, check=True)
    print(f"\nThe plot is {BUILD / 'bench/cost.svg'}")


def main() -> None:
    jobs = {workload: make() for workload, make in chosen("WORKLOADS", JOBS).items()}
    draw({name: bench_workload(name, job) for name, job in jobs.items() if installed(job.command[0])})


if __name__ == "__main__":
    main()
