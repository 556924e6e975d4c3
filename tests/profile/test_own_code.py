"""The user's own code is told from the rest, and frames fold into their callers."""

import json
import sys
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, host, info, need, run, stacks
from support.foreign import folded, message, pprof
from support.machine import need_perf


def of_functions(*functions):
    """A pprof in which main calls each (name, source file, binary), with one sample in each."""
    rows = [("main", "/src/main.c", "/opt/app"), *functions]
    fields = []
    for n in range(1, len(rows) + 1):
        fields += [(3, message((1, n), (5, 3 * n + 2))), (5, message((1, n), (2, 3 * n), (4, 3 * n + 1))),
                   (4, message((1, n), (2, n), (4, message((1, n)))))]
        fields += [(2, message((1, n), (1, 1), (2, 1)))] if n > 1 else []
    Path("p.pprof").write_bytes(pprof(*fields, strings=[text for row in rows for text in row]))
    return "p.pprof"


def own_names(profile, *options):
    return {stack[-1] for stack, _ in stacks(profile, "--own-code", *options)} - {"main"}


APP = "/opt/app"
OWN = [
    ("core::Engine::run(int)", "/src/engine.cc", APP),
    ("std::hash<Key>::operator()(Key const&) const", "/src/key.h", APP),
    ("std::vector<int, std::allocator<int> > split<char>(char)", "", APP),
    ("__reserve_pages", "/src/pages.c", APP),
    ("read", "/src/reader.c", APP),
    ("<app::Row as core::fmt::Display>::fmt", "", APP),
    ("<alloc::vec::Vec<u8> as app::Codec>::encode", "", APP),
    ("plugin_init", "", "/opt/lib/libplugin.so"),
    ("ExecScan", "", "/usr/lib/postgresql/15/bin/postgres"),
    ("app::parse", "src/parse.rs", APP),
]
NOT_OWN = [
    ("qsort_helper", "", "/opt/conda/lib/libc.so.6"),
    ("sqlite3VdbeExec", "", "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0"),
    ("void std::__introsort_loop<int*, long>(int*, int*, long)", "", APP),
    ("operator()<int*>", "/opt/gcc/bin/../include/c++/13/bits/predefined_ops.h", APP),
    ("boost::hash_value", "/usr/include/boost/hash.hpp", APP),
    ("_mm_add_ps", "/usr/lib/gcc/x86_64-linux-gnu/12/include/xmmintrin.h", APP),
    ("_int_malloc", "./malloc/malloc.c", APP),
    ("memcpy@plt", "", APP),
    ("operator new(unsigned long)", "", APP),
    ("next<u8>", "/rustc/90b35a62/library/core/src/iter/range.rs", APP),
    ("core::ptr::drop_in_place<app::Row>", "", APP),
    ("<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", "", APP),
    ("<&mut W as core::fmt::Write>::write_str", "", APP),
    ("serde_json::de::from_str", "/home/u/.cargo/registry/src/index/serde_json-1.0/src/de.rs", APP),
    ("runtime.mallocgc", "/opt/go/src/runtime/malloc.go", APP),
]


def test_the_guess():
    profile = of_functions(*OWN, *NOT_OWN)
    assert own_names(profile) == {name for name, *_ in OWN}
    assert folded(profile, "--own-code")["main"] == len(NOT_OWN)


def test_patterns_correct_it_by_name_file_or_binary():
    profile = of_functions(("step", "", "/usr/lib/libdb.so"), ("seek", "", "/usr/lib/libdb.so"),
                           ("deflate", "/src/third_party/z.c", APP),
                           ("log::put(db::Row)", "/src/log.cc", APP))
    assert own_names(profile, "--own", "libdb", "--not-own", "seek", "--not-own", "third_party/") == \
        {"step", "log::put(db::Row)"}
    assert own_names(profile, "--not-own", "log::*") == {"deflate"}
    assert "matches --not-own 'db::Row'" in dfprof("top", profile, "--not-own", "db::Row").stderr


