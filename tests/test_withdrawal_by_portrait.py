"""A withdrawal finds a printed portrait whose card cannot be read, or even found.

Drawn faces share their hair, and so match each other in part. That of card 2 is like no other.
"""

import io

import av
import cv2
import numpy as np
import PIL.Image
import pytest

import pcdata
from pcdata.imaging.decode import read_frames, read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.curation.decisions import annotate
from pcdata.lab.erasure.copies import BLANK
from pcdata.lab.people.withdrawn import WITHDRAWN_PICTURE
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

PX_PER_MM, FACE_MM = 8, (16.6, 27)


def desk(*cards, size=(1280, 960)):
    """Each card is (artwork, where its face lies, degrees, smear in mm), from the bottom up."""
    rng = np.random.default_rng(0)
    photo = cv2.resize(rng.integers(70, 130, (9, 12, 3), np.uint8), size, interpolation=2)
    for artwork, place, degrees, smear_mm in cards:
        card = cv2.resize(artwork, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
        card = cv2.blur(card, (int(smear_mm * PX_PER_MM) | 1, 1))
        face = np.multiply(FACE_MM, PX_PER_MM)
        matrix = cv2.getRotationMatrix2D(face, degrees, 1)
        matrix[:, 2] += place - face
        card = cv2.convertScaleAbs(card, alpha=0.8, beta=20)
        cv2.warpAffine(card, matrix, size, photo, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.add(photo, rng.integers(0, 6, photo.shape, np.uint8))


def piles(hidden, readable):
    """Each photo, with the place of the hidden card's face."""
    card = (readable, (400, 400), 0, 0)
    return {
        "fan.jpg": (desk((hidden, (200, 410), 2, 0), card), (200, 410)),
        "edge.jpg": (desk(card, (hidden, (1100, 880), -70, 0)), (1100, 880)),
        "on-top.jpg": (desk(card, (hidden, (820, 410), -3, 2)), (820, 410)),
    }


def stored(root):
    """The pictures of each stored file, by its name and then by page."""
    store = Store(root)
    return {
        source.name: {f.number: f.upright() for f in read_frames(store.source_path(source))}
        for source in store.sources.all().values()
    }


def is_grey_at(picture, place):
    x, y = place
    return (picture[max(y - 80, 0) : y + 80, x - 55 : x + 55] == BLANK).all()


def leave(root, subject):
    return pcdata.withdraw(root, subject, jobs=IN_PROCESS)


def rows(root):
    return {(s.source, s.frame): s for s in pcdata.open(root).samples()}


@pytest.mark.parametrize("is_later", [False, True])
def test_their_face_leaves_a_pile_and_the_readable_card_stays(
    issued, artwork, add_photos, is_later
):
    theirs = piles(artwork(issued, 2), artwork(issued, 5))
    others = {"others.jpg": piles(artwork(issued, 3), artwork(issued, 5))["edge.jpg"]}
    if is_later:
        leave(issued, "subject-b")
    add_photos(issued, {name: jpeg_bytes(photo) for name, (photo, _) in (theirs | others).items()})
    if not is_later:
        assert {file.name for file in leave(issued, "subject-b").replaced} == theirs.keys()
    pictures, samples = stored(issued), rows(issued)
    for name, (_, face) in theirs.items():
        assert is_grey_at(pictures[name][None], face), name
    assert [(s.subject, s.status) for s in samples.values()] == [("subject-e", "accepted")] * 4
    crop = read_image(issued / samples["on-top.jpg", None].card).astype(int)
    height, width = crop.shape[:2]
    assert abs(crop[height // 3 : -height // 3, -width // 4 : -width // 10] - BLANK).max() < 4
    untouched = [s for s in Store(issued).sources.all().values() if not s.first_sha256]
    assert [source.name for source in untouched] == ["others.jpg"]
    before = Store(issued).sources.keys()
    pcdata.build(issued, jobs=IN_PROCESS)
    assert Store(issued).sources.keys() == before


def test_every_page_has_a_row_and_goes_only_with_its_own_person(issued, artwork, add_photos):
    shown = [(1, 0), (2, 3), (3, 0), (1, 3)]
    pages = [desk((artwork(issued, n), (400, 400), 5, smear)) for n, smear in shown] + [desk()]
    first, *rest = map(PIL.Image.fromarray, pages)
    first.save(scan := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
    before = {row.frame: row for row in add_photos(issued, {"scan.tif": scan.getvalue()})}
    assert [row.reason for row in before.values()] == [None, "no-card", None, "no-card", "no-card"]
    annotate(issued, before[2].sample_id, note="scan again")
    for subject, staying in (("subject-a", [2, 3, 5]), ("subject-c", [2, 5]), ("subject-b", [5])):
        leave(issued, subject)
        after, kept = rows(issued).values(), stored(issued)["scan.tif"]
        assert [row.sample_id for row in after] == [before[n].sample_id for n in staying]
        assert [row.note for row in after if row.frame == 2] == ["scan again"] * (2 in staying)
        assert all(np.array_equal(kept[n], pages[n - 1]) for n in staying)


def test_a_photo_with_no_card_goes_only_if_it_shows_them(issued, artwork, add_photos):
    cards = {number: artwork(issued, number) for number in (1, 2)}

    def smeared(number, degrees):
        return jpeg_bytes(desk((cards[number], (600, 500), degrees, 3)))

    photos = {"theirs.jpg": smeared(2, 130), "other.jpg": smeared(1, 250)}
    assert {row.reason for row in add_photos(issued, photos)} == {"no-card"}
    done = leave(issued, "subject-b")
    assert ([file.name for file in done.deleted], done.replaced) == (["theirs.jpg"], [])
    add_photos(issued, {"later.jpg": smeared(2, 20), "later-other.jpg": smeared(1, 20)})
    pictures = stored(issued)
    assert {n for n, p in pictures.items() if is_grey_at(p[None], (600, 500))} == {"later.jpg"}
    assert len(pictures) == 3


def test_a_later_card_with_no_codes_is_blanked_only_if_it_is_nobody_elses(
    issued, artwork, add_photos
):
    photos = {}
    for number in (1, 2):
        card = artwork(issued, number).copy()
        card[30:310, 650:930] = card[330:920, 650:1690] = 230
        photos[f"{number}.jpg"] = jpeg_bytes(desk((card, (400, 400), 8, 0)))
    leave(issued, "subject-b")
    other, theirs = add_photos(issued, photos)
    assert (theirs.face, other.reason) == (None, "codes-unreadable")
    assert is_grey_at(stored(issued)["2.jpg"][None], (400, 400))


def spoiled(card):
    """With no codes, and a scrawl over the face."""
    card = card.copy()
    card[30:310, 650:930] = card[330:920, 650:1690] = 230
    scrawl = np.array([(150, 330), (520, 420), (170, 560), (500, 700), (330, 300)])
    return cv2.polylines(card, [scrawl], False, (30, 30, 90), 9)


def test_a_face_too_spoiled_to_match_waits_for_an_answer(issued, artwork, add_photos):
    photos = {
        f"{n}.jpg": jpeg_bytes(desk((spoiled(artwork(issued, n)), (400, 400), 8, 0)))
        for n in (2, 3, 4)
    }
    add_photos(issued, {"2.jpg": photos["2.jpg"], "earlier.jpg": photos["4.jpg"]})
    done = leave(issued, "subject-b")
    assert ([file.name for file in done.replaced], done.lookalikes) == (["2.jpg"], [])
    add_photos(issued, {"3.jpg": photos["3.jpg"], "4.jpg": photos["3.jpg"] + b"\0"})

    def asked():
        return sorted(name for d in pcdata.build(issued, jobs=0).doubts for name in d.pictures)

    def blanked():
        return {
            name for name, pages in stored(issued).items() if is_grey_at(pages[None], (400, 400))
        }

    assert (asked(), blanked()) == (["3.jpg", "4.jpg"], {"2.jpg"})
    pcdata.withdraw(issued, done.subject_id, keep=["3.jpg"], also=["4.jpg"], jobs=IN_PROCESS)
    assert (asked(), blanked()) == ([], {"2.jpg", "4.jpg"})
    with pytest.raises(pcdata.PcdataError, match="is in doubt"):
        pcdata.withdraw(issued, done.subject_id, also=["2.jpg"], jobs=IN_PROCESS)


def test_their_face_pasted_on_a_readable_card_goes_from_a_later_photo(issued, artwork, add_photos):
    photos = {}
    for number in (2, 3):
        card = artwork(issued, 1).copy()
        card[180:900, 52:612] = artwork(issued, number)[180:900, 52:612]
        photos[f"{number}.jpg"] = jpeg_bytes(desk((card, (400, 400), 8, 0)))
    leave(issued, "subject-b")
    theirs, other = add_photos(issued, photos)
    assert (theirs.face, other.reason) == (None, "portrait-differs")
    assert is_grey_at(stored(issued)["2.jpg"][None], (400, 400))


def test_their_picture_is_refused_under_a_new_name(issued, faces, edit_recipe, tmp_path):
    leave(issued, "subject-a")
    folder, picture = tmp_path / "new", read_image(faces / "subject-a.jpg")
    files = {
        "originals/x/x.jpg": (faces / "subject-a.jpg").read_bytes(),
        "originals/y/y.jpg": jpeg_bytes(cv2.resize(picture[:, ::-1], None, fx=0.7, fy=0.7), 70),
        "originals/z/z.jpg": jpeg_bytes(draw_portrait(20)),
        "captures/x/1.jpg": jpeg_bytes(picture // 2),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(content)
    edit_recipe(issued, originals=str(folder / "originals"))
    done = pcdata.cards(issued, jobs=IN_PROCESS)
    assert len(done.new) == 1
    assert done.problems == dict.fromkeys(["x/x.jpg", "y/y.jpg"], WITHDRAWN_PICTURE)
    with pytest.raises(pcdata.PcdataError, match=WITHDRAWN_PICTURE):
        pcdata.import_portraits(issued, folder, jobs=IN_PROCESS)


def test_a_clip_in_which_their_card_is_never_whole(issued, artwork, add_photos, tmp_path):
    cards = artwork(issued, 1), artwork(issued, 2)
    with av.open(tmp_path / "clip.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 4, {"preset": "ultrafast"}, width=1280, height=960)
        for x in (1200, 1220):
            pixels = desk((cards[1], (x - 900, 400), 0, 0), (cards[0], (x, 500), 0, 0))
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        clip.mux(stream.encode())
    before = add_photos(issued, {"clip.mp4": (tmp_path / "clip.mp4").read_bytes()})
    assert {row.subject for row in before} == {"subject-b"}
    assert not leave(issued, "subject-c").replaced
    assert [file.name for file in leave(issued, "subject-a").replaced] == ["clip.mp4"]
    assert [row.sample_id for row in rows(issued).values()] == [row.sample_id for row in before]
    assert all(is_grey_at(frame, (1210, 500)) for frame in stored(issued)["clip.mp4"].values())
