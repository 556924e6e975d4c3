"""How long a capture takes to start and to end."""

import json
import os
import shutil
import statistics
import time
from pathlib import Path
from typing import List, Sequence

from harness import BUILD, SCRATCH, Word, figure, heading, measure
from workloads import installed, reap_collectors, repeats

NOBODY = 65534


def median_ms(command: Sequence[Word], count: int) -> float:
    """The pause lets the last run finish its exit, and is too short for perf events to go cold."""
    times = []
    for _ in range(count):
        times.append(1000 * measure(command).wall_s)
        reap_collectors()
        time.sleep(0.02)
    return statistics.median(times)


def cpu_ms(command: Sequence[Word], count: int) -> float:
    return statistics.median(1000 * (measure(command).cpu_s + reap_collectors()) for _ in range(count))


def bench_start(build: Path, folder: Path, user: List[Word]) -> None:
    record = [*user, build / "bin/dfprof", "record", "-q", "-o", folder / "x.dfprofile", "--", "true"]
    ours_ms = median_ms(record, repeats(21))
    around_ms = median_ms([*user, "true"], repeats(21)) - median_ms(["true"], repeats(21))
    figure("dfprof record -- true", ours_ms - around_ms, "ms")
    work_ms = cpu_ms(record, 11) - cpu_ms([*user, "true"], 11)
    figure("its CPU time, with the collector's", work_ms, "ms", at_most=20)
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


def main() -> None:
    heading(f"Starting and ending, as {'an unprivileged user' if os.geteuid() else 'root'}")
    bench_start(BUILD, SCRATCH, [])
    if os.geteuid() == 0:
        bench_start_unprivileged()


if __name__ == "__main__":
    main()
