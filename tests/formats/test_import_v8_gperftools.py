"""V8's and gperftools' profiles, as small files with known figures and from the real tools."""

import json
import math
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import dfprof, host, info, need, run
from support.foreign import FILES, folded, refusal, self_weights
from support.sql import rows

V8 = FILES / "cpuprofile/small.cpuprofile"


def test_v8_samples_are_sorted_and_last_until_the_next():
    assert rows("sqlite", "SELECT time_ns / 1000 FROM samples", V8) == [(500,), (1500,), (2500,), (3500,)]
    assert self_weights(V8, "--weight", "time") == {"serve": 1000, "(anonymous):4": 3000}
    assert folded(V8, "--own-code") == {"serve": 1, "serve;(anonymous):4": 3}


@pytest.mark.parametrize("absent", [["samples", "timeDeltas"], ["timeDeltas"], ["startTime", "endTime"]])
def test_v8_fields_that_may_be_absent(absent):
    Path("p").write_text(json.dumps({k: v for k, v in json.loads(V8.read_text()).items() if k not in absent}))
    assert folded("p") == folded(V8)


def test_a_profile_from_node():
    Path("app.js").write_text("function parse() { const end = Date.now() + 150; while (Date.now() < end); }\n"
                              "function serve() { parse(); }\nserve();")
    run(need("node"), "--cpu-prof", "--cpu-prof-name", "app.cpuprofile", "app.js")
    written = json.loads(Path("app.cpuprofile").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in written["nodes"]}
    expected = Counter(names[node] for node in written["samples"])
    weights = self_weights("app.cpuprofile")
    assert (weights.total(), weights["parse"]) == (expected.total(), expected["parse"])
    assert any(stack.endswith("serve;parse") for stack in folded("app.cpuprofile"))


def test_a_32_bit_cpu_profile():
    Path("p").write_bytes(struct.pack("<12I", 0, 3, 0, 1000, 0, 7, 2, 0x8049010, 0x8049021, 0, 1, 0)
                          + b"08049000-0804a000 r-xp 00001000 00:00 5 /bin/old\n")
    assert folded("p") == {"old+0x1020;old+0x1010": 7}
    assert rows("sqlite", "SELECT period_ns FROM series", "p") == [(10 ** 6,)]


def test_a_cpu_profile_from_libprofiler():
    program = host("imported.c", "-Wl,--no-as-needed", "-lprofiler", link=False)
    said = run(program, 10 ** 8, env={"CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": 1000}).stderr
    total = int(re.search(r"= (\d+)/", said).group(1))
    assert info("cpu.prof")["samples"]["total"] == total
    named = folded("cpu.prof", "--binary", program)
    assert sum(weight for stack, weight in named.items() if "main;grind" in stack) > 0.8 * total


def test_a_heap_profile_from_tcmalloc():
    program = host("allocating.c", "-Wl,--no-as-needed", "-ltcmalloc", link=False)
    run(program, env={"HEAPPROFILE": "h"})

    def weights(*options):
        found = self_weights("h.0001.heap", "--binary", program, "--own-code", *options)
        return found["keep"], found["churn"]

    assert weights() == weights("--weight", "live") == (10 << 20, 0)
    assert weights("--weight", "allocated") == weights("--sample-type", "alloc_space") == (10 << 20, 20 << 20)
    assert weights("--weight", "alloc_objects") == (10, 10)


@pytest.mark.parametrize("kind", ["heap_v2/524288", "heap/1048576"])
def test_a_sampled_heap_is_scaled_and_called_an_estimate(kind):
    Path("p").write_text(f"heap profile: 2: 2048 [2: 2048] @ {kind}\n2: 2048 [2: 2048] @ 0x11\n")
    assert folded("p") == {"0x10": int(2048 / -math.expm1(-1024 / 524288))}
    assert "estimated" in dfprof("top", "p").stdout
    assert "no 'allocated' weight" in dfprof("top", "p", "--weight", "allocated", status=2).stderr


@pytest.mark.parametrize("text, cause", [
    ("heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] 0x11\n", "line 2 is not four figures"),
    ("heap profile: 1: 8 [1: 8] @ heap_v9/5\n", "its kind, 'heap_v9'"),
    (V8.read_text().replace("-1000, ", ""), "only 3 timeDeltas"),
])
def test_a_wrong_one(text, cause):
    Path("p").write_text(text)
    assert cause in refusal("p")
