"""Operations from outside: their accuracy, their cost, and attaching to many processes."""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, List, Sequence

from harness import BUILD, DFPROF, SCRATCH, Word, figure, heading, measure
from workloads import installed, repeats

HOST = BUILD / "bench/hosts/probed"
PROFILE = SCRATCH / "probes.dfprofile"
QUERY = "query=usdt:postgresql:query__start..usdt:postgresql:query__done"
MECHANISMS = ["breakpoints"] + (["uprobes"] if os.geteuid() == 0 else [])
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def recording(mechanism: str, *options: Word) -> List[Word]:
    return [DFPROF, "record", "-q", "-o", PROFILE, "--probe-with", mechanism, "--probe-limit", 100, *options]


def first_scope() -> Any:
    exported = measure([DFPROF, "export", PROFILE, "--format", "semantic", "-o", "-"]).stdout
    return json.loads(exported)["scopes"][0]


def bench_accuracy() -> None:
    heading("500 calls of 1 ms")
    for mechanism in MECHANISMS:
        output = measure(recording(mechanism, "--operation", "work", "--", HOST, 500, 1000)).stdout
        scope = first_scope()
        error = abs(scope["total_ns"] / int(output.split()[1]) - 1)
        figure(f"{mechanism}: calls counted", scope["calls"], "", at_least=500)
        figure(f"{mechanism}: off the host's own clock by", 100 * error, "%", at_most=3)


def call_us(command: Sequence[Word]) -> float:
    outputs = (measure(command).stdout for _ in range(repeats(5)))
    return statistics.median(int(re.findall(r"^(\d+) \d+$", output, re.M)[0]) / 1000 for output in outputs)


def bench_hits() -> None:
    heading("The host's CPU time for a call, which is two hits")
    counting_us, bare_us = (call_us([HOST, 10000, 0, kind]) for kind in ("count", "record"))
    ours_us = {mechanism: call_us(recording(mechanism, "--operation", "work", "--", HOST, 10000, 0))
               for mechanism in MECHANISMS}
    figure("two breakpoints that only count", counting_us, "us")
    figure("two bare breakpoints, which record only the time", bare_us, "us")
    for mechanism in MECHANISMS:
        figure(f"dfprof, with {mechanism}", ours_us[mechanism], "us")
    figure("dfprof's breakpoints against bare ones", ours_us["breakpoints"] / bare_us, "times", at_most=1.3)
    if os.geteuid() == 0 and installed("bpftrace"):
        script = (f"uprobe:{HOST}:work {{ @began[tid] = nsecs; }} uretprobe:{HOST}:work /@began[tid]/ "
                  "{ @ns = hist(nsecs - @began[tid]); delete(@began[tid]); }")
        theirs_us = call_us(["bpftrace", "-e", script, "-c", f"{HOST} 10000 0"])
        figure("bpftrace, keeping a histogram", theirs_us, "us")
        figure("dfprof's uprobes against bpftrace", ours_us["uprobes"] / theirs_us, "times", at_most=1)


def start_attached(command: Sequence[Word]) -> "subprocess.Popen[bytes]":
    """Returns when the profile has been started, which is after the probes are set."""
    PROFILE.unlink(missing_ok=True)
    process = subprocess.Popen([str(word) for word in command])
    while not (PROFILE.exists() and PROFILE.stat().st_size):
        if process.poll() is not None:
            sys.exit(f"{command} failed")
        time.sleep(0.002)
    return process


def stop(process: "subprocess.Popen[bytes]") -> None:
    process.send_signal(signal.SIGINT)
    process.wait()


def throughput_kept(pgbench: List[Word], server: int) -> float:
    def rate() -> float:
        return float(re.findall(r"tps = ([\d.]+)", measure(pgbench).stdout)[0])

    shares = []
    for _ in range(repeats(5)):
        bare = rate()
        attached = start_attached(recording("breakpoints", "--operation", QUERY, "--pid", server))
        shares.append(100 * rate() / bare)
        stop(attached)
    return statistics.median(shares)


def bench_postgresql(programs: Path) -> None:
    heading("pgbench with one client, and queries as operations by breakpoints")
    folder = SCRATCH / "postgresql"
    folder.mkdir()
    SCRATCH.chmod(0o711)
    if AS_NOBODY:
        os.chown(folder, 65534, 65534)
    measure([*AS_NOBODY, programs / "initdb", "--no-sync", "--auth=trust", "--username=bench", folder])
    command: List[Word] = [*AS_NOBODY, programs / "postgres", "-D", folder, "-k", folder,
                           "-c", "listen_addresses="]
    server = subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL, cwd=folder)
    try:
        is_ready: List[Word] = [programs / "pg_isready", "-q", "--host", folder]
        while subprocess.run([str(word) for word in is_ready]).returncode and server.poll() is None:
            time.sleep(0.05)
        pgbench: List[Word] = [programs / "pgbench", "--host", folder, "--username=bench", "postgres"]
        measure([*pgbench, "--initialize", "--quiet"])
        figure("throughput kept, default transaction", throughput_kept([*pgbench, "--time=2"], server.pid),
               "%", at_least=85)
        figure("throughput kept, -S", throughput_kept([*pgbench, "--time=1", "-S"], server.pid), "%")
    finally:
        stop(server)


def bench_attaching() -> None:
    heading("Attaching to 200 processes, with an operation")
    sleepers = [subprocess.Popen(["sleep", "60"]) for _ in range(200)]
    try:
        for mechanism in MECHANISMS:
            pids = ",".join(str(sleeper.pid) for sleeper in sleepers)
            began = time.perf_counter()
            attached = start_attached(recording(mechanism, "--operation", "getppid@libc", "--pid", pids))
            figure(f"{mechanism}: attaching", time.perf_counter() - began, "s", at_most=1)
            began = time.perf_counter()
            stop(attached)
            figure(f"{mechanism}: detaching", time.perf_counter() - began, "s")
    finally:
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()


def main() -> None:
    bench_accuracy()
    bench_hits()
    bench_attaching()
    postgres = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
    if postgres:
        bench_postgresql(postgres.parent)
    else:
        installed("postgres")


if __name__ == "__main__":
    main()
