"""A frame, looked at through upright coordinates without being turned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcdata.card.code.message import SignedMessage
from pcdata.imaging.frame import Frame
from pcdata.imaging.geometry import (
    MM_PER_INCH,
    Warper,
    homography_between,
    pixels_to_mm,
    project,
    rectangle,
    size_at,
)
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.layout import Layout
from pcdata.model.records import CardBend
from pcdata.model.terms import Corners, Rect


@dataclass(frozen=True)
class Bent:
    mm: float  # how far print lies from where the homography of the corners puts it
    fitting: Callable[[Rect], Homography]  # a part of the card, as none fits the whole


@dataclass(frozen=True)
class Reading:
    layout: Layout
    card_to_photo: Homography  # from millimetres
    support: float = 0  # the share of the artwork's tracked points that agree with it
    qr_id: str | None = None
    code: SignedMessage | None = None
    bent: Bent | None = None

    @property
    def bend_mm(self) -> float:
        return self.bent.mm if self.bent else 0

    def part_to_photo(self, rect_mm: Rect) -> Homography:
        """From millimetres, for this part of the card."""
        is_part = rect_mm != self.layout.rect_mm
        return self.bent.fitting(rect_mm) if self.bent and is_part else self.card_to_photo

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
        to_photo = reading.part_to_photo(rect_mm) @ pixels_to_mm(rect_mm, size)
        return self.frame.to_srgb(self.warper.warp(to_photo, size, cubic=cubic))


def reading_at(layout: Layout, corners: Corners, bend: CardBend | None = None) -> Reading:
    flat = Reading(layout, homography_between(rectangle(*layout.rect_mm), corners))
    if bend is None:
        return flat
    to_photo = homography_between(rectangle(*layout.portrait_mm), bend.portrait_corners)
    return replace(flat, bent=Bent(bend.mm, lambda _: to_photo))


def rounded(corners: Points) -> Corners:
    a, b, c, d = ((x, y) for x, y in corners.round(3).tolist())
    return a, b, c, d
