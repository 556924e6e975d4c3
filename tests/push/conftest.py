import pytest

from support.store import Store


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in "DFPROF_PUSH_TOKEN", "OTEL_EXPORTER_OTLP_HEADERS", "SSL_CERT_FILE":
        monkeypatch.delenv(name, raising=False)
    with Store() as running:
        yield running
