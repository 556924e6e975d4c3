"""Leaving dfprof on: finding one minute in a day of files, and what a day costs at 100 Hz.
push.py has the cost of sending it to a store.

production.py [day | cost]"""

import json
import subprocess
import sys
import time
from typing import Sequence

from harness import BUILD, DFPROF, SCRATCH, Word, figure, heading, measure, median_cost
from workloads import HOSTS, sqlite

PIECES_A_DAY, PIECE_S = 1440, 60


def day() -> None:
    heading(f"One minute out of {PIECES_A_DAY:,} files of 6,000 samples and 600 scopes each")
    measure([BUILD / "bench/synthetic", "--samples", 6000, "--scopes", 600, "--stacks", 1000, "--pieces",
             PIECES_A_DAY, "-o", "day/x"])
    windows = {"--from and --to": ["--from", "14:02:10Z", "--to", "14:03:10Z"], "--last 1m": ["--last", "1m"]}
    for title, window in windows.items():
        figure(f"inspect {title}", median_cost([DFPROF, "inspect", "day", *window]).wall_s, "s", at_most=1)


def leave_on(name: str, command: Sequence[Word]) -> "subprocess.Popen[bytes]":
    words = [DFPROF, "record", "-q", "-o", f"{name}/x.dfprofile", "--rate", 100, "--rotate", PIECE_S,
             "--keep-slower-than", "100ms", "--", *command]
    return subprocess.Popen([str(word) for word in words], cwd=SCRATCH, stdout=subprocess.DEVNULL)


def scale_to_a_day(name: str, title: str) -> None:
    """From the second piece, as the first also pays for reading symbols."""
    piece = SCRATCH / name / "x.000002.dfprofile"
    facts = json.loads(measure([DFPROF, "info", piece, "--json"]).stdout)
    heading(title)
    cpu_ns = facts["cpu"]["user_ns"] + facts["cpu"]["system_ns"]
    figure("the program's CPU", cpu_ns / 1e9 / PIECE_S, "cores")
    figure("samples a minute", facts["samples"]["total"], "")
    figure("scopes a minute", facts["scopes"]["total"], "")
    figure("files", piece.stat().st_size * PIECES_A_DAY / 1e6, "MB a day")
    figure("the collector's CPU", facts["stats"]["collector_cpu_ns"] / 1e9 * PIECES_A_DAY, "s a day")


def cost() -> None:
    hosts = [leave_on("database", sqlite(400_000, rounds=300).command),
             leave_on("requests", [HOSTS / "marking", "requests", 1000 * 3 * PIECE_S])]
    time.sleep(2 * PIECE_S + 2)
    for host in hosts:
        host.terminate()
        host.wait()
    scale_to_a_day("database", "A day of SQLite, busy on one core")
    scale_to_a_day("requests", "A day of marked requests, one a millisecond")


if __name__ == "__main__":
    for part in day, cost:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
