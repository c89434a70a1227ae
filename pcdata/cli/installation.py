"""`doctor`: what is installed, and how to get what is not."""

import importlib
import os
from collections.abc import Iterator
from importlib.metadata import packages_distributions
from importlib.util import find_spec

from pcdata.model.base import Frozen

_LIBRARIES = (
    "numpy", "cv2", "PIL", "pillow_heif", "av", "dlib", "zxingcpp", "reedsolo", "cryptography",
    "pikepdf", "pypdfium2", "scipy", "loky",
)  # fmt: skip
_REINSTALL = "Run `pip install .` in pcdata's folder."


class Part(Frozen):
    name: str
    present: bool
    needed_for: str | None = None
    """Null for a part that everything needs."""
    fix: str


class Installation(Frozen):
    ready: bool
    parts: list[Part]


def doctor() -> Installation:
    """List the parts of the installation, each with its fix if it is missing.

    Example:
        >>> missing = [part.fix for part in pcdata.doctor().parts if not part.present]
    """
    parts = list(_python_parts())
    if all(part.present or part.needed_for for part in parts):
        parts += _outside_parts()
    return Installation(ready=all(part.present or part.needed_for for part in parts), parts=parts)


def _python_parts() -> Iterator[Part]:
    broken = ", ".join(name for name in _LIBRARIES if not _imports(name))
    yield Part(name="Python libraries", present=not broken, fix=f"{broken} failed. {_REINSTALL}")
    builds = sorted(set(packages_distributions().get("cv2", ())))
    fix = f"Run `pip uninstall {' '.join(builds)}`, then `pip install 'opencv-python-headless<5'`."
    yield Part(
        name="A single OpenCV", present=len(builds) <= 1, needed_for="stable results", fix=fix
    )
    for name, module, needed_for, extra in (
        ("FiftyOne", "fiftyone", "view", "."),
        ("Dask", "distributed", "--scheduler", '".[dask]"'),
        ("onnxruntime", "onnxruntime", "--matcher FILE.onnx", '".[onnx]"'),
        ("PyTorch", "torch", "--matcher docface", '".[docface]"'),
    ):
        fix = f"Run `pip install {extra}` in pcdata's folder."
        yield Part(name=name, present=bool(find_spec(module)), needed_for=needed_for, fix=fix)


def _outside_parts() -> Iterator[Part]:
    from pcdata.biometrics import dlib_models as models
    from pcdata.card.reading.reader import zbar
    from pcdata.fiftyone_app.database import HOW_TO_GET_MONGOD, find_mongod

    for name, file, needed_for in (
        ("dlib's landmark model", models.LANDMARK_MODEL, None),
        ("dlib's face ResNet", models.RECOGNITION_MODEL, "--matcher dlib and docface"),
    ):
        present, fix = (
            bool(models.installed_model(file)),
            f"To get it, {models.how_to_install(file)}.",
        )
        yield Part(name=name, present=present, needed_for=needed_for, fix=fix)
    fix = "Run `apt-get install libzbar0` or `brew install zbar`."
    yield Part(name="libzbar", present=bool(zbar()), needed_for="a second try at QR codes", fix=fix)
    has_database = bool(os.environ.get("FIFTYONE_DATABASE_URI") or find_mongod())
    yield Part(name="MongoDB", present=has_database, needed_for="view", fix=HOW_TO_GET_MONGOD)


def _imports(name: str) -> bool:
    try:
        importlib.import_module(name)
    except (ImportError, OSError):
        return False
    return True
