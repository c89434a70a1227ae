"""Measure the checks for twins and misfiled selfies, as docs/measurements.md reports them.

Usage: python scripts/measure_who_is_who.py ORIGINALS SELFIES, each with a folder for each person.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np

from pcdata.biometrics.landmarks import find_faces
from pcdata.biometrics.same_person import best_looks
from pcdata.biometrics.same_picture import face_chip, same_pictures
from pcdata.card.design.portrait import passport_crop
from pcdata.imaging.decode import read_image


def faces_in(folder):
    pictures = map(read_image, sorted(Path(folder).rglob("*.jpg")))
    return [(picture, find_faces(picture)[0]) for picture in pictures]


def copy_of(picture, landmarks, rng):
    """Cropped, shrunk to a face of 70 to 200 px, toned, perhaps mirrored, and saved as JPEG."""
    width = np.ptp(landmarks[:, 0])
    left, top = (landmarks.min(axis=0) - rng.uniform(0.1, 0.5, 2) * width).clip(0).astype(int)
    right, bottom = (landmarks.max(axis=0) + rng.uniform(0.1, 0.5, 2) * width).astype(int)
    scale = rng.uniform(70, 200) / width
    part = picture[top:bottom, left:right][:, :: rng.choice([1, -1])]
    small = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    toned = (255 * (small / 255) ** rng.uniform(0.8, 1.25)).astype(np.uint8)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))]
    copy = cv2.imdecode(cv2.imencode(".jpg", toned, quality)[1], cv2.IMREAD_COLOR)
    return copy, find_faces(copy)[0]


def main():
    originals, selfies = map(faces_in, sys.argv[1:3])
    rng, people = np.random.default_rng(1), len(originals)
    copies = [copy_of(*face, rng) for face in originals]
    chips = [face_chip(*face) for face in (*originals, *copies, *selfies)]
    pairs = set(map(frozenset, same_pictures(chips, list(range(len(chips))))))
    twins = {frozenset({at, at + people}) for at in range(people)}
    print(f"Twins: {len(pairs & twins)} of {people} found, {len(pairs - twins)} other pairs")

    many = [np.roll(chips[at % people], at // people, axis=0) for at in range(1500)]
    started = time.process_time()
    list(same_pictures(many, list(range(len(many)))))
    print(f"Comparing 1,500 pictures: {time.process_time() - started:.1f} s of CPU")

    looks = best_looks()
    crops = [passport_crop(*face, (448, 576)) for face in selfies]
    probes = np.array([looks.describe(crop.pixels, crop.landmarks) for crop in crops])
    gallery = np.array([looks.describe(*face) for face in originals])
    distances = np.linalg.norm(probes[:, None] - gallery, axis=2)  # a selfie, and whom it is under
    named = looks.is_nearer(distances.min(axis=1, keepdims=True), distances)
    named |= distances > looks.unlike
    right = np.eye(people, dtype=bool)
    print(
        f"Selfies ({looks.name}): {named[~right].sum()} of {(~right).sum()} misfilings named, "
        f"{named[right].sum()} of {people} false alarms"
    )


if __name__ == "__main__":
    main()