def test_stacks_with_no_own_code_keep_their_weight():
    Path("p").write_text("_start;main;std::sort;less;memcmp 5\n_start;__init 3\n[truncated];memcpy 2\n"
                         "[truncated];parse;memcpy 1\n")
    assert folded("p", "--own-code") == {"main;less": 5, "[system code]": 3, "[truncated];[system code]": 2,
                                         "[truncated];parse": 1}
    assert folded("p", "--own-code", "--include", "memcmp") == {"main;less": 5}


def test_an_inlined_frame_is_not_said_to_be_inlined_into_its_new_caller():
    Path("p").write_text("app 1 5.000001: 9 cycles:\n\t10 less (inlined)\n\t10 std::sort (/opt/app)\n"
                         "\t20 main (/opt/app)\n\n")
    answer = dfprof("sql", "p", "--own-code", "--format", "json", "SELECT name, inlined FROM stack_frames "
                    "JOIN frames USING (frame_id) JOIN functions USING (function_id) ORDER BY position")
    assert [tuple(row.values()) for row in json.loads(answer.stdout)] == [("less", 0), ("main", 0)]
    assert folded("p", "--fold-inlined") == {"main;std::sort": 9}
    assert folded("p", "--fold-inlined", "--own-code") == {"main": 9}


@pytest.mark.unsanitized
def test_a_cxx_program_in_every_kind_of_view():
    need_perf()
    dfprof("record", "-o", "p.dfprofile", "--", host("sorting.cc", link=False))
    total = info("p.dfprofile")["samples"]["total"]

    def names(*options):
        rows = dfprof_json("top", "p.dfprofile", "-n", 0, *options)["rows"]
        assert sum(row["self"] for row in rows) == total
        return {row["name"] for row in rows if not row["name"].startswith("[")}

    assert any(name.startswith("std::") for name in names())
    assert names("--own-code") - {"fill"} == {"main", "rank_scores", "core::before"}
    assert names("--fold-inlined") < names() and "fill" not in names("--fold-inlined")
    for command in ["tree"], ["inspect"], ["summary"], ["report", "--json"], ["export", "-f", "speedscope"]:
        shown = dfprof(*command, "p.dfprofile", "--own-code").stdout
        assert "rank_scores" in shown and "std::__" not in shown, command


@pytest.mark.unsanitized
def test_a_rust_program():
    need_perf()
    Path("app.rs").write_text("""
        const MIX: u64 = 0x9e3779b97f4a7c15;
        #[inline(never)]
        fn rank(seed: u64) -> u64 {
            let mut scores: Vec<u64> = (0..200000u64).map(|i| (i ^ seed).wrapping_mul(MIX)).collect();
            scores.sort();
            scores[0]
        }
        fn main() { println!("{}", (0..20).map(rank).fold(0, u64::wrapping_add)); }""")
    run(need("rustc"), "-O", "-g", "app.rs")
    dfprof("record", "-o", "p.dfprofile", "--", "./app")
    rows = dfprof_json("top", "p.dfprofile", "--own-code", "-n", 0)["rows"]
    assert rows[0]["name"] == "app::rank" and rows[0]["self_share"] > 0.7
    assert not [row["name"] for row in rows if row["name"].startswith(("core::", "alloc::", "std::"))]


@pytest.mark.unsanitized
def test_a_python_program():
    need_perf()
    Path("app.py").write_text("import json\ndef encode():\n    for n in range(30000):\n"
                              "        json.dumps({'n': n}, indent=1)\nencode()\n")
    dfprof("record", "-o", "p.dfprofile", "--", sys.executable, "app.py")
    rows = dfprof_json("top", "p.dfprofile", "--own-code", "-n", 0)["rows"]
    assert rows[0]["name"].endswith("encode") and rows[0]["file"].endswith("app.py")
    files = {Path(row["file"] or "native").name for row in rows if not row["name"].startswith("[")}
    assert files <= {"app.py", "<string>"}  # the second is any code that exec ran
