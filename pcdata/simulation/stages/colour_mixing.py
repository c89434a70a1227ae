"""A printer's whole colour behaviour, as a fitted polynomial in red, green and blue."""

from itertools import combinations_with_replacement
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pcdata.model.arrays import Array
from pcdata.simulation.planes import LUMA, Planes
from pcdata.simulation.stage import Scene, Stage, Within

_PRODUCTS = ["".join(t) for n in (1, 2, 3) for t in combinations_with_replacement("rgb", n)]
TERMS = ("1", *_PRODUCTS, "y4", "y5", "y6")
_FACTORS = [(TERMS.index(term[:-1]), TERMS.index(term[-1])) for term in _PRODUCTS[3:]]
_CHUNK = 1 << 13  # pixels whose terms stay in the processor's cache

Weights = dict[Literal[TERMS], Annotated[float, Within(-50, 50)]]  # type: ignore[valid-type]


class ColourMixing(Stage):
    """Each channel is a weighted sum of terms: `rg` is (red - 0.5) × (green - 0.5), and `y4`,
    which shapes the tone curve, is (2 × lightness - 1) to the fourth power."""

    red: Weights = Field({"1": 0.5, "r": 1})
    """The weight of each term, from `1` and `r` to `bbb`, and `y4` to `y6`."""
    green: Weights = Field({"1": 0.5, "g": 1})
    blue: Weights = Field({"1": 0.5, "b": 1})

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        return self.printed(planes)

    def printed(self, planes: Planes) -> Planes:
        channels = self.red, self.green, self.blue
        weights = np.array([[channel.get(term, 0) for term in TERMS] for channel in channels], "f4")
        colours = planes.reshape(3, -1)
        printed = np.empty_like(colours)
        for start in range(0, colours.shape[1], _CHUNK):
            chunk = np.s_[:, start : start + _CHUNK]
            np.matmul(weights, terms_of(colours[chunk]), out=printed[chunk])
        return printed.reshape(planes.shape)


def terms_of(colours: Array) -> Array:
    """From (3, n) colours to (len(TERMS), n)."""
    terms = np.empty((len(TERMS), colours.shape[1]), np.float32)
    terms[0] = 1
    np.subtract(colours, 0.5, out=terms[1:4])
    for row, (first, second) in enumerate(_FACTORS, 4):
        np.multiply(terms[first], terms[second], out=terms[row])
    lightness = (2 * LUMA) @ terms[1:4]
    terms[-3] = np.square(lightness * lightness)
    terms[-2] = terms[-3] * lightness
    terms[-1] = terms[-2] * lightness
    return terms
