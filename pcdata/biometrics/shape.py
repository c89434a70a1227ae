"""The geometry of a set of landmarks."""

import numpy as np

from pcdata.biometrics.fitted_arrays import fitted_arrays
from pcdata.biometrics.landmarks import face_radius, levelling
from pcdata.imaging.geometry import project
from pcdata.model.arrays import Homography, Points

_OUTLINE = np.r_[0:17, 26:16:-1, 0]
_EYES_NOSE_MOUTH = slice(27, 60)


def mean_shape() -> Points:
    """The average of `aligned_shape` over the train subjects and their mirror images."""
    return fitted_arrays("mean_shape")["points"]


def shape_at(radius_px: float, centre: tuple[float, float]) -> Points:
    """The mean shape at a size and place in a picture."""
    return mean_shape() * radius_px / face_radius(mean_shape()) + centre


def aligned_shape(landmarks: Points) -> Points:
    """Equation 1: level, centred on (0, 0), and scaled so that points 0 to 26 have perimeter 1."""
    perimeter = np.linalg.norm(np.diff(landmarks[_OUTLINE], axis=0), axis=1).sum()
    return project(levelling(landmarks, 1 / max(perimeter, 1e-6), 0), landmarks)


def inner_face_alignment(landmarks: Points, target: Points) -> Homography:
    """The least-squares similarity between eyes, noses and mouths, which the jaw cannot upset."""
    source, goal = (points[_EYES_NOSE_MOUTH] @ (1, 1j) for points in (landmarks, target))
    centred = source - source.mean()
    turn = np.vdot(centred, goal) / max(np.vdot(centred, centred).real, 1e-12)
    shift = goal.mean() - turn * source.mean()
    return np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )
