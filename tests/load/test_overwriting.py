"""No command that reads profiles replaces its own input or a program, by any path."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import dfprof
from support.crafted import recording, compute
from support.scripted import job, phase, profile
from support.sql import needs_duckdb

WRITERS = {"export": ["export", "--format", "folded"], "report": ["report"], "sql": ["sql"],
           "model": ["report", "--json"], "symbolize": ["symbolize"]}
each_writer = pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)


def refuses(victim, *arguments, cause="one of the inputs", **options):
    before = Path(victim).read_bytes()
    result = dfprof(*arguments, status=2, **options)
    assert cause in result.stderr and Path(victim).read_bytes() == before


def test_every_command_with_an_output_is_covered():
    commands = re.findall(r"^  (\w+) ", dfprof("--help").stdout, re.MULTILINE)
    writing = {name for name in commands if "--output" in dfprof(name, "--help").stdout}
    assert writing - {"record"} == {command[0] for command in WRITERS.values()}


@each_writer
def test_an_input_is_safe_by_any_name(command):
    victim = profile("runs/a", phase("p", 5))
    os.symlink(victim, "soft")
    os.link(victim, "hard")
    os.symlink("runs", "linked")
    paths = victim, "runs/../runs/./a.dfprofile", Path(victim).resolve()
    for output in *paths, "soft", "hard", "linked/a.dfprofile":
        refuses(victim, *command, victim, "-o", output)
    for operand in "soft", "runs":
        refuses(victim, *command, operand, "-o", victim)
    with open(victim, "rb") as stdin:
        refuses(victim, *command, "-", "-o", victim, stdin=stdin)


@each_writer
def test_a_program_is_safe_and_an_earlier_output_is_not(command):
    run = profile("a", phase("p", 5))
    shutil.copy("/bin/true", "program")
    os.symlink("program", "link")
    Path("script").write_text("#!/bin/sh\n")
    os.chmod("script", 0o755)
    for victim in "program", "link", "script":
        refuses(victim, *command, run, "-o", victim, cause="program")
    for _ in range(2):
        dfprof(*command, run, "-o", "output")


@pytest.mark.parametrize("command", ["export", "report", "sql"])
def test_a_file_that_a_filter_leaves_unread_is_safe(command):
    folder = job("job", [phase("p", 5)] * 2)
    refuses("job/1.dfprofile", *WRITERS[command], folder, "--ranks", 0, "-o", "job/1.dfprofile")


def test_other_inputs_are_safe():
    runs = [profile(name, phase("p", 5)) for name in "ab"]
    refuses(runs[1], "report", *runs, "-o", runs[1])
    Path("a.dfprofile.json").write_text('{"region": "eu"}')
    refuses("a.dfprofile.json", "sql", runs[0], "-o", "a.dfprofile.json")
    Path("queries.sql").write_text("select 1;")
    with open("queries.sql") as stdin:
        refuses("queries.sql", "sql", runs[0], "-o", "queries.sql", stdin=stdin)


def test_source_that_a_report_embeds_is_safe():
    Path("app.c").write_text("int main(void) {}\n")
    file = recording()
    source = str(Path("app.c").resolve())
    function = file.add("function", name="main", file=source, line=1)
    frame = file.add("frame", function=function, file=source, line=1)
    file.add("sample", time_ns=1, weight=1, thread=1, stack=file.add("stack", frame=frame))
    refuses("app.c", "report", file.save(), "--source", "-o", "app.c")


@needs_duckdb
def test_no_table_of_a_parquet_export_replaces_the_input():
    os.mkdir("tables")
    file = recording()
    compute(file, 0, 5, "main")
    victim = file.save("tables/samples.parquet")
    refuses(victim, "export", victim, "--format", "parquet", "-o", "tables")
