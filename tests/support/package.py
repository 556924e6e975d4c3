"""Using an installation as its users do. Nothing here runs a program of the build tree."""

import json
import re
import shlex
import shutil
from pathlib import Path

from support import BUILD, ROOT, need, run

VERSION = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M).group(1)

CMAKE_PROJECT = f"""
cmake_minimum_required(VERSION 3.13)
project(user C CXX)
find_package(dfprof 999 QUIET)
if(dfprof_FOUND)
  message(FATAL_ERROR "a version from the future was accepted")
endif()
find_package(dfprof {VERSION} EXACT REQUIRED)
find_package(dfprof 0.1 REQUIRED)
add_executable(c user.c)
add_executable(cxx user.cc)
add_executable(static user.c)
target_link_libraries(c dfprof::dfprof)
target_link_libraries(cxx dfprof::dfprof)
target_link_libraries(static dfprof::static)
add_custom_target(version ALL dfprof::cli --version)
"""


def make(folder, *arguments, **options):
    """Runs make as a user would, without the settings of a make that runs the tests."""
    return run("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "SANITIZE", "make", "-s", "-C", folder,
               *arguments, **{"timeout": 1800, **options})


def installer(goal, stage, prefix="/opt/my tools", **options):
    """With -o, make leaves the build as it is, which other tests are using."""
    return make(ROOT, "-o", "all", goal, f"BUILD={BUILD}", f"DESTDIR={stage}", f"PREFIX={prefix}", **options)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def write_sources():
    for name in "user.c", "user.cc":
        shutil.copy(ROOT / "tests/hosts/package_user.c", name)


def check_profile(prefix, profile):
    folded = run(prefix / "bin/dfprof", "export", profile, "--format", "folded", "--scopes", "-o", "-").stdout
    assert re.search(r"^scope:job;scope:crunch;.*\bmain;.*\bcrunch\b", folded, re.M), folded
    assert json.loads(run(prefix / "bin/dfprof", "info", profile, "--json").stdout)["complete"]


def check_program(prefix, program, env=None):
    run(program, f"{program}.dfprofile", env=env)
    check_profile(prefix, f"{program}.dfprofile")


def check_pkg_config(prefix, env=None):
    """`env` is for running the programs."""
    def ask(*options):
        return shlex.split(run(need("pkg-config"), *options, "dfprof",
                               env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout)

    write_sources()
    assert ask("--modversion") == [VERSION]
    for compiler, standard, source in ("cc", "-std=c11", "user.c"), ("c++", "-std=c++11", "user.cc"):
        run(need(compiler), standard, "-Wall", "-Werror", source, "-o", "user", *ask("--cflags", "--libs"))
        check_program(prefix, "./user", env)


def check_cmake(prefix, static_env=None):
    """`static_env` is for running the static program, which cannot tell that the prefix has moved."""
    write_sources()
    Path("CMakeLists.txt").write_text(CMAKE_PROJECT)
    run(need("cmake"), "-B", "cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"dfprof {VERSION}" in run("cmake", "--build", "cmake").stdout
    check_program(prefix, "cmake/c")
    check_program(prefix, "cmake/cxx")
    check_program(prefix, "cmake/static", static_env)
    shutil.rmtree("cmake")


def check_unmarked_program(prefix):
    """The preload, `record` and the report, on a program that knows nothing of dfprof."""
    write_sources()
    run(need("cc"), "-DDFPROF_DISABLE", f"-I{prefix}/include", "user.c", "-o", "plain")
    run("./plain", env={"LD_LIBRARY_PATH": prefix / "lib", "LD_PRELOAD": "libdfprof-preload.so",
                        "DFPROF_OUTPUT": "preloaded.dfprofile", "DFPROF_REPORT": "preloaded.html"})
    run(prefix / "bin/dfprof", "record", "-o", "recorded.dfprofile", "--", "./plain")
    run(prefix / "bin/dfprof", "report", "recorded.dfprofile", "-o", "recorded.html")
    for name in "preloaded", "recorded":
        assert "crunch" in run(prefix / "bin/dfprof", "top", f"{name}.dfprofile").stdout
        assert Path(f"{name}.html").read_text().lower().startswith("<!doctype html>")
        Path(f"{name}.html").unlink()
