"""pcdata's own designs: a card of ID-1 size, and a passport photo.

On the card, four marks frame the portrait and two stand at the far end, and the QR code lies in
the middle, so that four marks and a code remain when either end is hidden. On the passport photo
the QR code lies as far from the corners, and so from thumbs, as it can.
"""

import cv2
import numpy as np

from pcdata.card.design.design import Design
from pcdata.card.design.drawing import INK, PAPER, draw_text, region
from pcdata.imaging.geometry import size_at
from pcdata.model.arrays import Image
from pcdata.model.layout import ARTWORK_PX_PER_MM

_TINT, _LINE, _ACCENT = (232, 241, 248), (176, 202, 226), (176, 32, 48)

DESIGN = Design(
    size_mm=(85.6, 54.0),
    portrait_mm=(2.6, 9.0, 28.0, 36.0),
    code_mm=(33.2, 16.8, 50.4, 28.8),
    qr_mm=(33.2, 2.2, 12.6, 12.6),
    number_mm=(48.2, 5.0, 27.6, 10.6),
    text_mm=(33.2, 46.6, 42.8, 3.2),
    marks_mm=tuple((x, y, 5.4, 5.4) for x in (2.6, 25.2, 78.0) for y in (2.2, 46.4)),
)
PASSPORT = Design(
    size_mm=(39.0, 65.0),
    portrait_mm=(2.0, 7.0, 35.0, 45.0),
    qr_mm=(14.25, 53.3, 10.5, 10.5),
    number_mm=(2.0, 52.9, 11.0, 5.2),
    text_mm=(8.0, 2.0, 23.0, 3.2),
    # Smaller marks are lost to a shaking hand before the QR code is.
    marks_mm=tuple((x, y, 4.8, 4.8) for x in (2.0, 32.2) for y in (1.2, 59.0)),
)


def blank_card() -> Image:
    """Draw the card's background."""
    width, height = size_at(DESIGN.size_mm, ARTWORK_PX_PER_MM)
    card = np.full((height, width, 3), _TINT, np.uint8)
    _draw_guilloche(card)
    region(card, DESIGN.portrait_mm, 0.2)[:] = INK
    draw_text(card, (9.3, 2.6, 14.6, 4.6), "SPECIMEN", colour=_ACCENT, centred=True)
    draw_text(card, (9.9, 46.8, 13.4, 4.6), "pcdata", centred=True)
    draw_text(card, (48.4, 2.0, 27.6, 3.0), "RESEARCH CARD No.")
    draw_text(card, (33.2, 49.8, 42.8, 2.4), "SPECIMEN · NOT AN IDENTITY DOCUMENT", bold=False)
    return card


def in_four_tones(blank: Image) -> Image:
    """Round the wavy lines' soft edges, which no printer resolves, to save a third of the bytes.

    It is for a finished blank: a layout's id hashes the unrounded one, and must not change.
    """
    lines = np.full_like(blank, _TINT)
    _draw_guilloche(lines)
    tones = np.linspace(_TINT, _LINE, 4).round().astype(np.uint8)
    nearest = abs(np.arange(256)[:, None] - tones[:, 0]).argmin(axis=1)  # by the red channel
    is_line = (blank == lines).all(axis=2, keepdims=True)
    return np.where(is_line, tones[nearest][lines[..., 0]], blank)


def blank_passport() -> Image:
    """Draw the passport photo's border. A thin frame shows where a white picture ends."""
    width, height = size_at(PASSPORT.size_mm, ARTWORK_PX_PER_MM)
    photo = np.full((height, width, 3), PAPER, np.uint8)
    region(photo, PASSPORT.portrait_mm, 0.1)[:] = INK
    draw_text(photo, (26.0, 53.1, 11.0, 2.4), "SPECIMEN", colour=_ACCENT, centred=True)
    draw_text(photo, (26.0, 55.4, 11.0, 2.7), "pcdata", centred=True)
    return photo


def code_picture() -> Image:
    """Draw an eye, bold enough to read at 42 × 24 cells."""
    picture = np.full((480, 840), 182, np.uint8)
    x = np.linspace(-1, 1, 60)
    for reach, rise, tone in ((400, 222, 0), (385, 205, 73), (290, 140, 255)):
        lid = np.stack([420 + reach * x, 240 - rise * (1 - x**2)], axis=1)
        cv2.fillPoly(picture, [np.vstack([lid, (840, 480) - lid]).astype(np.int32)], tone)
    for centre, radius, tone in (((420, 240), 142, 73), ((420, 240), 78, 0), ((470, 200), 30, 255)):
        cv2.circle(picture, centre, radius, tone, -1)
    return picture


def _draw_guilloche(card: Image) -> None:
    height, width = card.shape[:2]
    x = np.linspace(0, width, 300)
    for line in range(-4, 48):
        for sign in (1, -1):
            wave = 46 * np.sin(x / 105 + sign * line * 0.32) + sign * 24 * np.sin(x / 260)
            points = np.stack([x, line * height / 44 + wave], axis=1)
            cv2.polylines(card, [(points * 16).astype(np.int32)], False, _LINE, 1, cv2.LINE_AA, 4)
