"""The files that go with a dataset's cards: the issuer's keys, references and thumbnails.

`status` reads thumbnails, so OpenCV and cryptography are loaded only where they are used.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from isal import isal_zlib

from pcdata.model.errors import PcdataError
from pcdata.model.layout import Layout
from pcdata.model.progress import Progress, track
from pcdata.model.records import CardRecord
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, make_issuer_key
from pcdata.workers import map_tasks, workers_for

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from pcdata.card.reading.reader import CardReference
    from pcdata.model.arrays import Image

_THUMBNAIL_PX = 144
_CARDS_A_TASK = 20
_END_OF_JPEG = b"\xff\xd9"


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


def restore_references(store: Store, jobs: int | None, progress: Progress) -> None:
    """Make any that are lost once, where each reader would else make them all, and in silence."""
    _restore(store, store.cards.keys(), _reference_path, jobs, progress)


def restore_thumbnails(store: Store, card_ids: Iterable[str], progress: Progress) -> None:
    _restore(store, card_ids, _thumbnail_path, None, progress)


def intact_card_files(store: Store) -> Iterator[Path]:
    """Yield the references and thumbnails that are whole. A power cut may have cut others short."""
    for card_id in store.cards.keys():  # noqa: SIM118
        reference, small = _reference_path(store, card_id), _thumbnail_path(store, card_id)
        with suppress(FileNotFoundError, isal_zlib.error):  # type: ignore[arg-type]
            isal_zlib.decompress(reference.read_bytes())
            if small.read_bytes().endswith(_END_OF_JPEG):
                yield from (reference, small)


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


def _restore(
    store: Store,
    card_ids: Iterable[str],
    path_of: Callable[[Store, str], Path],
    jobs: int | None,
    progress: Progress,
) -> None:
    lost = [card_id for card_id in card_ids if not path_of(store, card_id).exists()]
    tasks = [lost[at : at + _CARDS_A_TASK] for at in range(0, len(lost), _CARDS_A_TASK)]
    results = map_tasks(partial(_cache_all, store.root), tasks, jobs=workers_for(len(lost), jobs))
    if lost:
        done = (card_id for task, _ in results for card_id in task)
        list(track(done, "Preparing cards", len(lost), progress))


def _cache_all(root: Path, card_ids: list[str]) -> None:
    with closing(Store(root)) as store:
        for card_id in card_ids:
            with suppress(PcdataError):  # whoever needs that card says that its artwork is damaged
                _cache_again(store, card_id)


def _cache_again(store: Store, card_id: str) -> "CardReference":
    card = store.cards[card_id]
    return cache_card(store, card, store.layouts[card.layout_id], read_artwork(store, card_id))


def _reference_path(store: Store, card_id: str) -> Path:
    from pcdata.card.reading.reader import REFERENCE_VERSION

    return Derived.REFERENCES.within(store.root) / f"{card_id}.{REFERENCE_VERSION}.npy.z"


def _thumbnail_path(store: Store, card_id: str) -> Path:
    return Derived.THUMBNAILS.within(store.root) / f"{card_id}.jpg"
