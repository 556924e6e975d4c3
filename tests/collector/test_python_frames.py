"""Python frames among the native ones, from real interpreters."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from pytest import approx

from support import BUILD, DFPROF, ROOT, dfprof, dfprof_json, host, info, run, stacks, weight
from support.capture import PROFILE, Running, await_true, cpu_ms, notices, preloaded, record
from support.machine import need_perf, need_to_read_strangers

SCENES = ROOT / "tests/hosts/python/scenes.py"
EVALUATOR = "_PyEval_EvalFrameDefault"
GIL = "[waiting for the GIL]"
BURN = "import time\ndef hot():\n while time.process_time() < 0.2: sum(range(5000))\nhot()"


def scene(name, python=sys.executable):
    """Its files are copied to where any user can read them."""
    library = host("python/native.c", "-shared", "-fPIC", link=False)
    script, library = (os.path.abspath(shutil.copy(path, ".")) for path in (SCENES, library))
    return [python, script, name, library]


def plain(folded):
    """Without the classes that 3.11 and later put in front of a name."""
    return [([frame if "+0x" in frame else frame.rpartition(".")[2] for frame in stack], count)
            for stack, count in folded]


def in_order(folded, *frames):
    """The weight of the stacks that hold these frames, in this order from the root."""
    def holds(stack):
        rest = iter(stack)
        return all(frame in rest for frame in frames)

    return sum(count for stack, count in folded if holds(stack))


def line_with(text):
    return next(number for number, line in enumerate(SCENES.read_text().splitlines(), 1) if text in line)


def assert_pairs_are_right(folded, left, right):
    """Each of the two tells whether a frame is the Python caller of that side's native function."""
    right_pairs = wrong_pairs = total = 0
    for stack, count in folded:
        for native, own, other in ("native_left", left, right), ("native_right", right, left):
            if stack[-1] == native and "two_lines" not in stack:
                total += count
                right_pairs += count * any(map(own, stack))
                wrong_pairs += count * any(map(other, stack))
    assert total > 20 and wrong_pairs == 0 and right_pairs >= 0.95 * total


def assert_everything_is_there():
    folded, blocked = plain(stacks(PROFILE)), plain(stacks(PROFILE, "--weight", "blocked"))
    for path in (["delegates", "produces"], ["run", "awaits", "awaited"], ["__init__"],
                 ["native_calls_back", "called_back"]):
        assert cpu_ms(in_order(folded, "<module>", "everything", *path, "burn")) > 20, path
    assert cpu_ms(in_order(folded, "_bootstrap", "run", "in_a_thread", "burn")) > 60
    assert_pairs_are_right(folded, "left".__eq__, "right".__eq__)
    assert weight(folded, "everything", EVALUATOR) <= 0.02 * weight(folded, "everything")
    # Nested imports go deeper than the copy of the stack, and take long until Python has cached their code.
    rest = [(frames, count) for frames, count in folded if "_find_and_load" not in frames]
    assert weight(rest, "everything", "[truncated]") <= 0.02 * weight(folded, "everything")
    assert in_order(blocked, "<module>", "everything", "sleeps") > 100_000
    assert in_order(blocked, "in_a_thread", GIL) > 10_000 and not weight(blocked, "sleeps", GIL) > 50_000

    (function,) = dfprof_json("annotate", PROFILE, "two_lines")["functions"]
    totals = {line["line"]: line["total"] for line in function["lines"]}
    assert function["file"] == os.path.abspath("scenes.py")
    natives = [weight(folded, "two_lines", f"native_{side}") for side in ("left", "right")]
    others = weight(folded, "two_lines") - sum(natives)
    for line, native in zip(("# one line", "# another line"), natives):
        assert 0 < native <= totals[line_with(line)] <= native + others


def test_frames_of_generators_coroutines_threads_callbacks_and_waits(sampler, unprivileged):
    unprivileged.record(scene("everything"), "--waits")
    assert_everything_is_there()
    assert weight(stacks(PROFILE), "Größe.__init__") and "Python" not in notices()


@pytest.mark.parametrize("version", [pytest.param(version, marks=pytest.mark.extra(f"python{version}"))
                                     for version in ("3.10", "3.12", "3.13", "3.14")])
def test_each_known_version(version):
    python = shutil.which(f"python{version}")
    record(scene("everything", python), "--waits")
    assert_everything_is_there()
    assert record(scene("churns", python), "--rate", 10000).stdout == "done\n"


@pytest.mark.extra("python3.12")
def test_a_trampoline_does_not_show_its_function_a_second_time():
    pid = record(["python3.12", "-X", "perf", "-c", BURN + "; import os; print(os.getpid())"]).stdout
    Path(f"/tmp/perf-{int(pid)}.map").unlink()
    with_frames = [stack for stack, _ in stacks(PROFILE) if "hot" in stack]
    assert with_frames and not any(frame.startswith("py::") for stack in with_frames for frame in stack)


def test_code_that_is_freed_and_made_again_never_has_a_stale_name():
    record(scene("remade"))
    assert_pairs_are_right(stacks(PROFILE), lambda frame: frame.startswith("left__"),
                           lambda frame: frame.startswith("right_"))


def test_frames_can_be_read_at_any_instant_and_while_the_interpreter_ends(unprivileged):
    need_perf(unprivileged=True)
    assert unprivileged.record(scene("churns"), "--rate", 10000).stdout == "done\n"
    folded = plain(stacks(PROFILE))
    assert in_order(folded, "work", "<lambda>", "down") == weight(folded, "down") > 100


