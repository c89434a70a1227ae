import errno
import io
import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import av
import numpy as np
import PIL.Image
import pytest

from pcdata.lab.ingestion import sources
from pcdata.lab.ingestion.batches import amend_batch, list_batches, restore_batch, undo_batch
from pcdata.lab.ingestion.ingest import ingest
from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchSettings, SourcesRemoved, Withdrawal
from pcdata.store.files import sha256_of
from pcdata.store.store import Store


def photo(shade, taken=None):
    exif, content = PIL.Image.Exif(), io.BytesIO()
    if taken:
        exif[PIL.ExifTags.Base.DateTime] = taken
    PIL.Image.new("RGB", (16, 16), (shade * 10, 0, 0)).save(content, "JPEG", exif=exif)
    return content.getvalue()


def clip(seconds):
    content = io.BytesIO()
    with av.open(content, "w", "mov") as file:
        stream = file.add_stream("libx264", 1, width=16, height=16)
        for _ in range(seconds):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        file.mux(stream.encode())
    return content.getvalue()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def pack(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def held(lab):
    store = Store(lab)
    return sorted((store.sources[s].name, n) for s, n in store.journal.ledger().sources.items())


@pytest.fixture
def lab(tmp_path):
    return Store.create(tmp_path / "lab", "rigs: [desk]").root


@pytest.fixture
def camera(tmp_path):
    return fill(tmp_path / "camera", {f"{n}.jpg": photo(n) for n in range(7)})


def test_files_are_stored_by_content(lab, tmp_path):
    files = {"a/IMG 1.JPG": photo(1), "b/IMG 1.JPG": photo(2), "b/copy.jpg": photo(1)}
    files |= {"cafe\u0301.jpeg": photo(3), "notes.txt": b"text", "empty.jpg": b""}
    junk = dict.fromkeys([".DS_Store", "a/._IMG 1.JPG", "Thumbs.db", "IMG_1.AAE"], b"junk")
    folder = fill(tmp_path / "in", files | junk)
    result = ingest(lab, folder, rig="desk")
    assert (result.batch, result.new, result.known, result.junk) == (1, 5, 1, 4)
    assert len(result.unsupported) == 2 and not result.warnings
    names = ["IMG 1.JPG", "IMG 1.JPG", "café.jpeg", "empty.jpg", "notes.txt"]
    assert held(lab) == [(name, 1) for name in names]
    assert all((folder / name).read_bytes() == content for name, content in (files | junk).items())
    again = ingest(lab, folder, rig="dsek")
    assert (again.batch, again.new, again.known, len(again.warnings)) == (None, 0, 6, 2)
    assert len(list_batches(lab).batches) == 1


def test_a_dataset_within_the_folder_is_passed_over(lab, camera, tmp_path):
    assert ingest(lab, tmp_path).new == 7


@pytest.mark.parametrize("in_memory", [0, 1 << 20])
def test_a_damaged_copy_is_mended(lab, camera, monkeypatch, in_memory):
    monkeypatch.setattr(sources, "_IN_MEMORY_BYTES", in_memory)
    ingest(lab, camera)
    copy = Store(lab).sources.path(sha256_of(camera / "3.jpg"), ".jpg")
    copy.write_bytes(b"rot")
    ingest(lab, camera)
    assert copy.read_bytes() == photo(3)


def test_archives(lab, tmp_path):
    members = {
        "d/a.jpg": photo(1),
        "../../b.jpg": photo(2),
        "__MACOSX/d/._a.jpg": b"",
        "x.zip": b"",
    }
    folder = fill(tmp_path / "in", {"cut.zip": b"PK\3\4 and no more"})
    pack(folder / "photos.ZIP", members)
    pack(folder / "zeros.zip", {"zeros.jpg": bytes(201 << 20)})
    result = ingest(lab, folder)
    assert held(lab) == [("a.jpg", 1), ("b.jpg", 1)] and result.junk == 1
    assert len(result.left_out) == 3 and not list(tmp_path.rglob("b.jpg"))
    with pytest.raises(PcdataError, match="100 times its size"):
        ingest(lab, folder / "zeros.zip")


def test_a_live_photo_counts_once(lab, tmp_path):
    files = {"IMG_1.JPG": photo(1), "IMG_1.MOV": clip(3), "IMG_2.MOV": clip(2)}
    files |= {"IMG_3.JPG": photo(3), "IMG_3.MOV": clip(20)}
    assert ingest(lab, pack(tmp_path / "in.zip", files), dry_run=True).live_clips == 1
    assert ingest(lab, fill(tmp_path / "in", files)).live_clips == 1
    assert [name for name, _ in held(lab)] == sorted(files.keys() - {"IMG_1.MOV"})


def test_a_clouds_export_counts_each_exposure_once(lab, tmp_path):
    stills = ["PXL_0001.MP.jpg", "IMG_0002.JPG", "IMG_E0003.JPG", "20260301_120000.jpg", "card.jpg"]
    beside = ["PXL_0001.MP", "IMG_0002_HEVC.MOV", "IMG_0003(1).mp4", "20260301_120000.mp4"]
    own = {"card.mp4": clip(1), "IMG_00021.MOV": clip(2), "other/IMG_0002.MOV": clip(4)}
    files = {name: photo(n) for n, name in enumerate(stills)} | dict.fromkeys(beside, clip(3))
    files["PXL_0001.MP.jpg.supplemental-metadata.json"] = b"{}"
    result = ingest(lab, fill(tmp_path / "in", files | own))
    assert (result.new, result.live_clips, result.junk, result.unsupported) == (8, 4, 1, [])


def test_a_zip_of_an_unknown_method_is_to_be_unpacked_first(lab, tmp_path):
    content = bytearray(pack(tmp_path / "a.zip", {"a.jpg": photo(1)}).read_bytes())
    content[content.index(b"PK\1\2") + 10] = 9  # Deflate64, which Windows picks for large zips
    with pytest.raises(PcdataError, match="unpack it first"):
        ingest(lab, fill(tmp_path / "in", {"a.zip": content}))


def test_live_frames_fill_one_batch_at_once(lab):
    settings = BatchSettings(device="phone")
    for shade, outcome in ((1, "new"), (2, "new"), (1, "known")):
        (added,) = sources.add_live_frames(Store(lab), "run", settings, {"f.jpg": photo(shade)})
        assert added.outcome == outcome and Store(lab).sources[added.sha256].live
        assert Store(lab).journal.ledger().sources[added.sha256] == 1
    sources.add_live_frames(Store(lab), "run", settings, {}, close=True)
    assert [(b.sources, b.finished) for b in list_batches(lab).batches] == [(2, True)]


def test_a_recapture_is_recorded_and_can_be_corrected(lab, camera):
    def shown():
        (batch,) = list_batches(lab).batches
        return batch.settings.presentation, batch.settings.instrument

    with pytest.raises(PcdataError, match="screen, colour-copy"):
        ingest(lab, camera, presentation="tablet")
    with pytest.raises(PcdataError, match="--presentation"):
        ingest(lab, camera, instrument="iPad")
    ingest(lab, camera, presentation="Color copy", instrument="Ricoh")
    assert shown() == ("colour-copy", "Ricoh")
    assert "--amend 1" in ingest(lab, camera, presentation="direct").warnings[-1]
    amend_batch(lab, 1, presentation="grey-copy")
    assert shown() == ("grey-copy", "Ricoh")
    amend_batch(lab, 1, presentation="direct")
    assert shown() == ("direct", None)


def test_dates_and_dry_run(lab, tmp_path):
    files = {f"{day}.jpg": photo(day, f"2020:03:0{day} 23:30:00") for day in (1, 2, 3, 4)}
    folder = fill(tmp_path / "in", files | {"made today.jpg": photo(9)})
    plan = ingest(lab, folder, since="2020-03-02", until="2020-03-03", dry_run=True)
    assert (plan.new_files, plan.out_of_range) == ([str(folder / f"{n}.jpg") for n in (2, 3)], 3)
    assert not (lab / "store/sources").exists() and not held(lab)
    ingest(lab, folder, since="2020-03-03T23:31")
    assert held(lab) == [("4.jpg", 1), ("made today.jpg", 1)]
    for dates in ({"since": "01/02/2020"}, {"since": "2020-03-02", "until": "2020-03-01"}):
        with pytest.raises(PcdataError, match="2020"):
            ingest(lab, folder, **dates)


def test_room_is_checked_first_and_for_new_files_only(lab, camera, monkeypatch):
    ingest(lab, camera / "0.jpg")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(PcdataError, match="Free some space"):
        ingest(lab, camera)
    assert held(lab) == [("0.jpg", 1)] and ingest(lab, camera / "0.jpg").known == 1


@pytest.mark.parametrize("stop_at", [0, 1, 3, 6])
@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_an_interrupted_ingest_ends_as_an_undisturbed_one(lab, camera, monkeypatch, stop_at, fault):
    real, calls = sources.read_camera, iter(range(99))

    def failing(path):
        if next(calls) == stop_at:
            if fault == "kill":  # nothing more reaches the journal
                patch.setattr(sources.BatchWriter, "flush", lambda self: None)
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path)

    monkeypatch.setattr(sources, "_CHUNK", 2)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(sources, "read_camera", failing)
        ingest(lab, camera)
    assert not any(batch.finished for batch in list_batches(lab).batches)
    ingest(lab, camera)
    assert held(lab) == [(f"{n}.jpg", 1) for n in range(7)]
    assert [batch.finished for batch in list_batches(lab).batches] == [True]


