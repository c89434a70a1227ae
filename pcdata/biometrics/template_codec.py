"""Templates as the few bytes that a card carries, whole or compressed by PCA.

Each value is measured in spreads from the train subjects' mean. The levels are close together near
that mean and further apart towards `_REACH`, so that an unusual face is coarser but not clipped.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pcdata.biometrics.landmarks import fitted_arrays
from pcdata.biometrics.template_layout import (
    BITS_PER_VALUE,
    GEOMETRY,
    TEMPLATE_SIZE,
    TEXTURE,
    TemplateKind,
    template_kind,
)
from pcdata.model.arrays import Array

_REACH, _KNEE = 10.0, 2.0
_LEVELS = _KNEE * np.sinh(np.linspace(-1, 1, 2**BITS_PER_VALUE) * np.arcsinh(_REACH / _KNEE))
_BOUNDARIES = (_LEVELS[1:] + _LEVELS[:-1]) / 2
_BIT_VALUES = 1 << np.arange(BITS_PER_VALUE)[::-1]


@dataclass(frozen=True)
class TemplatePca:
    """Each row of `axes` is a component: first the geometry's, strongest first, then texture's."""

    centre: Array
    axes: Array

    @classmethod
    def fit(cls, templates: Array) -> "TemplatePca":
        centre = templates.mean(axis=0, dtype=float)
        axes = np.zeros((TEMPLATE_SIZE, TEMPLATE_SIZE))
        for part in (GEOMETRY, TEXTURE):
            centred = templates[:, part] - centre[part]
            axes[part, part] = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
        return cls(centre, axes)

    def basis(self, kind: TemplateKind) -> Array:
        """One row for each value that the kind keeps. A part that is kept whole is not rotated."""
        rows = []
        for part, kept in ((GEOMETRY, kind.geometric), (TEXTURE, kind.texture)):
            whole = kept == part.stop - part.start
            rows.append((np.eye(TEMPLATE_SIZE) if whole else self.axes)[part][:kept])
        return np.concatenate(rows)

    def compress(self, templates: Array, kind: TemplateKind) -> Array:
        return (templates - self.centre) @ self.basis(kind).T

    def expand(self, values: Array, kind: TemplateKind) -> Array:
        """296 values again, less what the dropped components held."""
        return (values @ self.basis(kind) + self.centre).astype(np.float32)


def pack_template(template: Array, kind: str = "full") -> bytes:
    """`TEMPLATE_KINDS[kind].length` bytes."""
    return np.packbits(_quantise(template, kind)[:, None] & _BIT_VALUES > 0).tobytes()


def unpack_template(data: bytes, kind: str = "full") -> Array:
    """296 float32 values again."""
    size = template_kind(kind)
    if len(data) != size.length:
        raise ValueError(f"A '{kind}' template takes {size.length} bytes, not {len(data)}.")
    count = (size.geometric + size.texture) * BITS_PER_VALUE
    bits = np.unpackbits(np.frombuffer(data, np.uint8), count=count)
    return _restore(bits.reshape(-1, BITS_PER_VALUE) @ _BIT_VALUES, kind)


def as_carried(templates: Array, kind: str = "full") -> Array:
    """What a verifier would read back from cards that carry these templates, one to a row."""
    return _restore(_quantise(templates, kind), kind)


def _quantise(templates: Array, kind: str) -> Array:
    values = _compression().compress(templates, template_kind(kind))
    return np.searchsorted(_BOUNDARIES, values / fitted_arrays("quantisers")[f"spread_{kind}"])


def _restore(levels: Array, kind: str) -> Array:
    values = _LEVELS[levels] * fitted_arrays("quantisers")[f"spread_{kind}"]
    return _compression().expand(values, template_kind(kind))


@cache
def _compression() -> TemplatePca:
    arrays = fitted_arrays("quantisers")
    return TemplatePca(arrays["centre"].astype(float), arrays["axes"].astype(float))
