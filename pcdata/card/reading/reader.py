"""Finding the cards in a photo, and reading what their two codes say."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from pcdata.card.code.decode import decode, patch_place
from pcdata.card.code.message import SignedMessage, parse
from pcdata.card.reading.card_reference import CardReference
from pcdata.card.reading.qr import read_card_id
from pcdata.imaging.geometry import homography_between, overlap, project, rectangle
from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Homography, Points
from pcdata.model.layout import Layout
from pcdata.model.terms import Rect
from pcdata.rectification.bend import follow_bend
from pcdata.rectification.guide import Guide, align, flatten
from pcdata.rectification.locate import Locator

MIN_SUPPORT = 0.3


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


class CardReader:
    def __init__(
        self,
        layouts: Iterable[Layout],
        reference_of: Callable[[str], CardReference | None] = lambda card_id: None,
    ) -> None:
        """`reference_of` gives a card's own artwork, which makes the homography more exact."""
        self.layouts = {layout.layout_id: layout for layout in layouts}
        self._reference_of = reference_of
        self._locators = {layout.blank_png: Locator(layout) for layout in self.layouts.values()}

    def read_all(self, photo: Warper, *, with_code: bool = True) -> list[Reading]:
        readings: list[Reading] = []
        for locator in self._locators.values():
            for sighting in locator.locate(photo):
                rough = Reading(locator.layout, sighting.card_to_photo)
                reading = self.read(photo, rough, with_code=with_code)
                if sighting.sure or reading.card_ids or reading.support >= MIN_SUPPORT:
                    readings.append(reading)
        readings.sort(key=lambda reading: (-len(reading.card_ids[:1]), -reading.support))
        distinct: list[Reading] = []
        for reading in readings:
            if all(overlap(reading.corners, other.corners) < 0.6 for other in distinct):
                distinct.append(reading)
        return sorted(distinct, key=lambda reading: tuple(reading.corners.mean(axis=0)))

    def read(self, photo: Warper, rough: Reading, *, with_code: bool = True) -> Reading:
        reading = self._with_qr(photo, rough)
        if not (reading.qr_id and self._reference_of(reading.qr_id)):
            shared = self._locators[rough.layout.blank_png].guide
            reading = self._with_qr(photo, self._aligned(photo, reading, shared))
        if reading.qr_id:
            reading = self.as_card(photo, reading, reading.qr_id)
        if with_code:
            reading = self.with_code(photo, reading)
        if reading.code and not reading.qr_id:
            reading = self.as_card(photo, reading, reading.code.message.card_id)
        return reading

    def as_card(self, photo: Warper, reading: Reading, card_id: str) -> Reading:
        """The reading, aligned to that card's own artwork if it is known."""
        if (reference := self._reference_of(card_id)) is None:
            return reading
        own = replace(reading, layout=self.layouts[reference.layout_id])
        return self._aligned(photo, own, reference.guide)

    def _aligned(self, photo: Warper, reading: Reading, guide: Guide) -> Reading:
        fit = align(photo, reading.card_to_photo, guide, reading.layout.rect_mm)
        locator = self._locators[reading.layout.blank_png]
        if fit.support < MIN_SUPPORT / 2 or not locator.is_plausible(fit.card_to_photo):
            return reading
        if followed := follow_bend(photo, fit, guide, reading.layout.rect_mm):
            (bend, support), outline = followed, rectangle(*reading.layout.rect_mm)
            by_corners = homography_between(outline, bend.to_photo(outline))
            if locator.is_plausible(by_corners):
                bent = Bent(round(bend.furthest_from(by_corners), 2), bend.homography)
                return replace(reading, card_to_photo=by_corners, support=support, bent=bent)
        return replace(reading, card_to_photo=fit.card_to_photo, support=fit.support, bent=None)

    def _with_qr(self, photo: Warper, reading: Reading) -> Reading:
        place = reading.layout.qr_mm
        qr_id = reading.qr_id or read_card_id(photo, reading.part_to_photo(place), place)
        return replace(reading, qr_id=qr_id)

    def with_code(self, photo: Warper, reading: Reading) -> Reading:
        """Layouts that look alike may differ in their code, so an unknown card tries each."""
        if reading.code:
            return reading
        layouts = [reading.layout]
        if not (reading.qr_id and self._reference_of(reading.qr_id)):
            layouts = [v for v in self.layouts.values() if v.blank_png == reading.layout.blank_png]
        for layout in layouts:
            to_photo = reading.part_to_photo(layout.code.rect_mm)
            patch = flatten(photo, to_photo, *patch_place(layout.code))
            if (message := decode(patch, layout.code)) and (code := parse(message)):
                return replace(reading, layout=layout, code=code)
        return reading
