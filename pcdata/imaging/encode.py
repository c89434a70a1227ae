"""Pixels to file content, with no EXIF and no profile.

A simulated picture is marked as one twice: by words in its header, where editors keep them, and by
a faint pattern in its pixels, which outlasts the loss of all metadata, another format, a new size,
a quarter turn and mirroring. Releases carry both marks, so never change them.
"""

import hashlib
import struct
from functools import cache

import cv2
import numpy as np
from isal import isal_zlib

from pcdata.imaging.formats import PRESENTATION_WORDS, WORDS
from pcdata.imaging.geometry import grey, halved, resized
from pcdata.model.arrays import Array, Image

CELLS = 96  # a side, stretched over the whole picture
# In standard deviations of an unmarked picture's score. Chance reaches the first once in 10⁹.
_FOUND, _WRITTEN = 6.5, 20
_MOST_STEPS = 6
_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="%s"/>'
    b"</rdf:RDF></x:xmpmeta>"
)
_PNG_HEADER_BYTES, _PNG_UP_FILTER = 33, 2


def png_bytes(image: Image, *, simulated: bool = False, presentation: str = "direct") -> bytes:
    """Encode RGB or grey pixels without loss. Only a simulated picture states a presentation."""
    if simulated:
        return _png_with_words(png_bytes(with_mark(image)), _words(presentation))
    return _encode(".png", image, [])


def crop_png_bytes(image: Image, *, simulated: bool = False) -> bytes:
    """Encode as `png_bytes` does in a quarter of the time, but to bytes that may vary by CPU."""
    rows = (with_mark(image) if simulated else image).reshape(len(image), -1)
    lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    lines[:, 0], lines[0, 1:] = _PNG_UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    header = struct.pack(">IIBB3x", *image.shape[1::-1], 8, 2 if image.ndim == 3 else 0)
    chunks = b"IHDR" + header, b"IDAT" + isal_zlib.compress(lines.data, 1), b"IEND"
    png = b"".join([b"\x89PNG\r\n\x1a\n", *map(_png_chunk, chunks)])
    return _png_with_words(png, WORDS) if simulated else png


def jpeg_bytes(
    image: Image, quality: int = 95, *, simulated: bool = False, presentation: str = "direct"
) -> bytes:
    """Encode RGB or grey pixels at a quality from 0 to 100."""
    if simulated:
        return _jpeg_with_words(jpeg_bytes(with_mark(image), quality), _words(presentation))
    return _encode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])


def _encode(suffix: str, image: Image, options: list[int]) -> bytes:
    ordered = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return bytes(cv2.imencode(suffix, ordered, options)[1])


def _words(presentation: str) -> bytes:
    return WORDS if presentation == "direct" else WORDS + PRESENTATION_WORDS + presentation.encode()


def _png_chunk(named: bytes) -> bytes:
    return (len(named) - 4).to_bytes(4) + named + isal_zlib.crc32(named).to_bytes(4)


def _png_with_words(png: bytes, words: bytes) -> bytes:
    chunks = b"tEXtComment\0" + words, b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + _XMP % words
    return b"".join([png[:_PNG_HEADER_BYTES], *map(_png_chunk, chunks), png[_PNG_HEADER_BYTES:]])


def _jpeg_with_words(jpeg: bytes, words: bytes) -> bytes:
    segments = {0xFFE1: b"http://ns.adobe.com/xap/1.0/\0" + _XMP % words, 0xFFFE: words}
    added = (struct.pack(">HH", marker, len(body) + 2) + body for marker, body in segments.items())
    after_jfif = 4 + int.from_bytes(jpeg[4:6])
    return b"".join([jpeg[:after_jfif], *added, jpeg[after_jfif:]])


def with_mark(image: Image) -> Image:
    """Make half the cells one level lighter, or more apart if the detail hides that."""
    cells = (_pattern() > 0).astype(np.uint8)
    up = cv2.resize(cells, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    up = cv2.merge([up] * 3) if image.ndim == 3 else up
    for step in range(_MOST_STEPS):
        if _mark_score(image) >= _WRITTEN:
            break
        image = cv2.subtract(image, 1 - up) if step % 2 else cv2.add(image, up)
    return image


def has_mark(image: Image) -> bool:
    return _mark_score(image) >= _FOUND


def _mark_score(image: Image) -> float:
    """How well the picture's finest cells follow the pattern, whichever way up it is."""
    image = grey(image)
    while min(image.shape) >= 5 * CELLS:
        image = halved(image)
    cells = resized(image.astype(np.float32), (CELLS, CELLS))
    # Differences along both axes remove shading and straight edges. Busy places then count less.
    bend = np.array([-0.5, 1, -0.5], np.float32)
    detail = cv2.sepFilter2D(cells, -1, bend, bend)
    votes = detail / (cv2.blur(detail * detail, (3, 3)) + 1)
    # The same filter again makes the score a sum over the pattern's independent signs.
    votes = cv2.sepFilter2D(votes, -1, bend, bend).ravel()
    return float((_turned_patterns() @ votes).max() / (np.linalg.norm(votes) + 1e-6))


@cache
def _pattern() -> Array:
    """Signs from a hash, which no library's version can change."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(WORDS).digest(CELLS**2 // 8), np.uint8))
    return bits.reshape(CELLS, CELLS).astype(np.float32) * 2 - 1


@cache
def _turned_patterns() -> Array:
    sides = _pattern(), _pattern().T
    return np.array([np.rot90(side, turns).ravel() for side in sides for turns in range(4)])
