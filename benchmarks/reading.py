"""CPU time of decoding, ingest and import on one core, and the accuracy of `rectify`.

Usage: PCDATA_TEST_DATA=DIR python benchmarks/reading.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import pillow_heif

from pcdata.biometrics.dlib_models import face_detector, landmark_predictor
from pcdata.imaging.decode import read_frame, read_image, read_preview, sweep
from pcdata.imaging.geometry import outline_of, project
from pcdata.lab.importing import import_portraits
from pcdata.lab.ingestion.ingest import ingest
from pcdata.rectification.reference import rectify
from pcdata.store.store import Store

DATA = Path(os.environ["PCDATA_TEST_DATA"])
HEIC = DATA / "phone-files/iphone_13_pro_max.HEIC"


def cpu_ms(work: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def stills(folder: Path) -> None:
    picture, exif, path = PIL.Image.fromarray(read_image(HEIC)), PIL.Image.Exif(), folder / "a.jpg"
    for orientation in (1, 6):
        exif[PIL.ExifTags.Base.Orientation] = orientation
        picture.save(path, quality=92, exif=exif)
        readers = (cv2.imread, read_image, read_frame, partial(read_preview, longest=500))
        times = [round(cpu_ms(partial(reader, path))) for reader in readers]
        print(f"JPEG, orientation {orientation}: imread, read_image, read_frame, preview", times)
    readers = (lambda file: pillow_heif.open_heif(file).data, read_frame, read_image)
    times = [round(cpu_ms(partial(reader, HEIC), 4)) for reader in readers]
    print("HEIC, Display P3: libheif, read_frame, read_image", times)


def ingesting(folder: Path, count: int = 100) -> None:
    content, photos = (folder / "a.jpg").read_bytes(), folder / "photos"
    photos.mkdir()
    for number in range(count):
        (photos / f"{number}.jpg").write_bytes(content + number.to_bytes(4))
    each = cpu_ms(partial(ingest, Store.create(folder / "lab", "").root, photos), 1) / count
    print(f"ingest: {each:.1f} ms for a JPEG of {len(content) / 1e6:.1f} MB")


def importing(folder: Path) -> None:
    face_detector(), landmark_predictor()  # loaded once in each worker
    start = time.process_time()
    count = import_portraits(folder / "imported", DATA / "print-capture", jobs=0).new
    print(f"import: {1000 * (time.process_time() - start) / count:.1f} ms a capture")


def video(folder: Path) -> None:
    scene, path = read_image(HEIC), folder / "a.mp4"
    with av.open(str(path), "w") as clip:
        stream = clip.add_stream("libx264", 30, {"preset": "veryfast"}, width=1920, height=1080)
        for step in range(600):
            view = scene[4 * step : 4 * step + 1080, step : step + 1920]
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(view.copy())))
        clip.mux(stream.encode())
    print(f"sweep of 20 s of 1080p: {cpu_ms(lambda: sum(1 for _ in sweep(path, 4)), 1):.0f} ms")


def graffiti() -> None:
    wall = DATA / "graffiti"
    outline = outline_of(read_image(wall / "img1.jpg"))
    for view in range(2, 7):
        start = time.process_time()
        corners = rectify(wall / f"img{view}.jpg", wall / "img1.jpg").corners
        truth = project(np.loadtxt(wall / f"H1to{view}.txt"), outline)
        error = np.linalg.norm(corners - truth, axis=1).mean()
        print(f"graffiti view {view}: {error:.2f} px, {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for part in (stills, ingesting, importing, video):
            part(Path(scratch))
    graffiti()
