"""The Rust crate, built by Cargo against an installation, with Debian's copy of `tracing`."""

import shutil
from pathlib import Path

import pytest

from support import ROOT, dfprof, info, lacking, need, run, scopes
from support.capture import PROFILE, owners
from support.package import installer

pytestmark = pytest.mark.unsanitized

REGISTRY = Path("/usr/share/cargo/registry")
OFFLINE = ("--offline", "--config", 'source.crates-io.replace-with="debian"',
           "--config", f'source.debian.directory="{REGISTRY}"')
USER = """
[package]
name = "user"
version = "1.0.0"
edition = "2021"

[dependencies]
dfprof = {{ path = "{crate}", features = ["tracing"] }}
tracing = {{ version = "0.1", default-features = false, features = ["std"] }}
tracing-subscriber = {{ version = "0.3", default-features = false, features = ["registry"] }}
"""


def cargo_build(folder, **options):
    return run(need("cargo"), "build", "--quiet", *OFFLINE, cwd=folder, timeout=600, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not list(REGISTRY.glob("tracing-subscriber-*")):
        lacking("librust-tracing-subscriber-dev")
    stage = tmp_path_factory.mktemp("rust")
    installer("install", stage)
    return stage / "opt/my tools"


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    """A user's package, which has the installed examples and the test's host as its programs."""
    crate, package = prefix / "share/dfprof/rust", tmp_path_factory.mktemp("user")
    (package / "Cargo.toml").write_text(USER.format(crate=crate))
    shutil.copytree(crate / "examples", package / "src/bin")
    shutil.copy(ROOT / "tests/hosts/bindings.rs", package / "src/bin")
    cargo_build(package, env={"CARGO_TARGET_DIR": "target"})
    return package / "target/debug"


@pytest.fixture(autouse=True)
def staged_collector(prefix, monkeypatch):
    """A static library knows the prefix that it was built for, which is not where it is staged."""
    monkeypatch.setenv("DFPROF_COLLECTOR", str(prefix / "libexec/dfprof-collector"))


def sound_scopes():
    dfprof("validate", PROFILE)
    faults = {kind: info(PROFILE)["scopes"][kind] for kind in ("dropped", "unclosed", "crossed", "invalid")}
    assert not any(faults.values()), faults
    return scopes(PROFILE)


def test_guards_mark_an_operation_and_threads_enter_its_phase(programs):
    run(programs / "guards", PROFILE)
    found = sound_scopes()
    assert {path: entry["calls"] for path, entry in found.items()} == {
        "index": 1, "index/generate": 1, "index/sort": 1, "index/sort/half": 2}
    assert (found["index"]["tags"], found["index"]["results"]) == ({"table": {"orders": 1}}, {"ok": 1})
    assert found["index/generate"]["counters"] == {"keys": 200_000}
    assert owners("guards::generate") == {"index/generate"}
    assert owners("guards::sort_half") == {"index/sort/half"}


def test_async_spans_that_take_turns_keep_their_own_samples(programs, sampler):
    dfprof("record", "-o", PROFILE, "--", programs / "spans")
    found = sound_scopes()
    assert (owners("spans::resize"), owners("spans::rank")) == ({"thumbnail/resize"}, {"search"})
    assert (found["thumbnail"]["tags"], found["thumbnail"]["results"]) == ({"width": {"64": 1}}, {"ok": 1})
    assert found["search"]["tags"] == {"query": {"red shoes": 1}}
    assert found["search"]["results"] == {"error": 1}
    assert found["thumbnail/resize"]["counters"] == {"pixels": 10_000_000}
    assert found["search"]["active_ns"] < found["search"]["total_ns"]


def test_panics_long_names_parents_and_filters(programs):
    run(programs / "bindings", PROFILE)
    found = sound_scopes()
    assert set(found) == {"doomed", "doomed/clean up", "x" * 127, "x" * 128, "x" * 1024, "moved",
                          "moved/there", "guard", "guard/outer", "guard/outer/phase",
                          "guard/outer/phase/inner", "guard/outer/explicit", "root"}
    results = {path: entry["results"] for path, entry in found.items() if entry["results"]}
    assert results == {"doomed": {"panic": 1}, "root": {"ok": 1}}
    assert (found["guard/outer"]["tags"], found["guard/outer"]["counters"]) == ({}, {"rows": 7})
    assert found["moved/there"]["counters"] == {"rows": -3}


def test_a_copy_of_the_crate_finds_the_library_through_pkg_config(prefix):
    need("pkg-config")
    shutil.copytree(prefix / "share/dfprof/rust", "vendor/of/mine/dfprof")
    env = {"PKG_CONFIG_LIBDIR": Path.cwd(), "PKG_CONFIG_PATH": ""}
    assert "PKG_CONFIG_PATH" in cargo_build("vendor/of/mine/dfprof", env=env, status=101).stderr
    cargo_build("vendor/of/mine/dfprof", env={**env, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
