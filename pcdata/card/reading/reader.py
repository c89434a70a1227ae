"""Finding the cards in a photo, and reading what their two codes say."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import zxingcpp

from pcdata.card.code.decode import decode, patch_place
from pcdata.card.code.encode import grid_of
from pcdata.card.code.message import parse
from pcdata.card.design.drawing import region
from pcdata.card.reading.photo import Reading
from pcdata.card.reading.portrait_check import PrintedPortrait, printed_portrait
from pcdata.card.reading.zbar import zbar
from pcdata.imaging.filters import band_pass
from pcdata.imaging.geometry import (
    Warper,
    grey,
    homography_between,
    mesh,
    overlap,
    rectangle,
    resized,
    size_at,
)
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.ids import is_card_id
from pcdata.model.layout import Layout
from pcdata.model.records import CardRecord
from pcdata.model.terms import Rect
from pcdata.rectification.align import (
    GUIDE_PX_PER_MM,
    MIN_SUPPORT,
    Guide,
    align,
    card_guide,
    is_plausible,
)
from pcdata.rectification.locate import Locator, Sighting, only_qr
from pcdata.rectification.surface import follow_surface

REFERENCE_VERSION = 5
SMALL_PX_PER_MM = 3
_LEAST_CODE_IN_VIEW = 0.65  # its parity repairs no more
QR_MODULES = 21
_QUIET, _PX = 2, 6  # modules around a QR code, and pixels for each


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
        small = resized(grey(artwork), size_at(layout.rect_mm, GUIDE_PX_PER_MM))
        guide = card_guide(small, layout.rect_mm)
        small = resized(small, size_at(layout.rect_mm, SMALL_PX_PER_MM))
        return cls(layout.layout_id, guide, portrait, landmarks, small)

    def to_bytes(self) -> bytes:
        parts = self.layout_id, *vars(self.guide).values(), *vars(self.portrait).values()
        arrays = tuple(map(np.asarray, (*parts, self.landmarks_mm, self.artwork)))
        # One record loads in a fifth of the time of an archive, and a worker loads every card's.
        np.save(file := io.BytesIO(), np.array(arrays, [("", a.dtype, a.shape) for a in arrays]))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "CardReference":
        arrays = map(np.array, np.load(io.BytesIO(content)).item())
        layout_id, texture, points, *portrait, marks, small = arrays
        return cls(str(layout_id), Guide(texture, points), PrintedPortrait(*portrait), marks, small)


class CardReader:
    def __init__(
        self,
        layouts: Iterable[Layout],
        reference_of: Callable[[str], CardReference | None] = lambda card_id: None,
    ) -> None:
        """`reference_of` gives a card's own artwork, which makes the homography more exact."""
        self.layouts = {layout.layout_id: layout for layout in layouts}
        self.reference_of = reference_of
        self._locators = {
            layout.blank_png: Locator(layout, _shared_print(layout))
            for layout in self.layouts.values()
        }

    def read_all(self, photo: Warper, *, with_code: bool = True) -> list[Reading]:
        """Find and read every card in a photo, from left to right."""
        readings: list[Reading] = []
        sightings = [*self._sightings(photo, Locator.locate)]
        for rough, is_sure in sightings or self._sightings(photo, Locator.locate_trimmed):
            reading = self.read(photo, rough, with_code=with_code)
            if is_sure or reading.card_ids or reading.support >= MIN_SUPPORT:
                readings.append(reading)
        readings.sort(key=lambda reading: (-len(reading.card_ids[:1]), -reading.support))
        distinct: list[Reading] = []
        for reading in readings:
            if all(overlap(reading.corners, other.corners) < 0.6 for other in distinct):
                distinct.append(reading)
        return sorted(distinct, key=lambda reading: tuple(reading.corners.mean(axis=0)))

    def sightings(self, photo: Warper) -> list[Reading]:
        """Find roughly where cards may lie, and read nothing."""
        return [rough for rough, _ in self._sightings(photo, Locator.locate)]

    def _sightings(
        self, photo: Warper, locate: Callable[[Locator, Warper], list[Sighting]]
    ) -> Iterator[tuple[Reading, bool]]:
        for locator in self._locators.values():
            for found in locate(locator, photo):
                yield Reading(locator.layout, found.card_to_photo, bent=found.bent), found.sure

    def read(self, photo: Warper, rough: Reading, *, with_code: bool = True) -> Reading:
        """Read a card at about this place: its QR code, its exact shape, then its Graphic Code."""
        reading = self.read_qr(photo, rough)
        if not (reading.qr_id and self.reference_of(reading.qr_id)):
            shared = self._locators[rough.layout.blank_png].guide
            reading = self.read_qr(photo, _aligned(photo, reading, shared))
        if reading.qr_id:
            reading = self.as_card(photo, reading, reading.qr_id)
        if with_code:
            reading = self.with_code(photo, reading)
        if reading.code and not reading.qr_id:
            reading = self.as_card(photo, reading, reading.code.message.card_id)
        return reading

    def read_qr(self, photo: Warper, reading: Reading) -> Reading:
        """Add the id that the QR code gives, if it can be read."""
        if reading.qr_id:
            return reading
        x, y, side, _ = reading.layout.qr_mm
        margin, size = side * _QUIET / QR_MODULES, (QR_MODULES + 2 * _QUIET) * _PX
        place = x - margin, y - margin, side + 2 * margin, side + 2 * margin
        texts = _texts(grey(reading.warp(photo, place, (size, size))))
        return replace(reading, qr_id=next(filter(is_card_id, texts), None))

    def as_card(self, photo: Warper, reading: Reading, card_id: str) -> Reading:
        """Align the reading to that card's own artwork, if it is known."""
        if (reference := self.reference_of(card_id)) is None:
            return reading
        own = replace(reading, layout=self.layouts[reference.layout_id])
        return _aligned(photo, own, reference.guide)

    def with_code(self, photo: Warper, reading: Reading) -> Reading:
        """Add the Graphic Code's message. An unknown card tries each layout that looks like it."""
        if reading.code:
            return reading
        layouts = [reading.layout]
        if not (reading.qr_id and self.reference_of(reading.qr_id)):
            layouts = [v for v in self.layouts.values() if v.blank_png == reading.layout.blank_png]
        for layout in layouts:
            if not layout.code:
                continue
            in_view = photo.holds(reading.to_photo(mesh(layout.code.rect_mm, (12, 12))))
            if in_view.mean() < _LEAST_CODE_IN_VIEW:
                continue
            patch = grey(reading.warp(photo, *patch_place(layout.code)))
            if (message := decode(patch, layout.code)) and (code := parse(message)):
                return replace(reading, layout=layout, code=code)
        return reading


