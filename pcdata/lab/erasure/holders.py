"""Other programs that hold copies of a dataset, and the erasures that they still owe."""

import logging
import pkgutil
from pathlib import Path

from filelock import FileLock, Timeout

from pcdata.model.errors import PcdataError
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import ERASERS, Erasure
from pcdata.store.store import Store

logger = logging.getLogger(__name__)


def erase_from_holders(store: Store, erasure: Erasure | None = None) -> None:
    """Have the holders carry out this erasure, and any that they still owe.

    One that cannot is named in a warning, and stops nothing else.
    """
    if erasure:
        for holder in ERASERS[erasure]:
            write_atomic(_debt(store, erasure, holder), b"")
    try:
        settle(store)
    except PcdataError as error:
        logger.warning("A copy of what was erased from %s remains. %s", store.root.name, error)


def settle(store: Store) -> None:
    """Have the holders carry out the erasures that they owe, and raise if one cannot."""
    if store.is_stand_in or not owed(store):
        return
    with store.exclusive():
        try:
            held = FileLock(store.root / ".locks" / "holders").acquire(blocking=False)
        except Timeout:  # a holder is at work, and has opened the dataset to save its last edits
            return
        troubles = []
        with held:
            for debt, eraser in owed(store).items():
                try:
                    pkgutil.resolve_name(eraser)(store)
                    debt.unlink()
                except PcdataError as error:
                    troubles.append(str(error))
    if troubles:
        raise PcdataError("\n".join(dict.fromkeys(troubles)))


def owed(store: Store) -> dict[Path, str]:
    """Map the file that records each debt to the name of the function that pays it."""
    return {
        debt: eraser
        for erasure, erasers in ERASERS.items()
        for holder, eraser in erasers.items()
        if (debt := _debt(store, erasure, holder)).exists()
    }


def _debt(store: Store, erasure: Erasure, holder: str) -> Path:
    """Precious, since a holder's copy outlasts the cache."""
    return store.root / "store" / "owed" / f"{erasure}-{holder}"
