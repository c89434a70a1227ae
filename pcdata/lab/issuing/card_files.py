"""The files that go with a dataset's cards: the issuer's keys, references and thumbnails.

`status` reads thumbnails, so OpenCV and cryptography are loaded only where they are used.
"""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from isal import isal_zlib

from pcdata.model.errors import PcdataError
from pcdata.model.layout import Layout
from pcdata.model.records import CardRecord
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, make_issuer_key

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from pcdata.card.reading.reader import CardReference
    from pcdata.model.arrays import Image

_THUMBNAIL_PX = 144


def issuer_key(store: Store) -> "Ed25519PrivateKey":
    """Load the signing key. A dataset of format 1 has none before its first card."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    if not store.key_path.exists() and not store.cards.keys():
        make_issuer_key(store.key_path)
    try:
        key = load_pem_private_key(store.key_path.read_bytes(), None)
    except (FileNotFoundError, ValueError) as error:
        raise PcdataError(f"{store.key_path} is damaged or missing. Restore it.") from error
    assert isinstance(key, Ed25519PrivateKey)
    return key


def public_key(store: Store) -> bytes:
    """Load the public key, which is kept apart so that colleagues need not read the private one."""
    path = store.key_path.with_suffix(".pub")
    if not path.exists():
        write_atomic(path, issuer_key(store).public_key().public_bytes_raw().hex().encode())
    return bytes.fromhex(path.read_text())


def check_key_pair(store: Store) -> None:
    """Raise if the cards were signed with another key than the public one."""
    if store.cards.keys():
        signing = issuer_key(store).public_key().public_bytes_raw()
        if signing != public_key(store):
            raise PcdataError(f"The keys in {store.key_path.parent} do not match. Restore them.")


def load_reference(store: Store, card_id: str) -> "CardReference | None":
    """Load what a capture is aligned with, or None for a card that this dataset does not have."""
    from pcdata.card.reading.reader import CardReference

    if card_id not in store.cards:
        return None
    try:
        return CardReference.from_bytes(
            isal_zlib.decompress(_reference_path(store, card_id).read_bytes())
        )
    except (FileNotFoundError, isal_zlib.error):  # type: ignore[misc]  # its stub is wrong
        return _cache_again(store, card_id)


def thumbnail(store: Store, card_id: str) -> bytes:
    """Load a card's portrait as a small JPEG."""
    if not _thumbnail_path(store, card_id).exists():
        _cache_again(store, card_id)
    return _thumbnail_path(store, card_id).read_bytes()


def cache_card(store: Store, card: CardRecord, layout: Layout, artwork: "Image") -> "CardReference":
    """Write a card's reference and thumbnail."""
    from pcdata.card.design.drawing import region
    from pcdata.card.reading.reader import CardReference
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.imaging.geometry import shrink_to

    reference = CardReference.of(card, layout, artwork)
    small = shrink_to(region(artwork, layout.portrait_mm), _THUMBNAIL_PX)
    packed = isal_zlib.compress(reference.to_bytes(), 1)
    write_atomic(_reference_path(store, card.card_id), packed, durable=False)
    write_atomic(_thumbnail_path(store, card.card_id), jpeg_bytes(small, 75), durable=False)
    return reference


def read_artwork(store: Store, card_id: str) -> "Image":
    """Load a card as it was printed. A fault in that file is the store's, and never a photo's."""
    import cv2
    import numpy as np

    path = store.artwork_path(card_id)
    content = path.read_bytes() if path.exists() else b""
    known = [card.artwork_sha256 for card in store.cards.rivals(card_id)]
    if hashlib.sha256(content).hexdigest() not in known:
        raise PcdataError(f"{path} is damaged or missing. Restore it from a backup.")
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB))


def _cache_again(store: Store, card_id: str) -> "CardReference":
    card = store.cards[card_id]
    return cache_card(store, card, store.layouts[card.layout_id], read_artwork(store, card_id))


def _reference_path(store: Store, card_id: str) -> Path:
    from pcdata.card.reading.reader import REFERENCE_VERSION

    return Derived.REFERENCES.within(store.root) / f"{card_id}.{REFERENCE_VERSION}.npy.z"


def _thumbnail_path(store: Store, card_id: str) -> Path:
    return Derived.THUMBNAILS.within(store.root) / f"{card_id}.jpg"
