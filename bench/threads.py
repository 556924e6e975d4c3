"""Hosts with many threads: what one costs to create on many CPUs, and the samples lost beside busy ones."""

import os
import shutil
import statistics
import sys
from pathlib import Path
from typing import Dict, List, Optional, Sequence

from harness import BUILD, ROOT, SCRATCH, Word, figure, heading, measure
from workloads import info, reap_collectors, repeats

NOBODY = 65534

# A copy of the build, since the checkout may be out of an unprivileged user's reach.
PUBLIC = SCRATCH / "public"
CROWD, PROFILE, CACHE = PUBLIC / "bench/hosts/crowd", PUBLIC / "x.dfprofile", PUBLIC / "cache"
AS_NOBODY: List[Word] = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def record(options: Sequence[Word], scene: Sequence[Word], env: Optional[Dict[str, str]] = None) -> str:
    user = [] if os.geteuid() else AS_NOBODY
    command = [*user, PUBLIC / "bin/dfprof", "record", "-q", "-o", PROFILE, *options, "--", CROWD, *scene]
    printed = measure(command, {"DFPROF_CACHE": str(CACHE), **(env or {})}).stdout
    reap_collectors()
    return printed


def collector_with_many_cpus() -> Path:
    library, wrapper = PUBLIC / "many_cpus.so", PUBLIC / "collector"
    measure([os.environ.get("CC", "cc"), "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
             ROOT / "tests/hosts/capture/many_cpus.c", "-ldl"])
    wrapper.write_text(f"""#!{sys.executable} -S
import os, sys
os.execve("{PUBLIC}/libexec/dfprof-collector", sys.argv, {{**os.environ, "LD_PRELOAD": "{library}"}})""")
    wrapper.chmod(0o755)
    return wrapper


def bench_creation() -> None:
    heading("Creating and joining a thread, unprivileged, after a second of doing so")
    scene: List[Word] = ["create", 2000, 1000]
    many_cpus = {"DFPROF_COLLECTOR": str(collector_with_many_cpus())}
    figure("with no profiler", float(measure([CROWD, *scene]).stdout), "µs")
    figure(f"on this machine's {os.cpu_count()} CPUs", float(record([], scene)), "µs")
    inheriting = record(["--rings", "cpu"], scene, many_cpus)
    figure("with the events of 128 CPUs and --rings cpu", float(inheriting), "µs")
    figure("with the events of 128 CPUs", float(record([], scene, many_cpus)), "µs", at_most=100)


def lost_percent(crowd: str, is_cold: bool) -> float:
    if is_cold:
        shutil.rmtree(CACHE, ignore_errors=True)
    record([], [crowd, 64, 2000])
    samples = info(PROFILE)["samples"]
    return float(100 * samples["lost"] / (samples["lost"] + samples["total"]))


def bench_losses() -> None:
    heading("Samples lost beside 64 busy threads, without CAP_SYS_NICE: the mean of runs of 2 s")
    for name, crowd, is_cold in (("in one session", "threads", True),
                                 ("each in a session of its own, with a cold cache", "sessions", True),
                                 ("the same with a warm cache", "sessions", False)):
        figure(name, statistics.mean(lost_percent(crowd, is_cold) for _ in range(repeats(3))), "%", at_most=1)


def main() -> None:
    for folder in ("bin", "lib", "libexec", "bench/hosts"):
        shutil.copytree(BUILD / folder, PUBLIC / folder, symlinks=True)
    if os.geteuid() == 0:
        SCRATCH.chmod(0o711)
        os.chown(PUBLIC, NOBODY, NOBODY)
    bench_creation()
    bench_losses()


if __name__ == "__main__":
    main()
