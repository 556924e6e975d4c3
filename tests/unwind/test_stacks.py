"""Stacks are whole, or hang under [truncated]. No caller is ever invented."""

import re
import shutil

import pytest

from support.names import (CHAIN, CHAIN_WITHOUT_DWARF, PROFILE, SOURCES, TRUNCATED, library, paths_to,
                           program, record, whole_chain)
from support.crafted import MS, recording
from support import dfprof, dfprof_json, info, need, run, stacks, weight
from support.machine import need_perf
from test_unwind import QUERY, SCRIPT

FRAME_POINTERS = "-fno-omit-frame-pointer"


def shape(*arguments, flags=(), options=()):
    record(program("shapes.c", *flags), *arguments, options=options)


def assert_cut_because(cause):
    samples = info(PROFILE)["samples"]
    assert samples["truncated"] > samples["total"] / 4
    assert cause in dfprof("info", PROFILE).stdout


# ---- Deep stacks ----

def test_deep_recursion_that_fits_in_the_copy_is_whole():
    shape("recurse", 1000)
    assert paths_to("hot") == {"main;" + "recurse;" * 1000 + "hot"}


@pytest.mark.parametrize("depth", [5000, 10000])
def test_deeper_recursion_is_labelled_as_cut(depth):
    shape("recurse", depth)
    (path,) = paths_to("hot")
    assert re.fullmatch(r"\[truncated\];(recurse;){1000,}hot", path)
    assert_cut_because("deeper than the stack copy")


@pytest.mark.parametrize("size", [128 << 10, 1 << 20])
def test_a_frame_larger_than_the_copy_is_labelled_as_cut(size):
    shape("big_frame", size)
    assert paths_to("hot") <= {f"{TRUNCATED};big_frame;hot", f"{TRUNCATED};main;big_frame;hot"}
    assert_cut_because("deeper than the stack copy")


def test_a_larger_copy_makes_the_stack_whole():
    shape("big_frame", 48 << 10, options=("--stack-size", 65528))
    assert paths_to("hot") == {"main;big_frame;hot"}


def test_frame_pointers_lead_on_past_the_copy():
    need_perf()  # only they give the kernel's chain
    shape("shallow_then_big", 1 << 20, flags=(FRAME_POINTERS,))
    (path,) = paths_to("hot")  # as far as the C library, which keeps no frame pointers
    assert re.fullmatch(r"\[truncated\];[^;]*libc[^;]*;main;shallow_then_big;big_frame;hot", path)


# ---- Unusual frames ----

@pytest.mark.parametrize("name", ["realigned", "odd_cfi", "keeps_frame"])
def test_unusual_frames_are_unwound(name):
    shape(name, 100)
    assert paths_to("hot") == {f"main;{name};hot"}


@pytest.mark.parametrize("flags", [(), (FRAME_POINTERS,)], ids=["plain", "frame pointers"])
@pytest.mark.parametrize("name", ["wrecks_rbp", "leaves_rbp"])
def test_assembly_with_no_cfi_is_named_and_gets_no_invented_callers(name, flags):
    shape(name, flags=flags)
    assert {f"{TRUNCATED};{name}"} <= paths_to(name) <= {f"{TRUNCATED};{name}", f"main;{name}"}
    assert_cut_because("no unwind data")


def test_a_caller_with_no_cfi_does_not_pass_for_the_function_that_set_rbp():
    shape("via_assembly", flags=(FRAME_POINTERS,))
    assert paths_to("hot") == {f"{TRUNCATED};calls_on;hot"}


def test_a_signal_handler_leads_back_to_the_interrupted_code():
    shape("signalled", 0)
    (path,) = paths_to("hot")
    assert re.fullmatch(r"main;signalled;.*raise;.*;handler;hot", path)


def test_a_handler_on_a_stack_of_its_own_is_labelled_as_cut():
    shape("signalled", 1)
    (path,) = paths_to("hot")
    assert re.fullmatch(r"\[truncated\];.*;handler;hot", path)


def test_a_thread_is_whole_at_its_start():
    shape("threaded")
    (path,) = paths_to("hot")
    assert path.endswith(";worker;hot") and TRUNCATED not in path and "main" not in path


def test_a_blocked_thread_is_whole_through_a_frame_based_on_rbp():
    shape("sleeper", 3000, options=("--waits",))
    blocked = stacks(PROFILE, "--weight", "blocked")
    assert weight(blocked, "_start", "main", "sleeper", "nap", "usleep") > 200_000
    assert not weight(blocked, TRUNCATED, "nap")


def test_fibers_end_at_their_entries():
    shape("fibers")
    paths = paths_to("take_turns")
    assert {path.split(";", 1)[1] for path in paths} == {"ping;take_turns", "pong;take_turns"}
    assert not any(TRUNCATED in path for path in paths)
    assert weight(stacks(PROFILE)) == info(PROFILE)["samples"]["total"]


