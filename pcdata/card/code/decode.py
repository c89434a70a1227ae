"""Reading a Graphic Code from pixels, each costlier step only where the last has failed."""

from collections.abc import Iterator

import cv2
import numpy as np

from pcdata.card.code import parity
from pcdata.card.code.cells import Grid, grid_of
from pcdata.card.code.equaliser import Equaliser
from pcdata.card.code.realign import straightened
from pcdata.model.arrays import Array, Image
from pcdata.model.layout import CELL_DOTS, CodeField
from pcdata.model.terms import Rect

PX_PER_DOT = 4
_MARGIN_DOTS = 3
_MARGIN = _MARGIN_DOTS * PX_PER_DOT
_LINEAR = ((np.arange(256) / 255) ** 2.2).astype(np.float32)
_TURNS = 10
_LIKELY_LOAD, _MOST_LOAD = 0.85, 1.25  # error correction is the slowest step, above all in vain


def patch_place(field: CodeField) -> tuple[Rect, tuple[int, int]]:
    """The part of the card that `decode` wants, and at what size."""
    x, y, width, height = field.rect_mm
    columns, rows = (cells * CELL_DOTS for cells in field.cells)
    margin = _MARGIN_DOTS * width / columns
    size = columns * PX_PER_DOT + 2 * _MARGIN, rows * PX_PER_DOT + 2 * _MARGIN
    return (x - margin, y - margin, width + 2 * margin, height + 2 * margin), size


def decode(patch: Image, field: CodeField) -> bytes | None:
    """The message in a grey, rectified patch, if its check digits hold."""
    grid, size = grid_of(field), field.message_bytes
    long_shots = []
    for darkness, blur_dots in _attempts(patch, grid):
        equaliser = Equaliser(darkness, grid, blur_dots)
        if (message := _settle(equaliser, size)) is not None:
            return message
        if (load := parity.load(equaliser.doubt, size)) > _LIKELY_LOAD:
            long_shots.append((load, equaliser))
        elif (message := parity.repair(equaliser.symbols, equaliser.doubt, size)) is not None:
            return message
    load, equaliser = min(long_shots, key=lambda shot: shot[0], default=(np.inf, equaliser))
    return parity.repair(equaliser.symbols, equaliser.doubt, size) if load < _MOST_LOAD else None


def _attempts(patch: Image, grid: Grid) -> Iterator[tuple[Array, tuple[float, float]]]:
    yield _darkness(patch), (0.45, 0.45)
    yield _darkness(straightened(patch, PX_PER_DOT, _MARGIN, grid.expected_dots)), (0.45, 0.45)
    for blur_dots in ((0.5, 0.8), (0.8, 0.5)):
        yield _darkness(patch), blur_dots


def _darkness(patch: Image) -> Array:
    light = cv2.LUT(patch[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], _LINEAR)
    dots = cv2.resize(light, None, None, 1 / PX_PER_DOT, 1 / PX_PER_DOT, cv2.INTER_AREA)
    return 1 - dots / max(float(dots.max()), 1e-3)


def _settle(equaliser: Equaliser, message_bytes: int) -> bytes | None:
    """Refine the decisions until they pass their check or stop improving."""
    last = np.inf
    for turn in range(_TURNS):
        equaliser.decide()
        if (message := parity.checked(equaliser.symbols, message_bytes)) is not None:
            return message
        load = parity.load(equaliser.doubt, message_bytes)
        if turn >= 3 and load > 0.97 * last - 0.01:
            break
        last = load
        equaliser.refit()
    return None
