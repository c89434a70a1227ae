"""Which pictures in a folder of faces belong to which subject."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Recipe
from pcdata.store.store import subject_key

_PICTURE_SUFFIXES = {
    ".jpg", ".jpeg", ".png", ".heic", ".heif", ".hif", ".avif", ".webp", ".tif", ".tiff", ".bmp",
    ".ppm", ".pgm", ".raw", ".mpo",
}  # fmt: skip
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")  # what file managers leave, beside hidden files


@dataclass(frozen=True)
class Grouping:
    files: dict[str, list[str]]  # subject -> paths within the folder
    unmatched: list[str]  # loose files that the pattern does not fit
    passed_over: list[str]  # files that are no pictures


def group_pictures(folder: Path, recipe: Recipe, but: Iterable[Path] = ()) -> Grouping:
    """Group a folder's pictures by subfolder, or by the recipe's pattern, less those in `but`."""
    if not folder.is_dir():
        raise PcdataError(f"There is no folder {folder}. Name the folder that holds the faces.")
    pictures, passed_over = _files(folder, {path.resolve() for path in but})
    by_folder = defaultdict(list)
    for path in pictures:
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
    return Grouping(dict(sorted(files.items())), unmatched, passed_over)


def _files(folder: Path, but: set[Path]) -> tuple[list[PurePosixPath], list[str]]:
    """The pictures and the rest. A file that only claims to be one is reported when it is read."""
    pictures, rest = [], []
    for path in (path for entry in folder.iterdir() for path in (entry, *entry.rglob("*"))):
        within = PurePosixPath(path.relative_to(folder).as_posix())
        is_litter = any(part[0] == "." or part.lower() in _LITTER for part in within.parts)
        is_entered = path.is_dir() and (len(within.parts) == 1 or not path.is_symlink())
        if is_litter or is_entered or (but and path.resolve() in but):
            continue
        if path.is_file() and (path.suffix.lower() in _PICTURE_SUFFIXES or _is_picture(path)):
            pictures.append(within)
        else:
            rest.append(str(within))
    return sorted(pictures), sorted(rest)


def _is_picture(path: Path) -> bool:
    from pcdata.imaging.formats import is_picture  # most folders need no image library

    return is_picture(path)


def _matched_subject(path: PurePosixPath, pattern: str | None) -> str | None:
    match = re.fullmatch(pattern, path.stem, re.IGNORECASE) if pattern else None
    return match["subject"] if match else None
