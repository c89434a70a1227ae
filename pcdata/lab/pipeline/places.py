"""Attaching decisions to findings. A decision belongs to a place in a photo, not to a result."""

from collections.abc import Sequence

from pcdata.model.events import Decision
from pcdata.model.terms import Corners

Place = tuple[int | None, Corners | None]  # the frame, and the outline of a card if one was found
_SAME_PLACE = 0.5


def attach(decisions: Sequence[Decision], places: Sequence[Place]) -> dict[int, Decision]:
    """The decision for each place that has one, by the place's position."""
    fits = [
        (fit, decision.when, order, at)
        for order, decision in enumerate(decisions)
        for at, place in enumerate(places)
        if (fit := _fit(decision, *place)) >= _SAME_PLACE
    ]
    attached: dict[int, Decision] = {}
    for _, _, order, at in sorted(fits, reverse=True):
        if at not in attached and decisions[order] not in attached.values():
            attached[at] = decisions[order]
    return attached


def _fit(decision: Decision, frame: int | None, outline: Corners | None) -> float:
    if decision.frame != frame:
        return 0
    if decision.outline == outline:
        return 1
    if outline is None:
        return 0
    from pcdata.imaging.geometry import overlap

    known = filter(None, (decision.outline, decision.after.corners))
    return max((overlap(corners, outline) for corners in known), default=0)
