"""The 296-value face template of Medvedev et al. (2021, section 3.1).

Printed cards carry templates, so a version freezes the landmarks, the mean shape, the regions
and the quantisers.
"""

from pcdata.biometrics.fitted_arrays import fitted_arrays
from pcdata.biometrics.landmarks import levelling, portrait_landmarks
from pcdata.biometrics.texture import texture_values
from pcdata.imaging.geometry import project
from pcdata.model.arrays import Array, Image, Points

import numpy as np

TEMPLATE_VERSION = 1
TEMPLATE_SIZE = 296
GEOMETRY, TEXTURE = slice(0, 136), slice(136, 296)
HOG, LBP = slice(136, 216), slice(216, 296)


def extract_template(image: Image, landmarks: Points | None = None) -> Array | None:
    """136 geometric, 80 HOG and 80 LBP values (float32), or None if the portrait has no face."""
    if landmarks is None:
        landmarks = portrait_landmarks(image)
    if landmarks is None:
        return None
    landmarks = np.asarray(landmarks, float)
    geometry = (aligned_shape(landmarks) - mean_shape()).ravel()
    return np.concatenate([geometry, texture_values(image, landmarks)]).astype(np.float32)


def mean_shape() -> Points:
    """The average of `aligned_shape` over the train subjects."""
    return fitted_arrays("mean_shape")["points"]


def aligned_shape(landmarks: Points) -> Points:
    """Equation 1: level, centred on (0, 0), and scaled so that points 0 to 26 have perimeter 1."""
    outline = landmarks[np.r_[0:17, 26:16:-1, 0]]
    perimeter = np.linalg.norm(np.diff(outline, axis=0), axis=1).sum()
    return project(levelling(landmarks, 1 / max(perimeter, 1e-6), 0), landmarks)
