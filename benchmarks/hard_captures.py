"""Bent cards, and dark faces in dim light: 3 MP photos by the test data's printer and phone."""

import importlib
import json
import sys
from collections import defaultdict

import cv2
import numpy as np
from scipy.interpolate import griddata

import pcdata
from benchmarks.workspace import SEED, TOOLS, kept, london, scratch
from pcdata.card.reading.photo import reading_at
from pcdata.card.reading.portrait_check import compare
from pcdata.imaging.geometry import grey
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.store.store import Store

FRAME = (2016, 1512)
FOCAL_PX = 0.8 * FRAME[0]
SAGS_MM = (0, 1, 2, 4, 6)
CONDITIONS = ("plain", "dim", "defocus", "motion")

sys.path.append(str(TOOLS))
phone = importlib.import_module("photograph")


def printed_cards():
    cards = json.loads((london() / "print/cards.json").read_text())["cards"]
    return str(london() / "print/sheets.pdf"), cards


def mesh(x, y, width, height, count):
    across, down = np.linspace(x, x + width, count), np.linspace(y, y + height, count)
    return np.dstack(np.meshgrid(across, down)).reshape(-1, 2)


def curled_view(size_mm, sag_mm, rng):
    """From millimetres on a card that is part of a cylinder to the photo; and the scale."""
    axis, lean, spin = rng.normal(0, 0.4), rng.uniform(0, 2 * np.pi), rng.uniform(-0.4, 0.4)
    along, across = np.array([[np.cos(axis), np.sin(axis)], [-np.sin(axis), np.cos(axis)]])
    tilt = np.radians(rng.uniform(5, 35)) * np.array([np.cos(lean), np.sin(lean), 0])
    turn = cv2.Rodrigues(tilt)[0] @ cv2.Rodrigues(np.array([0, 0, spin]))[0]
    px_per_mm = rng.uniform(0.4, 0.6) * FRAME[0] / size_mm[0]
    radius = rng.choice([-1, 1]) * size_mm[0] ** 2 / 8 / (sag_mm or 1e-6)

    def to_photo(points_mm):
        centred = points_mm - np.divide(size_mm, 2)
        angle = centred @ along / radius
        flat = np.outer(radius * np.sin(angle), along) + np.outer(centred @ across, across)
        seen = np.c_[flat, radius * (1 - np.cos(angle))] @ turn.T + (0, 0, FOCAL_PX / px_per_mm)
        return FOCAL_PX * seen[:, :2] / seen[:, 2:] + np.divide(FRAME, 2)

    return to_photo, px_per_mm


def shoot_bent(folder):
    (pdf, cards), rng, truth = printed_cards(), np.random.default_rng(SEED), {}
    (folder / "photos").mkdir(parents=True)
    pixels = np.dstack(np.meshgrid(*(np.arange(0.5, side, 2) for side in FRAME)))
    for n in range(100):
        card, sag_mm = cards[rng.integers(len(cards))], SAGS_MM[n % len(SAGS_MM)]
        width, height = card["rect_mm"][2:]
        to_photo, px_per_mm = curled_view((width, height), sag_mm, rng)
        known = mesh(-2, -2, width + 4, height + 4, 60)
        to_mm = griddata(to_photo(known), known, pixels, fill_value=-50)
        dots = cv2.resize(np.float32(to_mm * phone.DOTS_PER_MM - 0.5), FRAME)
        paper = np.float32(phone.laser_print(phone.cut_out(pdf, card), rng, False))
        paper = phone.blur(paper, 0.45 * phone.DOTS_PER_MM / px_per_mm)
        scene = np.float32(phone.desk(FRAME, [], rng))
        cv2.remap(paper, dots, None, cv2.INTER_LINEAR, scene, cv2.BORDER_TRANSPARENT)
        photo = phone.expose(scene, CONDITIONS[n % len(CONDITIONS)], px_per_mm, (0, 0), rng)
        phone.save(photo, folder / f"photos/{n}.jpg", rng)
        portrait = to_photo(mesh(*card["portrait_mm"], 5)).tolist()
        truth[f"{n}.jpg"] = {"sag_mm": sag_mm, "card_id": card["card_id"], "portrait": portrait}
    (folder / "truth.json").write_text(json.dumps(truth))


def shoot_dim(folder):
    """The six darkest faces four times each, and the 24 lightest once."""
    (pdf, cards), rng = printed_cards(), np.random.default_rng(SEED)
    portraits = {c["card_id"]: Catalogue(Store(london())).reference(c["card_id"]) for c in cards}
    cards.sort(key=lambda c: (p := portraits[c["card_id"]].portrait).pixels[p.face].mean())
    (folder / "photos").mkdir(parents=True)
    for n, card in enumerate(4 * cards[:6] + cards[-24:]):
        photo, _ = phone.photograph(pdf, [card], "dim", FRAME, [], rng)
        phone.save(photo, folder / f"photos/{'darkest' if n < 24 else 'lightest'}-{n}.jpg", rng)


def built(shoot):
    lab = scratch(copy_of=london())
    pcdata.ingest(lab, shoot / "photos")
    pcdata.build(lab)
    return pcdata.open(lab), Catalogue(Store(lab))


def bent_cards():
    shoot = kept("bent", shoot_bent)
    truth, (dataset, catalogue) = json.loads((shoot / "truth.json").read_text()), built(shoot)
    errors, wrong = defaultdict(list), 0
    for sample in dataset.samples(status="accepted"):
        true, layout = truth[sample.source], catalogue.reader.layouts[sample.layout_id]
        card = reading_at(layout, sample.corners, sample.bend)
        found = card.to_photo(mesh(*layout.portrait_mm, 5))
        misses = np.linalg.norm(found - true["portrait"], axis=1) / sample.measures.px_per_mm
        errors[true["sag_mm"]].append(misses.mean())
        wrong += sample.card_id != true["card_id"]
    for sag_mm, each in sorted(errors.items()):
        spread = np.percentile(each, [50, 100]).round(3)
        print(f"sag {sag_mm} mm: {len(each)} of 20 accepted; median and most error {spread} mm")
    print(wrong, "wrong")


def dim_light():
    dataset, catalogue = built(kept("dim", shoot_dim))
    samples, others = [sample for sample in dataset.samples() if sample.card_id], []
    for group in ("darkest", "lightest"):
        own = [sample for sample in samples if sample.source.startswith(group)]
        accepted = sum(sample.status == "accepted" for sample in own)
        least = min(sample.measures.likeness for sample in own)
        print(f"dim, {group} faces: {accepted} of 24 accepted; least likeness {least}")
    for sample in samples:
        face = grey(dataset.face(sample))
        for card_id in set(catalogue.likeliest(face)) - {sample.card_id}:
            printed = catalogue.reference(card_id).portrait
            seen = cv2.resize(face, printed.pixels.shape[::-1], interpolation=cv2.INTER_AREA)
            others.append(compare(seen, printed, np.ones(seen.shape, bool)).likeness)
    print("most likeness to one of the most similar other faces:", max(others))


if __name__ == "__main__":
    bent_cards()
    dim_light()
