"""Erasing from the holders: programs that keep copies of their own of a dataset's people.

A holder may be out of reach, such as a server that is down. What it owes is therefore written down
first, and every later command tries again until it is done.
"""

import logging
import pkgutil
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from pcdata.model.errors import PcdataError
from pcdata.store.files import write_atomic
from pcdata.store.store import Store

Erasure = Literal["withdrawal", "forgetting"]

# By name, as holders are built on this package. Each takes the store, and can be run again.
_ERASERS: dict[Erasure, tuple[str, ...]] = {
    "withdrawal": ("pcdata.fiftyone_app.erase:erase_from_fiftyone",),
    "forgetting": ("pcdata.fiftyone_app.erase:drop_removed_samples",),
}
logger = logging.getLogger(__name__)


def erase_from_holders(store: Store, erasure: Erasure | None = None) -> None:
    """Have the holders carry out this erasure, and any that they still owe.

    One that cannot is named in a warning, and stops nothing else.
    """
    if erasure:
        write_atomic(_debt(store, erasure), b"")
    try:
        settle(store)
    except PcdataError as error:
        logger.warning("A copy of what was erased from %s remains. %s", store.root.name, error)


def settle(store: Store) -> None:
    """Have the holders carry out the erasures that they owe, and raise if one cannot."""
    if not _owed(store):
        return
    with store.exclusive():
        try:
            held = FileLock(store.root / ".locks" / "holders").acquire(blocking=False)
        except Timeout:  # a holder is at work, and has opened the dataset to save its last edits
            return
        with held:
            troubles = [trouble for erasure in _owed(store) for trouble in _try(store, erasure)]
    if troubles:
        raise PcdataError("\n".join(dict.fromkeys(troubles)))


def _try(store: Store, erasure: Erasure) -> list[str]:
    """Ask every holder, and return the troubles of those that failed."""
    troubles = []
    for name in _ERASERS[erasure]:
        try:
            pkgutil.resolve_name(name)(store)
        except PcdataError as error:
            troubles.append(str(error))
    if not troubles:
        _debt(store, erasure).unlink()
    return troubles


def _owed(store: Store) -> list[Erasure]:
    return [erasure for erasure in _ERASERS if _debt(store, erasure).exists()]


def _debt(store: Store, erasure: Erasure) -> Path:
    """Precious, since a holder's copy outlasts the cache."""
    return store.root / "store" / "owed" / erasure
