"""The lossless copy that takes the place of a source which shows other people's cards too."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from pcdata.card.reading.covering import covering
from pcdata.card.reading.photo import Photo, Reading, reading_at
from pcdata.card.reading.strays import portrait_outline
from pcdata.imaging.decode import FRAMES_SUFFIX, Frame, is_video, read_frames, write_frames
from pcdata.imaging.geometry import area, overlap, project, rectangle
from pcdata.lab.erasure.search import AffectedSource
from pcdata.lab.pipeline.catalogue import Catalogue, catalogue_of
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.model.arrays import Homography, Image, Points
from pcdata.model.records import KeptCard, SourceRecord
from pcdata.model.sample import Finding, Stray
from pcdata.model.terms import Rect
from pcdata.store.files import atomic_path, sha256_of

BLANK = (128, 128, 128)
BEND_MM = 3.0  # how far print may lie from where the card's known shape would have it
_SUBPIXEL_BITS = 4
_FAR_PX = 1e6

_EDGE_MM = 1.0  # resampling a card's edge reads a little of what is around it
_SAME_CARD = 0.8
_TOUCHING = 0.002  # of a card: sharing less, two cards lie side by side
_ON_TOP = 0.25  # of what two cards share: with more of one hidden there, the other lies on it


def write_blanked_copy(task: tuple[AnalysisSettings, AffectedSource, str]) -> str:
    """Shelve a copy under the given file name, and return its hash. Runs in a worker."""
    settings, affected, name = task
    catalogue, source = catalogue_of(settings), affected.source
    store = catalogue.store
    with store.scratch() as scratch:
        path = Path(scratch) / "copy"
        write_frames(path, _blanked_frames(catalogue, affected))
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = source.sha256.encode()  # two sources never get the same copy
        changes = {"sha256": sha256_of(path), "size_bytes": path.stat().st_size, "name": name}
        changes |= {"suffix": FRAMES_SUFFIX, "first_sha256": source.identity}
        copy = SourceRecord(**source.model_dump() | changes | {"kept": _kept_cards(affected)})
        with atomic_path(store.source_path(copy)) as target:
            shutil.move(path, target)
        store.sources.put(copy.sha256, copy)
    return copy.sha256


def _kept_cards(affected: AffectedSource) -> list[KeptCard]:
    return [
        KeptCard(
            sample_id=finding.sample_id,
            frame=finding.frame,
            layout_id=finding.layout_id,
            outline=finding.outline or finding.corners,
            bend=finding.bend,
        )
        for finding in affected.others
    ]


def _blanked_frames(catalogue: Catalogue, affected: AffectedSource) -> Iterator[Frame]:
    """Of a frame that shows them only other people's cards stay; without any, it is left out."""
    path = catalogue.store.source_path(affected.source)
    is_clip = is_video(path)
    for frame in read_frames(path, _frames_to_keep(affected) if is_clip else None):
        kept, theirs = (
            [finding for finding in findings if finding.frame == frame.number and finding.corners]
            for findings in (affected.others, affected.theirs)
        )
        unnamed, guessed, other_unnamed = (
            [_card(catalogue, stray) for stray in strays if stray.frame == frame.number]
            for strays in (affected.portraits, affected.unexplained, affected.other_portraits)
        )
        if affected.surely_shows(frame.number) and not (kept or other_unnamed):
            continue
        photo, picture = Photo(frame), frame.upright().copy()
        cards = [_card(catalogue, finding) for finding in kept]
        going = [_card(catalogue, finding) for finding in theirs] + unnamed + guessed
        if is_clip:  # a frame's findings are only the cards that it was chosen for
            going += _other_cards_in(catalogue, photo, cards + other_unnamed)
        if affected.surely_shows(frame.number) or (is_clip and kept):
            known = [_outline(card, _EDGE_MM + card.bend_mm) for card in cards]
            known += [_outline(card, BEND_MM) for card in other_unnamed if not (is_clip and kept)]
            blank(picture, ~mask_of(picture, known))
        for card in going:
            whole, spared = _outline(card, BEND_MM + card.bend_mm), []
            for finding in kept:
                spared += _spared(catalogue, photo, finding, card)
            # Which way a card runs from a face that matches none is a guess, and costs no sample.
            is_guess = any(card is each for each in guessed)
            faces = [portrait_outline(other) for other in other_unnamed + cards * is_guess]
            blank(picture, mask_of(picture, [whole], spared + faces))
            blank(picture, mask_of(picture, [portrait_outline(card)], spared))
        yield frame.with_picture(picture)


