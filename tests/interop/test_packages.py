"""Builds each package from the last commit, installs it, deletes the sources, and uses what is left."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support import ROOT, need, run
from support.package import VERSION, check_cmake, check_pkg_config, check_unmarked_program, files_under, make

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")


@pytest.fixture
def clone():
    run(need("git"), "clone", "--quiet", ROOT.as_uri(), "clone")
    return Path("clone").resolve()


def install_and_use(sources, *settings):
    prefix = Path("prefix").resolve()
    make(sources, "install", f"PREFIX={prefix}", "WERROR=1", *settings)
    shutil.rmtree(sources)
    check_cmake(prefix)
    moved = prefix.rename(prefix.with_name("moved"))
    check_pkg_config(moved)
    check_unmarked_program(moved)
    return moved


def test_the_tarball_with_gcc(clone):
    make(clone, "dist")
    run("tar", "xf", clone / f"build/dfprof-{VERSION}.tar.gz")
    shutil.rmtree(clone)
    install_and_use(Path(f"dfprof-{VERSION}"), f"CC={need('gcc')}")


def test_a_clone_with_clang(clone):
    make(clone, "abi-check", f"CC={need('clang')}")
    install_and_use(clone, f"CC={need('clang')}")


def test_the_debian_package(clone):
    need("dpkg-shlibdeps")
    make(clone, "deb", umask=0o077)
    package = Path(shutil.move(clone / f"build/dfprof_{VERSION}_amd64.deb", Path.cwd()))
    shutil.rmtree(clone)
    assert "libdw1" in run("dpkg-deb", "--field", package, "Depends").stdout
    assert "Inst dfprof" in run(need("apt-get"), "install", "--simulate", "--reinstall", package).stdout

    root = Path("root").resolve()
    root.mkdir()
    dpkg = ("dpkg", f"--root={root}", f"--log={Path.cwd()}/log", "--force-not-root,depends,bad-path")
    run(*dpkg, "--install", package)
    assert run(*dpkg, "--verify", "dfprof").stdout == ""
    prefix, env = root / "usr", {"LD_LIBRARY_PATH": root / "usr/lib"}
    assert {path.stat().st_mode & 0o777 for path in prefix.rglob("*")} == {0o644, 0o755}
    check_pkg_config(prefix, env)
    check_cmake(prefix, static_env={"DFPROF_COLLECTOR": prefix / "libexec/dfprof-collector"})
    check_unmarked_program(prefix)
    run(sys.executable, "-B", "-c", "import dfprof; dfprof.profile('x', report='x.html')(print)()",
        env={**env, "PYTHONPATH": prefix / "lib/python3/dist-packages"})
    assert Path("x.html").exists()
    run(*dpkg, "--remove", "dfprof")
    assert files_under(prefix) == set()


def test_newer_elfutils_and_libunwind(clone):
    """The tests of unwinding and naming, against another build of the two libraries."""
    folder = os.environ.get("DFPROF_TEST_LIBRARIES") or pytest.skip(
        "set DFPROF_TEST_LIBRARIES to a prefix with elfutils and libunwind (conda-forge has both)")
    # conda-forge's debuginfod client is a stub.
    tests = "tests/unwind/test_unwind.py tests/symbols/test_names.py -k 'not debuginfod'"
    iconv = "-liconv" if Path(folder, "include/iconv.h").exists() else ""  # that header hides the C library's
    make(clone, "test", "WERROR=1", f"CPPFLAGS=-isystem {folder}/include", f"LDLIBS={iconv}",
         f"LDFLAGS=-L{folder}/lib -Wl,-rpath,{folder}/lib", f"TESTS={tests}")
    loaded = run("ldd", clone / "build/libexec/dfprof-collector").stdout
    assert f"{folder}/lib/libdw.so" in loaded and f"{folder}/lib/libunwind-x86_64.so" in loaded
