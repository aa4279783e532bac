import csv
import io
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from support.commands import COMMAND
from support.label_reference import get_label_triples
from support.labelling_app import make_document_table, make_http_client, read_server_url, run_server, write_store

import topicweave as tw
from topicweave.labelling.server import ServerAccessConfig, create_listening_socket

BODY = {"annotator": "a"}


@pytest.fixture
def client(dispatcher):
    with run_server(dispatcher) as address, make_http_client(address) as client:
        yield client


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://site.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"},
        {"host": "site.example", "origin": "http://site.example"},
    ],
)
def test_rejects_cross_site_requests(client, catalog, headers):
    body = BODY | {"document": catalog.make_handle(0), "label": "x"}
    assert client.post("api/label", json=body, headers=headers).status_code in (400, 403)
    assert client.get("labels.csv", headers=headers).status_code in (400, 403)
    assert client.post("api/labels", json=BODY).json()["labels"] == []


def test_allows_cross_site_navigation_but_not_framing(client):
    response = client.get("", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
    assert client.get("", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}).status_code == 403
    assert client.get("", headers={"host": "localhost:9"}).status_code == 200


def test_rejects_invalid_bodies(client):
    def get_status(content, content_type="application/json"):
        return client.post("api/next", content=content, headers={"content-type": content_type}).status_code

    assert get_status('{"annotator": "a"}', "text/plain") == 415
    assert [get_status(content) for content in ("{", "[]", b"\xff", "[" * 9000, '{"annotator": "\\ud800"}')] == [
        422
    ] * 5
    assert get_status(" " * 20_000) == get_status(iter([b" " * 9000] * 3)) == 413


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "0.0.0.0", "::", "192.0.2.7"])
def test_every_address_gets_a_random_token(host):
    config, second_config = (ServerAccessConfig.from_socket_address((host, 80), None) for _ in range(2))
    assert config.token != second_config.token
    assert config.url.endswith(f":80/?token={config.token}")
    assert ServerAccessConfig.from_socket_address(("::1", 80), None).allowed_hosts == ["localhost", "[::1]"]


def test_every_path_requires_the_token(dispatcher):
    access_config = ServerAccessConfig.from_socket_address(("0.0.0.0", 80), None)
    with (
        run_server(dispatcher, access_config) as address,
        make_http_client(base_url := address.partition("?")[0]) as client,
    ):
        for path in ("", "?token=wröng", "labels.csv", "static/main.js", "theme.css", "dom.js"):
            assert client.get(path).status_code == 401
        assert client.post("api/next", json=BODY, headers={"authorization": "Bearer x"}).status_code == 401
        assert client.post("api/next", json=BODY, headers={"authorization": f"Bearer {access_config.token}"}).is_success
        assert client.get(f"?token={access_config.token}", follow_redirects=True).url == base_url
        assert client.post("api/next", json=BODY).is_success
        assert client.post("api/next", json=BODY, headers={"origin": "https://site.example"}).status_code == 403


def test_export_escapes_formulas_and_round_trips(client, catalog, corpus, tmp_path):
    client.post("api/label", json={"annotator": "@a", "document": catalog.make_handle(0), "label": '=SUM(A1), "é"'})
    (path := tmp_path / "out.csv").write_bytes(client.get("labels.csv").content)
    header, row = csv.reader(io.StringIO(path.read_text(encoding="utf-8")))
    assert (header, row[:3]) == (["document", "annotator", "label", "time"], ["d0", "'@a", '\'=SUM(A1), "é"'])
    assert get_label_triples(tw.Links.from_labels(path, corpus)) == {("d0", "@a", '=SUM(A1), "é"')}


def test_acknowledged_labels_survive_sigkill(store, tmp_path):
    make_document_table(600).write_csv(path := tmp_path / "docs.csv")
    acknowledged, reached_target = set(), threading.Event()

    def simulate_annotator(address, annotator):
        with make_http_client(address) as client, suppress(httpx.TransportError):
            view = client.post("api/next", json={"annotator": annotator}).json()
            while document := view["document"]:
                body = {"annotator": annotator, "document": document["handle"], "label": view["keywords"][0]}
                view = client.post("api/label", json=body).raise_for_status().json()
                acknowledged.add((document["id"], annotator, body["label"]))
                if len(acknowledged) >= 200:
                    reached_target.set()

    def start_server():
        command = [*COMMAND, "label", path, "--store", store, "--port", "0", "--threads", "1"]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    with start_server() as server, ThreadPoolExecutor(40) as executor:
        try:
            address = read_server_url(server)
            futures = [executor.submit(simulate_annotator, address, f"simulated {number}") for number in range(40)]
            assert reached_target.wait(60)
        finally:
            server.kill()
    assert [future.result() for future in futures] == [None] * 40
    saved_labels = get_label_triples(tw.Links.from_labels(store, tw.read_corpus(path)))
    assert acknowledged <= saved_labels
    assert len({document for document, *_ in saved_labels}) == len(saved_labels) <= len(acknowledged) + 40

    with start_server() as server:
        try:
            with make_http_client(read_server_url(server)) as client:
                assert client.post("api/next", json=BODY).json()["progress"]["labelled_count"] == len(saved_labels)
        finally:
            server.send_signal(signal.SIGINT)
        assert f"has {len(saved_labels)} labels" in server.stderr.read()
    assert server.returncode == 0


def test_command_validates_before_creating_store(cli, store, monkeypatch):
    with create_listening_socket("127.0.0.1", 0) as listener:
        cli(f"label docs.csv --store labels.db --port {listener.getsockname()[1]}").assert_failed_with(
            "in use", "--port"
        )
    cli("label docs.csv --store labels.db --port 0 --token short").assert_failed_with("16 characters")
    cli("label none.csv --store labels.db --port 0").assert_failed_with("none.csv")
    cli("label docs.csv --store docs.csv --port 0").assert_failed_with("not a label store")
    cli("label docs.csv --store labels.db --export out.csv").assert_failed_with("no label store")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    cli("label docs.csv --store labels.db").assert_failed_with('pip install ".[app]"')
    assert not store.exists()


def test_command_rejects_changed_documents_and_export_over_input(cli, corpus, store):
    write_store(store, tw.Corpus.from_texts(["other"], ids=["d0"]), [(0, "a", "x")])
    cli("label docs.csv --store labels.db --port 0").assert_failed_with("'d0' now has another text")
    cli("label docs.csv --store labels.db --export docs.csv").assert_failed_with("would be lost")
    assert cli("label docs.csv --store labels.db --trust-ids --export out.csv").status == 0
    assert get_label_triples(tw.Links.from_labels(store, corpus)) == {("d0", "a", "x")}
