"""Where a card lies in a camera's frame, and what the lens does to it."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from pcdata.imaging.geometry import MM_PER_INCH, project, rectangle, translation
from pcdata.model.arrays import Array, Homography, Points
from pcdata.model.base import Frozen
from pcdata.simulation.stage import Within

_FOCAL_LENGTH = 0.75  # of the frame's long side: a phone's main camera
_MARGIN = 0.03  # of the frame's short side, kept free around the card


class Pose(Frozen):
    """How whole photos are framed."""

    fill: Annotated[float, Within(0.05, 1)] = 0.5
    """The card's width as a share of the frame's long side. Less if it would not fit."""
    dpi: Annotated[float, Within(0, 1200)] = 0
    """A scanner's resolution, in place of `fill`. The frame grows to hold the card."""
    roll_deg: Annotated[float, Within(-180, 180)] = 0
    tilt_deg: Annotated[float, Within(0, 60)] = 0
    lens_distortion: Annotated[float, Within(-0.1, 0.1)] = 0
    """How far the frame's corners are drawn in, as a share of their distance from its centre."""
    background: Annotated[float, Within(0, 1)] = 0.4
    """The level of the surface behind the card."""
    background_texture: Annotated[float, Within(0, 1)] = 1
    """From 0 for a scanner's lid to 1 for a wooden desk."""


@dataclass(frozen=True)
class View:
    frame: tuple[int, int]
    mm_to_ideal: Homography
    """From the card to the picture that a perfect lens would give."""
    distortion: float
    px_per_mm: float

    def to_ideal(self, x: Array, y: Array) -> tuple[Array, Array]:
        """From the photo's pixels to the perfect lens's."""
        centre_x, centre_y = ((side - 1) / 2 for side in self.frame)
        x, y = x - centre_x, y - centre_y
        factor = 1 + self.distortion / (centre_x**2 + centre_y**2) * (x**2 + y**2)
        return centre_x + x * factor, centre_y + y * factor

    def to_photo(self, points_mm: Points) -> Points:
        ideal = project(self.mm_to_ideal, points_mm)
        points = ideal.copy()
        for _ in range(20):  # the lens has no closed inverse; each round gains a digit or so
            points += ideal - np.column_stack(self.to_ideal(*points.T))
        return points


def place_card(
    pose: Pose, size_mm: tuple[float, float], frame: tuple[int, int], rng: np.random.Generator
) -> View:
    """A view with the whole card in it, at a random place."""
    outline = rectangle(0, 0, *size_mm)
    px_per_mm = pose.dpi / MM_PER_INCH or pose.fill * max(frame) / max(size_mm)
    centred = _camera(pose, px_per_mm, max(frame), rng) @ translation(*-outline.mean(axis=0))
    extent = np.ptp(project(centred, outline), axis=0)
    if pose.dpi:
        width, height = np.maximum(frame, np.ceil(1.15 * extent)).astype(int).tolist()
        frame = width, height
    margin = _MARGIN * min(frame)
    room = np.array(frame) - 2 * margin
    shrink = min(1, float((room / extent).min()))
    centred = np.diag([shrink, shrink, 1]) @ centred
    top_left = margin + (room - shrink * extent) * rng.uniform(0.3, 0.7, 2)
    placed = translation(*(top_left - project(centred, outline).min(axis=0))) @ centred
    return View(frame, placed, pose.lens_distortion, px_per_mm * shrink)


def _camera(pose: Pose, px_per_mm: float, frame_px: int, rng: np.random.Generator) -> Homography:
    """A pinhole camera that looks at the origin of the card's plane."""
    axis = rng.uniform(0, 2 * np.pi)
    tilt = cv2.Rodrigues(np.radians(pose.tilt_deg) * np.array([np.cos(axis), np.sin(axis), 0]))[0]
    rotation = tilt @ cv2.Rodrigues(np.array([0, 0, np.radians(pose.roll_deg)]))[0]
    focal_px = _FOCAL_LENGTH * frame_px
    plane_to_camera = np.column_stack([rotation[:, :2], [0, 0, focal_px / px_per_mm]])
    return np.diag([focal_px, focal_px, 1]) @ plane_to_camera
