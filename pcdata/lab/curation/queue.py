"""`review`: the samples that wait for a person."""

from pathlib import Path

from pcdata.lab.curation.recording import Standing
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent


class Queue(Frozen):
    samples: list[Standing]


def review(name: str | Path, *, progress: Progress = silent) -> Queue:
    with open_dataset(name, "indexed", reading=True, progress=progress) as store:
        return Queue(samples=list(map(Standing.of, store.index.samples(status="review"))))