def _aligned(photo: Warper, reading: Reading, guide: Guide) -> Reading:
    """The reading, made exact: by a homography, or a surface if that fits clearly better."""
    card_mm, outline = reading.layout.rect_mm, rectangle(*reading.layout.rect_mm)
    flat = align(photo, reading.card_to_photo, guide, card_mm)
    if followed := follow_surface(photo, flat, guide, card_mm, reading.bent):
        surface, support = followed
        by_corners = homography_between(outline, surface.to_photo(outline))
        if is_plausible(by_corners, outline):
            return replace(reading, card_to_photo=by_corners, support=support, bent=surface)
    if flat.support < MIN_SUPPORT / 2:  # so little agrees by chance
        return reading if reading.support else replace(reading, bent=None)
    return replace(reading, card_to_photo=flat.to_photo, support=flat.support, bent=None)


def _shared_print(layout: Layout) -> Iterator[tuple[Rect, Image]]:
    """What the codes of all cards of a layout have in common. Mid grey is what differs."""
    modules = np.full((QR_MODULES, QR_MODULES), 0.5)
    yield layout.qr_mm, (255 * _with_finders(modules)).astype(np.uint8)
    if layout.code:
        yield layout.code.rect_mm, (255 - 255 * grid_of(layout.code).expected_dots).astype(np.uint8)


def _texts(patch: Image) -> Iterator[str]:
    yield from _zxing(patch)
    for strength in (0.0, 2.0, 5.0):
        yield from _zxing(_on_grid(patch, strength))
    if reader := zbar():
        yield from reader(patch)


def _zxing(image: Image) -> list[str]:
    codes = zxingcpp.read_barcodes(image, only_qr(), try_downscale=False)
    return [code.text for code in codes]


def _on_grid(patch: Image, sharpening: float) -> Image:
    """The modules sampled where the homography puts them, which outlasts blur and shadow."""
    centres = cv2.blur(patch.astype(np.float32), (2, 2))[_PX // 2 :: _PX, _PX // 2 :: _PX]
    modules = centres[_QUIET:-_QUIET, _QUIET:-_QUIET]
    modules = modules + sharpening * band_pass(modules, 0, 0.6, quick=True)
    is_light = _with_finders(band_pass(modules, 0, 2.5) > 0)
    return np.kron(np.pad(is_light, 4, constant_values=True), np.full((3, 3), 255, np.uint8))


def _with_finders(is_light: Array) -> Array:
    """Draw a QR code's three finder patterns into its modules."""
    finder = np.pad(np.pad(np.pad(np.zeros((3, 3)), 1, constant_values=1), 1), 1, constant_values=1)
    is_light[:8, :8], is_light[:8, -8:] = finder[1:, 1:], finder[1:, :-1]
    is_light[-8:, :8] = finder[:-1, 1:]
    return is_light
