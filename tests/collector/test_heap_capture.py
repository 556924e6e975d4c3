"""Capturing the heap. A block of the sampling distance or more counts exactly, and so do most sums here."""

import ctypes.util
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import BUILD, DFPROF, LINK_DFPROF, PRELOAD, ROOT, dfprof, host, info, lacking, need, run, stacks
from support.capture import PROFILE, Running, await_true, collector_of, notices, preloaded, record, scene
from support.dfprofile import Profile

MB = 1 << 20
LIBRARY = BUILD / "lib/libdfprof-heap.so"
LINK_HEAP = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ldfprof-heap")
NEW_SITES = ("plain sized quiet array sized_array aligned sized_aligned aligned_array "
             "quiet_aligned_array").split()


def by_leaf(weight, profile=PROFILE):
    """Megabytes, by the function that called the allocator."""
    sums = Counter()
    for stack, size in stacks(profile, "--weight", weight):
        sums[stack[-2] if stack[-1] in ("aligned", "map") else stack[-1]] += size / MB
    return sums


def by_scope(function, weight, profile=PROFILE):
    sums = Counter()
    for stack, size in stacks(profile, "--weight", weight, "--scopes"):
        if function in stack:
            sums["/".join(frame[6:] for frame in stack if frame.startswith("scope:"))] += size / MB
    return sums


def tables(profile=PROFILE):
    return Profile(Path(profile).read_bytes())


def pieces_with_blocks():
    """The last piece can begin after the program has ended."""
    pieces = sorted(Path().glob("x.*.dfprofile"))
    return pieces if tables(pieces[-1]).rows("block") else pieces[:-1]


def lost(profile=PROFILE):
    return info(profile)["heap"]["lost"]


def over(allocator):
    """The environment of a program that uses it."""
    return {"LD_PRELOAD": ctypes.util.find_library(allocator) or lacking(allocator)} if allocator else {}


ALLOCATORS = pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])


# ---- What is counted ----

@pytest.mark.unsanitized
@ALLOCATORS
def test_each_form_of_malloc_counts_once(allocator):
    record(scene("heap/forms"), "--heap=256K", env=over(allocator))
    allocated, live = by_leaf("allocated"), by_leaf("live")
    sites = [f"by_{form}" for form in "malloc calloc realloc reallocarray memalign aligned_alloc "
             "posix_memalign valloc".split()]
    assert {site: allocated[site] for site in sites} == pytest.approx(dict.fromkeys(sites, 17), abs=0.51)
    assert {site: live[site] for site in sites} == dict.fromkeys(sites, 1)
    assert sum(allocated.values()) == pytest.approx(8 * 17, abs=1)  # and so none of the allocator's mappings
    assert {stack[0] for stack, _ in stacks(PROFILE, "--weight", "live")} == {"_start"}
    assert lost() == 0 and "heap" not in notices()


@pytest.mark.unsanitized
@pytest.mark.parametrize("allocator, as_plugin", [
    (None, None), ("jemalloc", None), ("tcmalloc_minimal", None), (None, "-shared"),
    (None, "-shared -static-libstdc++")])
def test_each_form_of_new_counts_once(allocator, as_plugin):
    command = (scene("heap/plugin", host("capture/heap_new.cc", *as_plugin.split(), "-fPIC", link=False))
               if as_plugin else [host("capture/heap_new.cc", link=False)])
    record(command, "--heap=256K", env=over(allocator))
    allocated, live = (Counter() for _ in range(2))
    for weight, sums in ("allocated", allocated), ("live", live):
        for stack, size in stacks(PROFILE, "--weight", weight):
            sums[stack[-1]] += size / MB
    assert [allocated[site] for site in NEW_SITES] == pytest.approx([17] * len(NEW_SITES), abs=0.51)
    assert {site: live[site] for site in NEW_SITES} == dict.fromkeys(NEW_SITES, 1)


@pytest.mark.unsanitized
def test_a_program_keeps_its_own_delete():
    record([host("capture/heap_new.cc", "-DOWN_DELETE", link=False)], "--heap")
    assert by_leaf("live")["sized_array"] == 1


