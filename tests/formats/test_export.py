"""The exports, read by the consumers that Debian has and by dfprof itself. The viewers that Debian lacks are
in tests/interop/test_viewers.py."""

import gzip
import json
import os
import pstats
import pty
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import DFPROF, dfprof, info, lacking, need, run, scopes, stacks
from support.crafted import AWKWARD_NAMES, GOLDEN, MS, File, awkward, compute, recording, scope, service
from support.foreign import self_weights

OUTPUTS = {"folded": "x.folded", "semantic": "x.semantic.json", "pprof": "x.pb.gz",
           "firefox": "x.firefox.json", "speedscope": "x.speedscope.json", "chrome": "x.trace.json",
           "pftrace": "x.pftrace", "callgrind": "callgrind.out.1", "pstats": "x.pstats", "dot": "x.dot",
           "svg": "X.SVG", "otlp": "x.otlp", "dfprofile": "x.dfprofile"}
WITH_STACKS = ["folded", "pprof", "firefox", "speedscope", "chrome", "dfprofile"]

# Of crafted.service(). "walk" is recursive, and a root's callee in two ways.
SELF = {"next_token": 40, "hash": 35, "parse": 10, "walk": 10, "idle": 5}
TOTAL = {"main": 75, "parse": 50, "next_token": 40, "hash": 35, "walk": 30, "work": 25, "visit": 20,
         "idle": 5}


def export(profile, name, *options):
    dfprof("export", profile, "-o", OUTPUTS[name], *options)
    return OUTPUTS[name]


def pprof_top(path, *options):
    """{function: (self, total)}"""
    table = run(need("go"), "tool", "pprof", "-top", "-nodefraction=0", *options, path,
                env={"HOME": Path.cwd()}).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)", table, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def annotated(path, *options):
    result = run(need("callgrind_annotate"), "--auto=no", "--threshold=100", "--show-percs=no", *options,
                 path)
    assert not result.stderr
    rows = re.findall(r"^ *([\d,]+) +(?:\S*?:)?(.*?)(?: \[\S+\])?$", result.stdout, re.M)
    return {name: int(cost.replace(",", "")) for cost, name in rows if cost != "0"}


def graph(path):
    """Graphviz's nodes, as {name: its label's other lines}, and its edges, as {(caller, callee): edge}."""
    result = run(need("dot"), "-Tjson", path)
    assert not result.stderr
    drawn = json.loads(result.stdout)
    labels = [[step["text"] for step in node["_ldraw_"] if "text" in step]
              for node in drawn.get("objects", [])]
    return ({lines[0]: lines[1:] for lines in labels},
            {(labels[edge["tail"]][0], labels[edge["head"]][0]): edge for edge in drawn.get("edges", [])})


def flames(path):
    """[(name, left, width, top)], the last three in percent and pixels."""
    frames = ElementTree.parse(path).getroot().findall("{*}svg")
    return [(frame.find("{*}text").text, *(float(frame.get(key).rstrip("%")) for key in ("x", "width", "y")))
            for frame in frames]


# ---- The consumers ----

def test_flamegraph_pl_reads_folded():
    script = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    if not script.exists():
        lacking("libdevel-nytprof-perl")
    for profile, total, frame in (service(), 100, "next_token (40 "), (awkward(), 21, "semi:colon (4 "):
        result = run("perl", script, export(profile, "folded"))
        assert not result.stderr and f"all ({total} samples" in result.stdout and frame in result.stdout


def test_go_reads_pprof():
    path = export(service(), "pprof")
    assert pprof_top(path) == {name + " (inline)" * (name == "next_token"): (SELF.get(name, 0), total)
                               for name, total in TOTAL.items()}
    assert pprof_top(path, "-sample_index=cpu", "-unit=ms", "-tagfocus=scope=query/parse")["main"] == (0, 50)
    assert pprof_top(path, "-tagfocus=table=users", "-tagignore=thread=main")["hash"] == (15, 15)
    assert pprof_top(path, "-sample_index=blocked", "-unit=ms", "-tagfocus=syscall=fs")["fsync"] == (25, 25)
    assert pprof_top(path, "-lines")["parse /home/ada/app.c:20"] == (10, 50)


