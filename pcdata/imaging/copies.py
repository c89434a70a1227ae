"""Telling the copies of one exposure, which phones and clouds crop, resize and turn.

A card's outline has one shape and slant in all of them. No hand repeats these to a thousandth.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pcdata.model.terms import Corners

_SAME_OUTLINE = 0.001  # of the card's diagonal, at every corner
_SAME_COLOUR = 8  # of 255


def copies_among(
    outlines: Sequence[Corners], colours: Sequence[Sequence[int]] | None = None
) -> Iterator[tuple[int, int]]:
    """Pair each copy's position with that of the first view of its exposure.

    A copy has the same colours, and an outline that is shifted, scaled, mirrored or turned by
    quarters.
    """
    corners = np.reshape(outlines, (-1, 4, 2)) @ (1, 1j)
    corners -= corners.mean(axis=1, keepdims=True)
    corners /= np.linalg.norm(corners, axis=1, keepdims=True) + 1e-9  # about a diagonal
    # No quarter turn or mirror changes this, so only neighbours in its order can be copies.
    slant = np.minimum(abs(corners[:, 0].real), abs(corners[:, 0].imag))
    order = np.argsort(slant)
    starts, ends = np.searchsorted(slant[order], [slant - _SAME_OUTLINE, slant + _SAME_OUTLINE])
    tints = np.zeros((len(corners), 1)) if colours is None else np.array(colours)
    turns, is_free = np.array([1, 1j, -1, -1j])[:, None, None], np.ones(len(corners), bool)
    for own in np.flatnonzero(ends > starts + 1).tolist():
        if is_free[own]:
            is_free[own] = False
            near = order[starts[own] : ends[own]]
            near = near[is_free[near] & (abs(tints[near] - tints[own]) <= _SAME_COLOUR).all(axis=1)]
            ways = np.concatenate([turns * corners[own], turns * corners[own].conj()])
            copies = near[abs(ways - corners[near]).max(axis=2).min(axis=0) <= _SAME_OUTLINE]
            is_free[copies] = False
            yield from ((copy, own) for copy in copies.tolist())