def test_realloc_ends_the_old_block_unless_it_fails():
    record(scene("heap/reallocs"), "--heap")
    live = by_leaf("live")
    assert (live["grown"], live["kept"], live["dropped"], by_leaf("allocated")["dropped"]) == (3, 5, 0, 4)


def test_a_rhythm_as_long_as_the_distance_is_not_followed():
    record(scene("heap/rhythm"), "--heap=64K")
    allocated = by_leaf("allocated")
    assert (allocated["by_calloc"], allocated["by_malloc"]) == pytest.approx((125, 375), rel=0.35)


def test_mappings_count_for_what_is_left_of_them():
    record(scene("heap/mappings"), "--heap")
    assert +by_leaf("allocated") == {"unmapped": 7, "trimmed": 16, "moved": 3, "kept": 5}
    assert +by_leaf("live") == {"trimmed": 6, "moved": 3, "kept": 5}
    assert +by_leaf("peak") == {"trimmed": 16}


@pytest.mark.parametrize("static", [False, True])
def test_pools_count_beside_malloc_and_without_it(static):
    flags = ("-static", BUILD / "lib/libdfprof.a") if static else ()
    result = record([host("capture/heap.c", *flags, link=not static), "pools"], "--heap=256K")
    assert by_scope("from_pool", "live") == {"pooled": 3}
    assert by_scope("from_pool", "allocated")["pooled"] == pytest.approx(37, abs=0.26)
    assert by_leaf("live")["kept"] == (0 if static else 1)
    assert ("a static or setuid program cannot" in result.stderr) == static


@pytest.mark.unsanitized
def test_rust_counts_its_default_allocator_and_its_pools():
    Path("main.rs").write_text("""
        #[inline(never)] fn hoard() { std::mem::forget(vec![1u8; 3 << 20]) }
        #[inline(never)] fn pool(block: &u8) { dfprof::heap_alloc(block, 1 << 20) }
        fn main() { hoard(); drop(vec![1u8; 2 << 20]); pool(&1); pool(&2);
                    let block = 3; pool(&block); dfprof::heap_free(&block) }""")
    run(need("rustc"), "--edition=2021", "--crate-type=lib", "--crate-name=dfprof",
        ROOT / "lib/bindings/rust/src/lib.rs")
    run("rustc", "--edition=2021", "-g", "--extern=dfprof=libdfprof.rlib", "main.rs",
        *(f"-Clink-arg={flag}" for flag in LINK_DFPROF))
    record(["./main"], "--heap")
    live = stacks(PROFILE, "--weight", "live")
    assert [sum(size for stack, size in live if f"main::{name}" in ";".join(stack))
            for name in ("hoard", "pool")] == [3 * MB, 2 * MB]


@pytest.mark.parametrize("sampler", ["auto", "none"])
def test_python_blocks_have_python_frames(sampler):
    Path("job.py").write_text("""import dfprof
def large(): return bytearray(5 << 20)
def small(): return [(i, i) for i in range(200_000)]
def device(): dfprof.heap_alloc(4096, 2 << 20), dfprof.heap_alloc(8192, 1 << 20), dfprof.heap_free(8192)
with dfprof.operation("load"):
    held = large(), small(), device()
with dfprof.capture(artifact="awaited.dfprofile"):  # so that the collector has read the mappings
    pass
__import__("os")._exit(0)
""")
    record(["/usr/bin/python3", "-B", "job.py"], "--heap", "--sampler", sampler,
           env={"PYTHONPATH": ROOT / "lib/bindings/python", "DFPROF_LIBRARY": BUILD / "lib/libdfprof.so"})
    assert by_scope("large", "live")["load"] == pytest.approx(5, abs=0.51)
    assert by_scope("small", "live")["load"] == pytest.approx(200_000 * (64 + 32 + 8) / MB, rel=0.2)
    assert by_scope("device", "live")["load"] == pytest.approx(2, abs=0.51)


# ---- Threads, processes and files ----

