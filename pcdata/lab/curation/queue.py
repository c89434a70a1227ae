"""`review`: the samples that wait for a person."""

from contextlib import closing
from pathlib import Path

from pcdata.lab.curation.recording import Standing
from pcdata.lab.erasure.finish import bring_up_to_date
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store


class Queue(Frozen):
    samples: list[Standing]


def review(name: str | Path, *, progress: Progress = silent) -> Queue:
    with closing(Store(name)) as store:
        restore_index(store, progress)
        return Queue(samples=list(map(Standing.of, store.index.samples(status="review"))))


def restore_index(store: Store, progress: Progress) -> None:
    """The index is disposable, so an empty one does not mean that there are no samples."""
    if not store.index.count_by(["role"]):
        bring_up_to_date(store, progress=progress)