def test_callgrind_annotate_reads_callgrind():
    path = export(service(), "callgrind")
    assert annotated(path) == {"PROGRAM TOTALS": 100, **SELF}
    assert annotated(path, "--inclusive=yes") == {"PROGRAM TOTALS": 100, **TOTAL}


def test_callgrind_keeps_the_cost_of_a_root_that_is_also_called():
    Path("in.folded").write_text("a;b;a;c 3\nb;a 2\n")
    inclusive = annotated(export("in.folded", "callgrind"), "--inclusive=yes")
    assert [inclusive[name] for name in "abc"] == [5, 5, 3]


def test_python_reads_pstats():
    stats = pstats.Stats(export(service(), "pstats"))
    rows = {name: row for (_, _, name), row in stats.stats.items()}
    assert stats.total_tt == pytest.approx(0.1)
    assert {name: (calls, round(own * 1000), round(total * 1000))
            for name, (_, calls, own, total, _) in rows.items()} == \
        {name: (total, SELF.get(name, 0), total) for name, total in TOTAL.items()}
    assert {name: round(row[3] * 1000) for (_, _, name), row in rows["hash"][4].items()} == \
        {"walk": 20, "work": 15}


def test_pstats_adds_up_functions_that_it_cannot_tell_apart():
    file = recording()
    for binary in "a.so", "b.so":
        function = file.add("function", name="inline", file="x.h", module=file.add("module", path=binary))
        file.add("sample", weight=2**40, stack=file.add("stack", frame=file.add("frame", function=function)))
    assert pstats.Stats(export(file.save(), "pstats")).total_calls == 2**41


def test_graphviz_reads_dot():
    nodes, edges = graph(export(service(), "dot"))
    assert nodes == {name: ["self {0} ({0}.0 %)".format(SELF.get(name, 0)), f"total {total} ({total}.0 %)"]
                     for name, total in TOTAL.items()}
    assert [int(edges[call]["label"]) for call in (("main", "walk"), ("walk", "walk"), ("work", "hash"))] == \
        [20, 20, 15]


def test_a_limited_graph_keeps_the_top_function_and_bridges_the_rest():
    Path("in.folded").write_text(";".join(f"layer{i}" for i in range(200)) + ";hot 9\nlayer0;cold 1\n")
    nodes, edges = graph(export("in.folded", "dot", "--nodes", "6"))
    assert len(nodes) == 6 and nodes["hot"][0] == "self 9 (90.0 %)"
    assert [edge["style"] for (_, callee), edge in edges.items() if callee == "hot"] == ["dashed"]


def test_the_flame_graph_is_to_scale():
    frames = flames(export(service(), "svg"))
    assert [frame[:3] for frame in frames[:5]] == \
        [("all", 0, 100), ("main", 0, 75), ("idle", 0, 5), ("parse", 5, 50), ("next_token", 5, 40)]
    assert frames[0][3] > frames[1][3] > frames[2][3] == frames[3][3] > frames[4][3]


def test_the_flame_graph_says_what_it_leaves_out():
    Path("in.folded").write_text("main;big 1000000\nmain;a 1\nmain;b 1\n")
    assert [name for name, *_ in flames(export("in.folded", "svg"))] == ["all", "main", "big"]
    assert "2 frames below 100 each are not drawn" in Path(OUTPUTS["svg"]).read_text()


