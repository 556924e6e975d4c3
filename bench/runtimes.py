"""How many stacks are whole and named in a stripped Go program, in node and in a JVM."""

import re
from pathlib import Path
from typing import Sequence

from harness import DFPROF, ROOT, SCRATCH, Word, figure, heading, measure
from workloads import PROFILE, dfprof_record, installed

SOURCES = ROOT / "bench/runtimes"
FAULTY_FRAME = re.compile(r"\[truncated\]|\[anonymous code\]|\[unknown\]|\+0x[0-9a-f]+[; ]")
JVM_FLAGS = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]


def show(name: str, command: Sequence[Word]) -> None:
    """A stack counts only if it reaches its root and every one of its frames has a name."""
    pid = measure([*dfprof_record(), "sh", "-c", 'echo $$; exec "$@"', "sh", *command]).stdout.split()[0]
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    stacks = measure([DFPROF, "export", PROFILE, "--format", "folded"]).stdout.splitlines()
    total = sum(int(stack.split()[-1]) for stack in stacks)
    faulty = sum(int(stack.split()[-1]) for stack in stacks if FAULTY_FRAME.search(stack))
    figure(f"{name}, of {total:,} samples", 100 - 100 * faulty / total, "%", at_least=99)


def main() -> None:
    heading("Stacks that are whole and named")
    if installed("go"):
        measure(["go", "build", "-ldflags=-s -w", SOURCES / "service.go"], {"GOCACHE": str(SCRATCH / "go")})
        show("Go, stripped", ["./service"])
    if installed("node"):
        for flag in "--perf-basic-prof", "--perf-prof":
            show(f"node {flag}", ["node", flag, "--interpreted-frames-native-stack", SOURCES / "service.js"])
    if installed("java", "javac"):
        measure(["javac", "-d", SCRATCH, SOURCES / "Service.java"])
        show("a JVM with the advised flags", ["java", *JVM_FLAGS, "Service"])


if __name__ == "__main__":
    main()
