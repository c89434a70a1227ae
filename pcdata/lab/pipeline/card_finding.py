"""From a card that was read in a frame to its finding: label, measures and crops."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from pcdata.biometrics.landmarks import landmarks_near, portrait_landmarks
from pcdata.card.reading.card_reference import CardReference
from pcdata.card.reading.digital_copy import card_traces, may_be_copy
from pcdata.card.reading.photo import Photo
from pcdata.card.reading.quality import in_view, measure, pose_measures, small_portrait
from pcdata.card.reading.reader import MIN_SUPPORT, Bent, Reading
from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import (
    area,
    grey,
    homography_between,
    pixels_to_mm,
    project,
    rectangle,
)
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.lab.pipeline.crops import face_fields, save_card, save_face
from pcdata.model.arrays import Image, Points
from pcdata.model.events import Curation
from pcdata.model.layout import Layout
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import CardBend
from pcdata.model.sample import Finding
from pcdata.model.terms import Corners, Rect

_MOST_OUT_OF_VIEW = 0.02


def reading_at(layout: Layout, corners: Corners, bend: CardBend | None = None) -> Reading:
    flat = Reading(layout, homography_between(rectangle(*layout.rect_mm), corners))
    if bend is None:
        return flat
    to_photo = homography_between(rectangle(*layout.portrait_mm), bend.portrait_corners)
    return replace(flat, bent=Bent(bend.mm, lambda _: to_photo))


def rounded(corners: Points) -> Corners:
    a, b, c, d = ((x, y) for x, y in corners.round(3).tolist())
    return a, b, c, d


def card_finding(
    catalogue: Catalogue,
    photo: Photo,
    reading: Reading,
    sample_id: str,
    curation: Curation,
    output: OutputSettings,
    *,
    simulated: bool = False,
) -> Finding:
    outline = rounded(reading.corners)
    corners = curation.corners or outline
    card_id, problem = _name(catalogue, reading, curation)
    reference = catalogue.reference(card_id) if card_id else None
    layout = catalogue.reader.layouts[reference.layout_id] if reference else reading.layout
    bend = _bend(reading, layout.portrait_mm)
    placed = replace(reading_at(layout, corners, bend), support=reading.support)
    fields: dict[str, Any] = {
        "sample_id": sample_id,
        "frame": photo.frame.number,
        "source_size": photo.frame.size,
        "card_id": card_id,
        "problem": problem,
        "layout_id": layout.layout_id,
        "outline": outline,
        "corners": corners,
        "bend": bend,
        "card_to_photo": [[float(f"{v:.9g}") for v in row] for row in placed.card_to_photo],
        "mirrored": area(corners) < 0,
        "qr_read": reading.qr_id is not None,
        "graphic_code_read": bool(reading.code and reading.code.signed_by(catalogue.public_key)),
        "measures": pose_measures(placed),
    }
    if problem in ("withdrawn", "foreign-card"):  # somebody whom this dataset must not hold
        return Finding(**fields)
    if reference:
        fields["measures"] = measure(photo.warper, photo.frame.size, placed, reference.portrait)
        fields["problem"] = _doubt(photo, placed, reference, curation)
    else:
        said = [said for said in reading.card_ids if catalogue.reference(said)]
        looks = catalogue.likeliest(small_portrait(photo.warper, placed))
        fields["candidates"] = tuple(dict.fromkeys([*said, *looks]))
    card = photo.rectified(placed, layout.rect_mm, output.card_dpi, cubic=False)
    face = photo.rectified(placed, layout.portrait_mm, output.face_dpi, cubic=True)
    # What the print says counts too, so that a wrong relabel hides no copy.
    shown = {card_id, *reading.card_ids, *fields.get("candidates", ())[:2]}
    if not simulated and any(_is_copy(catalogue, photo, placed, face, key) for key in shown):
        fields["problem"] = "digital-copy"
    return Finding(
        **fields,
        card=save_card(catalogue.store, sample_id, card, simulated=simulated),
        face=save_face(catalogue.store, sample_id, face, simulated=simulated),
        **_described(card, face, layout, reference),
    )


def all_copies_if_one(of_frame: Iterable[Finding]) -> list[Finding]:
    """One digital copy shows what its frame is, also for cards too cut off to tell by."""
    findings = list(of_frame)
    if all(finding.problem != "digital-copy" for finding in findings):
        return findings
    return [f.model_copy(update={"problem": "digital-copy"}) if f.face else f for f in findings]


def _bend(reading: Reading, portrait_mm: Rect) -> CardBend | None:
    corners = rounded(project(reading.part_to_photo(portrait_mm), rectangle(*portrait_mm)))
    return CardBend(mm=reading.bend_mm, portrait_corners=corners) if reading.bent else None


def _name(
    catalogue: Catalogue, reading: Reading, curation: Curation
) -> tuple[str | None, str | None]:
    """The card's id, or why it has none."""
    said = reading.card_ids
    if catalogue.withdrawn.intersection([*said, curation.card_id]):
        return None, "withdrawn"
    if curation.card_id and catalogue.reference(curation.card_id):
        return curation.card_id, None
    if len(said) != 1:
        return None, "codes-disagree" if said else "codes-unreadable"
    return (said[0], None) if catalogue.reference(said[0]) else (None, "foreign-card")


def _doubt(
    photo: Photo, reading: Reading, reference: CardReference, curation: Curation
) -> str | None:
    if (~in_view(reading, photo.frame.size))[reference.portrait.face].mean() > _MOST_OUT_OF_VIEW:
        return "portrait-cut-off"
    return "poor-alignment" if reading.support < MIN_SUPPORT and not curation.corners else None


def _is_copy(
    catalogue: Catalogue, photo: Photo, reading: Reading, face: Image, card_id: str | None
) -> bool:
    """The artwork is decoded only for the few captures whose portrait has kept its grey."""
    if not card_id or not (reference := catalogue.reference(card_id)):
        return False
    printed = reference.portrait.pixels
    if not may_be_copy(cv2.resize(grey(face), printed.shape[::-1]), printed):
        return False
    artwork = read_image(catalogue.store.artwork_path(card_id))
    return card_traces(photo, reading, artwork).are_absent()


def _described(
    card: Image, face: Image, layout: Layout, reference: CardReference | None
) -> dict[str, Any]:
    if reference:
        to_face = np.linalg.inv(pixels_to_mm(layout.portrait_mm, face.shape[1::-1]))
        landmarks: Points | None = landmarks_near(face, project(to_face, reference.landmarks_mm))
    else:
        landmarks = portrait_landmarks(face)
    return {
        "colours": cv2.resize(card[::8, ::8], (3, 2), interpolation=cv2.INTER_AREA)
        .ravel()
        .tolist(),
        **face_fields(face, landmarks),
    }
