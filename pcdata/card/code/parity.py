"""Bytes to symbols and back: check digits, and interleaved Reed-Solomon over GF(128)."""

import math
import zlib
from functools import cache

import numpy as np
from reedsolo import ReedSolomonError, RSCodec

from pcdata.model.arrays import Array

_BITS = 7
_BLOCK = 127
_CHECK_BYTES = 4
_SPARE = 4  # parity never spent on erasures, so that a wrong block is unlikely to pass


def data_symbols(message_bytes: int) -> int:
    return math.ceil((message_bytes + _CHECK_BYTES) * 8 / _BITS)


def protect(message: bytes, total: int) -> Array:
    """`total` symbols: the message and its check digits, then parity."""
    bits = np.unpackbits(np.frombuffer(message + _check_digits(message), np.uint8))
    data = np.pad(bits, (0, -len(bits) % _BITS)).reshape(-1, _BITS) @ (64 >> np.arange(_BITS))
    symbols = np.pad(data, (0, total - len(data)))
    for block, parity in _blocks(len(data), total):
        symbols[block] = list(_codec(parity).encode(bytes(symbols[block[:-parity]].tolist())))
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


def load(doubt: Array, message_bytes: int) -> float:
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


@cache
def _codec(parity: int) -> RSCodec:
    return RSCodec(parity, nsize=_BLOCK, c_exp=_BITS, prim=0x89)


def _check_digits(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(_CHECK_BYTES)
