"""Knowing a file that pcdata simulated, when it comes back."""

import re
from contextlib import suppress
from pathlib import Path
from typing import get_args

from pcdata.imaging.formats import PRESENTATION_WORDS, WORDS, decoding, format_of, open_picture
from pcdata.model.errors import UnreadableFile
from pcdata.model.events import Presentation
from pcdata.model.records import Camera

_HEADER_BYTES = 1 << 18
_MIN_PIXELS = 1_000  # fewer cannot hold the pattern
_MAX_PIXELS = 25_000_000  # `simulate` writes none larger
# Files without a mark, as the first release named them: by `simulate`, `build` and `export`.
_UNMARKED_NAME = re.compile(
    r".+-simulated-.+-\d+-\d{4,}\.png"
    r"|simulated-.+-\d+-\d{5,}-\d{3,}\.jpg"
    r"|simulated-(forged-)?[0-9a-f]{16}\.(png|jpg)"
)


def is_simulated(path: Path, name: str, camera: Camera) -> bool:
    """Whether the file carries either mark. Pixels are decoded only if it names no camera."""
    if WORDS in _header(path):
        return True
    if camera.model:
        return False
    return bool(_UNMARKED_NAME.fullmatch(name)) or _has_marked_pixels(path)


def simulated_presentation(path: Path) -> str | None:
    """Read which kind of recapture a simulated file says that it is, if any."""
    said = _header(path).partition(WORDS + PRESENTATION_WORDS)[2]
    return next((kind for kind in get_args(Presentation) if said.startswith(kind.encode())), None)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _has_marked_pixels(path: Path) -> bool:
    format = format_of(path)
    if format not in ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF", "JPEG2000", "PPM"):
        return False
    with suppress(UnreadableFile), decoding(path):  # the build says what is wrong with it
        with open_picture(path, format) as picture:
            pixels = picture.width * picture.height
        if _MIN_PIXELS <= pixels <= _MAX_PIXELS:
            from pcdata.imaging.decode import read_grey  # a camera's photos need no OpenCV
            from pcdata.imaging.encode import CELLS, has_mark

            return has_mark(read_grey(path, 5 * CELLS // 2))
    return False
