"""Matchers by name. A module is imported only when its matcher is asked for."""

import importlib
import sys
from pathlib import Path

from pcdata.biometrics.matcher import Matcher
from pcdata.model.errors import PcdataError

DEFAULT_MATCHER = "learned"
DOCFACE = "docface"  # `evaluate` runs it apart, as it needs selfies
MATCHERS = {
    "learned": "pcdata.biometrics.matchers.learned:LearnedMatcher",
    "ann": "pcdata.biometrics.matchers.ann:AnnMatcher",
    "l1": "pcdata.biometrics.matchers.l1:L1Matcher",
    "card": "pcdata.biometrics.default_matcher:CardMatcher",
}


def make_matcher(choice: str | Matcher) -> Matcher:
    """From a registered name, from `module:Class`, or as it is."""
    matcher = _find_class(choice)() if isinstance(choice, str) else choice
    if not isinstance(matcher, Matcher):
        raise PcdataError(_not_a_matcher(type(matcher).__name__))
    return matcher


def matcher_name(choice: str | Matcher) -> str:
    return choice if isinstance(choice, str) else type(choice).__name__


def _find_class(name: str) -> type[Matcher]:
    module_name, _, class_name = MATCHERS.get(name, name).partition(":")
    if not all(word.isidentifier() for word in [*module_name.split("."), class_name]):
        known = ", ".join([*MATCHERS, DOCFACE])
        raise PcdataError(f"There is no matcher '{name}'. Use {known}, or your own module:Class.")
    # As `python -m` would, but last, so that no file here can stand in for a library.
    if name not in MATCHERS and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module_name), class_name, None)
    except ImportError as error:
        fix = "Install what is missing, or run pcdata from the module's folder"
        raise PcdataError(f"Cannot load the matcher {name}: {error}. {fix}.") from error
    if not (isinstance(found, type) and issubclass(found, Matcher)) or found.__abstractmethods__:
        raise PcdataError(_not_a_matcher(name))
    return found


def _not_a_matcher(name: str) -> str:
    fix = "Subclass pcdata.biometrics.matcher.Matcher and give it a `score` method"
    return f"{name} is not a matcher. {fix}."
