"""What markers cost their host, and how many a collector takes."""

import json
import os
import signal
import statistics
import subprocess
from typing import Dict, Mapping, Optional, Sequence

from harness import Word, figure, heading, measure
from workloads import HOSTS, PROFILE, await_collector, info, reap_collectors, repeats

RATE_SECONDS = 2


def marking(mode: str, *arguments: Word) -> Dict[str, float]:
    result = dict(json.loads(measure([HOSTS / "marking", mode, PROFILE, *arguments]).stdout))
    return {**result, "collector_cpu_s": reap_collectors()}


def mark(prefix: Sequence[Word], scopes: int, summed: bool = False,
         env: Optional[Mapping[str, str]] = None) -> float:
    """Gives a scope's nanoseconds. For `summed` the collector is stopped and the ring filled first."""
    command = [*prefix, HOSTS / "marking", "count-summed" if summed else "count", PROFILE, scopes]
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, **(env or {})}) as host:
        assert host.stdin and host.stdout
        host.stdout.readline()
        stopped = [await_collector()] if summed else []
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        host.stdin.close()
        line = host.stdout.readline()
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
    reap_collectors()
    about = info()
    if host.returncode or about["scopes"]["dropped"] or (about["stats"]["summed_scopes"] >= scopes) != summed:
        raise SystemExit(f"the scopes did not take the path that was wanted: {about['scopes']}")
    return float(line)


def bench_pair() -> None:
    heading("A begin and its end")
    runs = [marking("pair") for _ in range(repeats(3))]
    if info()["stats"]["summed_scopes"]:
        print("  some scopes were summed, which costs more: the machine is busy")
    figure("two bare rdtsc reads", statistics.median(run["counter_ns"] for run in runs), "ns")
    figure("capturing", statistics.median(run["capturing_ns"] for run in runs), "ns", at_most=60)
    figure("capturing, against the two reads",
           statistics.median(run["capturing_ns"] / run["counter_ns"] for run in runs), "times", at_most=1.25)
    figure("summed, once the ring is nearly full", mark([], 2_000_000, summed=True), "ns")
    figure("not capturing", statistics.median(run["idle_ns"] for run in runs), "ns", at_most=2)


def bench_rate(rate: int, in_detail: bool) -> None:
    heading(f"{rate:,} scopes a second for {repeats(RATE_SECONDS)} s, sampled at 1000 Hz")
    run = marking("rate", rate, repeats(RATE_SECONDS))
    about = info()
    scopes, samples, summed = about["scopes"], about["samples"], about["stats"]["summed_scopes"]
    if scopes["total"] + scopes["dropped"] != run["scopes"]:
        raise SystemExit(f"the host made {run['scopes']} scopes, and the profile has {scopes}")
    figure("made", run["scopes"] / run["seconds"], "a second", at_least=rate)
    figure("counted", 100 * scopes["total"] / run["scopes"], "%", at_least=100)
    figure("summed, without their detail", 100 * summed / scopes["total"], "%",
           at_most=0 if in_detail else None)
    figure("samples that are ambiguous", 100 * samples["ambiguous"] / samples["total"], "%")
    figure("the host's CPU, of which it wants all",
           (about["cpu"]["user_ns"] + about["cpu"]["system_ns"]) / 1e7 / run["seconds"], "% core")
    detailed = scopes["total"] - summed
    figure("the collector's CPU", 100 * run["collector_cpu_s"] / run["seconds"], "% core")
    if in_detail:
        figure("the collector's CPU, a scope", 1e9 * run["collector_cpu_s"] / detailed, "ns")
        figure("the file, a scope", PROFILE.stat().st_size / detailed, "bytes")
    figure("df_stop", run["stop_ms"], "ms")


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
