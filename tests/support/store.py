"""A store on 127.0.0.1 that takes what `dfprof push` sends. It holds each request to the rules of Pyroscope's
/ingest or of OTLP, at their default limits, and fails in the ways that a test asks for."""

import gzip
import re
import ssl
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DROP = "drop"  # a fault: the connection closes with no reply


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


class Message(defaultdict):
    """Protobuf with no schema: {field number: [values]}."""

    def __init__(self, data):
        super().__init__(list)
        at = 0
        while at < len(data):
            key, at = varint(data, at)
            if key & 7 == 1:
                value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
            else:
                value, at = varint(data, at)
            if key & 7 == 2:
                value, at = data[at:at + value], at + value
            self[key >> 3].append(value)

    def one(self, number, default=0):
        return self[number][-1] if self[number] else default

    def text(self, number):
        return self.one(number, b"").decode()

    def child(self, number):
        return Message(b"".join(self[number]))

    def children(self, number):
        return [Message(value) for value in self[number]]

    def numbers(self, number):
        found = []
        for value in self[number]:
            at = 0
            while not isinstance(value, int) and at < len(value):
                each, at = varint(value, at)
                found.append(each)
            found += [value] if isinstance(value, int) else []
        return found


@dataclass
class Profile:
    type: str  # "TYPE/UNIT" of its first value
    time_ns: int
    labels: dict  # of the whole
    samples: list = field(default_factory=list)  # (stack as "main;f", its labels, its first value)


def pyroscope_profiles(query, body):
    service, listed = re.fullmatch(r"([\w./-]+)\{(.*)\}", query["name"], re.A).groups()
    labels = dict(pair.split("=", 1) for pair in listed.split(",") if pair) | {"service": service}
    assert query["format"] == "pprof" and int(query["from"]) < int(query["until"])
    assert all(re.fullmatch(r"[a-zA-Z_][\w.]*", key, re.A) for key in labels)
    root = Message(body)
    strings = [text.decode() for text in root[6]]
    names = {each.one(1): strings[each.one(2)] for each in root.children(5)}
    locations = {each.one(1): [names[line.one(1)] for line in each.children(4)] for each in root.children(4)}
    types = [f"{strings[each.one(1)]}/{strings[each.one(2)]}" for each in root.children(1)]
    assert len(body) <= 2 << 20 and len(root[2]) <= 16000 and root[11] and "-" not in "".join(types)
    profile = Profile(types[0], root.one(9), labels)
    for sample in root.children(2):
        own = {strings[label.one(1)]: strings[label.one(2)] for label in sample.children(3)}
        assert all(re.fullmatch(r"[a-zA-Z_]\w*", key, re.A) and len(own[key].encode()) <= 2048 for key in own)
        assert len(sample.numbers(2)) == len(types) and not set(own) & set(labels)
        stack = [name for location in sample.numbers(1) for name in locations[location]]
        profile.samples.append((";".join(reversed(stack)), own, sample.numbers(2)[0]))
    return [profile]


def otlp_profiles(body):
    request = Message(body)
    tables, resource = request.child(2), request.child(1)
    assert [tables[n][0] for n in (1, 2, 3, 5, 6, 7)] == [b""] * 6 and len(body) <= 4 << 20
    strings, links = [text.decode() for text in tables[5]], tables.children(4)
    names = [strings[function.one(1)] for function in tables.children(3)]
    locations = [[names[line.one(1)] for line in each.children(3)] for each in tables.children(2)]
    attributes = [(strings[each.one(1)], each.child(2).text(1)) for each in tables.children(6)]
    assert all((len(link.one(1)), len(link.one(2))) == (16, 8) for link in links) and not any(links[0].one(1))
    labels = {each.text(1): each.child(2).text(1) for each in resource.child(1).children(1)}
    for each in resource.child(2).children(2):
        kind = each.child(1)
        profile = Profile(f"{strings[kind.one(1)]}/{strings[kind.one(2)]}", each.one(3), labels)
        for sample in each.children(2):
            own = dict(attributes[index] for index in sample.numbers(2))
            assert len(own) == len(sample.numbers(2))
            ids = {"trace_id": links[sample.one(3)].one(1), "span_id": links[sample.one(3)].one(2)}
            own |= {key: value.hex() for key, value in ids.items() if any(value)}
            stack = [name for at in Message(tables[7][sample.one(1)]).numbers(1) for name in locations[at]]
            (value,) = sample.numbers(4)
            profile.samples.append((";".join(reversed(stack)), own, value))
        yield profile


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        store, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        store.requests.append((time.monotonic(), self.headers, body))
        fault = store.faults.pop(0) if store.faults else store.always
        if fault == DROP:
            self.close_connection = True
            return
        status, headers, words = fault or (200, {}, b"")
        if status == 200 and url.path.endswith("/ingest"):
            store.profiles += pyroscope_profiles(dict(parse_qsl(url.query)), gzip.decompress(body))
        elif status == 200:
            assert url.path == "/v1development/profiles" and self.headers["Content-Encoding"] == "gzip"
            assert self.headers["Content-Type"] == "application/x-protobuf"
            store.profiles += otlp_profiles(gzip.decompress(body))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(words)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(words)

    def log_message(self, *_):
        pass


class Store(ThreadingHTTPServer):
    """The next requests get `faults`, and the rest `always`: each None, DROP or (status, headers, body)."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.faults, self.always, self.requests, self.profiles = [], None, [], []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def weights(self, kind="samples/count"):
        """{stack: weight}"""
        found = Counter()
        for stack, _, value in self.samples(kind):
            found[stack] += value
        return found

    def samples(self, kind="samples/count"):
        return [sample for profile in self.profiles if profile.type == kind for sample in profile.samples]
