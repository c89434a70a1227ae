"""`fsck`: check what is precious against its hashes, and rebuild what is disposable."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from pcdata.lab.issuing.card_files import check_key_pair, intact_card_files, restore_references
from pcdata.lab.issuing.print_folder import update_print_folder
from pcdata.lab.opening import refresh
from pcdata.lab.pipeline.run import discard_damaged_crops
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.store.conflicts import conflicts
from pcdata.store.files import PARTIAL_SUFFIX, sha256_of
from pcdata.store.personal_data import with_scope
from pcdata.store.store import Store


class Check(Frozen):
    checked: int
    problems: list[str]
    """Precious files that are damaged or missing, and what two joined copies disagree on."""
    rebuilt: bool = False
    """Nothing is rebuilt while a precious file is damaged or missing."""
    unjournalled: list[str] = Field(default_factory=list)
    """Names of copies that an interrupted ingest left. Ingesting them again takes them in."""
    reprocessed: int = 0


def fsck(name: str | Path, *, jobs: int | None = None, progress: Progress = silent) -> Check:
    # Not by open_dataset, which would build on what is still to be checked.
    """Check every precious file against its hash, and rebuild what is disposable.

    Args:
        name: The dataset's folder.
        jobs: Worker processes; by default one a core.
        progress: Called with the task, how much is done, and the total.

    Example:
        >>> pcdata.fsck("demo").problems
        []
    """
    with closing(Store(name)) as store, store.exclusive(progress):
        # Every record is read through the journal, so a fault in that hides all others.
        checks: list[Callable[[], Any]] = [store.journal.check]
        if not (problems := _failures(checks, silent)):
            checks += _checks(store)
            problems = _failures(checks, progress)
        if problems:
            return Check(checked=len(checks), problems=problems)
        _discard_doubtful(store, progress)
        restore_references(store, jobs, progress)
        reprocessed = refresh(store, jobs=jobs, progress=progress).analysed
        update_print_folder(store)
        ledger = store.journal.ledger()
        strays = set(store.sources.keys()) - {*ledger.sources, *ledger.removed}
        return Check(
            checked=len(checks),
            problems=conflicts(store),
            rebuilt=True,
            unjournalled=sorted(store.sources[key].name for key in strays),
            reprocessed=reprocessed,
        )


def _failures(checks: list[Callable[[], Any]], progress: Progress) -> list[str]:
    problems: dict[str, None] = {}
    for check in track(checks, "Checking files", len(checks), progress):
        try:
            check()
        except PcdataError as error:
            problems[str(error)] = None
    return list(problems)


def _checks(store: Store) -> Iterator[Callable[[], Any]]:
    ledger = store.journal.ledger()
    yield partial(check_key_pair, store)
    for check, keys in (
        (_check_source, [*ledger.sources, *ledger.undone]),
        (_check_subject, store.subjects.keys()),
        (_check_original, store.originals.keys()),
        (_check_picture, store.pictures.keys()),
        (_check_card, {*store.cards.keys(), *_cards_in_use(store)} - ledger.withdrawn_cards),
        (_check_layout, store.layouts.keys()),
    ):
        yield from (partial(check, store, key) for key in keys)


def _cards_in_use(store: Store) -> set[str]:
    """Cards that samples name, which shows up a record that has gone missing."""
    named = store.index.count_by("card_id") if store.index_is_sound() else {}
    return set(filter(None, named))


def _check_source(store: Store, key: str) -> None:
    source = store.sources[key]
    _check_hash(store.source_path(source), key, other_fix=f", or ingest {source.name} again")


def _check_subject(store: Store, key: str) -> None:
    store.names_of(key)
    if key in store.people().names and key not in store.people().withdrawn:
        _ = store.subjects.later_names[store.people().names[key]]


def _check_original(store: Store, key: str) -> None:
    original = store.originals[key]
    _check_hash(store.original_path(original), original.sha256)
    _ = store.subjects[original.subject_id]


def _check_picture(store: Store, key: str) -> None:
    picture = store.pictures[key]
    _check_hash(store.picture_path(picture), picture.sha256)


def _check_card(store: Store, key: str) -> None:
    card = store.cards[key]
    # Two copies of a dataset can issue one card, and compress the same artwork differently.
    _check_hash(store.artwork_path(key), *(each.artwork_sha256 for each in store.cards.rivals(key)))
    _ = store.originals[card.original_id]
    if card.picture_id:
        _ = store.pictures[card.picture_id]
    if card.layout_id not in store.layouts:
        _ = store.layouts[card.layout_id]


def _check_layout(store: Store, key: str) -> None:
    if digest(store.layouts[key].model_copy(update={"layout_id": ""}).model_dump_json()) != key:
        raise PcdataError(f"Layout {key} in {store.layouts.folder} is damaged. Restore it.")


def _check_hash(path: Path, *hashes: str, other_fix: str = "") -> None:
    if not path.exists() or sha256_of(path) not in hashes:
        raise PcdataError(f"{path} is damaged or missing. Restore it from a backup{other_fix}.")


def _discard_doubtful(store: Store, progress: Progress) -> None:
    """Cheap things are simply made again. Analyses stay unless the index or a crop is broken."""
    for path in list(store.root.rglob(f".*{PARTIAL_SUFFIX}")):
        if path.is_file() and not path.is_relative_to(store.journal.folder):
            path.unlink()
    of_cards = {path for each in with_scope("card") for path in each.within(store.root).glob("*.*")}
    for path in of_cards.difference(intact_card_files(store)):
        path.unlink()
    for path in (store.print_folder / "cards.json", store.manifest_path):
        path.unlink(missing_ok=True)
    if not store.index_is_sound():
        store.delete_index()
    discard_damaged_crops(store, progress)
