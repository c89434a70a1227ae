from contextlib import closing

import cv2
import numpy as np
import pypdfium2 as pdfium
import pytest

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.model.errors import PcdataError
from pcdata.simulation.photo import simulate_photo
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import load_rig
from pcdata.workers import IN_PROCESS


def screenshot(root, dpi):
    """The top of the first page in a viewer's window, whose foot hides most of two portraits."""
    with closing(pdfium.PdfDocument(root / "print/sheets.pdf")) as document:
        page = np.array(document[0].render(scale=dpi / 72).to_pil().convert("RGB"))
    shown = page[: round(dpi * 4.1)]
    return cv2.copyMakeBorder(shown, 90, 120, 200, 40, cv2.BORDER_CONSTANT, value=(50, 54, 57))


def test_the_artwork_is_no_capture_in_any_form(issued, artwork, add_photos):
    files = {
        "card.png": png_bytes(artwork(issued, 9)),
        "grey.jpg": jpeg_bytes(cv2.cvtColor(artwork(issued, 10), cv2.COLOR_RGB2GRAY), 70),
        "small.jpg": jpeg_bytes(screenshot(issued, 96), 75),
        "large.png": png_bytes(screenshot(issued, 170)),
        "darker.jpg": jpeg_bytes(cv2.convertScaleAbs(screenshot(issued, 130), alpha=0.8), 80),
        "toned.png": png_bytes(np.uint8(255 * (artwork(issued, 8) / 255) ** 0.6)),
    }
    rows = add_photos(issued, files)
    assert {row.source for row in rows} == set(files)
    assert {(row.status, row.reason) for row in rows} == {("rejected", "digital-copy")}


def test_no_curator_can_accept_the_print_pdf(issued, add_photos):
    rows = add_photos(issued, {"scan.pdf": (issued / "print/sheets.pdf").read_bytes()})
    assert [row.reason for row in rows] == ["digital-copy"] * 10
    sample_id = rows[0].sample_id
    for rejected_first in (False, True):
        if rejected_first:
            pcdata.reject(issued, [sample_id], "looks odd")
        with pytest.raises(PcdataError, match="digital copy"):
            pcdata.accept(issued, [sample_id])
        with pytest.raises(PcdataError, match="digital copy"):
            pcdata.relabel(issued, [sample_id], "2")


def test_flatbed_scans_pass_even_with_paper_clipped_to_white(issued, artwork, add_photos):
    files = {}
    for rig in ("flatbed-300", "flatbed-600"):
        scan = simulate_photo(artwork(issued, 1), (85.6, 54), load_rig(rig), (0,)).pixels
        black, white = np.percentile(scan, [2, 80])
        levelled = ((scan - black) * 255 / (white - black)).clip(0, 255).astype(np.uint8)
        files |= {f"{rig}.jpg": jpeg_bytes(scan), f"{rig}-clipped.png": png_bytes(levelled)}
    rows = add_photos(issued, files)
    assert [(row.origin, row.status) for row in rows] == [("real", "accepted")] * 4


def imported(tmp_path, files):
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    result = pcdata.import_portraits(tmp_path / "lab", tmp_path / "in", jobs=IN_PROCESS)
    return result, {row.source: row for row in pcdata.open(tmp_path / "lab").samples()}


def test_an_imported_original_is_no_capture_when_saved_again_or_toned(faces, tmp_path):
    original = read_image(faces / "subject-a.jpg")
    height, width = original.shape[:2]
    cropped = original[height // 12 :, width // 10 :]
    copies = {
        "same.png": png_bytes(original),
        "smaller.jpg": jpeg_bytes(cv2.resize(original, None, fx=0.6, fy=0.6), 75),
        "cropped.jpg": jpeg_bytes(cropped, 85),
    }
    toned = {
        "duller.jpg": jpeg_bytes(cv2.convertScaleAbs(original, alpha=0.85, beta=20)),
        "lighter.jpg": jpeg_bytes(np.uint8(255 * (cropped / 255) ** 0.6), 75),
    }
    printed = jpeg_bytes(simulate_picture(original, load_rig("aberdeen-phone"), 1).pixels)
    soft = cv2.convertScaleAbs(cv2.GaussianBlur(original, (0, 0), 2.5), alpha=0.8)
    captures = copies | toned | {"printed.jpg": printed, "square scan.jpg": jpeg_bytes(soft)}
    files = {f"captures/a/{name}": content for name, content in captures.items()}
    files["originals/a/a.jpg"] = (faces / "subject-a.jpg").read_bytes()
    result, rows = imported(tmp_path, files)
    assert {name: (row.status, row.reason) for name, row in rows.items()} == {
        **dict.fromkeys(copies, ("rejected", "digital-copy")),
        **dict.fromkeys(toned, ("review", "may-be-copy")),
        **dict.fromkeys(["printed.jpg", "square scan.jpg"], ("accepted", None)),
    }
    assert sorted(result.may_be_copies) == sorted(toned)
    assert rows["printed.jpg"].origin == "imported"  # and so was checked


def test_naming_a_toned_copy_does_not_accept_it(faces, tmp_path):
    files = {f"originals/{n}/{n}.jpg": (faces / f"subject-{n}.jpg").read_bytes() for n in "ab"}
    toned = cv2.convertScaleAbs(read_image(faces / "subject-b.jpg"), alpha=0.7)
    (row,) = imported(tmp_path, files | {"captures/a/dark.jpg": jpeg_bytes(toned)})[1].values()
    assert row.reason == "misfiled"
    (named,) = pcdata.relabel(tmp_path / "lab", row.sample_id, "b").samples
    assert (named.subject, named.status, named.reason) == ("b", "review", "may-be-copy")
    (scan,) = pcdata.accept(tmp_path / "lab", row.sample_id).samples
    assert (scan.subject, scan.status) == ("b", "accepted")
