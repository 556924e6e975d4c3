"""Go, and code that is generated or moved while the program runs."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import dfprof, dfprof_json, info, need, run, stacks, weight
from support.machine import need_perf
from support.names import PROFILE, SOURCES, TRUNCATED, library, module, names, paths_to, program, record

UNNAMED = "[anonymous code]"


def rows(query):
    return dfprof("sql", PROFILE, "--engine", "sqlite", "--format", "csv", "-q", query).stdout.split()[1:]


# ---- Go ----

@pytest.mark.parametrize("link", ["-linkmode=internal", "-linkmode=external"])
def test_a_stripped_go_program_has_names_lines_and_whole_stacks(link, tmp_path):
    need_perf()
    run(need("go"), "build", f"-ldflags=-s -w {link}", "-o", "chain", SOURCES / "chain.go",
        env={"GOCACHE": tmp_path / "cache"})
    record("./chain")
    assert paths_to("main.innermost") == {
        "runtime.goexit;runtime.main;main.main;main.outer;main.middle;main.hot;main.innermost"}
    assert rows("select distinct line, inlined from stack_functions where name = 'main.innermost'") == ["9,1"]

    folded = stacks(PROFILE)
    on_system_stack = weight(folded, "runtime.Stack.func1")
    assert on_system_stack > 10
    assert weight(folded, "runtime.goexit", "main.describe", "runtime.Stack", "runtime.systemstack",
                  "runtime.Stack.func1") >= 0.95 * on_system_stack


# ---- Generated code ----

def generate(*steps, memory="anonymous"):
    """Gives the share of each name among the samples in generated code."""
    for path in set(record(program("generator.c"), memory, *steps).split()):
        Path(path).unlink()
    folded = stacks(PROFILE)
    weights = {name: weight(folded, name) for name in ("old", "new", UNNAMED)}
    assert sum(weights.values()) > 0.5 * weight(folded)
    return {name: each / sum(weights.values()) for name, each in weights.items()}


@pytest.mark.parametrize("memory", ["memfd", "shared", "file", "deleted", "data"])
def test_generated_code_is_named_in_any_kind_of_mapping(memory):
    assert generate("map=new", "run", memory=memory)["new"] == 1
    assert "main;run;new" in paths_to("new")


@pytest.mark.parametrize("steps, most_unnamed", [("dump=old run dump=new run run", 0),
                                                 ("buffer dump=old run dump=new run run", 0.2),
                                                 ("map=old run map=new run run", 0.4)])
def test_an_address_is_named_as_it_was_at_each_sample(steps, most_unnamed):
    """A name may be missing around the change, but neither function ever gets samples of the other."""
    shares = generate(*steps.split())
    assert shares[UNNAMED] <= most_unnamed
    assert shares["old"] < 1 / 3 + 0.05 and shares["new"] < 2 / 3 + 0.05


def test_a_map_that_is_written_at_the_exit_names_what_is_already_in_the_file():
    assert generate("run", "wait", "map=new")["new"] == 1
    dfprof("validate", PROFILE)
    assert not any(row["path"] == UNNAMED for row in dfprof_json("libs", PROFILE)["modules"])


def test_a_jitdump_gives_lines_and_follows_code_that_moves():
    assert generate("dump=new", "run", "move", "run")["new"] == 1
    (listing,) = dfprof_json("annotate", PROFILE, "new")["functions"]
    assert (listing["file"], listing["hottest"]) == ("script.txt", 11)


def test_a_forked_process_has_its_parents_names_until_it_gives_its_own():
    shares = generate("map=old", "fork", "run", "map=new", "run")
    assert 0.2 < shares["old"] < 0.55 and 0.2 < shares["new"] < 0.55


def test_a_trampoline_with_no_frame_pointer_is_unwound():
    generate("map=new", "trampoline", "wait")  # its bytes are read while the process lives
    assert paths_to("new") == {f"main;run;{UNNAMED};new"}


FIBONACCI = """function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}
function work() { let sum = 0; for (let i = 0; i < 30; i++) sum += fib(29); return sum; }
work();
"""


def test_node_gets_the_flags_that_it_lacks_and_with_them_its_lines():
    Path("a_script_with_a_long_name.js").write_text(FIBONACCI)
    record(need("node"), "a_script_with_a_long_name.js")
    assert "--perf-basic-prof --interpreted-frames-native-stack" in dfprof("top", PROFILE).stderr

    record("node", "--perf-prof", "--interpreted-frames-native-stack", "a_script_with_a_long_name.js")
    assert info(PROFILE)["samples"]["unresolved"] <= 0.01 * info(PROFILE)["samples"]["total"]
    listing = dfprof_json("annotate", PROFILE, "JS:*fib")["functions"][0]
    assert listing["file"] == str(Path("a_script_with_a_long_name.js").resolve()) and listing["hottest"] <= 2
    callers = {re.match(r"JS:.(\w*)|", frames[i - 1]).group(1) for frames, _ in stacks(PROFILE)
               for i, frame in enumerate(frames) if frame.startswith("JS:*fib") and frames[0] != TRUNCATED}
    assert callers == {"fib", "work"}


# ---- Code that is not mapped from its file ----

@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_text_that_was_moved_before_attaching_keeps_its_names(flags):
    need_perf()
    with subprocess.Popen([program("moved.c", flags), "text", "for good"], stdout=subprocess.PIPE) as host:
        try:
            host.stdout.readline()
            dfprof("record", "-o", PROFILE, "--pid", host.pid, "--duration", 0.3)
        finally:
            host.send_signal(signal.SIGKILL)
    assert paths_to("after_the_move") == {"main;move_text;after_the_move"}


def test_text_that_is_moved_while_recording_keeps_its_names():
    record(program("moved.c"), "text")
    assert paths_to("after_the_move") == {"main;move_text;after_the_move"} and UNNAMED not in names()


def test_code_generated_where_a_library_was_does_not_get_its_names():
    need_perf()
    record(program("moved.c"), "reuse", library())
    assert UNNAMED in names() and "library_entry" not in names()


def test_a_library_in_a_memfd_has_its_debug_data():
    record(program("moved.c"), "memfd", library())
    assert paths_to("innermost") == {"main;load_from_memfd;library_entry;library_hot;innermost"}
    assert module("memfd:plugin")["symbols"] == "debug"
