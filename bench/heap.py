"""What sampling the heap costs a call of malloc, and how close its estimates come."""

import ctypes.util
import math
import os
import re
import statistics
from collections import Counter
from typing import Dict, List, Sequence

from harness import DFPROF, SCRATCH, Word, figure, heading, measure
from workloads import HOSTS, PROFILE, dfprof_record, installed, reap_collectors, repeats

JEMALLOC = ctypes.util.find_library("jemalloc")
HEAP = dfprof_record("--heap", "--sampler", "none")  # so that the CPU's samples are no part of the figure
BURSTS, PAIRS = 21, 400_000


def pair_ns(before: Sequence[Word], threads: int, pairs: int = PAIRS) -> float:
    output = measure([*before, HOSTS / "allocations", "pair", threads, BURSTS, pairs]).stdout
    reap_collectors()
    return float(re.findall(r"pair_ns (\S+)", output)[0])


def bench_pair(threads: int) -> None:
    heading(f"A malloc of 16 to 256 bytes and its free, on {threads} thread{'s' * (threads > 1)}")
    over_jemalloc: List[Word] = ["env", f"LD_PRELOAD={JEMALLOC}"]
    ways: Dict[str, Sequence[Word]] = {"glibc": [], "dfprof": HEAP}
    if JEMALLOC:
        ways |= {"jemalloc": over_jemalloc, "both": [*over_jemalloc, *HEAP],
                 "its own": [*over_jemalloc, "MALLOC_CONF=prof:true"]}
    runs = [{name: pair_ns(way, threads) for name, way in ways.items()} for _ in range(repeats(7))]

    def against(name: str, bare: str) -> float:
        return statistics.median(run[name] / run[bare] for run in runs)

    glibc_ns = statistics.median(run["glibc"] for run in runs)
    figure("glibc, bare", glibc_ns, "ns")
    figure("glibc with --heap", against("dfprof", "glibc"), "times", at_most=1.3)
    if installed("heaptrack"):
        figure("glibc with heaptrack",
               pair_ns(["heaptrack", "-o", SCRATCH / "heaptrack"], threads, PAIRS // 40) / glibc_ns, "times")
    if JEMALLOC:
        figure("jemalloc, bare", statistics.median(run["jemalloc"] for run in runs), "ns")
        figure("jemalloc with --heap", against("both", "jemalloc"), "times", at_most=1.3)
        figure("jemalloc with its own profiler", against("its own", "jemalloc"), "times")


def bench_accuracy(samples: int) -> None:
    heading(f"The error in the bytes that a site allocated, with {samples:,} samples")
    printed = measure([*HEAP, HOSTS / "allocations", "sites", samples]).stdout
    reap_collectors()
    truth = {name: int(size) for name, size in map(str.split, printed.splitlines())}
    estimates: Counter[str] = Counter()
    folded = measure([DFPROF, "export", PROFILE, "--format=folded", "--scopes", "--weight=allocated", "-o-"])
    for line in folded.stdout.splitlines():
        if match := re.fullmatch(r"scope:([^;]+);.*;counted\S* (\d+)", line):
            estimates[match[1]] += int(match[2])
    for kind, title in [("size", "blocks of 16 bytes to 96 MB"),
                        ("slow", "two sites that take turns of 2 MB"),
                        ("resonant", "two sites whose period is the distance"),
                        ("fine", "two sites that alternate block by block")]:
        errors = [100 * (estimates[name] / size - 1) for name, size in truth.items() if name.startswith(kind)]
        figure(f"{title}: worst of {len(errors)}", max(max(errors), -min(errors)), "%", at_most=10)
        figure("    root mean square", math.sqrt(statistics.mean(error**2 for error in errors)), "%")


if __name__ == "__main__":
    bench_pair(1)
    bench_pair(max(2, min(8, len(os.sched_getaffinity(0)))))
    bench_accuracy(100)
    bench_accuracy(400)
