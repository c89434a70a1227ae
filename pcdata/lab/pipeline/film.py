"""Choosing a clip's views: a cheap survey of every frame, then the most varied of each card."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter

import cv2
import numpy as np

from pcdata.card.reading.photo import Photo, Reading, rounded
from pcdata.card.reading.tracking import CardTracker, is_in_view
from pcdata.imaging.geometry import area, pixels_to_mm, project
from pcdata.imaging.video import grey_frames
from pcdata.lab.pipeline.catalogue import catalogue_of
from pcdata.lab.pipeline.job import Job, failed
from pcdata.lab.pipeline.rows import DistinctViews
from pcdata.model.arrays import Array, Homography, Points
from pcdata.model.errors import UnreadableFile
from pcdata.model.sample import ClipView, Finding, Stray

_SEARCHES_PER_SECOND = 4
_SHARP_ENOUGH = 0.7  # of the card's best
_CLEAR_ENOUGH = 0.7  # of the card's best support: under it, a hand or glare may be on it
_MARGIN = 1.04  # on the gap between distinct views, as a survey's corners are a pixel out
_ROUNDS = 4
_PATCH_PX = 64
# Steps that count as equally much variety: 10° of tilt, 15% of distance or light, 45° of turn.
_TILT, _DISTANCE, _LIGHT, _TURN = 0.17, 0.15, 0.15, 0.8


@dataclass(frozen=True, slots=True, eq=False)
class FilmView:
    """A card in one frame, as the survey saw it."""

    frame: int
    size: tuple[int, int]
    card_id: str | None
    layout_id: str
    card_to_photo: Homography
    corners: Points
    is_read: bool  # its name comes from this very frame
    is_whole: bool
    shows_enough: bool  # the portrait, and the code that names it
    support: float
    sharpness: float
    brightness: float

    def planned(self, *, passed: bool) -> ClipView:
        return ClipView(
            frame=self.frame,
            card_id=self.card_id,
            layout_id=self.layout_id,
            card_to_photo=self.card_to_photo.tolist(),
            corners=rounded(self.corners),
            shows_enough=self.shows_enough,
            passed=passed,
        )


def survey(task: tuple[Job, range]) -> tuple[list[FilmView], list[Stray], list[Finding]]:
    """Follow the cards through one part of a clip.

    Returns:
        Every view of a card, the strays of the frames searched, and any damage that ended it early.
    """
    job, part = task
    catalogue = catalogue_of(job.settings)
    source = catalogue.store.sources[job.source]
    tracker, views, strays = CardTracker(catalogue.reader), list[FilmView](), list[Stray]()
    frames = grey_frames(catalogue.store.source_path(source), part, _SEARCHES_PER_SECOND)
    try:
        for frame, is_sharpest in frames:
            photo, search = Photo(frame), is_sharpest or frame.number == part.start
            cards = tracker.follow(photo, search=search)
            views += [_view(photo, card, search) for card in cards]
            if is_sharpest:
                strays += catalogue.strays_in(photo, cards)
    except UnreadableFile as error:
        return views, strays, [failed(source, error.reason, str(error))]
    return views, strays, []


def choose_views(
    views: Iterable[FilmView],
    per_card: int,
    usable: Callable[[list[FilmView]], Collection[FilmView]],
) -> tuple[list[FilmView], list[FilmView]]:
    """Choose distinct and varied views of each card.

    `usable` looks closely at some views, and gives those that pass. Others are then tried in place
    of the rest.

    Returns:
        The views that passed, and the best view of each card that has none.
    """
    of_card: dict[str | None, list[FilmView]] = defaultdict(list)
    for view in views:
        of_card[view.card_id].append(view)
    # Most cards are unreadable as they enter or leave the view; only one seen whole is of note.
    unnamed = [view for view in of_card.pop(None, []) if view.is_whole or not of_card]
    kept: dict[str | None, list[FilmView]] = {card_id: [] for card_id in of_card}
    tried: set[FilmView] = set()
    for _ in range(_ROUNDS):
        chosen = [
            view
            for card_id, seen in of_card.items()
            for view in _next_views(seen, kept[card_id], tried, per_card - len(kept[card_id]))
        ]
        tried.update(chosen)
        for view in usable(chosen):
            kept[view.card_id].append(view)
    merit = attrgetter("is_read", "shows_enough", "is_whole", "sharpness")
    poor = [max(seen, key=merit) for card_id, seen in of_card.items() if not kept[card_id]]
    if unnamed:
        best = max(unnamed, key=lambda view: view.support)
        poor += [view for view in unnamed if view.frame == best.frame]
    return [view for views in kept.values() for view in views], poor


def _view(photo: Photo, card: Reading, is_searched: bool) -> FilmView:
    layout, size = card.layout, (_PATCH_PX, _PATCH_PX)
    # The QR code has the same strong edges in both directions on every card.
    patch = photo.warper.warp(card.card_to_photo @ pixels_to_mm(layout.qr_mm, size), size)
    mean, spread = (value.item() for value in cv2.meanStdDev(patch))
    edges = min(cv2.norm(patch[1:], patch[:-1]), cv2.norm(patch[:, 1:], patch[:, :-1]))
    shows_code = is_in_view(photo, card, layout.qr_mm)
    return FilmView(
        frame=photo.frame.number or 0,
        size=photo.frame.size,
        card_id=next(iter(card.card_ids), None),
        layout_id=layout.layout_id,
        card_to_photo=card.card_to_photo,
        corners=card.corners,
        is_read=is_searched and shows_code,
        is_whole=is_in_view(photo, card, layout.rect_mm),
        shows_enough=shows_code and is_in_view(photo, card, layout.portrait_mm),
        support=card.support,
        sharpness=edges / (spread + 1),
        brightness=mean,
    )


def _next_views(
    seen: list[FilmView], kept: list[FilmView], tried: set[FilmView], count: int
) -> list[FilmView]:
    """Up to `count` more: of whole, sharp and clear cards while they last, then of the others."""
    pool = [view for view in seen if view.shows_enough]
    if count <= 0 or not pool:
        return []
    sharp = _SHARP_ENOUGH * max(view.sharpness for view in pool)
    clear = _CLEAR_ENOUGH * max(view.support for view in pool)
    ranks: dict[tuple[bool, bool], list[FilmView]] = defaultdict(list)
    for view in pool:
        if view not in tried:
            is_good = view.sharpness >= sharp and (view.support >= clear or not view.is_whole)
            ranks[is_good, view.is_whole].append(view)
    spoilt, chosen = [view for view in pool if view in tried and view not in kept], list[FilmView]()
    for _, in_time in sorted(ranks.items(), reverse=True):
        if (wanted := count - len(chosen)) > 0:
            # The sharpest of each pose is best, but taking them as they come fits more in.
            distinct = _distinct(sorted(in_time, key=lambda v: -v.sharpness), kept + chosen)
            if len(distinct) < wanted:
                distinct = max(distinct, _distinct(in_time, kept + chosen), key=len)
            chosen += _varied(distinct, kept + chosen + spoilt, wanted)
    return chosen


def _distinct(views: list[FilmView], taken: list[FilmView]) -> list[FilmView]:
    """Those that are no near duplicate of one taken, or of one before them."""
    known, found = DistinctViews(_MARGIN), []
    for at, view in enumerate([*taken, *views]):
        # The survey knows the light only roughly, so it takes twice the change to count.
        look = view.corners.tolist(), view.size, [view.brightness / 2]
        if at < len(taken) or not known.twin_of(*look):
            known.add(str(at), *look)
            found.append(view)
    return found[len(taken) :]


def _varied(views: list[FilmView], taken: list[FilmView], count: int) -> list[FilmView]:
    """Each time, the view that differs most from all those taken."""
    if len(views) <= count:
        return views
    looks, chosen = np.array([_look(view) for view in views]), []
    gaps = np.full(len(views), np.inf)
    for view in taken:
        gaps = np.minimum(gaps, np.linalg.norm(looks - _look(view), axis=1))
    for _ in range(count):
        chosen.append(views[at := int(gaps.argmax())])
        gaps = np.minimum(gaps, np.linalg.norm(looks - looks[at], axis=1))
        gaps[at] = -1
    return chosen


def _look(view: FilmView) -> Array:
    """A view's tilt, distance, light, turn and place, each in steps that count the same."""
    centre, longest = view.corners.mean(axis=0), max(view.size)
    to_card = np.linalg.inv(view.card_to_photo)
    centre_mm = project(to_card, centre)
    px_per_mm = np.sqrt(abs(area(view.corners) / area(project(to_card, view.corners))))
    # A phone's focal length is about the frame's, so the card's depth is `longest / px_per_mm`.
    depths = view.card_to_photo[2]
    tilt = depths[:2] / (depths @ [*centre_mm, 1]) * longest / px_per_mm
    top = view.corners[1] - view.corners[0]
    return np.array([
        *tilt / _TILT,
        np.log(px_per_mm) / _DISTANCE,
        np.log(view.brightness + 8) / _LIGHT,
        *top / np.linalg.norm(top) / _TURN,
        *centre / longest,
    ])  # fmt: skip
