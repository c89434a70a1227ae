"""Where in a photo a card's panel may lie: its portrait, with the print around it.

The average panel is correlated with the photo at every turn and size. The best places are then
stretched and leant, all at once, and kept only if some card's own panel fits them well.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice

import cv2
import numpy as np

from pcdata.imaging.filters import blur, even_detail
from pcdata.imaging.geometry import mesh, pixels_to_mm, resized, size_at, translation
from pcdata.model.arrays import Array, Homography, Image
from pcdata.model.layout import Layout
from pcdata.model.terms import Rect

COARSE_PX = 17  # the portrait's height in this search
_RADIUS_PX = 2  # of its detail
_TURNS = 24
_CANVASES = (32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384)
_WARM_CANVASES = 28
_LIKELY, _STRONG = 0.18, 0.33  # correlations with the average
_FITTING = 0.63  # and with a card, once fitted
_FITTED_PLACES, _VARIED_PLACES = 24, 8  # beyond the strong ones
_HOPEFUL = np.linspace(0.2, _FITTING, 8)  # what a fit must have reached after each step
_SLANT = 0.67  # how much a card is foreshortened where a fit starts from a slant
_SHARED = 0.3  # where cards' detail varies less than this, it counts in full
_SOFT_PX = 0.6  # a blur that lets a fit start further off
_DAMPING = 0.02
_CHANCE = 0.1  # what a fit gains by chance when only half of the panel shows
# How a card lies: the brightness around it, as a share of its paper's, and how far it is trimmed.
_SETTINGS = ((1, 0), (0.55, 0), (0.55, 3.5))
_MOST_CARDS = 200  # among so many, every face has one that is like it at this size
_FLOOR = 0.06  # of the brightest part: fainter detail is not made up to full contrast


class PanelSearch:
    """Made once from each card's grey panel. A face on none of them fits the likest one.

    Within this class, a panel's coordinates are pixels from its centre.
    """

    def __init__(self, panels: Iterable[Image], panel_mm: Rect, layout: Layout) -> None:
        size = size_at(panel_mm, COARSE_PX / layout.portrait_mm[3])
        details = np.array([
            detail
            for panel in islice(panels, _MOST_CARDS)
            for detail in _in_each_setting(panel, panel_mm, layout, size)
        ])  # fmt: skip
        self._centre = (np.array(size) - 1) / 2
        self._from_mm = translation(*-self._centre) @ np.linalg.inv(pixels_to_mm(panel_mm, size))
        # What all cards share counts most, so that an unusual face or hair hides no card.
        self._average = details.mean(axis=0) / (_SHARED + details.var(axis=0))
        self._spectra = lru_cache(_WARM_CANVASES)(self._turned_spectra)
        soft = np.array([blur(detail, _SOFT_PX) for detail in details])
        self._panels = soft.reshape(len(soft), -1)
        x, y = mesh((*(-self._centre - 0.5), *size), size).reshape(-1, 2).T
        self._points = np.array([x, y, np.ones_like(x)], np.float32)
        down, across = (slope.ravel() for slope in np.gradient(soft.mean(axis=0)))
        by_row = np.array([across, down, -x * across - y * down], np.float32)
        # How the average changes with each of a homography's first eight terms.
        self._slopes = (by_row[:, None] * self._points).reshape(9, -1)[:8].T
        self._products = (self._slopes[:, :, None] * self._slopes[:, None]).reshape(-1, 64)
        self._squares = (self._panels**2).T

    def places(
        self, seen: Image, shown: Array, sizes: Sequence[tuple[int, int]], *, slanted: bool
    ) -> list[Homography]:
        """Search a grey picture at each of these sizes, where `shown` is 1.

        `slanted` also finds cards that are seen from the side.

        Returns:
            Maps from a card's millimetres to the picture's pixels, the best fit first.
        """
        masks = [resized(shown, size) for size in sizes]
        details = [detail_of(resized(seen, m.shape[::-1]), m, _RADIUS_PX) for m in masks]
        peaks = [(*peak, at) for at, detail in enumerate(details) for peak in self._peaks(detail)]
        if not peaks:
            return []
        peaks.sort(key=lambda peak: -peak[0])
        strong = sum(score > _STRONG for score, _, _ in peaks)  # a photo may hold dozens of cards
        varied, peaks = peaks[: strong + _VARIED_PLACES], peaks[: strong + _FITTED_PLACES]
        # The print around a portrait may look much the same upside down.
        others = [_turn(180), *(_SLANTS if slanted else [])]
        peaks += [(0, place @ way, at) for _, place, at in varied for way in others]
        # One sheet holds every size, so that one call samples all the places.
        tops = list(accumulate((len(detail) + COARSE_PX for detail in details), initial=0))
        sheet = np.zeros((tops[-1], max(sizes)[0], 2), np.float32)
        for top, detail, mask in zip(tops, details, masks, strict=False):
            sheet[top:][: len(mask), : mask.shape[1]] = cv2.merge([blur(detail, _SOFT_PX), mask])
        starts, levels = np.array([place for _, place, _ in peaks]), [at for *_, at in peaks]
        starts[:, 1, 2] += np.take(tops, levels)
        fits, fitted = self._fitted(sheet, starts)
        whole = (-0.5, -0.5, *seen.shape[::-1])
        to_seen = [
            pixels_to_mm(whole, s) @ translation(0, -t) for s, t in zip(sizes, tops, strict=False)
        ]
        order = np.argsort(-fits)[: np.count_nonzero(fits >= _FITTING)]
        return [to_seen[levels[at]] @ fitted[at] @ self._from_mm for at in order]

    def _peaks(self, detail: Array) -> list[tuple[float, Homography]]:
        """Where the average panel fits, with the map from it to these pixels."""
        left, top, width, height = cv2.boundingRect((abs(detail) > 1).view(np.uint8))
        if min(width, height) < COARSE_PX / 2:  # nothing has the contrast of print
            return []
        # Few shapes, so that the panel's spectra take little room and are seldom made again.
        if height > width:
            upright = np.array([[0, -1, detail.shape[1] - 1], [1, 0, 0], [0, 0, 1]])
            return [(score, upright @ place) for score, place in self._peaks(np.rot90(detail))]
        shape = tuple(next((n for n in _CANVASES if n >= side), side) for side in (height, width))
        padded = np.zeros(shape, np.float32)
        padded[:height, :width] = detail[top : top + height, left : left + width]
        spectrum, flags = cv2.dft(padded), cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE
        scores, product = np.empty((_TURNS, *shape), np.float32), np.empty_like(padded)
        for n, panel in enumerate(self._spectra(shape) * 2):
            # The conjugate spectrum is that of the panel turned by half a circle.
            cv2.mulSpectrums(spectrum, panel, 0, product, conjB=n < _TURNS // 2)
            cv2.idft(product, scores[n], flags)
        best = scores.max(axis=0)
        is_peak = (best > _LIKELY) & (best == cv2.dilate(best, np.ones((5, 5), np.uint8)))
        y, x = np.nonzero(is_peak)
        places = _TURNED[scores[:, y, x].argmax(axis=0)]
        places[:, 0, 2], places[:, 1, 2] = left + x, top + y
        return list(zip(best[y, x].tolist(), places, strict=True))

    def _fitted(self, sheet: Array, places: Array) -> tuple[Array, Array]:
        """Move each place by Gauss-Newton steps towards the card's panel that is likest there."""
        slopes, panels, products = self._slopes, self._panels, self._products
        damping = np.diag(_DAMPING * products.sum(axis=0)[::9])
        best_fits, best_places, live = np.zeros(len(places)), places.copy(), np.arange(len(places))
        for least_fit in _HOPEFUL:
            x, y, depth = (places.astype(np.float32) @ self._points).swapaxes(0, 1)
            seen, shown = cv2.split(cv2.remap(sheet, x / depth, y / depth, cv2.INTER_LINEAR))
            shared, own = seen @ panels.T, shown @ self._squares + 1e-6
            likest = np.arange(len(live)), (shared / np.sqrt(own)).argmax(axis=1)
            shared, own = shared[likest], own[likest]
            fits = shared / np.sqrt(own * (seen**2).sum(axis=1) + 1e-6)
            fits -= _CHANCE / (shown.mean(axis=1) + 1e-3) - _CHANCE
            is_better = fits > best_fits[live]
            best_fits[live[is_better]] = fits[is_better]
            best_places[live[is_better]] = places[is_better]
            if not (goes_on := best_fits[live] > least_fit).any():
                break
            errors = seen / np.maximum(shared / own, 0.2)[:, None] - shown * panels[likest[1]]
            normal, steps = (shown @ products).reshape(-1, 8, 8) + damping, np.zeros_like(places)
            steps.reshape(-1, 9, 1)[:, :8] = np.linalg.solve(normal, (errors @ slopes)[..., None])
            places, live = (places - places @ steps)[goes_on], live[goes_on]
        return best_fits, best_places

    def _turned_spectra(self, shape: tuple[int, int]) -> list[Array]:
        """Of the average panel, at half of the turns."""
        half, spectra = int(np.hypot(*self._average.shape) / 2), []
        at = np.arange(-half, half + 1)
        for turned in _TURNED[: _TURNS // 2]:
            to_square = translation(half, half) @ turned @ translation(*-self._centre)
            pixels = cv2.warpAffine(self._average, to_square[:2], (len(at), len(at)))
            pixels /= np.linalg.norm(pixels) * self._average.size**0.5
            padded = np.zeros(shape, np.float32)
            padded[np.ix_(at % shape[0], at % shape[1])] = pixels
            spectra.append(cv2.dft(padded))
        return spectra


def detail_of(pixels: Image, shown: Array | None, radius: int) -> Array:
    """Make local contrast even, so that light and shade do not count; 0 where nothing shows."""
    return even_detail(pixels, radius, _FLOOR * float(pixels.max()) + 1, shown)


def _in_each_setting(
    panel: Image, panel_mm: Rect, layout: Layout, size: tuple[int, int]
) -> Iterator[Array]:
    """A panel's detail at this size: on paper, on a darker desk, and trimmed."""
    (x, y, width, height), (card_width, card_height) = panel_mm, layout.size_mm
    is_edge = np.array([[y, card_height - y - height], [x, card_width - x - width]]) < 1
    paper, margin = np.percentile(panel, 90), 2 * _RADIUS_PX
    for brightness, trimmed_mm in _SETTINGS:
        beyond = np.where(is_edge, brightness, 1) * paper
        (top, bottom), (left, right) = cut = is_edge * round(trimmed_mm * len(panel) / height)
        kept = panel[top : len(panel) - bottom, left : panel.shape[1] - right]
        small = resized(np.pad(kept, cut, constant_values=beyond), size)
        detail = detail_of(np.pad(small, margin, constant_values=beyond), None, _RADIUS_PX)
        yield detail[margin:-margin, margin:-margin]


def _turn(degrees: float) -> Homography:
    return np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])


_TURNED = np.array([_turn(n * 360 / _TURNS) for n in range(_TURNS)])
_SLANTS = [_turn(d) @ np.diag([_SLANT**0.5, _SLANT**-0.5, 1]) @ _turn(-d) for d in (0, 45, 90, 135)]
