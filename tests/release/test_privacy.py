import av
import cv2
import numpy as np
import PIL.Image
import pytest

import pcdata
from pcdata.card.design.house_style import DESIGN
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import homography_between, outline_of
from pcdata.lab.curation.decisions import accept
from pcdata.lab.erasure.copies import BLANK
from pcdata.lab.ingestion.ingest import ingest
from pcdata.lab.release.export import export
from pcdata.lab.release.formats.registry import FORMATS
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def leaks(release, secrets):
    files = [path for path in release.rglob("*") if path.is_file()]
    assert files
    contents = {f: (str(f.relative_to(release)).encode() + f.read_bytes()).lower() for f in files}
    return [(s, f) for s in secrets for f in files if s.lower().encode() in contents[f]]


def is_blank(pixels):
    return np.percentile(abs(pixels.astype(int) - BLANK), 99.9) <= 3


def part_of(card, rect_mm):
    x, y, width, height = (round(mm * card.shape[1] / DESIGN.size_mm[0]) for mm in rect_mm)
    return card[y : y + height, x : x + width]


def card_in(frame, corners, size=(856, 540)):
    to_photo = homography_between(outline_of(np.empty(size[::-1])), corners)
    return cv2.warpPerspective(frame, to_photo, size, flags=cv2.WARP_INVERSE_MAP)


def printed(card):
    lamp = np.linspace(0.72, 0.82, 540)[:, None, None]
    return np.uint8(20 + lamp * cv2.resize(card, (856, 540), interpolation=3))


def test_nothing_planted_is_in_a_default_release(planted, tmp_path, rows_of):
    inputs = {word for word, _ in leaks(planted.root.parent, planted.secrets)}
    assert inputs == set(planted.secrets)
    done = export(planted.root, tmp_path / "v1")
    assert leaks(done.folder, planted.secrets) == []
    assert not list(done.folder.rglob("originals/*")) and "selfies" not in done.parts
    assert {row["camera_model"] for row in rows_of(done.folder)} == {"Pixel 7"}


@pytest.mark.parametrize("format", FORMATS)
def test_nor_in_any_format_with_originals_and_selfies(planted, released, format):
    release = released(format)
    assert leaks(release, [*planted.secrets, planted.private]) == []
    for path in [*release.rglob("*.jpg"), *release.rglob("*.png")]:
        with PIL.Image.open(path) as picture:
            assert not picture.getexif()


def test_a_forgery_needs_the_consent_of_both_people(planted, released, rows_of):
    store = Store(planted.root)
    forged = [card for card in store.cards.all().values() if card.kind == "swap"]
    assert any(planted.private in card.pictured for card in forged)
    assert any(planted.private == card.subject_id for card in forged)
    rows = [row for row in rows_of(released("imagefolder")) if row["kind"] == "swap"]
    allowed = {card.card_id for card in forged if planted.private not in card.people}
    assert {row["card_id"] for row in rows} == allowed


def test_text_and_code_are_masked_on_crops_and_frames(planted, released, rows_of):
    cards = [
        (r, read_image(r["card_file_name"]))
        for r in rows_of(released("imagefolder"))
        if r["role"] == "capture"
    ]
    cards += [
        (r, card_in(read_image(r["file_name"]), r["corners"])) for r in rows_of(released("coco"))
    ]
    assert {row["mirrored"] for row, _ in cards if row["masked"]} == {False, True}
    for row, card in cards:
        has_text = row["subject"] == planted.pseudonym["Amarante"]
        assert row["masked"] == has_text == is_blank(part_of(card, DESIGN.code_mm))
        assert is_blank(part_of(card, DESIGN.text_mm)) == has_text
        assert not is_blank(part_of(card, DESIGN.portrait_mm))


