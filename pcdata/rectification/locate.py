"""Where in a photo the cards of one design roughly are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any

import cv2
import numpy as np
import zxingcpp

from pcdata.imaging.filters import band_pass
from pcdata.imaging.geometry import (
    Warper,
    area,
    grey,
    homography_between,
    overlap,
    pixels_to_mm,
    project,
    rectangle,
    resized,
    shrunk,
    translation,
)
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.errors import PcdataError
from pcdata.model.layout import Layout
from pcdata.model.terms import Rect
from pcdata.rectification.align import (
    MIN_SUPPORT,
    Guide,
    align,
    card_guide,
    is_plausible,
    steady_part,
)
from pcdata.rectification.features import FeatureFinder
from pcdata.rectification.surface import Surface

# 4×4 bits, at least 6 of which differ between any two in any of their eight orientations.
_CODES = (0x0D8A, 0x1C5E, 0x0AFC, 0x3F2D, 0xD3C4, 0xA618)
_MAX_MISS = 0.35  # how far a mark may be from where it is expected, for its distance from the rest
_MAX_SHAPE_ERROR = 0.6  # of its corners, for its side
_COARSEST_PX = 1400  # the longest side of the first search
_ROOMY_MARK_PX = 19  # with every mark this large, a finer search would find no more cards
_ROOMY_QR_PX = 45  # likewise
_SURE_MARKS = 4
_BENT_PX = 2.5  # a mark's corners are found to about a pixel
_MARK_TRUST = 0.1  # of such a corner, against a tracked point
_LEAST_FEATURES = 80
_BRIEF_PX = 800
_AROUND_PRINT = np.ones((_BRIEF_PX // 5,) * 2, np.uint8)  # the fainter rest of a card lies within
_PRINT_CONTRAST, _LEAST_PRINT = 0.17, 0.003  # shares of the photo's white, and of its area


@dataclass(frozen=True)
class Mark:
    number: int
    mirrored: bool
    corners: Points  # the printed mark's top left, top right, bottom right, bottom left


@dataclass(frozen=True)
class Sighting:
    card_to_photo: Homography  # from millimetres
    sure: bool  # that it is a card, even if nothing on it can be read
    bent: Surface | None = None  # through its marks, where no plane holds them all


class Locator:
    def __init__(self, layout: Layout, shared: Iterable[tuple[Rect, Image]] = ()) -> None:
        """`shared` gives what the codes of all its cards have in common, and where."""
        self.layout, self._shared = layout, shared
        self._outline = rectangle(*layout.rect_mm)

    @cached_property
    def guide(self) -> Guide:
        """Of what all cards of this design share."""
        picture, changing = self._blank.copy(), self._changing
        for rect_mm, part in self._shared:
            scale = picture.shape[1] / self.layout.size_mm[0]
            x, y, width, height = (round(mm * scale) for mm in rect_mm)
            inner = picture[y : y + height, x : x + width]
            inner[:] = resized(part, inner.shape[::-1])
            changing.remove(rect_mm)
        return card_guide(picture, self.layout.rect_mm, changing)

    @cached_property
    def features(self) -> FeatureFinder:
        size, card_mm = self._blank.shape[::-1], self.layout.rect_mm
        return FeatureFinder(self._blank, steady_part(size, card_mm, self._changing, 0.5))

    def locate(self, photo: Warper) -> list[Sighting]:
        """Find the cards by their marks; or if they have none, by QR codes, or else by features."""
        if self.layout.marks_mm:
            found = self._by_marks(photo)
        else:
            found = self._by_qr_codes(photo) or self._by_features(photo)
        return [each for each in found if is_plausible(each.card_to_photo, self._outline)]

    def locate_trimmed(self, photo: Warper) -> list[Sighting]:
        """Look briefly for the artwork of cards whose marks were cut, if anything looks printed."""
        if not self.layout.marks_mm:  # `locate` has looked for it already
            return []
        pixels, to_photo = next(photo.coarse_to_fine(_COARSEST_PX))
        small, to_small = shrunk(grey(pixels), _BRIEF_PX)
        contrast = cv2.blur(abs(band_pass(small.astype(np.float32), 0, 3)), (15, 15))
        is_print = contrast > _PRINT_CONTRAST * np.percentile(small[::4, ::4], 99)
        if is_print.mean() < _LEAST_PRINT:
            return []
        x, y, width, height = cv2.boundingRect(cv2.dilate(is_print.view(np.uint8), _AROUND_PRINT))
        copies = next(self.features.searches(small[y : y + height, x : x + width]))
        to_photo = to_photo @ np.linalg.inv(to_small) @ translation(x, y)
        return [Sighting(to_photo @ copy.to_photo @ self._to_blank, False) for copy in copies]

    def _by_marks(self, photo: Warper) -> list[Sighting]:
        printed = [rectangle(*place) for place in self.layout.marks_mm]
        cards: list[tuple[Sighting, int]] = []
        for step, (pixels, to_photo) in enumerate(photo.coarse_to_fine(_COARSEST_PX)):
            marks = _find_marks(grey(pixels))
            groups = _group_marks(marks, printed)
            cards = [(self._through(g, printed, to_photo), len(g)) for g in groups] + cards
            sides = [np.sqrt(abs(area(mark.corners))) for mark in marks]
            roomy = bool(cards) and np.median(sides or 0) >= _ROOMY_MARK_PX
            if (roomy and all(card.sure for card, _ in cards)) or (step and (roomy or not cards)):
                break
        return self._distinct(card for card, _ in sorted(cards, key=lambda card: -card[1]))

    def _through(self, group: list[Mark], printed: list[Points], to_photo: Homography) -> Sighting:
        """The card that has these marks, bent if they clearly lie on no one plane."""
        plane, bent = _fit(group, printed), None
        source = np.vstack([printed[mark.number] for mark in group])
        seen = np.vstack([mark.corners for mark in group])
        if len(group) > 2 and abs(project(plane, source) - seen).max() > _BENT_PX:
            flat = Surface.flat(to_photo @ plane, self.layout.rect_mm)
            bent = flat.fitted(source, project(np.linalg.pinv(plane), seen), _MARK_TRUST)
        return Sighting(to_photo @ plane, len(group) >= _SURE_MARKS, bent)

    def _distinct(self, sightings: Iterable[Sighting]) -> list[Sighting]:
        """Of each card, the first sighting."""
        kept: list[Sighting] = []
        for found in sightings:
            outline = project(found.card_to_photo, self._outline)
            if all(overlap(outline, project(k.card_to_photo, self._outline)) < 0.5 for k in kept):
                kept.append(found)
        return kept

    def _by_qr_codes(self, photo: Warper) -> list[Sighting]:
        """The cards whose artwork lies around a QR code as it should, legible or not."""
        printed, card_mm = rectangle(*self.layout.qr_mm), self.layout.rect_mm
        found: list[Sighting] = []
        for pixels, to_photo in islice(photo.coarse_to_fine(_COARSEST_PX), 3):
            codes = list(_find_qr_codes(grey(pixels)))
            for corners in (project(to_photo, code) for code in codes):
                if any(overlap(corners, project(k.card_to_photo, printed)) for k in found):
                    continue
                for way in (corners, corners[[0, 3, 2, 1]]):  # it looks the same in a mirror
                    rough = homography_between(printed, way)
                    fit = align(photo, rough, self.guide, card_mm)
                    if fit.support >= MIN_SUPPORT:
                        found.append(Sighting(fit.to_photo, False))
                        break
            if found and codes and min(abs(area(code)) for code in codes) >= _ROOMY_QR_PX**2:
                break
        return self._distinct(found)

    def _by_features(self, photo: Warper) -> list[Sighting]:
        pixels, to_photo = next(photo.coarse_to_fine(2 * _COARSEST_PX))
        copies = self.features.find_all(grey(pixels))
        return [Sighting(to_photo @ copy @ self._to_blank, False) for copy in copies]

    @cached_property
    def _blank(self) -> Image:
        blank = cv2.imdecode(np.frombuffer(self.layout.blank_png, np.uint8), cv2.IMREAD_GRAYSCALE)
        if blank is None:
            raise PcdataError("A layout's artwork is damaged. Get the file that holds it again.")
        return blank

    @property
    def _to_blank(self) -> Homography:
        return np.linalg.inv(pixels_to_mm(self.layout.rect_mm, self._blank.shape[::-1]))

    @property
    def _changing(self) -> list[Rect]:
        layout = self.layout
        code = [layout.code.rect_mm] if layout.code else []
        return [
            layout.portrait_mm,
            *code,
            layout.qr_mm,
            layout.number_mm,
            *layout.texts_mm,
        ]


def check_findable(layout: Layout) -> None:
    if not layout.marks_mm and (count := Locator(layout).features.feature_count) < _LEAST_FEATURES:
        raise PcdataError(
            f"The layout's background is too plain to find in a photo: it has {count} distinct "
            f"details outside the portrait and codes, and needs {_LEAST_FEATURES}. Add lettering "
            "or a pattern that does not repeat."
        )


def _find_qr_codes(picture: Image) -> Iterator[Points]:
    """Each code's corners, clockwise from the one between two of its finder patterns."""
    for code in zxingcpp.read_barcodes(picture, only_qr(), try_downscale=False, return_errors=True):
        at = code.position
        corners = at.top_left, at.top_right, at.bottom_right, at.bottom_left
        yield np.array([(corner.x, corner.y) for corner in corners], float) - 0.5


