"""What the capture benchmarks share: the programs, the profilers, and one run of the one under the other."""

import ctypes
import json
import os
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Sequence

from harness import BUILD, DFPROF, SCRATCH, Word, measure

HOSTS = BUILD / "bench/hosts"
PROFILE, PERF_DATA = SCRATCH / "run.dfprofile", SCRATCH / "perf.data"
REDIS_SOCKET = SCRATCH / "redis.socket"

# No profiler may fetch debug data.
os.environ["DEBUGINFOD_URLS"] = ""

# The collector is nobody's child. As the subreaper we can wait for it, and so count all of its CPU time.
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def repeats(usual: int) -> int:
    return usual * int(os.environ.get("REPEATS", "1"))


# ---- Programs ----


@dataclass
class Workload:
    command: Sequence[Word]
    load: Optional[Callable[[], float]] = None  # for a server: drives it, ends it, and gives the seconds


def sqlite(rows: int, rounds: int = 1) -> Workload:
    script = f"""create table t(a, b);
        with recursive c(x) as (select 1 union all select x + 1 from c where x < {rows})
        insert into t select x, printf('%x', x * 2654435761 % 1000003) from c;
        create index i on t(b);
        select count(*), sum(n) from (select count(*) n from t x join t y using (b) group by x.a % 1000);
        drop table t;"""
    return Workload(["sqlite3", ":memory:", *[script] * rounds])


def zstd() -> Workload:
    (SCRATCH / "rows.txt").write_text(
        "".join(f"{n * n % 1000003},row {n % 977},{n:x}\n" for n in range(900_000))
    )
    return Workload(["zstd", "-T2", "-8", "-B1M", "-qf", "rows.txt", "-o", "/dev/null"])


def python() -> Workload:
    return Workload(
        [
            "/usr/bin/python3",
            "-c",
            "import json\nfor _ in range(12): json.loads(json.dumps(sorted(map(str, range(150000)))))",
        ]
    )


def gxx(headers: Sequence[str] = ("map", "string"), body: str = "") -> Workload:
    (SCRATCH / "words.cc").write_text(
        "".join(f"#include <{name}>\n" for name in headers)
        + f"""
        int count(std::string s) {{
            std::map<std::string, int> seen; {body} return seen[s] + seen[s + s]; }}"""
    )
    return Workload(["g++", "-O2", "-c", "words.cc", "-o", "words.o"])


def node() -> Workload:
    return Workload(
        [
            "node",
            "-e",
            """for (let i = 0; i < 12; i++)
        JSON.parse(JSON.stringify(Array.from({length: 1e5}, (_, n) => ({id: `k${n}`}))))
            .map(o => o.id).sort()""",
        ]
    )


def load_redis() -> float:
    give_up = time.monotonic() + 30
    while not REDIS_SOCKET.exists() and time.monotonic() < give_up:
        time.sleep(0.005)
    start = time.perf_counter()
    subprocess.run(
        [
            "redis-benchmark",
            "-s",
            REDIS_SOCKET,
            "-q",
            "-P",
            "16",
            "-r",
            "10000",
            "-n",
            "120000",
            "-t",
            "set,get,zadd",
        ],
        stdout=subprocess.DEVNULL,
        check=False,
    )
    seconds = time.perf_counter() - start
    subprocess.run(["redis-cli", "-s", REDIS_SOCKET, "shutdown", "nosave"], check=False)
    return seconds


def redis() -> Workload:
    return Workload(["redis-server", "--port", 0, "--unixsocket", REDIS_SOCKET, "--save", ""], load_redis)


def installed(*programs: Word) -> bool:
    missing = [str(program) for program in programs if not shutil.which(str(program))]
    if missing:
        print(f"  {' and '.join(missing)} is not installed ('make setup-dev' installs it)")
    return not missing


# ---- Profilers, as the words before a command ----


def dfprof_record(*options: Word) -> List[Word]:
    return [DFPROF, "record", "-q", "-o", PROFILE, *options, "--"]


def perf_record(*options: Word) -> List[Word]:
    unprivileged = ["--user-callchains"] if os.geteuid() else []
    return [
        "perf",
        "record",
        "-q",
        "-o",
        PERF_DATA,
        "-e",
        "cpu-clock",
        "-F",
        1000,
        "--no-bpf-event",
        "--no-buildid-cache",
        *unprivileged,
        *options,
        "--",
    ]


def perf_report(*options: Word) -> List[Word]:
    return ["perf", "report", "-i", PERF_DATA, "--stdio", "--no-children", "-g", "none", *options]


def info(profile: Path = PROFILE) -> Dict[str, Any]:
    return dict(json.loads(measure([DFPROF, "info", profile, "--json"]).stdout))


# ---- Running ----


def children() -> List[int]:
    return [
        int(pid)
        for task in Path("/proc/self/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]


def await_collector() -> int:
    """The pid of the collector that a command running in the background is starting."""
    give_up = time.monotonic() + 30
    while time.monotonic() < give_up:
        for pid in children():
            if Path(f"/proc/{pid}/comm").read_text().startswith("dfprof-coll"):
                return pid
        time.sleep(0.002)
    raise SystemExit("no collector has started")


def reap_collectors() -> float:
    """Gives their CPU seconds."""
    usages = [os.wait4(pid, 0)[2] for pid in children()]
    return float(sum(usage.ru_utime + usage.ru_stime for usage in usages))


def memory_mb(pid: int, field: str) -> float:
    """A line of /proc/PID/status; 0 once the process has ended."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


@dataclass
class Run:
    wall_s: float  # of the workload alone, without the profiler's start and end
    cpu_s: float
    profiler_cpu_s: float  # of the profiler's own processes
    after_exit_s: float  # from the workload's exit to the profiler's
    stdout: str
    stderr: str


def run(workload: Workload, before: Sequence[Word] = (), inside: Sequence[Word] = ()) -> Run:
    """`before` is a profiler with processes of its own; `inside` one that works in the host."""
    times = SCRATCH / "times"
    load_s: List[float] = []
    loader = threading.Thread(target=lambda: load_s.extend([workload.load()] if workload.load else []))
    PERF_DATA.unlink(missing_ok=True)
    PROFILE.unlink(missing_ok=True)
    loader.start()
    cost = measure([*before, HOSTS / "timed", times, *inside, *workload.command])
    ended = time.monotonic()
    loader.join()
    wall_s, cpu_s, exited = map(float, times.read_text().split())
    return Run(
        load_s[0] if load_s else wall_s,
        cpu_s,
        cost.cpu_s - cpu_s + reap_collectors(),
        ended - exited,
        cost.stdout,
        cost.stderr,
    )
