"""A long capture at 1000 Hz, to show that the collector's memory stays flat: soak.py [MINUTES].

The host is light enough to run beside other work. It keeps making what could pile up: processes, threads,
scopes, tag values and stacks. Growth is counted from a sixth of the way in."""

import subprocess
import sys
import time

from harness import DFPROF, SCRATCH, figure, heading, measure
from workloads import HOSTS, PROFILE, await_collector, dfprof_record, info, memory_mb, reap_collectors, sqlite

READINGS = 30
ROUND = """until [ -e stop ]; do "$1" requests 1000; "$2" threads 10; (shift 2; "$@" >/dev/null); done"""


def main() -> None:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 30
    heading(f"{minutes:g} minutes at 1000 Hz: the collector's resident memory")
    command = [*dfprof_record(), "sh", "-c", ROUND, "sh", HOSTS / "marking", HOSTS / "loads",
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
    measure([DFPROF, "validate", PROFILE])
    facts = info()
    figure("samples", facts["samples"]["total"], "")
    figure("samples lost", facts["samples"]["lost"], "")
    figure("scopes", facts["scopes"]["total"], "")
    figure("scopes dropped", facts["scopes"]["dropped"], "")
    figure("the file, which is valid", PROFILE.stat().st_size / 1e6, "MB")


if __name__ == "__main__":
    main()
