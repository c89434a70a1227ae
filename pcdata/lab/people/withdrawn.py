"""Knowing the picture of somebody who has withdrawn, when it comes back under another name."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pcdata.model.errors import UnreadableFile
from pcdata.store.store import Store

if TYPE_CHECKING:
    from pcdata.model.arrays import Image

WITHDRAWN_PICTURE = "it shows somebody who has withdrawn"


def fingerprints_of(paths: Iterable[Path]) -> list[str]:
    """Give what the journal keeps of these pictures when they are erased."""
    from pcdata.biometrics.same_picture import fingerprint

    return sorted(fingerprint(picture) for _, picture in _readable(paths))


def withdrawn_among(store: Store, paths: Iterable[Path]) -> set[Path]:
    """Pick the files that hold a picture which a withdrawal erased."""
    if not (erased := store.journal.ledger().withdrawn_pictures):
        return set()
    from pcdata.biometrics.same_picture import has_fingerprint

    return {path for path, picture in _readable(paths) if has_fingerprint(picture, erased)}


def _readable(paths: Iterable[Path]) -> Iterator[tuple[Path, "Image"]]:
    from pcdata.imaging.decode import read_image

    for path in paths:
        with suppress(UnreadableFile, FileNotFoundError):  # whoever uses it says what is wrong
            yield path, read_image(path)
