"""Telling the copies of one exposure, which phones and clouds crop, resize and turn.

A card's outline has one shape and slant in all of them. No hand repeats these to a thousandth.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pcdata.model.terms import Corners

_SAME_OUTLINE = 0.001  # of the card's diagonal, at every corner


def copies_among(outlines: Sequence[Corners]) -> Iterator[tuple[int, int]]:
    """Find pairs of positions, the later first, that differ only as copies of a photo do.

    That is by a shift, a scale, a quarter turn or a mirror.
    """
    corners = np.reshape(outlines, (-1, 4, 2)) @ (1, 1j)
    corners -= corners.mean(axis=1, keepdims=True)
    corners /= np.linalg.norm(corners, axis=1, keepdims=True) + 1e-9  # about a diagonal
    # No quarter turn or mirror changes this, so only neighbours in its order can be copies.
    slant = np.minimum(abs(corners[:, 0].real), abs(corners[:, 0].imag))
    order = np.argsort(slant)
    ends = np.searchsorted(slant[order], slant[order] + _SAME_OUTLINE, side="right")
    turns = np.array([1, 1j, -1, -1j])[:, None, None]
    for place in np.flatnonzero(ends > np.arange(len(order)) + 1):
        own, near = int(order[place]), order[place + 1 : ends[place]]
        ways = np.concatenate([turns * corners[own], turns * corners[own].conj()])
        for other in near[abs(ways - corners[near]).max(axis=2).min(axis=0) <= _SAME_OUTLINE]:
            yield max(own, int(other)), min(own, int(other))
