"""The parts of a photographed card that do not show its own artwork, whatever they show.

Slopes of log brightness are compared, so dim light and the inside of a shadow change nothing.
The edge of a shadow and a crease change nothing along their length, so each neighbourhood is
judged in the direction in which it agrees best. A face or a word disagrees in every direction.
Pen strokes are too thin for that, so each pixel must also have the grey that its print predicts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.card.reading.photo import Reading
from pcdata.card.reading.portrait_check import BURNT
from pcdata.card.reading.reader import SMALL_PX_PER_MM, CardReference
from pcdata.imaging.filters import blur, log_brightness
from pcdata.imaging.geometry import Warper, grey, halved, mesh, pixels_to_mm, project, rectangle
from pcdata.model.arrays import Array, Image, Points
from pcdata.rectification.align import MIN_SUPPORT, Guide, align, flatten
from pcdata.rectification.surface import Surface, follow_surface

_BLACK = 24  # grey levels added before the logarithm
_DETAIL_MM = 0.35  # anything finer is up to the printer and the lens
_NEAR_MM = 1.2
_RIM_PX = 2  # here the lens mixes the card with the desk
_FAINT = 0.02**2  # a squared slope, per mm, that paper and toner have by themselves
_LEAST_GAIN, _MOST_GAIN = 0.3, 2.5  # in contrast, from the artwork to the photo
_DIFFERENT, _DOUBTFUL = 0.5, 0.25  # shares of the detail that are unexplained
_SAME = 0.7  # a correlation
_LEAST_MM2 = 4
_BLURS_MM, _SMEARS_MM = (0.3, 0.5, 0.8, 1.1, 1.5), (1.5, 2.5)
_SOFTER_MM = 0.6  # by which the far end of a card may be out of focus
_GLARE, _GLARE_RIM_MM, _SMOOTH_MM = 1.1, 4, 0.7
_GAP_MM = 7  # between parts of one thing
_MARGIN_MM = 1.0
_OWN_FACE, _NOTHING_ADDED = 0.78, 0.04  # a correlation, and a share that is unexplained
_STROKE_PX = 11  # twice the widest pen's
_LEAST_INK_PX, _LEAST_LETTER_PX = 9, 3.6  # a square millimetre, and 1.2 mm
_INK, _FAINTER = 0.2, 0.6  # by how much log brightness ink is darker, and the rest of its word
_AT_EDGES, _IN_DARK_PRINT = 4, 0.8  # times the usual error there, and times that print's depth
_PEN_MARGIN_MM = 2.0
_EXACT_MM = 0.3
_EDGE_POINTS = 24

Slopes = tuple[Array, Array]  # of log brightness, per millimetre, across and down


class Covering(NamedTuple):
    """Polygons in the photo."""

    on_card: list[Points]
    beyond_edge: list[Points]
    """The room, where a bent card does not fill the outline of its corners."""
    astray_mm: float = 0
    """The furthest that print was seen to lie from where the corners put it."""

    @property
    def outlines(self) -> list[Points]:
        return self.on_card + self.beyond_edge


class _Look(NamedTuple):
    """The card, if it has this shape. The masks have a pixel for each millimetre."""

    shape: Surface
    seen: Image
    printed: Image
    different: Array


def covering(photo: Warper, card: Reading, reference: CardReference) -> Covering:
    """Find what hides the card's artwork. Shadow, glare, blur and creases do not count."""
    rect_mm, printed = card.layout.rect_mm, reference.artwork
    if not card.bent:
        seen = halved(flatten(photo, card.card_to_photo, rect_mm, _doubled(printed)))
        if _is_plainly_the_same(seen, printed) and not [*_writing(seen, printed)]:
            return Covering([], [])
    looks = []
    for shape in _shapes(photo, card, reference.guide):
        looks.append(_look(photo, card, shape, printed))
        if not looks[-1].different.any():
            break
    look = min(looks, key=lambda each: each.different.sum())
    to_mm = pixels_to_mm(rect_mm, printed.shape[::-1])
    shown = _in_outline(look.shape, card, printed.shape)
    things = [*_things(look), *_writing(look.seen, printed, shown)]
    if look.printed is not printed and not _shows_own_face(look, things, reference.landmarks_mm):
        things.append(project(np.linalg.inv(to_mm), rectangle(*card.layout.portrait_mm)))
    on_card = [look.shape.to_photo(project(to_mm, thing)) for thing in things]
    astray_mm = look.shape.furthest_from(card.card_to_photo)
    return Covering(on_card, list(_room(look.shape, card)), astray_mm)


