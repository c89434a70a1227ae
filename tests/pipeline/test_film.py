"""Clips: which views they give, and the forms in which cameras and editors write them."""

from collections import Counter
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import pcdata
from pcdata.card.reading.photo import Photo
from pcdata.card.reading.tracking import CardTracker
from pcdata.imaging import video
from pcdata.imaging.decode import read_frame, read_frames
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.frame import Frame
from pcdata.lab.pipeline import captures, run
from pcdata.lab.pipeline.catalogue import catalogue_for
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def film(path, frames, codec="libx264", options=(), first=0, **settings):
    with av.open(str(path), "w") as clip:
        stream = clip.add_stream(codec, 25, {"preset": "ultrafast", "g": "8", **dict(options)})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for number, pixels in enumerate(frames, first):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts = number
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def desk(issued_once, artwork, photograph):
    return photograph([artwork(issued_once, 4)], 3, (1040, 600))[0]


@pytest.fixture
def pan(desk):
    """The card moves 6 px a frame, and a near duplicate lies within 10 px."""
    return [desk[:, x : x + 880] for x in range(20, 140, 6)]


def test_the_plan_says_how_many_distinct_views_a_clip_gives(
    issued, pan, edit_recipe, add_photos, tmp_path
):
    content = film(tmp_path / "a.mp4", pan).read_bytes()
    edit_recipe(issued, captures_per_card=3)
    rows = add_photos(issued, {"a.mp4": content})
    assert len(rows) == 3 and rows[-1].frame - rows[0].frame > 12
    edit_recipe(issued, captures_per_card=100)
    pcdata.build(issued, jobs=IN_PROCESS)
    rows = list(pcdata.open(issued).samples())
    assert len(rows) == 10
    assert {(r.card_number, r.status, r.near_duplicate_of) for r in rows} == {(4, "accepted", None)}

    # A lower cap would choose other frames, and a decision must not be lost with its view.
    for row in rows[3:6]:
        pcdata.reject(issued, row.sample_id, "creased")
    edit_recipe(issued, frames_per_card=1)
    assert not pcdata.build(issued, jobs=IN_PROCESS).detached_decisions
    reasons = Counter(row.reason for row in pcdata.open(issued).samples())
    assert reasons["creased"] == 3 and reasons[None] <= 1


def test_a_release_of_whole_frames_plays_a_clip_once(
    issued, pan, add_photos, tmp_path, monkeypatch
):
    rows = add_photos(issued, {"a.mp4": film(tmp_path / "a.mp4", pan).read_bytes()})
    plays, play = [], video._Clip.play
    monkeypatch.setattr(video._Clip, "play", lambda *given: plays.append(1) or play(*given))
    release = pcdata.open(pcdata.export(issued, tmp_path / "v1", format="coco").folder)
    shown = list(release.samples())
    assert len(plays) == 1 and len(shown) == len(rows) > 3
    frame_at = {row.corners: row.frame for row in rows}
    for sample in shown:
        (left, top), (right, bottom) = np.int32(sample.corners)[::2]
        seen, middle = release.card(sample), np.s_[top + 60 : bottom - 60, left + 60 : right - 60]
        errors = [cv2.absdiff(seen[middle], frame[middle].copy()).mean() for frame in pan]
        assert np.argmin(errors) == frame_at[sample.corners]


def test_spoilt_views_give_way_to_good_ones(issued, pan, edit_recipe, add_photos, tmp_path):
    frames = [frame.copy() for frame in pan]
    (row,) = add_photos(issued, {"still.jpg": jpeg_bytes(frames[0])})
    x, y, w = np.array(row.card_to_photo) @ (16, 29, 1)
    for number in (*range(4), *range(16, 20)):  # where variety would look first
        cv2.circle(frames[number], (int(x / w) - 6 * number, int(y / w)), 36, (255,) * 3, -1)
    edit_recipe(issued, captures_per_card=3)
    rows = add_photos(issued, {"a.mp4": film(tmp_path / "a.mp4", frames).read_bytes()})
    assert [row.status for row in rows] == ["accepted"] * 3


