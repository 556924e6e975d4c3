"""What it costs to get from a run to a named top list, beside perf with DWARF stacks and inlined frames."""

import json
import shutil
import time
from dataclasses import dataclass
from typing import Sequence

from harness import DFPROF, SCRATCH, Word, figure, heading, measure

SOURCE = """#include <regex>
bool matches(const char *text, const char *pattern) { return std::regex_match(text, std::regex(pattern)); }
"""
SCRIPT = """function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
for (let round = 0; round < 30; round++) {
    const rows = Array.from({length: 20000}, (_, i) => ({key: "x" + i, value: Math.random()}));
    JSON.parse(JSON.stringify(rows.sort((a, b) => a.value - b.value))).push(fib(29));
}"""
# Runs a command, then prints the time and the CPU that it took.
WRAPPER = ["bash", "-c", 'TIMEFORMAT="%U %S"; { time "$@" >/dev/null 2>&1; } 2>&1; echo $EPOCHREALTIME',
           "bash"]
PERF_RECORD = ["perf", "record", "--no-bpf-event", "--no-buildid-cache", "-F", "1000", "-z", "--call-graph",
               "dwarf", "--user-callchains"]
# With inlined frames perf can take minutes, so its time is cut off and the ratio is a lower bound.
PERF_PATIENCE_S = 8


@dataclass
class Recording:
    wait_s: float  # from the host's exit to the recorder's
    cpu_s: float  # less the host's


def record(recorder: Sequence[Word], command: Sequence[Word]) -> Recording:
    cost = measure([*recorder, "--", *WRAPPER, *command], {"LC_ALL": "C"})
    recorded_at = time.time()
    user_s, system_s, exited_at = map(float, cost.stdout.split())
    return Recording(recorded_at - exited_at, cost.cpu_s - user_s - system_s)


def compare(command: Sequence[str]) -> None:
    name = command[0]
    ours = record([DFPROF, "record", "-o", "x.dfprofile"], command)
    top = measure([DFPROF, "top", "x.dfprofile"])
    info = json.loads(measure([DFPROF, "info", "x.dfprofile", "--json"]).stdout)
    collector_s = info["cpu"]["collector_ns"] / 1e9
    figure(f"{name}: stacks that reach the root",
           100 - 100 * info["samples"]["truncated"] / info["samples"]["total"], "%", at_least=99)
    figure(f"{name}: from the host's exit to the named file", ours.wait_s * 1e3, "ms")
    figure(f"{name}: the collector's CPU", collector_s * 1e3, "ms")
    if not shutil.which("perf"):
        return

    theirs = record(PERF_RECORD, command)
    plain = measure(["perf", "report", "--stdio", "--no-inline"])
    inlined = measure(["sh", "-c", f"timeout -s KILL {PERF_PATIENCE_S} perf report --stdio --inline; true"])
    figure(f"{name}: exit to top list, as fast as perf with inlines",
           (theirs.wait_s + inlined.wall_s) / (ours.wait_s + top.wall_s), "times", at_least=10)
    figure(f"{name}: CPU, of perf's record and report without inlines",
           100 * (ours.cpu_s + collector_s + top.cpu_s) / (theirs.cpu_s + plain.cpu_s), "%", at_most=20)


def main() -> None:
    heading("Stacks and names, at 1000 Hz")
    (SCRATCH / "match.cc").write_text(SOURCE)
    for command in (["g++", "-O2", "-S", "match.cc"], ["node", "-e", SCRIPT]):
        if shutil.which(command[0]):
            compare(command)


if __name__ == "__main__":
    main()