def mark_modules(number: int) -> Image:
    return np.pad(_bits(number), 1) * np.uint8(255)


def _find_marks(grey: Image) -> list[Mark]:
    quads, ids, _ = _detector().detectMarkers(grey)
    marks = []
    for quad, code in zip(quads, () if ids is None else ids.ravel().tolist(), strict=True):
        mirrored, number = divmod(code, len(_CODES))
        corners = quad[0, [1, 0, 3, 2]] if mirrored else quad[0]
        marks.append(Mark(number, bool(mirrored), corners.astype(float)))
    return marks


def _bits(number: int) -> Image:
    return (_CODES[number] >> np.arange(16) & 1).astype(np.uint8).reshape(4, 4)


@cache
def _detector() -> Any:
    plain = [_bits(number) for number in range(len(_CODES))]
    grids = plain + [np.fliplr(bits).copy() for bits in plain]
    codes = np.vstack([cv2.aruco.Dictionary.getByteListFromBits(bits) for bits in grids])
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 15
    settings.minMarkerPerimeterRate = 0.02
    settings.polygonalApproxAccuracyRate = 0.06
    settings.perspectiveRemoveIgnoredMarginPerCell = 0.25
    settings.maxErroneousBitsInBorderRate = 0.15
    settings.errorCorrectionRate = 1.0
    settings.minDistanceToBorder = 1
    return cv2.aruco.ArucoDetector(cv2.aruco.Dictionary(codes, 4, 1), settings)


