"""`build aberdeen-v2`, against a server of the tests' own that stands in for the authors'."""

import hashlib
import io
import threading
import zipfile
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import pcdata
from pcdata.cli import capture
from pcdata.cli.app import app
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab import published
from pcdata.lab.ingestion.sources import BatchWriter
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.files import write_atomic

SPLITS = {"anna1": "train", "ben_k1": "test"}


@cache
def face(name):
    return draw_portrait(list(SPLITS).index(name))


@cache
def authors_files():
    files = {}
    for name, split in SPLITS.items():
        picture = cv2.resize(face(name)[80:-130, 80:-80], None, fx=0.6, fy=0.6)
        dull = 0.7 * cv2.GaussianBlur(picture, (0, 0), 1) + 30
        shot = dull + np.random.default_rng(0).normal(0, 3, picture.shape)
        files[f"{split}originalfaces/{name}/{name}.jpg"] = jpeg_bytes(picture)
        files[f"{split}inputfaces/{name}/IMG {name}.jpg"] = jpeg_bytes(shot.astype(np.uint8))
    return files


def archive(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as packed:
        packed.writestr("repo-c71f3fa/README.md", "The authors' code")
        for name in files:
            packed.writestr(f"repo-c71f3fa/dataset/{name}", files[name])
    return content.getvalue()


@pytest.fixture(autouse=True)
def server(monkeypatch):
    served = SimpleNamespace(content=archive(authors_files()), status=200, owed=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(served.status)
            if served.owed is not None:
                self.send_header("Content-Length", len(served.content) + served.owed)
            self.end_headers()
            self.wfile.write(served.content)

        def log_message(self, *_):
            pass

    files = sorted(authors_files().items())
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files)
    monkeypatch.setattr(published, "PICTURES_SHA256", hashlib.sha256(sums.encode()).hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as web:
        monkeypatch.setattr(published, "ARCHIVE_URL", f"http://127.0.0.1:{web.server_port}/a.zip")
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        yield served
        web.shutdown()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "aberdeen-v2"


def labels(root):
    return {(s.subject, s.split, s.status) for s in pcdata.open(root).samples()}


def test_nothing_is_fetched_unasked(root, server, monkeypatch):
    with pytest.raises(published.MustDownload, match=r"(?s)no licence stated.*--download"):
        pcdata.build(root)
    monkeypatch.setattr(capture, "on_terminal", lambda: True)
    run = CliRunner().invoke(app, ["build", str(root)], input="n\n")
    assert "no licence stated" in run.stderr and run.exit_code
    with pytest.raises(pcdata.PcdataError, match="Only aberdeen"):
        pcdata.build(root.with_name("lab"), download=True)
    assert not server.requests and not list(root.parent.iterdir())


def test_the_download_gives_cards_and_captures_even_if_interrupted(root, server, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BatchWriter, "add_file", interrupt)
        pcdata.build(root, download=True, jobs=0)
    with pytest.raises(published.MustDownload):
        pcdata.build(root, jobs=0)
    report = pcdata.build(root, download=True, jobs=0)
    assert (report.cards.total, report.published.new) == (2, 2)
    assert labels(root) == {(name, split, "accepted") for name, split in SPLITS.items()}
    assert pcdata.build(root, jobs=0).processed == 0 and server.requests == 2


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        ({"owed": 500}, "cut short"),
        ({"owed": None, "content": b"PK\3\4 and no more"}, "no whole zip"),
        ({"content": b"<html>Sign in</html>"}, "no whole zip"),
        ({"content": archive({"traininputfaces/a/a.jpg": b"\xff\xd8\xff"})}, "not the ones"),
        ({"status": 404}, "Not Found"),
    ],
)
def test_a_failed_download_leaves_nothing(root, server, served, cause):
    vars(server).update(served)
    with pytest.raises(pcdata.PcdataError, match=cause):
        pcdata.build(root, download=True, jobs=0)
    assert not root.exists()


def test_the_archive_joins_a_dataset_that_has_those_faces(root, tmp_path):
    faces, files = tmp_path / "faces", authors_files()
    write_atomic(faces / "first.jpg", files["trainoriginalfaces/anna1/anna1.jpg"])
    write_atomic(faces / "ben_k1.jpg", jpeg_bytes(face("ben_k1"), 80))  # larger, and uncropped
    write_atomic(tmp_path / "authors.zip", archive(files))
    pcdata.init(root, faces)
    result = pcdata.import_portraits(root, tmp_path / "authors.zip", jobs=0)
    assert result.joined == {"anna1": "first", "ben_k1": "ben_k"}
    assert (result.subjects, result.accepted, result.doubts, result.left_out) == (2, 2, [], {})
    report = pcdata.build(root, originals=tmp_path / "authors.zip", jobs=0)
    assert (report.cards.total, report.published.new, report.counts.accepted) == (2, 0, 2)

    pcdata.withdraw(root, "ben_k", jobs=0)
    again = pcdata.import_portraits(root, tmp_path / "authors.zip", jobs=0)
    assert list(again.left_out) == ["ben_k"] and {row[0] for row in labels(root)} == {"first"}
