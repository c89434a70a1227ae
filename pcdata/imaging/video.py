"""Frames of a video, numbered from 0 in the order in which they are shown."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pcdata.imaging.formats import MAX_VIDEO_HOURS, MAX_VIDEO_PIXELS, Format, check_size, open_video
from pcdata.imaging.frame import ORIENTATIONS, Frame, from_code_points
from pcdata.model.errors import UnreadableFile

_BT709, _UNSPECIFIED = 1, 2


def read_video(path: Path, format: Format, wanted: Collection[int] | None) -> Iterator[Frame]:
    with _opened(path, format) as clip:
        for picture in clip.pictures() if wanted is None else clip.pick(wanted):
            yield clip.frame(picture)


def sweep_video(path: Path, format: Format, per_second: float) -> Iterator[Frame]:
    with _opened(path, format) as clip:
        for _, pictures in groupby(clip.pictures(), lambda p: int(clip.seconds(p) * per_second)):
            yield clip.frame(max(pictures, key=_sharpness))


class _Clip:
    """Timestamps give the numbers, so a frame has the same one whether sought or played to."""

    def __init__(self, container: Any, timing: Any) -> None:
        self._container, self._stream = container, _video_stream(container)
        self._stream.codec_context.thread_count = 1  # the build has a process for each core
        packets = timing.demux(_video_stream(timing))
        stamps = [(p.pts, p.is_keyframe) for p in packets if p.pts is not None and not p.is_discard]
        self._stamps = sorted(stamp for stamp, _ in stamps)
        self._keys = sorted(stamp for stamp, is_key in stamps if is_key)
        if not stamps:
            raise UnreadableFile("The video has no frames.")

    def pictures(self) -> Iterator[Any]:
        return (p for p in self._container.decode(self._stream) if p.pts is not None)

    def pick(self, numbers: Collection[int]) -> Iterator[Any]:
        pictures, reached = self.pictures(), self._stamps[0]
        for stamp in sorted({self._stamps[n] for n in numbers if 0 <= n < len(self._stamps)}):
            key = self._keys[max(0, bisect_right(self._keys, stamp) - 1)] if self._keys else reached
            if key > reached:
                self._container.seek(key, stream=self._stream)
                pictures = self.pictures()
            picture = next((p for p in pictures if p.pts >= stamp), None)
            if picture is None or picture.pts != stamp:
                raise UnreadableFile("The video is damaged.")
            reached = stamp
            yield picture

    def seconds(self, picture: Any) -> float:
        return float((picture.pts - self._stamps[0]) * self._stream.time_base) + 1e-6

    def frame(self, picture: Any) -> Frame:
        # Untagged HD video is BT.709 to every player, but BT.601 to FFmpeg's scaler.
        untagged_hd = picture.colorspace == _UNSPECIFIED and picture.width * picture.height > 9e5
        matrix = _BT709 if untagged_hd else None
        rgb = picture.reformat(format="rgb24", src_colorspace=matrix, threads=1)
        return Frame(
            bisect_left(self._stamps, picture.pts),
            np.ascontiguousarray(rgb.to_ndarray()),
            _orientation(picture),
            from_code_points(picture.color_primaries, picture.color_trc),
        )


@contextmanager
def _opened(path: Path, format: Format) -> Iterator[_Clip]:
    with open_video(path, format) as container, open_video(path, format) as timing:
        yield _Clip(container, timing)


def _video_stream(container: Any) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise UnreadableFile("The file holds no video that pcdata reads.", "unsupported")
    check_size(stream.width, stream.height, MAX_VIDEO_PIXELS)
    if (container.duration or 0) / 1e6 > MAX_VIDEO_HOURS * 3600:
        raise UnreadableFile(f"The video is longer than {MAX_VIDEO_HOURS} hours.", "too-large")
    return stream


def _orientation(picture: Any) -> int:
    display = picture.side_data.get("DISPLAYMATRIX")
    if display is None:
        return 1
    a, b, _, c, d = struct.unpack_from("=5i", bytes(display))
    return max(ORIENTATIONS, key=lambda n: np.vdot(ORIENTATIONS[n], [[a, c], [b, d]]))


def _sharpness(picture: Any) -> float:
    """Detail across times detail down, since motion smears one direction only."""
    if not picture.format.name.startswith("yuv"):
        picture = picture.reformat(format="yuv420p")
    plane, is_deep = picture.planes[0], picture.format.components[0].bits > 8
    rows = np.frombuffer(plane, np.uint16 if is_deep else np.uint8).reshape(plane.height, -1)
    luma = rows[: plane.height // 4 * 4, : plane.width]
    across = cv2.norm(luma[::4, 2:], luma[::4, :-2], cv2.NORM_L2SQR)
    return float(across * cv2.norm(luma[::4], luma[2::4], cv2.NORM_L2SQR))