def test_workers_that_share_a_clip_give_the_same_rows(
    issued, pan, edit_recipe, add_photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(video, "_PART_S", 0.3)
    edit_recipe(issued, captures_per_card=3)
    path = film(tmp_path / "a.mp4", pan)
    assert len(video.parts_of(path)) == 3
    alone = add_photos(issued, {"a.mp4": path.read_bytes()})

    def last_first(function, tasks, **_):
        shared.append(len(tasks))
        return [(task, function(task)) for task in reversed(tasks)]

    shared = []
    monkeypatch.setattr(run, "_LONG_CLIP_BYTES", 0)
    monkeypatch.setattr(run, "run_tasks", last_first)
    Store(issued).delete_index()
    pcdata.build(issued)
    assert 3 in shared and list(pcdata.open(issued).samples()) == alone


def test_a_correction_reads_one_frame_and_gives_what_a_new_build_does(
    issued, pan, edit_recipe, add_photos, tmp_path, monkeypatch
):
    edit_recipe(issued, captures_per_card=4)
    rows = add_photos(issued, {"a.mp4": film(tmp_path / "a.mp4", pan).read_bytes()})
    store, read = Store(issued), []

    def watched(path, wanted):
        read.extend(wanted)
        return read_frames(path, wanted)

    def all_that_is_known():
        crops = {path: path.read_bytes() for path in store.crops.rglob("*.*")}
        strays = Store(issued).index.analysis(rows[0].source_sha256).strays
        return store.manifest_path.read_bytes(), crops, set(strays)

    monkeypatch.setattr(captures, "read_frames", watched)
    first, second = (row.sample_id for row in rows[:2])
    for row, correct in (
        (rows[0], lambda: pcdata.relabel(issued, first, 5)),
        (rows[1], lambda: pcdata.correct_corners(issued, second, np.add(rows[1].corners, 3))),
        (rows[0], lambda: pcdata.relabel(issued, first, 4)),
        (rows[0], lambda: pcdata.undo(issued)),
    ):
        before = all_that_is_known()
        read.clear()
        correct()
        assert read == [row.frame]
        assert (after := all_that_is_known()) != before
        Store(issued).delete_index()
        pcdata.build(issued, jobs=IN_PROCESS)
        assert all_that_is_known() == after

    (issued / rows[3].face).write_bytes(b"rot")  # which must not be passed on as sound
    pcdata.relabel(issued, second, 6)
    assert (issued / rows[3].face).read_bytes() == after[1][issued / rows[3].face]


def test_a_card_that_takes_anothers_place_gets_its_own_name(issued_once, artwork, photograph):
    store = Store(issued_once)
    tracker, said = CardTracker(catalogue_for(store).reader), []
    for number, shift, search in ((4, 0, True), (4, 9, False), (9, 18, True)):
        pixels, (truth,) = photograph([artwork(issued_once, number)], 3, (1040, 600))
        (card,) = tracker.follow(Photo(Frame(0, pixels[:, shift:].copy())), search=search)
        assert abs(card.corners + (shift, 0) - truth).max() < 2  # noqa: RUF005
        said.append(store.cards[card.qr_id].number)
    assert said == [4, 4, 9]


def test_cards_that_a_sheets_edge_cuts_are_not_for_review(issued, artwork, photograph, add_photos):
    pixels, (*_, cut) = photograph([artwork(issued, 1), artwork(issued, 2)], turn_deg=0)
    right = int(cut[0, 0] + 0.43 * (cut[1, 0] - cut[0, 0]))  # its portrait shows, its codes do not
    pixels = pixels[:, :right].copy()
    rows = add_photos(issued, {"sheet.jpg": jpeg_bytes(pixels)})
    assert Counter(row.status for row in rows) == {"accepted": 1, "rejected": 1}
    assert {row.reason for row in rows} == {None, "card-cut-off"}


def numbered(count):
    return [np.full((64, 96, 3), 40 + 4 * number, np.uint8) for number in range(count)]


@pytest.mark.parametrize(
    ("name", "codec", "hidden"),
    [
        ("trimmed.mp4", "libx264", 5),  # an edit list hides the first key frame
        ("00001.m2ts", "libx264", 0),
        ("webcam.avi", "mjpeg", 0),
        ("reordered.avi", "libx264", 0),
    ],
)
def test_every_way_to_a_frame_gives_the_same_one(tmp_path, name, codec, hidden):
    path = film(
        tmp_path / name,
        numbered(45),
        codec,
        {"bf": "2"} if codec == "libx264" else {},
        first=-hidden,
    )
    shown = list(range(45 - hidden))

    def seen(frames):
        return [(f.number, round((f.pixels.mean() - 40) / 4) - hidden) for f in frames]

    assert seen(read_frames(path)) == list(zip(shown, shown, strict=True))
    for wanted in ([0], [2, 3, 30], [9, 39], [17]):
        assert seen(read_frames(path, wanted)) == list(zip(wanted, wanted, strict=True))
    assert [frame.number for frame, _ in video.grey_frames(path, range(19, 30), 4)] == shown[19:30]


def test_an_interlaced_pan_has_no_comb(tmp_path):
    woven = np.full((96, 128, 3), 30, np.uint8)
    woven[::2, 40:] = woven[1::2, 52:] = 220
    path = film(tmp_path / "a.mp4", [woven] * 2, options={"x264-params": "tff=1", "crf": "8"})
    pixels = read_frame(path).upright()
    assert pixels.shape == woven.shape and pixels[:, 43:50].min() > 200


@pytest.mark.parametrize(("aspect", "size"), [((4, 3), (128, 64)), ((8, 9), (96, 72))])
def test_oblong_pixels_are_made_square(tmp_path, aspect, size):
    path = film(tmp_path / "a.mp4", numbered(2), sample_aspect_ratio=Fraction(*aspect))
    assert read_frame(path).size == next(video.grey_frames(path, range(2), 4))[0].size == size


def test_a_cut_clip_gives_what_plays_and_says_so(issued, pan, edit_recipe, add_photos, tmp_path):
    whole = film(tmp_path / "whole.mp4", pan)
    with (
        av.open(whole) as source,
        av.open(tmp_path / "a.mp4", "w", options={"movflags": "faststart"}) as clip,
    ):
        stream = clip.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            clip.mux(packet)
    edit_recipe(issued, captures_per_card=2)
    content = (tmp_path / "a.mp4").read_bytes()
    rows = add_photos(issued, {"a.mp4": content[: len(content) // 2]})
    assert Counter(row.reason for row in rows) == {None: 2, "truncated": 1}
