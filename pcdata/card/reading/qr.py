"""Reading a card's id from its rectified QR code."""

from collections.abc import Callable, Iterator
from functools import cache

import cv2
import numpy as np
import zxingcpp

from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Homography, Image
from pcdata.model.ids import is_card_id
from pcdata.model.terms import Rect
from pcdata.rectification.guide import flatten

_MODULES, _QUIET, _PX = 21, 2, 6
_ONLY_QR = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)


def read_card_id(photo: Warper, card_to_photo: Homography, qr_mm: Rect) -> str | None:
    x, y, side, _ = qr_mm
    margin, size = side * _QUIET / _MODULES, (_MODULES + 2 * _QUIET) * _PX
    place = x - margin, y - margin, side + 2 * margin, side + 2 * margin
    return next(
        filter(is_card_id, _texts(flatten(photo, card_to_photo, place, (size, size)))), None
    )


@cache
def zbar() -> Callable[[Image], list[str]] | None:
    """A second reader, where the system has libzbar."""
    try:
        from pyzbar import pyzbar
    except (ImportError, OSError):
        return None
    only_qr = [pyzbar.ZBarSymbol.QRCODE]
    return lambda image: [c.data.decode(errors="replace") for c in pyzbar.decode(image, only_qr)]


def _texts(patch: Image) -> Iterator[str]:
    yield from _zxing(patch)
    for strength in (0.0, 2.0, 5.0):
        yield from _zxing(_on_grid(patch, strength))
    if reader := zbar():
        yield from reader(patch)


def _zxing(image: Image) -> list[str]:
    codes = zxingcpp.read_barcodes(image, _ONLY_QR, try_downscale=False)
    return [code.text for code in codes]


def _on_grid(patch: Image, sharpening: float) -> Image:
    """The modules sampled where the homography puts them, which outlasts blur and shadow."""
    centres = cv2.blur(patch.astype(np.float32), (2, 2))[_PX // 2 :: _PX, _PX // 2 :: _PX]
    modules = centres[_QUIET:-_QUIET, _QUIET:-_QUIET]
    modules = modules + sharpening * (modules - cv2.GaussianBlur(modules, (3, 3), 0.6))
    is_light = modules > cv2.GaussianBlur(modules, (0, 0), 2.5)
    finder = np.pad(np.pad(np.pad(np.zeros((3, 3)), 1, constant_values=1), 1), 1, constant_values=1)
    is_light[:8, :8], is_light[:8, -8:] = finder[1:, 1:], finder[1:, :-1]
    is_light[-8:, :8] = finder[:-1, 1:]
    return np.kron(np.pad(is_light, 4, constant_values=True), np.full((3, 3), 255, np.uint8))
