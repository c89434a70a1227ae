import errno
import json
import signal
import ssl
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import cv2
import httpx
import numpy as np
import pytest
import zxingcpp
from filelock import FileLock

import pcdata
from pcdata.capture_app import server
from pcdata.capture_app.capture import capture
from pcdata.capture_app.checking import Checking
from pcdata.capture_app.shoot import _View
from pcdata.cli.live import _qr_lines
from pcdata.imaging.encode import jpeg_bytes
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


@contextmanager
def phone(url, **options):
    base, headers = url.partition("?")[0], {"pcdata-phone": "one"}
    with httpx.Client(
        base_url=base, headers=headers, timeout=120, trust_env=False, **options
    ) as it:
        it.get(url).raise_for_status()
        yield it


def post(client, picture, kind="frame", **fields):
    return client.post(kind, content=picture, params=fields).json()


def stored(root):
    return list(Store(root).sources.all().values())


@pytest.fixture
def pair(issued, artwork):
    return [artwork(issued, 1), artwork(issued, 2)]


def test_what_is_shown_as_kept_is_what_build_accepts(issued, pair, frame_of, serving):
    with serving(issued) as url, phone(url) as client:
        replies = [post(client, frame_of(pair, step), device="Pixel") for step in (0, 1, 1, 2)]
        assert post(client, frame_of([]))["say"] == "Show sheet 1, with cards 1 to 8."
    assert [reply["kept"] for reply in replies] == [2, 2, 0, 2]
    assert {outline["label"] for outline in replies[-1]["outlines"]} == {"#1 3/10", "#2 3/10"}
    assert replies[2]["say"].startswith("Tilt") and replies[-1]["missing"] == 94
    assert "subject" not in json.dumps(replies)
    assert [source.live for source in stored(issued)] == [True] * 3
    with serving(issued) as url, phone(url) as client:  # unbuilt frames still count
        assert post(client, frame_of(pair, 1))["missing"] == 94
    pcdata.build(issued, jobs=IN_PROCESS)
    rows = [(r.status, r.device, r.near_duplicate_of) for r in pcdata.open(issued).samples()]
    assert rows == [("accepted", "Pixel", None)] * 6
    assert not pcdata.status(issued).unfinished_batches
    with serving(issued) as url, phone(url) as client:
        assert post(client, frame_of(pair, 1))["missing"] == 94


def test_it_says_one_thing_at_a_time(issued, pair, artwork, frame_of, serving, edit_recipe):
    edit_recipe(issued, captures_per_card=2)
    covered = pair[0].copy()
    covered[380:760, 120:540] = (190, 140, 120)
    last = [artwork(issued, 9), artwork(issued, 10)]
    with serving(issued) as url, phone(url) as client:
        assert post(client, frame_of([covered]))["say"] == "Something covers the face."
        assert post(client, frame_of(pair, depth_mm=400))["say"].startswith("Move closer")
        assert not stored(issued)
        post(client, frame_of(pair, 0))
        assert post(client, frame_of(pair, 3))["say"] == "Tilt left."  # half may be straight
        assert post(client, frame_of(pair, 1))["say"] == "Move to card 3."
        post(client, frame_of(last, 0))
        said = post(client, frame_of(last, 1))["say"]
        assert said == "This sheet is done. Take sheet 1, with cards 1 to 8."


@pytest.mark.parametrize(
    ("yaw", "pitch", "tilt"),
    [(3, 0, "straight"), (20, 0, "left"), (-20, 5, "right"), (0, -20, "up"), (5, 20, "down")],
)
def test_a_tilt_is_named_by_the_side_that_recedes(yaw, pitch, tilt):
    turn = cv2.Rodrigues(np.radians([pitch, yaw, 0]))[0]
    points = np.array([[-40, -25], [40, -25], [40, 25], [-40, 25]]) @ turn[:, :2].T + [0, 0, 200]
    corners = (800 * points[:, :2] / points[:, 2:] + 500).tolist()
    assert _View(card_id="", corners=corners, size=(1000, 1000)).tilt == tilt


def test_a_card_withdrawn_meanwhile_is_never_stored(issued, pair, frame_of, serving):
    with serving(issued) as url, phone(url) as client:
        post(client, frame_of([]))
        pcdata.withdraw(issued, "subject-b", jobs=IN_PROCESS)
        for kind in ("frame", "still"):
            assert "card 2 has withdrawn" in post(client, frame_of(pair), kind)["say"]
    assert not stored(issued)


