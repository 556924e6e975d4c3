"""Names are found wherever they are kept, and a missing name is never replaced by a wrong one."""

import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from support.capture import need_perf
from support.names import (CHAIN, CHAIN_WITHOUT_DWARF, PROFILE, SOURCES, TRUNCATED, library, module, names,
                           paths_to, program, record, whole_chain)
from support import dfprof, dfprof_json, info, lacking, need, run, stacks, weight

NAMED = "named.dfprofile"


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout).group(1)


def another_build():
    return whole_chain("-DHOT=impostor")


def split(debug_file, *flags, link=False):
    """Makes ./chain, stripped, with its debug data in a file."""
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", whole_chain(*flags), debug_file)
    linking = [f"--add-gnu-debuglink={debug_file}"] if link else []
    run("objcopy", "--strip-all", *linking, whole_chain(*flags), "chain")


def assert_chain_is_unnamed(profile=PROFILE):
    assert not names(profile) & {"outer", "library_hot", "impostor", "innermost"}
    assert any(re.fullmatch(r"chain\+0x[0-9a-f]+", name) for name in names(profile))


def line_of(source, comment):
    return 1 + (SOURCES / source).read_text().split(f"/* {comment} */")[0].count("\n")


# ---- What a name is made of ----

def test_inlined_frames_have_their_files_and_lines():
    record(whole_chain())
    query = "select name, line_file, line, inlined from frames join functions using (function_id)"
    rows = dfprof("sql", PROFILE, "--engine", "sqlite", "--format", "csv", "-q", query).stdout
    hot_line = line_of("library.c", "the hot line")
    assert re.search(rf"^innermost,{SOURCES}/library.c,{hot_line},(1|true)", rows, re.M)
    assert f"\nmiddle,{SOURCES}/chain.c,{line_of('chain.c', 'the call into the library')}," in rows


def test_a_stripped_function_does_not_take_its_neighbours_name():
    unstripped = library("-fno-toplevel-reorder")
    start = int(re.search(r"(\w+) t library_hot", run("nm", unstripped).stdout).group(1), 16)
    run("strip", unstripped, "-o", "libx.so")
    record(program("plugins.c"), "./libx.so")
    assert paths_to(f"libx.so+{start:#x}") == {f"main;library_entry;libx.so+{start:#x}"}
    row = module("libx.so")
    assert row["symbols"] == "exported" and 0.2 < row["unresolved_share"] < 0.8
    assert info(PROFILE)["samples"]["unresolved"] >= row["unresolved"]


def test_each_language_is_demangled_by_its_own_rules():
    record(program("mangled.cc"))
    called = {frames[frames.index("main") + 1] for frames, _ in stacks(PROFILE) if "main" in frames[:-1]}
    assert called >= {"<shelf::index::Index>::lookup", "shelf::index::Table<K>::insert", "_ZN5shelf99broken",
                      "(anonymous namespace)::hidden(int)", f"shelf::{'verylongname' * 256}<char>(char)"}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_folded_functions_show_all_their_names(debug):
    need("ld.lld")
    record(program("twins.c", debug, "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"))
    twins = {"called", "never_called"}
    (row,) = [row for row in dfprof_json("top", PROFILE)["rows"] if row["name"] in twins]
    assert {row["name"], *row["aliases"]} == twins


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt",
                                   "-fuse-ld=lld", "-fuse-ld=mold"])
def test_plt_stubs_and_the_vdso_are_named(flags):
    need("ld." + flags.split()[0].split("=")[1])
    record(program("stubs.c", "-fno-builtin", *flags.split()))
    assert paths_to("labs@plt") <= {"main;through_plt;labs@plt"}
    assert paths_to("time@plt") <= {"main;in_vdso;time@plt"}
    if info(PROFILE)["sampler"] == "perf":  # the timer gives too few samples to count on one in a stub
        assert names() & {"labs@plt", "time@plt"}
        assert weight(stacks(PROFILE), "main", "in_vdso", "time")


# ---- Files that change ----

def test_each_sample_is_named_by_the_plugin_mapped_at_its_time():
    plugins = [library(f"-DHOT=hot_{letter}") for letter in "ab"]
    addresses = record(program("plugins.c"), *plugins, plugins[0]).split()
    assert len(set(addresses)) == 1
    folded = stacks(PROFILE)
    assert paths_to("innermost") == {f"main;library_entry;hot_{letter};innermost" for letter in "ab"}
    assert weight(folded, "hot_a") > weight(folded, "hot_b")


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "none"])
def test_a_deleted_library_and_a_replaced_program_are_never_misnamed(flags):
    shutil.copy(library(*flags), "libx.so")
    shutil.copy(program("plugins.c", *flags), "host")
    shutil.copy(program("plugins.c", "-Down_work=impostor", *flags), "next")
    record("./host", "./libx.so", "-libx.so", "next=host")
    assert "impostor" not in names()
    assert paths_to("own_work") == {"main;own_work"} or module("host")["symbols"] == "mismatch"
    assert paths_to("library_entry") == {"main;library_entry"} or module("libx.so")["symbols"] == "missing"


