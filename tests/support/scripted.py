"""Profiles whose every figure is known, written by tests/support/scripted.c. Times are in milliseconds."""

import json

from support import BUILD, run

MS = 1_000_000
INTERVAL, COUNTER, ESTIMATE, MISSING = 2, 4, 8, 16  # a series' flags
WAITS = {"blocked": INTERVAL, "runnable": INTERVAL}


def work(ms, *stack):
    """Computes in a stack under main. A frame is "function", "function@library" or "function:line"."""
    return {"ns": round(ms * MS), "stack": ["main", *stack]}


def sleep(ms):
    return {"ns": round(ms * MS)}


def queued(ms):
    """Time in which no thread works for the scope, which must be detached."""
    return {**sleep(ms), "queued": True}


def wait(state, ms, *stack, **labels):
    """Is "blocked" or "runnable". The script needs series=WAITS."""
    return {**work(ms, *stack), "series": state, "weight": round(ms * MS), "labels": labels}


def events(counter, count):
    """The script's series must name the counter."""
    return {**work(0), "series": counter, "weight": count}


def scope(name, *steps, unclosed=False, tags=None, result=None, **counters):
    return {"scope": name, "steps": steps, "unclosed": unclosed, "counters": counters, "tags": tags,
            "result": result}


def detached(name, *steps, **options):
    return {**scope(name, *steps, **options), "detached": True}


def phase(name, ms, **options):
    """A scope that computes in do_NAME."""
    return scope(name, work(ms, f"do_{name}"), **options)


def thread(name, *steps, enters=False):
    """Runs beside the steps that follow it. It inherits the current scope, unless it enters it."""
    return {"thread": name, "steps": steps, "enters": enters}


def script(path, *steps, program="program", hz=1000, complete=True, stats=None, custom=None, series=None,
           **meta):
    def texts(values):
        return {key: str(value) for key, value in (values or {}).items()}

    return {"path": str(path), "thread": program, "steps": steps, "hz": hz, "complete": complete,
            "stats": stats, "series": series, "custom": texts(custom), "meta": texts(meta)}


def write(scripts):
    """Gives the files' paths."""
    scripts = list(scripts)
    run(BUILD / "tests/support/scripted", input=json.dumps(scripts))
    return [each["path"] for each in scripts]


def profile(name, *steps, **options):
    return write([script(f"{name}.dfprofile", *steps, **options)])[0]


def job(folder, ranks, **options):
    """A folder with a file for each rank's step, or none where that is None."""
    options = {"job": folder, "ranks": len(ranks), **options}
    write(script(f"{folder}/{rank}.dfprofile", step, rank=rank, **options)
          for rank, step in enumerate(ranks) if step)
    return folder
