"""annotate --asm shows the instructions of the binary that ran, with the samples on each."""

import re
import shutil

from support import DFPROF, dfprof, dfprof_json, need, run
from support.names import PROFILE, record, whole_chain


def assembly(*arguments):
    return dfprof_json("annotate", PROFILE, *arguments, "--asm")["functions"][0]


def test_instructions_agree_with_objdump_and_hold_all_the_samples():
    record(whole_chain())
    function = assembly("library_hot")
    rows = function["instructions"]
    listed = run(need("objdump"), "--disassemble=library_hot", "-Mintel", "--no-show-raw-insn", whole_chain())
    theirs = {int(at, 16): name for at, name in re.findall(r"^ +(\w+):\t(\w+)", listed.stdout, re.M)}
    assert [row["address"] for row in rows] == list(theirs)
    assert sum(row["total"] for row in rows) == function["total"]

    (multiply,) = [row for row in rows if theirs[row["address"]] == "imul"]
    assert multiply["text"].startswith("imul") and multiply["inlined"] == "innermost"
    assert any("the hot line" in (row["source"] or "") for row in rows)
    assert any(re.fullmatch(r"library_hot\+0x\w+", row["target"] or "") for row in rows)
    assert {row["address"] for row in assembly("innermost")["instructions"]} < set(theirs)

    (call,) = [row for row in assembly("outer")["instructions"] if row["total"] >= function["total"]]
    assert call["text"].startswith("call") and call["target"] == "library_entry" and not call["self"]
    text = dfprof("annotate", PROFILE, "outer", "--asm").stdout
    assert re.search(rf"(?s)chain\.c:\d+ \(middle\) .*> {call['address']:x} +call \w+ <library_entry>", text)


def test_only_the_binary_that_ran_is_read():
    shutil.copy(whole_chain(), "chain")
    record("./chain")
    shutil.copy(whole_chain("-DHOT=impostor"), "chain")
    assert "another build" in dfprof("annotate", PROFILE, "outer", "--asm", status=2).stderr
    assert assembly("outer", "--binary", whole_chain())["instructions"]


def test_a_stripped_binary_has_instructions_without_lines():
    run("strip", whole_chain(), "-o", "chain")
    record("./chain")
    function = assembly()
    assert function["name"].startswith("chain+0x")
    assert any(row["text"].startswith("imul") and row["line"] is None for row in function["instructions"])


def test_other_commands_do_not_load_the_disassembler():
    assert "Zydis" not in run("readelf", "-d", DFPROF).stdout
