"""Where FiftyOne enters the plugin."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from typing import Any

from fiftyone.operators import Operator

from pcdata.fiftyone_app.internals import register_unlisted
from pcdata.fiftyone_app.plugin import operators, panels


def register(plugin: Any) -> None:
    for kind in sorted(_defined_here(), key=lambda kind: getattr(kind, "position", 0)):
        register_unlisted(plugin, kind)


def _defined_here() -> Iterator[Any]:
    for package in (operators, panels):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for _, kind in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
                if issubclass(kind, Operator) and kind.__module__ == found.name:
                    yield kind
