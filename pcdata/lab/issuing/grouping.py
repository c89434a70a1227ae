"""Which pictures in a folder of faces belong to which subject."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Recipe
from pcdata.store.store import subject_key

PICTURE_SUFFIXES = {
    ".jpg", ".jpeg", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".tif", ".tiff", ".bmp",
    ".ppm", ".pgm", ".raw", ".mpo",
}  # fmt: skip


@dataclass(frozen=True)
class Grouping:
    files: dict[str, list[str]]  # subject -> paths within the folder
    unmatched: list[str]  # loose files that the pattern does not fit


def group_pictures(folder: Path, recipe: Recipe) -> Grouping:
    """Group a folder's pictures by subfolder, or by the recipe's pattern."""
    if not folder.is_dir():
        raise PcdataError(f"There is no folder {folder}. Name the folder that holds the faces.")
    by_folder = defaultdict(list)
    for path in _pictures(folder):
        by_folder[path.parts[0] if len(path.parts) > 1 else None].append(path)
    if not by_folder:
        raise PcdataError(f"{folder} holds no pictures. Name the folder that holds the faces.")
    spellings: dict[str, str] = {}
    files, unmatched = defaultdict(list), []
    for subfolder, paths in by_folder.items():
        matched = {path: _matched_subject(path, recipe.subject_pattern) for path in paths}
        is_mixed = len({subject_key(name) for name in matched.values() if name}) > 1
        for path, name in matched.items():
            if subfolder and not (recipe.mixed_subfolders and is_mixed):
                name = subfolder
            elif not name and recipe.subject_pattern:
                unmatched.append(str(path))
            name = name or path.stem
            files[spellings.setdefault(subject_key(name), name)].append(str(path))
    return Grouping(dict(sorted(files.items())), unmatched)


def _pictures(folder: Path) -> list[PurePosixPath]:
    found = [path for entry in folder.iterdir() for path in (entry, *entry.rglob("*"))]
    within = (
        PurePosixPath(path.relative_to(folder).as_posix()) for path in found if path.is_file()
    )
    return sorted(
        path
        for path in within
        if path.suffix.lower() in PICTURE_SUFFIXES
        and not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    )


def _matched_subject(path: PurePosixPath, pattern: str | None) -> str | None:
    match = re.fullmatch(pattern, path.stem, re.IGNORECASE) if pattern else None
    return match["subject"] if match else None