def _is_plainly_the_same(seen: Image, printed: Image) -> bool:
    share = _unexplained(_slopes(seen), _slopes(printed), _glare(seen, printed))
    return not _sizeable(share > _DIFFERENT).any()


def _shapes(photo: Warper, card: Reading, guide: Guide) -> Iterator[Surface]:
    """How the card may lie, the likeliest first. Its corners may be a person's rough ones."""
    rect_mm = card.layout.rect_mm
    flat = align(photo, card.part_to_photo(card.layout.portrait_mm), guide, rect_mm)
    if followed := follow_surface(photo, flat, guide, rect_mm, card.bent):
        yield followed[0]
    if flat.support < MIN_SUPPORT:
        yield Surface.flat(card.card_to_photo, rect_mm)
    if flat.support >= MIN_SUPPORT / 2:  # below this, it is followed by chance
        yield Surface.flat(flat.to_photo, rect_mm)


def _look(photo: Warper, card: Reading, shape: Surface, artwork: Image) -> _Look:
    seen = halved(grey(shape.warp(photo, card.layout.rect_mm, _doubled(artwork))))
    slopes, glare = _slopes(seen), _glare(seen, artwork)
    if _is_plainly_the_same(seen, artwork):
        return _Look(shape, seen, artwork, np.zeros_like(glare))
    printed = _as_blurred(artwork, slopes)
    expected = _slopes(printed)
    share = _unexplained(slopes, expected, glare) * _in_outline(shape, card, glare.shape)
    sure = share > _DIFFERENT
    sure &= _unexplained(slopes, _slopes(_blur(printed, _SOFTER_MM)), glare) > _DIFFERENT
    sure &= ~glare | (_unexplained(_sharp(slopes), _sharp(expected), glare) > _DIFFERENT)
    _, patches = cv2.connectedComponents((share > _DOUBTFUL).view(np.uint8))
    return _Look(shape, seen, printed, np.isin(patches, patches[_sizeable(sure)]))


def _unexplained(seen: Slopes, printed: Slopes, glare: Array) -> Array:
    """For each millimetre, the share of the detail around it that is not in both: 0 to about 1."""
    (bx, by), (ax, ay) = seen, printed
    # Each is a symmetric matrix for each neighbourhood, as xx, xy and yy.
    aa = np.stack([_near(ax * ax), _near(ax * ay), _near(ay * ay)])
    bb = np.stack([_near(bx * bx), _near(bx * by), _near(by * by)])
    ab = np.stack([_near(ax * bx), _near(ax * by + ay * bx) / 2, _near(ay * by)])
    least = np.float32(_LEAST_GAIN) * ~glare
    along, shares = np.array([1, 0, 1], np.float32)[:, None, None], []
    for _ in range(2):  # the second gain is free of a shadow's edge
        gain = ((along * ab).sum(axis=0) / ((along * aa).sum(axis=0) + 1e-7)).clip(
            least, _MOST_GAIN
        )
        whole = bb + gain**2 * aa
        left = whole - 2 * gain * ab
        along = _quietest(left)
        shares.append((along * left).sum(axis=0) / ((along * whole).sum(axis=0) + _FAINT))
    return np.minimum(shares[0], shares[1])


def _quietest(matrix: Array) -> Array:
    """Weights of xx, xy and yy that give the power in the direction where there is least."""
    cos, sin = matrix[0] - matrix[2], 2 * matrix[1]
    length = np.sqrt(cos**2 + sin**2) + 1e-12
    return np.stack([(1 - cos / length) / 2, -sin / length, (1 + cos / length) / 2])


def _correlation(first: Slopes, second: Slopes) -> Array:
    def product(a: Slopes, b: Slopes) -> Array:
        return _near(a[0] * b[0] + a[1] * b[1])

    powers = (product(first, first) + _FAINT) * (product(second, second) + _FAINT)
    return product(first, second) / np.sqrt(powers)


def _glare(seen: Image, printed: Image) -> Array:
    """Near where more light comes back than the card's paper gives, print may be washed out."""
    light, ink = _by_millimetre(seen), _by_millimetre(printed)
    paper = _rank(light[ink >= _rank(ink, 0.85)], 0.75)
    bright = light >= min(BURNT, _GLARE * paper)
    return cv2.dilate(bright.view(np.uint8), _disc(_GLARE_RIM_MM)) > 0