def _frames_to_keep(affected: AffectedSource) -> set[int]:
    """Of a clip: those of other people's samples, or else one of each other portrait."""
    portraits = {stray.card_id: stray for stray in affected.other_portraits}
    unnamed = [stray.frame for stray in (*portraits.values(), *affected.unexplained)]
    frames = [finding.frame for finding in affected.others] or unnamed
    return {frame for frame in frames if frame is not None}


def _other_cards_in(catalogue: Catalogue, photo: Photo, known: Sequence[Reading]) -> list[Reading]:
    return [
        found
        for found in catalogue.reader.read_all(photo.warper, with_code=False)
        if all(overlap(found.corners, card.corners) < _SAME_CARD for card in known)
    ]


def _spared(catalogue: Catalogue, photo: Photo, kept: Finding, going: Reading) -> list[Points]:
    """The outline of a kept card, unless the card that goes lies on it."""
    card = _card(catalogue, kept)
    if overlap(_outline(card, _EDGE_MM), going.corners) == 0:
        return [_outline(card, _EDGE_MM + card.bend_mm)]
    shared = _intersection(card.corners, going.corners)
    if abs(area(shared)) < _TOUCHING * abs(area(card.corners)):
        return [_outline(card)]
    likeliest = kept.card_id or next(iter(kept.candidates), None)
    if not (reference := catalogue.reference(likeliest) if likeliest else None):
        return []
    things = covering(photo.warper, card, reference).on_card
    hidden = sum(abs(area(_intersection(thing, shared))) for thing in things)
    return [] if hidden > _ON_TOP * abs(area(shared)) else [_outline(card)]


def _intersection(first: Points, second: Points) -> Points:
    hulls = (cv2.convexHull(np.float32(polygon)) for polygon in (first, second))
    size, shared = cv2.intersectConvexConvex(*hulls)
    return shared.reshape(-1, 2) if size > 0 else np.zeros((3, 2))


def _card(catalogue: Catalogue, seen: Finding | Stray) -> Reading:
    assert seen.layout_id and seen.corners
    bend = {"bend": seen.bend} if isinstance(seen, Finding) else {}
    return reading_at(catalogue.reader.layouts[seen.layout_id], seen.corners, **bend)


def _outline(card: Reading, margin_mm: float = 0) -> Points:
    return place(card.card_to_photo, card.layout.rect_mm, margin_mm)


def place(mm_to_pixels: Homography, rect_mm: Rect, margin_mm: float = 0) -> Points:
    """Give the outline in a picture of a place on a card. The homography may mirror."""
    x, y, width, height = rect_mm
    grown = rectangle(x - margin_mm, y - margin_mm, width + 2 * margin_mm, height + 2 * margin_mm)
    return project(mm_to_pixels, grown)


def mask_of(picture: Image, inside: Iterable[Points], outside: Iterable[Points] = ()) -> Image:
    """Make a mask: 255 in any of the `inside` polygons, unless in one of the `outside` ones."""
    mask = np.zeros(picture.shape[:2], np.uint8)
    for polygons, value in ((inside, 255), (outside, 0)):
        for polygon in polygons:
            points = (polygon.clip(-_FAR_PX, _FAR_PX) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
            cv2.fillPoly(mask, [points], value, shift=_SUBPIXEL_BITS)
    return mask


def blank(picture: Image, mask: Image) -> Image:
    """Paint the picture grey where the mask is set, in place, and return it."""
    cv2.subtract(picture, (255, 255, 255), picture, mask)
    return cv2.add(picture, BLANK, picture, mask)
