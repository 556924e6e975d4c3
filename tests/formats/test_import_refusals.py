"""Files and links that cannot be imported are refused with the cause."""

import bz2
import gzip
import json
import lzma
import resource
import shlex
from pathlib import Path

import pytest

from support import SANITIZED
from support.foreign import FILES, delta_funnel, go_trace, message, pprof, refusal, varints

MB = 1 << 20


def changed(name, old, new):
    content = (FILES / name).read_bytes()
    assert old.encode() in content
    return content.replace(old.encode(), new.encode(), 1)


def refusal_of(content, **options):
    Path("profile").write_bytes(content)
    text = refusal("profile", **options)
    assert text.startswith("dfprof: profile: ")
    return text


@pytest.mark.parametrize("name", [
    "callgrind/calls.callgrind", "chrome/spans.json", "deltafunnel/small.dfprofile",
    "firefox/shared-v75.json", "folded/plain.folded", "gotrace/go1.23.trace", "gotrace/go1.26.trace",
    "perf-script/call-graph.txt", "pprof/small.pprof", "speedscope/mixed.json",
    "cpuprofile/small.cpuprofile", "gperftools-cpu/small.prof", "gperftools-heap/small.heap"])
def test_a_cut_file(name):
    content = (FILES / name).read_bytes()
    assert "cut short" in refusal_of(content[:len(content) * 3 // 7])
    assert "cut short" in refusal_of(gzip.compress(content)[:-5])


FIREFOX, SPEEDSCOPE = "firefox/per-thread-v49.json", "speedscope/mixed.json"
CALLGRIND = "callgrind/calls.callgrind"
WRONG = {
    "it is empty": b"",
    "not a profile in any format": b"name,time\nparse,3\n",
    "a NUL byte at byte 6": b"a;b 1\n" + bytes(4096),
    "UTF-16": "a;b 1\n".encode("utf-16"),
    "compressed with xz": lzma.compress(b"a;b 1\n"),
    "compressed with bzip2": bz2.compress(b"a;b 1\n"),
    "a program, not a profile": b"\177ELF\2\1\1\0",
    "HTML, SVG or XML": b"<svg></svg>\n",
    "gzip data is damaged": gzip.compress(b"a;b 1\n")[:-8] + bytes(8),
    "not a Firefox or speedscope profile": b'{"name": "package"}',
    "JSON: line 2": b'{"traceEvents": [\n{"ts": NaN}]}',
    "line 2 ends in '1,234'": b"a;b 1\na;c 1,234\n",
    "line 2 ends in '-3'": b"a;b 1\na;c -3\n",
    "more than 64 bits": b"a;b 9000000000000000000\na;c 9000000000000000000\n",
    "some have none": b"app 1 5.1: 9 cycles: 10 f (app)\napp 1 5.2: cycles: 10 f (app)\n",
    "not in it, such as location 9": pprof((2, message((1, 9), (2, 1)))),
    "two functions have the id 1": pprof((5, message((1, 1))), (5, message((1, 1)))),
    "not one value for each type": pprof((2, message((2, 1), (2, 1)))),
    "version 99 is newer": changed(FIREFOX, 'Version": 49', 'Version": 99'),
    "of version 40": changed(FIREFOX, 'Version": 49', 'Version": 40'),
    "raw Gecko format": changed(FIREFOX, "preprocessedProfileVersion", "version"),
    "samples.weight has 3 values": changed(FIREFOX, "[3, 1, 2, 1]", "[3, 1, 2]"),
    "out of order": changed(SPEEDSCOPE, '"at": 70', '"at": 7'),
    "closes the innermost": changed(SPEEDSCOPE, '"C", "frame": 1', '"C", "frame": 0'),
    "never closed": changed(SPEEDSCOPE, '"C", "frame": 0', '"O", "frame": 0'),
    "not a number, in event 4": changed("chrome/spans.json", '"1100"', '"soon"'),
    "the costs add up to 500": changed(CALLGRIND, "totals: 500", "totals: 600"),
    "format of Go 1.21": b"go 1.21 trace\0\0\0" + bytes(40),
    "cannot be put in order": go_trace(start_sequence=5),
    "it has version 2": changed("deltafunnel/small.dfprofile", "DFPROF\0\0\1", "DFPROF\0\0\2"),
    "its own ancestor": delta_funnel([(1, 2, "a", 0, 1, 0), (2, 1, "b", 0, 1, 0)], []),
    "more samples than the span": delta_funnel([(1, None, "a", 0, 1, 1)], [(1, 1, None, "f", 2)]),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_file(cause):
    assert cause in refusal_of(WRONG[cause])


def test_perf_data_without_perf():
    assert "install perf" in refusal_of(b"PERFILE2" + bytes(100), env={"PATH": Path.cwd()})


def inlining_bomb():
    """Each sample puts the same 19,000 inlined frames under a root of its own."""
    deep = message((1, 1), *[(4, message((1, 1)))] * 19_000)
    roots = [(4, message((1, root), (3, root))) for root in range(2, 2000)]
    samples = [(2, message((1, varints(1, root)), (2, 1))) for root in range(2, 2000)]
    return pprof((5, message((1, 1), (2, 1))), (4, deep), *roots, *samples)


BOMBS = {
    "like a decompression bomb": lambda: gzip.compress(bytes(4 * MB)) * 2500,
    "200 times its size": lambda: gzip.compress(gzip.compress(bytes(4 * MB)) * 2500),
    "two times over": lambda: gzip.compress(gzip.compress(gzip.compress(b"a;b 1\n"))),
    "JSON: it nests deeper": lambda: b"[" * MB,
    "limit of 1000": lambda: b'{"a":' * MB,
    "folded stacks: frames nest deeper": lambda: b"a;" * MB + b"b 1\n",
    "perf script text: frames nest deeper": lambda: b"app 1 5.1: 9 cycles:\n" + b"\t10 f (app)\n" * 21_000,
    "pprof profile: frames nest deeper": lambda: pprof((4, message((1, 1))),
                                                       (2, message((1, b"\1" * 21_000), (2, 1)))),
    "spans nest deeper": lambda: json.dumps([{"ph": "B", "ts": time} for time in range(2100)]).encode(),
    "its tables unpack": lambda: gzip.compress(pprof() + message((3, b"")) * 6 * MB),
    "the sample at byte": lambda: pprof((2, message((3, b"")) * MB)),
    "its stacks unpack": inlining_bomb,
    "256 sample types": lambda: b"events: " + b" ".join(b"e%d" % event for event in range(300)),
}


def cap_memory():
    if not SANITIZED:  # the sanitizer reserves terabytes of addresses
        resource.setrlimit(resource.RLIMIT_AS, (1024 * MB, 1024 * MB))


@pytest.mark.parametrize("cause", BOMBS)
def test_a_bomb_meets_a_limit_within_a_gigabyte(cause):
    text = refusal_of(BOMBS[cause](), preexec_fn=cap_memory)
    assert cause in text and "the limit of" in text


VIEWER = "https://profiler.firefox.com/"


@pytest.mark.parametrize("link, address", [
    (VIEWER + "from-url/https%3A%2F%2Fci.invalid%2Fa.json%3Fv%3D1/calltree/?thread=0",
     "https://ci.invalid/a.json?v=1"),
    ("profiler.firefox.com/from-url/https://ci.invalid/a/b.json?thread=0", "https://ci.invalid/a/b.json"),
    (VIEWER + "from-url/http%3A%2F%2Fci.invalid%2F%27%3Bid%20%1B%0A", "http://ci.invalid/%27;id%20%1B%0A"),
    pytest.param("https://ci.invalid/" + "x" * 1900, "https://ci.invalid/" + "x" * 1900, id="long"),
])
def test_a_link_gets_the_command_that_downloads_it(link, address):
    words = shlex.split(refusal(link).split("the file: ")[1])
    assert words == ["curl", "-fLg", "-o", "downloaded.profile", address]


@pytest.mark.parametrize("link, cause", [
    (VIEWER + "from-url/file%3A%2F%2F%2Ftmp%2Fa.json", "does not lead to an http"),
    (VIEWER + "public/abc123/calltree", "a page of the Firefox Profiler"),
])
def test_a_link_with_no_file_behind_it(link, cause):
    assert cause in refusal(link)