@pytest.mark.parametrize("sampler", ["auto", "timer", "none"])
def test_a_block_belongs_to_its_scope_whoever_frees_it(sampler):
    record(scene("heap/threads"), "--heap", "--sampler", sampler)
    assert by_scope("kept", "live") == {"request/work": 20}
    assert (by_scope("dropped", "allocated"), by_leaf("live")["dropped"]) == ({"request/work": 40}, 0)
    assert max(row["bytes"] for row in tables().rows("resident")) > MB


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_a_fork_starts_empty_and_an_exec_ends_all(sampler):
    result = record(scene("heap/family"), "--heap", "--sampler", sampler)
    sites = "kept", "in_child", "dropped", "before_exec"
    live, allocated = by_leaf("live"), by_leaf("allocated")
    assert [(allocated[site], live[site]) for site in sites] == [(4, 4), (3, 3), (2, 0), (8, 0)]
    assert "not recorded" not in result.stderr


def test_a_killed_process_keeps_its_last_blocks_and_frees():
    record(scene("heap/killed"), "--heap", status=128 + signal.SIGKILL)
    assert (+by_leaf("live"), by_leaf("allocated")["dropped"]) == ({"kept": 3}, 2)


@pytest.mark.parametrize("options", [(), ("--keep-slower-than", "200ms")])
def test_live_blocks_carry_into_the_next_file(options):
    record(scene("heap/requests"), "--heap", "--rotate", "100ms", *options)
    pieces = pieces_with_blocks()
    assert len(pieces) >= 3
    assert by_scope("kept", "live", pieces[-1]) == {"request/load": 12}
    assert by_leaf("live", pieces[-1])["dropped"] == 0
    assert sum(by_leaf("allocated", piece)["kept"] for piece in pieces) == 12
    assert max(by_leaf("live", piece)["dropped"] for piece in pieces) <= 3
    assert by_scope("kept", "live", ".") == by_scope("kept", "allocated", ".") == {"request/load": 12}
    assert tables(pieces[-1]).rows("resident")


@pytest.mark.parametrize("options", [(), ("--keep-slower-than", "1m")])
def test_rows_of_a_later_piece_still_name_threads_that_have_long_ended(options):
    record(scene("heap/outlived"), "--heap", "--rotate", "100ms", *options)
    pieces, last = sorted(Path().glob("x.*.dfprofile")), pieces_with_blocks()[-1]

    def threads_of(table, pieces, wanted=lambda row: True):
        return {profile.tables["thread"][row["thread"]]["name"] if row["thread"] else None
                for profile in map(tables, pieces) for row in profile.rows(table) if wanted(row)}

    assert pieces.index(last) >= 2
    assert threads_of("block", [last], lambda row: row["size"] == 2 * MB) == {"block"}
    assert threads_of("scope", pieces, lambda row: row["name"] == "open") == {"scope"}
    assert threads_of("visit", pieces) - {"heap"} == {"visit"}
    assert ["outlived" in row["command"] for row in tables(last).rows("process")] == [True]


def test_a_linked_host_samples_each_capture_that_it_starts():
    run(host("capture/heap.c", *LINK_HEAP, link=False), "outputs")
    for profile in "first.dfprofile", "second.dfprofile":
        assert +by_leaf("live", profile) == pytest.approx({"kept": 1, "by_calloc": 2})
        assert by_leaf("allocated", profile)["by_malloc"] == pytest.approx(16, abs=0.51)
    assert +by_leaf("live", "operation.dfprofile") == {"by_calloc": 2}


def test_a_file_that_begins_inside_a_capture_has_what_is_live():
    record(scene("heap/outputs"), "--heap")
    assert by_leaf("live", "second.dfprofile")["kept"] == by_leaf("live")["kept"] == 2
    assert by_leaf("allocated", "second.dfprofile")["kept"] == 1


@pytest.mark.parametrize("variable, sampled", [("", True), ("64K", True), ("0", False)])
def test_the_library_can_be_preloaded(variable, sampled):
    preloaded(scene("heap/reallocs"), env={"LD_PRELOAD": LIBRARY, "DFPROF_HEAP": variable})
    assert bool(tables().rows("block")) == sampled


# ---- Bad input and limits ----

def test_a_full_ring_loses_samples_and_no_free():
    with Running(DFPROF, "record", "--heap", "-o", PROFILE, "--", *scene("heap/flood")) as program:
        program.arrives()
        program.goes_on_with_the_collector_stopped()
        program.go_on()
        program.finishes()
    allocated = by_leaf("allocated")
    assert lost() > 0 and allocated["by_malloc"] / 64 + lost() == 20_000
    assert (allocated["dropped"], +by_leaf("live")) == (200, {"kept": 1})


