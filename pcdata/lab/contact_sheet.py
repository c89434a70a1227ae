"""A picture of a few samples: photo, rectified card, portrait and original."""

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from pcdata.card.design.drawing import INK, PAPER, font
from pcdata.imaging.decode import read_image, read_preview
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import project, scaling
from pcdata.model.arrays import Image
from pcdata.model.sample import Sample
from pcdata.store.store import Store

_ROWS, _COLUMNS = 5, 2
_WIDTHS = {"photo": 284, "card": 254, "face": 124, "original": 128}
_HEIGHT, _GAP, _LINE = 160, 8, 26
_STRIP = sum(_WIDTHS.values()) + _GAP * (len(_WIDTHS) + 2)


def contact_sheet(store: Store) -> bytes:
    first_of_each = {sample.card_id: sample for sample in store.index.samples() if sample.card}
    size = _COLUMNS * _STRIP + _GAP, _ROWS * (_HEIGHT + _LINE + _GAP) + _LINE + _GAP
    sheet = Pillow.new("RGB", size, PAPER)
    pen = ImageDraw.Draw(sheet)
    for at, sample in enumerate(list(first_of_each.values())[: _ROWS * _COLUMNS]):
        row, column = divmod(at, _COLUMNS)
        x, y = column * _STRIP + 2 * _GAP, row * (_HEIGHT + _LINE + _GAP) + _LINE + _GAP
        words = [f"card {sample.card_number}", sample.subject, sample.split, sample.origin]
        caption = " · ".join(filter(None, [*words, sample.status, sample.reason]))
        pen.text((x, y + _HEIGHT + 4), caption, INK, font(14))
        for (title, width), picture in zip(_WIDTHS.items(), _pictures(store, sample), strict=False):
            sheet.paste(
                ImageOps.pad(Pillow.fromarray(picture), (width, _HEIGHT), color=PAPER), (x, y)
            )
            if row == 0:
                pen.text((x, _GAP + 2), title, INK, font(16, bold=True))
            x += width + _GAP
    simulated = any(sample.origin == "simulated" for sample in first_of_each.values())
    return jpeg_bytes(np.asarray(sheet), 88, simulated=simulated)


def _pictures(store: Store, sample: Sample) -> list[Image]:
    assert sample.card and sample.face and sample.corners and sample.source_size
    photo = read_preview(store.source_path(store.sources[sample.source_sha256]), 640, sample.frame)
    outline = project(scaling(photo.shape[1] / sample.source_size[0]), sample.corners)
    cv2.polylines(photo, [outline.round().astype(np.int32)], True, (0, 230, 90), 3, cv2.LINE_AA)
    paths = [store.root / sample.card, store.root / sample.face]
    if sample.original_id:
        paths.append(store.original_path(store.originals[sample.original_id]))
    return [photo, *map(read_image, paths)]
