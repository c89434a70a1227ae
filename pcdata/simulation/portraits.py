"""Drawn portraits of nobody, for the demo, the tests and the docs."""

import cv2
import numpy as np

from pcdata.model.arrays import Array, Image
from pcdata.simulation.drawing.canvas import HEIGHT, ORIGIN_PX, UNIT_PX, WIDTH, Canvas
from pcdata.simulation.drawing.face import draw_face
from pcdata.simulation.drawing.figure import draw_back_hair, draw_front_hair, draw_shoulders
from pcdata.simulation.drawing.person import Sitting, choose_person, choose_sitting


def draw_portrait(seed: int, variant: int = 0) -> Image:
    """A 600 × 750 head-and-shoulders portrait of the person that `seed` stands for.

    Variant 0 is frontal and neutral. The others change the pose, the smile and the light.
    """
    rng = np.random.default_rng(seed)
    person = choose_person(rng)
    sitting = choose_sitting(np.random.default_rng([seed, variant, 1]), frontal=variant == 0)
    canvas = Canvas(sitting.backdrop)
    draw_back_hair(canvas, person, rng)
    draw_shoulders(canvas, person)
    draw_face(canvas, person, sitting, rng)
    draw_front_hair(canvas, person, rng)
    grain = cv2.GaussianBlur(rng.standard_normal((HEIGHT, WIDTH), np.float32), (0, 0), 1.2)
    light = 1 + np.linspace(-0.07, 0.07, WIDTH, dtype=np.float32) * sitting.light_x + 0.03 * grain
    return cv2.convertScaleAbs(_posed(canvas.pixels * light[..., None], sitting))


def _posed(pixels: Array, sitting: Sitting) -> Array:
    """Turn the head by sliding the middle of the face sideways, and tilt the camera."""
    rows, columns = np.indices((HEIGHT, WIDTH), np.float32)
    x, y = columns - ORIGIN_PX[0], rows - ORIGIN_PX[1]
    nearness = np.exp(-((x / UNIT_PX) ** 2) * 1.6 - ((y / UNIT_PX - 0.4) / 1.4) ** 4)
    x -= sitting.turn * UNIT_PX * nearness
    cos, sin = (float(wave(np.radians(sitting.roll_deg))) for wave in (np.cos, np.sin))
    source = ORIGIN_PX[0] + cos * x - sin * y, ORIGIN_PX[1] + sin * x + cos * y
    return cv2.remap(pixels, *source, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
