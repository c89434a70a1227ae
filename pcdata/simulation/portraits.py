"""Drawn portraits of nobody, for the demo, the tests and the docs."""

import cv2
import numpy as np

from pcdata.model.arrays import Array, Image, Points
from pcdata.simulation.drawing.canvas import (
    HEIGHT,
    ORIGIN_PX,
    UNIT_PX,
    WIDTH,
    Canvas,
    curve,
    oval,
    symmetric,
)
from pcdata.simulation.drawing.face import draw_face, shade
from pcdata.simulation.drawing.person import Person, Sitting, choose_person, choose_sitting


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


_HAIR_OUTLINES = {
    "cropped": [(0.5, -1.38), (1.04, -0.95), (1.06, -0.2), (0.9, 0.3)],
    "short": [(0.55, -1.56), (1.16, -1.1), (1.12, -0.2), (0.9, 0.4)],
    "bob": [(0.5, -1.52), (1.18, -1.05), (1.32, 0.2), (1.36, 1.3), (0.7, 1.42)],
    "long": [(0.5, -1.52), (1.16, -1.05), (1.28, 0.3), (1.5, 1.9), (1.2, 2.5)],
    "round": [(0.6, -1.8), (1.42, -1.25), (1.56, -0.2), (1.15, 0.7), (0.6, 0.8)],
}


def draw_back_hair(canvas: Canvas, person: Person, rng: np.random.Generator) -> None:
    _draw_hair(canvas, person, symmetric(*_HAIR_OUTLINES[person.hair_style]), rng)


def draw_front_hair(canvas: Canvas, person: Person, rng: np.random.Generator) -> None:
    y, x = person.hairline_y, person.parting_x
    sweep = 0.04 if person.hair_style in ("cropped", "round") else 0.22
    crown = curve(
        (-1.01, 0.02), (-1.08, -0.95), (-0.5, -1.36), (0.5, -1.36), (1.08, -0.95), (1.01, 0.02)
    )
    right = curve((0.97, 0.02), (0.88, -0.4), (0.76, y + sweep), (x, y - sweep / 3))
    left = curve((x, y - sweep / 3), (-0.76, y + sweep), (-0.88, -0.4), (-0.97, 0.02))
    canvas.stroke(np.vstack([right, left]) * (0.95, 1), shade(person, 1.5), 0.05, 0.4, 0.03)
    _draw_hair(canvas, person, np.vstack([crown, right, left]), rng)


def draw_shoulders(canvas: Canvas, person: Person) -> None:
    neck, y = person.jaw_x * 0.68, person.chin_y
    body = symmetric((neck, y + 0.05), (1.1, y + 0.42), (1.9, y + 0.65), (2.1, 3.6), (0.5, 4))
    canvas.fill(body, person.clothes)
    throat = symmetric(
        (neck, 0.4), (neck, 0.9), (neck, y), (neck + 0.14, y + 0.38), (0.3, y + 0.78)
    )
    canvas.clip = canvas.mask(body)
    canvas.stroke(body, person.clothes * 0.6, 0.2, 0.5, 0.08)
    canvas.stroke(throat, person.clothes * 0.7 + 60, 0.16, 1)
    canvas.clip = canvas.mask(throat)
    canvas.fill(throat, shade(person, 0.3))
    canvas.fill(oval(0, y - 0.25, 0.8, 0.45), shade(person, 1.5), 0.8, 0.08)
    canvas.clip = None


def _draw_hair(canvas: Canvas, person: Person, outline: Points, rng: np.random.Generator) -> None:
    canvas.fill(outline, person.hair, soft=0.012)
    canvas.clip = canvas.mask(outline, soft=0.012)
    for colour in (person.hair * 0.55, person.hair * 1.3 + 22):
        canvas.stroke(_strands(person, rng), colour, 0, 0.45, 0.006)
    canvas.clip = None


def _strands(person: Person, rng: np.random.Generator) -> Points:
    """Hairs that fall away from the parting, or curls."""
    along = np.linspace(0, 1, 10)
    if person.hair_style in ("round", "cropped"):
        centres = rng.uniform((-1.6, -1.9), (1.6, 0.9), (900, 1, 2))
        turn = rng.uniform(0, 2 * np.pi, (900, 1)) + 4 * along
        radius = 0.05 if person.hair_style == "round" else 0.02
        return centres + radius * np.stack([np.cos(turn), np.sin(turn)], axis=-1)
    reach, start = rng.uniform(-1.7, 1.7, (420, 1)), rng.uniform(0, 1.7, (420, 1))
    fall = start + 0.5 * along
    spread = 1 - np.exp(-3 * fall)
    x = person.parting_x * (1 - spread) + reach * spread
    return np.stack([x, -1.35 - 0.15 * np.abs(reach) + 1.5 * fall**1.8], axis=-1)
