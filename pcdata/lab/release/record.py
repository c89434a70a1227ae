"""The record of each release, by which `withdraw` names those that hold a person."""

from pathlib import Path

from platformdirs import user_state_path

from pcdata.model.events import Release
from pcdata.model.ids import digest
from pcdata.store.files import write_atomic
from pcdata.store.store import Store


def record_release(store: Store, release: Release) -> None:
    """Write it to the journal, or for a read-only dataset to the user's own folder of state."""
    if store.is_stand_in:
        name = f"{release.checksum}-{digest(release.folder)}.json"
        write_atomic(_waiting(store) / name, release.model_dump_json().encode())
    else:
        journal_waiting_releases(store)
        store.journal.append(release)


def journal_waiting_releases(store: Store) -> None:
    """Take in the releases that this user exported while the dataset, or a copy, was read-only."""
    for path in sorted(_waiting(store).glob("*.json")):
        release = Release.model_validate_json(path.read_bytes())
        if release not in store.journal.ledger().releases:
            store.journal.append(release)


def _waiting(store: Store) -> Path:
    return user_state_path("pcdata") / "releases" / store.record.dataset_id
