"""The work on one print: registering its captures, and measuring them and its simulations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pcdata.biometrics.landmarks import face_radius, portrait_landmarks
from pcdata.imaging.geometry import project, scaling, shrink_to, translation
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.simulation.fitting.colour import colour_moments, fit_colour_mixing
from pcdata.simulation.fitting.frequencies import noise_growth, prominence
from pcdata.simulation.fitting.measure import Habits, Parameters, Reference
from pcdata.simulation.fitting.pairs import Window, face_window, register, shown_window
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import Rig
from pcdata.simulation.spectrum import from_spectrum

_LARGEST_FACE_RADIUS_PX = 110  # a larger original holds nothing more that a print keeps
_FRAMES_FOR_HABITS = 3
_SURROUND_MM = 2.5  # as far as a blur or a misalignment reaches


@dataclass(frozen=True)
class Survey:
    """Where a print's captures lie on its original, and what they say about all prints."""

    longest_px: int
    """The size to which the original is reduced."""
    px_per_mm: float
    window: Window
    to_captures: dict[int, Homography]
    """For each capture that could be registered, by its position."""
    colour_moments: Array
    prominence: Array
    noise_growth: Array
    """The grain's `in_shadows` and `at_edges`."""
    frames: list[Parameters]
    """A first measurement of a few captures, made before the rig's habits are known."""


@dataclass(frozen=True)
class PrintMeasures:
    frames: list[Parameters]
    fixed_grain: float | None
    """The correlation of the noise in one frame with that in another."""


def survey_print(
    original: Image, captures: list[Image], seen_landmarks: Sequence[Points], height_mm: float
) -> Survey | None:
    """`height_mm` is the height on paper of what a capture shows."""
    landmarks = portrait_landmarks(original)
    if landmarks is None:
        return None
    original, landmarks = _reduced(original, landmarks)
    registered = (
        register(original, landmarks, *each) for each in zip(captures, seen_landmarks, strict=True)
    )
    to_captures = {index: found for index, found in enumerate(registered) if found is not None}
    pairs = [(captures[index], found) for index, found in to_captures.items()]
    face = face_window(original, landmarks, *pairs[0]) if pairs else None
    if face is None:
        return None
    scales = [len(c) / height_mm / np.sqrt(np.linalg.det(_slope(h, face))) for c, h in pairs]
    px_per_mm = float(np.median(scales))
    some = pairs[:: -(-len(pairs) // _FRAMES_FOR_HABITS)]
    of_face, of_all = (
        colour_moments(w.of_original(original), (w.roughly(*pair) for pair in some), px_per_mm)
        for w in (face, shown_window(original, *pairs[0]) or face)
    )
    moments = 0.8 * of_face + 0.2 * of_all  # hair, clothes and paper widen the range of colours
    reference = _reference(original, face, px_per_mm, Habits(fit_colour_mixing(moments)))
    faces = [face.of_capture(*pair) for pair in some]
    measured = [reference.measure(seen) for seen in faces]
    noises = [from_spectrum(one.noise) for one in measured]
    peaks = np.mean([prominence(noise, px_per_mm) for noise in noises], axis=0)
    growth = noise_growth(np.mean(faces, axis=0), np.mean(np.square(noises), axis=0), px_per_mm)
    longest, frames = max(original.shape[:2]), [one.parameters for one in measured]
    return Survey(longest, px_per_mm, face, to_captures, moments, peaks, growth, frames)


def measure_print(
    original: Image, captures: Mapping[int, Image], survey: Survey, habits: Habits
) -> PrintMeasures:
    original = shrink_to(original, survey.longest_px)
    reference = _reference(original, survey.window, survey.px_per_mm, habits)
    pairs = [(captures[index], found) for index, found in survey.to_captures.items()]
    measured = [reference.measure(survey.window.of_capture(*pair)) for pair in pairs]
    frames = [
        measurement.parameters | misalignment
        for measurement, misalignment in zip(measured, _misalignments(pairs, survey), strict=True)
    ]
    noises = [(m.noise / np.linalg.norm(m.noise)).ravel() for m in measured]
    likeness = [
        first @ second for first, second in zip(noises, noises[len(noises) // 2 :], strict=False)
    ]
    return PrintMeasures(frames, float(np.mean(likeness)) if len(noises) > 1 else None)


def measure_simulations(
    original: Image, survey: Survey, rig: Rig, habits: Habits, seeds: range
) -> list[Parameters]:
    """Measure simulated captures exactly as the real ones were."""
    original = shrink_to(original, survey.longest_px)
    reference = _reference(original, survey.window, survey.px_per_mm, habits)
    # Only the face is measured, so equal margins go. The picture's middle stays where it is.
    window, size = survey.window, np.array(original.shape[1::-1])
    near = np.array([window.left, window.top])
    spare = np.minimum(near, size - near - (window.width, window.height))
    left, top = (spare - _SURROUND_MM * survey.px_per_mm).clip(0).astype(int).tolist()
    middle = original[top : size[1] - top, left : size[0] - left]
    rig = rig.model_copy(update={"picture_mm": rig.picture_mm * max(middle.shape[:2]) / size.max()})
    pictures = (simulate_picture(middle, rig, seed) for seed in seeds)
    to_middle = translation(-left, -top)
    faces = (window.of_capture(p.pixels, p.input_to_output @ to_middle) for p in pictures)
    return [reference.measure(face).parameters for face in faces]


def _reduced(original: Image, landmarks: Points) -> tuple[Image, Points]:
    longest = max(original.shape[:2])
    wanted = round(longest * min(1, _LARGEST_FACE_RADIUS_PX / face_radius(landmarks)))
    return shrink_to(original, wanted), project(scaling(wanted / longest), landmarks)


def _reference(original: Image, face: Window, px_per_mm: float, habits: Habits) -> Reference:
    centre = (np.array(original.shape[1::-1]) - 1) / 2 - (face.left, face.top)
    return Reference(face.of_original(original), centre, px_per_mm, habits)


def _misalignments(pairs: list[tuple[Image, Homography]], survey: Survey) -> list[Parameters]:
    """How each frame lies against the print's mean frame, whose own crop is not known."""
    face = _cross(survey.window)
    seen = np.array([(project(h, face) + 0.5) / len(capture) for capture, h in pairs])
    usual = seen.mean(axis=0)
    to_mm = (
        np.linalg.norm(face[1] - face[2]) / np.linalg.norm(usual[1] - usual[2]) / survey.px_per_mm
    )
    found = []
    for points in seen:
        x, y = (points[0] - usual[0]) * to_mm
        (a, c), (b, d) = np.linalg.lstsq(usual - usual[0], points - points[0])[0]
        values = {"x_mm": x, "y_mm": y, "roll_deg": np.degrees((c - b) / 2)}
        values |= {"stretch": a - d, "shear": b + c}
        found.append({("misalignment", name): float(value) for name, value in values.items()})
    return found


def _cross(window: Window) -> Points:
    """The window's middle, and the middles of its left, right, top and bottom."""
    places = np.array([(0.5, 0.5), (0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])
    return places * (window.width, window.height) + (window.left, window.top)


def _slope(homography: Homography, window: Window) -> Array:
    _, left, right, top, bottom = project(homography, _cross(window))
    return np.column_stack([(right - left) / window.width, (bottom - top) / window.height])
