"""What the import tests share: builders of other tools' binary profiles, and reading a result back."""

import struct
from collections import Counter

from support import ROOT, dfprof, dfprof_json, stacks

FILES = ROOT / "tests/data/imports"


def folded(profile, *options):
    """{"main;parse": weight}"""
    return {";".join(stack): weight for stack, weight in stacks(profile, *options)}


def self_weights(profile, *options):
    weights = Counter()
    for stack, weight in stacks(profile, *options):
        weights[stack[-1]] += weight
    return weights


def format_and_unit(profile, *options):
    described = dfprof_json("info", profile, *options)
    return described["meta"]["format"], described["samples"]["unit"]


def refusal(profile, **options):
    """The one line with which a file is refused."""
    result = dfprof("info", profile, status=2, **options)
    assert not result.stdout and result.stderr.count("\n") == 1
    return result.stderr


# ---- pprof ----

def varints(*numbers):
    out = bytearray()
    for number in numbers:
        number &= 2 ** 64 - 1
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def message(*fields):
    """Protobuf, from (number, value) pairs whose values are integers or bytes."""
    return b"".join(varints(number << 3, value) if isinstance(value, int)
                    else varints(number << 3 | 2, len(value)) + value for number, value in fields)


def pprof(*fields, strings=()):
    """One sample type, samples/count, and these fields. `strings` are numbered from 3."""
    return message((1, message((1, 1), (2, 2))), *fields,
                   *((6, text.encode()) for text in ("", "samples", "count", *strings)))


# ---- Go runtime traces ----

PROCS_CHANGE, PROC_START, PROC_STOP, PROC_STEAL, PROC_STATUS, GO_CREATE = range(9, 15)
GO_START, GO_DESTROY, GO_BLOCK, GO_UNBLOCK, SYSCALL_BEGIN = 16, 17, 20, 21, 22
SYSCALL_END_BLOCKED, GO_STATUS, HEAP_ALLOC = 24, 25, 37
TASK_BEGIN, TASK_END, REGION_BEGIN, REGION_END, LOG = range(40, 45)
GO_STRINGS = ("main.main", "main.work", "main.go", "sleep", "request", "parse", "route", "/users")


def go_generation(number, start, threads, samples=(), version=23):
    """A tick is a microsecond. `threads` maps a thread to its events, each (type, ticks since the last, ...).
    Stack 1 is main.main, and stack 2 is main.work under it."""
    def batch(thread, body):
        return varints(1, number, thread, start, len(body)) + body

    strings = b"".join(varints(5, n, len(text)) + text.encode() for n, text in enumerate(GO_STRINGS, 1))
    clock = varints(50, 8, 10 ** 6, 51, 0, 1, 1700000000, 0) if version >= 25 else varints(8, 10 ** 6)
    return b"".join([
        *(batch(thread, b"".join(varints(*event) for event in events)) for thread, events in threads.items()),
        batch(-1, varints(6) + b"".join(varints(7, *sample) for sample in samples)),
        batch(-1, clock),
        batch(-1, varints(2, 3, 1, 1, 0x1010, 1, 3, 10, 3, 2, 2, 0x2020, 2, 3, 20, 0x1010, 1, 3, 10)),
        batch(-1, varints(4) + strings),
        varints(52) if version >= 26 else b""])


def go_trace(version=23, start_sequence=1):
    """Goroutine 1 runs a task and creates goroutine 2, whose thread's clock is behind. In the second
    generation it enters a system call and loses its processor."""
    first = go_generation(1, 1000, {
        100: [(PROC_STATUS, 1, 0, 1), (GO_STATUS, 1, 1, 100, 2), (PROCS_CHANGE, 1, 2, 1),
              (TASK_BEGIN, 7, 1, 0, 5, 1), (LOG, 1, 1, 7, 8, 1), (REGION_BEGIN, 9, 1, 6, 1),
              (GO_CREATE, 10, 2, 2, 1), (HEAP_ALLOC, 10, 4096), (REGION_END, 30, 1, 6, 1),
              (TASK_END, 40, 1, 1)],
        200: [(PROC_STATUS, 5, 1, 2), (PROC_START, 1, 1, 1), (GO_START, 19, 2, start_sequence),
              (GO_BLOCK, 35, 4, 2), (PROC_STOP, 1)],
    }, [(1050, 100, 0, 1, 2), (1055, 200, 1, 2, 2), (1090, 100, 0, 1, 1)], version)
    second = go_generation(2, 2000, {
        100: [(PROC_STATUS, 1, 0, 1), (GO_STATUS, 1, 1, 100, 2), (GO_STATUS, 1, 2, -1, 4),
              (GO_UNBLOCK, 7, 2, 1, 1), (SYSCALL_BEGIN, 10, 1, 1), (SYSCALL_END_BLOCKED, 10)],
        200: [(PROC_STEAL, 40, 0, 2, 100), (PROC_START, 1, 0, 3), (GO_START, 9, 2, 2), (GO_DESTROY, 10)],
    }, (), version)
    return f"go 1.{version} trace".encode().ljust(16, b"\0") + first + second


# ---- Delta Funnel ----

def delta_funnel(spans, functions):
    """A span is (id, parent, name, start, end, samples), and a function (span, id, parent, name, samples)."""
    payload = bytearray()
    texts = {}
    for text in [span[2] for span in spans] + [function[3] for function in functions]:
        texts[text] = len(payload)
        payload += text.encode()
    payload += bytes(-len(payload) % 8)

    def record(size, *fields):
        start = len(payload)
        payload.extend(bytes(size))
        for offset, value in fields:
            if isinstance(value, str) and len(value) > 8:
                length = len(value) & 63 | 0x80 | len(value) >> 6 << 8
                value = struct.pack("<Ii", length, texts[value] - start - offset)
            elif isinstance(value, str):
                value = value.encode().ljust(8, b"\xff")
            elif isinstance(value, int):
                value = struct.pack("<q", value)
            payload[start + offset:start + offset + len(value)] = value

    def option(value):
        return struct.pack("<qq", value is not None, value or 0)

    spans_at = len(payload)
    for identity, parent, name, start, end, samples in spans:
        record(360, (0, identity), (8, option(parent)), (32, name), (40, "stage"), (96, start),
               (104, option(end)), (136, "wall"), (312, samples))
    functions_at = len(payload)
    for span, identity, parent, name, samples in functions:
        record(96, (0, span), (8, identity), (16, option(parent)), (32, name), (80, samples))
    root = len(payload)
    vectors = struct.pack("<iIiI", spans_at - root - 224, len(spans),
                          functions_at - root - 232, len(functions))
    record(240, (0, b"\1\1\1"), (124, struct.pack("<I", 1000)), (224, vectors))
    return struct.pack("<8sHHIIIQQ24x", b"DFPROF", 1, 64, 3, 1, 0, 64, len(payload)) + payload
