"""Listing batches, and correcting or taking back an ingest."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from pydantic import Field

from pcdata.lab.opening import open_dataset
from pcdata.model import events
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchSettings, Presentation
from pcdata.model.progress import Progress, silent
from pcdata.store.ledger import Batch
from pcdata.store.store import Store

_MAX_SETTING_LENGTH = 200


class BatchSummary(Frozen):
    batch: int
    when: str
    settings: BatchSettings
    sources: int
    undone: int
    """Files that are kept, but are no part of the dataset."""
    finished: bool
    """False if its ingest was interrupted, or is still watching."""


class Batches(Frozen):
    batches: list[BatchSummary]
    warnings: list[str] = Field(default_factory=list)


def list_batches(name: str | Path) -> Batches:
    """List a dataset's batches, one for each ingest, with their settings and counts of files.

    Args:
        name: The dataset's folder.

    Example:
        >>> [batch.sources for batch in pcdata.list_batches("lab").batches]
    """
    with open_dataset(name, "stored", reading=True) as store:
        return Batches(batches=list(_summaries(store).values()))


def amend_batch(
    name: str | Path,
    batch: int,
    *,
    rig: str | None = None,
    device: str | None = None,
    operator: str | None = None,
    lighting: str | None = None,
    presentation: str | None = None,
    instrument: str | None = None,
    progress: Progress = silent,
) -> Batches:
    """Correct the settings of a batch. The next build applies them, and reads no photo again.

    Args:
        name: The dataset's folder.
        batch: The batch's number.
        rig, device, operator, lighting, presentation, instrument: As for `ingest`. An empty text
            makes one unknown.
        progress: Hears of waiting for another command.

    Example:
        >>> pcdata.amend_batch("lab", 3, rig="desk")
    """
    given = {"rig": rig, "device": device, "operator": operator, "lighting": lighting}
    given |= {"presentation": presentation, "instrument": instrument}
    changes = {key: value for key, value in given.items() if value is not None}
    if not changes:
        raise PcdataError("Nothing to amend. Give a setting, such as --rig or --presentation.")
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        before = find_batch(store, batch).settings.model_dump()
        if presentation is not None and _presentation(presentation) in (None, "direct"):
            before["instrument"] = None
        settings = batch_settings(store, before | changes, batch)
        store.journal.append(events.BatchAmended(batch=batch, settings=settings))
        return Batches(batches=[_summaries(store)[batch]], warnings=rig_warnings(store, settings))


def undo_batch(name: str | Path, batch: int, *, progress: Progress = silent) -> Batches:
    """Take a batch out of the dataset. Its files are kept, since they may be the only copies.

    Args:
        name: The dataset's folder.
        batch: The batch's number.
        progress: Hears of waiting for another command.

    Example:
        >>> pcdata.undo_batch("lab", 3)
    """
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        find_batch(store, batch)
        own = [source for source, n in store.journal.ledger().sources.items() if n == batch]
        if not own:
            raise PcdataError(f"Batch {batch} has no files in the dataset. Check its number.")
        store.journal.append(events.SourcesRemoved(why="undone", sources=own))
        return Batches(batches=[_summaries(store)[batch]])


def restore_batch(name: str | Path, batch: int, *, progress: Progress = silent) -> Batches:
    """Put an undone batch back into the dataset.

    Args:
        name: The dataset's folder.
        batch: The batch's number.
        progress: Hears of waiting for another command.

    Example:
        >>> pcdata.restore_batch("lab", 3)
    """
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        find_batch(store, batch)
        own = [source for source, n in store.journal.ledger().undone.items() if n == batch]
        if not own:
            raise PcdataError(f"Batch {batch} has no undone files. Check its number.")
        store.journal.append(events.SourcesAdded(batch=batch, sources=own))
        return Batches(batches=[_summaries(store)[batch]])


def find_batch(store: Store, number: int) -> Batch:
    batch = store.journal.ledger().batches.get(number)
    if batch is None:
        raise PcdataError(f"There is no batch {number}. See `pcdata batches {store.argument}`.")
    return batch


def batch_settings(
    store: Store, given: Mapping[str, str | None], amended: int | None = None
) -> BatchSettings:
    """Spell settings as the recipe or another batch does: `Pixel` and `pixel` are one device."""
    others = [b.settings for n, b in store.journal.ledger().batches.items() if n != amended]
    known = [*(BatchSettings(rig=rig) for rig in store.recipe.rigs), *others]
    settings = {}
    for key, text in given.items():
        text = (text or "").strip()
        if len(text) > _MAX_SETTING_LENGTH or not text.isprintable():
            raise PcdataError(
                f"--{key} must be one line of up to {_MAX_SETTING_LENGTH} characters."
            )
        used = filter(None, (getattr(each, key) for each in known))
        settings[key] = next((u for u in used if u.casefold() == text.casefold()), text or None)
    settings["presentation"] = _presentation(given.get("presentation") or "")
    if settings.get("instrument") and settings["presentation"] in (None, "direct"):
        fix = "Say which kind with --presentation, or leave it out"
        raise PcdataError(
            f"--instrument names the screen, copier or printer of a recapture. {fix}."
        )
    return BatchSettings(**settings)


def _presentation(text: str) -> str | None:
    word = (
        re.sub(r"[ _]", "-", text.strip().lower())
        .replace("color", "colour")
        .replace("gray", "grey")
    )
    if word and word not in (known := get_args(Presentation)):
        raise PcdataError(f"--presentation must be one of {', '.join(known)}, not '{text}'.")
    return word or None


def rig_warnings(store: Store, settings: BatchSettings) -> list[str]:
    """Warn of a rig that the recipe does not list, as the shot plan would not count it."""
    rigs = store.recipe.rigs
    if not rigs or settings.rig in rigs:  # a plan that lists no rigs counts them all
        return []
    which = f"'{settings.rig}'" if settings.rig else "a batch with no rig"
    amend = f"`pcdata batches {store.argument} --amend BATCH --rig RIG`"
    return [
        f"The recipe lists the rigs {', '.join(rigs)}, so {which} does not count towards the shot "
        f"plan. Change the recipe's 'rigs', or correct the batch with {amend}."
    ]


def _summaries(store: Store) -> dict[int, BatchSummary]:
    ledger = store.journal.ledger()
    live, undone = Counter(ledger.sources.values()), Counter(ledger.undone.values())
    return {
        number: BatchSummary(
            batch=number,
            when=batch.when,
            settings=batch.settings,
            sources=live[number],
            undone=undone[number],
            finished=batch.closed,
        )
        for number, batch in ledger.batches.items()
    }
