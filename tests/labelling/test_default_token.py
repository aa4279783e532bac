"""With default options, the app serves only clients that have the printed address."""

import signal
import subprocess

import psutil
from support.commands import COMMAND
from support.labelling_app import make_http_client, read_server_url


def test_default_server_requires_printed_token(cli):
    command = [*COMMAND, "label", "docs.csv", "--store", "labels.db", "--port", "0", "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = read_server_url(server)
            base_url, _, token = address.partition("?token=")
            with make_http_client(base_url) as client:
                assert client.post("api/next", json={"annotator": "a"}).status_code == 401
                assert [client.get(path).status_code for path in ("", "labels.csv")] == [401, 401]
                assert client.get(address, follow_redirects=True).url == base_url
                assert client.post("api/next", json={"annotator": "a"}).json()["document"]["id"]
            assert token not in " ".join(psutil.Process(server.pid).cmdline())
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == -signal.SIGTERM


def test_token_option_warns_about_process_list(cli, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    command_line, token = "label docs.csv --store labels.db --port 0", "x" * 16
    assert "process list" in cli(f"{command_line} --token {token}").stderr
    monkeypatch.setenv("TOPICWEAVE_TOKEN", token)
    messages = cli(command_line).stderr
    assert f"?token={token}" in messages
    assert "process list" not in messages
