"""Recognising a folder of originals and rectified captures."""

from pathlib import Path

from pcdata.lab.ingestion.importing import FiledSubject
from pcdata.lab.issuing.grouping import PICTURE_SUFFIXES, group_pictures
from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Recipe
from pcdata.model.terms import Split
from pcdata.store.store import subject_key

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
