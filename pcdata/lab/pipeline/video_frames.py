"""Choosing sharp, varied frames of each card in a clip."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.portrait_check import measure
from pcdata.imaging.decode import sweep
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.model.reasons import fault_in
from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Stray

_LOOKS_PER_SECOND = 4
_SHARP_ENOUGH = 0.7  # of the card's best


@dataclass(frozen=True)
class _CardInFrame:
    frame: int
    reading: Reading
    is_whole: bool
    is_usable: bool
    sharpness: float


def choose_frames(
    catalogue: Catalogue, path: Path, per_card: int
) -> tuple[dict[int, list[Reading]], list[Stray]]:
    """Choose the cards to keep in each frame, and note the strays of every frame looked at.

    A card that is never seen well keeps its best frame.
    """
    strays: list[Stray] = []
    looks: dict[str | None, list[_CardInFrame]] = defaultdict(list)
    for frame in sweep(path, _LOOKS_PER_SECOND):
        photo, cards = Photo(frame), []
        for reading in catalogue.reader.read_all(photo.warper, with_code=False):
            if not reading.qr_id and _is_whole(photo, reading):
                reading = catalogue.reader.read(photo.warper, reading)
            looks[next(iter(reading.card_ids), None)].append(_look(catalogue, photo, reading))
            cards.append(reading)
        strays += catalogue.strays_in(photo, cards)
    # Most cards are unreadable as they enter or leave the view; only one seen whole is of note.
    unnamed = [look for look in looks.pop(None, []) if look.is_whole or not looks]
    chosen = defaultdict(list)
    for look in (look for seen in looks.values() for look in _varied(seen, per_card)):
        chosen[look.frame].append(look.reading)
    if unnamed:
        best = max(unnamed, key=lambda look: look.reading.support)
        chosen[best.frame] += [look.reading for look in unnamed if look.frame == best.frame]
    return chosen, strays


def _look(catalogue: Catalogue, photo: Photo, reading: Reading) -> _CardInFrame:
    number, size = photo.frame.number or 0, photo.frame.size
    is_whole = _is_whole(photo, reading)
    reference = catalogue.reference(reading.card_ids[0]) if reading.card_ids else None
    if not reference:
        return _CardInFrame(number, reading, is_whole, False, reading.support)
    measures = measure(photo.warper, size, reading, reference.portrait)
    is_usable = not fault_in(measures, Thresholds())
    return _CardInFrame(number, reading, is_whole, is_usable, measures.sharpness or 0)


def _is_whole(photo: Photo, reading: Reading) -> bool:
    return bool(((reading.corners > -1) & (reading.corners < photo.frame.size)).all())


def _varied(looks: list[_CardInFrame], count: int) -> list[_CardInFrame]:
    """The sharpest, then each time the one whose pose is furthest from those chosen."""
    best = max(looks, key=lambda look: (look.is_usable, look.is_whole, look.sharpness))
    pool = [
        look
        for look in looks
        if look.is_usable
        and look.is_whole == best.is_whole
        and look.sharpness >= _SHARP_ENOUGH * best.sharpness
    ]
    poses = np.array([look.reading.corners.ravel() for look in pool]).reshape(-1, 8)
    chosen, distance = [best], np.full(len(pool), np.inf)
    while len(chosen) < min(count, len(pool)):
        last = chosen[-1].reading.corners.ravel()
        distance = np.minimum(distance, np.linalg.norm(poses - last, axis=1))
        if distance.max() == 0:
            break
        chosen.append(pool[int(distance.argmax())])
    return chosen
