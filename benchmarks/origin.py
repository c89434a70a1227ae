"""How far digital copies lie from captures: python -m benchmarks.origin DATASET [PHOTOS ...]

DATASET has at least five pages of cards, and each PHOTOS is a folder of captures of them.
"""

import io
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from benchmarks.workspace import SEED, TEST_DATA
from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.same_picture import face_chip
from pcdata.card.reading.digital_copy import SmallOriginal, card_traces, may_be_toned
from pcdata.card.reading.photo import Photo
from pcdata.imaging.decode import Frame, read_frame, read_image
from pcdata.imaging.geometry import grey
from pcdata.lab.pipeline.captures import _is_copy
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.simulation.photo import simulate_photo
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import load_rig
from pcdata.store.store import Store


def compressed(image, quality):
    PIL.Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(PIL.Image.open(file))


def report(name, rows):
    drift, grain, is_copy, seconds = np.array(rows).T
    print(
        f"{name}: {is_copy.sum():.0f} of {len(rows)} are copies; drift {drift.min():.1f} to "
        f"{drift.max():.1f}; grain up to {grain.max():.1f}; {seconds.mean() * 1e3:.1f} ms each",
        flush=True,
    )


def timed(check, *arguments):
    start = time.process_time()
    return check(*arguments), time.process_time() - start


def cards(catalogue, frames):
    for photo in map(Photo, frames):
        for reading in catalogue.reader.read_all(photo.warper, with_code=False):
            for card_id in reading.card_ids:
                face = photo.rectified(reading, reading.layout.portrait_mm, 400, cubic=True)
                artwork = read_image(catalogue.store.artwork_path(card_id))
                found = timed(_is_copy, catalogue, photo, reading, face, card_id)
                yield *card_traces(photo, reading, artwork), *found


def renders(pdf):
    yield read_frame(pdf)
    for page, dpi in enumerate((72, 96, 130, 200), 2):
        options = map(str, ["-r", dpi, "-f", page, "-l", page, pdf])
        ppm = subprocess.run(["pdftoppm", *options], capture_output=True, check=True).stdout
        pixels = np.array(PIL.Image.open(io.BytesIO(ppm)))
        yield from (
            Frame(None, p) for p in (pixels, compressed(pixels, 75), compressed(pixels, 40))
        )


def scans(store):
    for number, card_id in enumerate(store.cards.keys()[:10]):
        rig = load_rig(("flatbed-300", "flatbed-600")[number % 2])
        artwork = read_image(store.artwork_path(card_id))
        scan = simulate_photo(artwork, (85.6, 54), rig, (SEED, number)).pixels
        black, white = np.percentile(scan, [2, 80])
        levelled = ((scan - black) * 255 / (white - black)).clip(0, 255).astype(np.uint8)
        yield from (Frame(None, scan), Frame(None, levelled))


def portraits(pictures_of):
    for path in sorted(TEST_DATA.glob("print-capture/*originalfaces/*")):
        picture = read_image(next(path.iterdir()) if path.is_dir() else path)
        original = SmallOriginal.of(picture, portrait_landmarks(picture))
        for portrait in map(grey, pictures_of(path, picture)):
            seen = portrait, portrait_landmarks(portrait)
            yield *min(original.traces(*seen)), *timed(original.is_copied_by, *seen)


def toned_portraits(name, pictures_of):
    """The check's limits were chosen on the train subjects alone."""
    for part in ("train", "test"):
        asked = []
        for path in sorted(TEST_DATA.glob(f"print-capture/{part}originalfaces/*")):
            picture = read_image(next(path.iterdir()))
            points = portrait_landmarks(picture)
            original, chip = SmallOriginal.of(picture, points), face_chip(picture, points)
            whole = partial(grey, picture)
            for portrait in map(grey, pictures_of(path, picture)):
                if (found := portrait_landmarks(portrait)) is not None:
                    is_near = may_be_toned(face_chip(portrait, found), chip)
                    asked.append(is_near and original.is_toned_in(portrait, found, whole))
        print(f"{name}, {part} subjects: {sum(asked)} of {len(asked)} go to review", flush=True)


def edited(path, picture):
    values = picture / 255
    edits = 1.2 * values, 0.7 * values, 1.3 * values - 0.15, values**0.6, values * (1.08, 1, 0.85)
    for edit in edits:
        toned = (255 * edit).clip(0, 255).astype(np.uint8)
        yield from (toned, *saved_again(path, toned))


def scanned(path, picture):
    for rig in ("flatbed-300", "flatbed-600"):
        yield simulate_picture(picture, load_rig(rig), (SEED, *path.name.encode())).pixels


def saved_again(_, picture):
    height, width = picture.shape[:2]
    half = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    crop = picture[height // 10 : -height // 12, width // 9 : -width // 14]
    return compressed(picture, 50), compressed(half, 75), compressed(crop, 85)


def captured(path, _):
    folder = path.parent.with_name(path.parent.name.replace("original", "input")) / path.stem
    return map(read_image, sorted(folder.iterdir()))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    catalogue = Catalogue(store := Store(sys.argv[1]))
    report("The PDF and renders", [*cards(catalogue, renders(store.root / "print/sheets.pdf"))])
    report("Flatbed rigs, plain and clipped", [*cards(catalogue, scans(store))])
    for folder in map(Path, sys.argv[2:]):
        report(folder, [*cards(catalogue, map(read_frame, sorted(folder.iterdir())))])
    report("Originals saved again", [*portraits(saved_again)])
    report("Real captures", [*portraits(captured)])
    toned_portraits("Originals with edited tones", edited)
    toned_portraits("Real captures", captured)
    toned_portraits("Flatbed rigs", scanned)
