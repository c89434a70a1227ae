"""The parts of a photographed card that do not show its own artwork, whatever they show.

Slopes of log brightness are compared, so dim light and the inside of a shadow change nothing.
The edge of a shadow and a crease change nothing along their length, so each neighbourhood is
judged in the direction in which it agrees best. A face or a word disagrees in every direction.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.imaging.geometry import pixels_to_mm, project, rectangle
from pcdata.imaging.warp import Warper, halved
from pcdata.labelling.card_reference import SMALL_PX_PER_MM, CardReference
from pcdata.labelling.portrait_check import BURNT
from pcdata.labelling.reader import Reading
from pcdata.model.arrays import Array, Image, Points
from pcdata.rectification.bend import Bend, follow_bend
from pcdata.rectification.guide import align, flatten

_LOG = np.log(np.arange(256, dtype=np.float32) + 24)
_DETAIL_MM = 0.35  # anything finer is up to the printer and the lens
_BLURS_MM = (0.3, 0.5, 0.8, 1.3)
_NEAR_MM = 1.2
_RIM_PX = 2  # here the lens mixes the card with the desk
_FAINT = 0.02**2  # a squared slope, per mm, that paper and toner have by themselves
_LEAST_GAIN, _MOST_GAIN = 0.3, 2.5
_DIFFERENT, _SAME = 0.5, 0.7
_BRIGHTER = 1.1
_GLARE_RIM_MM = 2
_EXACT_MM = 0.3
_LEAST_MM2 = 4
_GAP_MM = 7  # between parts of one thing
_MARGIN_MM = 1.0
_EDGE_POINTS = 24


class Covering(NamedTuple):
    """Polygons in the photo."""

    on_card: list[Points]
    beyond_edge: list[Points]
    """The room, where a bent card does not fill the outline of its corners."""

    @property
    def outlines(self) -> list[Points]:
        return self.on_card + self.beyond_edge


class _Verdicts(NamedTuple):
    """Masks with a pixel for each millimetre. What is plain on both sides is in neither."""

    different: Array
    same: Array


def covering(photo: Warper, card: Reading, reference: CardReference) -> Covering:
    """Find what hides the card's artwork. Shadow, glare, blur and creases do not count."""
    rect_mm, printed = card.layout.rect_mm, reference.artwork
    size = printed.shape[::-1]
    doubled = 2 * size[0], 2 * size[1]
    if not card.bent:
        seen = halved(flatten(photo, card.card_to_photo, rect_mm, doubled))
        if not _judge(seen, printed).different.any():
            return Covering([], [])
    # A closer look: the corners may be a person's, and the card bent or out of focus.
    fit = align(photo, card.part_to_photo(card.layout.portrait_mm), reference.guide, rect_mm)
    bend, _ = follow_bend(photo, fit, reference.guide, rect_mm) or (None, 0)
    shape = bend or Bend.flat(fit.card_to_photo, rect_mm)
    seen = halved(shape.flattened(photo, doubled))
    printed = _as_blurred(printed, seen)
    to_mm = pixels_to_mm(rect_mm, size)
    things = (project(to_mm, thing) for thing in _things(_judge(seen, printed), seen, printed))
    return Covering([shape.to_photo(thing) for thing in things], list(_room(shape, card)))


def _judge(seen: Image, printed: Image) -> _Verdicts:
    ax, ay = _slopes(printed)
    bx, by = _slopes(seen)
    # Each is a symmetric matrix for each neighbourhood, as xx, xy and yy.
    aa = np.stack([_near(ax * ax), _near(ax * ay), _near(ay * ay)])
    bb = np.stack([_near(bx * bx), _near(bx * by), _near(by * by)])
    ab = np.stack([_near(ax * bx), _near(ax * by + ay * bx) / 2, _near(ay * by)])
    least = np.where(_glare(seen, printed), np.float32(0), np.float32(_LEAST_GAIN))
    floor, along, shares = _FAINT, np.float32([1, 0, 1])[:, None, None], []
    for _ in range(2):  # the second gain is free of a shadow's edge
        a, b, both = ((along * matrix).sum(axis=0) for matrix in (aa, bb, ab))
        gain = np.clip(both / (a + 1e-7), least, _MOST_GAIN)
        left = bb - 2 * gain * ab + gain**2 * aa
        along = _quietest(left)
        unexplained, whole = ((along * m).sum(axis=0) for m in (left, bb + gain**2 * aa))
        shares.append(unexplained / (whole + floor))
    different = np.minimum(*shares) > _DIFFERENT
    _, labels, stats, _ = cv2.connectedComponentsWithStats(different.view(np.uint8))
    different &= (stats[:, cv2.CC_STAT_AREA] >= _LEAST_MM2)[labels]
    a, b, both = (matrix[0] + matrix[2] for matrix in (aa, bb, ab))
    return _Verdicts(different, both > _SAME * np.sqrt((a + floor) * (b + floor)))


