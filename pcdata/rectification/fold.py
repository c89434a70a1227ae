"""Following a creased card: two flat parts that meet along a line."""

from dataclasses import dataclass

import numpy as np

from pcdata.imaging.geometry import pixels_to_mm, project
from pcdata.imaging.warp import Warper
from pcdata.model.arrays import Array, Homography, Points
from pcdata.model.terms import Rect
from pcdata.rectification.bend import Bend, mesh
from pcdata.rectification.guide import (
    INLIER_MM,
    Alignment,
    Guide,
    align,
    seen_texture,
    track_points,
)

_LEAST_SUPPORT = 0.3
_MEETING_MM = 0.7


@dataclass(frozen=True)
class Fold(Bend):
    flap_to_plane: Homography  # in millimetres
    line: Array  # a x + b y + c, which is positive on the flap

    def shifted(self, points_mm: Points) -> Points:
        on_flap = points_mm @ self.line[:2] + self.line[2] > 0
        return np.where(on_flap[..., None], project(self.flap_to_plane, points_mm), points_mm)


def follow_fold(photo: Warper, flat: Alignment, guide: Guide, card_mm: Rect) -> Fold | None:
    """The fold, if what does not fit the flat part fits a second plane that is hinged on it."""
    size = guide.texture.shape[::-1]
    seen = seen_texture(photo, flat.card_to_photo, card_mm, size)
    source, found = track_points(guide, seen, card_mm)
    fitting = source[np.linalg.norm(found - source, axis=1) < INLIER_MM]
    points_mm = project(pixels_to_mm(card_mm, size), guide.points)
    astray = ~np.isclose(points_mm[:, None], fitting).all(axis=2).any(axis=1)
    flap = align(photo, flat.card_to_photo, Guide(guide.texture, guide.points[astray]), card_mm)
    if flap.support < _LEAST_SUPPORT:
        return None
    flap_to_plane = np.linalg.inv(flat.card_to_photo) @ flap.card_to_photo
    # The flap moves one way, by more with each millimetre from the crease.
    on_flap = points_mm[astray]
    shifts = project(flap_to_plane, on_flap) - on_flap
    along = shifts @ shifts.mean(axis=0)
    line = np.linalg.lstsq(np.c_[on_flap, np.ones(len(on_flap))], along, rcond=None)[0]
    # Another card that lies on this one is a second plane too, but no line of it stays in place.
    grid = mesh(card_mm, (round(card_mm[2]), round(card_mm[3]))).reshape(-1, 2)
    crease = grid[abs(grid @ line[:2] + line[2]) < np.linalg.norm(line[:2])]
    gaps = np.linalg.norm(project(flap_to_plane, crease) - crease, axis=1)
    if not len(crease) or np.median(gaps) > _MEETING_MM:
        return None
    return Fold(
        **vars(Bend.flat(flat.card_to_photo, card_mm)), flap_to_plane=flap_to_plane, line=line
    )
