"""How much waiting for a lock is laid on the right holder, and on a wrong one, by the host's own log."""

import bisect
import json
import statistics
from collections import Counter, defaultdict
from typing import Any, Iterator, NamedTuple

from harness import DFPROF, SCRATCH, figure, heading, measure
from waits import Bench, benches

SECONDS = 3
LONG_NS = 5_000_000
HOSTS = {
    "a rare hold of 5 ms": "mutex compact:1:spin:5000:40000 query:2:spin:20:3000",
    "four threads in turn, 5 ms each": "mutex a:1:spin:5000:4000 b:1:sleep:5000:4000 c:2:sleep:5000:4000",
    "the same with no rest, so that they barge": "mutex a:2:sleep:5000:0 b:2:sleep:5000:0",
    "holds of 20 ms among short ones": "mutex flush:1:sleep:20000:30000 get:6:spin:100:1000",
    "a rwlock with two writers": "rwlock a:1:sleep:5000:9000 b:1:spin:5000:9000 get:3:read:20:2000",
}


class Turn(NamedTuple):
    got: int
    gave: int
    asked: int
    name: str
    tid: int


def query(bench: Bench, text: str) -> list[dict[str, Any]]:
    answer = measure([DFPROF, "sql", bench.profile, text, "--format", "json"])
    rows: list[dict[str, Any]] = json.loads(answer.stdout)
    return rows


def read_turns(bench: Bench) -> list[Turn]:
    """On the profile's clock: each turn's operation began just before it asked."""
    lines = [line.split() for line in (bench.folder / "log").read_text().splitlines()]
    asked = defaultdict(list)
    for _, tid, time, _, _ in lines:
        asked[int(tid)].append(int(time))
    begun = query(bench, "SELECT tid, s.start_ns FROM scopes s JOIN threads USING (thread_id)")
    begun.sort(key=lambda row: -int(row["start_ns"]))
    origin = statistics.median_low(asked[row["tid"]].pop() - int(row["start_ns"]) for row in begun)
    return sorted(
        Turn(int(got) - origin, int(gave) - origin, int(time) - origin, name, int(tid))
        for name, tid, time, got, gave in lines
    )


def held_during(turns: list[Turn], start: int, end: int) -> Iterator[tuple[Turn, int]]:
    """The turns in that time, with their parts of it."""
    for index in range(max(bisect.bisect(turns, (start,)) - 1, 0), bisect.bisect(turns, (end,))):
        turn = turns[index]
        yield turn, max(min(end, turn.gave) - max(start, turn.got), 0)


def judge(bench: Bench, host: str) -> Counter[str]:
    with bench.recording(["--waits"], SCRATCH / "contended", SECONDS, *host.split(), env={"LOG": "log"}):
        pass
    turns, sums = read_turns(bench), Counter[str]()
    for waiter in turns:
        for turn, ns in held_during(turns, waiter.asked, waiter.got):
            sums["long"] += ns if turn.gave - turn.got >= LONG_NS else 0
    for row in query(
        bench,
        "SELECT w.start_ns, duration_ns, holder_path, tid FROM lock_waits w "
        "JOIN threads t ON t.thread_id = holder_thread_id",
    ):
        free_ns = row["duration_ns"]
        for turn, ns in held_during(turns, row["start_ns"], row["start_ns"] + row["duration_ns"]):
            free_ns -= ns
            if (turn.tid, turn.name) != (row["tid"], row["holder_path"]):
                sums["wrong"] += ns
            elif turn.gave - turn.got >= LONG_NS:
                sums["right"] += ns
        sums["free"] += max(free_ns, 0)
    return sums


def main() -> None:
    for bench in benches():
        heading(f"Lock holders, as {bench.name}: % of the time waited during holds of 5 ms or longer")
        for name, host in HOSTS.items():
            sums = judge(bench, host)
            figure(f"{name}: on the right holder", 100 * sums["right"] / sums["long"], "%", at_least=90)
            figure("  on a wrong one, during any hold", 100 * sums["wrong"] / sums["long"], "%", at_most=1)
            figure("  on one while the lock was changing hands", 100 * sums["free"] / sums["long"], "%")


if __name__ == "__main__":
    main()
