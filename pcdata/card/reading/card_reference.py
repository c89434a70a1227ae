"""What the build needs of one card's artwork, in a form that loads in under a millisecond."""

import io
from dataclasses import dataclass

import cv2
import numpy as np

from pcdata.card.design.drawing import region
from pcdata.card.reading.portrait_check import PrintedPortrait, printed_portrait
from pcdata.imaging.geometry import grey, size_at
from pcdata.model.arrays import Image, Points
from pcdata.model.layout import Layout
from pcdata.model.records import CardRecord
from pcdata.rectification.guide import Guide, make_guide

REFERENCE_VERSION = 2
SMALL_PX_PER_MM = 3


@dataclass(frozen=True)
class CardReference:
    layout_id: str
    guide: Guide
    portrait: PrintedPortrait
    landmarks_mm: Points
    artwork: Image  # grey, at SMALL_PX_PER_MM

    @classmethod
    def of(cls, card: CardRecord, layout: Layout, artwork: Image) -> "CardReference":
        landmarks = np.array(card.landmarks_mm)
        portrait = printed_portrait(
            region(artwork, layout.portrait_mm), layout.portrait_mm, landmarks
        )
        size = size_at(layout.rect_mm, SMALL_PX_PER_MM)
        small = cv2.resize(grey(artwork), size, interpolation=cv2.INTER_AREA)
        guide = make_guide(artwork, layout.rect_mm)
        return cls(layout.layout_id, guide, portrait, landmarks, small)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        parts = self.layout_id, *vars(self.guide).values(), *vars(self.portrait).values()
        np.savez(file, *parts, self.landmarks_mm, self.artwork)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "CardReference":
        layout_id, texture, points, *portrait, marks, small = np.load(io.BytesIO(content)).values()
        return cls(str(layout_id), Guide(texture, points), PrintedPortrait(*portrait), marks, small)
