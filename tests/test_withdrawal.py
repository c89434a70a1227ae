import io
import shutil

import av
import cv2
import numpy as np
import PIL.Image
import pytest

import pcdata
from pcdata.card.reading.photo import Photo
from pcdata.fiftyone_app.copies import own_folder, sole_viewer
from pcdata.fiftyone_app.previews import make_previews, preview_name
from pcdata.imaging.decode import read_frames, read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.curation.corners import correct_corners
from pcdata.lab.curation.decisions import annotate, reject
from pcdata.lab.curation.labels import relabel
from pcdata.lab.erasure import finish as erasure
from pcdata.lab.erasure.copies import BLANK
from pcdata.lab.erasure.finish import finish_erasures, without_names
from pcdata.lab.evaluation.evaluate import evaluate
from pcdata.lab.importing import import_portraits
from pcdata.lab.ingestion.batches import restore_batch, undo_batch
from pcdata.lab.ingestion.ingest import ingest
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.lab.release.export import export
from pcdata.model.errors import PcdataError
from pcdata.model.progress import silent
from pcdata.model.records import PictureRecord
from pcdata.removal import withdraw
from pcdata.store.files import sha256_of
from pcdata.store.index import Index
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def rebuild(root):
    pcdata.build(root, jobs=IN_PROCESS)


def leave(root, subject, **options):
    return withdraw(root, subject, jobs=IN_PROCESS, **options)


def samples(root, **filters):
    return {sample.sample_id: sample for sample in pcdata.open(root).samples(**filters)}


def state(root, chosen):
    """What must not change for the others."""
    return {
        key: (
            sample.model_dump(exclude={"source_sha256", "candidates", "card_to_photo", "measures"}),
            sample.face and sha256_of(root / sample.face),
        )
        for key, sample in samples(root).items()
        if key in chosen
    }


def files_of(root):
    return [path for path in root.rglob("*") if path.is_file()]


def frames_of(root, name):
    store = Store(root)
    (source,) = (each for each in store.sources.all().values() if each.name == name)
    return list(read_frames(store.source_path(source)))


def cards_seen(root, name):
    reader = Catalogue(Store(root)).reader
    readings = (r for frame in frames_of(root, name) for r in reader.read_all(Photo(frame).warper))
    return {card_id for reading in readings for card_id in reading.card_ids}


def is_blank(picture, corners):
    inside = cv2.fillPoly(np.zeros(picture.shape[:2], np.uint8), [np.int32(corners)], 1)
    return (picture[inside > 0] == BLANK).all()


def test_nothing_of_them_is_left_and_the_others_are_unchanged(built, tmp_path):
    shared = {s.card_number: s for s in samples(built, source="several.jpg").values()}
    reject(built, shared[1].sample_id, "creased", who="kim")
    correct_corners(built, shared[3].sample_id, np.add(shared[3].corners, 1).tolist(), exact=True)
    annotate(built, shared[2].sample_id, note="has a scar")
    evaluate(built, jobs=IN_PROCESS)
    release = export(built, tmp_path / "v1").folder
    store, theirs = Store(built), samples(built, subject="subject-b").values()
    keys = [*(sample.source_sha256 for sample in theirs), shared[2].original_id]
    make_previews(built, map(preview_name, keys), silent)
    words = ["subject-b", "has a scar", *(sample.sample_id for sample in theirs)]
    keys.append(shared[2].card_id)
    gone = {sha256_of(path) for path in files_of(built) if path.name.startswith((*keys, *words))}
    others = state(built, samples(built).keys() - {sample.sample_id for sample in theirs})
    before = frames_of(built, "several.jpg")[0].upright()

    done = leave(built, "Subject-B")

    assert [file.name for file in done.deleted] == ["card-2-a.jpg", "card-2-b.jpg"]
    assert [(file.name, file.other_samples) for file in done.replaced] == [("several.jpg", 2)]
    assert ([each.folder for each in done.releases], done.cards) == ([release], [2])
    after = frames_of(built, "several.jpg")[0].upright()
    assert is_blank(after, shared[2].corners) and 0.2 < (before == after).all(axis=2).mean() < 0.3
    for is_rebuilt in (False, True):
        if is_rebuilt:
            store.close()
            for disposable in ("cache", "samples", "print"):
                shutil.rmtree(built / disposable)
            rebuild(built)
        assert state(built, samples(built)) == others
        for path in files_of(built):
            assert sha256_of(path) not in gone and not path.name.startswith(tuple(keys))
            assert not [word for word in words if word.encode() in path.read_bytes()], path
    assert not pcdata.fsck(built, jobs=IN_PROCESS).problems
    assert leave(built, done.subject_id).already_withdrawn


