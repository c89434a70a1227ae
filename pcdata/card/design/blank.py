"""A design made ready for printing: its blank artwork and its layout record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import zxingcpp

from pcdata.card.code.encode import carrier_count, data_symbols, encode, halftone
from pcdata.card.design import house_style
from pcdata.card.design.design import CODE_QUIET_MM, QR_QUIET_MM, Design
from pcdata.card.design.drawing import PAPER, draw_modules, draw_text, region
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.geometry import grey, size_at
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.layout import ARTWORK_PX_PER_MM, CELL_DOTS, CodeField, Layout
from pcdata.model.settings_file import read_settings
from pcdata.model.terms import Rect
from pcdata.rectification.locate import check_findable, mark_modules

_MAX_CODE_RATE = 0.7  # of message to cells; the rest is parity
_MAX_CELLS_A_SIDE = 200
_AROUND_MARK = 0.185  # bare paper, for the mark's side: a little over one module


@dataclass(frozen=True)
class Blank:
    layout: Layout
    artwork: Image


def load_design(layout: Path | Literal["passport"] | None) -> tuple[Design, Image]:
    """Load a layout file or one of pcdata's own designs, and its background."""
    if layout is None:
        return house_style.DESIGN, house_style.blank_card()
    if layout == "passport":
        return house_style.PASSPORT, house_style.blank_passport()
    design = read_settings(layout, Design)
    return design, _background(design, layout)


def make_blank(
    design: Design, background: Image, code_picture: Image | None, code_key: str, message_bytes: int
) -> Blank:
    """Draw all that the cards of a design share, and make its layout record."""
    artwork, code = background.copy(), None
    marks_mm = tuple(map(_on_pixels, design.marks_mm))
    for place in marks_mm:
        region(artwork, place, place[2] * _AROUND_MARK)[:] = PAPER
    for number, place in enumerate(marks_mm):
        draw_modules(artwork, place, mark_modules(number))
    region(artwork, design.qr_mm, QR_QUIET_MM)[:] = PAPER
    if design.code_mm:
        picture = house_style.code_picture() if code_picture is None else grey(code_picture)
        code = _code_field(design.code_mm, design.dot_mm, picture, code_key, message_bytes)
        region(artwork, code.rect_mm, CODE_QUIET_MM)[:] = PAPER
    region(artwork, _on_pixels(design.portrait_mm))[:] = 160
    half = size_at(design.size_mm, ARTWORK_PX_PER_MM / 2)
    layout = Layout(
        layout_id="",
        size_mm=design.size_mm,
        portrait_mm=_on_pixels(design.portrait_mm),
        qr_mm=_on_pixels(design.qr_mm),
        number_mm=design.number_mm,
        text_mm=design.text_mm,
        more_text_mm=tuple(design.fields_mm.values()),
        code=code,
        marks_mm=marks_mm,
        blank_png=png_bytes(cv2.resize(grey(artwork), half, interpolation=cv2.INTER_AREA)),
    )
    layout = layout.model_copy(update={"layout_id": digest(layout.model_dump_json())})
    check_findable(layout)
    return Blank(
        layout, house_style.in_four_tones(artwork) if design is house_style.DESIGN else artwork
    )


def _background(design: Design, layout_file: Path) -> Image:
    size = size_at(design.size_mm, ARTWORK_PX_PER_MM)
    if not design.background and design.marks_mm:
        return np.full((size[1], size[0], 3), PAPER, np.uint8)
    if not design.background:
        fix = "Name a picture of the card, or add 'marks_mm'"
        raise PcdataError(f"{layout_file}: 'background' is missing. {fix}.")
    picture = read_image(layout_file.parent / design.background)
    method = cv2.INTER_AREA if picture.shape[1] > size[0] else cv2.INTER_CUBIC
    return cv2.resize(picture, size, interpolation=method)


def _code_field(
    code_mm: Rect, dot_mm: float, picture: Image, key: str, message_bytes: int
) -> CodeField:
    cell_mm = CELL_DOTS * dot_mm
    columns, rows = (min(int(s / cell_mm + 1e-6), _MAX_CELLS_A_SIDE) for s in code_mm[2:])
    needed = data_symbols(message_bytes) / _MAX_CODE_RATE
    if min(columns, rows) < 8 or carrier_count(columns, rows) < needed:
        area_mm2 = needed / carrier_count(100, 100) * (100 * cell_mm) ** 2
        raise PcdataError(
            f"code_mm is too small for its message: with {dot_mm} mm dots it needs about "
            f"{area_mm2 * 1.08:.0f} mm², and 8 cells a side. Enlarge it or use a shorter template."
        )
    return CodeField(
        rect_mm=_on_pixels((*code_mm[:2], columns * cell_mm, rows * cell_mm)),
        tones=halftone(_padded_to(picture, columns / rows), columns, rows),
        key=key,
        message_bytes=message_bytes,
    )


def _padded_to(picture: Image, aspect: float) -> Image:
    """The picture whole and unstretched, its edges repeated to fill the shape."""
    height, width = picture.shape
    x, y = (
        max(0, round((height * aspect - width) / 2)),
        max(0, round((width / aspect - height) / 2)),
    )
    return cv2.copyMakeBorder(picture, y, y, x, x, cv2.BORDER_REPLICATE)


def _on_pixels(rect_mm: Rect) -> Rect:
    x, y, width, height = (round(v * ARTWORK_PX_PER_MM) / ARTWORK_PX_PER_MM for v in rect_mm)
    return x, y, width, height


def draw_card(
    blank: Blank, card_id: str, number: int, portrait: Image, message: bytes, texts: Sequence[str]
) -> Image:
    """Fill a blank with one card's portrait, its codes, and a text for each of `texts_mm`."""
    layout, artwork = blank.layout, blank.artwork.copy()
    region(artwork, layout.portrait_mm)[:] = portrait
    if layout.code:
        draw_modules(artwork, layout.code.rect_mm, encode(message, layout.code))
    draw_modules(artwork, layout.qr_mm, _qr_modules(card_id))
    draw_text(artwork, layout.number_mm, f"{number:03d}")
    for place, text in zip(layout.texts_mm, texts, strict=True):
        draw_text(artwork, place, text)
    return artwork


def _qr_modules(text: str) -> Image:
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode, ec_level="Q")
    return np.array(code.to_image(add_quiet_zones=False))
