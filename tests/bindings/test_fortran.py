"""The Fortran module, compiled from an installation as its manual says."""

import errno
from pathlib import Path

import pytest

from support import ROOT, dfprof, info, need, run, scopes, stacks
from support.capture import owners
from support.package import installer

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("fortran")
    installer("install", stage, "/usr/local")
    return stage / "usr/local"


def build(prefix, source, *flags, package="dfprof"):
    module = '"$(pkg-config --variable=includedir dfprof)/dfprof.f90"'
    script = f'"$0" "$@" {module} "$SOURCE" $(pkg-config --libs {package})'
    need("pkg-config")
    run("sh", "-c", script, need("gfortran"), "-g", "-std=f2008", *flags,
        env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "SOURCE": source})


def test_the_example_gives_its_steps_with_the_work_of_every_thread(prefix):
    build(prefix, prefix / "share/dfprof/fortran/example.f90", "-O2", "-fopenmp")
    run("./a.out", env={"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive"})
    dfprof("validate", "heat.dfprofile")
    found = scopes("heat.dfprofile")
    assert {path: entry["calls"] for path, entry in found.items()} == dict.fromkeys(
        ["step", "step/diffuse", "step/check"], 20)
    assert found["step/diffuse"]["counters"] == {"cells": 20 * 200_000}
    assert found["step"]["results"] == {"changing": 20} and len(found["step"]["tags"]["number"]) > 1
    (name,) = {frame for stack, _ in stacks("heat.dfprofile") for frame in stack if "diffuse" in frame}
    assert owners(name, "heat.dfprofile") == {"step/diffuse"}
    assert info("heat.dfprofile")["threads"] == 2


def test_the_heap_library_counts_allocate_and_pools(prefix):
    Path("pools.f90").write_text("""program pools
        use, intrinsic :: iso_c_binding
        use dfprof
        character, pointer :: bytes(:)
        allocate(bytes(1048576))
        call df_heap_alloc(c_loc(bytes(1)), 2097152_c_size_t)
        call df_heap_alloc(c_loc(bytes(2)), 4194304_c_size_t)
        call df_heap_free(c_loc(bytes(2)))
        end program""")
    build(prefix, "pools.f90", "-Wl,--as-needed", package="dfprof-heap")
    run("./a.out", env={"DFPROF_OUTPUT": "x.dfprofile"})
    live = stacks("x.dfprofile", "--weight", "live")
    assert sum(size for _, size in live) == pytest.approx(3 << 20, abs=1 << 19)


def test_padding_long_names_large_numbers_and_failures(prefix):
    build(prefix, ROOT / "tests/hosts/bindings.f90", "-fcheck=all")
    result = run("./a.out")
    assert result.stdout.startswith(f"{errno.ENOTDIR} ") and "/dev/null/x" in result.stdout
    assert result.stderr.startswith("dfprof: ") and result.stderr.count("\n") == 1
    found = scopes("x.dfprofile")
    assert set(found) == {"whole", "whole/padded", "whole/" + "x" * 1024}
    assert found["whole/padded"]["tags"] == {"text": {"padded": 1}, "least": {str(1 - 2**63): 1}}
    assert found["whole/padded"]["counters"] == {"bytes": 4_999_999_999}
    assert info("x.dfprofile")["sampler"] == "none" and info("x.dfprofile")["stats"]["cut_names"] == 1
    assert Path("x.html").stat().st_size > 0
