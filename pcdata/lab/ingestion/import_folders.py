"""Reading what `import` is given: unpacking it, and listing its pictures by subject."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pcdata.imaging.formats import is_picture
from pcdata.lab.ingestion.listing import is_archive, unpack
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress
from pcdata.model.recipe import Recipe
from pcdata.model.terms import Split
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, check_vacant, subject_key

# The split, the folder of originals and the folder of captures.
AUTHORS_LAYOUT: tuple[tuple[Split | None, str, str], ...] = (
    ("train", "trainoriginalfaces", "traininputfaces"),
    ("test", "testoriginalfaces", "testinputfaces"),
)
_LAYOUTS: tuple[tuple[Split | None, str, str], ...] = (
    *AUTHORS_LAYOUT,
    ("train", "train/originals", "train/captures"),
    ("test", "test/originals", "test/captures"),
    (None, "originals", "captures"),
)
# A loose picture is named after its subject, and `simulate` adds its rig, seed and number to that.
_LOOSE_NAME = r"(?P<subject>.+?)(-simulated-.+-\d+-\d{4,})?"


@dataclass(frozen=True)
class FiledSubject:
    """The files that a folder lays to one person's name."""

    name: str
    split: Split | None
    originals: list[Path] = field(default_factory=list)
    captures: list[Path] = field(default_factory=list)


@contextmanager
def unpacked(path: Path, name: str | Path, progress: Progress) -> Iterator[Path]:
    """Give a folder as it is, and a zip archive as a folder that lasts until the block ends."""
    if not (is_archive(path) and path.is_file()):
        yield path
        return
    with arrival_folder(name) as scratch:
        unpack(path, folder := scratch / path.name, progress)
        inside = list(folder.glob("*"))
        is_zipped_folder = len(inside) == 1 and inside[0].is_dir()
        yield inside[0] if is_zipped_folder else folder


@contextmanager
def arrival_folder(name: str | Path) -> Iterator[Path]:
    """Lend a folder within a dataset, old or about to be made, where erasure finds what is left."""
    if not Store.exists(name):
        check_vacant(Path(name))
    parent = Derived.ARRIVING.within(Path(name))
    made = [folder for folder in (parent, *parent.parents) if not folder.exists()]
    parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    finally:
        for folder in made:
            with suppress(OSError):  # it holds a dataset now
                folder.rmdir()


def authors_folder(folder: Path) -> Path | None:
    """Find the authors' layout in a folder, or in a copy of their whole repository."""
    places = [folder, folder / "dataset", *sorted(folder.glob("*/dataset"))]
    return next((p for p in places for *_, shots in AUTHORS_LAYOUT if (p / shots).is_dir()), None)


def filed_subjects(folder: Path, originals: Path | None = None) -> list[FiledSubject]:
    """List a folder's subjects. With `originals`, the folder itself holds only the captures."""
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
    if not any(path.is_file() and is_picture(path) for path in folder.rglob("[!.]*")):
        return {}
    files = group_pictures(folder, Recipe(subject_pattern=_LOOSE_NAME)).files
    return {subject: [folder / name for name in names] for subject, names in files.items()}
