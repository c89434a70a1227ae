"""Build labelled print/capture face datasets. The verbs are those of the command line."""

import importlib
from typing import TYPE_CHECKING, Any

from pcdata.model.errors import PcdataError as PcdataError
from pcdata.version import __version__ as __version__

if TYPE_CHECKING:
    from pcdata.issuing.cards import cards as cards

# Each is imported on first use, so that `import pcdata` loads no heavy library.
_HOMES = {
    "build": "workflow.build",
    "cards": "issuing.cards",
    "fsck": "workflow.fsck",
    "init": "issuing.new_dataset",
    "open": "dataset",
    "pilot": "workflow.pilot",
    "status": "workflow.status",
    "verify": "verification.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pcdata' has no attribute '{name}'")
    return getattr(importlib.import_module(f"pcdata.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "PcdataError", "__version__"])
