"""What markers cost their host, and how many a collector takes."""

import json
import statistics
from typing import Dict

from harness import Word, figure, heading, measure
from workloads import HOSTS, PROFILE, info, reap_collectors, repeats

RATE_SECONDS = 2


def marking(mode: str, *arguments: Word) -> Dict[str, float]:
    result = dict(json.loads(measure([HOSTS / "marking", mode, PROFILE, *arguments]).stdout))
    return {**result, "collector_cpu_s": reap_collectors()}


def bench_pair() -> None:
    heading("A begin and its end")
    runs = [marking("pair") for _ in range(repeats(3))]
    if info()["stats"]["summed_scopes"]:
        print("  some scopes were summed, which costs more: the machine is busy")
    figure("two bare rdtsc reads", statistics.median(run["counter_ns"] for run in runs), "ns")
    figure("capturing", statistics.median(run["capturing_ns"] for run in runs), "ns", at_most=60)
    figure("capturing, against the two reads",
           statistics.median(run["capturing_ns"] / run["counter_ns"] for run in runs), "times", at_most=1.25)
    figure("not capturing", statistics.median(run["idle_ns"] for run in runs), "ns", at_most=2)


def bench_rate(rate: int, in_detail: bool) -> None:
    heading(f"{rate:,} scopes a second for {repeats(RATE_SECONDS)} s, sampled at 1000 Hz")
    run = marking("rate", rate, repeats(RATE_SECONDS))
    about = info()
    scopes, samples, summed = about["scopes"], about["samples"], about["stats"]["summed_scopes"]
    if scopes["total"] + scopes["dropped"] != run["scopes"]:
        raise SystemExit(f"the host made {run['scopes']} scopes, and the profile has {scopes}")
    figure("counted", scopes["total"] / run["seconds"], "a second", at_least=rate)
    figure("dropped", scopes["dropped"], "", at_most=0)
    figure("summed, without their detail", 100 * summed / scopes["total"], "%", at_most=0 if in_detail else None)
    figure("samples that are ambiguous", 100 * samples["ambiguous"] / samples["total"], "%")
    figure("the collector's CPU, a scope in detail", 1e9 * run["collector_cpu_s"] / (scopes["total"] - summed), "ns")
    figure("df_stop", run["stop_ms"], "ms")
    figure("the file, a scope in detail", PROFILE.stat().st_size / (scopes["total"] - summed), "bytes")


def bench_memory() -> None:
    heading("The host's resident memory")
    run = marking("memory")
    figure("added by df_start", run["start_kb"] / 1024, "MB", at_most=1)
    figure("added by a thread that has gone round its ring", run["thread_kb"] / 1024, "MB", at_most=1)


if __name__ == "__main__":
    bench_pair()
    bench_rate(1_000_000, True)
    bench_rate(5_000_000, False)
    bench_rate(10_000_000, False)
    bench_memory()
