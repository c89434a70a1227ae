"""A photo, and a card as it was read in it. Coordinates are upright, though pixels may not be."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcdata.card.code.message import SignedMessage
from pcdata.imaging.frame import Frame
from pcdata.imaging.geometry import (
    MM_PER_INCH,
    Warper,
    homography_between,
    mesh,
    pixels_to_mm,
    project,
    rectangle,
    size_at,
)
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.layout import Layout
from pcdata.model.records import CardBend
from pcdata.model.terms import Corners, Rect
from pcdata.rectification.surface import Surface


@dataclass(frozen=True)
class Reading:
    layout: Layout
    card_to_photo: Homography  # from millimetres
    support: float = 0  # the share of the artwork's tracked points that agree with it
    qr_id: str | None = None
    code: SignedMessage | None = None
    bent: Surface | None = None  # the paper's shape; `card_to_photo` then fits only the corners

    @property
    def bend_mm(self) -> float:
        """The furthest that print lies from where `card_to_photo` puts it."""
        return round(self.bent.furthest_from(self.card_to_photo), 2) if self.bent else 0

    @property
    def stored_bend(self) -> CardBend | None:
        """The paper's shape, as records hold it and `reading_at` takes it."""
        if not self.bent:
            return None
        crease = self.bent.crease
        return CardBend(
            mm=self.bend_mm,
            portrait_corners=rounded(self.to_photo(rectangle(*self.layout.portrait_mm))),
            plane=rounded(project(self.bent.plane_to_photo, rectangle(*self.layout.rect_mm))),
            weights=self.bent.weights.round(4).tolist(),
            crease=crease and (round(crease[0], 4), round(crease[1], 3)),
        )

    def to_photo(self, points_mm: Points) -> Points:
        """Give the places in the photo of points on the card."""
        if self.bent:
            return self.bent.to_photo(np.asarray(points_mm, float))
        return project(self.card_to_photo, points_mm)

    def warp(
        self, photo: Warper, rect_mm: Rect, size: tuple[int, int], *, cubic: bool = False
    ) -> Image:
        """Resample part of the card, flat and head-on, at a size in pixels."""
        if self.bent:
            return self.bent.warp(photo, rect_mm, size, cubic=cubic)
        return photo.warp(self.card_to_photo @ pixels_to_mm(rect_mm, size), size, cubic=cubic)

    def part_to_photo(self, rect_mm: Rect) -> Homography:
        """Give the homography from millimetres that fits this part of the card best."""
        is_part = rect_mm != self.layout.rect_mm
        return self.bent.homography(rect_mm) if self.bent and is_part else self.card_to_photo

    @property
    def corners(self) -> Points:
        return project(self.card_to_photo, rectangle(*self.layout.rect_mm))

    @property
    def card_ids(self) -> list[str]:
        """What the print says: one id, none, or two that disagree."""
        said = [self.qr_id, self.code.message.card_id if self.code else None]
        return list(dict.fromkeys(filter(None, said)))


@dataclass(frozen=True)
class Photo:
    frame: Frame

    @cached_property
    def warper(self) -> Warper:
        return Warper(self.frame.pixels, np.linalg.inv(self.frame.to_upright))

    def rectified(self, reading: Reading, rect_mm: Rect, dpi: float, *, cubic: bool) -> Image:
        """Part of a card, head-on and in sRGB, with no enhancement."""
        size = size_at(rect_mm, dpi / MM_PER_INCH)
        return self.frame.to_srgb(reading.warp(self.warper, rect_mm, size, cubic=cubic))


def reading_at(layout: Layout, corners: Corners, bend: CardBend | None = None) -> Reading:
    """Place a card as a record says that it lies."""
    card_mm, outline = layout.rect_mm, rectangle(*layout.rect_mm)
    flat = Reading(layout, homography_between(outline, corners))
    if bend is None:
        return flat
    if bend.plane:
        plane = homography_between(outline, bend.plane)
        return replace(flat, bent=Surface(plane, card_mm, np.array(bend.weights), bend.crease))
    # An older record knows only where the portrait and the corners lie.
    plane = homography_between(rectangle(*layout.portrait_mm), bend.portrait_corners)
    face = mesh(layout.portrait_mm, (6, 6)).reshape(-1, 2)
    source, target = np.r_[face, outline], np.r_[face, project(np.linalg.inv(plane), corners)]
    return replace(flat, bent=Surface.flat(plane, card_mm).fitted(source, target))


def rounded(corners: Points) -> Corners:
    a, b, c, d = ((x, y) for x, y in corners.round(3).tolist())
    return a, b, c, d