def test_chrome_spans_nest_or_are_async():
    events = json.loads(Path(export(service(), "chrome")).read_text())["traceEvents"]
    assert [(event["name"], event["ph"], event["ts"] // 1000) for event in events if event["ph"] != "M"] == [
        ("query", "X", 0), ("parse", "X", 0), ("upload", "b", 60), ("upload", "e", 300), ("commit", "X", 70),
        ("first", "X", 200), ("second", "b", 210), ("second", "e", 230), ("query (entered)", "X", 10)]


def test_the_consumers_agree_on_a_recording():
    expected = self_weights(GOLDEN)
    top, total = expected.most_common(1)[0], expected.total()
    in_pprof = pprof_top(export(GOLDEN, "pprof"))
    assert sum(own for own, _ in in_pprof.values()) == total and next(iter(in_pprof.values()))[0] == top[1]
    assert list(annotated(export(GOLDEN, "callgrind")).items())[:2] == [("PROGRAM TOTALS", total), top]
    assert self_weights(OUTPUTS["callgrind"]) == expected
    stats = pstats.Stats(export(GOLDEN, "pstats")).sort_stats("tottime")
    period_s = info(GOLDEN)["series"][0]["period_ns"] / 1e9
    assert (stats.fcn_list[0][2], round(stats.total_tt / period_s)) == (top[0], total)
    assert graph(export(GOLDEN, "dot", "--nodes", "10"))[0][top[0]][0].startswith(f"self {top[1]} ")


def test_names_stay_text_for_every_consumer():
    profile, plain = awkward(), AWKWARD_NAMES[:2]
    assert [pprof_top(export(profile, "pprof"))[name][0] for name in plain] == [1, 2]
    assert [annotated(export(profile, "callgrind"))[name] for name in plain] == [1, 2]
    assert set(plain) < {name for _, _, name in pstats.Stats(export(profile, "pstats")).stats}
    assert set(plain) < {name for name, *_ in flames(export(profile, "svg"))}
    assert {f"scope:{name}" for name in plain} < set(graph(export(profile, "dot", "--scopes"))[0])
    for name in "folded", "semantic", "firefox", "speedscope", "chrome", "callgrind", "dot", "svg":
        assert not re.search("[\x1b\x9b]", Path(export(profile, name, "--scopes")).read_text()), name


# ---- Export, then import ----

@pytest.mark.parametrize("name", WITH_STACKS)
def test_import_gives_the_same_stacks(name):
    for profile in service(), awkward(), GOLDEN:
        assert stacks(export(profile, name)) == stacks(profile)
        assert info(OUTPUTS[name])["samples"]["total"] == info(profile)["samples"]["total"]


@pytest.mark.parametrize("name", WITH_STACKS[:-1])
def test_scopes_can_be_frames(name):
    assert sum(weight for stack, weight in stacks(export(service(), name, "--scopes"))
               if stack[:2] == ["scope:query", "scope:parse"]) == 50
    assert self_weights(OUTPUTS[name]) == SELF


@pytest.mark.parametrize("name", ["firefox", "chrome", "dfprofile"])
def test_import_gives_the_same_scopes(name):
    found = scopes(export(service(), name))
    assert {path: found[path]["total_ns"] for path in ("query", "query/parse")} == \
        {"query": 100 * MS, "query/parse": 50 * MS}
    assert found["query/parse"]["self_samples"] == 50 and found["query"]["tags"]["table"] == {"users": 1}


@pytest.mark.parametrize("name", ["pprof", "firefox", "speedscope", "chrome"])
def test_waits_keep_their_unit(name):
    imported = info(export(service(), name, "--weight", "blocked"))["samples"]
    assert imported["total"] * {"nanoseconds": 1, "milliseconds": MS}[imported["unit"]] == 25 * MS


@pytest.mark.parametrize("name", [*WITH_STACKS, "callgrind"])
def test_one_foreign_format_converts_to_another(name):
    Path("in.folded").write_text("main;a 7\nmain;b;a 5000000000\nother 1\n")
    assert self_weights(export("in.folded", name)) == {"a": 5000000007, "other": 1}


@pytest.mark.parametrize("name", ["firefox", "chrome"])
def test_threads_with_one_id_stay_apart(name):
    dfprof("export", service("a.dfprofile"), service("b.dfprofile"), "-o", OUTPUTS[name])
    assert (info(OUTPUTS[name])["processes"], info(OUTPUTS[name])["threads"]) == (2, 4)
    assert scopes(OUTPUTS[name])["query"]["calls"] == 2


# ---- The command ----

@pytest.mark.parametrize("name", OUTPUTS)
def test_the_name_gives_the_format_and_redaction_leaves_nothing_private(name):
    def content(data):
        if name == "dfprofile":
            return dfprof("export", "-", "-f", "firefox", input=data, text=False).stdout
        return gzip.decompress(data) if name == "pprof" else data

    written = Path(export(service(), name, "--redact")).read_bytes()
    assert written == dfprof("export", "service.dfprofile", "-f", name, "--redact", text=False).stdout
    assert b"parse" in content(written) and not re.search(rb"\bada\b|hal9000|hunter2", content(written))
    assert os.stat(OUTPUTS[name]).st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", [*WITH_STACKS, "callgrind"])
def test_filters_apply(name):
    assert self_weights(export(service(), name, "--thread", "worker", "--exclude", "walk")) == {"hash": 15}


def test_a_filtered_file_makes_up_no_operation():
    file = recording()
    scope(file, "query", 0, 5)
    compute(file, 0, 3, "idle", thread=file.add("thread", process=1, tid=101, name="helper"))
    kept = info(export(file.save(), "dfprofile", "--thread", "helper"))
    assert (kept["filtered"], kept["scopes"]["total"], kept["samples"]["unattributed"]) == (True, 0, 3)


def test_a_gz_name_is_gzipped():
    dfprof("export", service(), "-o", "x.firefox.json.gz", "--title", "Nightly")
    assert json.load(gzip.open("x.firefox.json.gz"))["meta"]["product"] == "Nightly"


def test_a_capture_of_markers_only():
    file = File()
    scope(file, "query", 0, 5, thread=0)
    profile = file.save()
    for name in "firefox", "chrome":
        assert scopes(export(profile, name))["query"]["total_ns"] == 5 * MS
    assert "only markers" in dfprof("export", profile, "-o", "x.svg", status=2).stderr
    assert not Path("x.svg").exists()


def test_a_capture_too_short_for_a_sample():
    profile = recording().save()
    assert not pprof_top(export(profile, "pprof")) and graph(export(profile, "dot")) == ({}, {})
    assert [name for name, *_ in flames(export(profile, "svg"))] == ["all"]
    assert json.loads(Path(export(profile, "speedscope")).read_text())["profiles"] == []
    assert "no samples" in dfprof("export", profile, "-o", "x.pstats", status=2).stderr


def test_what_a_format_cannot_hold_is_said():
    Path("in.folded").write_text("main 3\n")
    assert "no times" in dfprof("export", "in.folded", "-o", "x.pftrace", status=2).stderr
    assert "no times" in dfprof("export", "in.folded", "-o", "x.firefox.json").stderr
    assert "not time" in dfprof("export", "in.folded", "-o", "x.pstats").stderr
    assert "left out: 12" in dfprof("export", service(), "-o", "x.trace.json").stderr
    assert "weights are lost" in dfprof("export", service(), "--weight", "blocked", "-o", "x.pftrace").stderr
    file = recording()
    compute(file, 0, 1, "main")
    file.add("sample", weight=-3, stack=file.stack("freed"))
    assert "negative" in dfprof("export", file.save(), "-o", "x.svg", status=2).stderr
    assert self_weights(export("crafted.dfprofile", "pprof")) == {"main": 1, "freed": -3}


@pytest.mark.parametrize("options, cause", [
    (["-o", "x.json"], "add --format"),
    ([], "name an output"),
    (["-o", "x.html"], "dfprof report"),
    (["-f", "flame"], "no format 'flame'"),
    (["-o", "service.dfprofile"], "one of the inputs"),
    (["-o", "old.svg", "--no-clobber"], "already exists"),
    (["-o", "old.svg", "--scope", "absent"], "absent"),
    (["-o", "nowhere/x.svg"], "cannot write"),
    *((["-f", name, "-o", "/dev/full"], "No space left") for name in ("svg", "pprof", "dfprofile")),
])
def test_a_refusal_names_its_cause_and_harms_no_file(options, cause):
    Path("old.svg").write_text("old")
    before = Path(service()).read_bytes()
    assert cause in dfprof("export", "service.dfprofile", *options, status=2).stderr
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == \
        {"old.svg": b"old", "service.dfprofile": before}


def test_binary_formats_stay_off_a_terminal():
    primary, terminal = pty.openpty()
    result = subprocess.run([DFPROF, "export", service(), "-f", "pprof"], stdout=terminal,
                            stderr=subprocess.PIPE)
    os.close(terminal)
    os.close(primary)
    assert result.returncode == 2 and b"terminal" in result.stderr
