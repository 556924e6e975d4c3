"""Frames that tail calls left out are restored where the binary proves them, and only there."""

import pytest

from support import dfprof, dfprof_json, stacks
from support.names import PROFILE, SOURCES, library, paths_to, program, record


@pytest.mark.parametrize("compiler, flags", [("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4"),
                                             ("gcc", "-gsplit-dwarf"), ("clang", "-gdwarf-5"),
                                             ("clang", "-gdwarf-4")])
def test_only_a_unique_chain_is_restored(compiler, flags):
    record(program("tails.c", library(), flags, compiler=compiler))
    assert paths_to("chained") == {"main;first;second;chained"}
    assert paths_to("chosen") == {"main;one_of_two;chosen"}
    assert paths_to("library_entry") == {"main;into_library;library_entry"}
    assert paths_to("forked") == {"main;forked"}
    assert paths_to("pointed_at") == {"main;pointed_at"}


def test_nothing_is_restored_without_debug_data():
    record(program("tails.c", library(), "-g0"))
    assert paths_to("chained") == {"main;chained"}


def test_restored_frames_are_marked_in_the_file_and_in_the_views():
    record(program("tails.c", library()))
    dfprof("export", PROFILE, "-o", "copy.dfprofile")
    query = "select name, line from frames join functions using (function_id) where restored"
    line = 1 + (SOURCES / "tails.c").read_text().split("the second jump")[0].count("\n")
    found = dfprof("sql", "copy.dfprofile", "--engine", "sqlite", "--format", "csv", "-q", query).stdout
    assert f"second,{line}" in found.split() and "chained" not in found

    for view in ("tree",), ("tree", "--invert"):
        text = dfprof(*view, PROFILE).stdout
        assert "second [restored]" in text and "chained [" not in text
    rows = {row["name"]: row["restored"] for row in dfprof_json("tree", PROFILE)["rows"]}
    assert rows["first"] and not rows["main"]
    assert any(frames[-4:] == ["main", "first [restored]", "second [restored]", "chained"]
               for frames, _ in stacks(PROFILE, "--mark-restored"))
