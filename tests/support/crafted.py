"""Writes .dfprofile files row by row, sound or not, from the tables in man 5 dfprofile."""

import struct
import zlib
from pathlib import Path

import zstandard

from support.dfprofile import MAGIC, MASK, TABLES

# The demo, as dfprof 0.1 recorded and redacted it. It is never made again.
GOLDEN = Path(__file__).resolve().parents[1] / "data/artifacts/version-1.dfprofile"
MS = 1_000_000
NUMBERS = {name: number for number, (name, _, _) in TABLES.items()}


def varint(*values):
    out = bytearray()
    for value in values:
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def checked(header):
    return header + struct.pack("<I", zlib.crc32(header))


def section(table, rows, *columns):
    """Each column is (encoding, bytes)."""
    body = b"".join(varint(encoding, len(data)) + data for encoding, data in columns)
    return varint(NUMBERS.get(table, table), rows, len(columns)) + body


class File:
    def __init__(self, version=1):
        self.bytes = checked(MAGIC + struct.pack("<I", version))
        self.crc = 0
        self.sums = [0, 0, 0, 0]
        self.ids = {}
        self.counts = dict.fromkeys(NUMBERS, 0)
        self.waiting = {name: [] for name in NUMBERS}

    def chunk(self, kind, payload):
        self.crc = zlib.crc32(payload, self.crc)
        self.bytes += checked(kind + struct.pack("<II", len(payload), self.crc)) + payload
        return self

    def raw(self, content, rows=0):
        """A chunk of ready-made sections, after the rows so far."""
        self.flush().sums[0] += rows
        return self.chunk(b"ROWS", zstandard.compress(content))

    def text(self, text):
        if text and text not in self.ids:
            self.waiting["text"].append(text.encode() + b"\0")
            self.ids[text] = self.counts["text"] = self.counts["text"] + 1
        return self.ids.get(text, 0)

    def add(self, table, **row):
        """Gives the row's id. A number where text belongs is written as it is."""
        self.counts[table] += 1
        own_id, numbers, left = row.get("id", self.counts[table]), [], 0
        self.sums[1] += table == "scope"
        self.sums[2] += table == "sample"
        self.sums[3] += row.get("weight", 0) if table == "sample" else 0
        for column, kind in TABLES[NUMBERS[table]][2]:
            value = row.pop(column, own_id if column == "id" else left if kind == "length" else 0)
            numbers.append(MASK & (self.text(value) if isinstance(value, str)
                                   else value << 1 ^ value >> 63 if kind == "signed"
                                   else value - left if kind == "length"
                                   else value and own_id - value if kind == "parent" else value))
            left = value
        assert not row, f"{table} has no {row}"
        self.waiting[table].append(numbers)
        return own_id

    def find(self, table, **row):
        key = (table, *row.items())
        self.ids[key] = self.ids.get(key) or self.add(table, **row)
        return self.ids[key]

    def stack(self, *names):
        """A name that starts with + is inlined. Each function is in app.c, and is run at its own line."""
        stack, module = 0, self.find("module", path="/home/ada/bin/app", build_id="abcd", symbols=1)
        for name in names:
            function = self.find("function", name=name.lstrip("+"), module=module, file="/home/ada/app.c",
                                 line=1)
            frame = self.find("frame", function=function, address=0x1000 + 16 * function,
                              file="/home/ada/app.c", line=10 * function, flags=int(name[0] == "+"))
            stack = self.find("stack", parent=stack, frame=frame)
        return stack

    def flush(self):
        content = b""
        for table, rows in self.waiting.items():
            if rows:
                columns = [(4, b"".join(rows))] if table == "text" else [(1, varint(*c)) for c in zip(*rows)]
                content += section(table, len(rows), *columns)
                self.sums[0] += len(rows)
                rows.clear()
        return self.chunk(b"ROWS", zstandard.compress(content)) if content else self

    def save(self, path="crafted.dfprofile", complete=True):
        self.flush()
        if complete:
            self.chunk(b"DONE", struct.pack("<4Q", *(total & MASK for total in self.sums)))
        Path(path).write_bytes(self.bytes)
        return path


