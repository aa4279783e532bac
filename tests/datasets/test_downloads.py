import gzip
import hashlib
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import topicweave as tw
from topicweave.datasets import downloads

BILLS = gzip.compress(
    b'"ID";"cong";"billnum";"h_or_sen";"major";"text"\n'
    b'7;107;11;"HR";4;"To insure wheat farms."\n'
    b'8;107;12;"S";4;"To irrigate wheat; and barley."\n'
    b'9;108;13;"HR";3;"To fund rural clinics."\n'
)


class DownloadHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.n_requests += 1
        self.send_response(server.status)
        if server.sends_length:
            self.send_header("Content-Length", str(len(server.content)))
        self.end_headers()
        self.wfile.write(server.content[: server.truncate_at])

    def log_message(self, *_):
        pass


class DownloadServer(HTTPServer):
    content, status, truncate_at, sends_length, n_requests = BILLS, 200, None, True, 0


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Serve the file locally, in place of the public URL."""
    with DownloadServer(("127.0.0.1", 0), DownloadHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(downloads, "CONGRESS_URL", f"http://127.0.0.1:{server.server_port}/bills")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TOPICWEAVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def small_file_checksum(monkeypatch):
    monkeypatch.setattr(downloads, "CONGRESS_SHA256", hashlib.sha256(BILLS).hexdigest())


def get_fetch_error(**options):
    with pytest.raises(tw.InputError) as error_info:
        downloads.fetch_congress(**options)
    assert "\n" not in str(error_info.value)
    return str(error_info.value)


def test_the_public_file_has_the_pinned_checksum(data, server):
    server.content = (data / "congress" / "USCongress.csv.gz").read_bytes()
    corpus = downloads.fetch_congress()
    assert (len(corpus), corpus.metadata["major"].n_unique()) == (4449, 20)


def test_returns_corpus_with_label_metadata(small_file_checksum):
    corpus = tw.datasets.fetch_congress(tokenizer=tw.Tokenizer(min_df=2, max_df=1.0))
    assert (corpus.ids, corpus.vocabulary) == (["7", "8", "9"], ["wheat"])
    assert corpus.metadata.columns == ["cong", "billnum", "h_or_sen", "major"]
    assert tw.Links.from_labels("major", corpus).degrees.tolist() == [1, 1, 0]


def test_downloads_once(small_file_checksum, server, cache):
    downloads.fetch_congress()
    assert len(downloads.fetch_congress()) == 3
    assert server.n_requests == 1
    assert [path.read_bytes() for path in cache.iterdir()] == [BILLS]


def test_cache_parameter_overrides_the_environment(small_file_checksum, cache, tmp_path):
    downloads.fetch_congress(cache=tmp_path / "new" / "directory")
    assert (tmp_path / "new" / "directory" / downloads.CONGRESS_FILE).exists()
    assert not cache.exists()


def test_a_damaged_copy_is_replaced(small_file_checksum, cache):
    cache.mkdir()
    (cache / downloads.CONGRESS_FILE).write_bytes(BILLS[:20])
    assert len(downloads.fetch_congress()) == 3


@pytest.mark.parametrize("has_damaged_copy", [False, True])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "the server returned 404 Not Found"),
        ({"content": b"<html>Sign in</html>"}, "wrong checksum"),
        ({"truncate_at": 20}, "truncated"),
        ({"truncate_at": 20, "sends_length": False}, "wrong checksum"),
    ],
)
def test_failed_download_leaves_no_file(small_file_checksum, server, cache, fault, cause, has_damaged_copy):
    if has_damaged_copy:
        cache.mkdir()
        (cache / downloads.CONGRESS_FILE).write_bytes(BILLS[:20])
    vars(server).update(fault)
    assert cause in get_fetch_error()
    assert list(cache.iterdir()) == []


def test_reports_connection_failure(cache):
    # A port that is bound and not listening refuses connections, and no other process can take it.
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        message = get_fetch_error(url=f"http://127.0.0.1:{unused_socket.getsockname()[1]}/bills")
    assert "the connection failed" in message
    assert str(cache / downloads.CONGRESS_FILE) in message
    assert list(cache.iterdir()) == []


def test_rejects_non_http_url():
    assert "not an http or https URL" in get_fetch_error(url="bills.csv.gz")


def test_rejects_cache_that_is_not_a_directory(tmp_path):
    (tmp_path / "file").touch()
    assert "Set another `cache`" in get_fetch_error(cache=tmp_path / "file")


def test_the_module_is_imported_on_first_use():
    code = "import sys, topicweave as tw; assert 'pooch' not in sys.modules; tw.datasets.fetch_congress"
    subprocess.run([sys.executable, "-c", code], check=True)
