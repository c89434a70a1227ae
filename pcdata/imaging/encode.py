"""Pixels to file content, with no EXIF and no profile. A simulated picture is marked as one."""

import cv2

from pcdata.imaging.origin_mark import with_mark
from pcdata.imaging.origin_words import jpeg_with_words, png_with_words
from pcdata.model.arrays import Image


def png_bytes(image: Image, *, simulated: bool = False) -> bytes:
    if simulated:
        return png_with_words(png_bytes(with_mark(image)))
    return _encode(".png", image, [])


def jpeg_bytes(image: Image, quality: int = 95, *, simulated: bool = False) -> bytes:
    if simulated:
        return jpeg_with_words(jpeg_bytes(with_mark(image), quality))
    return _encode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])


def _encode(suffix: str, image: Image, options: list[int]) -> bytes:
    ordered = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return bytes(cv2.imencode(suffix, ordered, options)[1])