def test_handlers_destructors_and_constructors_may_allocate():
    record(scene("heap/awkward"), "--heap")
    live = by_leaf("live")
    assert (live["before_main"], live["in_destructor"], live["dropped"], live["from_pool"]) == (2, 1, 0, 0)
    assert any("in_handler" in stack for stack, _ in stacks(PROFILE, "--weight", "allocated"))


def test_stacks_are_whole_at_every_depth_and_on_a_fiber():
    record(scene("heap/stacks"), "--heap")
    found = stacks(PROFILE, "--weight", "live")
    assert sorted(stack.count("descend") for stack, _ in found if stack[-1] == "by_malloc") == sorted(
        [*range(1, 26)] * 2)
    assert "[truncated]" not in {stack[0] for stack, _ in found if stack[-1] == "by_malloc"}
    assert sum(size for stack, size in found if stack[-2:] == ["on_fiber", "kept"]) == 2 * MB


@pytest.mark.unsanitized
@pytest.mark.patient
def test_a_full_table_makes_samples_sparser_and_keeps_the_sum():
    record(scene("heap/hoard"), "--heap=64")
    assert lost() == 0 and by_leaf("live")["kept"] == pytest.approx(150_000 * 64 / MB, rel=0.03)
    assert info(PROFILE)["heap"]["live"]["samples"] < 100_000


@pytest.mark.unsanitized
def test_captures_and_forks_come_and_go_under_busy_threads():
    run(host("capture/heap.c", *LINK_HEAP, link=False), "turmoil", 5)
    live = by_leaf("live")
    assert (live["in_child"], live["dropped"], live["grown"], live["unmapped"]) == (3, 0, 0, 0)


def test_a_seccomp_filter_costs_samples_at_most():
    result = record(scene("heap/confined"), "--heap")
    assert (+by_leaf("live"), by_leaf("allocated")["dropped"], lost()) == ({"kept": 2}, 1, 2)
    assert "seccomp" in result.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags, cause", [
    (("-static", BUILD / "lib/libdfprof.a"), "did not load libdfprof-heap.so"),
    (("-O0", "-DOWN_MALLOC", BUILD / "lib/libdfprof.a"), "has a malloc that comes before"),
    (("-O0", "-fsanitize=address", BUILD / "lib/libdfprof.a"), "built with a sanitizer"),
])
def test_a_heap_that_cannot_be_seen_is_not_called_empty(flags, cause):
    result = record([host("capture/heap.c", *flags, link=False), "after_exec"], "--heap",
                    env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert cause in result.stderr and cause in notices()
    assert "live" not in [series["name"] for series in info(PROFILE)["series"]]


@pytest.mark.unsanitized
def test_memory_from_elsewhere_is_pointed_out():
    assert "did not come from malloc" in record(scene("heap/hidden_allocator"), "--heap").stderr


def test_the_other_preload_says_what_is_missing():
    result = preloaded(scene("heap/after_exec"), env={"LD_PRELOAD": PRELOAD, "DFPROF_HEAP": 1})
    assert "put that first in LD_PRELOAD" in result.stderr


def test_attaching_needs_the_library():
    with Running(*scene("heap/waits_for_attach")) as program:
        program.arrives()
        refused = dfprof("record", "--heap", "-o", PROFILE, "--pid", program.pid, status=125)
    assert "has not loaded libdfprof-heap.so" in refused.stderr and not Path(PROFILE).exists()

    with Running(host("capture/heap.c", *LINK_HEAP, link=False), "waits_for_attach") as program:
        program.arrives()
        with subprocess.Popen([DFPROF, "record", "-q", "--heap", "-o", PROFILE, "--pid", str(program.pid)]):
            await_true(lambda: collector_of() and Path(PROFILE).stat().st_size)
            program.go_on()
            program.arrives()
            program.go_on()
            program.finishes()
    assert +by_leaf("live") == {"kept": 1}


@pytest.mark.parametrize("distance", ["-1", "2G", "4x", "K", "1.5M"])
def test_a_bad_distance_is_refused(distance):
    assert "--heap" in record(["true"], f"--heap={distance}", status=125).stderr