def test_a_list_changes_nothing_and_binds(built):
    before = (built / "manifest.jsonl").read_bytes()
    plan = leave(built, "subject-j", dry_run=True)
    assert (plan.erased, plan.originals, len(plan.deleted)) == (False, ["subject-j.jpg"], 2)
    with pytest.raises(PcdataError, match="changed since"):
        leave(built, "subject-j", as_listed=plan.model_copy(update={"deleted": []}))
    with pytest.raises(PcdataError, match="Did you mean subject-"):
        leave(built, "subjekt-j")
    assert (built / "manifest.jsonl").read_bytes() == before
    assert not Store(built).journal.ledger().withdrawn_subjects


def test_their_face_goes_where_no_code_names_them(built):
    for subject, name in (("subject-d", "codeless.jpg"), ("subject-g", "swapped.jpg")):
        assert [file.name for file in leave(built, subject).deleted if file.by_looks] == [name]
        assert not samples(built, source=name)


def test_a_wrong_relabel_does_not_hide_their_card(built):
    relabel(built, list(samples(built, source="card-9-a.jpg")), 10)
    assert "card-9-a.jpg" in [file.name for file in leave(built, "subject-i").deleted]


def test_later_photos_of_their_card_are_erased_too(issued, artwork, photograph, add_photos):
    cards = [artwork(issued, 1), artwork(issued, 2)]
    leave(issued, "subject-a")
    scenes = {"alone.jpg": cards[:1], "both.jpg": cards}
    photos = {name: jpeg_bytes(photograph(scene)[0]) for name, scene in scenes.items()}
    for _ in range(2):  # the same files are not taken again
        add_photos(issued, photos)
        (sample,) = samples(issued).values()
        assert (sample.subject, sample.status) == ("subject-b", "accepted")
        assert cards_seen(issued, "both.jpg") == {sample.card_id}
        assert len(Store(issued).sources.keys()) == 1
    assert finish_erasures(Store(issued)) == 0 and pcdata.cards(issued).total == 9


def test_forgeries_and_selfies_go_with_them(
    issued, faces, artwork, photograph, edit_recipe, tmp_path
):
    edit_recipe(issued, attacks={"swap": 1})
    pcdata.cards(issued)
    store = Store(issued)
    (forged,) = (card for card in store.cards.all().values() if card.kind == "swap")
    donor = store.subjects[forged.pictured[0]].name
    (tmp_path / "forged.jpg").write_bytes(jpeg_bytes(photograph([artwork(issued, 11)])[0]))
    (tmp_path / "selfies" / donor).mkdir(parents=True)
    shutil.copy(faces / f"{donor}.jpg", tmp_path / "selfies" / donor / "me.jpg")
    (tmp_path / "selfies" / donor / "dark.jpg").write_bytes(jpeg_bytes(np.zeros((99, 99, 3), "u1")))
    ingest(issued, tmp_path / "forged.jpg")
    ingest(issued, tmp_path / "selfies", selfies=True)
    done = leave(issued, donor)  # nothing was built yet
    assert [file.name.rpartition("/")[2] for file in done.deleted].count("forged.jpg") == 1
    assert len(done.deleted) == 3 and 11 in done.cards and forged.card_id not in store.cards
    assert not files_of(issued / "store/sources") and not files_of(issued / "samples")
    assert not (issued / "selfies.jsonl").exists() and forged.subject_id in store.subjects


