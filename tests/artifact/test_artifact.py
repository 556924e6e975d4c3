"""The .dfprofile format, info and validate, from the command line. artifact_test.c has every cut and
every flipped bit."""

import fcntl
import gzip
import os
import re
import resource
import struct
from collections import Counter
from pathlib import Path

import pytest
import zstandard

from support import BUILD, ROOT, SANITIZED, dfprof, dfprofile, info, scopes, stacks
from support.crafted import GOLDEN, MS, File, compute, recording, scope, section, service, varint
from support.foreign import self_weights


def read(path):
    return dfprofile.Profile(Path(path).read_bytes())


def folded(profile):
    weights = Counter()
    for sample in profile.rows("sample"):
        if sample["series"] == 0:
            weights[profile.function_names(sample["stack"])] += sample["weight"]
    return weights


def assert_readers_agree(path):
    profile = read(path)
    assert profile.complete
    assert folded(profile) == {tuple(stack): weight for stack, weight in stacks(path)}
    durations = Counter()
    for serial, row in profile.tables["scope"].items():
        names = "/".join(ancestor["name"] for ancestor in profile.lineage("scope", serial))
        durations[names] += row["duration_ns"] if row["flags"] & 32 else row["end_ns"] - row["start_ns"]
    assert durations == {name: entry["total_ns"] for name, entry in scopes(path).items()}
    assert {row["key"]: row["value"] for row in profile.rows("meta")} == \
        {**info(path)["meta"], **info(path)["custom_meta"]}
    assert {row["name"]: row["value"] for row in profile.rows("stat")} == \
        {name: value for name, value in info(path)["stats"].items() if value is not None}


def refusal(path, status=1):
    """What validate says, having checked that info refuses the file too."""
    assert not dfprof("info", path, status=2).stdout
    return dfprof("validate", path, status=status).stderr


# ---- The manual ----

def test_a_reader_made_from_the_manual_agrees():
    dfprof("export", service(), "-o", "written.dfprofile")
    assert_readers_agree("written.dfprofile")
    assert sum(folded(read("written.dfprofile")).values()) == 100


def test_that_reader_agrees_on_a_live_recording():
    dfprof("record", "-o", "live.dfprofile", "--", BUILD / "demo/dfprof-demo")
    assert_readers_agree("live.dfprofile")
    assert read("live.dfprofile").rows("sample")


def test_a_file_of_version_1_reads_the_same_for_good():
    dfprof("validate", GOLDEN)
    assert_readers_agree(GOLDEN)
    assert self_weights(GOLDEN).most_common(2) == [("msort_with_tmp", 223), ("compare_postings", 86)]
    assert [info(GOLDEN)["samples"][key] for key in ("total", "attributed", "unattributed")] == [496, 493, 3]
    assert scopes(GOLDEN)["index batch"] == {
        "path": ["index batch"], "calls": 40, "unclosed": 0, "total_ns": 1646122318, "own_ns": 2398320,
        "active_ns": 1886476364, "self_samples": 1, "inclusive_samples": 493, "counters": {"documents": 7300},
        "tags": {"size": {"normal": 38, "large": 2}}, "results": {"ok": 40},
        "allocated_bytes": None, "live_bytes": None}


def test_the_manual_has_every_table_and_column():
    content = (ROOT / "tests/data/artifacts/every-table.sections").read_bytes()
    file = File()
    for chunk in content.split(b"\xff<>\xff"):
        file.raw(chunk)
    file.add("capture", sampler=1, heap_sample_bytes=4096)
    file.add("block", size=1, weight=4096)
    file.add("resident", process=1, bytes=8192)
    dfprof("export", file.save(complete=False), "-o", "written.dfprofile")
    payloads = [zstandard.decompress(payload)
                for _, kind, payload in dfprofile.chunks(Path("written.dfprofile").read_bytes())]
    written = {table: len(columns) for payload in payloads
               for table, _, columns in dfprofile.sections(payload)}
    assert written == {number: len(layout) or 1 for number, (name, _, layout) in dfprofile.TABLES.items()
                       if name not in ("late_name", "block_end")}  # reading applies these two


def test_a_late_name_replaces_its_frame_in_earlier_samples():
    file = recording()
    compute(file, 0, 3, "unknown")
    compute(file, 3, 10, "known")
    file.flush().raw(section("late_name", 1, (0, varint(1)), (0, varint(2))), rows=1)
    assert self_weights(file.save()) == {"known": 10}
    assert folded(read("crafted.dfprofile")) == {("known",): 10}