def test_a_library_replaced_between_two_loads_has_both_sets_of_names():
    shutil.copy(library("-DHOT=hot_a"), "libx.so")
    shutil.copy(library("-DHOT=hot_b"), "next.so")
    record(program("plugins.c"), "./libx.so", library(), "next.so=libx.so", "./libx.so")
    folded = stacks(PROFILE)
    assert 0 < weight(folded, "hot_b") < 0.45 * weight(folded)


def test_names_come_from_the_file_mapped_in_another_mount_namespace():
    if os.geteuid():
        need_perf()  # a process with the timer's helper thread cannot make a user namespace
    unshare = [need("unshare"), "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("mount namespaces are refused here")
    shutil.copy(another_build(), "chain")
    script = f"mount --bind {whole_chain('-DSPIN_TURNS=300000000')} chain && exec ./chain"
    record(*unshare, "sh", "-c", script)
    assert paths_to("innermost") == {CHAIN}


# ---- Debug data kept elsewhere ----

@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "checksum"])
@pytest.mark.parametrize("place", ["chain.debug", ".debug/chain.debug"])
def test_debuglink(place, flags):
    split(place, *flags, link=True)
    record("./chain")
    assert paths_to("innermost") == {CHAIN}


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "checksum"])
def test_a_debug_file_from_another_build_is_refused_and_reported(flags):
    split("chain.debug", *flags, link=True)
    run("objcopy", "--only-keep-debug", another_build(), "chain.debug")
    record("./chain")
    assert_chain_is_unnamed()
    assert "chain.debug is from another build" in module("chain")["note"]


def test_a_missing_debug_file_is_reported():
    split("chain.debug", link=True)
    os.remove("chain.debug")
    record("./chain")
    assert_chain_is_unnamed()
    assert "chain.debug was not found" in module("chain")["note"]


@pytest.mark.parametrize("layout", [".build-id/{head}/{tail}.debug", "{head}{tail}/debuginfo", "chain.debug"])
def test_symbol_dir(layout):
    identity = build_id(whole_chain())
    split("symbols/" + layout.format(head=identity[:2], tail=identity[2:]))
    record("./chain", options=("--symbol-dir", "symbols"))
    assert paths_to("innermost") == {CHAIN}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(method):
    if run("objcopy", f"--compress-debug-sections={method}", whole_chain(), "chain", status=None).returncode:
        pytest.skip(f"objcopy cannot write {method}")
    record("./chain")
    assert paths_to("innermost") == {CHAIN}


@pytest.mark.parametrize("types", [(), ("-include", "stdio.h", "-fno-eliminate-unused-debug-types")],
                         ids=["only strings", "entries too"])
def test_dwz_and_a_shared_file_from_another_build(types):
    def share(binary, name):
        for copy in (name, "twin"):
            shutil.copy(binary, copy)
        run(need("dwz"), "-m", Path("shared.debug").resolve(), name, "twin")

    share(whole_chain(*types), "chain")
    record("./chain")
    assert paths_to("innermost") == {CHAIN}
    share(whole_chain(*types, "-Dinnermost=impostor_"), "other")
    record("./chain")
    assert paths_to("library_hot") == {CHAIN_WITHOUT_DWARF} and "impostor_" not in names()
    assert "shared.debug is from another build" in module("chain")["note"]


@pytest.mark.parametrize("compiler, version", [("gcc", 5), ("gcc", 4), ("clang", 5)])
def test_split_dwarf_and_missing_dwo_files(compiler, version):
    run(need(compiler), "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", SOURCES / "chain.c",
        SOURCES / "library.c")
    run(compiler, "chain.o", "library.o", "-o", "chain")
    record("./chain")
    assert paths_to("innermost") == {CHAIN}
    os.remove("library.dwo")
    record("./chain")
    assert paths_to("library_hot") == {"main;outer;middle;library_entry;library_hot"}
    assert "library.dwo is missing" in module("chain")["note"]


def build_split(compiler, version):
    """Makes ./chain from units that are compiled in a folder of their own."""
    Path("objects").mkdir()
    run(need(compiler), "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", SOURCES / "chain.c",
        SOURCES / "library.c", cwd="objects")
    run(compiler, "objects/chain.o", "objects/library.o", "-o", "chain")


@pytest.mark.parametrize("compiler, version, packer", [("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")])
def test_split_dwarf_in_a_package(compiler, version, packer):
    build_split(compiler, version)
    run(need(packer), "objects/chain.dwo", "objects/library.dwo", "-o", "chain.dwp")
    shutil.rmtree("objects")
    record("./chain")
    assert paths_to("innermost") == {CHAIN}
    (listing,) = dfprof_json("annotate", PROFILE, "middle")["functions"]
    assert listing["hottest"] == line_of("chain.c", "the call into the library")


