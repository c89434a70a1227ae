"""Bursts and re-compressed copies: the same card, in the same place and the same light."""

import math
from collections import defaultdict
from typing import Any

import orjson

from pcdata.store.index import Index

_SAME_PLACE = 0.012  # of the photo's longer side, at every corner
_SAME_COLOUR = 8  # of 255
_PREFERENCE = {"accepted": 0, "review": 1, "rejected": 2}


def mark_near_duplicates(index: Index, card_id: str) -> None:
    """Of each group, the best sample stands and the others point to it."""
    rows = [(*row[:-1], *orjson.loads(row[-1])) for row in index.views(card_id)]
    rows.sort(key=lambda row: (_PREFERENCE[row[2]], -(row[-1] or 0), row[0]))
    standing: dict[tuple[Any, ...], list[tuple[str, list[float], list[int]]]] = defaultdict(list)
    for sample_id, marked, _, rig, lighting, size, corners, colours, _ in rows:
        pose = [value / max(size) for corner in corners for value in corner]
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
        if twin != marked:
            index.mark_duplicate(sample_id, twin)


def _gap(first: list[Any], second: list[Any]) -> float:
    return float(max(abs(a - b) for a, b in zip(first, second, strict=True)))
