"""Following cards from frame to frame, at a small part of the cost of finding them.

A followed card is placed to about a pixel, which is enough to outline it and to tell whether the
view is new. Its label and its exact place still come from reading the frame that is kept.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.reader import CardReader
from pcdata.imaging.filters import even_detail
from pcdata.imaging.geometry import grey, overlap, pixels_to_mm, project, rectangle, size_at
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.terms import Rect
from pcdata.rectification.align import MIN_SUPPORT

_PX_PER_MM = 2
_POINTS, _LEAST_POINTS = 48, 10
_WINDOW = 11
_INLIER_PX = 0.8
_LEAST_AGREEING = 0.5  # of the points in view
_SETTLED_PX = 2.5  # after a smaller step, a second look would change little
_SAME_CARD = 0.5


@dataclass(frozen=True)
class _Track:
    card: Reading
    step: Homography  # how it last moved in the frame, which foretells the next move


class CardTracker:
    """Follows the cards before one camera.

    Example:
        >>> tracker = CardTracker(reader)
        >>> for frame in frames:
        ...     outlines = [card.corners for card in tracker.follow(Photo(frame))]
    """

    def __init__(self, reader: CardReader) -> None:
        self._reader = reader
        self._tracks: list[_Track] = []
        self._pattern = lru_cache(64)(self._make_pattern)

    def follow(self, photo: Photo, *, search: bool = True) -> list[Reading]:
        """Give the cards in the next frame.

        With `search`, new cards are looked for too, and every QR code in view is read again.
        Without it, a card keeps the name that it had in the frame before.
        """
        tracks = [moved for track in self._tracks if (moved := self._moved(photo, track))]
        if search:
            tracks = [track for track in tracks if self._keeps_its_name(photo, track.card)]
            # A new card most likely lies on the same sheet as the others.
            step = tracks[0].step if tracks else np.eye(3)
            tracks += [_Track(card, step) for card in self._new_cards(photo, tracks)]
        self._tracks = tracks
        return [track.card for track in tracks]

    def _keeps_its_name(self, photo: Photo, card: Reading) -> bool:
        """Cards of one design look so alike that another can take a card's place unnoticed."""
        if not is_in_view(photo, card, card.layout.qr_mm):
            return card.support >= MIN_SUPPORT
        return self._reader.read_qr(photo.warper, replace(card, qr_id=None)).qr_id in card.card_ids

    def _new_cards(self, photo: Photo, tracks: list[_Track]) -> list[Reading]:
        cards = [track.card for track in tracks]
        for rough in self._reader.sightings(photo.warper):
            if any(overlap(rough.corners, card.corners) > _SAME_CARD for card in cards):
                continue
            if tracks and not is_in_view(photo, rough, rough.layout.qr_mm):
                continue  # it can wait until it can be named
            card = self._read(photo, rough)
            is_new = all(overlap(card.corners, other.corners) <= _SAME_CARD for other in cards)
            if is_new and (card.card_ids or card.support >= MIN_SUPPORT):
                cards.append(card)
        return cards[len(tracks) :]

    def _read(self, photo: Photo, rough: Reading) -> Reading:
        """Each costlier step is taken only where the last has failed."""
        rough = self._reader.read_qr(photo.warper, rough)
        reference = self._reader.reference_of(rough.qr_id) if rough.qr_id else None
        if reference:
            own = replace(rough, layout=self._reader.layouts[reference.layout_id])
            if fitted := self._moved(photo, _Track(own, np.eye(3))):
                return fitted.card
        card = self._reader.read(photo.warper, rough, with_code=False)
        if not card.qr_id and is_in_view(photo, card, card.layout.rect_mm):
            return self._reader.read(photo.warper, card)  # the Graphic Code may still name it
        return card

    def _moved(self, photo: Photo, track: _Track) -> _Track | None:
        """The card where its own artwork now fits, or None if it is lost."""
        card = track.card
        if not (card.card_ids and (pattern := self._pattern(card.card_ids[0]))):
            return None
        (printed, points), to_photo = pattern, track.step @ card.card_to_photo
        size = printed.shape[::-1]
        to_mm = pixels_to_mm(card.layout.rect_mm, size)
        for _ in range(3):
            shown = points[photo.warper.holds(project(to_photo @ to_mm, points))]
            if len(shown) < _LEAST_POINTS:
                return None
            seen = _texture(grey(photo.warper.warp(to_photo @ to_mm, size)))
            found = cv2.calcOpticalFlowPyrLK(
                printed, seen, shown, None, winSize=(_WINDOW, _WINDOW), maxLevel=2
            )[0]
            move, agree = cv2.findHomography(shown, found, cv2.RANSAC, _INLIER_PX, maxIters=60)
            if move is None or agree.sum() < max(_LEAST_POINTS, _LEAST_AGREEING * len(shown)):
                return None
            to_photo = to_photo @ to_mm @ move @ np.linalg.inv(to_mm)
            if abs(project(move, shown) - shown).max() < _SETTLED_PX:
                moved = replace(
                    card, card_to_photo=to_photo, support=agree.sum() / len(points), bent=None
                )
                return _Track(moved, _step(card.corners, moved.corners))
        return None

    def _make_pattern(self, card_id: str) -> tuple[Image, Points] | None:
        """A card's artwork as `_moved` sees it, and the points of it that track well."""
        if not (reference := self._reader.reference_of(card_id)):
            return None
        size = size_at(self._reader.layouts[reference.layout_id].rect_mm, _PX_PER_MM)
        small = cv2.resize(reference.artwork, size, interpolation=cv2.INTER_AREA)
        inner = np.pad(np.ones(np.subtract(small.shape, 8), np.uint8), 4)
        spacing = 0.7 * np.sqrt(small.size / _POINTS)
        smooth = cv2.GaussianBlur(small, (0, 0), 1)
        points = cv2.goodFeaturesToTrack(smooth, _POINTS, 0.005, spacing, mask=inner, blockSize=5)
        return None if points is None else (_texture(small), points.reshape(-1, 2))


def is_in_view(photo: Photo, card: Reading, rect_mm: Rect) -> bool:
    """Say whether all of this part of a card lies within the frame."""
    return bool(photo.warper.holds(project(card.card_to_photo, rectangle(*rect_mm))).all())


def _step(before: Points, after: Points) -> Homography:
    """Only the shift, since a turn or a tilt is small and its noise would build up."""
    step = np.eye(3)
    step[:2, 2] = np.median(after - before, axis=0)
    return step


def _texture(image: Image) -> Image:
    detail = even_detail(cv2.GaussianBlur(image, (3, 3), 0.8), 4, floor=4)
    return cv2.convertScaleAbs(cv2.max(detail, -2.5), alpha=50, beta=128)