def recording(from_ms=0, to_ms=1000, period_ns=MS, start_unix_ns=1_700_000_000 * 10**9, **meta):
    """The start of a capture of process 100, "app", with its main thread and the series "cpu"."""
    file = File()
    file.add("capture", sampler=1, sample_hz=10**9 // period_ns, start_unix_ns=start_unix_ns,
             from_ns=from_ms * MS, to_ns=to_ms * MS)
    for key, value in meta.items():
        file.add("meta", key=key, value=str(value))
    file.add("series", name="cpu", unit="samples", flags=1, period_ns=period_ns, total=-1)
    file.add("process", pid=100, name="app", command="/home/ada/bin/app --key=hunter2", rank=-1)
    file.add("thread", process=1, tid=100, name="main")
    return file


def compute(file, from_ms, to_ms, *names, thread=1, **row):
    """A sample in the middle of each millisecond."""
    for ms in range(from_ms, to_ms):
        file.add("sample", time_ns=ms * MS + MS // 2, weight=1, thread=thread, stack=file.stack(*names),
                 **row)


def scope(file, name, from_ms, to_ms, thread=1, **row):
    return file.add("scope", name=name, start_ns=from_ms * MS, end_ns=to_ms * MS, thread=thread, **row)


def service(path="service.dfprofile"):
    """A profile with one of everything that exports treat apart. Of its 100 samples, next_token has 40."""
    file = recording(host="hal9000", user="ada", command="/home/ada/bin/app --key=hunter2", cwd="/home/ada")
    for name in "blocked", "runnable":
        file.add("series", name=name, unit="nanoseconds", flags=3, period_ns=1, total=-1)
    worker = file.add("thread", process=1, tid=101, name="worker")

    query = scope(file, "query", 0, 100, result="ok", self_active_ns=45 * MS)
    file.add("tag", scope=query, key="table", value="users")
    file.add("tag", scope=query, key="type", value="read")
    file.add("counter", scope=query, name="rows", amount=7)
    parse = scope(file, "parse", 0, 50, parent=query, self_active_ns=50 * MS)
    compute(file, 0, 40, "main", "parse", "+next_token", scope=parse)
    compute(file, 40, 50, "main", "parse", scope=parse)
    commit = scope(file, "commit", 70, 100, parent=query, self_active_ns=30 * MS)
    file.add("sample", series=1, time_ns=70 * MS, weight=25 * MS, thread=1, scope=commit,
             stack=file.stack("main", "fsync"), labels=file.add("label", key="syscall", text="fsync"))
    file.add("sample", series=2, time_ns=95 * MS, weight=5 * MS, thread=1, scope=commit,
             stack=file.stack("main", "fsync"))
    compute(file, 50, 70, "main", "walk", "visit", "walk", "walk", "hash", scope=query)
    file.add("visit", scope=query, thread=worker, start_ns=10 * MS, end_ns=35 * MS)
    compute(file, 10, 25, "work", "hash", thread=worker, scope=query)
    compute(file, 25, 35, "work", "walk", thread=worker, scope=query)

    scope(file, "upload", 60, 300, flags=1)
    scope(file, "first", 200, 220, flags=8)
    scope(file, "second", 210, 230, flags=8)
    scope(file, "ping", 400, 900, flags=32, calls=12, duration_ns=6 * MS, own_ns=6 * MS)
    compute(file, 150, 155, "main", "idle")
    return file.save(path)


AWKWARD_NAMES = ["</script><b>&amp;", 'quote"back\\', "new\nline\x1b[31m\x9b", "semi;colon", "(7) #é日本\uffff",
                 "op<" + "long, " * 4000 + ">"]


def awkward(path="awkward.dfprofile"):
    """Each name is a function, a scope, a tag and a thread. The nth has n samples: 21 in all."""
    file = recording(name=AWKWARD_NAMES[0])
    for n, name in enumerate(AWKWARD_NAMES, 1):
        thread = file.add("thread", process=1, tid=100 + n, name=name)
        operation = scope(file, name, 0, n, thread=thread)
        file.add("tag", scope=operation, key=name, value=name)
        compute(file, 0, n, "main", name, thread=thread, scope=operation)
    return file.save(path)
