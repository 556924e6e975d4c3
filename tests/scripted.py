"""Profiles whose every figure is known, written by tests/programs/scripted.c. Times are in milliseconds."""

import json

from support import BUILD, run

MS = 1_000_000


def work(ms, *stack):
    """Computes in a stack under main. A frame is "function", "function@library" or "function:line"."""
    return {"ns": round(ms * MS), "stack": ["main", *stack]}


def sleep(ms):
    return {"ns": round(ms * MS)}


def scope(name, *steps, unclosed=False, **counters):
    return {"scope": name, "steps": steps, "unclosed": unclosed, "counters": counters}


def phase(name, ms, **options):
    """A scope that computes in do_NAME."""
    return scope(name, work(ms, f"do_{name}"), **options)


def thread(name, *steps, enters=False):
    """Runs beside the steps that follow it. It inherits the current scope, unless it enters it."""
    return {"thread": name, "steps": steps, "enters": enters}


def script(path, *steps, program="program", hz=1000, complete=True, stats=None, custom=None, **meta):
    def texts(values):
        return {key: str(value) for key, value in (values or {}).items()}

    return {"path": str(path), "thread": program, "steps": steps, "hz": hz, "complete": complete,
            "stats": stats, "custom": texts(custom), "meta": texts(meta)}


def write(scripts):
    """Gives the files' paths."""
    scripts = list(scripts)
    run(BUILD / "tests/programs/scripted", input=json.dumps(scripts))
    return [each["path"] for each in scripts]


def profile(name, *steps, **options):
    return write([script(f"{name}.dfprofile", *steps, **options)])[0]


def job(folder, ranks, **options):
    """A folder with a file for each rank's step, or none where that is None."""
    options = {"job": folder, "ranks": len(ranks), **options}
    write(script(f"{folder}/{rank}.dfprofile", step, rank=rank, **options)
          for rank, step in enumerate(ranks) if step)
    return folder