def _as_blurred(artwork: Image, seen: Slopes) -> Image:
    """The artwork, with the blur or smear at which most of it is like what is seen."""
    smeared = (cv2.filter2D(artwork, -1, line) for mm in _SMEARS_MM for line in _lines(mm))
    candidates = [artwork, *(_blur(artwork, mm) for mm in _BLURS_MM), *smeared]
    return max(candidates, key=lambda each: _rank(_correlation(_slopes(each), seen), 0.7))


def _in_outline(shape: Surface, card: Reading, size: tuple[int, ...]) -> Array:
    """A rectified card lacks what bulges beyond the outline of its corners."""
    points = shape.to_photo(mesh(card.layout.rect_mm, (size[1], size[0])))
    points_mm = project(np.linalg.inv(card.card_to_photo), points)
    inside = ((points_mm > 0) & (points_mm < card.layout.size_mm)).all(axis=-1)
    return cv2.erode(inside.view(np.uint8), _disc(_NEAR_MM))


def _things(look: _Look) -> Iterator[Points]:
    """Outlines in the pixels of `seen`. Each is filled, as parts of it may match by chance."""
    if not look.different.any():
        return
    # Plain parts go to the thing or to the card, whichever no edge parts them from.
    apart = cv2.dilate(look.different.view(np.uint8), _disc(_GAP_MM / 2)) == 0
    same = apart & (_correlation(_slopes(look.seen), _slopes(look.printed)) > _SAME)
    sides = np.where(look.different, 2, same).astype(np.int32)
    sides = cv2.resize(sides, look.seen.shape[::-1], interpolation=cv2.INTER_NEAREST)
    ratio = _blur(
        log_brightness(look.seen, _BLACK) - log_brightness(look.printed, _BLACK), _DETAIL_MM
    )
    relief = cv2.cvtColor(cv2.convertScaleAbs(ratio, alpha=50, beta=128), cv2.COLOR_GRAY2RGB)
    covered = (cv2.watershed(relief, sides) == 2).view(np.uint8)
    yield from map(_with_margin, _groups(covered, _GAP_MM))