def test_stills_are_ordinary_photos(issued, pair, frame_of, serving):
    with serving(issued) as url, phone(url) as client:
        assert post(client, frame_of(pair), "still", name="../IMG_1.jpg")["stored"]
        assert post(client, frame_of(pair), "still")["say"] == "It was sent before."
        assert post(client, frame_of([]), "still")["say"] == "No card was found in it."
    assert [(source.name, source.live) for source in stored(issued)] == [("IMG_1.jpg", False)]


def test_nothing_counts_until_it_is_saved(issued, pair, frame_of, serving):
    full = patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device"))
    with serving(issued) as url, phone(url) as client:
        with full:
            assert "disk is full" in post(client, frame_of(pair))["say"]
        with FileLock(issued / ".locks/writer"):
            assert "Another pcdata command" in post(client, frame_of(pair))["say"]
        assert post(client, frame_of(pair))["missing"] == 98


def test_requests_are_limited(issued, frame_of, serving, monkeypatch):
    monkeypatch.setitem(server.MOST_BYTES, "still", 1000)
    monkeypatch.setitem(server.MOST_PIXELS, "frame", 1000)
    tiny = jpeg_bytes(np.zeros((16, 16, 3), np.uint8))
    with serving(issued) as url, phone(url) as client:

        def status(picture, kind="frame", who="one", **fields):
            headers = {"pcdata-phone": who}
            return client.post(kind, content=picture, params=fields, headers=headers).status_code

        assert status(bytes(2000), "still") == status(iter([bytes(2000)]), "still") == 413
        assert status(frame_of([])) == status(b"no picture") == status(tiny[:100]) == 415
        assert status(tiny, presentation="hologram") == status(tiny, device="a\nb") == 422
        assert status(tiny, who="") == 400
        assert [status(tiny, who=str(n)) for n in range(8)] == [200] * 7 + [429]
        for path in ("store/dataset.json", "print/cards.json", "%2e%2e/server.py"):
            assert client.get(path).status_code == 404
        client.cookies.clear()
        assert status(tiny) == client.get("setup").status_code == 403


def test_live_verify_never_passes_a_swapped_portrait(issued, artwork, frame_of, serving):
    genuine, swapped = artwork(issued, 5), artwork(issued, 5)
    swapped[180:900, 52:612] = artwork(issued, 7)[180:900, 52:612]
    before = sorted(issued.rglob("*"))
    with serving(Checking(issued / "print/verifier.json")) as url, phone(url) as client:
        cards = [genuine] * 3 + [swapped] * 9
        frames = (frame_of([card], step, 0, depth_mm=130) for step, card in enumerate(cards))
        verdicts = [post(client, frame)["verdict"] for frame in frames]
    assert verdicts[0] is None and verdicts[2] == "genuine" and "genuine" not in verdicts[3:]
    assert verdicts[-1] == "mismatch" and sorted(issued.rglob("*")) == before


@pytest.mark.skipif(sys.platform == "win32", reason="It cannot send Ctrl-C")
def test_the_command_serves_https_and_outlasts_a_kill(issued, pair, frame_of):
    command = [sys.executable, "-m", "pcdata", "capture", issued, "--host", "127.0.0.1", "--json"]
    for step, stop in enumerate((signal.SIGKILL, signal.SIGINT)):
        with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE) as running:
            try:
                url = json.loads(running.stdout.readline())["url"]
                offered = ssl.get_server_certificate(("127.0.0.1", httpx.URL(url).port))
                with phone(url, verify=ssl.create_default_context(cadata=offered)) as client:
                    assert post(client, frame_of(pair, step))["missing"] == 98 - 2 * step
            finally:
                running.send_signal(stop)
    (batch,) = pcdata.list_batches(issued).batches
    assert (running.returncode, batch.sources, batch.finished) == (0, 2, True)


def test_a_wrong_certificate_is_named(issued):
    with pytest.raises(pcdata.PcdataError, match="Give a PEM certificate"):
        capture(issued, host="127.0.0.1", port=0, certificate=issued / "recipe.yaml")


def test_the_qr_code_in_the_terminal_holds_the_address():
    url = "https://127.0.0.1:5152/?token=" + "x" * 32
    halves = {" ": (255, 255), "▄": (255, 0), "▀": (0, 255), "█": (0, 0)}
    cells = np.uint8([[halves[c] for c in line if c in halves] for line in _qr_lines(url)])
    modules = cells.swapaxes(1, 2).reshape(2 * len(cells), -1)
    assert zxingcpp.read_barcode(modules.repeat(4, 0).repeat(4, 1)).text == url
