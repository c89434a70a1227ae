"""Telling the copies of one exposure, which phones and clouds crop, resize, turn and tone.

A card's outline has one shape and slant in all of them. No hand repeats these to a thousandth.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from math import hypot

from pcdata.model.terms import Corners

_SAME_OUTLINE = 0.001  # of the card's diagonal, at every corner
_SAME_COLOUR = 8  # of 255
_QUARTER_TURNS = (1, 1j, -1, -1j)


def copies_among(
    outlines: Sequence[Corners],
    colours: Sequence[Sequence[int]],
    times: Sequence[str | None] = (),
) -> Iterator[tuple[int, int]]:
    """Pair each copy's position with that of the first view of its exposure.

    A copy's outline is only shifted, scaled, mirrored or turned by quarters. A camera on a stand
    repeats an outline too, so other colours make another exposure, unless the `times` at which the
    photos were taken name just one.
    """
    shapes, times = list(map(_shape, outlines)), times or [None] * len(outlines)
    # No turn changes this, so only neighbours in its order can be copies.
    slants = [min(abs(shape[0].real), abs(shape[0].imag)) for shape in shapes]
    order = sorted(range(len(shapes)), key=slants.__getitem__)

    def is_copy(copy: int, own: int) -> bool:
        is_one_moment = len({times[copy], times[own]} - {None}) == 1
        tints = zip(colours[copy], colours[own], strict=True)
        is_alike = is_one_moment or all(abs(a - b) <= _SAME_COLOUR for a, b in tints)
        return is_alike and _is_same_shape(shapes[copy], shapes[own])

    taken = set()
    for own, slant in enumerate(slants):
        if own not in taken:
            start = bisect_left(order, slant - _SAME_OUTLINE, key=slants.__getitem__)
            end = bisect_right(order, slant + _SAME_OUTLINE, key=slants.__getitem__)
            for copy in order[start:end]:
                if copy > own and copy not in taken and is_copy(copy, own):
                    taken.add(copy)
                    yield copy, own


def _shape(outline: Corners) -> list[complex]:
    """The corners about their centre, in diagonals, and not mirrored."""
    points = [complex(*corner) for corner in outline]
    points = [point - sum(points) / 4 for point in points]
    size = hypot(*map(abs, points)) + 1e-9
    is_mirrored = (points[1] * points[0].conjugate()).imag < 0
    return [(point.conjugate() if is_mirrored else point) / size for point in points]


def _is_same_shape(first: list[complex], second: list[complex]) -> bool:
    return any(
        all(abs(a * turn - b) <= _SAME_OUTLINE for a, b in zip(first, second, strict=True))
        for turn in _QUARTER_TURNS
    )
