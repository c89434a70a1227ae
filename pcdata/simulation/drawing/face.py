"""Skin, eyes, nose and mouth."""

import numpy as np

from pcdata.model.arrays import Array, Points
from pcdata.simulation.drawing.canvas import Canvas, curve, oval, symmetric
from pcdata.simulation.drawing.person import Person, Sitting

_LASHES = (26, 18, 18)
_SIDES = (np.array([-1, 1]), np.array([1, 1]))  # multiply by these to mirror a shape


def shade(person: Person, depth: float = 1) -> Array:
    """Skin in shadow, which is redder as well as darker."""
    return person.skin * np.array([0.66, 0.56, 0.52]) ** depth


def draw_face(canvas: Canvas, person: Person, sitting: Sitting, rng: np.random.Generator) -> None:
    for side in _SIDES:
        canvas.fill(oval(1.0, 0.24, 0.13, 0.28) * side, shade(person, 0.35))
        canvas.fill(oval(1.02, 0.22, 0.055, 0.17) * side, shade(person), 0.7, 0.02)
    outline = symmetric(
        (0.45, -1.25), (0.98, -0.85), (1.0, 0.0), (0.97, 0.5),
        (person.jaw_x, person.mouth_y + 0.18), (person.chin_x, person.chin_y),
    )  # fmt: skip
    canvas.fill(outline, person.skin)
    canvas.clip = canvas.mask(outline)
    _model_skin(canvas, person, sitting, outline)
    _mark_skin(canvas, person, sitting, rng)
    canvas.clip = None
    _draw_nose(canvas, person, sitting)
    _draw_mouth(canvas, person, sitting.smile)
    for side in _SIDES:
        _draw_brow(canvas, person, side)
        _draw_eye(canvas, person, sitting, side)


def _model_skin(canvas: Canvas, person: Person, sitting: Sitting, outline: Points) -> None:
    dark, light = shade(person), np.minimum(person.skin * 1.12 + 14, 255)
    towards_light = np.array([0.07 * sitting.light_x, -0.02])
    canvas.stroke(outline + towards_light, dark, 0.24, 0.6, 0.11)
    canvas.fill(oval(0.15 * sitting.light_x, -0.58, 0.45, 0.16), light, 0.55, 0.12)
    canvas.fill(oval(0, person.chin_y - 0.22, 0.16, 0.08), light, 0.4, 0.06)
    for side in _SIDES:
        canvas.fill(oval(person.eye_x - 0.04, -0.04, 0.27, 0.15) * side, dark, 0.55, 0.06)
        canvas.fill(oval(0.52, 0.32, 0.2, 0.1) * side, light, 0.45, 0.08)
        canvas.fill(oval(0.58, 0.52, 0.2, 0.14) * side, person.skin * (1, 0.76, 0.78), 0.4, 0.1)


def _mark_skin(canvas: Canvas, person: Person, sitting: Sitting, rng: np.random.Generator) -> None:
    dark = shade(person)
    fold = curve(
        (person.nose_width + 0.03, person.nose_y - 0.08),
        (person.mouth_width + 0.1, person.mouth_y - 0.18),
        (person.mouth_width + 0.11, person.mouth_y + 0.05),
    )
    depth = 0.12 + 0.25 * person.lines + 0.25 * sitting.smile
    canvas.stroke([fold * side for side in _SIDES], dark, 0.035, depth, 0.025)
    furrows = [curve((-0.5, y + 0.03), (0, y - 0.04), (0.5, y + 0.03)) for y in (-0.52, -0.64)]
    canvas.stroke(furrows, dark, 0.012, 0.35 * person.lines, 0.012)
    spots = rng.normal((0, 0.36), (0.45, 0.17), (person.freckles, 1, 2))
    canvas.stroke(np.repeat(spots, 2, axis=1), dark, 0.014, 0.5, 0.007)
    bristles = rng.normal((0, person.chin_y - 0.2), (0.5, 0.22), (2500, 1, 2))
    canvas.stroke(np.hstack([bristles, bristles + 0.008]), person.hair, 0, person.stubble)


