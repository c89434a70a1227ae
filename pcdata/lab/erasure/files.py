"""Deleting withdrawn people's records, and the files that were made from them."""

import shutil
from collections.abc import Collection
from pathlib import Path

from pcdata.lab.erasure.search import Traces
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.lab.issuing.print_folder import update_print_folder
from pcdata.model.errors import PcdataError
from pcdata.store.files import PARTIAL_SUFFIX
from pcdata.store.personal_data import Derived, with_scope
from pcdata.store.store import Store


def evaluations(store: Store) -> list[Path]:
    """Reports, scores and trained models, all of which rest on every subject."""
    return sorted(store.evaluations.glob("*"))


def faces_within(traces: Traces) -> list[Path]:
    """Their pictures in the folder of originals, if it is in the dataset, as the demo's is."""
    store = traces.store
    folder = store.resolve(store.recipe.originals or "").resolve()
    if store.root not in folder.parents:
        return []
    try:
        files = group_pictures(folder, store.recipe).files
    except PcdataError:  # it is gone or empty
        return []
    return [
        folder / name
        for subject, names in files.items()
        if store.subject_id(subject) in traces.subject_ids
        for name in names
    ]


def erase_cards_and_originals(traces: Traces) -> None:
    """This can be taken up again: an original's record goes after what was made from it."""
    store = traces.store
    for card_id in traces.card_ids:
        store.cards.erase(card_id)
    issued = set(store.cards.keys())
    for derived in with_scope("card"):  # also those of cards that a killed run never issued
        _delete(
            *(p for p in derived.within(store.root).glob("*") if p.name.split(".")[0] not in issued)
        )
    erase_previews(store, [original.original_id for original in traces.originals])
    _delete(*faces_within(traces))
    for original in traces.originals:
        store.originals.erase(original.original_id)


def erase_results(store: Store) -> None:
    """Delete all that rests on everybody, and whatever else lies unregistered in the cache."""
    apart = {derived.within(store.root) for derived in Derived if derived.scope != "everybody"}
    registered = [derived.within(store.root) for derived in with_scope("everybody")]
    _delete(*(set(store.cache.glob("*/")) - apart), *registered)


def erase_what_shows_everybody(store: Store) -> None:
    erase_results(store)
    _delete(store.print_folder)
    halves = list(store.root.rglob(f".*{PARTIAL_SUFFIX}"))  # left by commands that were killed
    _delete(*(path for path in halves if path.parent != store.journal.folder))
    update_print_folder(store)


def erase_contact_sheet(store: Store) -> None:
    """It shows whole photos. The next build draws it again."""
    _delete(Derived.CONTACT_SHEET.within(store.root))


def erase_previews(store: Store, keys: Collection[str]) -> None:
    """By the source's hash or the original's id, with which a preview's name begins."""
    wanted, lengths = set(keys), set(map(len, keys))
    folders = [derived.within(store.root) for derived in with_scope("picture")] if keys else []
    previews = [path for folder in folders for path in folder.rglob("*.*")]
    _delete(*(path for path in previews if any(path.name[:n] in wanted for n in lengths)))


def _delete(*paths: Path) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
