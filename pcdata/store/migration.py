"""Bringing a store of an earlier format up to the present one, in steps that can be taken again."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Decision, Event
from pcdata.model.ids import digest
from pcdata.model.records import FORMAT_VERSION, CardRecord, DatasetRecord, RunRecord
from pcdata.store.files import sync_folder, write_atomic
from pcdata.store.journal import Journal, completed, entry_name
from pcdata.store.ledger import Ledger
from pcdata.store.shelf import RECORD_SUFFIX, damaged, read_record, record_name

MARKER = "dataset.json"
_UNDER_WAY = "migrating"


def read_marker(precious: Path) -> DatasetRecord:
    """Read `dataset.json`, if this pcdata can open its format."""
    try:
        version = json.loads((precious / MARKER).read_bytes())["format_version"]
        is_newer = version > FORMAT_VERSION
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(precious / MARKER) from error
    if is_newer:
        raise PcdataError(
            f"{precious.parent} has format {version}, newer than the format {FORMAT_VERSION} that "
            "this pcdata reads. Upgrade pcdata."
        )
    if version not in (*_MIGRATIONS, FORMAT_VERSION):
        raise damaged(precious / MARKER)
    return read_record(precious / MARKER, DatasetRecord)


def needs_migration(precious: Path, record: DatasetRecord) -> bool:
    """Also when a copy that is still in format 1 was laid over a store, all but its marker."""
    signs = (_UNDER_WAY, "runs", "journal/00000001.json")
    return record.format_version != FORMAT_VERSION or any((precious / s).exists() for s in signs)


def migrate(precious: Path, record: DatasetRecord, journal: Journal) -> None:
    """The marker changes first, so that no earlier pcdata opens a store that is half way."""
    with journal.lock:
        _numbered_entries(journal)  # a store with a lost or damaged entry is left as it is
        write_atomic(precious / _UNDER_WAY, b"")
        present = record.model_copy(update={"format_version": FORMAT_VERSION})
        write_atomic(precious / MARKER, present.model_dump_json().encode())
        for step in _MIGRATIONS.values():
            step(precious, journal)
        (precious / _UNDER_WAY).unlink()


class _NumberedEntry(Frozen):
    events: tuple[Event, ...]


def _from_format_1(precious: Path, journal: Journal) -> None:
    """Every name is derived from the content, so two copies that migrate apart still join."""
    _move_runs_into_cards(precious)
    renamed = _plain_records(precious, "**")
    for key, path in renamed:
        path.replace(path.with_name(record_name(key, 0, path.read_bytes())))
    for folder in {path.parent for _, path in renamed}:
        sync_folder(folder)
    _link_entries(journal)


def _plain_records(precious: Path, folder: str) -> list[tuple[str, Path]]:
    paths = precious.glob(f"{folder}/[!.]*{RECORD_SUFFIX}")
    named = [(path.name.removesuffix(RECORD_SUFFIX), path) for path in paths]
    return [(key, path) for key, path in named if "." not in key]


def _move_runs_into_cards(precious: Path) -> None:
    cards, printed = {}, defaultdict(set)
    for key, path in _plain_records(precious, "cards"):
        try:
            cards[key] = card = json.loads(path.read_bytes())
            run = read_record(precious / f"runs/{card['run']:03d}{RECORD_SUFFIX}", RunRecord)
            cards[key] = card = CardRecord(**card | run.model_dump())
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(path) from error
        if card.kind == "genuine":
            printed[card.subject_id].add(card.original_id)
    # Forgeries first, while the genuine cards that tell their donors are still to be read here.
    for key, card in sorted(cards.items(), key=lambda item: item[1].kind == "genuine"):
        donors = [each for person in card.people - {card.subject_id} for each in printed[person]]
        card = card.model_copy(update={"donor_id": donors[0] if len(donors) == 1 else None})
        content = card.model_dump_json().encode()
        write_atomic(precious / "cards" / record_name(key, 0, content), content)
        (precious / "cards" / f"{key}{RECORD_SUFFIX}").unlink()
    shutil.rmtree(precious / "runs", ignore_errors=True)


def _numbered_entries(journal: Journal) -> dict[Path, tuple[Event, ...]]:
    count = len(list(journal.folder.glob("[0-9]" * 8 + ".json")))
    paths = [journal.folder / f"{number:08d}.json" for number in range(1, count + 1)]
    return {path: read_record(path, _NumberedEntry).events for path in paths}


def _link_entries(journal: Journal) -> None:
    numbered, ledger = _numbered_entries(journal), Ledger()
    follows: list[str] = []
    for number, happened in enumerate(numbered.values(), 1):
        # An erasure may have changed the decisions in one copy, but not their step.
        lasting = [
            e.step if isinstance(e, Decision) else e.model_dump_json(exclude_defaults=True)
            for e in happened[:1]
        ]
        name, whole = entry_name(number, digest(lasting, length=12)), completed(happened, ledger)
        if not journal.path(name).exists():
            journal.write(name, follows, whole)
        for event in whole:
            ledger.apply(event)
        follows = [name]
    for name in follows:
        journal.mark_head(name)
    for path in reversed(numbered):  # what an interruption leaves is then still a whole journal
        path.unlink()


_MIGRATIONS: dict[int, Callable[[Path, Journal], None]] = {1: _from_format_1}
