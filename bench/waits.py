"""What --waits costs the collector: without privilege, and with it when run as root."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Optional, Sequence

from harness import BUILD, DFPROF, ROOT, SCRATCH, Word, figure, heading, measure

NOBODY = 65534
CONTEND_S = 3
LOCK_HEAVY = {
    "holds of 2 ms": "mutex work:8:spin:2000:2000",
    "holds of 200 µs": "mutex work:8:spin:200:600",
    "holds of 20 µs": "mutex work:4:spin:20:20",
}


class Bench:
    """Records as one user, from a copy of the build that this user can reach."""

    def __init__(self, name: str, user: dict[str, Any]) -> None:
        self.name, self.folder, self.user = name, SCRATCH / name, user
        self.folder.mkdir()
        self.folder.chmod(0o777)
        self.profile = self.folder / "x.dfprofile"

    @contextmanager
    def recording(
        self, options: Sequence[str], *command: Word, env: Optional[dict[str, str]] = None
    ) -> Iterator["subprocess.Popen[str]"]:
        words = [SCRATCH / "bin/dfprof", "record", "-q", "-o", self.profile, *options, "--", *command]
        with subprocess.Popen(
            [str(word) for word in words],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            env={**os.environ, "DFPROF_CACHE": str(self.folder / "cache"), **(env or {})},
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

    def steady_percent(self, host: "subprocess.Popen[str]") -> float:
        """The collector's share of a core, once it has started."""
        await_line(host, "here")
        time.sleep(1)
        collector = self.collector()
        before_s, start = cpu_seconds(collector), time.perf_counter()
        time.sleep(1.5)
        return 100 * (cpu_seconds(collector) - before_s) / (time.perf_counter() - start)

    def sleepers_percent(self, period_ms: int) -> float:
        env = {"PERIOD_MS": str(period_ms)} if period_ms else {}
        with self.recording(["--waits"], SCRATCH / "waits", "sleepers", 1000, env=env) as host:
            return self.steady_percent(host)

    def contend(self, name: str, host: str) -> None:
        percents = []
        for options in ("", "--waits"):
            with self.recording(options.split(), SCRATCH / "contended", CONTEND_S, *host.split()) as child:
                percents.append(self.steady_percent(child))
        waits = measure([DFPROF, "sql", self.profile, "SELECT count(*) FROM waits", "--format", "csv"]).stdout
        figure(f"collector, lock-heavy host with {name}", percents[1], "% core", at_most=3)
        figure("  without --waits", percents[0], "% core")
        figure("  waits a second", int(waits.split()[-1]) / CONTEND_S, "")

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


def compile_host(source: str) -> None:
    flags = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}/include"]
    libraries = ["-Llib", f"-Wl,-rpath,{SCRATCH}/lib", "-ldfprof"]
    measure([os.environ.get("CC", "cc"), *flags, ROOT / source, "-o", Path(source).stem, *libraries])


def benches() -> list[Bench]:
    """One for each user, with the hosts built."""
    SCRATCH.chmod(0o755)
    for folder in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / folder, SCRATCH / folder, symlinks=True)
    compile_host("tests/hosts/waits.c")
    compile_host("bench/hosts/contended.c")
    if os.geteuid():
        return [Bench("this user", {})]
    return [Bench("nobody", {"user": NOBODY, "group": NOBODY, "extra_groups": []}), Bench("root", {})]


def main() -> None:
    for bench in benches():
        heading(f"Waits, as {bench.name}")
        if bench.name != "root":  # for whom each switch brings a stack
            for name, host in LOCK_HEAVY.items():
                bench.contend(name, host)
        figure("collector, 1,000 sleeping threads", bench.sleepers_percent(0), "% core", at_most=2)
        figure("  when each wakes once a second", bench.sleepers_percent(1000), "% core", at_most=2)
        bench.storm()


if __name__ == "__main__":
    main()
