"""Drawing on artwork in millimetres."""

import unicodedata
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from pcdata.model.arrays import Image
from pcdata.model.layout import ARTWORK_PX_PER_MM
from pcdata.model.terms import Rect

Colour = tuple[int, int, int]
INK: Colour = (16, 38, 74)
PAPER: Colour = (255, 255, 255)
# Scripts that read rightly with their letters set side by side, from left to right.
_PLAIN_SCRIPTS = ("LATIN", "GREEK", "CYRILLIC", "ARMENIAN", "GEORGIAN", "MODIFIER", "COMBINING")


def region(artwork: Image, rect_mm: Rect, margin_mm: float = 0) -> Image:
    """A view of part of the artwork."""
    x, y, width, height = (round(value * ARTWORK_PX_PER_MM) for value in rect_mm)
    margin = round(margin_mm * ARTWORK_PX_PER_MM)
    return artwork[
        max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin
    ]


def draw_modules(artwork: Image, rect_mm: Rect, modules: Image) -> None:
    """Fill a place with a black and white grid, such as a code or a mark."""
    place = region(artwork, rect_mm)
    grid = cv2.resize(modules, place.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    place[:] = cv2.cvtColor(grid, cv2.COLOR_GRAY2RGB)


def draw_text(
    artwork: Image,
    rect_mm: Rect,
    text: str,
    *,
    colour: Colour = INK,
    bold: bool = True,
    centred: bool = False,
) -> None:
    """One line, as large as fits the place."""
    place = region(artwork, rect_mm)
    height, width = place.shape[:2]
    size = int(height * 0.84)
    size = max(4, min(size, int(size * width / max(1, font(size, bold).getlength(text)))))
    canvas = Pillow.fromarray(place)
    start, anchor = (width / 2, "mm") if centred else (0, "lm")
    ImageDraw.Draw(canvas).text((start, height / 2), text, colour, font(size, bold), anchor)
    place[:] = np.asarray(canvas)


def unprintable(text: str) -> str:
    """Find the characters that `draw_text` would show as boxes, unjoined or in the wrong order."""
    return "".join(letter for letter in dict.fromkeys(text) if not _is_printable(letter))


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Load DejaVu Sans, which comes with Matplotlib."""
    return ImageFont.truetype(_font_path(bold), size, layout_engine=ImageFont.Layout.BASIC)


def _is_printable(letter: str) -> bool:
    is_written = unicodedata.category(letter)[0] in "LM" and ord(letter) > 0xFF
    return (
        ord(letter) in _glyphs()
        and unicodedata.bidirectional(letter) not in ("R", "AL")
        and (not is_written or unicodedata.name(letter).startswith(_PLAIN_SCRIPTS))
    )


@cache
def _glyphs() -> frozenset[int]:
    from fontTools.ttLib import TTFont

    with TTFont(_font_path(bold=True)) as file:
        return frozenset(file.getBestCmap())


def _font_path(bold: bool) -> Path:
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(spec.origin).parent / "mpl-data/fonts/ttf" / name
