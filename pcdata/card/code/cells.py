"""The grid of 3×3 cells: which carry the message, and what dots stand for each symbol.

Everything here is printed on paper, so none of it may change within a layout version.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from pcdata.model.arrays import Array, Image
from pcdata.model.layout import CELL_DOTS, CodeField

SYMBOLS = 128
WHITE, LIGHT, MID, DARK, BLACK = range(5)
_MEAN_INK = np.array([0, 2.6, 4.5, 6.4, 9]) / 9
_CARRIER_SHARE = 0.79
_PATTERNS = (np.arange(512)[:, None] >> np.arange(9) & 1).astype(np.float32)
_DOTS = _PATTERNS.sum(axis=1)


@dataclass(frozen=True)
class Grid:
    """Cells are numbered row by row. A pattern is 9 values, 1 for ink."""

    rows: int
    columns: int
    dictionaries: Array  # (2, 128, 9): the light and the dark pattern of each symbol
    carriers: Array  # the cell of each symbol in turn, scattered so that damage is spread out
    is_dark: Array  # for each carrier
    scrambler: Array  # for each carrier, so that padding does not show as a texture
    expected: Array  # (cells, 9): filler as it is printed, carriers as their mean

    def draw(self, symbols: Array) -> Array:
        """The dots of a whole code, (3 rows, 3 columns)."""
        return self.to_dots(self.dictionaries[self.is_dark, symbols ^ self.scrambler])

    def to_dots(self, carrier_patterns: Array) -> Array:
        cells = self.expected.copy()
        cells[self.carriers] = carrier_patterns
        blocks = cells.reshape(self.rows, self.columns, CELL_DOTS, CELL_DOTS)
        return blocks.swapaxes(1, 2).reshape(self.rows * CELL_DOTS, -1)

    def to_carriers(self, dots: Array) -> Array:
        blocks = dots.reshape(self.rows, CELL_DOTS, self.columns, CELL_DOTS)
        return blocks.swapaxes(1, 2).reshape(-1, CELL_DOTS**2)[self.carriers]

    @property
    def expected_dots(self) -> Array:
        return self.to_dots(self.expected[self.carriers])


@lru_cache(maxsize=32)
def grid_of(field: CodeField) -> Grid:
    tones = np.array([int(digit) for row in field.tones for digit in row])
    light, dark = (
        _shuffled(_PATTERNS[(low <= _DOTS) & (low + 2 >= _DOTS)], field.key, name)[:SYMBOLS]
        for low, name in ((1, "light"), (6, "dark"))
    )
    mid = _PATTERNS[(_DOTS == 4) | (_DOTS == 5)]
    expected = mid[_keyed(field.key, "filler", len(tones)) % len(mid)]
    for tone, pattern in ((WHITE, 0), (LIGHT, light.mean(0)), (DARK, dark.mean(0)), (BLACK, 1)):
        expected[tones == tone] = pattern
    carriers = _shuffled(np.flatnonzero((tones == LIGHT) | (tones == DARK)), field.key, "order")
    return Grid(
        rows=len(field.tones),
        columns=len(field.tones[0]),
        dictionaries=np.stack([light, dark]),
        carriers=carriers,
        is_dark=(tones[carriers] == DARK).astype(int),
        scrambler=(_keyed(field.key, "scrambler", len(carriers)) % SYMBOLS).astype(int),
        expected=expected,
    )


def halftone(picture: Image, columns: int, rows: int) -> tuple[str, ...]:
    """A grey picture as tones. The cells nearest to the two carrier greys become carriers."""
    small = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_AREA).astype(float)
    lightest, darkest = np.percentile(small, [97, 3])
    ink = np.clip((lightest - small.ravel()) / max(lightest - darkest, 1), 0, 1)
    distance = abs(ink[:, None] - _MEAN_INK)
    filler = distance[:, ::2].argmin(axis=1) * 2
    carrier = distance[:, 1::2].argmin(axis=1) * 2 + 1
    cost = distance[:, 1::2].min(axis=1) - distance[:, ::2].min(axis=1)
    # Among equals, filler goes along the picture's edges, which it sharpens.
    edges = abs(ink - cv2.GaussianBlur(ink.reshape(rows, columns), (0, 0), 1.5).ravel())
    scatter = _keyed("", "halftone", len(ink)) / 2**32
    ranks = np.argsort(np.argsort(cost + 0.3 * edges + 0.01 * scatter))
    tones = np.where(ranks < _CARRIER_SHARE * len(ink), carrier, filler).reshape(rows, columns)
    return tuple("".join(map(str, row)) for row in tones)


def carrier_count(columns: int, rows: int) -> int:
    return int(np.ceil(_CARRIER_SHARE * columns * rows))


def _keyed(key: str, purpose: str, count: int) -> Array:
    """Random numbers that no release of NumPy can change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose}/{key}".encode()).digest(4 * count), "<u4")


def _shuffled(values: Array, key: str, purpose: str) -> Array:
    return values[np.argsort(_keyed(key, purpose, len(values)), kind="stable")]
