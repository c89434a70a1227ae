"""The `import` verb: a dataset from portraits that are rectified already."""

from pathlib import Path

from pcdata.lab.import_layout import filed_subjects
from pcdata.lab.ingestion.batches import batch_settings
from pcdata.lab.ingestion.importing import store_portraits
from pcdata.lab.ingestion.sources import open_batch, plain_name
from pcdata.lab.issuing.recipe_file import recipe_text
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.doubt import Doubt
from pcdata.lab.people.twins import find_twins
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent
from pcdata.model.recipe import Recipe
from pcdata.model.terms import Origin
from pcdata.store.store import Store


class Misfiled(Frozen):
    sample_id: str
    source: str
    subject: str | None
    """The one that it is filed under."""
    likely_subject: str | None
    """Null if it is like none of the originals."""


class Imported(Frozen):
    """The counts by status are of all the dataset's imported portraits."""

    new: int
    subjects: int
    accepted: int
    review: int
    rejected: int
    misfiled: tuple[Misfiled, ...]
    left_out: dict[str, str]
    """Files or subjects, and why."""
    doubts: list[Doubt]
    """Subjects who may be one person."""


def import_portraits(
    name: str | Path,
    folder: str | Path,
    *,
    originals: str | Path | None = None,
    simulated: bool = False,
    device: str | None = None,
    lighting: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Imported:
    """Make the dataset if it is new, take in the folder, and check each capture's pixels."""
    folder = Path(folder)
    if Path(name).resolve().is_relative_to(folder.resolve()) and originals:
        raise PcdataError(f"{name} lies inside the folder of captures. Put the dataset elsewhere.")
    subjects = filed_subjects(folder, Path(originals) if originals else None)
    if not Store.exists(name):
        Store.create(name, recipe_text(Recipe()))
    origin: Origin = "simulated" if simulated else "imported"
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        settings = batch_settings(store, {"device": device, "lighting": lighting})
        request = digest("import", plain_name(str(folder.resolve())), origin, settings)
        with open_batch(store, request, settings, progress=progress) as batch:
            left_out = store_portraits(store, batch, subjects, origin, jobs=jobs, progress=progress)
        doubts = find_twins(store, jobs, progress)
        refresh(store, jobs=jobs, progress=progress)
        counts = store.index.count_by("status", role="portrait")
        return Imported(
            new=batch.counts["new"],
            subjects=len(store.subjects.keys()),
            **{status: counts[status] for status in ("accepted", "review", "rejected")},
            misfiled=_misfiled(store),
            doubts=doubts,
            left_out={plain_name(what): why for what, why in left_out.items()},
        )


def _misfiled(store: Store) -> tuple[Misfiled, ...]:
    def owner(original_id: str) -> str:
        return store.subjects[store.originals[original_id].subject_id].name

    return tuple(
        Misfiled(
            sample_id=sample.sample_id,
            source=sample.source,
            subject=sample.subject,
            likely_subject=owner(sample.candidates[0]) if sample.candidates else None,
        )
        for sample in store.index.samples(status="review", reason="misfiled")
    )