def test_a_whole_frame_shows_nothing_but_its_card(released, rows_of):
    for row in rows_of(released("coco")):
        frame = read_image(row["file_name"])
        card = cv2.fillPoly(np.zeros(frame.shape[:2], np.uint8), [np.int32(row["corners"])], 1)
        outside = cv2.dilate(card, np.ones((33, 33))) == 0  # JPEG's blocks ring at the edge
        mark = 6 * (row["origin"] == "simulated")  # it is faint, and all over the picture
        assert abs(frame[outside].astype(int) - BLANK).max() <= mark


@pytest.mark.parametrize("name", ["pile.jpg", "pile.mp4"])
def test_a_card_that_lies_on_another_is_blanked_from_it(
    issued, artwork, add_photos, edit_recipe, rows_of, tmp_path, name
):
    under, over = (printed(artwork(issued, n)) for n in (1, 2))
    photo = np.full((1080, 1920, 3), 90, np.uint8)
    photo[200:740, 200:1056], photo[260:800, 740:1596] = under, over
    (tmp_path / "pile.jpg").write_bytes(jpeg_bytes(photo))
    with av.open(tmp_path / "pile.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 8, {"preset": "ultrafast"}, width=1920, height=1080)
        clip.mux([*stream.encode(av.VideoFrame.from_ndarray(photo)), *stream.encode()])
    samples = add_photos(issued, {name: (tmp_path / name).read_bytes()})
    assert sorted((s.card_number, s.status) for s in samples) == [(1, "accepted"), (2, "accepted")]
    ids = {sample.card_number: sample.sample_id for sample in samples}
    for format in ("imagefolder", "coco"):
        rows = rows_of(export(issued, tmp_path / format, format=format, jobs=IN_PROCESS).folder)
        cards = {
            r["sample_id"]: card_in(read_image(r["file_name"]), r["corners"])
            if format == "coco"
            else read_image(r["card_file_name"])
            for r in rows
        }
        assert is_blank(part_of(cards[ids[1]], (55, 7, 29, 46)))
        assert not is_blank(part_of(cards[ids[2]], (4, 10, 20, 30)))


def test_labels_and_attributes_go_out_only_by_name(copy_of_planted, tmp_path, rows_of):
    done = export(copy_of_planted, tmp_path / "v1", reveal=["lighting", "hair", "rig"])
    row = next(row for row in rows_of(done.folder) if row["origin"] == "real")
    assert (row["lighting"], row["rig"]) == ("Szymanski lamp", "Thackeray.yaml")
    assert row["subject_hair"] == "<b>red|" and "subject_tutor" not in row
    assert done.withheld == ["device", "printer", "stock", "tutor"]
    datasheet = (done.folder / "README.md").read_text()
    assert "&lt;b&gt;red\\|" in datasheet and "<b>" not in datasheet
    with pytest.raises(pcdata.PcdataError, match="no label or attribute 'operator'"):
        export(copy_of_planted, tmp_path / "v2", reveal=["operator"])


def test_a_private_card_is_blanked_in_a_frame_that_was_not_chosen_for_it(
    issued, artwork, add_photos, edit_recipe, rows_of, tmp_path
):
    (tmp_path / "subjects.csv").write_text("subject,publish\nsubject-a,yes\nsubject-b,no\n")
    edit_recipe(issued, frames_per_card=1, subjects=str(tmp_path / "subjects.csv"))
    under, over = (printed(artwork(issued, n)) for n in (1, 2))
    alone, pile = np.full((2, 1080, 1920, 3), 90, np.uint8)
    alone[260:800, 740:1596], pile[200:740, 200:1056] = over, under
    pile[260:800, 740:1596] = cv2.GaussianBlur(over, (0, 0), 1.5)
    with av.open(tmp_path / "pile.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 1, {"preset": "ultrafast"}, width=1920, height=1080)
        for picture in (av.VideoFrame.from_ndarray(alone), av.VideoFrame.from_ndarray(pile), None):
            clip.mux(stream.encode(picture))
    samples = add_photos(issued, {"pile.mp4": (tmp_path / "pile.mp4").read_bytes()})
    assert [(sample.frame, sample.card_number) for sample in samples] == [(0, 2), (1, 1)]
    (row,) = rows_of(export(issued, tmp_path / "v1").folder)
    assert is_blank(part_of(read_image(row["card_file_name"]), (55, 7, 29, 46)))


def test_a_face_laid_on_an_accepted_card_is_in_no_picture_of_any_format(
    issued, faces, artwork, add_photos, rows_of, tmp_path
):
    card, other = (printed(artwork(issued, n)) for n in (1, 2))
    card[90:450, 26:306] = other[90:450, 26:306]
    photo = np.full((1080, 1920, 3), 90, np.uint8)
    photo[200:740, 200:1056] = card
    (sample,) = add_photos(issued, {"loose.jpg": jpeg_bytes(photo)})
    assert sample.status == "review"
    accept(issued, sample.sample_id)
    (tmp_path / "selfies/subject-a").mkdir(parents=True)
    selfie = jpeg_bytes(read_image(faces / "subject-a.jpg")[:, ::-1])
    (tmp_path / "selfies/subject-a/me.jpg").write_bytes(selfie)
    ingest(issued, tmp_path / "selfies", selfies=True)
    face_mm = 9, 17, 15, 20
    for format in FORMATS:
        release = export(issued, tmp_path / format, format=format, jobs=IN_PROCESS).folder
        pictures = [p for p in release.rglob("*") if p.suffix in (".png", ".jpg")]
        pictures = [read_image(p) for p in pictures if not p.name.startswith("B0")]  # the selfie
        assert pictures
        for picture in pictures:
            height, width = picture.shape[:2]
            if height > width:
                assert is_blank(picture[height // 3 : -height // 3, width // 3 : -width // 3])
            else:
                seen = card_in(picture, sample.corners) if format == "coco" else picture
                assert is_blank(part_of(seen, face_mm))
                assert not is_blank(part_of(seen, (50, 20, 30, 20)))
    assert [row["covered"] for row in rows_of(tmp_path / "imagefolder")] == [True]


def test_an_uncovered_card_goes_out_as_it_is(planted, released, rows_of):
    samples = {sample.sample_id: sample for sample in pcdata.open(planted.root).samples()}
    rows = [row for row in rows_of(released("imagefolder")) if row["role"] == "capture"]
    assert rows and not any(row["covered"] for row in rows)
    for row in rows:
        sample = samples[row["sample_id"]]
        assert row["file_name"].read_bytes() == (planted.root / sample.face).read_bytes()
        is_copy = row["card_file_name"].read_bytes() == (planted.root / sample.card).read_bytes()
        assert is_copy != row["masked"]


def test_a_name_stays_masked_on_the_flap_of_a_creased_card(
    issued, artwork, add_photos, rows_of, tmp_path
):
    store = Store(issued)
    (record,) = (card for card in store.cards.all().values() if card.number == 1)
    store.cards.put(record.card_id, record.model_copy(update={"has_text": True}))
    x, y = np.meshgrid(np.arange(1920, dtype=np.float32), np.arange(1080, dtype=np.float32))
    lift = (x - 750).clip(0) * 0.2  # 4 mm at the end of the text
    photo = cv2.remap(
        printed(artwork(issued, 1)), x - 200, y - 200 - lift, 1, borderValue=(90,) * 3
    )
    add_photos(issued, {"creased.jpg": jpeg_bytes(photo)})
    (row,) = rows_of(export(issued, tmp_path / "v1", format="coco", jobs=IN_PROCESS).folder)
    left, top, width, height = np.multiply(DESIGN.text_mm, 10)
    across, down = x - 200 - left, y - 200 - lift - top
    text = (across > 0) & (across < width) & (down > 0) & (down < height)
    assert is_blank(read_image(row["file_name"])[text]) and not row["covered"]
