"""The colour behaviour that all of a rig's captures share, and how each differs from it."""

from collections.abc import Iterable

import cv2
import numpy as np

from pcdata.model.arrays import Array
from pcdata.simulation.planes import Planes, blur, resized
from pcdata.simulation.spectrum import TO_OPPONENT
from pcdata.simulation.stages.colour_mixing import TERMS, ColourMixing, terms_of
from pcdata.simulation.stages.rendering import Rendering, departures
from pcdata.simulation.stages.uneven_light import UnevenLight

_COLOUR_SIGMA_MM = 0.35  # colour is compared at a scale that no blur of a usable capture reaches
_UNSEEN_WEIGHT = 0.001
_MEAN_WEIGHT = 0.3
_RIDGE = 2e-5


def coarse(planes: Array, px_per_mm: float) -> Array:
    """Reduced and blurred, as (planes, samples)."""
    sigma_px = _COLOUR_SIGMA_MM * px_per_mm
    step = max(1, int(sigma_px))
    height, width = (side // step for side in planes.shape[1:])
    small = resized(planes[:, : height * step, : width * step], (width, height), cv2.INTER_AREA)
    return blur(small, sigma_px / step).reshape(len(planes), -1).astype(float)


def colour_moments(original: Planes, captures: Iterable[Planes], px_per_mm: float) -> Array:
    """The normal equations of one print, as a (terms, terms + 3) matrix. They add up."""
    terms = terms_of(original.reshape(3, -1)).reshape(-1, *original.shape[1:])
    inputs = coarse(terms, px_per_mm)
    outputs = np.mean([coarse(capture, px_per_mm) for capture in captures], axis=0)
    both = np.vstack([inputs, outputs])
    # A print's mean colour says more about that day's light than about the printer.
    both -= (1 - _MEAN_WEIGHT) * both.mean(axis=1, keepdims=True)
    return both[: len(TERMS)] @ both.T / both.shape[1]


def fit_colour_mixing(moments: Array) -> ColourMixing:
    """Faces show few colours. The others are held near a plain loss of contrast and colour."""
    gram, products = moments[:, : len(TERMS)], moments[:, len(TERMS) :]
    as_they_are = 1e-3 * np.eye(4)[:, 1:]
    linear = np.linalg.solve(
        gram[:4, :4] + np.diag([0, 1e-3, 1e-3, 1e-3]), products[:4] + as_they_are / 2
    )
    greys = np.tile(np.linspace(0, 1, 50), (3, 1))
    cube = terms_of(np.hstack([np.mgrid[0:1:7j, 0:1:7j, 0:1:7j].reshape(3, -1), greys])).astype(
        float
    )
    prior = _UNSEEN_WEIGHT * cube @ cube.T / cube.shape[1]
    weights = np.linalg.solve(gram + prior, products + prior[:, :4] @ linear).round(4)
    red, green, blue = (dict(zip(TERMS, column.tolist(), strict=True)) for column in weights.T)
    return ColourMixing(red=red, green=green, blue=blue)


class RenderingFit:
    """Finds how the tone, colour and light of each capture of one print differ from the usual."""

    def __init__(self, printed: Planes, position_cm: Array, px_per_mm: float) -> None:
        """`position_cm` holds each pixel's x and y from the middle of the picture."""
        self._terms = coarse(departures(printed), px_per_mm)
        self._position = coarse(position_cm, px_per_mm)
        self._before = TO_OPPONENT @ coarse(printed, px_per_mm)
        self._px_per_mm = px_per_mm

    def of(self, capture: Planes) -> tuple[Rendering, UnevenLight]:
        terms, position, before = self._terms, self._position, self._before
        after = TO_OPPONENT @ coarse(capture, self._px_per_mm)
        lightness = _ridge([*terms[[0, 1, 4]], *(position * after[0])], after[0] - before[0])
        unlit = after / (1 + lightness[3:] @ position)
        red, yellow = (_ridge(terms[[0, 1 + c, 1]], unlit[c] - before[c]) for c in (1, 2))
        values = np.clip([*lightness[:3], *red, *yellow], -3, 3).tolist()
        across, down = np.clip(lightness[3:], -1, 1).tolist()
        rendering = Rendering(**dict(zip(Rendering.model_fields, values, strict=True)))
        return rendering, UnevenLight(across_per_cm=across, down_per_cm=down)


def _ridge(terms: Iterable[Array], target: Array) -> Array:
    design = np.array(terms)
    gram = design @ design.T / len(target)
    return np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), design @ target / len(target))
