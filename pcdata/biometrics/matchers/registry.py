"""Matchers and detectors by name. Light to import: a module loads only when it is asked for."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcdata.model.errors import PcdataError

if TYPE_CHECKING:
    from pcdata.biometrics.detector import Detector
    from pcdata.biometrics.matcher import Matcher

DEFAULT_MATCHER = "learned"
DOCFACE = "docface"  # `evaluate` makes it, from its options
MATCHERS = {
    "learned": "pcdata.biometrics.matchers.learned:LearnedMatcher",
    "ann": "pcdata.biometrics.matchers.ann:AnnMatcher",
    "l1": "pcdata.biometrics.matchers.l1:L1Matcher",
    "card": "pcdata.biometrics.default_matcher:CardMatcher",
    "dlib": "pcdata.biometrics.matchers.dlib_resnet:DlibMatcher",
}
DETECTORS = {"texture": "pcdata.biometrics.detector:TextureDetector"}
MATCHER_CHOICES = f"{', '.join([*MATCHERS, DOCFACE])}, FILE.onnx, or your own as module:Class"
DETECTOR_CHOICES = f"{', '.join(DETECTORS)}, or your own as module:Class"


def make_matcher(choice: "str | Path | Matcher") -> "Matcher":
    """Make a matcher from its name, an ONNX file or `module:Class`, or take it as it is."""
    from pcdata.biometrics.matcher import Matcher
    from pcdata.biometrics.matchers.onnx_model import OnnxMatcher

    if isinstance(choice, str | Path) and _is_onnx(choice):
        return OnnxMatcher(choice)
    return _make(choice, Matcher, MATCHERS, MATCHER_CHOICES)


def make_detector(choice: "str | Detector") -> "Detector":
    """Make a detector from its name or `module:Class`, or take it as it is."""
    from pcdata.biometrics.detector import Detector

    return _make(choice, Detector, DETECTORS, DETECTOR_CHOICES)


def name_of(choice: object) -> str:
    """Give what results call a matcher or a detector."""
    if not isinstance(choice, str | Path):
        return type(choice).__name__
    if _is_onnx(choice):
        return Path(choice).name
    return str(choice) if ":" in str(choice) else str(choice).lower()


def _is_onnx(choice: str | Path) -> bool:
    return Path(choice).suffix.lower() == ".onnx"


def _make(choice: object, base: type, known: dict[str, str], choices: str) -> Any:
    noun, is_name = base.__name__.lower(), isinstance(choice, str | Path)
    kind = _find_class(str(choice), noun, known, choices) if is_name else type(choice)
    if not (isinstance(kind, type) and issubclass(kind, base)) or inspect.isabstract(kind):
        fix = f"Subclass {base.__module__}.{base.__name__} and give it a `score` method"
        raise PcdataError(f"{name_of(choice)} is not a {noun}. {fix}.")
    return kind() if is_name else choice


def _find_class(name: str, noun: str, known: dict[str, str], choices: str) -> Any:
    module_name, _, class_name = known.get(name.lower(), name).partition(":")
    module_name = module_name.removesuffix(".py")
    if not all(word.isidentifier() for word in [*module_name.split("."), class_name]):
        raise PcdataError(f"There is no {noun} '{name}'. Use {choices}.")
    # As `python -m` would, but last, so that no file here can stand in for a library.
    if ":" in name and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        fix = "Install what is missing, or run pcdata from the module's folder"
        raise PcdataError(f"Cannot load the {noun} {name}: {error}. {fix}.") from error
    if not hasattr(module, class_name):
        raise PcdataError(f"The module {module_name} has no {class_name}. Check the class's name.")
    return getattr(module, class_name)
