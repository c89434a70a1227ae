"""The `import` verb: a dataset from portraits that are rectified already."""

from pathlib import Path

from pcdata.lab.ingestion.batches import batch_settings
from pcdata.lab.ingestion.importing import FiledSubject, store_portraits
from pcdata.lab.ingestion.sources import open_batch, plain_name
from pcdata.lab.issuing.grouping import PICTURE_SUFFIXES, group_pictures
from pcdata.lab.issuing.new_dataset import recipe_text
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.twins import Doubt, find_twins
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent
from pcdata.model.recipe import Recipe
from pcdata.model.terms import Origin, Split
from pcdata.store.store import Store, subject_key

# The split, the folder of originals and the folder of captures. The first two are the authors'.
_LAYOUTS: tuple[tuple[Split | None, str, str], ...] = (
    ("train", "trainoriginalfaces", "traininputfaces"),
    ("test", "testoriginalfaces", "testinputfaces"),
    ("train", "train/originals", "train/captures"),
    ("test", "test/originals", "test/captures"),
    (None, "originals", "captures"),
)


def filed_subjects(folder: Path, originals: Path | None = None) -> list[FiledSubject]:
    """With `originals`, the folder itself holds the captures, a subfolder for each subject."""
    for given in filter(None, (folder, originals)):
        if not given.is_dir():
            raise PcdataError(f"There is no folder {given}. Check the path.")
    parts = [(split, folder / first, folder / second) for split, first, second in _LAYOUTS]
    subjects: dict[str, FiledSubject] = {}
    for split, *folders in [(None, originals, folder)] if originals else parts:
        for place, role in zip(folders, ("originals", "captures"), strict=True):
            for name, paths in _pictures_by_subject(Path(str(place))).items():
                subject = subjects.setdefault(subject_key(name), FiledSubject(name, split))
                if subject.split != split:
                    raise PcdataError(f"{name} is in two splits of {folder}. Keep them in one.")
                getattr(subject, role).extend(paths)
    if not any(subject.originals and subject.captures for subject in subjects.values()):
        raise PcdataError(
            f"{folder} has no subject with both an original and a capture. Lay it out as "
            "originals/SUBJECT/ and captures/SUBJECT/, or as the authors do, or name the "
            "originals' folder with --originals."
        )
    return list(subjects.values())


def _pictures_by_subject(folder: Path) -> dict[str, list[Path]]:
    if not any(path.suffix.lower() in PICTURE_SUFFIXES for path in folder.rglob("[!.]*")):
        return {}
    files = group_pictures(folder, Recipe()).files
    return {subject: [folder / name for name in names] for subject, names in files.items()}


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
