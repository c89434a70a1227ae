"""Where in a photo the cards of one design roughly are."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pcdata.imaging.geometry import area, grey, overlap, pixels_to_mm, project, rectangle
from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Homography, Image
from pcdata.model.errors import PcdataError
from pcdata.model.layout import Layout
from pcdata.model.terms import Rect
from pcdata.rectification.features import FeatureFinder
from pcdata.rectification.guide import Guide, make_guide, steady_part
from pcdata.rectification.mark_groups import group_marks
from pcdata.rectification.marks import find_marks

_COARSEST_PX = 1400  # the longest side of the first search
_ROOMY_MARK_PX = 19  # with every mark this large, a finer search would find no more cards
_SURE_MARKS = 4
_LEAST_FEATURES = 80


@dataclass(frozen=True)
class Sighting:
    card_to_photo: Homography  # from millimetres
    sure: bool  # that it is a card, even if nothing on it can be read


class Locator:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._outline = rectangle(*layout.rect_mm)

    @cached_property
    def guide(self) -> Guide:
        """Of what all cards of this design share."""
        return make_guide(self._blank, self.layout.rect_mm, self._changing)

    @cached_property
    def features(self) -> FeatureFinder:
        size, card_mm = self._blank.shape[::-1], self.layout.rect_mm
        return FeatureFinder(self._blank, steady_part(size, card_mm, self._changing, 0.5))

    def locate(self, photo: Warper) -> list[Sighting]:
        found = self._by_marks(photo) if self.layout.marks_mm else self._by_features(photo)
        return [sighting for sighting in found if self.is_plausible(sighting.card_to_photo)]

    def is_plausible(self, card_to_photo: Homography) -> bool:
        """Whether the whole card lies in front of the camera, at a size that shows anything."""
        depths = np.c_[self._outline, np.ones(4)] @ card_to_photo[2]
        if not np.isfinite(card_to_photo).all() or depths.min() * depths.max() <= 0:
            return False
        is_large = abs(area(project(card_to_photo, self._outline))) > 400
        return bool(is_large and abs(depths).max() < 6 * abs(depths).min())

    def _by_marks(self, photo: Warper) -> list[Sighting]:
        cards: list[tuple[Homography, int]] = []
        for step, (pixels, to_photo) in enumerate(photo.coarse_to_fine(_COARSEST_PX)):
            marks = find_marks(grey(pixels))
            groups = group_marks(marks, self.layout.marks_mm)
            cards = [(to_photo @ homography, count) for homography, count in groups] + cards
            sides = [np.sqrt(abs(area(mark.corners))) for mark in marks]
            roomy = bool(cards) and np.median(sides or 0) >= _ROOMY_MARK_PX
            whole = all(count >= _SURE_MARKS for _, count in cards)
            if (roomy and whole) or (step and (roomy or not cards)):
                break
        return self._distinct(cards)

    def _distinct(self, cards: list[tuple[Homography, int]]) -> list[Sighting]:
        """Of each card, the sighting with most marks, and of those the finest."""
        kept: list[Sighting] = []
        for homography, count in sorted(cards, key=lambda card: -card[1]):
            outline = project(homography, self._outline)
            if all(overlap(outline, project(k.card_to_photo, self._outline)) < 0.5 for k in kept):
                kept.append(Sighting(homography, count >= _SURE_MARKS))
        return kept

    def _by_features(self, photo: Warper) -> list[Sighting]:
        pixels, to_photo = next(photo.coarse_to_fine(2 * _COARSEST_PX))
        from_mm = np.linalg.inv(pixels_to_mm(self.layout.rect_mm, self._blank.shape[::-1]))
        return [
            Sighting(to_photo @ h @ from_mm, False) for h in self.features.find_all(grey(pixels))
        ]

    @cached_property
    def _blank(self) -> Image:
        blank = cv2.imdecode(np.frombuffer(self.layout.blank_png, np.uint8), cv2.IMREAD_GRAYSCALE)
        if blank is None:
            raise PcdataError("A layout's artwork is damaged. Get the file that holds it again.")
        return blank

    @property
    def _changing(self) -> list[Rect]:
        layout = self.layout
        return [layout.portrait_mm, layout.code.rect_mm, layout.qr_mm, layout.number_mm]


def check_findable(layout: Layout) -> None:
    if not layout.marks_mm and (count := Locator(layout).features.feature_count) < _LEAST_FEATURES:
        raise PcdataError(
            f"The layout's background is too plain to find in a photo: it has {count} distinct "
            f"details outside the portrait and codes, and needs {_LEAST_FEATURES}. Add lettering "
            "or a pattern that does not repeat."
        )
