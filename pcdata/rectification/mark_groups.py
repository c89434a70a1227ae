"""Sorting the marks in a photo into cards. Every card has the same marks."""

from collections.abc import Sequence

import cv2
import numpy as np

from pcdata.imaging.geometry import project, rectangle
from pcdata.model.arrays import Homography, Points
from pcdata.model.terms import Rect
from pcdata.rectification.marks import Mark

_MAX_MISS = 0.35  # how far a mark may be from where it is expected, for its distance from the rest
_MAX_SHAPE_ERROR = 0.6  # of its corners, for its side


def group_marks(marks: Sequence[Mark], places_mm: Sequence[Rect]) -> list[tuple[Homography, int]]:
    """For each card with two marks or more: a rough homography from millimetres, and its marks."""
    printed = [rectangle(*place) for place in places_mm]
    free, cards = [mark for mark in marks if mark.number < len(printed)], []
    for seed in sorted(free, key=lambda mark: (mark.number, *mark.corners[0])):
        if not any(seed is mark for mark in free):
            continue
        group = [seed]
        while (mark := _best_addition(group, free, printed)) is not None:
            group.append(mark)
        if len(group) > 1:
            cards.append((_fit(group, printed), len(group)))
            free = [mark for mark in free if not any(mark is taken for taken in group)]
    return cards


def _best_addition(group: list[Mark], free: list[Mark], printed: list[Points]) -> Mark | None:
    taken = {mark.number for mark in group}
    others = [m for m in free if m.number not in taken and m.mirrored == group[0].mirrored]
    if not others:
        return None
    seen = project(np.linalg.pinv(_fit(group, printed)), [mark.corners for mark in others])
    expected = np.array([printed[mark.number] for mark in others])
    known = np.array([printed[number][0] for number in taken])
    reach = np.linalg.norm(expected[:, :1] - known, axis=2).min(axis=1)
    offset = (seen - expected).mean(axis=1)
    miss = np.linalg.norm(offset, axis=1)
    shape_error = abs(seen - expected - offset[:, None]).max(axis=(1, 2))
    side = printed[0][1, 0] - printed[0][0, 0]
    fits = (miss < _MAX_MISS * reach) & (shape_error < _MAX_SHAPE_ERROR * side)
    return others[int(np.where(fits, reach + 3 * miss, np.inf).argmin())] if fits.any() else None


def _fit(group: list[Mark], printed: list[Points]) -> Homography:
    """Perspective once three marks can show it; until then it would be mostly noise."""
    source = np.vstack([printed[mark.number] for mark in group])
    target = np.vstack([mark.corners for mark in group])
    if len(group) > 2 and (homography := cv2.findHomography(source, target)[0]) is not None:
        return homography
    affine = np.linalg.lstsq(np.c_[source, np.ones(len(source))], target, rcond=None)[0]
    return np.vstack([affine.T, [0, 0, 1]])
