"""The frames of any source, one at a time: a still, the pages of a scan, or a video."""

import zipfile
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pcdata.imaging import stills, video
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.formats import FRAMES_SUFFIX, VIDEO_FORMATS, decoding, is_video, known_format
from pcdata.imaging.frame import Frame
from pcdata.imaging.headers import open_picture
from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile

__all__ = [
    "FRAMES_SUFFIX", "Frame", "is_video", "read_frame", "read_frames", "read_preview", "sweep",
    "write_frames",
]  # fmt: skip

_STILL = "still"


def read_frames(path: Path, wanted: Collection[int] | None = None) -> Generator[Frame, None, None]:
    """The frames in order, or only those with the wanted numbers. A single still always comes.

    Raises UnreadableFile, perhaps after some frames.
    """
    format = known_format(path)
    with decoding():
        if format in VIDEO_FORMATS:
            yield from video.read_video(path, format, wanted)
        elif format == "PDF":
            from pcdata.imaging.pdf_pages import read_pages

            yield from read_pages(path, wanted)
        elif format == "TIFF":
            yield from stills.read_tiff(path, wanted)
        elif format == "FRAMES":
            yield from _read_written(path, wanted)
        else:
            yield stills.read_still(path, format)


def read_frame(path: Path, number: int | None = None) -> Frame:
    """The frame with this number, or else the first."""
    with closing(read_frames(path, None if number is None else [number])) as frames:
        for frame in frames:
            return frame
    raise UnreadableFile(f"The file has no frame or page {number or 1}.")


def sweep(path: Path, per_second: float) -> Iterator[Frame]:
    """The sharpest frame of each slice of a video's time."""
    format = known_format(path)
    with decoding():
        yield from video.sweep_video(path, format, per_second)


def read_preview(path: Path, longest: int, frame: int | None = None) -> Image:
    """Upright sRGB pixels with no side longer than `longest`."""
    with decoding():
        is_jpeg = known_format(path) == "JPEG"
        decoded = stills.read_jpeg(path, longest) if is_jpeg else read_frame(path, frame)
    return decoded.preview(longest)


def write_frames(path: Path, frames: Iterable[Frame]) -> None:
    """Save sRGB frames without loss. Name the file with FRAMES_SUFFIX to read it again."""
    with zipfile.ZipFile(path, "w") as archive:
        for frame in frames:
            name = _STILL if frame.number is None else f"{frame.number:08d}"
            member = zipfile.ZipInfo(f"{name}-{frame.orientation}.png")
            archive.writestr(member, png_bytes(frame.pixels))


def _read_written(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            stem, orientation = name.removesuffix(".png").split("-")
            number = None if stem == _STILL else int(stem)
            if number is None or wanted is None or number in wanted:
                with archive.open(name) as file:
                    frame = stills.from_pillow(open_picture(file, "PNG"), number)
                yield replace(frame, orientation=int(orientation))