def test_the_example_in_the_manual():
    Path("example").write_bytes(bytes.fromhex("".join(re.findall(r"^([0-9a-f ]+)#", dfprofile.MANUAL, re.M))))
    dfprof("validate", "example")
    assert scopes("example")["query"]["total_ns"] == 50


def test_what_a_later_version_may_add_is_skipped():
    file = recording()
    compute(file, 0, 3, "main")
    file.flush().chunk(b"note", b"anything")
    file.raw(section(99, 2, (1, b"\1\2")), rows=2)
    name = file.text("later")
    file.raw(section("scope", 1, *((0, varint(n)) for n in (1, 0, 5, 9, 0, 0, name, 0, 0, 1 << 20, 0, 0, 0)),
                     (77, b"a new column")), rows=1)
    file.sums[1] += 1
    dfprof("validate", file.save())
    assert scopes("crafted.dfprofile")["later"]["total_ns"] == 9


@pytest.mark.parametrize("file", [File(version=2), recording().flush().chunk(b"NEWS", b"")])
def test_a_newer_file_asks_for_a_newer_reader(file):
    assert "newer dfprof" in refusal(file.save(), status=2)


# ---- Cut, damaged, empty and foreign files ----

def two_chunks():
    """Gives the bytes, and the offset of the second chunk."""
    file = recording()
    compute(file, 0, 3, "main")
    second = len(file.flush().bytes)
    compute(file, 3, 10, "main")
    file.save()
    return file.bytes, second


@pytest.mark.parametrize("tail", [lambda rest: rest[:20], lambda rest: b"", lambda rest: bytes(len(rest))],
                         ids=["within a chunk", "between chunks", "zeroed by a power failure"])
def test_a_cut_file_opens_up_to_its_last_whole_chunk(tail):
    data, second = two_chunks()
    Path("cut").write_bytes(data[:second] + tail(data[second:]))
    assert f"sound up to offset {second}" in dfprof("validate", "cut", status=1).stderr
    assert "cut is incomplete" in dfprof("export", "cut", "-o", "copy.dfprofile").stderr
    for path in "cut", "copy.dfprofile":
        assert (info(path)["complete"], info(path)["samples"]["total"]) == (False, 3)


def test_a_damaged_file_is_refused_and_its_start_can_be_saved():
    data, second = two_chunks()
    Path("bad").write_bytes(data[:second + 20] + bytes([data[second + 20] ^ 1]) + data[second + 21:])
    offset = int(re.search(r"damaged at offset (\d+)", refusal("bad"))[1])
    Path("start").write_bytes(Path("bad").read_bytes()[:offset])
    assert info("start")["samples"]["total"] == 3


@pytest.mark.parametrize("spoil, cause", [
    (lambda data: b"", "empty"),
    (lambda data: data[:5], "cut inside its header"),
    (lambda data: data + data, "data follows the end record"),
    (lambda data: data.replace(b"\r\n", b"\n"), "not one of dfprof's own"),
    (lambda data: Path("/bin/sh").read_bytes(), "not one of dfprof's own"),
    (lambda data: b"DFPROF\0\0" + bytes(300), "not one of dfprof's own"),
    (lambda data: gzip.compress(data)[:-30], "cut"),
])
def test_other_bytes_are_refused(spoil, cause):
    Path("x.dfprofile").write_bytes(spoil(two_chunks()[0]))
    assert cause in refusal("x.dfprofile")


@pytest.mark.parametrize("table, row, cause", [
    ("sample", {"stack": 9}, "sample.stack is 9, which names no row"),
    ("sample", {"scope": 9}, "sample.scope is 9, which names no row"),
    ("sample", {"series": 1}, "names a series that has no row"),
    ("sample", {"time_ns": 2**61}, "sample.time_ns is 2305843009213693952, which is out of range"),
    ("tag", {"scope": 0}, "tag.scope is 0, which names no row"),
    ("notice", {"text": 99}, "notice.text is 99, which names no row"),
    ("stack", {"parent": 5}, "out of range"),
    ("scope", {"id": 3, "parent": 2}, "names a parent that has no row"),
    ("scope", {"id": 0}, "out of range"),
    ("scope", {"start_ns": 9, "end_ns": 8}, "out of range"),
    ("scope", {"flags": 32, "own_ns": 2, "duration_ns": 1}, "own time exceeds its duration"),
    ("thread", {"id": 5}, "skips an id"),
    ("capture", {"default_series": 3}, "lacks the default series"),
    ("sample", {"weight": 2**62}, "add up to more than 63 bits"),
])
def test_unsound_rows_are_refused(table, row, cause):
    file = recording()
    file.add(table, **row)
    assert cause in refusal(file.save())


