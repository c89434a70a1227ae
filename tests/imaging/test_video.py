import os
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from pcdata.imaging.decode import is_video, read_frame, read_frames, sweep
from pcdata.model.errors import UnreadableFile

SHARP = (3, 14, 28, 31)


def scene(number):
    """Frames differ in place, and all but a few are smeared sideways."""
    blocks = np.random.default_rng(0).integers(0, 256, (12, 16, 1), np.uint8).repeat(3, axis=2)
    image = np.roll(cv2.resize(blocks, (128, 96), interpolation=cv2.INTER_NEAREST), 3 * number, 1)
    return image if number in SHARP else cv2.blur(image, (7, 1))


def film(path, codec="libx264", pixels="yuv420p", degrees=0, mirror=False):
    with av.open(str(path), "w", options={"movflags": "faststart"}) as clip:
        options = {"crf": "12", "g": "8", "x265-params": "log-level=none:pools=1"}
        stream = clip.add_stream(codec, 20, options)
        stream.width, stream.height, stream.pix_fmt = 128, 96, pixels
        stream.set_display_rotation(degrees, hflip=mirror)
        for number in range(40):
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(scene(number))))
        clip.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("a.mp4", "libx264", "yuv420p"), ("a.MOV", "libx265", "yuv420p10le")],
)
def test_playing_seeking_and_sweeping_agree(tmp_path, name, codec, pixels):
    path = film(tmp_path / name, codec, pixels)
    played = {frame.number: frame.pixels for frame in read_frames(path)}
    assert is_video(path) and list(played) == list(range(40))
    assert all(cv2.absdiff(played[n], scene(n)).mean() < 4 for n in played)
    for wanted in ([39, 0, 7, 8, 23, 99], *([n] for n in range(40))):
        picked = list(read_frames(path, wanted))
        assert [frame.number for frame in picked] == sorted(set(wanted) - {99})
        assert all((frame.pixels == played[frame.number]).all() for frame in picked)
    assert tuple(frame.number for frame in sweep(path, 2)) == SHARP


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [False, True])
def test_rotation(tmp_path, turns, mirror):
    frame = read_frame(film(tmp_path / "a.mp4", degrees=90 * turns, mirror=mirror), 3)
    expected = np.rot90(scene(3), turns)[:, :: -1 if mirror else 1]
    assert cv2.absdiff(frame.upright(), expected.copy()).mean() < 4


def test_a_cut_clip_is_refused(tmp_path):
    path = film(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(UnreadableFile) as caught:
        list(sweep(path, 2))
    assert caught.value.reason == "truncated"


@pytest.mark.skipif(sys.platform == "win32", reason="TZ does not set the zone there")
def test_a_clips_time_in_utc_is_read_as_local_time(tmp_path):
    with av.open(tmp_path / "clip.mp4", "w") as clip:
        clip.metadata["creation_time"] = "2027-02-28T23:30:00Z"
        stream = clip.add_stream("libx264", 1, width=16, height=16)
        clip.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        clip.mux(stream.encode())
    code = "from pcdata.imaging.formats import *; print(read_camera(Path('clip.mp4')).taken_at)"
    in_tokyo = {"cwd": tmp_path, "env": os.environ | {"TZ": "JST-9"}, "text": True}
    assert subprocess.check_output([sys.executable, "-c", code], **in_tokyo).startswith(
        "2027-03-01T08"
    )
