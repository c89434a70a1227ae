"""A dataset or a release, for reading from Python."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcdata.lab.opening import open_dataset
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.model.recipe import Recipe
from pcdata.model.sample import Sample

if TYPE_CHECKING:
    from pcdata.lab.training_pairs import TrainingPairs

_SHOWN: list["Dataset"] = []  # FiftyOne reads their temporary stand-ins until the process ends


class Dataset:
    """What `pcdata.open` gives. It can be pickled, and opens the folder again when loaded."""

    def __init__(self, name: str | Path) -> None:
        self.folder, opened = Path(name).resolve(), ExitStack()
        self._store = opened.enter_context(
            open_dataset(name, "stored", reading=True, or_release=True)
        )
        weakref.finalize(self, opened.close)

    def __repr__(self) -> str:
        return f"pcdata.open({str(self.folder)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.folder,)

    @property
    def recipe(self) -> Recipe:
        return self._store.recipe

    def samples(self, **filters: Any) -> Iterator[Sample]:
        """The manifest's rows, such as `samples(status="accepted", split="train")`.

        A filter's value may be a list. `role="selfie"` gives the selfies.
        """
        with open_dataset(self._store.root, "indexed") as store:
            return iter(list(store.index.samples(**{"role": ["capture", "portrait"]} | filters)))

    def pairs(
        self,
        *,
        size: tuple[int, int] | None = None,
        jobs: int | None = None,
        progress: Progress = silent,
        **filters: Any,
    ) -> "TrainingPairs":
        """Give each capture beside what was printed, on one pixel grid, for training.

        Args:
            size: The width and height in pixels to resize both to. By default, the portrait's own.
            jobs: Worker processes, for the preparation that a first call does.
            progress: Hears of that work.
            filters: As for `samples`. `status` is `"accepted"` and `presentation` is `"direct"`
                unless you give them.

        Returns:
            A picklable sequence of `(printed, captured, sample)`, which a PyTorch DataLoader takes
            as it is. The pictures are uint8 arrays of shape (height, width, 3), in RGB order.

        Example:
            >>> printed, captured, sample = pcdata.open("demo").pairs(split="train")[0]
        """
        from pcdata.lab.training_pairs import training_pairs

        filters = {"status": "accepted", "presentation": "direct"} | filters
        with open_dataset(self._store.root, "indexed") as store:
            pairs = training_pairs(store, filters, size and (size[0], size[1]), jobs, progress)
        pairs.owner = self
        return pairs

    def face(self, sample: Sample) -> Image:
        """The rectified portrait, as RGB."""
        return self._read(sample, sample.face and self._store.root / sample.face, "face")

    def card(self, sample: Sample) -> Image:
        """The rectified card, as RGB."""
        return self._read(sample, sample.card and self._store.root / sample.card, "card")

    def original(self, sample: Sample) -> Image:
        """The picture that was printed, before its passport crop."""
        store, key = self._store, sample.original_id
        if store.is_release and key and key not in store.originals:
            raise PcdataError(f"{self.folder} was exported without --with-originals, so has none.")
        return self._read(sample, key and store.original_path(store.originals[key]), "original")

    def to_fiftyone(self) -> Any:
        """The grouped FiftyOne dataset that `pcdata view` shows."""
        from pcdata.fiftyone_app.notebook import to_fiftyone

        if self._store.is_stand_in:
            _SHOWN.append(self)
        return to_fiftyone(self._store.root)

    def _read(self, sample: Sample, path: Path | str | None, what: str) -> Image:
        from pcdata.imaging.decode import read_image

        if not path:
            raise PcdataError(f"Sample {sample.sample_id} has no {what}. Use accepted samples.")
        return read_image(Path(path))


def open(name: str | Path) -> Dataset:
    """Open a dataset or a release for reading. Its folder may be read-only.

    Args:
        name: The folder.

    Example:
        >>> dataset = pcdata.open("demo")
        >>> faces = [dataset.face(sample) for sample in dataset.samples(status="accepted")]
    """
    return Dataset(name)
