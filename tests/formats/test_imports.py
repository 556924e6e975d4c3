"""Other tools' profiles give the stacks, weights, units and times that they hold."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from support import dfprof, host, info, need, run, scopes
from support.foreign import (FILES, delta_funnel, folded, format_and_unit, go_trace, message, pprof,
                             self_weights)
from support.sql import results, rows

FIREFOX = {"main;lookup;hash": 4, "main;0x1a40": 2}
GO = {"main.main": 1, "main.main;main.work": 2}
EXPECTED = {
    "callgrind/calls.callgrind": ("Ir", {"main": 10, "main;eval": 60, "main;eval;malloc": 300,
                                         "main;parse": 30, "main;parse;malloc": 100}),
    "chrome/samples.json": ("samples", {"(root);draw": 3, "main;step": 2}),
    "chrome/spans.json": ("microseconds",
                          {"eval": 5, "request": 20, "request;eval": 60, "request;parse": 20}),
    "cpuprofile/small.cpuprofile": ("samples", {"(root);serve": 1, "(root);serve;(anonymous):4": 3}),
    "deltafunnel/small.dfprofile": ("samples", {"[no stack]": 4, "main": 1, "main;decode_a_page": 4}),
    "firefox/per-thread-v49.json": ("samples", FIREFOX),
    "firefox/shared-v75.json": ("samples", FIREFOX),
    "folded/fractions.folded": ("samples/1000",
                                {"main;parse": 1500, "main;eval": 2000, "//anon;0x1f00": 250}),
    "folded/plain.folded": ("samples", {"main;eval;std::map<int, int>::find(int const&)": 40, "main;parse": 5,
                                        "main;parse;next token": 50, "main;write;sys_write_[k]": 5}),
    "gotrace/go1.23.trace": ("samples", GO),
    "gotrace/go1.26.trace": ("samples", GO),
    "gperftools-cpu/small.prof": ("samples", {"app+0x1040;app+0x1120": 3, "app+0x1040;0x7f0000000010": 1}),
    "gperftools-heap/small.heap": ("bytes", {"my app+0x1040;my app+0x1120": 3072}),
    "perf-script/call-graph.txt": ("nanoseconds", {"main;[unknown];clear_page": 3000,
                                                   "main;lookup;hash(char const*)": 4000}),
    "perf-script/flat.txt": ("samples", {"lookup": 2, "main": 1}),
    "pprof/small.pprof": ("nanoseconds", {"main": 10 ** 7, "main;lookup;hash": 3 * 10 ** 7,
                                          "main;server+0x1a40": 2 * 10 ** 7}),
    "speedscope/mixed.json": ("milliseconds", {"main": 40, "main;eval": 2000, "main;parse": 310}),
}
TEXT_FILES = [name for name in EXPECTED
              if name.endswith((".callgrind", ".json", ".cpuprofile", ".folded", ".txt", ".heap"))]


def saved(content, name="profile"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def notices(profile):
    return dfprof("info", profile).stderr


# ---- Every format ----

@pytest.mark.parametrize("name", EXPECTED)
def test_a_format_is_known_by_content_gzipped_or_not(name):
    unit, expected = EXPECTED[name]
    content = (FILES / name).read_bytes()
    assert format_and_unit(saved(content, "misnamed.json")) == (Path(name).parent.name, unit)
    assert folded("misnamed.json") == expected
    assert folded(saved(gzip.compress(content[:20]) + gzip.compress(content[20:]))) == expected


@pytest.mark.parametrize("name", EXPECTED)
def test_converting_keeps_stacks_scopes_and_the_unit(name):
    dfprof("export", FILES / name, "--format", "dfprofile", "-o", "converted.dfprofile")
    dfprof("validate", "converted.dfprofile")
    assert format_and_unit("converted.dfprofile")[1] == EXPECTED[name][0]
    assert folded("converted.dfprofile", "--scopes") == folded(FILES / name, "--scopes")
    assert scopes("converted.dfprofile") == scopes(FILES / name)


@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_as_editors_save_it(name):
    text = (FILES / name).read_text()
    forms = ["\ufeff" + text.replace("\n", "\r\n"), "\n\n" + text.replace("\n", " \n\n"), text.rstrip()]
    if not name.endswith((".json", ".cpuprofile")):
        forms.append("Profile of 2026-01-31\n" + text)
    for form in forms:
        assert folded(saved(form)) == EXPECTED[name][1]


@pytest.mark.parametrize("name", ["callgrind/calls.callgrind", "folded/plain.folded", "pprof/small.pprof"])
def test_times_and_scopes_are_not_invented(name):
    assert scopes(FILES / name) == {}
    assert rows("sqlite", "SELECT count(time_ns) FROM samples", FILES / name) == [(0,)]
    described = info(FILES / name)
    assert (described["sample_hz"], described["cpu"]["user_ns"], described["samples"]["lost"]) == (None,) * 3


def test_imports_merge():
    dfprof("export", saved("a;b 1\n", "one"), saved("a;b 2\na;c 4\n", "two"), "-o", "both.dfprofile")
    assert folded("both.dfprofile") == {"a;b": 3, "a;c": 4}


# ---- pprof ----

def test_pprof_keeps_types_labels_inlining_and_lines():
    profile = FILES / "pprof/small.pprof"
    assert self_weights(profile, "--sample-type", "samples") == {"hash": 3, "server+0x1a40": 2, "main": 1}
    assert "samples" in dfprof("info", profile, "--sample-type", "bytes", status=2).stderr
    labels, frames = results("sqlite", """
        SELECT key, str_val, num_val, unit FROM label_sets ORDER BY key;
        SELECT name, line, inlined FROM frames JOIN functions USING (function_id) ORDER BY name""", profile)
    assert labels == [("bytes", None, 4096, "bytes"), ("route", "/users", None, None)]
    assert frames == [("hash", 3, 1), ("lookup", 30, 0), ("main", 12, 0), ("server+0x1a40", None, 0)]


@pytest.mark.parametrize("default, unit, weight", [([], "bytes", 70), ([(14, 1)], "count", 7)])
def test_pprof_default_type_with_unpacked_numbers_and_sparse_ids(default, unit, weight):
    profile = saved(gzip.compress(gzip.compress(pprof(
        (1, message((1, 3), (2, 4))), (2, message((1, 2 ** 40), (2, 7), (2, 70))),
        (4, message((1, 2 ** 40), (4, message((1, 99))))), (5, message((1, 99), (2, 5))), *default,
        strings=["space", "bytes", "grow"]))))
    assert (format_and_unit(profile), folded(profile)) == (("pprof", unit), {"grow": weight})


# ---- JSON ----

@pytest.mark.parametrize("name", ["per-thread-v49.json", "shared-v75.json"])
def test_firefox_keeps_times_threads_markers_and_lines(name):
    samples, spans, tags, threads, frames = results("sqlite", """
        SELECT time_ns, weight FROM samples ORDER BY 1;
        SELECT path, start_ns, duration_ns FROM scopes ORDER BY 1;
        SELECT value FROM tags WHERE key = 'route';
        SELECT tid, threads.name, pid, processes.name FROM threads JOIN processes USING (process_id);
        SELECT name, file, line, inlined FROM frames JOIN functions USING (function_id) ORDER BY 1""",
                                                    FILES / "firefox" / name)
    assert samples == [(1_000_000, 3), (5_500_000, 2), (21_000_000, 1)]
    assert spans == [("request", 0, 11_000_000), ("request/parse", 5_000_000, 1_000_000)]
    assert (tags, threads) == ([("/users",)], [(8, "worker", 7, "server")])
    assert frames == [("0x1a40", None, None, 0), ("hash", "server.c", 3, 1), ("lookup", "server.c", 30, 0),
                      ("main", "server.c", 12, 0)]


def test_chrome_spans_have_exact_durations_and_tags():
    found = scopes(FILES / "chrome/spans.json")
    assert {path: scope["total_ns"] for path, scope in found.items()} == {
        "request": 100_000, "request/parse": 20_000, "request/eval": 60_000, "eval": 5_000, "fetch": 190_000}
    assert found["request"]["tags"] == {"route": {"/users": 1}, "status": {"ok": 1}}
    assert folded(FILES / "chrome/spans.json", "--thread", "gpu") == {"eval": 5}


def test_chrome_samples_belong_to_the_span_on_their_thread():
    assert scopes(FILES / "chrome/samples.json")["task"]["self_samples"] == 2


@pytest.mark.parametrize("ending", ["", ",", ",\n", "]", ",]"])
def test_a_chrome_array_needs_no_closing_bracket(ending):
    profile = saved('[{"ph": "X", "name": "a", "ts": 1.5, "dur": 0.25}' + ending)
    assert (format_and_unit(profile), folded(profile)) == (("chrome", "nanoseconds"), {"a": 250})


def test_chrome_spans_with_no_end_get_no_time():
    profile = saved(json.dumps([{"ph": "E", "ts": 0}, {"ph": "B", "name": "open", "ts": 1},
                                {"ph": "X", "name": "untimed", "ts": 2, "tdur": 9},
                                {"ph": "X", "name": "whole", "ts": 3, "dur": 4}]))
    assert folded(profile) == {"open;whole": 4}
    assert scopes(profile)["open/untimed"]["total_ns"] is None
    assert "no beginning in the file were skipped: 1" in notices(profile)
    assert "do not end in the file: 1" in notices(profile)


def test_only_speedscope_events_have_durations():
    found = scopes(FILES / "speedscope/mixed.json")
    assert {path: scope["total_ns"] for path, scope in found.items()} == {"main": 10 ** 8,
                                                                          "main/parse": 6 * 10 ** 7}


# ---- Text ----

@pytest.mark.parametrize("root", ["[unknown]", "{closure}", "[[vdso]]", "#1", "<module>", "BZh"])
def test_a_folded_stack_may_start_like_another_format(root):
    assert rows("sqlite", "SELECT name FROM functions", saved(f"{root};f 3\n")) == [(root,), ("f",)]


@pytest.mark.parametrize("text, notice", [
    ("a;b 1\na;c\na;d 2\n", "skipped: 1, from line 2"),
    ("a;b 1 2\na;c 3 4\n", "difffolded.pl"),
    ("apples 3\npears 4\n", "check that it is a profile"),
    ("app 1 5.1: 9 cycles:\n\t10 leaf (app)\n", "may be cut short"),
    ("events: Ir\nfn=main\n1 5\ncfn=lost\ncalls=1 9\n2 40\n", "may be cut short"),
])
def test_doubtful_text_is_read_with_a_notice(text, notice):
    assert notice in notices(saved(text))


def test_whole_files_are_not_doubted():
    assert not [name for name in EXPECTED if re.search("cut short|skipped|check that", notices(FILES / name))]


def test_perf_events_and_threads_stay_apart():
    profile = FILES / "perf-script/call-graph.txt"
    assert folded(profile, "--sample-type", "page-faults") == {"main": 7}
    assert folded(profile, "--thread", "web worker") == {"main;lookup;hash(char const*)": 4000}
    assert rows("sqlite", "SELECT time_ns FROM samples ORDER BY 1", profile) == [(0,), (2 * 10 ** 6,),
                                                                                 (4 * 10 ** 6,)]


def test_callgrind_self_costs_are_exact_under_recursion():
    profile = FILES / "callgrind/recursion.callgrind"
    assert self_weights(profile) == {"main": 10, "visit": 50, "children": 40}
    assert rows("sqlite", "SELECT sum(weight) FROM samples", profile, "--sample-type", "Memory") == [(32,)]
    assert "estimates" in notices(profile)


def test_callgrind_lines_follow_relative_positions_and_inlined_files():
    assert rows("sqlite", """
        SELECT line_file, line, sum(weight) FROM samples JOIN stack_frames USING (stack_id)
        JOIN frames USING (frame_id) WHERE position = 0 GROUP BY 1, 2 ORDER BY 1, 2""",
                FILES / "callgrind/calls.callgrind") == [
        ("alloc.c", 4, 50), ("alloc.c", 5, 350), ("inline.h", 7, 20), ("server.c", 10, 10),
        ("server.c", 20, 30), ("server.c", 30, 40)]


# ---- Go and Delta Funnel ----

@pytest.mark.parametrize("version", [22, 23, 25, 26])
def test_go_events_follow_their_causes_whatever_the_clocks_say(version):
    states, spans, tags, heap = results("sqlite", """
        SELECT g, to_state, duration_ns FROM g_transitions ORDER BY end_time_ns;
        SELECT path, duration_ns, active_ns FROM scopes ORDER BY 1;
        SELECT key, value FROM tags;
        SELECT value FROM metrics WHERE name LIKE '/memory/%'""", saved(go_trace(version)))
    assert states == [(1, "running", 0), (2, "runnable", 0), (2, "running", 1), (2, "waiting", 29_999),
                      (1, "running", 1_000_000), (2, "waiting", 943_000), (2, "runnable", 7_000),
                      (1, "syscall", 18_000), (1, "runnable", 20_001), (2, "running", 40_000),
                      (2, "notexist", 10_000)]
    assert spans == [("request", 100_000, 50_000), ("request/parse", 50_000, 50_000)]
    assert (tags, heap) == ([("route", "/users")], [(4096,)])


def test_a_cut_go_trace_is_read_to_its_last_whole_generation():
    profile = saved(go_trace()[:-10])
    assert (folded(profile), info(profile)["complete"]) == (GO, False)
    assert "cut short" in notices(profile)


def test_delta_funnel_parents_may_come_last_and_names_be_long():
    name = "decode" * 20
    profile = saved(delta_funnel([(7, 3, "scan", 200, 500, 4), (3, None, "query", 100, 1100, 0)],
                                 [(7, 2, 1, name, 4), (7, 1, None, "main", 0)]))
    assert folded(profile, "--scopes") == {f"scope:query;scope:scan;main;{name}": 4}
    assert {path: scope["total_ns"] for path, scope in scopes(profile).items()} == {"query": 1000,
                                                                                    "query/scan": 300}


# ---- Files from the real tools ----

def test_perf_data_and_its_script_agree_with_perf_report():
    recorded = run(need("perf"), "record", "-N", "-g", "-e", "cpu-clock:u", "-o", "perf.data",
                   host("imported.c", link=False), 10 ** 8, status=None)
    if recorded.returncode:
        pytest.skip(f"perf cannot record here: {recorded.stderr.strip()[:200]}")
    total = re.search(r"Event count \(approx.\): (\d+)", run("perf", "report", "--stdio").stdout).group(1)
    weights = self_weights("perf.data")
    assert format_and_unit("perf.data") == ("perf-data", "nanoseconds")
    assert (weights.total(), weights.most_common(1)[0][0]) in [(int(total), "grind"), (int(total), "mix")]
    assert folded(saved(run("perf", "script").stdout)) == folded("perf.data")
    assert "perf script" in dfprof("info", saved(Path("perf.data").read_bytes()[:200]), status=2).stderr


def test_valgrind_output_agrees_with_callgrind_annotate():
    run(need("valgrind"), "--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes",
        "--callgrind-out-file=out", host("imported.c", link=False), 10 ** 5)
    report = run("callgrind_annotate", "--auto=no", "out").stdout.replace(",", "")
    weights = self_weights("out")
    assert weights.most_common(1) == [("grind", int(re.search(r"(\d+) \(.*:grind", report).group(1)))]
    assert weights.total() == int(re.search(r"^totals: (\d+)", Path("out").read_text(), re.M).group(1))


# ---- Raw addresses ----

def raw_firefox(path, build_id, image_offset, _file_offset):
    return json.dumps({
        "meta": {"preprocessedProfileVersion": 49}, "libs": [{"path": path, "codeId": build_id}],
        "threads": [{"stringArray": [hex(image_offset)], "resourceTable": {"lib": [0], "name": [0]},
                     "funcTable": {"name": [0], "resource": [0]},
                     "frameTable": {"func": [0], "address": [image_offset]},
                     "stackTable": {"frame": [0], "prefix": [None]},
                     "samples": {"stack": [0], "time": [1], "weight": [5]}}]})


def raw_pprof(path, build_id, _image_offset, file_offset):
    start = 0x7F0000005000
    return pprof((2, message((1, 1), (2, 5))),
                 (3, message((1, 1), (2, start), (3, start + 0x9000), (4, 0x1000), (5, 3), (6, 4))),
                 (4, message((1, 1), (2, 1), (3, start + file_offset - 0x1000))), strings=[path, build_id])


@pytest.mark.parametrize("build", [raw_firefox, raw_pprof])
@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
def test_raw_addresses_are_named_from_the_right_binary_only(build, layout):
    program = host("imported.c", layout, "-Wl,--build-id", link=False)
    elf = run(need("readelf"), "-Wlns", program).stdout
    address = int(re.search(r"(\w{16}) .* in_mix", elf).group(1), 16)
    base = int(re.search(r"LOAD +\w+ (\w+)", elf).group(1), 16)
    offset, start = (int(word, 16) for word in re.search(r"LOAD +(\w+) (\w+).* R E", elf).groups())
    profile = saved(build("/elsewhere/imported", re.search(r"Build ID: (\w+)", elf).group(1), address - base,
                          address - start + offset))
    unnamed = folded(profile)
    assert info(profile)["samples"]["unresolved"] == 5

    assert folded(profile, "--binary", program) == {"grind;mix": 5}
    assert folded(profile, "--symbol-dir", program.parent, "--include", "mix") == {"grind;mix": 5}
    dfprof("symbolize", profile, "--binary", program, "-o", "named.dfprofile")
    assert folded("named.dfprofile") == {"grind;mix": 5}

    shutil.copy(need("readelf"), "imported")
    assert "another build" in dfprof("info", profile, "--binary", "imported", status=2).stderr
    assert folded(profile, "--symbol-dir", ".") == unnamed
