"""Templates as the few bytes that a card carries, whole or compressed by PCA."""

from dataclasses import dataclass

import numpy as np

from pcdata.model.arrays import Array

BITS = 6


@dataclass(frozen=True)
class TemplateKind:
    """How many values a template keeps. `code` names the kind in a card's header."""

    code: int
    geometric: int
    texture: int

    @property
    def length(self) -> int:
        """The packed size in bytes."""
        return -(-(self.geometric + self.texture) * BITS // 8)


TEMPLATE_KINDS = {
    "full": TemplateKind(0, 136, 160),
    "120g160t": TemplateKind(1, 120, 160),
    "100g160t": TemplateKind(2, 100, 160),
    "136g140t": TemplateKind(3, 136, 140),
    "136g120t": TemplateKind(4, 136, 120),
}
_LOW = np.r_[np.full(136, -0.02), np.zeros(160)]
_STEP = np.r_[np.full(136, 0.04), np.full(160, 0.5)] / 63


def pack_template(template: Array, kind: str = "full") -> bytes:
    levels = np.clip(np.round((template - _LOW) / _STEP), 0, 63).astype(np.uint8)
    packed = np.packbits(np.unpackbits(levels[:, None], axis=1)[:, -BITS:]).tobytes()
    return packed[: TEMPLATE_KINDS[kind].length]


def unpack_template(data: bytes, kind: str = "full") -> Array:
    bits = np.unpackbits(np.frombuffer(data, np.uint8), count=296 * BITS).reshape(-1, BITS)
    return (_LOW + bits @ (1 << np.arange(BITS)[::-1]) * _STEP).astype(np.float32)
