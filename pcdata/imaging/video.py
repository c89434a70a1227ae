"""Frames of a video, numbered from 0 in the order in which they are shown."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import groupby, islice, pairwise, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from pcdata.imaging.formats import (
    MAX_VIDEO_HOURS,
    MAX_VIDEO_PIXELS,
    check_size,
    decoding,
    open_video,
    truncated,
)
from pcdata.imaging.frame import ORIENTATIONS, Frame, from_code_points
from pcdata.model.errors import UnreadableFile

_BT709, _UNSPECIFIED = 1, 2
_PART_S = 8
_LONGEST_SLICE = 16  # frames, which are all held in memory
_UNTIMED = ("avi", "asf")  # these know only the order in which frames are decoded


def read_video(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    """Decode these frames in order, or all of them."""
    clip = _Clip(path)
    with decoding(path):
        for number, picture in clip.play() if wanted is None else clip.pick(wanted):
            yield clip.frame(number, picture)


def sweep_video(path: Path, per_second: float) -> Iterator[Frame]:
    """Decode the sharpest frame of each slice of a video's time."""
    clip = _Clip(path)
    with decoding(path):
        for _, pictures in groupby(clip.play(), lambda p: int(clip.seconds(p[0]) * per_second)):
            yield clip.frame(*max(pictures, key=lambda p: _sharpness(clip.grey(*p))))


def parts_of(path: Path) -> list[range]:
    """Divide a video's frame numbers into stretches that can be decoded apart at no extra cost."""
    clip, starts = _Clip(path), [0]
    for key in (bisect_left(clip.times.stamps, key) for key in clip.times.keys):
        if key < len(clip) and clip.seconds(key) - clip.seconds(starts[-1]) >= _PART_S:
            starts.append(key)
    return [range(*ends) for ends in pairwise([*starts, len(clip)])]


def grey_frames(path: Path, part: range, per_second: float) -> Iterator[tuple[Frame, bool]]:
    """Decode a stretch in grey, and say of each frame whether it is its slice's sharpest."""
    clip = _Clip(path)
    with decoding(path):
        pictures = takewhile(lambda p: p[0] < part.stop, clip.play(part.start))
        for _, in_slice in groupby(pictures, lambda p: int(clip.seconds(p[0]) * per_second)):
            while frames := [clip.grey(*p) for p in islice(in_slice, _LONGEST_SLICE)]:
                sharpest = max(frames, key=_sharpness)
                yield from ((frame, frame is sharpest) for frame in frames)


class _Times(NamedTuple):
    stamps: list[int]  # of the frames that are shown, in order
    keys: list[int]  # of those that decoding can start from; none if frames must be counted
    second: float  # in stamps
    is_cut: bool  # its index names frames past its end


class _Clip:
    """Timestamps give the numbers, so a frame has the same one whether sought or played to."""

    def __init__(self, path: Path) -> None:
        from av.video.reformatter import VideoReformatter

        stat = path.stat()
        self.times = _times(path, stat.st_size, stat.st_mtime_ns)
        self._path, self._reformatter, self._pixel_aspect = path, VideoReformatter(), 1.0

    def __len__(self) -> int:
        return len(self.times.stamps)

    def seconds(self, number: int) -> float:
        return (self.times.stamps[number] - self.times.stamps[0]) / self.times.second + 1e-6

    def play(self, start: int = 0) -> Iterator[tuple[int, Any]]:
        """Each picture from `start` on, with its number."""
        stamps, keys = self.times.stamps, self.times.keys
        last_key = bisect_right(keys, stamps[start]) - 1
        # A seek in a broadcast stream can land too late, so there are two more ways to start.
        for seek_to in [*(keys[at] for at in (last_key, last_key - 1) if at > 0), None]:
            is_in_time = seek_to is None
            for count, picture in enumerate(self._pictures(seek_to)):
                if not (is_in_time := is_in_time or picture.pts <= keys[last_key]):
                    break
                number = bisect_left(stamps, picture.pts) if keys else count
                if start <= number < len(stamps) and not picture.is_corrupt:
                    yield number, picture
            if is_in_time:
                break
        if self.times.is_cut:  # said last, so that all that plays is read
            raise truncated()

    def pick(self, numbers: Collection[int]) -> Iterator[tuple[int, Any]]:
        stamps, keys = self.times.stamps, self.times.keys
        pictures, reached = None, 0
        for number in sorted({n for n in numbers if 0 <= n < len(stamps)}):
            keys_between = bisect_right(keys, stamps[number]) - bisect_right(keys, stamps[reached])
            if pictures is None or (keys_between and number > reached + _LONGEST_SLICE):
                pictures = self.play(number)
            reached, picture = next((p for p in pictures if p[0] >= number), (-1, None))
            if reached != number:
                raise UnreadableFile("The video is damaged. Copy it from the device again.")
            yield number, picture

    def frame(self, number: int, picture: Any, format: str = "rgb24") -> Frame:
        """A picture as a player shows it: with square pixels, and no comb of two fields."""
        # Untagged HD video is BT.709 to every player, but BT.601 to FFmpeg's scaler.
        untagged_hd = picture.colorspace == _UNSPECIFIED and picture.width * picture.height > 9e5
        converted = self._reformatter.reformat(
            _top_field(picture) if picture.interlaced_frame else picture,
            width=round(picture.width * max(self._pixel_aspect, 1)),
            height=round(picture.height / min(self._pixel_aspect, 1)),
            format=format,
            src_colorspace=_BT709 if untagged_hd else None,
            threads=1,
        )
        return Frame(
            number,
            np.ascontiguousarray(converted.to_ndarray()),
            _orientation(picture),
            from_code_points(picture.color_primaries, picture.color_trc),
        )

    def grey(self, number: int, picture: Any) -> Frame:
        """A picture's brightness. Most clips store just that as their first plane."""
        is_plain = not picture.interlaced_frame and self._pixel_aspect == 1
        if not (is_plain and picture.format.name in ("yuv420p", "yuvj420p")):
            return self.frame(number, picture, "gray")
        rows = np.frombuffer(picture.planes[0], np.uint8).reshape(picture.height, -1)
        return Frame(number, rows[:, : picture.width].copy(), _orientation(picture))

    def _pictures(self, seek_to: int | None) -> Iterator[Any]:
        from av import InvalidDataError

        with open_video(self._path) as container:
            stream = _video_stream(container)
            stream.codec_context.thread_count = 1  # the build has a process for each core
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            if seek_to is not None:
                container.seek(seek_to, stream=stream)
            for packet in container.demux(stream):
                with suppress(InvalidDataError):  # as a player goes on past a damaged frame
                    yield from (
                        p for p in packet.decode() if p.pts is not None or not self.times.keys
                    )