def _slopes(picture: Image) -> tuple[Array, Array]:
    """Of log brightness, per millimetre, across and down."""
    log = cv2.LUT(picture, _LOG)
    inner = log[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX]
    smooth = _blur(cv2.copyMakeBorder(inner, *[_RIM_PX] * 4, cv2.BORDER_REPLICATE), _DETAIL_MM)
    scale = SMALL_PX_PER_MM / 2
    across, down = (cv2.Sobel(smooth, -1, x, 1 - x, ksize=1, scale=scale) for x in (1, 0))
    return across, down


def _near(values: Array) -> Array:
    return cv2.GaussianBlur(_by_millimetre(values), (7, 7), _NEAR_MM)


def _by_millimetre(values: Array) -> Array:
    step = SMALL_PX_PER_MM
    return cv2.blur(values, (step, step))[step // 2 :: step, step // 2 :: step]


def _quietest(matrix: Array) -> Array:
    """Weights of xx, xy and yy that give the power in the direction where there is least."""
    cos, sin = matrix[0] - matrix[2], 2 * matrix[1]
    length = np.sqrt(cos**2 + sin**2) + 1e-12
    return np.stack([(1 - cos / length) / 2, -sin / length, (1 + cos / length) / 2])


def _glare(seen: Image, printed: Image) -> Array:
    """Where more light comes back than the card's paper gives, and print may be washed out."""
    light, ink = _by_millimetre(seen), _by_millimetre(printed)
    paper = np.percentile(light[ink >= np.percentile(ink, 85)], 75)
    bright = (light >= min(BURNT, _BRIGHTER * paper)).view(np.uint8)
    return cv2.dilate(bright, _disc(_GLARE_RIM_MM)) > 0


def _as_blurred(printed: Image, seen: Image) -> Image:
    """The artwork, with the blur at which most of it is like what is seen."""
    bx, by = _slopes(seen)
    bb = _near(bx * bx + by * by) + _FAINT

    def likeness(candidate: Image) -> float:
        ax, ay = _slopes(candidate)
        aa = _near(ax * ax + ay * ay) + _FAINT
        return float(np.percentile(_near(ax * bx + ay * by) / np.sqrt(aa * bb), 75))

    return max([printed, *(_blur(printed, mm) for mm in _BLURS_MM)], key=likeness)


def _things(verdicts: _Verdicts, seen: Image, printed: Image) -> Iterator[Points]:
    """Outlines in the pixels of `seen`. Each is filled, as parts of it may match by chance."""
    if not verdicts.different.any():
        return
    different = verdicts.different.view(np.uint8)
    joined = cv2.dilate(different, _disc(_GAP_MM / 2))
    # Plain parts go to the thing or to the card, whichever no edge parts them from.
    sides = np.where(verdicts.different, 2, verdicts.same & (joined == 0)).astype(np.int32)
    sides = sides.repeat(SMALL_PX_PER_MM, axis=0).repeat(SMALL_PX_PER_MM, axis=1)
    height, width = seen.shape
    sides = cv2.resize(sides, (width, height), interpolation=cv2.INTER_NEAREST)
    ratio = _blur(cv2.LUT(seen, _LOG) - cv2.LUT(printed, _LOG), _DETAIL_MM)
    relief = cv2.cvtColor(cv2.convertScaleAbs(ratio + 2.5, alpha=50), cv2.COLOR_GRAY2RGB)
    covered = (cv2.watershed(relief, sides) == 2).view(np.uint8)
    gap = _disc(_GAP_MM / 2 * SMALL_PX_PER_MM)
    count, labels = cv2.connectedComponents(cv2.dilate(covered, gap))
    around = np.argwhere(_disc(_MARGIN_MM * SMALL_PX_PER_MM)) - round(_MARGIN_MM * SMALL_PX_PER_MM)
    for label in range(1, count):
        hull = cv2.convexHull(cv2.findNonZero(covered & (labels == label)))
        yield cv2.convexHull((hull + around).reshape(-1, 2).astype(np.int32)).reshape(-1, 2)


def _room(shape: Bend, card: Reading) -> Iterator[Points]:
    """For each side of the card that falls short of its outline, a strip beyond that side."""
    corners, to_mm = rectangle(*card.layout.rect_mm), np.linalg.inv(card.card_to_photo)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        forward = (end - start) / np.linalg.norm(end - start)
        outward = np.array([forward[1], -forward[0]])
        side = project(to_mm, shape.to_photo(np.linspace(start, end, _EDGE_POINTS)))
        inside_mm = (start - side) @ outward
        if inside_mm.max() > _EXACT_MM:
            beyond = [end + forward, start - forward] + outward * (1 + abs(inside_mm).max())
            yield project(card.card_to_photo, np.vstack([side, beyond]))


def _blur(picture: Array, sigma_mm: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma_mm * SMALL_PX_PER_MM)


def _disc(radius: float) -> Image:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)
