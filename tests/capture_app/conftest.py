from contextlib import closing, contextmanager

import cv2
import numpy as np
import pytest

from pcdata.capture_app.server import application
from pcdata.capture_app.shoot import Shoot
from pcdata.imaging.encode import jpeg_bytes
from pcdata.store.store import Store
from pcdata.token_guard import TokenGuard, listen, served

SIZE = (1280, 720)


@pytest.fixture(scope="session")
def frame_of():
    """frame_of([artwork, ...], step, ...): a JPEG of cards in a row, in another pose each step."""

    def frame(cards, step=0, yaw_deg=None, depth_mm=175):
        picture = np.full((*SIZE[::-1], 3), 110, np.uint8)
        yaw_deg = (0, 16, -16)[step % 3] if yaw_deg is None else yaw_deg
        turn = cv2.Rodrigues(np.radians([0, yaw_deg, 0]))[0]
        camera = np.array([[1024, 0, SIZE[0] / 2], [0, 1024, SIZE[1] / 2], [0, 0, 1]])
        pose = camera @ np.c_[turn[:, :2], [0, 6 * (step % 7) - 18, depth_mm]]
        for at, card in enumerate(cards):
            mm = 85.6 / card.shape[1]
            place = pose @ [[mm, 0, 88 * (at - len(cards) / 2)], [0, mm, -27], [0, 0, 1]]
            soft = cv2.GaussianBlur(cv2.convertScaleAbs(card, alpha=0.8, beta=20), (0, 0), 1.4)
            cv2.warpPerspective(soft, place, SIZE, picture, borderMode=cv2.BORDER_TRANSPARENT)
        noise = np.random.default_rng(step).integers(0, 6, picture.shape, np.uint8)
        lamp = np.linspace(0.85, 1, len(picture), dtype=np.float32)[:, None, None]
        return jpeg_bytes(cv2.add(np.uint8(lamp * picture), noise))

    return frame


@pytest.fixture(scope="session")
def serving():
    """with serving(a dataset's folder, or a task) as url: the page, on loopback."""

    @contextmanager
    def serve(task, port=0):
        if not hasattr(task, "viewer"):
            with closing(Shoot(Store(task), None)) as shoot, serve(shoot, port) as url:
                yield url
            return
        listener, app = listen("127.0.0.1", port, 0), TokenGuard(application(task))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{app.query}"
        with served(app, listener):
            yield url

    return serve