def _draw_nose(canvas: Canvas, person: Person, sitting: Sitting) -> None:
    y, width, dark = person.nose_y, person.nose_width, shade(person)
    canvas.fill(oval(0, y + 0.01, width * 0.85, 0.055), dark, 0.75, 0.03)
    for side in _SIDES:
        flank = curve((0.15, -0.1), (0.09, 0.1), (width * 0.75, y - 0.17)) * side
        canvas.stroke(flank, dark, 0.06, 0.42 - 0.2 * side[0] * sitting.light_x, 0.04)
        wing = curve((width * 0.75, y - 0.18), (width * 1.15, y - 0.05), (width * 0.8, y + 0.01))
        canvas.stroke(wing * side, shade(person, 1.4), 0.02, 0.7, 0.014)
        nostril = oval(width * 0.52, y - 0.015, width * 0.24, 0.024) * side
        canvas.fill(nostril, shade(person, 3), 0.9, 0.011)
    light = np.minimum(person.skin * 1.14 + 18, 255)
    canvas.stroke([(0, 0.0), (0, y - 0.16)], light, 0.05, 0.55, 0.03)
    canvas.fill(oval(0, y - 0.13, 0.07, 0.055), light, 0.6, 0.03)


def _draw_mouth(canvas: Canvas, person: Person, smile: float) -> None:
    y, lip = person.mouth_y, person.lip_height
    x, corner_y = person.mouth_width * (1 + 0.12 * smile), y - 0.07 * smile
    gap = 0.14 * max(smile - 0.5, 0)

    def across(drop: float, bow: float = 0) -> Points:
        half = [(x, corner_y), (x * 0.62, y + drop * 0.75), (x * 0.22, y + drop * 1.1)]
        return curve(*((-u, v) for u, v in half), (0, y + drop + bow), *reversed(half))

    colour = person.skin * (0.84, 0.6, 0.62) * (1 - person.lip_colour)
    colour += np.array([168, 66, 74]) * person.lip_colour
    canvas.fill(oval(0, y + gap + lip + 0.06, x * 0.55, 0.035), shade(person), 0.55, 0.035)
    canvas.fill(np.vstack([across(-lip * 0.72, 0.035), across(0)[::-1]]), colour * 0.82, 1, 0.008)
    canvas.fill(np.vstack([across(0), across(gap + lip)[::-1]]), colour, 1, 0.008)
    canvas.fill(oval(0, y + gap + lip * 0.45, x * 0.35, 0.014), (255, 230, 225), 0.3, 0.018)
    if gap:
        canvas.fill(np.vstack([across(0), across(gap)[::-1]]), (236, 230, 220))
    canvas.stroke([across(0), across(gap)], colour * 0.3, 0.012, 0.85, 0.007)


def _draw_brow(canvas: Canvas, person: Person, side: Array) -> None:
    x, y, weight = person.eye_x, person.brow_y, person.brow_weight
    inner, peak, outer = x - 0.26, (x + 0.1, y - person.brow_arch), (x + 0.32, y + 0.06)
    top = curve((inner, y - weight * 0.3), (peak[0], peak[1] - weight * 0.8), outer)
    bottom = curve(outer, (peak[0], peak[1] + weight * 0.5), (inner - 0.02, y + weight * 0.7))
    canvas.fill(np.vstack([top, bottom]) * side, person.hair * 0.6, 0.9, 0.013)


def _draw_eye(canvas: Canvas, person: Person, sitting: Sitting, side: Array) -> None:
    x, half, tall = person.eye_x, person.eye_width, person.eye_height * (1 - 0.15 * sitting.smile)
    inner, outer = (x - half, 0.02), (x + half, 0.01 - person.eye_slant)
    upper = curve(inner, (x - half * 0.5, -tall), (x + half * 0.5, -tall), outer) * side
    lower = curve(outer, (x + half * 0.5, tall * 0.68), (x - half * 0.4, tall * 0.68), inner) * side
    canvas.stroke(upper - (0, 0.045), shade(person, 1.6), 0.014, 0.55, 0.01)
    canvas.stroke(lower + np.array([0, 0.06]), shade(person), 0.02, 0.5 * person.lines, 0.018)
    opening, centre = np.vstack([upper, lower]), x * side[0]
    canvas.fill(opening, 0.75 * np.array([236, 232, 228]) + 0.2 * person.skin)
    canvas.clip = canvas.mask(opening)
    canvas.fill(oval(centre, -0.015, 0.084, 0.084), person.iris * 0.45)
    canvas.fill(oval(centre, -0.012, 0.068, 0.068), person.iris, 1, 0.008)
    canvas.fill(oval(centre, -0.015, 0.034, 0.034), (12, 10, 12))
    canvas.stroke(upper, _LASHES, 0.05, 0.4, 0.02)
    canvas.fill(oval(centre + 0.04 * sitting.light_x, -0.04, 0.012, 0.012), (255, 255, 255), 0.9)
    canvas.clip = None
    canvas.stroke(upper, _LASHES, 0.018, 0.95, 0.006)
    canvas.stroke(lower, shade(person, 2), 0.008, 0.6, 0.007)
