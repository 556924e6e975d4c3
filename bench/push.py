"""`dfprof push`: whether every file arrives through an outage, and what one host costs a store.

The outage lasts OUTAGE_S seconds: 20 unless set, and 600 for the full target."""

import gzip
import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from artifact import SQL
from harness import BUILD, DFPROF, SCRATCH, figure, heading, measure

OUTAGE_S = int(os.environ.get("OUTAGE_S", 20))
FILES_A_DAY, HOSTS = 1440, 10_000


class Store(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.down = False
        self.bodies: list[bytes] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Store

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.down:
            self.close_connection = True
            return
        self.server.bodies.append(body)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def samples_in(*paths: str) -> int:
    folded = measure([DFPROF, "export", *paths, "-f", "folded", "--weight", "samples"]).stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())


def outage() -> None:
    heading(f"The store down for {OUTAGE_S} s and push killed twice, beside a capture in pieces of 1 s")
    store, folder = Store(), SCRATCH / "pieces"
    folder.mkdir()
    command = [str(word) for word in (DFPROF, "push", folder, "--pyroscope", store.url)]
    record = subprocess.Popen([DFPROF, "record", "-o", folder / "app.dfprofile", "--rate", "100",
                               "--rotate", "1s",
                               "--", "timeout", str(OUTAGE_S + 6), BUILD / "bench/hosts/paced", "1", "30"],
                              stderr=subprocess.DEVNULL)
    for up_s in 3, 0:
        push = subprocess.Popen([*command, "--follow"], stderr=subprocess.DEVNULL)
        time.sleep(up_s)
        store.down = True
        time.sleep(OUTAGE_S / 2)
        push.kill()
        push.wait()
    store.down = False
    record.wait()
    measure(command)

    for number, body in enumerate(store.bodies):
        (SCRATCH / f"{number}.pprof").write_bytes(body)
    recorded = json.loads(measure([DFPROF, "info", folder, "--json"]).stdout)
    arrived = samples_in(*(f"{number}.pprof" for number in range(len(store.bodies))))
    figure("files recorded", len(list(folder.glob("*.dfprofile"))), "")
    figure("samples that never arrived", max(recorded["samples"]["total"] - arrived, 0), "", at_most=0)
    figure("samples that arrived twice", max(arrived - recorded["samples"]["total"], 0), "")
    figure("samples and scopes that the capture lost",
           recorded["samples"]["lost"] + recorded["scopes"]["dropped"], "", at_most=0)


def cost() -> None:
    """6 s at 1000 Hz have the samples of one busy core's minute at 100 Hz."""
    (SCRATCH / "work.sql").write_text(SQL * 1000)
    measure([DFPROF, "record", "-o", "minute.dfprofile", "--", "sh", "-c",
             "(ulimit -t 6; sqlite3 :memory: '.read work.sql'); test $? = 137"])
    for protocol in "pyroscope", "otlp":
        heading(f"One core busy with sqlite3, at 100 Hz in files of a minute, to {protocol}")
        store = Store()
        spent = measure([DFPROF, "push", *["minute.dfprofile"] * 20, f"--{protocol}", store.url])
        day_mb = sum(map(len, store.bodies)) / 20 * FILES_A_DAY / 1e6
        figure("files on disk, a day", (SCRATCH / "minute.dfprofile").stat().st_size * FILES_A_DAY / 1e6,
               "MB")
        figure("sent, a day", day_mb, "MB")
        figure("push's CPU time, a day", spent.cpu_s / 20 * FILES_A_DAY, "s")
        figure(f"{HOSTS:,} hosts: requests", len(store.bodies) / 20 * HOSTS / 60, "a second")
        figure(f"{HOSTS:,} hosts: received", day_mb * HOSTS / 86400, "MB/s")
        figure(f"{HOSTS:,} hosts: unpacked", sum(len(gzip.decompress(body)) for body in store.bodies)
               / 20 * HOSTS / 60 / 1e6, "MB/s")


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    outage()
    cost()
