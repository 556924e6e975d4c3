"""The cached rules against libunwind, and against themselves with fewer registers, on real snapshots."""

import json

import pytest

from support import BUILD, host, need, run
from support.machine import need_ptrace

QUERY = """create table t(a, b);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 100000)
insert into t select x, hex(randomblob(12)) from c;
create index i on t(b);"""
SCRIPT = "import json, re; re.findall(r'1\\d+2', json.dumps(sorted(map(str, range(500000)))))"


def trial(mode, *command):
    need_ptrace()
    result = run(BUILD / "bench/unwind", mode, *command)
    counts = json.loads(result.stdout)
    assert counts["differing"] == 0, result.stderr
    return counts, result.stderr


@pytest.mark.parametrize("command", [("sqlite3", ":memory:", QUERY), ("/usr/bin/python3", "-c", SCRIPT)],
                         ids=["sqlite3", "python3"])
def test_rules_agree_with_libunwind_on_real_programs(command):
    counts, cut = trial("timed", need(command[0]), *command[1:])
    assert counts["compared"] >= 10
    assert counts["whole"] >= 0.99 * counts["snapshots"] - 1, cut


def test_rules_agree_with_libunwind_at_every_instruction():
    """This takes in prologues, epilogues, PLT stubs and the dynamic linker's lazy binding."""
    counts, cut = trial("stepped", host("names/frames.c", "-Wl,-z,lazy", link=False))
    assert counts["compared"] > 500
    assert counts["whole"] == counts["snapshots"], cut


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O2", "-O0 -fno-omit-frame-pointer",
                                   "-fno-omit-frame-pointer -fstack-clash-protection -fcf-protection"])
def test_a_blocked_thread_unwinds_from_rsp_and_rip_alone(compiler, flags):
    counts, cut = trial("blocked", host("names/frames.c", *flags.split(), compiler=compiler, link=False))
    assert counts["compared"] > 24
    assert "getppid" not in cut and "syscall" not in cut


def test_the_system_calls_of_a_real_program_unwind_from_rsp_and_rip_alone():
    counts, cut = trial("blocked", need("sqlite3"), "test.db", "create table t(a); insert into t values (1);")
    assert counts["whole"] >= 0.95 * counts["snapshots"] > 100, cut