def test_erased_files_stay_out(lab, camera):
    ingest(lab, camera)
    for name, why in (("0.jpg", "withdrawn"), ("1.jpg", "forgotten")):
        Store(lab).journal.append(SourcesRemoved(why=why, sources=[sha256_of(camera / name)]))
    result = ingest(lab, camera)
    assert (result.new, result.erased, result.forgotten) == (0, 1, 1)
    result = ingest(lab, camera, with_forgotten=True)
    assert (result.new, result.erased) == (1, 1)


def test_batches_are_amended_undone_and_restored(lab, camera):
    ingest(lab, camera, rig="desk", device="one", lighting="dim")
    settings = amend_batch(lab, 1, device="two", lighting="").batches[0].settings
    assert (settings.rig, settings.device, settings.lighting) == ("desk", "two", None)
    assert undo_batch(lab, 1).batches[0].undone == 7 and not held(lab)
    assert ingest(lab, camera / "0.jpg").batch == 2
    shutil.rmtree(camera)
    restore_batch(lab, 1)
    assert held(lab) == [("0.jpg", 2), *((f"{n}.jpg", 1) for n in range(1, 7))]
    with pytest.raises(PcdataError, match="no batch 9"):
        undo_batch(lab, 9)


@pytest.mark.parametrize("zipped", [False, True])
def test_selfies(tmp_path, zipped):
    store = Store.create(tmp_path / "lab", "subjects: people.csv")
    fill(store.root, {"people.csv": b"subject,consent\nana,yes\nbo,yes\ncy,no\ndi,yes"})
    subjects = store.add_subjects(dict.fromkeys(["ana", "bo", "cy", "di"]))
    store.journal.append(Withdrawal(subject_id=subjects["di"].subject_id, card_ids=()))
    files = {"Ana/1.jpg": photo(1), "bo/june/2.jpg": photo(2), "bo/same.jpg": photo(1)}
    files |= {"cy/3.jpg": photo(3), "di/4.jpg": photo(4), "nobody/5.jpg": photo(5)}
    files = {f"selfies/{name}": content for name, content in files.items()}
    given = pack(tmp_path / "a.zip", files) if zipped else fill(tmp_path, files) / "selfies"
    result = ingest(store.root, given, selfies=True)
    assert {s.name: (s.role, s.subject_id) for s in store.sources.all().values()} == {
        "1.jpg": ("selfie", subjects["ana"].subject_id),
        "2.jpg": ("selfie", subjects["bo"].subject_id),
    }
    reasons = " ".join(result.left_out.values())
    assert all(word in reasons for word in ("another", "consent", "withdrawn", "'nobody'"))
    assert ingest(store.root, fill(tmp_path / "bo", {"6.jpg": photo(6)}), selfies=True).new == 1


