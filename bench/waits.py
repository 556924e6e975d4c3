"""What --waits costs the host and the collector: without privilege, and with it when run as root."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from harness import BUILD, DFPROF, ROOT, SCRATCH, Word, figure, heading, measure

NOBODY = 65534


class Bench:
    """Records as one user, from a copy of the build that this user can reach."""

    def __init__(self, name: str, user: dict[str, Any]) -> None:
        self.folder, self.user = SCRATCH / name, user
        self.folder.mkdir()
        self.folder.chmod(0o777)
        self.profile = self.folder / "x.dfprofile"

    @contextmanager
    def recording(
        self, options: Sequence[str], *command: Word, period_ms: int = 0
    ) -> Iterator["subprocess.Popen[str]"]:
        words = [SCRATCH / "bin/dfprof", "record", "-q", "-o", self.profile, *options, "--", *command]
        env = {**os.environ, **({"PERIOD_MS": str(period_ms)} if period_ms else {})}
        with subprocess.Popen(
            [str(word) for word in words],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            **self.user,
        ) as child:
            yield child
            child.communicate()

    def collector(self) -> Path:
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if process.joinpath("exe").resolve().is_relative_to(SCRATCH / "libexec"):
                    if any(fd.resolve() == self.profile for fd in (process / "fd").iterdir()):
                        return process
            except OSError:
                continue
        raise SystemExit("the collector is not running")

    def work_seconds(self, options: Sequence[str]) -> float:
        with self.recording(options, SCRATCH / "waits", "work", 100):
            pass
        return int((self.folder / "clocks").read_text().split()[1]) / 1e9

    def redis_seconds(self, options: Sequence[str]) -> float:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        with self.recording(
            options, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""
        ) as server:
            await_line(server, "Ready to accept")
            try:
                rates = measure(
                    ["redis-benchmark", "-p", port, "-c", 50, "-n", 40000, "-t", "get", "--csv"]
                ).stdout
            finally:
                server.terminate()
        return 1 / float(rates.splitlines()[-1].split('"')[3])

    def sleepers_percent(self, period_ms: int) -> float:
        with self.recording(["--waits"], SCRATCH / "waits", "sleepers", 1000, period_ms=period_ms) as host:
            await_line(host, "here")
            time.sleep(0.7)
            collector = self.collector()
            before_s, start = cpu_seconds(collector), time.perf_counter()
            time.sleep(2)
            return 100 * (cpu_seconds(collector) - before_s) / (time.perf_counter() - start)

    def storm(self) -> None:
        with self.recording(["--waits"], SCRATCH / "waits", "volley", 500_000) as host:
            await_line(host, "here")
            collector = self.collector()
            assert host.stdin
            print(file=host.stdin, flush=True)
            time.sleep(1.2)
            early_mb = resident_mb(collector)
            await_line(host, "here")
            late_mb = resident_mb(collector)
        volley, switches = (
            int(line.split()[1]) for line in (self.folder / "clocks").read_text().splitlines()[:2]
        )
        stats = json.loads(measure([DFPROF, "info", self.profile, "--json"]).stdout)["stats"]
        figure("a storm: context switches a second", switches / volley * 1e9, "")
        figure("  the collector's memory at its end", late_mb, "MB")
        figure("  growth after its first second", late_mb - early_mb, "MB", at_most=5)
        figure("  records lost, and counted", stats["lost_switches"], "")
        figure("  file size for each switch", self.profile.stat().st_size / switches, "bytes")


def await_line(child: "subprocess.Popen[str]", text: str) -> None:
    assert child.stdout
    if not any(text in line for line in iter(child.stdout.readline, "")):
        raise SystemExit(f"{child.args!r} failed")


def cpu_seconds(process: Path) -> float:
    return (
        sum(int((task / "schedstat").read_text().split()[0]) for task in (process / "task").iterdir()) / 1e9
    )


def resident_mb(process: Path) -> float:
    return int((process / "statm").read_text().split()[1]) * 4096 / 1e6


def slowdown_percent(seconds: Callable[[Sequence[str]], float], pairs: int) -> float:
    return statistics.median(100 * (seconds(["--waits"]) / seconds([]) - 1) for _ in range(pairs))


def main() -> None:
    SCRATCH.chmod(0o755)
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, SCRATCH / folder, symlinks=True)
    measure(
        [
            os.environ.get("CC", "cc"),
            "-O2",
            "-g",
            "-pthread",
            "-D_GNU_SOURCE",
            f"-I{ROOT}/include",
            ROOT / "tests/hosts/waits.c",
            "-o",
            "waits",
            "-Llib",
            f"-Wl,-rpath,{SCRATCH}/lib",
            "-ldfprof",
        ]
    )
    users: dict[str, dict[str, Any]] = {"this user": {}}
    if os.geteuid() == 0:
        users = {"nobody": {"user": NOBODY, "group": NOBODY, "extra_groups": []}, "root": {}}

    for name, user in users.items():
        bench = Bench(name, user)
        heading(f"Waits, as {name}")
        figure("CPU-bound work, over plain sampling", slowdown_percent(bench.work_seconds, 9), "%", at_most=2)
        if shutil.which("redis-server") and shutil.which("redis-benchmark"):
            figure(
                "redis-benchmark, 50 clients, over plain sampling",
                slowdown_percent(bench.redis_seconds, 5),
                "%",
                at_most=10,
            )
        figure("collector, 1,000 sleeping threads", bench.sleepers_percent(0), "% core", at_most=2)
        figure("  when each wakes once a second", bench.sleepers_percent(1000), "% core", at_most=2)
        bench.storm()


if __name__ == "__main__":
    main()
