"""The cache of inflated debug data is where the manual says, and a capture never depends on it."""

import os
from pathlib import Path

import pytest

from support import dfprof, run
from support.capture import NOBODY, need_root
from support.names import CHAIN, paths_to, record, whole_chain


@pytest.fixture
def compressed(monkeypatch):
    """A program whose compressed debug data is large enough to be kept."""
    monkeypatch.delenv("DFPROF_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("types.c").write_text("".join(f"struct s{n} {{ int a{n}, b{n}; }} v{n};\n" for n in range(2500)))
    run("cc", "-g", "-c", "types.c")
    return whole_chain(Path("types.o").resolve(), "-gz")


def entries():
    return {str(path.parent) for path in Path().rglob("*.dfcache")}


def test_the_cache_is_in_the_users_cache_folder_unless_it_is_moved_or_off(compressed, monkeypatch):
    record(compressed, env={"DFPROF_CACHE": 0})
    assert not entries()
    for _ in ("cold", "warm"):
        record(compressed)
        assert entries() == {".cache/dfprof"} and paths_to("innermost") == {CHAIN}
    record(compressed, env={"XDG_CACHE_HOME": Path("xdg").resolve()})
    assert entries() == {".cache/dfprof", "xdg/dfprof"}

    refused = dfprof("record", "-o", "x.dfprofile", "--", "true", env={"DFPROF_CACHE": "here"}, status=125)
    assert "DFPROF_CACHE cannot be 'here'" in refused.stderr
    monkeypatch.delenv("HOME")
    record(compressed)
    assert paths_to("innermost") == {CHAIN}


@pytest.mark.parametrize("flag", ["-flto", "-gdwarf-4", "-gdwarf64", "-gsplit-dwarf"])
def test_units_that_refer_to_others_or_have_another_form_keep_their_inlined_frames(compressed, flag):
    record(whole_chain(Path("types.o").resolve(), "-gz", flag))
    assert entries() and paths_to("innermost") == {CHAIN}


@pytest.mark.unsanitized
def test_root_makes_nothing_in_another_users_home(compressed):
    need_root()
    os.mkdir("home")
    os.chown("home", NOBODY, NOBODY)
    record(compressed, env={"HOME": Path("home").resolve()})
    assert not os.listdir("home") and paths_to("innermost") == {CHAIN}