@lru_cache(maxsize=2)
def _times(path: Path, size_bytes: int, changed_at: int) -> _Times:
    """Reading every packet's header takes long, so the parts of a clip share the result."""
    with decoding(path), open_video(path) as container:
        stream = _video_stream(container)
        packets = [(p.pts, p.is_keyframe, p.is_discard) for p in container.demux(stream) if p.size]
        is_cut = any(e.pos + e.size > size_bytes for e in stream.index_entries)
        is_timed = container.format.name not in _UNTIMED and all(p[0] is not None for p in packets)
        second = float(1 / stream.time_base if is_timed else stream.guessed_rate or 25)
    # A clip that was trimmed in place starts from a key frame that is not shown.
    stamps = sorted(stamp for stamp, _, is_hidden in packets if not is_hidden) if is_timed else []
    keys = sorted(stamp for stamp, is_key, _ in packets if is_key) if is_timed else []
    if not (stamps := stamps if is_timed else list(range(len(packets)))):
        raise UnreadableFile("The video has no frames. Copy it from the device again.")
    return _Times(stamps, keys, second, is_cut)


def _video_stream(container: Any) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        advice = "The file holds no video that pcdata reads. Convert it to MP4."
        raise UnreadableFile(advice, "unsupported")
    aspect = float(stream.sample_aspect_ratio or 1)
    shown = round(stream.width * max(aspect, 1)), round(stream.height / min(aspect, 1))
    check_size(*shown, MAX_VIDEO_PIXELS)
    if (container.duration or 0) / 1e6 > MAX_VIDEO_HOURS * 3600:
        advice = f"The video is longer than {MAX_VIDEO_HOURS} hours. Split it."
        raise UnreadableFile(advice, "too-large")
    return stream


def _top_field(picture: Any) -> Any:
    """One field is one moment. Weaving in the other would invent detail wherever the card moves."""
    from av.filter import Graph

    graph = Graph()
    source = graph.add_buffer(
        width=picture.width, height=picture.height, format=picture.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.push(picture)
    return graph.pull()


def _orientation(picture: Any) -> int:
    display = picture.side_data.get("DISPLAYMATRIX")
    if display is None:
        return 1
    a, b, _, c, d = struct.unpack_from("=5i", bytes(display))
    return max(ORIENTATIONS, key=lambda n: np.vdot(ORIENTATIONS[n], [[a, c], [b, d]]))


def _sharpness(frame: Frame) -> float:
    """Detail across times detail down, since motion smears one direction only."""
    luma = frame.pixels[: len(frame.pixels) // 4 * 4]
    across = cv2.norm(luma[::4, 2:], luma[::4, :-2], cv2.NORM_L2SQR)
    return float(across * cv2.norm(luma[::4], luma[2::4], cv2.NORM_L2SQR))
