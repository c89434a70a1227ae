"""A frame, looked at through upright coordinates without being turned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcdata.card.reading.reader import Reading
from pcdata.imaging.frame import Frame
from pcdata.imaging.geometry import MM_PER_INCH, pixels_to_mm, size_at
from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Image
from pcdata.model.terms import Rect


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
