"""The paper's section 3.2: PCA of the geometric and the texture values, each on their own."""

from dataclasses import dataclass

import numpy as np

from pcdata.biometrics.template_layout import GEOMETRY, TEMPLATE_SIZE, TEXTURE, TemplateKind
from pcdata.model.arrays import Array


@dataclass(frozen=True)
class Compression:
    """Each row of `axes` is a component: first the geometry's, strongest first, then texture's."""

    centre: Array
    axes: Array

    @classmethod
    def fit(cls, templates: Array) -> "Compression":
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
