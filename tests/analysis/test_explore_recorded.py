"""The terminal commands on real recordings."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, dfprof, dfprof_json, host

SOURCE = ROOT / "tests/hosts/lookups.c"


def record(path, *options, flags=(), arguments=()):
    dfprof("record", "-o", path, *options, "--", host("lookups.c", *flags), *arguments)
    return path


@pytest.fixture(scope="module")
def lookups(tmp_path_factory):
    return record(tmp_path_factory.mktemp("lookups") / "run.dfprofile")


def findings(path):
    said = reversed(dfprof_json("inspect", path)["findings"])
    return {each["kind"]: "".join(part["text"] for part in each["parts"]) for each in said}


def test_inspect_goes_from_operation_to_phase_to_function(lookups):
    rows = dfprof_json("inspect", lookups, "--filter", "read_disk")["rows"]
    assert [(row["kind"], row["name"]) for row in rows] == [
        ("operation", "lookup"),
        ("phase", "fetch"),
        ("function", "read_disk"),
    ]
    assert (rows[0]["calls"], rows[1]["calls"], rows[0]["counters"]) == (40, 2, {"keys": 80})
    assert rows[2]["inclusive"] > 0.9 * rows[1]["inclusive"]
    site = dfprof_json("inspect", lookups, "--semantic", "fetch")["opened"]["detail"]["site"]
    assert site["function"] == "lookup" and '"fetch"' in SOURCE.read_text().splitlines()[site["line"] - 1]


@pytest.mark.patient
def test_findings_explain_the_slow_calls():
    """On a busy machine, one of the two may rightly get another cause."""
    said = findings(record("run.dfprofile"))
    assert all(cause in said["slow_calls"] for cause in ("lookup/fetch", "read_disk", "cache=miss"))
    assert "2 of 40 calls" in said["failed"] and "unexplained" in said and "unoptimised" not in said


def test_top_libs_and_summary_agree(lookups):
    assert dfprof_json("top", lookups)["rows"][0]["name"] == "read_disk"
    assert dfprof_json("top", lookups, "--tag", "cache=hit")["rows"][0]["name"] == "parse_key"
    module = dfprof_json("libs", lookups)["modules"][0]
    assert (module["name"], module["symbols"], module["unresolved"]) == ("lookups", "debug", 0)
    chain = [row["name"] for row in dfprof_json("summary", lookups)["hottest_chain"]]
    assert chain[-3:] == ["main", "lookup", "read_disk"]


def test_annotate_marks_the_hot_line_unless_the_source_changed(lookups):
    assert re.search(r"> \d+ +SPIN\(200\); /\* the hot line", dfprof("annotate", lookups, "read_disk").stdout)
    shutil.copy(SOURCE, "lookups.c")
    assert dfprof_json("annotate", lookups, "--source-dir", ".")["functions"][0]["source"] == "shown"
    Path("lookups.c").write_text(SOURCE.read_text().replace("200", "100"))
    text = dfprof("annotate", lookups, "--source-dir", ".").stdout
    assert "has changed" in text and "SPIN" not in text


def test_a_debug_build_with_an_escape_in_a_name():
    path = record("run.dfprofile", flags=("-O0",), arguments=["\033[2Jcommit"])
    assert "in lookups" in findings(path)["unoptimised"]
    text = dfprof("inspect", path).stdout
    assert "\033" not in text and r"\x1b[2Jcommit" in text


def test_programs_without_markers_rank_by_samples():
    program = host("lookups.c", "-DDFPROF_DISABLE", link=False)
    dfprof("record", "-o", "run.dfprofile", "--", "sh", "-c", '"$0" | cat', program)
    assert dfprof_json("inspect", "run.dfprofile")["rows"][0]["name"] == "lookups"
    assert dfprof_json("report", "run.dfprofile")["scopes"][0]["name"] == "lookups"


def test_waits_name_the_system_call_and_its_caller():
    path = record("run.dfprofile", "--waits")
    assert re.match(r"commit spends .* in clock_nanosleep, from wal_flush", findings(path)["blocked"])
    blocked = dfprof_json("top", path, "--weight", "blocked", "--scope", "commit")
    assert "clock_nanosleep" in blocked["rows"][0]["name"] and blocked["blocking"][0]["kind"] == "sleep"


@pytest.mark.parametrize(
    "options, launcher, title",
    [
        ([], ["env", "X=1", "nice"], "job_queue"),
        ([], ["timeout", "100"], "job_queue"),
        ([], ["sh", "-c", '"$0" "$1"; /bin/true'], "sh"),
        (["--profile-name", "nightly"], ["env"], "nightly"),
    ],
)
def test_the_title_is_the_program_and_not_its_launcher(options, launcher, title):
    shutil.copy(host("job_queue.c"), "job_queue")
    dfprof("record", "-o", "run.dfprofile", *options, "--", *launcher, "./job_queue", "in-place")
    assert dfprof_json("inspect", "run.dfprofile")["capture"]["name"] == title
    assert dfprof("inspect", "run.dfprofile").stdout.startswith(f"Profile of {title}\n")


def test_the_bottleneck_of_a_script_is_its_own_function_and_not_the_interpreter():
    Path("pack.py").write_text(
        "import random, time, zlib\n"
        "def pack_rows(data):\n"
        "    while time.process_time() < 0.5:\n"
        "        zlib.compress(data)\n"
        "pack_rows(random.randbytes(1 << 18))\n"
    )
    dfprof("record", "-o", "run.dfprofile", "--", sys.executable, "pack.py")
    parts = dfprof_json("summary", "run.dfprofile")["bottleneck"]["parts"]
    assert re.match(r"The heaviest function is \S*pack_rows, in deflate:", "".join(p["text"] for p in parts))


def test_a_thread_counts_once_across_exec_and_processes_show_their_commands():
    dfprof("record", "-o", "run.dfprofile", "--", "env", "X=1", "sh", "-c", "sleep 0.21; sleep 0.22; :")
    answer = dfprof_json("threads", "run.dfprofile")
    assert answer["thread_count"] == dfprof_json("info", "run.dfprofile")["threads"] == 3
    assert answer["thread_rows"] == len(answer["threads"]) > 3
    assert (answer["series"][0]["name"], answer["series"][0]["label"]) == ("cpu", "CPU")
    table = dfprof("threads", "run.dfprofile").stdout
    assert "They are of 3 threads" in table and "sleep 0.21" in table and "sleep 0.22" in table
