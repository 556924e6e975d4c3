"""`make install` of the build at hand, and the ABI check. tests/interop has the tests that build afresh."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.package import (check_cmake, check_pkg_config, check_unmarked_program, files_under, installer,
                             make)
from support import ROOT, need, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    installer("install", stage, umask=0o077)
    return (stage / "opt/my tools").rename(stage / "moved here")


def test_a_moved_prefix_links_through_pkg_config(prefix):
    check_pkg_config(prefix)


@pytest.mark.unsanitized
def test_a_moved_prefix_links_through_cmake(prefix):
    check_cmake(prefix, static_env={"DFPROF_COLLECTOR": prefix / "libexec/dfprof-collector"})


def test_a_moved_prefix_preloads_and_reports(prefix, sampler):
    check_unmarked_program(prefix)


def test_everybody_can_read_it_whatever_the_umask(prefix):
    assert {path.stat().st_mode & 0o777 for path in prefix.rglob("*")} == {0o644, 0o755}


def test_the_skill_can_be_followed(prefix):
    skill = (prefix / "share/dfprof/SKILL.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", skill, re.M | re.S))
    assert set(re.findall(r"\bdfprof (\w+)", script)) >= {"record", "info", "inspect", "summary", "diff"}
    run(need("cc"), f"-I{prefix}/include", ROOT / "tests/hosts/package_user.c", "-o", "app",
        f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldfprof")
    followed = run("sh", "-e", input=script.replace("1 2 3 4 5", "1"),
                   env={"PATH": f"{prefix}/bin:{os.environ['PATH']}"})
    assert "crunch" in followed.stdout


def test_uninstall_removes_only_what_install_added():
    stage = Path("stage").resolve()
    (stage / "usr/lib").mkdir(parents=True)
    (stage / "usr/lib/libother.so").touch()
    installer("install", stage, "/usr")
    assert "rpath" not in (stage / "usr/lib/pkgconfig/dfprof.pc").read_text()
    installer("install", stage, "/usr")
    installer("uninstall", stage, "/usr")
    assert files_under(stage) == {"usr/lib/libother.so"}
    assert not list(stage.rglob("*dfprof*"))


def test_a_relative_prefix_is_refused():
    assert "must be an absolute path" in installer("install", Path.cwd() / "x", "local", status=2).stderr


@pytest.mark.parametrize("old, new, flags, message", [
    ("", "", "-g", None),
    ("int64_t amount", "int32_t amount", "-g", "df_scope_add"),
    ("unsigned flags; ", "unsigned long flags; ", "-g", "df_options"),
    ("DF_API int df_stop(void);", "", "-g", "df_stop"),
    ("", "", "-g0", "debug info"),
])
def test_the_abi_check_sees_a_break(old, new, flags, message):
    """On a library of empty functions, made from a changed header."""
    need("abidiff")
    header = (ROOT / "include/dfprof.h").read_text()
    assert old in header
    functions = re.sub(r"^(DF_API .*\));$", r"\1 {}", header.replace(old, new), flags=re.M)
    Path("stub.c").write_text(functions + "const uint64_t *const df_gate_ = 0;")
    shutil.copy(ROOT / "lib/client/dfprof.map", "map")
    run(need("gcc"), flags, "-shared", "-fPIC", "stub.c", "-o", "stub.so", "-Wl,-soname,libdfprof.so.0",
        "-Wl,--version-script=map")
    checked = make(ROOT, "abi-check", f"ABI_LIBRARY={Path.cwd()}/stub.so", status=2 if message else 0)
    assert (message or "") in checked.stdout + checked.stderr
