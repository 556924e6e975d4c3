"""Made-up heap profiles, whose truth is known. Each small block is sampled independently."""

import math
import random

from support.crafted import MS, recording, scope

KB, MB = 1 << 10, 1 << 20
DISTANCE = 64 * KB
LIVE, FREED, UNKNOWN = range(3)


class Heap:
    """A capture of process 100 with --heap. Times are in milliseconds."""

    def __init__(self, from_ms=0, to_ms=1000, seed=1, **meta):
        self.file = recording(from_ms, to_ms, **meta)
        self.file.add("capture", sampler=1, sample_hz=1000, start_unix_ns=1_700_000_000 * 10**9,
                      from_ns=from_ms * MS, to_ns=to_ms * MS, heap_sample_bytes=DISTANCE)
        self.random = random.Random(seed)
        self.serial = 0

    def scope(self, name, from_ms, to_ms, **row):
        return scope(self.file, name, from_ms, to_ms, self_active_ns=(to_ms - from_ms) * MS, **row)

    def block(self, stack, size, at, freed=None, weight=None, fate=FREED, thread=1, serial=None, **row):
        """One sample, which by default stands only for itself. `stack` is as "main parse"."""
        self.serial += 1
        serial = serial or self.serial
        self.file.add("block", serial=serial, time_ns=int(at * MS), size=size, weight=weight or size,
                      thread=thread, stack=self.file.stack(*stack.split()), **row)
        if freed is not None:
            self.end(serial, freed, fate)
        return serial

    def end(self, serial, at, fate=FREED):
        self.file.add("block_end", serial=serial, time_ns=int(at * MS), fate=fate)

    def allocate(self, stack, size, count, from_ms, to_ms, life=None, until=None, **row):
        """Small blocks spread over a time, and sampled by chance. Each lasts `life`, or `until` then."""
        chance, i = size / DISTANCE, -1
        while (i := i + 1 + int(self.random.expovariate(-math.log1p(-chance)))) < count:
            at = from_ms + (to_ms - from_ms) * (i + 0.5) / count
            self.block(stack, size, at, at + life if life else until, DISTANCE, **row)

    def path(self, *names):
        """The labels of a carried block whose scope has no row."""
        label = 0
        for name in names:
            label = self.file.find("label", parent=label, key="scope", text=name)
        return label

    def resident(self, at, size, files=0, process=1):
        self.file.add("resident", process=process, time_ns=int(at * MS), bytes=size, file_bytes=files)

    def process(self, pid, start_ms, end_ms=0, parent=1, forked=False):
        """Gives its thread, whose id is also the process's."""
        times = {"start_ns": start_ms * MS, "end_ns": end_ms * MS}
        process = self.file.add("process", pid=pid, parent=parent, name="child", flags=forked, rank=-1,
                                **times)
        return self.file.add("thread", process=process, tid=pid, name="child", **times)

    def save(self, path="heap.dfprofile", **options):
        return self.file.save(path, **options)


def service(path="heap.dfprofile", leak=160 * KB, seed=1):
    """Start-up fills a cache of 32 MB. Then each of 100 requests churns through 2 MB in "parse", and leaks.
    Four of them are slow, and allocate 20 MB more. "export" holds 200 MB for a moment."""
    heap = Heap(to_ms=1200, seed=seed, name="app")
    heap.allocate("main load_cache xmalloc", 4 * KB, 8192, 0, 100, scope=heap.scope("start-up", 0, 100))
    at = 100
    for i in range(100):
        slow = i % 25 == 12
        request = heap.scope("request", at, at + (40 if slow else 8))
        parse = heap.scope("parse", at, at + 4, parent=request)
        heap.allocate("main handle parse new_token", 64, 32768, at, at + 4, life=0.01, scope=parse)
        heap.allocate("main handle remember xmalloc", KB, leak // KB, at + 4, at + 8, scope=request)
        if slow:
            heap.block("main handle sort_all", 20 * MB, at + 9, at + 39, scope=request)
        for ms in range(40 if slow else 8):
            heap.file.add("sample", time_ns=(at + ms) * MS, weight=1, thread=1,
                          scope=parse if ms < 4 else request,
                          stack=heap.file.stack("main", "handle", "parse" if ms < 4 else "sort_all"))
        at += 41 if slow else 9
        if i == 59:
            export = heap.scope("export", at, at + 50)
            heap.block("main export_all make_buffer", 200 * MB, at + 5, at + 45, scope=export)
            heap.resident(at + 30, 290 * MB, 10 * MB)
            at += 50
        heap.resident(at, 60 * MB + i * leak, 10 * MB)
    return heap.save(path)
