"""A dataset, for reading from Python."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pcdata.lab.opening import open_dataset
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Recipe
from pcdata.model.sample import Sample


class Dataset:
    def __init__(self, name: str | Path) -> None:
        self.folder, opened = Path(name).resolve(), ExitStack()
        self._store = opened.enter_context(open_dataset(name, "stored", reading=True))
        weakref.finalize(self, opened.close)

    def __repr__(self) -> str:
        return f"pcdata.open({str(self.folder)!r})"

    @property
    def recipe(self) -> Recipe:
        return self._store.recipe

    def samples(self, **filters: Any) -> Iterator[Sample]:
        """The manifest's rows, such as `samples(status="accepted", split="train")`.

        A filter's value may be a list. `role="selfie"` gives the selfies.
        """
        with open_dataset(self._store.root, "indexed") as store:
            return iter(list(store.index.samples(**{"role": ["capture", "portrait"]} | filters)))

    def face(self, sample: Sample) -> Image:
        """The rectified portrait, as RGB."""
        return self._read(sample, sample.face and self._store.root / sample.face, "face")

    def card(self, sample: Sample) -> Image:
        return self._read(sample, sample.card and self._store.root / sample.card, "card")

    def original(self, sample: Sample) -> Image:
        """The picture that was printed, before its passport crop."""
        store, key = self._store, sample.original_id
        return self._read(sample, key and store.original_path(store.originals[key]), "original")

    def to_fiftyone(self) -> Any:
        """The grouped FiftyOne dataset that `pcdata view` shows."""
        from pcdata.fiftyone_app.notebook import to_fiftyone

        return to_fiftyone(self.folder)

    def _read(self, sample: Sample, path: Path | str | None, what: str) -> Image:
        from pcdata.imaging.decode import read_image

        if not path:
            raise PcdataError(f"Sample {sample.sample_id} has no {what}. Use accepted samples.")
        return read_image(Path(path))


def open(name: str | Path) -> Dataset:
    """Open a dataset for reading. Its folder may be read-only.

    Args:
        name: The dataset's folder.

    Example:
        >>> dataset = pcdata.open("demo")
        >>> faces = [dataset.face(sample) for sample in dataset.samples(status="accepted")]
    """
    return Dataset(name)
