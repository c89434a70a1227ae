"""The 296-value face template of Medvedev et al. (2021, section 3.1).

Printed cards carry templates, so a version freezes the landmarks, the mean shape, the regions
and the quantisers.
"""

import numpy as np

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.shape import aligned_shape, mean_shape
from pcdata.biometrics.template_layout import TEMPLATE_SIZE
from pcdata.biometrics.texture import texture_values
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array, Image, Points

__all__ = ["TEMPLATE_SIZE", "TEMPLATE_VERSION", "extract_template", "mean_shape"]

TEMPLATE_VERSION = 1


def extract_template(image: Image, landmarks: Points | None = None) -> Array | None:
    """136 geometric, 80 HOG and 80 LBP values (float32), or None if the portrait has no face."""
    image = grey(image)
    if landmarks is None:
        landmarks = portrait_landmarks(image)
    if landmarks is None:
        return None
    landmarks = np.asarray(landmarks, float)
    geometry = (aligned_shape(landmarks) - mean_shape()).ravel()
    return np.concatenate([geometry, texture_values(image, landmarks)]).astype(np.float32)
