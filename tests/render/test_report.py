"""`dfprof report` as a command: its files, its model, and what it keeps private."""

import json
import re
import stat
from pathlib import Path

import pytest
from support import dfprof, dfprof_json
from support.scripted import profile, scope, thread, work

SOURCE = "int main(void)\n{\n    return secret_sum(); /* <b> */\n}\n"


def embedded(path):
    page = Path(path).read_text()
    return json.loads(re.search(r'<script type="application/json".*?>(.*)</script>', page)[1])


@pytest.fixture
def private():
    """A profile that names its host, user, folders and arguments wherever it can."""
    copier = thread("ada@build7", work(5, "copy@/home/ada/lib/libcopy.so"))
    return profile("run", scope("load /home/ada/plans/q3.csv", work(30, "parse:7"), copier),
                   scope("hunter2", work(5)), host="build7.example", user="ada", cwd="/home/ada/plans",
                   kernel="6.1", command="/home/ada/bin/tool --password hunter2",
                   custom={"input": "/home/ada/plans/q3.csv"})


def with_source(folder):
    """A profile of three samples on line 3 of a file that exists."""
    source = Path(folder, "main.c").resolve()
    source.parent.mkdir()
    source.write_text(SOURCE)
    Path("lines.callgrind").write_text(f"# callgrind format\nevents: Ir\nfl={source}\nfn=main\n3 3\n")
    return "lines.callgrind"


def test_the_page_holds_the_model_that_json_prints_and_is_private_and_repeatable(private):
    result = dfprof("report", private, "-o", "a.html")
    assert (result.stdout, result.stderr) == ("", "")
    assert embedded("a.html")["model"] == dfprof_json("report", private)
    assert stat.S_IMODE(Path("a.html").stat().st_mode) == 0o600
    assert dfprof("report", private, "-o", "-").stdout == Path("a.html").read_text()


def test_the_default_name_replaces_only_an_earlier_report(private):
    assert dfprof("report", private).stdout == "run.html\n"
    assert dfprof("report", private).stdout == "run.html\n"
    Path("run.html").write_text("mine")
    assert "run.html" in dfprof("report", private, status=2).stderr
    assert Path("run.html").read_text() == "mine"


def test_a_failure_or_a_refusal_leaves_files_alone(private):
    Path("old.html").write_text("old")
    Path("junk").write_bytes(bytes(range(256)))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "exists" in dfprof("report", private, "-o", "old.html", "--no-clobber", status=2).stderr
    assert "one of the inputs" in dfprof("report", private, "-o", private, status=2).stderr
    assert "junk" in dfprof("report", "junk", "-o", "old.html", status=2).stderr
    assert "nowhere" in dfprof("report", private, "--scope", "nowhere", "-o", "old.html", status=2).stderr
    assert "name a profile" in dfprof("report", status=2).stderr
    assert "space" in dfprof("report", private, "-o", "/dev/full", status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_redaction_removes_host_user_folders_and_arguments_and_keeps_the_figures(private):
    secrets = ["build7", "ada", "/home", "plans", "hunter2", "password"]
    texts = {}
    for name, options in {"plain": (), "redacted": ("--redact",)}.items():
        dfprof("report", private, "-o", f"{name}.html", *options)
        texts[name] = re.sub(r'"bytes": "[^"]*"', "", json.dumps(embedded(f"{name}.html")))
    assert all(secret in texts["plain"] for secret in secrets)
    assert not any(secret in texts["redacted"] for secret in secrets)
    plain, redacted = (embedded(f"{name}.html") for name in texts)
    assert redacted["model"]["capture"]["command"] == "tool"
    assert [row["name"] for row in redacted["model"]["scopes"]] == ["load q3.csv", "[argument]"]
    assert redacted["detail"]["totals"] == plain["detail"]["totals"]

    dfprof("export", private, "--redact", "-o", "shared.dfprofile")
    assert dfprof_json("report", "shared.dfprofile") == redacted["model"]


def test_metadata_keys_pick_what_is_listed(private):
    dfprof("report", private, "--metadata-keys", "kernel, input", "-o", "a.html")
    assert [entry["key"] for entry in embedded("a.html")["model"]["capture"]["meta"]] == ["kernel", "input"]
    assert "--password" not in Path("a.html").read_text()
    assert dfprof_json("report", private, "--metadata-keys", "")["capture"]["meta"] == []
    assert "none of the keys 'kern'" in dfprof("report", private, "--metadata-keys", "kern").stderr


def test_source_is_embedded_only_on_request_and_survives_redaction():
    lines = with_source("hidden-folder")
    assert "secret_sum" not in dfprof("report", lines, "-o", "-").stdout
    assert "secret_sum" in dfprof("report", lines, "--source", "-o", "-").stdout
    both = dfprof("report", lines, "--source", "--redact", "-o", "-").stdout
    assert "secret_sum" in both and "hidden-folder" not in both