def test_moved_dwo_files_are_found_and_one_from_another_build_is_refused():
    build_split("gcc", 5)
    os.rename("objects", "moved")
    record("./chain", options=("--symbol-dir", "moved"))
    assert paths_to("innermost") == {CHAIN}
    os.rename("moved/chain.dwo", "chain.dwo")
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-Dinnermost=impostor_", "-c", SOURCES / "library.c")
    record("./chain")
    assert paths_to("library_hot") == {"main;outer;middle;library_entry;library_hot"}
    assert "impostor_" not in names() and "library.dwo" in dfprof("libs", PROFILE).stdout


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_discarded_code_lends_no_lines(linker):
    need(f"ld.{linker}")
    unused = "void unused(void) {\n" + '__asm__("nop; nop");\n' * 6000 + "}\n"
    Path("library.c").write_text((SOURCES / "library.c").read_text() + unused)
    run("gcc", "-O2", "-g", f"-I{SOURCES}", SOURCES / "chain.c", "library.c", "-ffunction-sections",
        "-Wl,--gc-sections", f"-fuse-ld={linker}", "-o", "chain")
    record("./chain")
    (listing,) = dfprof_json("annotate", PROFILE, "innermost")["functions"]
    sampled = {line["line"] for line in listing["lines"] if line["self"]}
    assert sampled == {line_of("library.c", "the hot line")}


def test_minidebuginfo():
    split("mini")
    run("objcopy", "--strip-debug", "mini")
    run(need("xz"), "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "chain")
    record("./chain")
    assert paths_to("library_hot") == {CHAIN_WITHOUT_DWARF}


@pytest.fixture
def debuginfod(tmp_path):
    """A server on loopback for the folder ./served. Gives the environment that names it, and its requests."""
    if "libdebuginfod.so.1" not in run("/sbin/ldconfig", "-p").stdout:
        lacking("libdebuginfod")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), lambda *how: Handler(*how, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
               "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}, requests
        server.shutdown()


def test_debuginfod_is_asked_only_on_request(debuginfod):
    environment, requests = debuginfod
    split(f"served/buildid/{build_id(whole_chain())}/debuginfo")
    record("./chain", env=environment)
    dfprof("symbolize", PROFILE, "-o", NAMED, env=environment)
    assert_chain_is_unnamed(NAMED)
    assert not requests

    dfprof("symbolize", PROFILE, "--debuginfod", "-o", NAMED, env=environment)
    assert paths_to("innermost", NAMED) == {CHAIN}
    shutil.rmtree("cache")
    record("./chain", options=("--debuginfod",), env=environment)
    assert paths_to("innermost") == {CHAIN}


# ---- Generated code ----

def assert_generated_code_is_called(name, map_lines):
    Path(record(program("jit.c"), map_lines).strip()).unlink(missing_ok=True)
    before_its_prologue = f"{TRUNCATED};{name}"
    assert paths_to(name) - {before_its_prologue} == {f"main;enter;{name}"}


def test_generated_code_with_no_map_is_labelled():
    assert_generated_code_is_called("[anonymous code]", "")
    assert info(PROFILE)["samples"]["unresolved"] > 0


def test_generated_code_is_named_from_its_map_and_bad_lines_are_skipped():
    bad = ["junk", "", "@", "@ zz bad size", "@ 0 empty", "@ 12", "x" * 70000, "@ 12 still being written"]
    lines = [*bad[:3], "@ 12 JS:*hot loop.js:3\r", *bad]
    assert_generated_code_is_called("JS:*hot loop.js:3", "\n".join(lines))


# ---- dfprof symbolize ----

@pytest.mark.parametrize("how", [("--binary", "symbols/chain.debug"), ("--symbol-dir", "symbols")])
def test_symbolize_names_a_profile_after_the_binary_has_gone(how):
    split("symbols/chain.debug")
    record("./chain")
    os.remove("chain")
    assert_chain_is_unnamed()
    dfprof("symbolize", PROFILE, *how, "-o", NAMED)
    dfprof("validate", NAMED)
    assert paths_to("innermost", NAMED) == {CHAIN}
    before, after = info(PROFILE)["samples"], info(NAMED)["samples"]
    assert after["total"] == before["total"] and after["unresolved"] < before["unresolved"]
    assert module("chain", NAMED)["symbols"] == "debug"


def test_symbolize_refuses_what_would_give_wrong_names_or_lose_a_file():
    split("symbols/chain.debug")
    record("./chain")
    Path("text").write_text("not a program")
    for arguments, cause in [(("--binary", another_build(), "-o", NAMED), "is another build"),
                             (("--binary", library(), "-o", NAMED), "none of the binaries"),
                             (("--binary", "text", "-o", NAMED), "not an ELF file"),
                             (("--symbol-dir", "absent", "-o", NAMED), "absent"),
                             (("-o", PROFILE), PROFILE), ((), "-o FILE")]:
        assert cause in dfprof("symbolize", PROFILE, *arguments, status=2).stderr
        assert not Path(NAMED).exists()

    shutil.copy(another_build(), "chain")
    dfprof("symbolize", PROFILE, "-o", NAMED)
    assert_chain_is_unnamed(NAMED)
