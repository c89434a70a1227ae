"""A message as dots: its check digits and parity, and the cells of a picture that carry them."""

import hashlib
import math
import zlib
from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from reedsolo import ReedSolomonError, RSCodec

from pcdata.imaging.filters import blur
from pcdata.model.arrays import Array, Image
from pcdata.model.layout import CELL_DOTS, CodeField

SYMBOLS = 128
WHITE, LIGHT, MID, DARK, BLACK = range(5)
_MEAN_INK = np.array([0, 2.6, 4.5, 6.4, 9]) / 9
_CARRIER_SHARE = 0.79
_PATTERNS = (np.arange(512)[:, None] >> np.arange(9) & 1).astype(np.float32)
_DOTS = _PATTERNS.sum(axis=1)

_BITS = 7
_BLOCK = 127
_CHECK_BYTES = 4
_SPARE = 4  # parity never spent on erasures, so that a wrong block is unlikely to pass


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


def encode(message: bytes, field: CodeField) -> Image:
    """Draw a message as a black and white picture with one pixel for each dot."""
    grid = grid_of(field)
    return (255 - 255 * grid.draw(protect(message, len(grid.carriers)))).astype("uint8")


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
    edges = abs(ink - blur(ink.reshape(rows, columns), 1.5).ravel())
    scatter = _keyed("", "halftone", len(ink)) / 2**32
    ranks = np.argsort(np.argsort(cost + 0.3 * edges + 0.01 * scatter))
    tones = np.where(ranks < _CARRIER_SHARE * len(ink), carrier, filler).reshape(rows, columns)
    return tuple("".join(map(str, row)) for row in tones)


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


def carrier_count(columns: int, rows: int) -> int:
    return int(np.ceil(_CARRIER_SHARE * columns * rows))


def data_symbols(message_bytes: int) -> int:
    return math.ceil((message_bytes + _CHECK_BYTES) * 8 / _BITS)


def protect(message: bytes, total: int) -> Array:
    """`total` symbols: the message and its check digits, then parity."""
    bits = np.unpackbits(np.frombuffer(message + _check_digits(message), np.uint8))
    data = np.pad(bits, (0, -len(bits) % _BITS)).reshape(-1, _BITS) @ (64 >> np.arange(_BITS))
    symbols = np.pad(data, (0, total - len(data)))
    for block, parity in _blocks(len(data), total):
        symbols[block[-parity:]] = _parity_of(symbols[block[:-parity]].tolist(), parity)
    return symbols


def checked(symbols: Array, message_bytes: int) -> bytes | None:
    """The message, if the symbols pass their check as they stand."""
    data = symbols[: data_symbols(message_bytes), None]
    packed = np.packbits(data >> np.arange(_BITS)[::-1] & 1).tobytes()
    message = packed[:message_bytes]
    return message if packed[message_bytes:][:_CHECK_BYTES] == _check_digits(message) else None


def repair(symbols: Array, doubt: Array, message_bytes: int) -> bytes | None:
    """Correct the most doubtful blocks first. `doubt` is each symbol's chance of being wrong."""
    symbols = symbols.copy()
    blocks = _blocks(data_symbols(message_bytes), len(symbols))
    for block, parity in sorted(blocks, key=lambda b: -doubt[b[0][: -b[1]]].sum()):
        corrected = _correct(symbols[block], doubt[block], parity)
        if corrected is None:
            return None
        symbols[block] = corrected
        if (message := checked(symbols, message_bytes)) is not None:
            return message
    return None


def repair_load(doubt: Array, message_bytes: int) -> float:
    """The share of the parity that correction is expected to use. Far above 1 it is hopeless."""
    spent = np.minimum(1, 2 * doubt).sum()
    return float(spent / (len(doubt) - data_symbols(message_bytes)))


def _correct(block: Array, doubt: Array, parity: int) -> list[int] | None:
    order = np.argsort(-doubt)[: parity - _SPARE]
    for erased in dict.fromkeys(
        tuple(order[doubt[order] > level].tolist()) for level in (0.5, 0.1)
    ):
        try:
            return list(_codec(parity).decode(bytes(block.tolist()), erase_pos=list(erased))[1])
        except (ReedSolomonError, ZeroDivisionError):
            continue
    return None


def _blocks(data: int, total: int) -> list[tuple[Array, int]]:
    """Each block's positions, data first, and how many of them are parity."""
    count = math.ceil(total / _BLOCK)
    blocks = [np.arange(first, total, count) for first in range(count)]
    return [(block, int((block >= data).sum())) for block in blocks]


def _parity_of(data: list[int], parity: int) -> list[int]:
    """Divide by the generator, with the remainder in one integer. reedsolo is 20 times slower."""
    table, top, remainder = _remainders(parity), 8 * (parity - 1), 0
    for symbol in data:
        remainder = (remainder % (1 << top) << 8) ^ table[remainder >> top ^ symbol]
    return list(remainder.to_bytes(parity))


@cache
def _remainders(parity: int) -> list[int]:
    return [int.from_bytes(_codec(parity).encode(bytes([n]))[1:]) for n in range(SYMBOLS)]


@cache
def _codec(parity: int) -> RSCodec:
    return RSCodec(parity, nsize=_BLOCK, c_exp=_BITS, prim=0x89)


def _check_digits(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(_CHECK_BYTES)


def _keyed(key: str, purpose: str, count: int) -> Array:
    """Random numbers that no release of NumPy can change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose}/{key}".encode()).digest(4 * count), "<u4")


def _shuffled(values: Array, key: str, purpose: str) -> Array:
    return values[np.argsort(_keyed(key, purpose, len(values)), kind="stable")]
