"""Finding printed portraits by their looks, where their card is cut off, covered or smeared.

Each place that a coarse search proposes is aligned, and compared with every card's own portrait.
No face matcher is involved, and nothing is needed of a card that has left the dataset.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.card.reading.panel_search import COARSE_PX, PanelSearch, detail_of
from pcdata.card.reading.photo import Reading
from pcdata.card.reading.portrait_check import PrintedPortrait
from pcdata.imaging.filters import blur
from pcdata.imaging.geometry import (
    Warper,
    grey,
    halved,
    pixels_to_mm,
    project,
    rectangle,
    resized,
    scaling,
    size_at,
)
from pcdata.model.arrays import Array, Homography, Image, Points
from pcdata.model.layout import Layout
from pcdata.model.terms import Rect
from pcdata.rectification.align import MIN_SUPPORT

_AROUND = 0.25  # of the portrait's height: how much print around it is part of the panel
_FINE_PX = 54  # the portrait's height in the comparison
_AVERAGED = 32
_SIZE_STEP = 1.22
_SIZES_BESIDE_A_CARD = range(-3, 2)  # steps from the size of a card that was found
_SIZES_ALONE = range(-7, 5)  # steps from a portrait that is a third of the photo's length
_MOST_PX = 15_000  # beside a card, sizes under its own are searched while they are this cheap
_REACH = 8  # in portrait heights, from a card that was found
_WHOLE_SUPPORT = 0.85  # with this much of its print in place, nothing large lies on a card
_LEAST_FACE = 0.4  # the share of a face that must show
_RIVALS, _MOST_MISSES = 3, 3
_POSSIBLE, _PRINTED = 0.5, 0.62  # correlations, once aligned
# The least likeness, and share of the detail explained. A smear lowers one, a poor print the other.
_SAME, _HALF = ((0.55, 0.92), (0.83, 0.85)), ((0.85, 0.94),)
_A_HEAD = 0.78  # this close to somebody's card, it is a portrait though no face is detected
# Beside a thumb, glare or a scrawl, a third of a portrait keeps 0.74 or more of its own character.
_IN_PART = 0.7
_SHARP, _IN_PLACE = 0.7, 0.64  # fits of the average, and of the closest card, to a clear stranger


class PortraitSighting(NamedTuple):
    card_to_photo: Homography  # from millimetres
    card_id: str | None  # None for a face that matches none of the cards
    likeliest: str | None = None  # the card that a part of such a face matches
    is_foreign: bool = False  # it is a sharp face, and no part of it matches a card


class _Scene(NamedTuple):
    photo: Warper
    size: tuple[int, int]
    known: list[Points]  # the parts that named cards account for

    def shown(self, to_photo: Homography, size: tuple[int, int]) -> Array:
        """1 for each pixel that lies in the photo and outside the known parts, and else 0."""
        scale = 200 / max(self.size)
        mask = np.ones(np.maximum(size_at(self.size, scale)[::-1], 1), np.float32)
        for part in self.known:
            cv2.fillConvexPoly(mask, (project(scaling(scale), part) * 16).astype("i4"), 0, shift=4)
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(mask, scaling(scale) @ to_photo, size, flags=flags)


class PortraitFinder:
    """Finds the portraits of the cards of one design, of which there must be at least one."""

    def __init__(
        self, layout: Layout, card_ids: Sequence[str], portrait_of: Callable[[str], PrintedPortrait]
    ) -> None:
        self.layout, self._card_ids, self._portrait_of = layout, card_ids, portrait_of
        x, y, width, height = layout.portrait_mm
        room = np.minimum([x, y], np.subtract(layout.size_mm, [x + width, y + height]))
        beside, above = np.minimum(room, _AROUND * height).tolist()
        self._panel: Rect = (x - beside, y - above, width + 2 * beside, height + 2 * above)
        self._size = size_at(self._panel, _FINE_PX / height)
        self._to_mm = pixels_to_mm(self._panel, self._size)
        self._mirror = np.array([[-1, 0, 2 * x + width], [0, 1, 0], [0, 0, 1]])
        self._panels: dict[str, Image] = {}
        self._found = WeakKeyDictionary[Warper, dict[Hashable, list[PortraitSighting]]]()

    def find(
        self, photo: Warper, size: tuple[int, int], cards: list[Reading], *, slanted: bool = False
    ) -> list[PortraitSighting]:
        """The portraits in a photo of this size, but for those of the cards that a code names.

        With `slanted`, a card in a photo with no other may also be seen from the side.
        Asking again of the same photo costs nothing.
        """
        named = [card for card in cards if card.card_ids]
        unnamed = [card for card in cards if not card.card_ids and card.support >= MIN_SUPPORT]
        earlier = self._found.setdefault(photo, {})
        key = slanted, len(named), *(card.card_to_photo.tobytes() for card in named + unnamed)
        if key not in earlier:
            found = self._search(photo, size, named, unnamed, slanted)
            if found and not named:  # now that their size and slant are known, look beside them
                placed = [Reading(self.layout, sighting.card_to_photo) for sighting in found]
                found += self._search(photo, size, placed, [], False)
            earlier[key] = found
        return earlier[key]

    def _search(
        self,
        photo: Warper,
        size: tuple[int, int],
        named: list[Reading],
        unnamed: list[Reading],
        slanted: bool,
    ) -> list[PortraitSighting]:
        panel = rectangle(*self._panel)
        known = [
            card.corners if card.support >= _WHOLE_SUPPORT else project(card.card_to_photo, panel)
            for card in named
        ]
        scene, height = _Scene(photo, size, known), self.layout.portrait_mm[3]
        if cards := named + unnamed:  # the others lie as that one does
            plane = max(cards, key=lambda card: card.support).card_to_photo
            rect = _in_sight(plane, size, _REACH * height)
            pixels = rect[2] * rect[3] * (COARSE_PX / height) ** 2
            least = min(-1, np.log(pixels / _MOST_PX) / np.log(_SIZE_STEP**2))
            places = self._places(scene, plane, [n for n in _SIZES_BESIDE_A_CARD if n >= least])
            places = [card.card_to_photo for card in unnamed] + places
            return self._sightings(scene, places, named, _MOST_MISSES + len(unnamed))
        places = self._places(scene, scaling(max(size) / 3 / height), _SIZES_ALONE, slanted)
        return self._sightings(scene, places, [], _MOST_MISSES)

    def _places(
        self, scene: _Scene, plane: Homography, steps: Sequence[int], slanted: bool = False
    ) -> list[Homography]:
        """Where cards may lie on a plane, likeliest first."""
        height = self.layout.portrait_mm[3]
        rect = _in_sight(plane, scene.size, _REACH * height)
        sizes = [size_at(rect, COARSE_PX / height / _SIZE_STEP**step) for step in steps]
        if not (sizes := [size for size in sizes if min(size) >= COARSE_PX / 2]):
            return []
        to_photo = plane @ pixels_to_mm(rect, sizes[0])
        seen, shown = grey(scene.photo.warp(to_photo, sizes[0])), scene.shown(to_photo, sizes[0])
        return [
            to_photo @ place for place in self._coarse.places(seen, shown, sizes, slanted=slanted)
        ]

    def _sightings(
        self, scene: _Scene, places: list[Homography], named: list[Reading], misses: int
    ) -> list[PortraitSighting]:
        found, taken = [], [portrait_outline(card) for card in named]
        for place in places:
            middle = portrait_outline(Reading(self.layout, place)).mean(axis=0)
            if any(cv2.pointPolygonTest(t.astype("f4"), middle, False) > 0 for t in taken):
                continue
            if sighting := self._examined(scene, place):
                taken.append(portrait_outline(Reading(self.layout, sighting.card_to_photo)))
                found.append(sighting)
            elif not (misses := misses - 1):
                break
        return found

    def _examined(self, scene: _Scene, rough: Homography) -> PortraitSighting | None:
        """The portrait at about this place, if there is one and enough of its face shows."""
        if self._seen(scene, rough)[1][self._face].mean() < _LEAST_FACE:
            return None
        # The print around it places a face that is unlike the average, unless it is hidden.
        fits = [self._aligned(scene, rough, self._average, only) for only in (None, ~self._inside)]
        fit, best = max(fits, key=lambda each: each[0])
        rivals = []
        for places in ([rough, best], [best @ self._mirror]):
            likeness = np.array([self._likeness(*self._seen(scene, place)) for place in places])
            for at in np.argsort(-likeness.max(axis=0))[:_RIVALS]:
                own, start = self._detail_of(self._card_ids[at]), places[likeness[:, at].argmax()]
                own_fit, place = self._aligned(scene, start, own, motion=cv2.MOTION_HOMOGRAPHY)
                rivals.append((own_fit, self._card_ids[at], own, place))
                if own_fit >= _PRINTED and (card_id := self._whose(*self._seen(scene, place))):
                    return PortraitSighting(place, card_id)
        closest = max(rival[0] for rival in rivals)
        nearest = max(rivals[: len(rivals) // 2], key=lambda rival: rival[0])[3]  # not mirrored
        again = self._aligned(scene, nearest, self._average, ~self._inside)
        fit, best = max((fit, best), again, key=lambda each: each[0])
        if fit < _PRINTED:
            return None
        rect = self.layout.portrait_mm
        size = size_at(rect, 180 / rect[3])
        face = portrait_landmarks(scene.photo.warp(best @ pixels_to_mm(rect, size), size))
        if face is None and closest < _A_HEAD:
            return None
        # What spoils a portrait may also lead the fit of its own card astray.
        key = self._card_ids[int(self._likeness(*self._seen(scene, best)).argmax())]
        rivals.append((fit, key, self._detail_of(key), best))
        part, card_id = max((self._best_part(scene, own, at), key) for _, key, own, at in rivals)
        if part >= _IN_PART:
            return PortraitSighting(best, None, likeliest=card_id)
        is_clear = face is not None and fit >= _SHARP and closest >= _IN_PLACE
        return PortraitSighting(best, None, is_foreign=is_clear)

    def _best_part(self, scene: _Scene, own: Array, place: Homography) -> float:
        """The local likeness to a card's portrait that three tenths of this place reach."""
        seen, shown = self._seen(scene, place)
        where = self._inside & (shown > 0)
        if not where.any():
            return 0
        common = np.linalg.qr(self._common[:, where[self._inside]].T)[0]
        a, b = np.zeros_like(seen), np.zeros_like(seen)
        a[where], b[where] = (each[where] - each[where] @ common @ common.T for each in (seen, own))
        near = blur(a * b, 3) / np.sqrt(blur(a * a, 3) * blur(b * b, 3) + 1e-6)
        return float(np.percentile(near[where], 70))

    def _aligned(
        self,
        scene: _Scene,
        place: Homography,
        panel: Array,
        only: Array | None = None,
        motion: int = cv2.MOTION_AFFINE,
    ) -> tuple[float, Homography]:
        """How well the panel correlates with the photo near this place, and where it does."""
        (seen, shown), to_mm = self._seen(scene, place), self._to_mm
        shown = shown if only is None else shown * only
        seen, panel = seen * shown, panel * shown  # given a mask instead, ECC often diverges
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 5e-4)
        start = np.eye(3 if motion == cv2.MOTION_HOMOGRAPHY else 2, 3, dtype=np.float32)
        try:
            fit, move = cv2.findTransformECC(panel, seen, start, motion, stop, None, 3)
        except cv2.error:  # it does not converge
            return 0, place
        return fit, place @ to_mm @ np.vstack([move, [0, 0, 1]])[:3] @ np.linalg.inv(to_mm)

    def _whose(self, seen: Array, shown: Array) -> str | None:
        """The card with this very portrait, allowing for any smear and for a thumb on one side."""
        left = np.arange(self._size[0]) < self._size[0] / 2
        for part, bars in ((shown, _SAME), (shown * left, _HALF), (shown * ~left, _HALF)):
            if part[self._face].mean() < _LEAST_FACE:
                continue
            likeness, where = self._likeness(seen, part), self._inside & (part > 0)
            card_id = self._card_ids[int(likeness.argmax())]
            own = detail_of(self._printed(card_id), shown, 4)  # cut off as the seen one is
            span = np.linalg.qr(_variants(own)[:, where].T)[0]
            explained = np.linalg.norm(seen[where] @ span) / (np.linalg.norm(seen[where]) + 1e-6)
            if any(likeness.max() >= alike and explained >= share for alike, share in bars):
                return card_id
        return None

    def _likeness(self, seen: Array, shown: Array) -> Array:
        """To each card's portrait, in what sets it apart from the average that all resemble."""
        where = shown[self._inside] > 0
        shared = np.linalg.qr(self._common[:, where].T)[0]
        common = np.zeros((len(where), shared.shape[1]), np.float32)
        common[where] = shared
        face = seen[self._inside] * where
        face -= common @ (face @ common)
        # By products alone: a copy of every card's detail would cost far more.
        products = self._details @ np.c_[face, common]
        whole = np.einsum("ij,ij,j->i", self._details, self._details, where.astype(np.float32))
        lengths = np.sqrt(np.maximum(whole - (products[:, 1:] ** 2).sum(axis=1), 0))
        return products[:, 0] / (lengths * np.linalg.norm(face) + 1e-6)

    def _seen(self, scene: _Scene, place: Homography) -> tuple[Array, Array]:
        """The detail of the panel of a card in this place, and what of it shows."""
        twice = (2 * self._size[0], 2 * self._size[1])
        pixels = halved(grey(scene.photo.warp(place @ pixels_to_mm(self._panel, twice), twice)))
        shown = cv2.erode(scene.shown(place @ self._to_mm, self._size), np.ones((3, 3)))
        return detail_of(pixels, shown, 4), shown

    def _printed(self, card_id: str) -> Image:
        """A card's panel."""
        if card_id not in self._panels:
            panel, portrait = self._blank.copy(), self._portrait_of(card_id).pixels
            panel[self._box] = resized(portrait, panel[self._box].shape[::-1])
            self._panels[card_id] = panel
        return self._panels[card_id]

    def _detail_of(self, card_id: str) -> Array:
        return detail_of(self._printed(card_id), None, 4)

    @cached_property
    def _blank(self) -> Image:
        encoded = np.frombuffer(self.layout.blank_png, np.uint8)
        blank = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
        from_mm = np.linalg.inv(pixels_to_mm(self.layout.rect_mm, blank.shape[::-1]))
        return Warper(blank).warp(from_mm @ self._to_mm, self._size)

    @cached_property
    def _box(self) -> tuple[slice, slice]:
        """The portrait within the panel."""
        corners = project(np.linalg.inv(self._to_mm), rectangle(*self.layout.portrait_mm))
        (left, top), (right, bottom) = (corners[[0, 2]] + 0.5).round().astype(int)
        return np.s_[top:bottom, left:right]

    @cached_property
    def _inside(self) -> Array:
        inside = np.zeros(self._size[::-1], bool)
        inside[self._box][2:-2, 2:-2] = True
        return inside

    @cached_property
    def _face(self) -> Array:
        face = np.zeros(self._size[::-1], bool)
        own = self._portrait_of(self._card_ids[0]).face.astype(np.uint8)
        face[self._box] = resized(own, face[self._box].shape[::-1])
        return face

    @cached_property
    def _average(self) -> Array:
        return np.mean([self._detail_of(key) for key in self._card_ids[:_AVERAGED]], axis=0)

    @cached_property
    def _common(self) -> Array:
        return _variants(self._average)[:, self._inside]

    @cached_property
    def _details(self) -> Array:
        return np.array([self._detail_of(key)[self._inside] for key in self._card_ids])

    @cached_property
    def _coarse(self) -> PanelSearch:
        return PanelSearch(map(self._printed, self._card_ids), self._panel, self.layout)


def _variants(detail: Array) -> Array:
    """A portrait's detail, and how it changes as it is moved or smeared."""
    smooth = blur(detail, 1.2)
    orders = [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    return np.array([detail, smooth, *(cv2.Sobel(smooth, -1, *order) for order in orders)])


def portrait_outline(card: Reading) -> Points:
    return project(card.card_to_photo, rectangle(*card.layout.portrait_mm))


def _in_sight(plane: Homography, size: tuple[int, int], reach_mm: float) -> Rect:
    """The part of a plane that a photo shows, within reach of the plane's origin."""
    rows = np.c_[rectangle(0, 0, *size), np.ones(4)] @ np.linalg.inv(plane).T * np.sign(plane[2, 2])
    corners = (rows[:, :2] / np.maximum(rows[:, 2:], 1e-12)).clip(-reach_mm, reach_mm)
    (left, top), (width, height) = corners.min(axis=0), np.ptp(corners, axis=0)
    return left, top, width, height
