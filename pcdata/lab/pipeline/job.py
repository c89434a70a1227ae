"""One source's analysis: the task that a worker runs, and the key of its result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pcdata.card.reading.zbar import zbar
from pcdata.model.events import Decision
from pcdata.model.ids import digest, sample_id_of
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Analysis, Finding
from pcdata.model.terms import Corners
from pcdata.store.store import Store

ANALYSIS_VERSION = 5  # raise it when the same source would give other findings
_SAME_PLACE = 0.5

Place = tuple[int | None, Corners | None]  # the frame, and the outline of a card if one was found


@dataclass(frozen=True)
class AnalysisSettings:
    """All that an analysis depends on, beside the source and what people corrected in it."""

    root: str
    output: OutputSettings
    frames_per_card: int
    common_key: str
    cards_key: str
    originals_key: str
    has_zbar: bool
    """The second QR reader can name a card that the first cannot."""

    @classmethod
    def of(cls, store: Store) -> "AnalysisSettings":
        recipe, withdrawn = store.recipe, sorted(store.journal.ledger().withdrawn_cards)
        return cls(
            root=str(store.root),
            output=recipe.output,
            frames_per_card=recipe.frames_per_card or recipe.captures_per_card,
            common_key=digest(ANALYSIS_VERSION, recipe.output, store.record.dataset_id),
            cards_key=digest(
                store.record.dataset_id, store.cards.keys(), store.layouts.keys(), withdrawn
            ),
            originals_key=digest(store.originals.keys(), store.people().owners_key),
            has_zbar=zbar() is not None,
        )

    def key(self, corrections: tuple[Decision, ...], rests_on: str) -> str:
        """Make a result's key, which starts with what else it rests on, such as `cards frames`."""
        also = {
            "cards": self.cards_key,
            "frames": self.frames_per_card,
            "originals": self.originals_key,
            "zbar": self.has_zbar,
        }
        rest = digest(self.common_key, *map(also.get, rests_on.split()))
        return f"{rests_on}:{rest}:{_hash_of(corrections)}"

    def is_current(self, key: str | None, corrections: tuple[Decision, ...]) -> bool:
        return key is not None and key == self.key(corrections, key.partition(":")[0])

    def is_current_but_for_corrections(self, key: str | None) -> bool:
        return key is not None and self.is_current(f"{key.rpartition(':')[0]}:", ())

    def key_of(self, analysis: Analysis, corrections: tuple[Decision, ...]) -> str | None:
        """Make the key to store a result under, or None if it must not be kept."""
        findings, role = analysis.findings, analysis.source.role
        if any(finding.problem == "crashed" for finding in findings):
            return None
        has_unnamed = any(f.source_size and not f.card_id for f in findings)
        has_unnamed |= any(not stray.card_id for stray in analysis.strays)
        uses = {
            "cards": role == "capture" and has_unnamed,
            "frames": analysis.is_clip,
            "originals": role != "capture",
            "zbar": role == "capture",
        }
        return self.key(corrections, " ".join(name for name, used in uses.items() if used))


@dataclass(frozen=True)
class Job:
    settings: AnalysisSettings
    source: str
    corrections: tuple[Decision, ...] = ()
    decisions: tuple[Decision, ...] = ()
    """The latest on each sample, correction or not. A clip keeps the views that they are about."""
    earlier: Analysis | None = None
    """A clip's last result, if nothing but the corrections has changed since."""


def corrections_by_frame(corrections: Sequence[Decision]) -> dict[int, str]:
    """Hash the corrections of each frame that has any."""
    of_frame = defaultdict(list)
    for decision in corrections:
        of_frame[decision.frame].append(decision)
    return {frame: _hash_of(each) for frame, each in of_frame.items() if frame is not None}


def _hash_of(corrections: Sequence[Decision]) -> str:
    said = [
        (d.sample_id, d.after.card_id, d.after.original_id, d.after.corners) for d in corrections
    ]
    return digest(said) if said else ""


def failed(source: SourceRecord, problem: str, detail: str | None = None) -> Finding:
    """Make the finding of a file that could not be read."""
    return Finding(
        sample_id=sample_id_of(source.identity),
        problem=problem,
        detail=detail,
        subject_id=source.subject_id if source.role != "capture" else None,
    )


def attach(decisions: Sequence[Decision], places: Sequence[Place]) -> dict[int, Decision]:
    """Give each decision to the place that it fits best. The keys are positions in `places`."""
    of_frame = defaultdict(list)
    for at, (frame, outline) in enumerate(places if decisions else ()):
        of_frame[frame].append((at, outline))
    fits = [
        (fit, decision.when, order, at)
        for order, decision in enumerate(decisions)
        for at, outline in of_frame[decision.frame]
        if (fit := _fit(decision, outline)) >= _SAME_PLACE
    ]
    attached: dict[int, Decision] = {}
    used = set()
    for _, _, order, at in sorted(fits, reverse=True):
        if at not in attached and order not in used:
            attached[at] = decisions[order]
            used.add(order)
    return attached


def _fit(decision: Decision, outline: Corners | None) -> float:
    if decision.outline == outline or outline is None:
        return decision.outline == outline
    from pcdata.imaging.geometry import overlap  # OpenCV, which `status` does without

    known = filter(None, (decision.outline, decision.after.corners))
    return max((overlap(corners, outline) for corners in known), default=0)
