"""What `dfprof push` and `export --format otlp` put in a request, and what push does with a reply."""

import base64
import json
from email.utils import formatdate
from pathlib import Path
from time import time

import pytest

from support import DFPROF, dfprof, need, run
from support.crafted import MS, awkward, service
from support.foreign import FILES, folded, message
from support.scripted import WAITS, profile, scope, script, wait, work, write
from support.store import DROP, Store, otlp_profiles

BOTH = pytest.mark.parametrize("protocol", ["--pyroscope", "--otlp"])
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def traced():
    steps = [work(3, "plan"), scope("run", scope("scan", work(5, "read"), wait("blocked", 7, "lock")))]
    tags = {"trace_id": TRACE, "span_id": SPAN, "user": "ada", "db.table": "users", "phase": "x"}
    return write([script("traced.dfprofile", scope("query", *steps, tags=tags),
                         scope("query", work(2, "plan"),
                               tags={"trace_id": "none"}), series=WAITS, host="db-1",
                         name="my server")])[0]


def one_weight():
    return profile("plain", work(5, "f"))


# ---- Bodies ----

@BOTH
def test_stacks_weights_and_labels(store, protocol):
    said = dfprof("push", traced(), protocol, store.url, "--label", "region=eu 1", "--tag-label", "db.table",
                  "--tag-label", "phase")
    otlp = protocol == "--otlp"
    query = {"operation": "query", "db.table" if otlp else "db_table": "users", "tag_phase": "x",
             "trace_id": TRACE, "span_id": SPAN}
    assert store.samples() == [("main;plan", query, 3), ("main;read", query | {"phase": "run/scan"}, 5),
                               ("main;plan", {"operation": "query"}, 2)]
    assert store.weights("off_cpu/nanoseconds" if otlp else "blocked/nanoseconds") == {"main;lock": 7 * MS}
    assert store.profiles[0].labels == {"region": "eu 1"} | (
        {"service.name": "my server", "host.name": "db-1"} if otlp else {"service": "my_server",
                                                                         "host": "db-1"})
    assert said.stdout.startswith("Sent 1 file") and "link to no trace" in said.stderr


@BOTH
def test_redaction_and_awkward_names(store, protocol):
    dfprof("push", service(), awkward(), protocol, store.url + "/", "--redact", "--service", "shop")
    assert store.weights().total() == \
        sum(folded("service.dfprofile").values()) + sum(folded(awkward()).values())
    assert [list(each.labels.values()) for each in store.profiles] == [["shop"]] * len(store.profiles)


@BOTH
def test_a_heap_profile(store, protocol):
    dfprof("push", FILES / "gperftools-heap/small.heap", protocol, store.url)
    assert (store.weights("inuse_space/bytes").total(), store.weights("alloc_space/bytes").total()) == \
        (3072, 13312)
    assert all(each.time_ns > 10 ** 18 for each in store.profiles)


@BOTH
def test_a_large_profile_goes_in_parts_within_the_limits(store, protocol):
    Path("large").write_text("".join(f"main;{'long_name_' * (1 if protocol == '--pyroscope' else 300)}{n} 2\n"
                                     for n in range(16100 if protocol == "--pyroscope" else 1500)))
    dfprof("push", "large", protocol, store.url)
    assert len(store.requests) > 1 and store.weights() == folded("large")
    assert protocol == "--otlp" or len({each.time_ns for each in store.profiles}) == len(store.profiles)


def test_go_reads_what_pyroscope_gets(store):
    dfprof("push", traced(), "--pyroscope", store.url)
    Path("body").write_bytes(store.requests[0][2])
    table = run(need("go"), "tool", "pprof", "-top", "-tagfocus=phase=run/scan", "body",
                env={"HOME": Path.cwd()})
    assert "Type: cpu" in table.stdout and "accounting for 5ms" in table.stdout


def test_the_export_is_the_request(store):
    dfprof("export", traced(), "-o", "x.otlp", "--service", "shop", "--tag-label", "user")
    dfprof("push", "traced.dfprofile", "--otlp", store.url, "--service", "shop", "--tag-label", "user")
    assert [each.samples for each in otlp_profiles(Path("x.otlp").read_bytes())] == \
        [each.samples for each in store.profiles]
    dfprof("export", "traced.dfprofile", "-o", "y.otlp", "--weight", "blocked", "--scope", "scan")
    assert [each.type for each in otlp_profiles(Path("y.otlp").read_bytes())] == ["off_cpu/nanoseconds",
                                                                                  "samples/count"]


