"""Rows of captioned pictures on one sheet."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from pcdata.card.design.drawing import INK, PAPER, font
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError
from pcdata.store.files import write_atomic

Tile = tuple[str, Image]

_GAP, _LINE = 6, 20


def draw_sheet(rows: Sequence[Sequence[Tile]], height_px: int) -> Image:
    """Each picture is scaled to `height_px`, under its caption."""
    box = 4 * height_px, height_px
    fitted = [[ImageOps.contain(Pillow.fromarray(tile), box) for _, tile in row] for row in rows]
    width = max(sum(picture.width + _GAP for picture in row) for row in fitted) + _GAP
    step = height_px + _LINE + _GAP
    sheet = Pillow.new("RGB", (width, len(rows) * step + _GAP), PAPER)
    for number, (row, pictures) in enumerate(zip(rows, fitted, strict=True)):
        x, y = _GAP, _GAP + number * step
        for (caption, _), picture in zip(row, pictures, strict=True):
            ImageDraw.Draw(sheet).text((x, y + 1), caption, INK, font(13))
            sheet.paste(picture, (x, y + _LINE))
            x += picture.width + _GAP
    return np.asarray(sheet)


def save_sheet(path: Path, sheet: Image) -> None:
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise PcdataError(f"A sheet is a picture. Give {path.name} the ending .jpg or .png.")
    encode = png_bytes if path.suffix.lower() == ".png" else partial(jpeg_bytes, quality=92)
    write_atomic(path, encode(sheet, simulated=True), durable=False)
