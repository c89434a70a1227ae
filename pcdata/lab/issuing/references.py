"""Each card's reference, kept on disk so that a photo costs the same however many cards exist."""

import zipfile
from pathlib import Path

from pcdata.card.reading.card_reference import REFERENCE_VERSION, CardReference
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.layout import Layout
from pcdata.model.records import CardRecord
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store


def save_reference(store: Store, card: CardRecord, layout: Layout, artwork: Image) -> CardReference:
    reference = CardReference.of(card, layout, artwork)
    write_atomic(_path(store, card.card_id), reference.to_bytes(), durable=False)
    return reference


def load_reference(store: Store, card_id: str) -> CardReference | None:
    """None for a card that this dataset does not have."""
    if card_id not in store.cards:
        return None
    try:
        return CardReference.from_bytes(_path(store, card_id).read_bytes())
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        card, path = store.cards[card_id], store.artwork_path(card_id)
    try:
        return save_reference(store, card, store.layouts[card.layout_id], read_image(path))
    except UnreadableFile as error:  # not the photo's fault, so not its reason
        raise PcdataError(f"{path} is damaged. Restore it from a backup.") from error


def _path(store: Store, card_id: str) -> Path:
    return Derived.REFERENCES.within(store.root) / f"{card_id}.{REFERENCE_VERSION}.npz"