def _group_marks(marks: Sequence[Mark], printed: list[Points]) -> list[list[Mark]]:
    """The marks of each card that shows two or more."""
    free, cards = [mark for mark in marks if mark.number < len(printed)], []
    for seed in sorted(free, key=lambda mark: (mark.number, *mark.corners[0])):
        if not any(seed is mark for mark in free):
            continue
        group = [seed]
        while (mark := _best_addition(group, free, printed)) is not None:
            group.append(mark)
        if len(group) > 1:
            cards.append(group)
            free = [mark for mark in free if not any(mark is taken for taken in group)]
    return cards


def _best_addition(group: list[Mark], free: list[Mark], printed: list[Points]) -> Mark | None:
    taken = {mark.number for mark in group}
    others = [m for m in free if m.number not in taken and m.mirrored == group[0].mirrored]
    if not others:
        return None
    seen = project(cv2.invert(_fit(group, printed))[1], [mark.corners for mark in others])
    expected = np.array([printed[mark.number] for mark in others])
    known = np.array([printed[number][0] for number in taken])
    reach = np.linalg.norm(expected[:, :1] - known, axis=2).min(axis=1)
    offset = (seen - expected).mean(axis=1)
    miss = np.linalg.norm(offset, axis=1)
    shape_error = abs(seen - expected - offset[:, None]).max(axis=(1, 2))
    side = printed[0][1, 0] - printed[0][0, 0]
    fits = (miss < _MAX_MISS * reach) & (shape_error < _MAX_SHAPE_ERROR * side)
    return others[int(np.where(fits, reach + 3 * miss, np.inf).argmin())] if fits.any() else None


def _fit(group: list[Mark], printed: list[Points]) -> Homography:
    """Perspective once three marks can show it; until then it would be mostly noise."""
    source = np.vstack([printed[mark.number] for mark in group])
    target = np.vstack([mark.corners for mark in group])
    if len(group) > 2 and (homography := cv2.findHomography(source, target)[0]) is not None:
        return homography
    terms = np.hstack([source, np.ones((len(source), 1))])
    return np.vstack([cv2.solve(terms, target, flags=cv2.DECOMP_QR)[1].T, [0, 0, 1]])


def only_qr() -> zxingcpp.BarcodeFormats:
    """Made for each call, since zxing-cpp complains at exit of one that is still held."""
    return zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
