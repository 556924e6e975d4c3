"""A reader of .dfprofile files that shares nothing with dfprof's. It follows man 5 dfprofile, and takes its
tables and columns from that very page."""

import re
import struct
import zlib
from pathlib import Path

import zstandard

MANUAL = (Path(__file__).resolve().parents[2] / "man/dfprofile.5").read_text()
MAGIC = bytes.fromhex(re.search(r"the magic, (.*)", MANUAL)[1])
MASK = 2**64 - 1

# {number: (name, is it restated, [(column, kind)])}
TABLES = {int(number): (name, "Restated" in text, re.findall(r"^\.It (\w+) Ta (\w+(?: \w+)?) Ta", text, re.M))
          for number, name, text in re.findall(r"^\.Ss (\d+) (\w+)\n(.*?)(?=^\.S[sh])", MANUAL, re.M | re.S)}


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def unzigzag(number):
    return -(number >> 1) - 1 if number & 1 else number >> 1


def chunks(data):
    """Gives (offset, kind, payload) for each whole chunk."""
    assert data[:12] == MAGIC + struct.pack("<I", 1)
    assert data[12:16] == struct.pack("<I", zlib.crc32(data[:12]))
    offset, crc = 16, 0
    while offset + 16 <= len(data):
        kind, size, stated_crc, check = struct.unpack_from("<4sIII", data, offset)
        assert check == zlib.crc32(data[offset:offset + 12])
        payload = data[offset + 16:offset + 16 + size]
        if len(payload) < size:
            return
        crc = zlib.crc32(payload, crc)
        assert crc == stated_crc
        yield offset, kind, payload
        offset += 16 + size


def sections(content):
    """Gives (table, rows, [(encoding, bytes)])."""
    stream = iter(content)
    numbers = varints(stream)
    for table in numbers:
        rows, columns = next(numbers), next(numbers)
        yield table, rows, [(next(numbers), bytes(next(stream) for _ in range(next(numbers))))
                            for _ in range(columns)]


def decode(rows, columns):
    """Gives the rows of numbers."""
    decoded = [[0] * rows]
    for encoding, data in columns:
        numbers = list(varints(data)) * (rows if encoding == 0 else 1)
        assert len(numbers) == rows
        for i in range(rows if encoding >= 2 else 0):
            base = decoded[-1][i] if encoding == 3 else numbers[i - 1] if i else 0
            numbers[i] = base + unzigzag(numbers[i]) & MASK
        decoded.append(numbers)
    return zip(*decoded[1:])


class Profile:
    """Each table is a dict from ids to rows. Text is looked up; other references stay ids."""

    def __init__(self, data):
        self.tables = {name: {} for name, _, _ in TABLES.values()}
        self.tables["text"][0] = ""
        self.complete = False
        self.sums = [0, 0, 0, 0]
        for _, kind, payload in chunks(data):
            if kind == b"ROWS":
                for section in sections(zstandard.ZstdDecompressor().decompress(payload)):
                    self.add_section(*section)
            elif kind == b"DONE":
                assert [total & MASK for total in self.sums] == list(struct.unpack("<4Q", payload))
                self.complete = True
            else:
                assert kind[:1].islower()

    def add_section(self, number, rows, columns):
        self.sums[0] += rows
        if number not in TABLES:
            return
        name, restated, layout = TABLES[number]
        table = self.tables[name]
        if name == "text":
            table.update(enumerate(columns[0][1].decode().split("\0")[:-1], len(table)))
            return
        first = (0 if restated else len(table)) + (name != "series")
        for place, numbers in enumerate(decode(rows, columns[:len(layout)]), first):
            row = self.to_values(layout, numbers + (0,) * len(layout), place)
            table[row["id"] if layout[0][0] == "id" else place] = row
            if name == "late_name":
                self.tables["frame"][row["frame"]] = self.tables["frame"][row["replacement"]]
            self.sums[1] += name == "scope"
            self.sums[2] += name == "sample"
            self.sums[3] += row["weight"] if name == "sample" else 0

    def to_values(self, layout, numbers, place):
        row, value = {}, 0
        for (column, kind), number in zip(layout, numbers):
            if kind == "signed":
                value = unzigzag(number)
            elif kind == "length":
                value += number
            elif kind == "parent":
                value = number and row.get("id", place) - number
            elif kind == "ref text":
                value = self.tables["text"][number]
            else:
                assert not kind.startswith("ref") or not number or number in self.tables[kind[4:]]
                value = number
            row[column] = value
        return row

    def rows(self, table):
        return list(self.tables[table].values())

    def lineage(self, table, row_id):
        """A row and its ancestors, root first."""
        rows = []
        while row_id:
            rows.append(self.tables[table][row_id])
            row_id = rows[-1]["parent"]
        return rows[::-1]

    def function_names(self, stack):
        frames = (self.tables["frame"][node["frame"]] for node in self.lineage("stack", stack))
        return tuple(self.tables["function"][frame["function"]]["name"] for frame in frames)
