"""The captures that the paper's authors published: fetching, checking and importing them."""

import hashlib
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path

from pcdata.imaging.formats import is_picture
from pcdata.lab.importing import Imported as Imported
from pcdata.lab.importing import import_portraits
from pcdata.lab.ingestion.import_folders import (
    AUTHORS_LAYOUT,
    arrival_folder,
    authors_folder,
    unpacked,
)
from pcdata.lab.ingestion.listing import is_archive
from pcdata.lab.issuing.new_dataset import COLLECTIONS
from pcdata.lab.opening import open_dataset
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress
from pcdata.model.recipe import Recipe
from pcdata.model.shell import quoted
from pcdata.store.files import sha256_of
from pcdata.store.store import Store

REPOSITORY = "https://github.com/visteam-isr-uc/trustfaces-template-verification"
ARCHIVE_URL = f"{REPOSITORY}/archive/c71f3fa8dc93c645abb417e44b92dea50e135f1e.zip"
# GitHub does not promise the same zip twice, so this is of what `sha256sum` says of its pictures.
PICTURES_SHA256 = "db37ce10e1762fa20278287e55d6f00d20d4ca89904a93827448d7f9b31f8bf5"
_ABOUT_MB, _MOST_MB = 254, 2_000
_TIMEOUT_S = 60
_NAMES = ("aberdeen", "aberdeen-v2")

SOURCE_AND_TERMS = f"""\
The authors of the paper, Medvedev, Gonçalves and Cruz (2021), publish its 89 Aberdeen faces and \
4,399 printed, photographed and rectified captures of them (about {_ABOUT_MB} MB).
  Source: {REPOSITORY}
  Terms:  Published for research, with no licence stated. Ask them before you pass it on.
          The faces are from the Psychological Image Collection at Stirling, whose own terms
          apply: https://pics.stir.ac.uk"""


class MustDownload(PcdataError):
    """The authors' archive is needed, and the user has not yet agreed to fetch it."""


def wants_published(name: str | Path, originals: str | Path | None, download: bool) -> bool:
    """Tell whether `build` should start by importing the authors' archive."""
    if originals:
        if download:
            raise PcdataError("--download fetches what --originals would name. Leave one out.")
        return is_archive(Path(originals)) or bool(authors_folder(Path(originals)))
    has_the_name = Path(name).name in _NAMES
    if not (has_the_name or download):
        return False
    if Store.exists(name):
        with open_dataset(name, "stored") as store:
            recipe, batches = store.recipe, store.journal.ledger().batches.values()
        if not download:  # only if the first build was interrupted
            return recipe.cards.imported and not any(batch.closed for batch in batches)
        has_the_name |= recipe.source == COLLECTIONS[_NAMES[0]].recipe.source
    if not has_the_name:
        raise PcdataError(f"Only {' and '.join(_NAMES)} can be downloaded. Use one of those names.")
    return True


def add_published(
    name: str | Path,
    originals: str | Path | None,
    *,
    download: bool,
    jobs: int | None,
    progress: Progress,
) -> Imported:
    """Import the archive at `originals`, or else the one downloaded, into a dataset old or new."""
    if not (originals or download):
        build = f"pcdata build {quoted(name)}"
        raise MustDownload(
            f"{name} needs the authors' archive, which pcdata fetches only if you agree.\n"
            f"{SOURCE_AND_TERMS}\nRun `{build} --download` to fetch them. If you have their "
            f"archive or a folder of faces already, run `{build} --originals PATH`."
        )
    if originals and not Path(originals).exists():
        raise PcdataError(f"There is no file {originals}. Check the path.")
    collection = COLLECTIONS.get(Path(name).name)
    recipe = collection.recipe if collection else Recipe()
    with_cards = recipe.model_copy(
        update={"cards": recipe.cards.model_copy(update={"imported": True})}
    )
    with arrival_folder(name) as scratch:
        archive = Path(originals) if originals else _download(scratch / "download.zip", progress)
        with unpacked(archive, name, progress) as files:
            folder = authors_folder(files)
            if not originals and (not folder or pictures_sha256(folder) != PICTURES_SHA256):
                raise _failed("its files are not the ones that the authors published")
            if not folder:
                fix = "Check the path, or unpack it and name the folder of faces"
                raise PcdataError(f"{archive} is not the authors' archive. {fix}.")
            return import_portraits(name, folder, recipe=with_cards, jobs=jobs, progress=progress)


def pictures_sha256(folder: Path) -> str:
    """Hash the lines of `sha256sum` for the pictures in the authors' layout, in byte order."""
    files = [
        p for _, *parts in AUTHORS_LAYOUT for part in parts for p in (folder / part).rglob("*")
    ]
    paths = {
        p.relative_to(folder).as_posix().encode(): p for p in files if p.is_file() and is_picture(p)
    }
    lines = (b"%s  %s\n" % (sha256_of(paths[name]).encode(), name) for name in sorted(paths))
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _download(target: Path, progress: Progress) -> Path:
    task, done = "Downloading (MB)", 0
    progress(task, 0, _ABOUT_MB)
    try:
        with (
            urllib.request.urlopen(ARCHIVE_URL, timeout=_TIMEOUT_S) as reply,
            target.open("wb") as file,
        ):
            total = -(-reply.length // 10**6) if reply.length else _ABOUT_MB  # GitHub seldom says
            while chunk := reply.read(10**6):
                file.write(chunk)
                if (done := done + 1) > _MOST_MB:
                    raise _failed(f"the server sent more than {_MOST_MB:,} MB")
                progress(task, done, max(total, done + 1))
            is_cut = bool(reply.length)  # what is still owed
    except HTTPException as error:
        raise _failed("the transfer was cut short") from error
    except OSError as error:
        raise _failed(str(getattr(error, "reason", None) or error.strerror or error)) from error
    if is_cut or not zipfile.is_zipfile(target):
        raise _failed(
            "the transfer was cut short" if is_cut else "the server sent no whole zip archive"
        )
    progress(task, done, done)
    return target


def _failed(cause: str) -> PcdataError:
    return PcdataError(
        f"The download failed: {cause}. Nothing was changed. Run the command again, or fetch "
        f"{ARCHIVE_URL} yourself and name it with --originals."
    )
