import shutil
import sqlite3
from contextlib import closing

import av
import numpy as np
import pytest

import pcdata
from pcdata.imaging.encode import png_bytes
from pcdata.lab.pipeline import analysis, job
from pcdata.lab.pipeline.job import attach
from pcdata.model.events import Curation, Decision
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def build(root):
    return pcdata.build(root, jobs=IN_PROCESS)


def manifest(root):
    return (root / "manifest.jsonl").read_bytes()


def discard_disposable(root):
    for folder in ("cache", "samples", "print"):
        shutil.rmtree(root / folder)
    (root / "manifest.jsonl").unlink()


def test_a_second_build_processes_nothing(built):
    before = manifest(built)
    assert build(built).processed == 0
    assert manifest(built) == before


def test_spawned_workers_rebuild_the_same_bytes_from_the_store_alone(built):
    before = manifest(built)
    discard_disposable(built)
    assert pcdata.build(built, jobs=2).processed == 25
    assert manifest(built) == before


def test_only_what_changed_is_done_again(built, edit_recipe):
    (row,) = pcdata.open(built).samples(source="card-1-a.jpg")
    (built / row.face).unlink()
    assert build(built).processed == 1
    edit_recipe(built, thresholds={"min_px_per_mm": 50})
    report = build(built)
    assert (report.processed, report.counts.accepted) == (0, 0)
    assert not pcdata.status(built).unbuilt_sources


def test_photos_are_read_again_when_the_second_qr_reader_comes_or_goes(built, monkeypatch):
    had_it = job.zbar()
    monkeypatch.setattr(job, "zbar", lambda: None if had_it else list)
    assert pcdata.status(built).unbuilt_sources == 25


def test_a_crash_stops_nothing_and_is_not_remembered(built, monkeypatch):
    before, (row,) = manifest(built), pcdata.open(built).samples(source="card-1-a.jpg")
    (built / row.face).unlink()
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "analyse_capture", lambda *_: 1 / 0)
        assert build(built).counts.reasons["crashed"] == 1
    assert build(built).processed == 1
    assert manifest(built) == before


def test_a_damaged_copy_is_an_error_and_not_a_rejection(built):
    store, (row,) = Store(built), pcdata.open(built).samples(source="card-1-a.jpg")
    store.source_path(store.sources[row.source_sha256]).write_bytes(b"rot")
    (built / row.face).unlink()
    with pytest.raises(pcdata.PcdataError, match=r"ingest card-1-a\.jpg again"):
        build(built)


def test_damaged_artwork_is_not_blamed_on_the_photo(issued, artwork, add_photos):
    copy, store = png_bytes(artwork(issued, 1)), Store(issued)
    for card_id in store.cards.all():
        store.artwork_path(card_id).write_bytes(b"rot")
    with pytest.raises(pcdata.PcdataError, match=r"cards.*\.png is damaged or missing"):
        add_photos(issued, {"copy.png": copy})


def test_unreadable_files_get_rows(issued, add_photos):
    rows = add_photos(issued, {"empty.jpg": b"", "notes.jpg": b"hello there, this is text"})
    assert [(row.status, row.source_size) for row in rows] == [("rejected", None)] * 2


def test_a_decision_follows_its_place_and_not_its_neighbour():
    def square(x):
        return (x, 0), (x + 100, 0), (x + 100, 100), (x, 100)

    decision = Decision(
        step="s", who="w", sample_id="a", source="0" * 64, frame=None, outline=square(0),
        before=Curation(), after=Curation(status="rejected"),
    )  # fmt: skip
    assert attach([decision], [(None, square(110)), (None, square(4))]) == {1: decision}
    assert attach([decision], [(None, square(110)), (3, square(0)), (None, None)]) == {}


def test_a_clip_gives_the_recipes_number_of_frames_of_each_card(
    issued, artwork, photograph, add_photos, edit_recipe, tmp_path
):
    edit_recipe(issued, frames_per_card=2)
    table = np.hstack([photograph([artwork(issued, n)], n, (1280, 720))[0] for n in (4, 9)])
    with av.open(tmp_path / "sweep.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 8, {"preset": "ultrafast"}, width=1280, height=720)
        for x in range(0, 1281, 64):
            pixels = np.ascontiguousarray(table[:, x : x + 1280])
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        clip.mux(stream.encode())
    rows = add_photos(issued, {"sweep.mp4": (tmp_path / "sweep.mp4").read_bytes()})
    assert [(row.card_number, row.status) for row in rows] == [
        (n, "accepted") for n in (4, 4, 9, 9)
    ]
    assert len({row.frame for row in rows}) == 4


def test_an_undo_after_the_index_is_lost_keeps_the_whole_manifest(built):
    before, (row,) = manifest(built), pcdata.open(built).samples(source="card-1-a.jpg")
    pcdata.reject(built, row.sample_id, "creased")
    Store(built).delete_index()
    pcdata.undo(built)
    assert manifest(built) == before


def test_an_index_of_another_version_is_made_again(built):
    manifest = (built / "manifest.jsonl").read_bytes()
    with closing(sqlite3.connect(built / "cache/index.sqlite")) as index:
        index.executescript("""UPDATE details SET row = '{"old": 1}'; PRAGMA user_version = 0""")
    assert len(list(pcdata.open(built).samples())) == len(manifest.splitlines())
    assert (built / "manifest.jsonl").read_bytes() == manifest
