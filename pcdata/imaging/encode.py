"""Pixels to file content. Nothing but the pixels is written: no EXIF, no profile."""

import cv2

from pcdata.model.arrays import Image


def png_bytes(image: Image) -> bytes:
    return _encode(".png", image, [])


def jpeg_bytes(image: Image, quality: int = 95) -> bytes:
    return _encode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])


def _encode(suffix: str, image: Image, options: list[int]) -> bytes:
    ordered = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return bytes(cv2.imencode(suffix, ordered, options)[1])