def test_deep_stacks_are_whole_or_marked_and_leave_the_program_time_to_run():
    """The deepest takes many periods to copy."""
    record(scene("deep"), "--rate", 10000)
    found = {(min(stack.count("recurse"), 1000), stack[0] == "[truncated]", "<module>" in stack)
             for stack, _ in stacks(PROFILE) if "burn" in stack}
    assert found == {(501, False, True), (301, True, False), (1000, True, False)}


def test_forks_and_subprocesses_have_frames_and_an_exec_survives(sampler):
    assert record(scene("has_children")).stdout == "survived\n"
    folded = stacks(PROFILE)
    assert cpu_ms(in_order(folded, "has_children", "in_a_fork", "burn")) > 30
    assert cpu_ms(in_order(folded, "<module>", "spawned", "burn")) > 30


def test_no_sample_is_counted_twice(user):
    need_perf()
    user.record(scene("alternates"))
    facts = info(PROFILE)
    assert cpu_ms(facts["samples"]["total"]) == approx(
        (facts["cpu"]["user_ns"] + facts["cpu"]["system_ns"]) / 1e6, rel=0.15)
    assert cpu_ms(weight(stacks(PROFILE), "alternates")) == approx(300, rel=0.35)


def test_a_thread_that_blocks_signals_keeps_its_samples_and_gets_its_frames_back():
    need_perf()
    record(scene("masks_signals"))
    folded = stacks(PROFILE)
    assert cpu_ms(weight(folded, EVALUATOR)) > 100 and cpu_ms(weight(folded, "spawned")) > 30
    assert "SIGURG" in notices()


@pytest.mark.patient
def test_a_program_that_takes_the_signal_soon_gets_no_more():
    need_perf()
    assert int(record(scene("takes_the_signal")).stdout) < 200
    assert cpu_ms(info(PROFILE)["samples"]["total"]) > 500 and "SIGURG" in notices()


def test_no_system_call_is_interrupted(user):
    need_perf()
    assert user.record(scene("never_interrupted"), "--rate", 5000).stdout == "0\n"
    assert weight(stacks(PROFILE), "never_interrupted") > 100


def test_the_preload_and_the_module_need_no_record(sampler):
    preloaded([sys.executable, "-c", BURN])
    assert cpu_ms(in_order(stacks(PROFILE), "<module>", "hot")) > 80
    block = BURN.replace("\nhot()", """
import dfprof
for _ in 1, 2:
    with dfprof.capture(artifact="y"): hot()
    time.process_time = lambda now=time.process_time: now() - 0.2""")
    run(sys.executable, "-B", "-c", block,
        env={"PYTHONPATH": ROOT / "lib/bindings/python", "DFPROF_LIBRARY": BUILD / "lib/libdfprof.so.0"})
    assert cpu_ms(in_order(stacks("y"), "<module>", "hot"), "y") > 80


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_an_embedded_interpreter(kind):
    name = f"python{sysconfig.get_python_version()}"
    static = [f"-l:lib{name}.a", "-no-pie", "-rdynamic", "-lm", "-lz", "-lexpat"]
    flags = [f"-l{name}"] if kind == "shared" else static
    record([host("python/embed.c", *flags, link=False), BURN.replace("\n", "\n\n")])
    assert cpu_ms(in_order(stacks(PROFILE), "main", "run_script", "<module>", "hot")) > 80


def test_record_preloads_only_where_it_sees_python():
    need_perf()
    Path("tool").write_text(f"#!{sys.executable}\nimport os; print(os.environ.get('LD_PRELOAD', ''))")
    Path("tool").chmod(0o755)
    Path("job.sh").write_text("echo $LD_PRELOAD # before python3 runs")
    show = ["sh", "-c", "echo $LD_PRELOAD"]
    for command in ["timeout", "60", "./tool"], ["sh", "job.sh"], [*show, "python3.12"], [*show, "x.py"]:
        assert "libdfprof" in record(command).stdout, command
    assert "libdfprof" in record(show, "--interpreter-frames").stdout
    for command in show, [*show, "python-tools/run", "x.pyc"], [*show, "mpirun", "python3"]:
        assert record(command).stdout == "\n", command


def test_they_can_be_turned_off(sampler):
    record([sys.executable, "-c", BURN + "; time.sleep(0.05)"], "--no-interpreter-frames", "--waits")
    folded = stacks(PROFILE) + stacks(PROFILE, "--weight", "blocked")
    assert weight(folded, EVALUATOR) and not weight(folded, "<module>") and "Python" not in notices()


def test_a_python_that_the_library_did_not_reach_is_told():
    need_perf()
    record(["env", "-u", "LD_PRELOAD", sys.executable, "-c", BURN])
    assert "--interpreter-frames" in notices() and not weight(stacks(PROFILE), "hot")


def test_an_unknown_version_gets_native_frames_and_one_note():
    result = record([host("python/unknown.c", "-rdynamic", link=False)])
    assert result.stderr.count("CPython 3.20") == 1 and weight(stacks(PROFILE), "main", EVALUATOR)


def test_attaching_gives_the_frames_of_blocked_threads_and_says_why_not_the_rest():
    need_perf()
    need_to_read_strangers()
    with Running(*scene("naps")) as running:
        running.arrives()
        with Running(DFPROF, "record", "-o", PROFILE, "--waits", "--pid", running.pid) as recorder:
            await_true(lambda: "from inside" in dfprof("info", PROFILE, status=None).stdout)
            recorder.terminate()
            recorder.finishes()
    assert in_order(stacks(PROFILE, "--weight", "blocked"), "<module>", "naps") > 20_000
    assert not weight(stacks(PROFILE), "burn")
