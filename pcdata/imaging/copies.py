"""Telling the copies of one exposure, which phones and clouds crop and resize.

A card's outline has one shape and slant in all of them. No hand repeats these to a thousandth.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pcdata.model.terms import Corners

_SAME_OUTLINE = 0.001  # of the card's diagonal, at every corner
_SAME_COLOUR = 8  # of 255


def copies_among(
    outlines: Sequence[Corners], colours: Sequence[Sequence[int]]
) -> Iterator[tuple[int, int]]:
    """Pair each copy's position with that of the first view of its exposure.

    A copy has the same colours, and an outline that is only shifted and scaled.
    """
    corners = np.reshape(outlines, (-1, 4, 2)) @ (1, 1j)
    corners -= corners.mean(axis=1, keepdims=True)
    corners /= np.linalg.norm(corners, axis=1, keepdims=True) + 1e-9  # about a diagonal
    slant = corners[:, 0].imag  # only neighbours in its order can be copies
    order = np.argsort(slant)
    starts, ends = np.searchsorted(slant[order], [slant - _SAME_OUTLINE, slant + _SAME_OUTLINE])
    tints = np.array(colours)
    is_free = np.ones(len(corners), bool)
    for own in np.flatnonzero(ends > starts + 1).tolist():
        if is_free[own]:
            is_free[own] = False
            near = order[starts[own] : ends[own]]
            near = near[is_free[near] & (abs(tints[near] - tints[own]) <= _SAME_COLOUR).all(axis=1)]
            copies = near[abs(corners[near] - corners[own]).max(axis=1) <= _SAME_OUTLINE]
            is_free[copies] = False
            yield from ((copy, own) for copy in copies.tolist())
