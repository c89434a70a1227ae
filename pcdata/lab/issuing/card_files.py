"""The issuer's signing key."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pcdata.card.reading.reader import REFERENCE_VERSION, CardReference
from pcdata.imaging.decode import read_image
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.layout import Layout
from pcdata.model.records import CardRecord
from pcdata.store.files import atomic_path, write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, make_issuer_key


def issuer_key(store: Store) -> Ed25519PrivateKey:
    """Load the key. A dataset of format 1 has none before its first card."""
    if not store.key_path.exists() and not store.cards.keys():
        make_issuer_key(store.key_path)
    try:
        key = serialization.load_pem_private_key(store.key_path.read_bytes(), None)
    except (FileNotFoundError, ValueError) as error:
        raise PcdataError(f"{store.key_path} is damaged or missing. Restore it.") from error
    assert isinstance(key, Ed25519PrivateKey)
    return key


def public_key(store: Store) -> bytes:
    """Kept apart, so that the owner's colleagues can build without reading the private key."""
    path = store.key_path.with_suffix(".pub")
    if not path.exists():
        with atomic_path(path) as scratch:
            scratch.write_text(issuer_key(store).public_key().public_bytes_raw().hex())
    return bytes.fromhex(path.read_text())


def check_key_pair(store: Store) -> None:
    if store.cards.keys() and issuer_key(store).public_key().public_bytes_raw() != public_key(
        store
    ):
        raise PcdataError(f"The keys in {store.key_path.parent} do not match. Restore them.")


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


if TYPE_CHECKING:
    from pcdata.model.arrays import Image

_LONGEST_PX = 144


def save_thumbnail(store: Store, card_id: str, portrait: "Image") -> None:
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.imaging.geometry import shrink_to

    small = shrink_to(portrait, _LONGEST_PX)
    write_atomic(_path_thumbnails(store, card_id), jpeg_bytes(small, 75), durable=False)


def thumbnail(store: Store, card_id: str) -> bytes:
    """As JPEG."""
    if not _path_thumbnails(store, card_id).exists():
        from pcdata.card.design.drawing import region
        from pcdata.imaging.decode import read_image

        place = store.layouts[store.cards[card_id].layout_id].portrait_mm
        save_thumbnail(store, card_id, region(read_image(store.artwork_path(card_id)), place))
    return _path_thumbnails(store, card_id).read_bytes()


def _path_thumbnails(store: Store, card_id: str) -> Path:
    return Derived.THUMBNAILS.within(store.root) / f"{card_id}.jpg"
