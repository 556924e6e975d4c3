"""A long capture at 1000 Hz with markers, waits, the heap and rotation, to show that the collector's memory
stays flat: soak.py [MINUTES].

The host is light enough to run beside other work. It keeps making what could pile up: processes, threads,
scopes, tag values, stacks and blocks. Growth is counted from a sixth of the way in."""

import subprocess
import sys
import time

from harness import DFPROF, SCRATCH, figure, heading, measure
from workloads import HOSTS, PROFILE, await_collector, dfprof_record, info, memory_mb, reap_collectors, sqlite

READINGS = 30
PIECES = 6
ROUND = """"$3" contend 1000000000 & server=$!
    until [ -e stop ]; do "$1" requests 1000; "$2" threads 10; (shift 3; "$@" >/dev/null); done
    kill $server; wait"""


def main() -> None:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 30
    heading(f"{minutes:g} minutes at 1000 Hz: the collector's resident memory")
    command = [*dfprof_record("--waits", "--heap", "--rotate", f"{minutes * 60 / PIECES:.1f}s"),
               "sh", "-c", ROUND, "sh", HOSTS / "marking", HOSTS / "loads", HOSTS / "allocations",
               *sqlite(15_000).command]
    with subprocess.Popen([str(word) for word in command], cwd=SCRATCH):
        try:
            collector = await_collector()
            readings = []
            for number in range(1, READINGS + 1):
                time.sleep(minutes * 60 / READINGS)
                readings.append(memory_mb(collector, "VmRSS"))
                figure(f"after {minutes * number / READINGS:.3g} minutes", readings[-1], "MB")
        finally:
            (SCRATCH / "stop").touch()
    cpu_s = reap_collectors()
    settled = readings[READINGS // 6 - 1:]
    figure("growth, to the highest reading", 100 * (max(settled) / settled[0] - 1), "%", at_most=10)
    figure("the collector's CPU", 100 * cpu_s / (minutes * 60), "% of one")
    pieces = sorted(SCRATCH.glob(f"{PROFILE.stem}.*{PROFILE.suffix}"))
    for piece in pieces:
        measure([DFPROF, "validate", piece])
    facts = [info(piece) for piece in pieces]
    for name, group, field in [("samples", "samples", "total"), ("samples lost", "samples", "lost"),
                               ("scopes", "scopes", "total"), ("scopes dropped", "scopes", "dropped")]:
        figure(name, sum(each[group][field] for each in facts), "")
    live = measure([DFPROF, "export", pieces[-1], "--format", "folded", "--weight", "live", "-o", "-"]).stdout
    figure("live in the server at the end, which holds 33.6",
           sum(int(line.split()[-1]) for line in live.splitlines() if ";serve" in line) / 1e6, "MB",
           at_most=50)
    figure(f"the {len(pieces)} files, which are valid",
           sum(piece.stat().st_size for piece in pieces) / 1e6, "MB")


if __name__ == "__main__":
    main()