def _shows_own_face(look: _Look, things: list[Points], landmarks_mm: Points) -> bool:
    """Blur leaves any two faces alike in each small part, so what shows is judged as a whole."""
    face = np.zeros(look.different.shape, np.uint8)
    whole = cv2.fillConvexPoly(face, cv2.convexHull(np.int32(landmarks_mm)), 1).sum()
    for thing in things:
        cv2.fillConvexPoly(face, thing // SMALL_PX_PER_MM, 0)
    if face.sum() < whole / 2:
        return False
    seen, printed, glare = (
        _slopes(look.seen),
        _slopes(look.printed),
        _glare(look.seen, look.printed),
    )
    shown = (face > 0) & ~glare
    if not shown.any() or _rank(_correlation(seen, printed)[shown], 0.5) >= _OWN_FACE:
        return True
    # A dark print has too little detail to correlate, but adds none either.
    return _rank(_unexplained(seen, printed, glare)[shown], 0.75) < _NOTHING_ADDED


def _writing(seen: Image, printed: Image, shown: Array | int = 1) -> Iterator[Points]:
    """Outlines of thin, dark marks that the artwork lacks. A crease is one straight line."""
    after = log_brightness(seen, _BLACK)
    expected = _predicted(after, log_brightness(printed, _BLACK))
    surplus = after - expected
    surplus = cv2.convertScaleAbs(surplus - surplus.mean(), alpha=50, beta=128)
    # The median follows light and shade, to their very edges, and passes over a stroke.
    darker = cv2.subtract(cv2.medianBlur(surplus, _STROKE_PX), surplus, dtype=cv2.CV_32F) / 50
    darker = np.pad(darker[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX], _RIM_PX)
    contrast = cv2.morphologyEx(expected, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    depth = cv2.max(cv2.blur(expected, (_STROKE_PX, _STROKE_PX)) - expected, 0)
    allowed = _INK + _AT_EDGES * _typical(darker, contrast) * contrast + _IN_DARK_PRINT * depth
    if np.count_nonzero(darker > allowed) < _LEAST_INK_PX:
        return
    darker *= shown * (1 - cv2.resize(_glare(seen, printed).view(np.uint8), darker.shape[::-1]))
    is_ink = darker > allowed
    for points in _groups((darker > _FAINTER * allowed).view(np.uint8), _GAP_MM / 2):
        ink = points[is_ink[points[:, 0, 1], points[:, 0, 0]]]
        if len(ink) >= _LEAST_INK_PX and min(cv2.minAreaRect(ink)[1]) >= _LEAST_LETTER_PX:
            yield _with_margin(points, _PEN_MARGIN_MM)


def _typical(error: Array, contrast: Array) -> float:
    """The error of the usual pixel of busy print, as a share of the contrast around it."""
    error, contrast = abs(error[::3, ::3]), contrast[::3, ::3]
    is_busy = contrast >= contrast.mean()
    return _rank(error[is_busy] / (contrast[is_busy] + 1e-3), 0.5)


def _predicted(seen: Array, printed: Array) -> Array:
    """The artwork with this capture's tone curve, blur and shift, but not its light."""
    soft = blur(printed, 1, quick=True)
    orders = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
    terms = [printed, printed**2, soft, blur(printed, 2.5, quick=True)]
    terms += [cv2.Sobel(soft, -1, *order) for order in orders]
    # Steps between near pixels are fitted, since the light hardly changes over them.
    steps = np.array(
        [(each[2:-4:2, 2:-4:3] - each[4:-2:2, 4:-2:3]).ravel() for each in (seen, *terms)], float
    )
    normal = steps[1:] @ steps[1:].T
    weights = np.linalg.solve(normal + 1e-4 * np.eye(len(terms)), steps[1:] @ steps[0])
    return np.tensordot(weights.astype(np.float32), np.array(terms), 1)


def _groups(mask: Image, gap_mm: float) -> Iterator[Points]:
    """The pixels of a mask, in groups that lie more than this far apart."""
    count, labels = cv2.connectedComponents(cv2.dilate(mask, _disc(gap_mm / 2 * SMALL_PX_PER_MM)))
    return (cv2.findNonZero(mask & (labels == label)) for label in range(1, count))


def _with_margin(points: Points, margin_mm: float = _MARGIN_MM) -> Points:
    margin = _disc(margin_mm * SMALL_PX_PER_MM)
    around = (np.argwhere(margin) - len(margin) // 2).astype(np.int32)
    return cv2.convexHull((cv2.convexHull(points) + around).reshape(-1, 2)).reshape(-1, 2)


def _room(shape: Surface, card: Reading) -> Iterator[Points]:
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


def _slopes(picture: Image) -> Slopes:
    inner = log_brightness(picture[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX], _BLACK)
    smooth = _blur(cv2.copyMakeBorder(inner, *[_RIM_PX] * 4, cv2.BORDER_REPLICATE), _DETAIL_MM)
    scale = SMALL_PX_PER_MM / 2
    across, down = (cv2.Sobel(smooth, -1, x, 1 - x, ksize=1, scale=scale) for x in (1, 0))
    return across, down


def _sharp(slopes: Slopes) -> Slopes:
    """Without the smooth rise of a spot of glare."""
    across, down = (slope - _blur(slope, _SMOOTH_MM) for slope in slopes)
    return across, down


def _sizeable(mask: Array) -> Array:
    _, patches, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (stats[:, cv2.CC_STAT_AREA] >= _LEAST_MM2)[patches]


def _rank(values: Array, share: float) -> float:
    """A quantile, in a tenth of the time that NumPy's own takes on so few values."""
    at = int(share * (values.size - 1))
    return float(np.partition(values, at, axis=None)[at])


def _near(values: Array) -> Array:
    return cv2.GaussianBlur(_by_millimetre(values), (7, 7), _NEAR_MM)


def _by_millimetre(values: Array) -> Array:
    step = SMALL_PX_PER_MM
    return cv2.blur(values, (step, step))[step // 2 :: step, step // 2 :: step]


def _blur(picture: Array, sigma_mm: float) -> Array:
    return blur(picture, sigma_mm * SMALL_PX_PER_MM)


def _lines(length_mm: float) -> Iterator[Array]:
    """Kernels that smear across, down and along the diagonals."""
    straight, slanted = (round(length_mm * SMALL_PX_PER_MM / step) | 1 for step in (1, 2**0.5))
    for line in (
        np.ones((1, straight)),
        np.ones((straight, 1)),
        np.eye(slanted),
        np.eye(slanted)[::-1],
    ):
        yield line / line.sum()


def _disc(radius: float) -> Image:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def _doubled(picture: Image) -> tuple[int, int]:
    """The size at which to resample a photo, so that halving it leaves no aliasing."""
    return 2 * picture.shape[1], 2 * picture.shape[0]
