"""`fsck`: check what is precious against its hashes, and rebuild what is disposable."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pcdata.erasure.finish import bring_up_to_date
from pcdata.issuing.keys import check_key_pair
from pcdata.issuing.print_folder import update_print_folder
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import PARTIAL_SUFFIX, sha256_of
from pcdata.store.store import Store

_ENDINGS = {".png": b"IEND\xaeB`\x82", ".jpg": b"\xff\xd9"}


class Check(Frozen):
    checked: int
    problems: list[str]
    """Precious files that are damaged or missing. Nothing is rebuilt while there are any."""
    unjournalled: list[str]
    """Names of copies that an interrupted ingest left. Ingesting them again takes them in."""
    reprocessed: int


def fsck(name: str | Path, *, jobs: int | None = None, progress: Progress = silent) -> Check:
    store = Store(name)
    with store.exclusive(progress):
        checks, problems = list(_checks(store)), []
        for check in track(checks, "Checking files", len(checks), progress):
            try:
                check()
            except PcdataError as error:
                problems.append(str(error))
        reprocessed, ledger = 0, store.journal.ledger()
        if not problems:
            _discard_doubtful(store)
            update_print_folder(store)
            reprocessed = bring_up_to_date(store, jobs=jobs, progress=progress).analysed
        strays = set(store.sources.keys()) - {*ledger.sources, *ledger.removed}
        return Check(
            checked=len(checks),
            problems=list(dict.fromkeys(problems)),
            unjournalled=sorted(store.sources[key].name for key in strays),
            reprocessed=reprocessed,
        )


def _checks(store: Store) -> Iterator[Callable[[], Any]]:
    yield partial(check_key_pair, store)
    for check, keys in (
        (_check_source, store.journal.ledger().sources),
        (_check_original, store.originals.keys()),
        (_check_card, {*store.cards.keys(), *_cards_in_use(store)}),
        (_check_layout, store.layouts.keys()),
    ):
        yield from (partial(check, store, key) for key in keys)


def _cards_in_use(store: Store) -> set[str]:
    """Cards that samples name, which shows up a record that has gone missing."""
    named = store.index.count_by(["card_id"]) if store.index_is_sound() else {}
    return {card_id for (card_id,) in named if card_id} - store.journal.ledger().withdrawn_cards


def _check_source(store: Store, key: str) -> None:
    source = store.sources[key]
    _check_hash(store.source_path(source), key, f", or ingest {source.name} again")


def _check_original(store: Store, key: str) -> None:
    original = store.originals[key]
    _check_hash(store.original_path(original), original.sha256)
    _ = store.subjects[original.subject_id]


def _check_card(store: Store, key: str) -> None:
    card = store.cards[key]
    _check_hash(store.artwork_path(key), card.artwork_sha256)
    _ = store.runs[f"{card.run:03d}"], store.originals[card.original_id]
    if card.layout_id not in store.layouts:
        _ = store.layouts[card.layout_id]


def _check_layout(store: Store, key: str) -> None:
    if digest(store.layouts[key].model_copy(update={"layout_id": ""}).model_dump_json()) != key:
        raise PcdataError(f"Layout {key} in {store.layouts.folder} is damaged. Restore it.")


def _check_hash(path: Path, sha256: str, other_fix: str = "") -> None:
    if not path.exists() or sha256_of(path) != sha256:
        raise PcdataError(f"{path} is damaged or missing. Restore it from a backup{other_fix}.")


def _discard_doubtful(store: Store) -> None:
    """Cheap things are simply made again. Analyses stay unless the index or a crop is broken."""
    for path in list(store.root.rglob(f".*{PARTIAL_SUFFIX}")):
        if path.is_file() and not path.is_relative_to(store.journal.folder):
            path.unlink()
    for folder in ("references", "thumbnails"):
        shutil.rmtree(store.cache / folder, ignore_errors=True)
    for path in (store.print_folder / "cards.json", store.manifest_path):
        path.unlink(missing_ok=True)
    if not store.index_is_sound():
        store.delete_index()
    for crop in store.crops.glob("*/*/*.*"):
        if not crop.read_bytes().endswith(_ENDINGS.get(crop.suffix, b"")):
            crop.unlink()
