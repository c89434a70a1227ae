"""Bursts and re-compressed copies: the same card, in the same place and the same light."""

import math
from collections import defaultdict
from typing import Any

from pcdata.store.index import Index

_SAME_PLACE = 0.012  # of the photo's longer side, at every corner
_SAME_COLOUR = 8  # of 255
_PREFERENCE = {"accepted": 0, "review": 1, "rejected": 2}


def mark_near_duplicates(index: Index, card_id: str) -> None:
    """Of each group, the best sample stands and the others point to it."""
    views = sorted(
        index.views(card_id),
        key=lambda v: (_PREFERENCE[v.status], -(v.sharpness or 0), v.sample_id),
    )
    standing: dict[tuple[Any, ...], list[tuple[str, list[float], list[int]]]] = defaultdict(list)
    for view in views:
        sample_id, rig, lighting, colours = view.sample_id, view.rig, view.lighting, view.colours
        pose = [value / max(view.source_size) for corner in view.corners for value in corner]
        x, y = (math.floor(value / _SAME_PLACE) for value in pose[:2])
        nearby = (
            other
            for dx in (-1, 0, 1)
            for dy in (-1, 0, 1)
            for other in standing.get((rig, lighting, x + dx, y + dy), ())
        )
        twins = (
            other_id
            for other_id, other_pose, other_colours in nearby
            if _gap(pose, other_pose) <= _SAME_PLACE
            and _gap(colours, other_colours) <= _SAME_COLOUR
        )
        if (twin := next(twins, None)) is None:
            standing[rig, lighting, x, y].append((sample_id, pose, colours))
        if twin != view.near_duplicate_of:
            index.mark_duplicate(sample_id, twin)


def _gap(first: list[Any], second: list[Any]) -> float:
    return float(max(abs(a - b) for a, b in zip(first, second, strict=True)))