@pytest.mark.parametrize("content, rows, cause", [
    (section("text", 1, (4, b"\xff\0")), 1, "not UTF-8"),
    (section("text", 2, (4, b"one\0")), 2, "does not hold its strings"),
    (section("notice", 2, (1, b"\1")), 2, "does not hold its rows"),
    (section("notice", 1, (1, b"\1"))[:-1], 1, "does not fit its chunk"),
    (section("notice", 1, (1, b"\1")), 2, "totals in the end record"),
])
def test_unsound_sections_are_refused(content, rows, cause):
    assert cause in refusal(recording().raw(content, rows).save())


def test_validate_reports_the_worst_of_several_files():
    os.mkdir("run")
    service("run/good.dfprofile")
    assert "valid and complete" in dfprof("validate", "run").stdout
    recording().save("run/cut.dfprofile", complete=False)
    assert "good.dfprofile: valid" in dfprof("validate", "run", status=1).stdout
    assert "cannot open absent" in dfprof("validate", "run", "absent", status=2).stderr


def test_gzip_and_standard_input():
    data = gzip.compress(Path(service()).read_bytes())
    assert b"valid and complete" in dfprof("validate", "-", input=data, text=False).stdout


def test_a_file_that_is_being_recorded_says_so():
    with open(recording().save(complete=False)) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "still being recorded" in dfprof("info", "crafted.dfprofile").stderr


# ---- Limits ----

def zeros_frame(size):
    """A zstd frame of run-length blocks."""
    block = 1 << 17
    headers = [(block << 3 | 2 | (end == size)).to_bytes(3, "little")
               for end in range(block, size + 1, block)]
    return b"\x28\xb5\x2f\xfd\xc0\x38" + struct.pack("<Q", size) + b"\0".join(headers) + b"\0"


def padded():
    return recording().flush().chunk(b"fill", bytes(10_000))


def chain(table, rows):
    """Each row is the child of the one before."""
    parents = (1, b"\0" + b"\1" * (rows - 1))
    return section(table, rows, *([(2, b"\2" * rows), parents] if table == "scope" else [parents]))


PAST_A_LIMIT = {
    "bytes for the length": (lambda: recording().flush().chunk(b"ROWS", zeros_frame(1 << 29)), "LIMITS"),
    "bytes in a chunk": (lambda: File().chunk(b"fill", bytes(17 << 20))
                         .chunk(b"ROWS", zeros_frame((1 << 30) + (1 << 17))), "LIMITS"),
    "rows for the length": (lambda: recording().raw(section("sample", 10**9, (0, b"\0"))), "LIMITS"),
    "rows that wrap": (lambda: recording().raw(section("sample", 2**64 - 1, (0, b"\0"))), "LIMITS"),
    "stack depth": (lambda: padded().raw(chain("stack", 65537)), "65,536 deep"),
    "label depth": (lambda: padded().raw(chain("label", 65537)), "65,536 deep"),
    "scope depth": (lambda: padded().raw(chain("scope", 65537)), "65,536 deep"),
    "series": (lambda: recording().raw(section("series", 1025, (0, b"\0"))), "more rows than"),
    "metadata": (lambda: recording().raw(section("meta", 4097, (0, b"\0"))), "more rows than"),
}


def cap():
    """Processor time, unlike the wall clock, does not depend on the machine's load."""
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    if not SANITIZED:  # the sanitizer reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_within_a_second_and_a_gigabyte(limit):
    make, cause = PAST_A_LIMIT[limit]
    assert cause in dfprof("validate", make().save(complete=False), status=1, preexec_fn=cap).stderr


def test_a_file_at_the_limits_is_read():
    file = padded().raw(chain("stack", 65536) + section("series", 1024, (0, b"\0")), rows=65536 + 1024)
    dfprof("validate", file.raw(section("meta", 4096, (0, b"\0")), rows=4096).save())


# ---- Several files as one run ----

