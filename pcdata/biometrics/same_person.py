"""Whether a selfie looks like the person whom it is filed under. Good for a warning, no more."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import dlib
import numpy as np

from pcdata.biometrics.default_matcher import CardMatcher
from pcdata.biometrics.dlib_models import RECOGNITION_MODEL, installed_model, model_path
from pcdata.biometrics.landmarks import aligned_face
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.model.arrays import Array, Image, Points


@dataclass(frozen=True)
class Looks:
    """A way to describe faces, and what the Euclidean distances between descriptions mean."""

    name: str
    describe: Callable[[Image, Points], Array]
    alike: float
    """Nearer than this, two faces may be one person's."""
    margin: float
    """How much nearer somebody else must be than the claimed person."""
    unlike: float
    """Further than this, they are two people's."""

    def is_nearer(self, other: Array | float, own: Array | float) -> Array:
        """Whether, by these distances, a face is likely another's and not the claimed person's."""
        return other < np.minimum(self.alike, own - self.margin)


def best_looks() -> Looks:
    """dlib's ResNet if it is installed, and else the template: a warning is worth no download."""
    if installed_model(RECOGNITION_MODEL):
        return Looks("resnet", _embedding, alike=0.6, margin=0.1, unlike=0.7)
    # Light and pose move a template too far for distance alone to tell a stranger.
    return Looks(f"template-{TEMPLATE_VERSION}", _template, alike=1.05, margin=0.15, unlike=np.inf)


def _embedding(image: Image, landmarks: Points) -> Array:
    chip = np.ascontiguousarray(aligned_face(image, landmarks, "dlib"))
    return np.array(_resnet().compute_face_descriptor(chip), np.float32)


def _template(image: Image, landmarks: Points) -> Array:
    projected = CardMatcher().project(np.asarray(extract_template(image, landmarks)))
    return projected / max(float(np.linalg.norm(projected)), 1e-9)


@cache
def _resnet() -> Any:
    path = model_path(RECOGNITION_MODEL)
    with contextlib.chdir(path.parent):  # on Windows, dlib opens only ASCII paths
        return dlib.face_recognition_model_v1(path.name)