def test_ingest_loads_no_heavy_library(lab, camera):
    script = "import sys; from pcdata.lab.ingestion.ingest import ingest; ingest(*sys.argv[1:])"
    script += "; assert not {'cv2', 'av', 'openpyxl'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, lab, camera]).returncode == 0


@pytest.mark.parametrize(
    "since",
    ["2020-03-02", "2020/3/2", "20200302", "2 March 2020", "Mar 2, 2020", "2020-03-02 9:00"],
)
def test_a_date_may_be_spelt_in_any_way_that_means_one_day(lab, tmp_path, since):
    taken = {f"{day}.jpg": photo(day, f"2020:03:{day:02d} 12:00:00") for day in (1, 2, 14, 15)}
    plan = ingest(lab, fill(tmp_path / "dcim", taken), since=since, until="14.3.2020", dry_run=True)
    assert (plan.new, plan.out_of_range) == (2, 2)


@pytest.mark.parametrize("since", ["02/03/2020", "March 2020", "2 March", "14:30", "2020"])
def test_a_date_that_leaves_the_day_in_doubt_is_refused(lab, tmp_path, since):
    with pytest.raises(PcdataError, match="more than one day"):
        ingest(lab, tmp_path, since=since)


def test_a_label_in_another_letter_case_is_the_same_label(lab, tmp_path, edit_recipe):
    edit_recipe(lab, rigs=["window"])
    fill(tmp_path, {"a.jpg": photo(1), "b.jpg": photo(2)})
    assert not ingest(lab, tmp_path / "a.jpg", rig="Window", device="Pixel").warnings
    assert "a batch with no rig" in ingest(lab, tmp_path / "b.jpg", device="pixel").warnings[0]
    settings = [batch.settings for batch in list_batches(lab).batches]
    assert [(s.rig, s.device) for s in settings] == [("window", "Pixel"), (None, "Pixel")]


def test_a_plan_that_lists_no_rigs_warns_of_none(lab, tmp_path, edit_recipe):
    edit_recipe(lab, rigs=[])
    fill(tmp_path, {"a.jpg": photo(1)})
    assert not ingest(lab, tmp_path / "a.jpg", rig="window").warnings
