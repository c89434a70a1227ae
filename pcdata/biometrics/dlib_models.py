"""Finding and loading dlib's trained models, which pcdata does not ship."""

import bz2
import contextlib
import os
from functools import cache
from pathlib import Path
from typing import Any

from pcdata.model.errors import PcdataError

LANDMARK_MODEL = "shape_predictor_68_face_landmarks.dat"
RECOGNITION_MODEL = "dlib_face_recognition_resnet_model_v1.dat"

FOLDER_VARIABLE = "PCDATA_MODELS"
SYSTEM_FOLDER = Path("/usr/share/dlib")
DOWNLOAD_SITE = "https://dlib.net/files/"
ARCHIVE_SHA256 = {
    LANDMARK_MODEL: "7d6637b8f34ddb0c1363e09a4628acb34314019ec3566fd66b80c04dda6980f5",
    RECOGNITION_MODEL: "abb1f61041e434465855ce81c2bd546e830d28bcbed8d27ffbe5bb408b11553a",
}


def installed_model(file_name: str) -> Path | None:
    """The model's file if it is on this machine already. Nothing is downloaded."""
    chosen = os.environ.get(FOLDER_VARIABLE)
    for folder in [*([Path(chosen)] if chosen else []), SYSTEM_FOLDER]:
        if (folder / file_name).is_file():
            return folder / file_name
    downloaded = _download_folder() / file_name
    return downloaded if downloaded.is_file() else None


def model_path(file_name: str) -> Path:
    """The model's file, downloaded from dlib's own site if it is not installed."""
    return installed_model(file_name) or _download(file_name)


def how_to_install(file_name: str) -> str:
    by_hand = f"unpack {DOWNLOAD_SITE}{file_name}.bz2 into a folder and set {FOLDER_VARIABLE} to it"
    by_package = "install Debian's libdlib-data, or " if file_name == LANDMARK_MODEL else ""
    return by_package + by_hand


@cache
def face_detector() -> Any:
    import dlib

    return dlib.get_frontal_face_detector()


@cache
def landmark_predictor() -> Any:
    import dlib

    path = model_path(LANDMARK_MODEL)
    try:
        if str(path).isascii():
            return dlib.shape_predictor(str(path))
        with contextlib.chdir(path.parent):  # on Windows, dlib cannot open such a path
            return dlib.shape_predictor(path.name)
    except RuntimeError as error:
        fix = how_to_install(LANDMARK_MODEL)
        raise PcdataError(f"{path} is damaged: delete it, then {fix}.") from error


def _download_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("pcdata"))


def _download(file_name: str) -> Path:
    """Workers that need it at once take turns, and all but the first find it there."""
    import pooch
    from filelock import FileLock

    from pcdata.store.files import write_atomic

    path, url = _download_folder() / file_name, f"{DOWNLOAD_SITE}{file_name}.bz2"
    try:
        with FileLock(f"{path}.lock"):
            if not path.is_file():
                archive = pooch.retrieve(
                    url, f"sha256:{ARCHIVE_SHA256[file_name]}", path=path.parent
                )
                write_atomic(path, bz2.decompress(Path(archive).read_bytes()))
    except (OSError, ValueError) as error:
        raise PcdataError(
            f"dlib's model {file_name} is not installed and could not be downloaded: "
            f"{how_to_install(file_name)}."
        ) from error
    return path
