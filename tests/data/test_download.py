"""Downloads, against a server on this machine."""

import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ctrbench.data.catalogue import SOURCES
from ctrbench.data.source import Download
from ctrbench.specs.errors import InputError


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        timeout = 0.2  # ends an attempt at TLS, which this server does not speak

        def do_GET(self):
            served.asked.append(self.path)
            if self.path == "/dead":
                return self.send_error(404)
            content = b"another file" if self.path == "/wrong" else served.content
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content[:100] if self.path == "/cut" else content)

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def offer(server, monkeypatch, criteo_lines):
    """Point `criteo` at these addresses."""
    server.content = gzip.compress("".join(criteo_lines(200)).encode())

    def offer(*urls, **check):
        check = check or {"checksum": f"sha256:{hashlib.sha256(server.content).hexdigest()}"}
        monkeypatch.setitem(SOURCES, "criteo", replace(SOURCES["criteo"], download=Download("c.gz", urls, **check)))

    return offer


def test_mirrors_are_tried_in_turn_and_the_file_is_kept(run, root, server, offer):
    paths = ["/dead", "/wrong", "/cut", "/good"]
    offer(server.url.replace("http", "https"), *(server.url + path for path in paths))
    assert sum(run("criteo").schema.rows.values()) == 200
    run("criteo", seed=1)
    assert server.asked == paths
    assert (root / "c.gz").read_bytes() == server.content


@pytest.mark.parametrize(("path", "check"), [("/dead", {}), ("/cut", {}), ("/wrong", {}), ("/good", {"size": 5})])
def test_failure_shows_how_to_pass_a_source(run, root, server, offer, path, check):
    offer(server.url + path, **check)
    with pytest.raises(InputError, match=f"(?s){path}.*ctrbench prepare criteo --source PATH"):
        run("criteo")
    assert not list(root.glob("[!.]*"))


def test_bars_members_are_checked(run, server, monkeypatch):
    text, packed = b"label,user_id,item_id,tag_id\n0,1,2,3\n1,4,5,6\n", io.BytesIO()
    source = SOURCES["movielenslatest-x1"]
    with zipfile.ZipFile(packed, "w") as archive:
        for name in source.download.members:
            archive.writestr(name, text)
    server.content = packed.getvalue()
    download = replace(source.download, urls=(f"{server.url}/good",))
    monkeypatch.setitem(SOURCES, source.name, replace(source, download=download))
    with pytest.raises(InputError, match=r"the checksum of train\.csv is wrong"):
        run(source.name)
    download = replace(download, members=dict.fromkeys(download.members, hashlib.md5(text).hexdigest()))
    monkeypatch.setitem(SOURCES, source.name, replace(source, download=download))
    assert run(source.name).schema.notes == ("The rows of BARS's MovielensLatest_x1.", "Split as given.")
