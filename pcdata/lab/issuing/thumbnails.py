"""A small picture of each card's portrait. Light to import."""

from pathlib import Path
from typing import TYPE_CHECKING

from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store

if TYPE_CHECKING:
    from pcdata.model.arrays import Image

_LONGEST_PX = 144


def save_thumbnail(store: Store, card_id: str, portrait: "Image") -> None:
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.imaging.geometry import shrink_to

    small = shrink_to(portrait, _LONGEST_PX)
    write_atomic(_path(store, card_id), jpeg_bytes(small, 75), durable=False)


def thumbnail(store: Store, card_id: str) -> bytes:
    """As JPEG."""
    if not _path(store, card_id).exists():
        from pcdata.card.design.drawing import region
        from pcdata.imaging.decode import read_image

        place = store.layouts[store.cards[card_id].layout_id].portrait_mm
        save_thumbnail(store, card_id, region(read_image(store.artwork_path(card_id)), place))
    return _path(store, card_id).read_bytes()


def _path(store: Store, card_id: str) -> Path:
    return Derived.THUMBNAILS.within(store.root) / f"{card_id}.jpg"
