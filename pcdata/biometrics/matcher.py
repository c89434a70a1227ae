"""What a matcher is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pcdata.biometrics.embedding import Embedder, Embeddings
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.errors import PcdataError
from pcdata.store.files import write_atomic


@dataclass(frozen=True)
class Faces:
    """Pictures of faces, one to a row. Pixels are read only when asked for."""

    role: Literal["reference", "probe"]
    ids: Array
    paths: Array
    templates: Array  # (n, 296), with a row of NaN where no face was found
    landmarks_of: Callable[[str], Points | None] = lambda _: None
    embeddings: Embeddings | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Array) -> "Faces":
        cached = self.embeddings
        return replace(
            self,
            ids=self.ids[rows],
            paths=self.paths[rows],
            templates=self.templates[rows],
            embeddings=cached and replace(cached, rows=cached.rows[rows]),
        )

    def image(self, row: int) -> Image:
        return read_image(Path(self.paths[row]))

    def landmarks(self, row: int) -> Points | None:
        """68 points in the pixels of `image(row)`."""
        return self.landmarks_of(self.ids[row])

    def has_template(self) -> Array:
        return ~np.isnan(self.templates[:, 0])

    def embedded(self) -> Embeddings:
        """What the matcher's `embedder` made of these faces."""
        if self.embeddings is None:
            raise RuntimeError("Only an evaluation embeds faces. Use `embedder.embed` outside one.")
        return self.embeddings


@dataclass(frozen=True)
class Training:
    """The train subjects' faces, and a balanced list of pairs of them as row numbers."""

    references: Faces
    probes: Faces
    reference_rows: Array
    probe_rows: Array
    genuine: Array
    reference_subjects: Array  # a number for each row of `references`
    probe_subjects: Array
    seed: int = 0
    name: str = ""  # of the fold

    def with_templates(self) -> "Training":
        """Only the pairs whose two faces both gave a template."""
        kept = self.references.has_template()[self.reference_rows]
        kept &= self.probes.has_template()[self.probe_rows]
        if not (kept & self.genuine).any():
            fix = "Check in `pcdata view` that they show faces"
            raise PcdataError(f"No capture of a train subject gave a template. {fix}.")
        return replace(
            self,
            reference_rows=self.reference_rows[kept],
            probe_rows=self.probe_rows[kept],
            genuine=self.genuine[kept],
        )

    def template_pairs(self) -> tuple[Array, Array]:
        """The reference's and the probe's template for each pair."""
        references = self.references.templates[self.reference_rows]
        return references, self.probes.templates[self.probe_rows]


class Matcher(ABC):
    """Compare faces. Subclass this and write `score`; `fit` and `describe` are optional.

    Example:
        >>> class Nearest(Matcher):
        ...     def score(self, reference, probes):
        ...         return -np.linalg.norm(probes - reference, axis=1)
        >>> pcdata.evaluate("demo", Nearest()).eer
    """

    arrays: dict[str, Array] | None = None
    """What `fit` learned. An evaluation saves it."""
    embedder: Embedder | None = None
    """If set, an evaluation runs it once on each picture, and `faces.embedded()` has the rows."""
    chosen_threshold: float | None = None
    """If set, as by `fit`, it is used in place of the best threshold on the training pairs."""

    @property
    def needs_training(self) -> bool:
        return type(self).fit is not Matcher.fit

    def fit(self, training: Training) -> None:  # noqa: B027
        """Learn from the train subjects. It is called for each fold, and must start afresh."""

    def describe(self, faces: Faces) -> Array:
        """A row of numbers for each face, or of NaN where there is none. Called in batches."""
        return faces.templates

    @abstractmethod
    def score(self, reference: Array, probes: Array) -> Array:
        """One reference's row against several probes' rows. Higher means more alike."""

    def save(self, path: Path) -> None:
        save_arrays(path, self.arrays or {})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        matcher = cls()
        with np.load(path, allow_pickle=False) as archive:
            matcher.arrays = dict(archive)
        return matcher

    def fitted(self) -> dict[str, Array]:
        if self.arrays is None:
            raise RuntimeError(f"Fit or load {type(self).__name__} before using it.")
        return self.arrays


def save_arrays(path: Path, arrays: dict[str, Array]) -> None:
    content = BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_atomic(path, content.getvalue())