def test_a_clip_keeps_only_the_other_cards(
    issued, artwork, photograph, add_photos, edit_recipe, tmp_path
):
    edit_recipe(issued, frames_per_card=2)
    shots = [photograph([artwork(issued, n)], n, (1280, 720))[0][:, 230:1050] for n in (4, 9, 6)]
    table = np.pad(np.hstack(shots), ((0, 0), (230, 230), (0, 0)), "edge")
    with av.open(tmp_path / "sweep.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 4, {"preset": "ultrafast"}, width=1280, height=720)
        for x in range(0, 1641, 164):
            pixels = np.ascontiguousarray(table[:, x : x + 1280])
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        clip.mux(stream.encode())
    rows = add_photos(issued, {"sweep.mp4": (tmp_path / "sweep.mp4").read_bytes()})
    assert {row.card_number for row in rows} == {4, 9, 6}
    reject(issued, next(row.sample_id for row in rows if row.card_number == 4), "bent")
    for subject, staying in (("subject-i", (4, 6)), ("subject-f", (4,))):
        kept = {row.sample_id: row for row in rows if row.card_number in staying}
        others = state(issued, kept)
        assert [file.name for file in leave(issued, subject).replaced] == ["sweep.mp4"]
        assert state(issued, samples(issued)) == others
        frames = frames_of(issued, "sweep.mp4")
        assert {frame.number for frame in frames} == {row.frame for row in kept.values()}
        for frame in frames:
            cards = np.zeros(frame.pixels.shape[:2], np.uint8)
            cv2.fillPoly(
                cards, [np.int32(r.corners) for r in kept.values() if r.frame == frame.number], 1
            )
            assert (frame.pixels[cv2.dilate(cards, np.ones((27, 27))) == 0] == BLANK).all()


@pytest.mark.parametrize("subject", ["subject-a", "subject-b"])
def test_of_two_cards_in_a_pile_the_other_one_stays_as_it_was(issued, artwork, add_photos, subject):
    under, over = (cv2.resize(artwork(issued, n), (856, 540), interpolation=3) for n in (1, 2))
    photo = np.full((1080, 1920, 3), 90, np.uint8)
    photo[200:740, 200:1056], photo[260:800, 740:1596] = under, over
    lamp = np.linspace(0.7, 0.85, len(photo))[:, None, None]
    photo = cv2.GaussianBlur(np.uint8(20 + lamp * photo), (0, 0), 0.7)
    turned, exif = PIL.Image.fromarray(np.rot90(photo)), PIL.Image.Exif()
    exif[0x0112] = 6
    turned.save(content := io.BytesIO(), "JPEG", quality=95, exif=exif)
    rows = add_photos(issued, {"pile.jpg": content.getvalue()})
    (other,) = (row for row in rows if row.subject != subject)
    face = read_image(issued / other.face)
    leave(issued, subject)
    (kept,) = samples(issued).values()
    assert (kept.sample_id, kept.status) == (other.sample_id, "accepted")
    assert np.array_equal(read_image(issued / kept.face), face)
    shared = frames_of(issued, "pile.jpg")[0].upright()[270:730, 750:1050]
    assert (shared == BLANK).all() == (subject == "subject-b")


def test_an_undone_batch_is_searched_and_can_still_be_restored(
    issued, artwork, photograph, tmp_path
):
    cards = [artwork(issued, 1), artwork(issued, 2)]
    for name, scene in {"alone.jpg": cards[:1], "subject_a and b.jpg": cards}.items():
        (tmp_path / name).write_bytes(jpeg_bytes(photograph(scene)[0]))
    ingest(issued, list(tmp_path.glob("*.jpg")))
    undo_batch(issued, 1)
    done = leave(issued, "subject-a")
    assert (len(done.deleted), len(done.replaced)) == (1, 1) and not files_of(issued / "samples")
    restore_batch(issued, 1)
    rebuild(issued)
    (sample,) = samples(issued).values()
    assert (sample.subject, sample.source) == ("subject-b", "withdrawn and b.jpg")
    assert cards_seen(issued, sample.source) == {sample.card_id}


def test_imported_portraits_go_even_if_misfiled(built, tmp_path):
    release = export(built, tmp_path / "v1", format="authors", with_originals=True).folder
    first, second = sorted(release.glob("traininputfaces/*"))[:2]
    count = len(list(first.iterdir()))
    shutil.move(min(first.iterdir()), second)
    import_portraits(tmp_path / "again", release, jobs=IN_PROCESS)
    before = len(samples(tmp_path / "again"))
    assert len(leave(tmp_path / "again", first.name).deleted) == count
    assert len(samples(tmp_path / "again", status="accepted")) == before - count


@pytest.mark.parametrize(
    ("module", "step"),
    [
        (erasure, "_give_up_sources"),
        (erasure, "SourceReplaced"),
        (erasure, "faces_within"),
        (erasure, "update_print_folder"),
        (Index, "compact"),
    ],
)
def test_the_next_build_finishes_an_interrupted_withdrawal(built, monkeypatch, module, step):
    def killed(*args, **named):
        if Store(built).journal.ledger().withdrawn_subjects:
            raise KeyboardInterrupt
        return working(*args, **named)

    working, others = (
        getattr(module, step),
        samples(built).keys() - samples(built, subject="subject-b").keys(),
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, killed)
        leave(built, "subject-b")
    rebuild(built)
    store = Store(built)
    assert samples(built).keys() == others and len(cards_seen(built, "several.jpg")) == 2
    assert set(store.sources.keys()) == set(store.journal.ledger().sources)
    assert not [path for path in files_of(built) if b"subject-b" in path.read_bytes()]


def test_faces_and_notes_within_the_dataset_lose_them_too(built, faces, edit_recipe):
    shutil.copytree(faces, built / "faces")
    edit_recipe(built, originals="faces")
    (built / "contact-sheet.jpg").write_bytes(b"their face")
    (other,) = samples(built, source="card-1-a.jpg")
    annotate(built, other, note="The thumb is Subject J's.")
    assert leave(built, "subject-j").yours_to_clear == []
    assert len(files_of(built / "faces")) == 9 and not (built / "contact-sheet.jpg").exists()
    assert samples(built)[other].note == "The thumb is withdrawn's."


@pytest.mark.parametrize(
    ("name", "text"), [("001", "IMG_001.jpg"), ("Ann", "Annual.jpg"), ("s1", "s1.jpg")]
)
def test_what_may_not_be_a_name_stays(name, text):
    assert without_names(text, [name]) == text


def test_it_waits_for_the_app_to_be_closed_and_then_clears_its_database(issued):
    store = Store(issued)
    own_folder(store).mkdir()
    with sole_viewer(store, ""), pytest.raises(PcdataError, match="is showing"):
        leave(issued, "subject-a")
    assert not store.journal.ledger().withdrawn_subjects
    assert leave(issued, "subject-a").erased and not own_folder(store).exists()


def test_results_that_were_saved_elsewhere_are_named(built, tmp_path):
    evaluate(built, jobs=IN_PROCESS)
    evaluate(built, out=tmp_path / "for the paper", jobs=IN_PROCESS)
    export(built, tmp_path / "v1")
    assert leave(built, "subject-b").yours_to_clear[1:] == [tmp_path / "for the paper"]


def test_it_needs_no_mongod_though_the_dataset_was_viewed_elsewhere(issued, monkeypatch):
    monkeypatch.setattr("pcdata.fiftyone_app.erase.find_mongod", lambda: None)
    database = own_folder(Store(issued))
    database.mkdir(parents=True)
    (database / "WiredTiger").write_text("subject-b")
    assert leave(issued, "subject-b").erased and not database.exists()


def test_a_card_that_another_copy_issued_goes_when_the_copies_are_joined(issued, tmp_path):
    laptop = shutil.copytree(issued, tmp_path / "laptop")
    pcdata.cards(laptop, reprint=[1])
    theirs = {c.card_id for c in Store(laptop).cards.all().values() if c.number in (1, 11)}
    leave(issued, "subject-a")
    shutil.copytree(laptop / "store", issued / "store", dirs_exist_ok=True)
    rebuild(issued)
    store = Store(issued)
    assert len(theirs) == 2 and store.journal.ledger().withdrawn_cards == theirs
    assert not [path for path in files_of(issued) if path.name.startswith(tuple(theirs))]


def test_their_selfie_under_another_name_is_listed_and_stays(issued, faces, tmp_path):
    (tmp_path / "selfies/subject-b").mkdir(parents=True)
    (tmp_path / "selfies/subject-b/me.jpg").write_bytes(
        jpeg_bytes(read_image(faces / "subject-a.jpg")[:, ::-1].copy())
    )
    ingest(issued, tmp_path / "selfies", selfies=True)
    done = leave(issued, "subject-a")
    assert [doubt.subject for doubt in done.lookalikes] == ["subject-b"] and not done.deleted


def test_a_labs_own_pictures_go_with_any_contributor(issued, edit_recipe):
    store = Store(issued)
    edit_recipe(issued, pictures="morphs/table.csv")
    (issued / "morphs").mkdir()

    def add(name, *people):
        (issued / "morphs" / name).write_bytes(name.encode())
        ids = tuple(store.subject_id(f"subject-{letter}") for letter in people)
        file = {"sha256": sha256_of(issued / "morphs" / name), "suffix": ".png", "name": name}
        record = PictureRecord(
            picture_id=name[:2], **file, subject_id=ids[0], kind="morph", pictured=ids, landmarks=()
        )
        store.pictures.put(record.picture_id, record, {".png": name.encode()})

    def left():
        return {path.name for path in files_of(issued) if path.name[:3] in ("ab.", "ac.", "cb.")}

    add("ab.png", "a", "b")
    add("ac.png", "a", "c")
    assert leave(issued, "subject-b").pictures == ["ab.png"]
    assert {name[:2] for name in left()} == {"ac"}
    add("cb.png", "c", "b")  # as when the table is corrected afterwards
    pcdata.status(issued)
    assert {name[:2] for name in left()} == {"ac"}