DECODE = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import *
request = ExportProfilesServiceRequest.FromString(open(sys.argv[1], "rb").read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert size == request.ByteSize()
print(MessageToJson(request))
"""


@pytest.mark.extra("otlp-python")
def test_the_official_classes_read_the_export():
    dfprof("export", traced(), "-o", "x.otlp")
    request = json.loads(run("otlp-python", "-c", DECODE, "x.otlp").stdout)
    tables, cpu = request["dictionary"], request["resourceProfiles"][0]["scopeProfiles"][0]["profiles"][0]
    sample, strings = cpu["samples"][1], tables["stringTable"]
    leaf = tables["locationTable"][tables["stackTable"][sample["stackIndex"]]["locationIndices"][0]]
    assert strings[tables["functionTable"][leaf["lines"][0]["functionIndex"]]["nameStrindex"]] == "read"
    assert (sample["values"], cpu["period"]) == (["5"], str(MS))
    assert strings[cpu["periodType"]["typeStrindex"]] == "cpu"
    assert base64.b64decode(tables["linkTable"][sample["linkIndex"]]["traceId"]).hex() == TRACE


# ---- Replies ----

@pytest.mark.parametrize("protocol, status, retried", [
    *(("--otlp", status, status in (429, 502, 503, 504)) for status in (302, 400, 408, 429, 500, 502, 503,
                                                                        504)),
    *(("--pyroscope", status, status in (408, 429, 500)) for status in (401, 408, 413, 422, 429, 500))])
def test_each_protocol_has_its_own_statuses_to_retry(store, protocol, status, retried):
    words = b"the server's\nwords"
    store.always = (status, {"Location": store.url}, message((2, words)) if protocol == "--otlp" else words)
    said = dfprof("push", one_weight(), protocol, store.url, "--retry-for", "0s", status=2)
    assert f"HTTP {status}: the server's words" in said.stderr and len(store.requests) == 1
    assert ("1 waiting" if retried else "1 failed") in said.stdout and Path("plain.dfprofile").exists()


def test_it_backs_off_and_sends_the_same_request(store):
    store.faults = [DROP, (503, {}, b"")]
    dfprof("push", one_weight(), "--otlp", store.url)
    (first, _, body), (second, _, _), (third, _, last) = store.requests
    assert second - first >= 0.25 and third - second >= 0.5 and body == last
    assert store.weights() == {"main;f": 5}


def test_it_honours_retry_after(store):
    store.faults = [(429, {"Retry-After": 1}, b"")]
    dfprof("push", one_weight(), "--pyroscope", store.url)
    assert store.requests[1][0] - store.requests[0][0] >= 1
    store.faults = [(503, {"Retry-After": formatdate(time() + 600, usegmt=True)}, b"")]
    assert "cannot send" in dfprof("push", one_weight(), "--otlp", store.url, status=2).stderr
    assert len(store.requests) == 3


@pytest.mark.parametrize("rejected, said, status", [(1, "only in part: rejected profiles: 1; too old", 2),
                                                    (0, "with a warning: too old", 0)])
def test_partial_success_is_told_and_not_sent_again(store, rejected, said, status):
    store.faults = [(200, {}, message((1, message((1, rejected), (2, b"too old")))))]
    Path("folder").mkdir()
    Path(one_weight()).rename("folder/a.dfprofile")
    assert said in dfprof("push", "folder", "--otlp", store.url, status=status).stderr
    assert "1 sent before" in dfprof("push", "folder", "--otlp", store.url).stdout and \
        len(store.requests) == 1


# ---- Credentials and TLS ----

def test_credentials_reach_the_server_and_nothing_else(store):
    basic = base64.b64encode(b"7:s3cret").decode()
    Path("token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    store.always = (401, {}, f"\x1b[2Jneither s3cret, Basic {basic} nor k=y".encode())
    said = dfprof("push", one_weight(), "--otlp", store.url, "--token-file", "token", "--user", 7,
                  "--tenant", "t1",
                  env={"OTEL_EXPORTER_OTLP_HEADERS": "api-key=k%3Dy"}, status=2)
    assert "\\x1b[2Jneither [secret], [secret] nor [secret]" in said.stderr
    dfprof("push", one_weight(), "--pyroscope", store.url, env={"DFPROF_PUSH_TOKEN": "s3cret"}, status=2)
    first, second = (headers for _, headers, _ in store.requests)
    assert (first["Authorization"], first["X-Scope-OrgID"], first["api-key"]) == (f"Basic {basic}", "t1",
                                                                                  "k=y")
    assert second["Authorization"] == "Bearer s3cret"


@pytest.mark.parametrize("options, cause", [
    (["--otlp", "http://ada:s3cret@{address}"], "neither credentials nor a query"),
    (["--otlp", "{url}?key=s3cret"], "neither credentials nor a query"),
    (["--otlp", "{address}"], "must be http://"),
    (["--otlp", "{url}", "--pyroscope", "{url}"], "one store"),
    (["--otlp", "{url}", "--user", "ada"], "needs a password"),
    (["--otlp", "{url}", "--token-file", "absent"], "absent"),
    (["--otlp", "{url}", "--tenant", "a\nb"], "on one line"),
    (["--otlp", "{url}", "--label", "a=1", "--label", "a=2"], "twice"),
    (["--otlp", "{url}", "--label", "a"], "KEY=VALUE"),
    (["--otlp", "{url}", "--follow"], "watches folders"),
    (["--pyroscope", "{url}", "--label", "a=1,b=2"], "does not take the label"),
    (["--pyroscope", "{url}", "--service", "a b"], "does not take the service"),
])
def test_what_is_refused_before_any_request(store, options, cause):
    words = [word.format(url=store.url, address=store.url.split("//")[1]) for word in options]
    said = dfprof("push", one_weight(), *words, status=2).stderr
    assert cause in said and "s3cret" not in said and not store.requests


@pytest.mark.parametrize("name, trusted", [("IP:127.0.0.1", True), ("DNS:elsewhere.invalid", False)])
def test_tls_is_verified(store, name, trusted):
    run(need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj",
        "/CN=store", "-addext", f"subjectAltName={name}", "-keyout", "key.pem", "-out", "ca.pem")
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("ca.pem").read_text())
    with Store("both.pem") as secure:
        assert "certificate" in dfprof("push", one_weight(), "--otlp", secure.url, status=2).stderr
        dfprof("push", one_weight(), "--otlp", secure.url, "--ca-file", "ca.pem", status=0 if trusted else 2)
        assert len(secure.requests) == trusted


def test_other_commands_do_not_load_libcurl():
    needed = run(need("readelf"), "-d", DFPROF).stdout
    assert "libjansson" in needed and "libcurl" not in needed