def test_a_wait_belongs_to_the_function_above_glibcs_helpers():
    helpers = "__syscall_cancel", "__internal_syscall_cancel", "__syscall_cancel_arch"
    file = recording()
    file.add("series", name="blocked", unit="nanoseconds", flags=3, period_ns=1, total=-1)
    for start_ms, call in enumerate(("poll", "read")):
        stack = file.stack("main", call, *helpers)
        file.add("sample", series=1, time_ns=start_ms * MS, weight=MS, thread=1, stack=stack)
    rows = dfprof_json("top", file.save(), "--weight", "blocked")["rows"]
    assert {row["name"] for row in rows if row["self"]} == {"poll", "read"}


# ---- Tool chains ----

@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker_gives_the_same_stack(linker, kind):
    need(f"ld.{linker}")
    choice = f"-fuse-ld={linker}"
    record(program("chain.c", library(choice), choice, kind))
    assert paths_to("innermost") == {CHAIN}


@pytest.mark.parametrize("compiler, flags", [("gcc", "-static"), ("gcc", "-static-pie"), ("gcc", "-O0"),
                                             ("gcc", "-gdwarf-4"), ("clang", "-O2"),
                                             ("clang", "-static -fuse-ld=lld")])
def test_every_compiler_gives_the_same_stack(compiler, flags):
    if "lld" in flags:
        need("ld.lld")
    if "-static" in flags:
        need_perf()
    record(whole_chain(*flags.split(), compiler=compiler))
    assert paths_to("innermost") == {CHAIN}


@pytest.mark.parametrize("mangling", [(), ("-Csymbol-mangling-version=v0",)], ids=["default", "v0"])
def test_rust(mangling):
    run(need("rustc"), "-O", "-g", *mangling, SOURCES / "chain.rs", "-o", "chain")
    record("./chain")
    (path,) = paths_to("chain::innermost")
    assert re.fullmatch(r"main;.*;chain::main;<?chain::Grid<(T|u8)>>?::relax;chain::innermost", path)


def test_debug_frame_serves_in_the_binary_and_in_a_separate_file():
    shutil.copy(whole_chain("-fno-asynchronous-unwind-tables"), "chain")
    assert ".debug_frame" in run("readelf", "-S", "chain").stdout
    record("./chain")
    assert paths_to("innermost") == {CHAIN}
    run("objcopy", "--only-keep-debug", "chain", "chain.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=chain.debug", "chain")
    record("./chain")
    assert paths_to("innermost") == {CHAIN}


def test_code_with_no_unwind_data_at_all_follows_frame_pointers():
    record(whole_chain("-g0", "-O0", FRAME_POINTERS, "-fno-asynchronous-unwind-tables"))
    assert CHAIN_WITHOUT_DWARF in paths_to("library_hot")


# ---- Real programs ----

@pytest.mark.parametrize("command", [("sqlite3", ":memory:", QUERY), ("/usr/bin/python3", "-c", SCRIPT),
                                     ("zstd", "-T2", "-9", "-o", "packed", "/usr/bin/python3", "-f"),
                                     ("g++", "-O2", "-include", "map", SOURCES / "mangled.cc")],
                         ids=["sqlite3", "python3", "zstd", "g++"])
def test_the_stacks_of_real_programs_reach_the_root(command):
    record(need(command[0]), *command[1:])
    samples = info(PROFILE)["samples"]
    assert samples["truncated"] <= 0.02 * samples["total"] + 3 and samples["total"] > 10


def test_javascript_is_named_and_reaches_the_root():
    script = """function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
                function work() { return fib(36); }
                work(); console.log(process.pid);"""
    pid = record(need("node"), "--perf-basic-prof", "-e", script)
    folded = stacks(PROFILE)
    run("rm", f"/tmp/perf-{int(pid)}.map")
    in_fib = [(frames, count) for frames, count in folded if any("fib " in frame for frame in frames)]
    assert weight(in_fib) > 10
    assert weight(in_fib, "_start") >= 0.95 * weight(in_fib)


def test_deoptimised_javascript_reaches_the_root():
    script = """function spin() { let v = 1; for (let i = 0; i < 2e7; i++) v = (v * 3 + 1) | 0; return v; }
                function run(late) { [0, 1].forEach(i => late && (i ? spin() : %DeoptimizeFunction(run))); }
                %PrepareFunctionForOptimization(run); run(false); run(false);
                %OptimizeFunctionOnNextCall(run); run(false); run(true);"""
    record(need("node"), "--allow-natives-syntax", "-e", script)
    samples = info(PROFILE)["samples"]
    assert samples["truncated"] <= 0.05 * samples["total"] + 1
