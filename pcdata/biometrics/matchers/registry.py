"""Matchers by name. Light to import: a module loads only when its matcher is asked for."""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcdata.model.errors import PcdataError

if TYPE_CHECKING:
    from pcdata.biometrics.matcher import Matcher

DEFAULT_MATCHER = "learned"
DOCFACE = "docface"  # `evaluate` runs it apart, as it needs selfies
MATCHERS = {
    "learned": "pcdata.biometrics.matchers.learned:LearnedMatcher",
    "ann": "pcdata.biometrics.matchers.ann:AnnMatcher",
    "l1": "pcdata.biometrics.matchers.l1:L1Matcher",
    "card": "pcdata.biometrics.default_matcher:CardMatcher",
}
CHOICES = f"{', '.join([*MATCHERS, DOCFACE])}, or your own as module:Class"


def make_matcher(choice: "str | Matcher") -> "Matcher":
    """From a registered name, from `module:Class`, or as it is."""
    from pcdata.biometrics.matcher import Matcher

    kind = _find_class(choice) if isinstance(choice, str) else type(choice)
    if not (isinstance(kind, type) and issubclass(kind, Matcher)) or kind.__abstractmethods__:
        fix = "Subclass pcdata.biometrics.matcher.Matcher and give it a `score` method"
        raise PcdataError(f"{matcher_name(choice)} is not a matcher. {fix}.")
    return kind() if isinstance(choice, str) else choice


def matcher_name(choice: "str | Matcher") -> str:
    if not isinstance(choice, str):
        return type(choice).__name__
    return choice if ":" in choice else choice.lower()


def _find_class(name: str) -> Any:
    module_name, _, class_name = MATCHERS.get(name.lower(), name).partition(":")
    module_name = module_name.removesuffix(".py")
    if not all(word.isidentifier() for word in [*module_name.split("."), class_name]):
        raise PcdataError(f"There is no matcher '{name}'. Use {CHOICES}.")
    # As `python -m` would, but last, so that no file here can stand in for a library.
    if ":" in name and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        fix = "Install what is missing, or run pcdata from the module's folder"
        raise PcdataError(f"Cannot load the matcher {name}: {error}. {fix}.") from error
    if not hasattr(module, class_name):
        raise PcdataError(f"The module {module_name} has no {class_name}. Check the class's name.")
    return getattr(module, class_name)
