"""What the tests share: the built programs, and hosts compiled on demand."""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DFPROF_BUILD", ROOT / "build"))
DFPROF = BUILD / "bin/dfprof"
PRELOAD = BUILD / "lib/libdfprof-preload.so"
SANITIZED = bool(os.environ.get("DFPROF_TEST_SANITIZE"))
LINK_DFPROF = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ldfprof")

_programs = tempfile.TemporaryDirectory(prefix="dfprof-hosts-")
HOSTS = Path(os.environ.get("DFPROF_TEST_HOSTS", _programs.name))  # `make test-kernel` keeps them


def run(*command, status=0, timeout=120, env=None, **options):
    """Runs a command and checks its exit status, unless that is None. `env` adds to the environment."""
    options.setdefault("text", True)
    if options["text"]:
        options.setdefault("errors", "replace")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    environment = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
    result = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                            env=environment, **options)
    if status is not None and result.returncode != status:  # not an assertion, so never tried again
        pytest.fail(f"{command}: {result.returncode}\n{result.stderr}")
    return result


def dfprof(*arguments, **options):
    return run(DFPROF, *arguments, **options)


def dfprof_json(*arguments, **options):
    return json.loads(dfprof(*arguments, "--json", **options).stdout)


def info(profile):
    return dfprof_json("info", profile)


def scopes(profile, *filters):
    """The semantic export, by path: {"query/parse": entry}."""
    exported = json.loads(dfprof("export", profile, "--format", "semantic", "-o", "-", *filters).stdout)
    return {"/".join(entry["path"]): entry for entry in exported["scopes"]}


def stacks(profile, *options):
    """The folded export, as [(frames from the root, weight)]."""
    lines = dfprof("export", profile, "--format", "folded", "-o", "-", *options).stdout.splitlines()
    return [(stack.split(";"), int(weight)) for stack, weight in (line.rsplit(" ", 1) for line in lines)]


def weight(folded, *frames):
    """The weight of the stacks that hold all these frames."""
    return sum(count for stack, count in folded if all(frame in stack for frame in frames))


def lacking(what, remedy="make setup test"):
    """Skips the test. In CI, which has installed everything, it fails: the list of packages is wrong."""
    stop = pytest.fail if os.environ.get("DFPROF_TEST_INSTALLED") else pytest.skip
    stop(f"{what} is not installed ('{remedy}' installs it)")


def need(program):
    """A program's path."""
    return shutil.which(program) or lacking(program)


@functools.lru_cache(maxsize=None)
def host(source, *flags, compiler=None, link=True):
    """Compiles tests/hosts/SOURCE, optimised and with no frame pointers, and gives the program's path."""
    compiler = need(compiler or ("g++" if source.endswith(".cc") else "gcc"))
    command = [compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE",
               f"-I{ROOT}/include", ROOT / "tests/hosts" / source, *flags, *(LINK_DFPROF if link else ())]
    program = HOSTS / hashlib.sha1(repr(command[1:] + [Path(compiler).name]).encode()).hexdigest()[:12]
    program /= Path(source).stem
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        run(*command, "-o", program, timeout=600)
    return program
