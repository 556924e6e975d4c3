"""How often `dfprof diff --fail-above 5` is right about a real program, alone and beside neighbours.

Each kind of run is recorded 104 times, and a comparison takes five that follow each other from each side. So
the 100 comparisons of a row overlap, and stand on about 20 independent sets of recordings."""

import json
import subprocess
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

from harness import BUILD, DFPROF, ROOT, SCRATCH, figure, heading, measure

COMPARISONS, RUNS_A_SIDE = 100, 5
RUNS = COMPARISONS + RUNS_A_SIDE - 1
PERCENTS = {"base": 0, "same": 0, "slower": 20}
SPIN = [str(BUILD / "bench/hosts/loads"), "spin", "600000"]
THRASH = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64M"]
NEIGHBOURS = [[SPIN], [SPIN] * 2, [THRASH], [SPIN], [SPIN, THRASH], [SPIN] * 3, [THRASH] * 2, [SPIN] * 2]

Answer = dict[str, Any]


@contextmanager
def beside(commands: Sequence[Sequence[str]]) -> Iterator[None]:
    children = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    try:
        yield
    finally:
        for child in children:
            child.kill()
            child.wait()


def record(place: str, numbers: range, kinds: Sequence[str]) -> None:
    """The kinds take turns, as the manual advises."""
    for number in numbers:
        for kind in kinds:
            measure([DFPROF, "record", "-o", f"{place}-{kind}/{number}.dfprofile", "--", "./pipeline",
                     PERCENTS[kind]])


def compare(base: str, new: str, runs: int = RUNS_A_SIDE, lag: int = 0) -> list[Answer]:
    def files(folder: str, first: int) -> list[str]:
        return [f"{folder}/{(first + run) % RUNS}.dfprofile" for run in range(runs)]

    def diff(first: int) -> Answer:
        command = [str(DFPROF), "diff", *files(base, first), "--vs", *files(new, first + lag), "--json"]
        done = subprocess.run([*command, "--fail-above", "5"], capture_output=True, cwd=SCRATCH)
        return dict(json.loads(done.stdout))

    return [diff(first) for first in range(COMPARISONS)]


def phases(answer: Answer) -> dict[str, Answer]:
    return {row["path"][-1]: row for row in answer["scopes"]}


def fails(answer: Answer) -> bool:
    return bool(answer["gate"]["result"] != "passed")


def is_surely_the_same(answer: Answer) -> bool:
    row = phases(answer)["transform"]
    return (row["verdict"], row["confidence"]) == ("same", "sure")


def names_the_phase(answer: Answer) -> bool:
    """It alone of the three phases is over the budget, and its function is the first cause."""
    over = {path[-1] for path in answer["gate"]["over"]} - {"batch"}
    causes = [cause["name"] for cause in phases(answer)["transform"]["functions"]]
    return over == {"transform"} and causes[:1] == ["transform_rows"]


def count(title: str, answers: list[Answer], test: Callable[[Answer], bool], **target: float) -> None:
    figure(title, sum(map(test, answers)), "of 100", **target)


def conditions(title: str, answers: list[Answer]) -> None:
    sides = [answer["machine"]["new"] for answer in answers]
    figure(f"{title}: others kept busy", sum(side["others_cpus"] for side in sides) / len(sides), "CPUs")
    figure(f"{title}: time stolen", 100 * sum(side["stolen_share"] for side in sides) / len(sides), "%")


def main() -> None:
    measure(["cc", "-O2", "-g", f"-I{ROOT}/include", ROOT / "tests/hosts/pipeline.c", "-o", "pipeline",
             f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ldfprof"])
    record("calm", range(RUNS), list(PERCENTS))
    share = RUNS // len(NEIGHBOURS)
    for place, commands in enumerate(NEIGHBOURS):
        with beside(commands):
            record("busy", range(place * share, (place + 1) * share), ["same", "slower"])

    identical = {"no neighbours": compare("calm-base", "calm-same"),
                 "neighbours during the new runs": compare("calm-base", "busy-same"),
                 "the same, one run a side": compare("calm-base", "busy-same", runs=1),
                 "neighbours throughout, one side after the other": compare("busy-same", "busy-same", lag=5)}
    slower = {"no neighbours": compare("calm-base", "calm-slower"),
              "neighbours during the base runs": compare("busy-same", "calm-slower"),
              "neighbours during the new runs": compare("calm-base", "busy-slower"),
              "neighbours throughout": compare("busy-same", "busy-slower")}
    heading("What the figures were measured under")
    conditions("no neighbours", identical["no neighbours"])
    conditions("neighbours", identical["neighbours during the new runs"])
    heading("Identical programs fail")
    for title, answers in identical.items():
        count(title, answers, fails, at_most=1)
    heading("A phase that is 20 % slower is surely the same")
    for title, answers in slower.items():
        count(title, answers, is_surely_the_same, at_most=0)
    heading("It is named, with its function")
    count("no neighbours", slower["no neighbours"], names_the_phase, at_least=95)
    count("the same, one run a side", compare("calm-base", "calm-slower", runs=1), names_the_phase)
    count("neighbours throughout", slower["neighbours throughout"], names_the_phase)


if __name__ == "__main__":
    main()