def rotated():
    """Three pieces of 100 ms. One job spans them all, and each has a step of its own."""
    os.mkdir("pieces")
    for piece in range(3):
        start, end = 100 * piece, 100 * piece + 100
        file = recording(start, end, capture_id="c1", piece=piece)
        file.add("stat", name="lost_samples", value=piece)
        job = scope(file, "job", 10, 290 if piece == 2 else end, id=1, flags=0 if piece == 2 else 128)
        file.add("counter", scope=job, name="rows", amount=5)
        step = scope(file, "step", start + 20, start + 30, id=10 + piece, parent=job)
        compute(file, start + 20, start + 30, "main", f"step{piece}", scope=step)
        file.save(f"pieces/run.{piece}.dfprofile")
    return sorted(Path("pieces").iterdir())


def test_rotated_pieces_are_read_as_one_capture():
    paths = rotated()
    dfprof("export", *paths[::-1], "-o", "joined.dfprofile")
    for run in "pieces", "joined.dfprofile":
        job, step = scopes(run).values()
        assert (job["calls"], job["unclosed"], job["total_ns"], job["own_ns"]) == (1, 0, 280 * MS, 250 * MS)
        assert (job["counters"], step["calls"], step["self_samples"]) == ({"rows": 15}, 3, 30)
        whole = info(run)
        assert (whole["complete"], whole["threads"], whole["samples"]["lost"]) == (True, 1, 3)
        assert whole["duration_ns"] == 300 * MS


def test_a_piece_stands_alone():
    middle = rotated()[1]
    assert stacks(middle) == [(["main", "step1"], 10)]
    assert (info(middle)["duration_ns"], scopes(middle)["job"]["unclosed"]) == (100 * MS, 1)


def test_a_missing_piece_is_a_gap():
    rotated()[1].unlink()
    assert "1 piece is missing" in dfprof("info", "pieces").stderr
    assert not info("pieces")["complete"]
    gaps = [(notice["start_ns"], notice["end_ns"]) for notice in info("pieces")["notices"]]
    assert (100 * MS, 200 * MS) in gaps


def test_captures_of_different_rates_are_weighed_by_time():
    for name, period_ns in ("fast", MS), ("slow", 10 * MS):
        file = recording(period_ns=period_ns)
        compute(file, 0, 5, name)
        file.save(name)
    assert "different rates" in dfprof("export", "fast", "slow", "-o", "both.dfprofile").stderr
    assert stacks("both.dfprofile") == [(["fast"], 5_000), (["slow"], 50_000)]
    assert info("both.dfprofile")["samples"]["total"] == 10
    assert "twice" in dfprof("info", "fast", "./fast", status=2).stderr


# ---- info ----

def test_info_gives_what_was_measured_and_null_for_the_rest():
    file = recording()
    for name, value in ("user_ns", 9 * MS), ("system_ns", MS), ("unsampled_ns", 2 * MS), \
            ("sampled_cpu_ns", 8 * MS), ("lost_samples", 0), ("dropped_scopes", 4):
        file.add("stat", name=name, value=value)
    compute(file, 0, 3, "main", scope=scope(file, "query", 0, 3, flags=4))
    compute(file, 3, 4, "main", flags=1)
    compute(file, 4, 6, "[truncated]", "deep")
    shown = info(file.save())
    assert (shown["sampler"], shown["sample_hz"], shown["effective_hz"]) == ("perf", 1000, 750)
    assert shown["cpu"] == {"user_ns": 9 * MS, "system_ns": MS, "unsampled_ns": 2 * MS, "collector_ns": None}
    assert shown["samples"] == {"total": 6, "attributed": 3, "ambiguous": 1, "unattributed": 2,
                                "inherited": 0, "lost": 0, "unresolved": 0, "truncated": 2, "unit": "samples"}
    assert shown["scopes"] == {"total": 1, "operations": 1, "implicit": 0, "dropped": 4, "unclosed": 1,
                               "crossed": 0, "invalid": None, "lost_events": None}
    text = dfprof("info", "crafted.dfprofile").stdout
    assert "2.00 ms got no samples (20.0 %)" in text and "2 truncated (33.3 %)" in text

    manual = (ROOT / "man/dfprof-info.1").read_text()
    keys = {*shown, *(key for part in ("cpu", "samples", "scopes", "stats") for key in shown[part])}
    assert keys <= set(re.findall(r"\w+", manual))


def test_info_keeps_control_characters_from_the_terminal():
    file = recording(**{"host\x1b": "\x1b]0;title\x07\x9b"})
    file.add("notice", text="\x1b[2J")
    assert not re.search("[\x1b\x07\x9b]", dfprof("info", file.save()).stdout)
