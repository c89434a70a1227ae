"""From findings to manifest rows: names, thresholds, batches and people's decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from operator import sub
from typing import Any

import orjson

from pcdata.imaging.copies import copies_among
from pcdata.lab.pipeline.job import attach
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import digest
from pcdata.model.reasons import REASONS, fault_in
from pcdata.model.recipe import Thresholds
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Analysis, Finding, Sample
from pcdata.model.terms import Status
from pcdata.store.index import CardView, Index
from pcdata.store.ledger import Batch
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

ROWS_VERSION = 3  # raise it when the same findings would give other rows
_COPIED = (
    "frame", "source_size", "candidates", "layout_id", "corners", "card_to_photo", "mirrored",
    "qr_read", "graphic_code_read", "card", "face", "measures", "bend",
)  # fmt: skip
_NOBODY_OVERRULES = ("withdrawn", "no-consent", "digital-copy")
_OF_THE_FILE = ("unreadable", "empty", "truncated", "unsupported", "too-large")
_SAME_PLACE = 0.012  # of the photo's longer side, at every corner
_SAME_COLOUR = 8  # of 255
_PREFERENCE = {"accepted": 0, "review": 1, "rejected": 2}


Outline = Iterable[Iterable[float]]
Colours = Sequence[float] | None


def status_of(
    finding: Finding,
    bar: str | None,
    curation: Curation,
    thresholds: Thresholds,
    *,
    recapture: bool = False,
    spare: bool = False,
) -> tuple[Status, str | None]:
    """Decide a row's status and reason.

    Args:
        finding: What the build saw.
        bar: `withdrawn` or `no-consent`, if that is so of anybody on the card.
        curation: What a person decided.
        thresholds: The recipe's.
        recapture: The photo is of a screen or a copy, whose traces are wanted.
        spare: The photo was taken for other cards, so this one is not worth a person's time.
    """
    reason = bar or finding.problem
    # A portrait that is of no use is rejected, however unsure its outline.
    if finding.card_id and reason in (None, "poor-alignment"):
        fault = fault_in(finding.measures, thresholds, recapture=recapture)
        has_no_greys = finding.bilevel and fault not in (None, "too-small")
        reason = "black-and-white" if has_no_greys else fault or reason
    status = REASONS[reason].status if reason else "accepted"
    if spare and status == "review":
        status, reason = "rejected", "card-cut-off" if finding.is_cut_off else reason
    can_accept = bool(finding.face and (finding.card_id or finding.subject_id))
    if curation.if_it_fits:
        named = curation.card_id or curation.original_id
        can_accept &= named in (finding.card_id, finding.original_id)
        can_accept &= status != "rejected" and reason not in ("portrait-differs", "may-be-copy")
    if curation.status and reason not in _NOBODY_OVERRULES:
        if curation.status != "accepted":
            return curation.status, curation.reason or reason or "curator"
        if can_accept:
            return "accepted", None
    return status, reason


class RowMaker:
    """Makes rows with the recipe and subject table of now. `key` changes when its rows would."""

    def __init__(self, store: Store) -> None:
        self._store, self._thresholds = store, store.recipe.thresholds
        self._facts, people = subject_facts(store), store.people()
        self._withdrawn, self._pictures = people.withdrawn, store.pictures.all()
        self._label = cache(self._make_label)
        # Only what could change a row that exists, so that adding subjects changes none.
        facts = {key: f for key, f in self._facts.items() if f.attributes or not f.consent}
        corrected = {*people.names, *people.suspected, *people.splits, *store.subjects.contested()}
        who = [store.subjects[key] for key in sorted(corrected & self._facts.keys())]
        self.key = digest(
            ROWS_VERSION,
            self._thresholds,
            store.recipe.split,
            facts,
            sorted(self._withdrawn),
            people.owners_key,
            who,
            [(k, p.kind, p.pictured, p.attributes, p.consent) for k, p in self._pictures.items()],
        )

    def rows(
        self, analysis: Analysis, batch: Batch, decisions: Sequence[Decision]
    ) -> Iterator[tuple[Sample, Finding]]:
        """Make a source's rows, each with the finding that it comes from."""
        source, findings = analysis.source, analysis.findings
        attached = attach(decisions, [(finding.frame, finding.outline) for finding in findings])
        named = Counter(finding.frame for finding in findings if finding.card_id)
        for at, finding in enumerate(findings):
            has_neighbours = named[finding.frame] > bool(finding.card_id)
            spare = source.live or (has_neighbours and finding.is_cut_off)
            yield self._row(source, finding, batch, attached.get(at), spare), finding

    def _row(
        self,
        source: SourceRecord,
        finding: Finding,
        batch: Batch,
        decision: Decision | None,
        spare: bool,
    ) -> Sample:
        curation = decision.after if decision else Curation()
        truth = source.truth or {}
        presentation = batch.settings.presentation or truth.get("presentation") or "direct"
        label = dict(self._label(finding.card_id, finding.subject_id, finding.original_id))
        status, reason = status_of(
            finding,
            label.pop("bar", None),
            curation,
            self._thresholds,
            recapture=presentation != "direct",
            spare=spare,
        )
        advice = None
        if reason and (status != curation.status or reason in _NOBODY_OVERRULES):
            # What a decoder says of a file has its own fix.
            is_said = finding.detail and reason in _OF_THE_FILE
            advice = " ".join(
                filter(None, [finding.detail, "" if is_said else REASONS[reason].advice])
            )
        return Sample(
            sample_id=decision.sample_id if decision else finding.sample_id,
            source=source.name,
            source_sha256=source.sha256,
            origin=source.origin,
            role=source.role,
            status=status,
            reason=reason,
            advice=advice,
            **label,
            **{name: getattr(finding, name) for name in _COPIED},
            landmarks=orjson.loads(finding.landmarks or "null"),
            batch=batch.number,
            rig=batch.settings.rig or truth.get("rig"),
            device=batch.settings.device or source.camera.model,
            operator=batch.settings.operator,
            lighting=batch.settings.lighting,
            presentation=presentation,
            instrument=batch.settings.instrument,
            live=source.live,
            camera=source.camera,
            decided=curation.is_verdict,
            decided_by=decision.who if decision and curation.is_verdict else None,
            tags=curation.tags,
            note=curation.note,
            simulation=source.truth,
        )

    def _make_label(
        self, card_id: str | None, subject_id: str | None, original_id: str | None
    ) -> dict[str, Any]:
        label: dict[str, Any] = {"original_id": original_id, "kind": "genuine"}
        pictured: tuple[str, ...] = (subject_id,) if subject_id else ()
        is_allowed = True
        if card_id and card_id not in self._store.cards:
            return {"bar": "withdrawn"}
        if card_id:
            card = self._store.cards[card_id]
            subject_id, pictured = card.subject_id, card.pictured
            label = {"card_id": card_id, "card_number": card.number, "kind": card.kind}
            label |= {"original_id": card.original_id, "print_run": card.run}
            label |= {"printer": card.printer, "stock": card.stock}
            if picture := self._pictures.get(card.picture_id or ""):
                label |= {"picture_id": card.picture_id, "picture_attributes": picture.attributes}
                is_allowed = picture.consent
        if not subject_id:
            return {}
        people = {subject_id, *pictured}
        if people & self._withdrawn:
            return {"bar": "withdrawn"}
        is_allowed &= all(self._facts[person].consent for person in people)
        subjects = {person: self._store.subjects[person] for person in people}
        splits = {subject.split(self._store.recipe.split) for subject in subjects.values()}
        return label | {
            "subject": subjects[subject_id].name,
            "pictured": tuple(subjects[person].name for person in pictured),
            "split": splits.pop() if len(splits) == 1 else None,
            "attributes": self._facts[subject_id].attributes,
            "bar": None if is_allowed else "no-consent",
        }


class DistinctViews:
    """The views of one card that count. Another with the same pose and colours is a twin."""

    def __init__(self, margin: float = 1) -> None:
        """With a `margin` over 1, poses must differ by that many times more."""
        self._same_place = _SAME_PLACE * margin
        self._cells: dict[tuple[int, int], list[tuple[str, list[float], Colours]]] = {}

    def add(
        self, name: str, corners: Outline, size: Sequence[int], colours: Colours = None
    ) -> None:
        """Count a view. `corners` are in the pixels of a photo of this `size`."""
        pose, cell = self._place(corners, size)
        self._cells.setdefault(cell, []).append((name, pose, colours))

    def twin_of(self, corners: Outline, size: Sequence[int], colours: Colours = None) -> str | None:
        """Name a counted view that this one repeats. Without colours, only the pose counts."""
        pose, (x, y) = self._place(corners, size)
        for cell in product((x - 1, x, x + 1), (y - 1, y, y + 1)):
            for name, other_pose, other_colours in self._cells.get(cell, ()):
                if _gap(pose, other_pose) <= self._same_place and (
                    not (colours and other_colours) or _gap(colours, other_colours) <= _SAME_COLOUR
                ):
                    return name
        return None

    def _place(self, corners: Outline, size: Sequence[int]) -> tuple[list[float], tuple[int, int]]:
        longest = max(size)
        pose = [value / longest for corner in corners for value in corner]
        return pose, (int(pose[0] // self._same_place), int(pose[1] // self._same_place))


def mark_near_duplicates(index: Index, card_id: str) -> Iterator[str]:
    """Point each of a card's samples to a better one of its pose and light; yield changed ids."""
    views = sorted(
        index.views(card_id),
        key=lambda v: (_PREFERENCE[v.status], -(v.sharpness or 0), v.sample_id),
    )
    of_set_up = defaultdict(list)
    for view in views:
        of_set_up[view.rig, view.lighting, view.presentation].append(view)
    for alike in of_set_up.values():
        for view, twin in zip(alike, _twins(alike), strict=True):
            if twin != view.near_duplicate_of:
                index.mark_duplicate(view.sample_id, twin)
                yield view.sample_id


def _twins(views: list[CardView]) -> list[str | None]:
    """For each view, the earlier one that it repeats."""
    # A cloud or a chat app crops, resizes and turns a photo, and it is still one exposure.
    stills = [at for at, view in enumerate(views) if view.frame is None]
    photos = [views[at] for at in stills]
    pairs = copies_among(
        [v.corners for v in photos], [v.colours for v in photos], [v.taken_at for v in photos]
    )
    copy_of = {stills[copy]: stills[first] for copy, first in pairs} if stills else {}
    distinct, twins = DistinctViews(), list[str | None]()
    for at, view in enumerate(views):
        look = view.corners, view.source_size, view.colours
        if (first := copy_of.get(at)) is not None:
            twins.append(twins[first] or views[first].sample_id)
        else:
            twins.append(distinct.twin_of(*look))
        if twins[-1] is None:
            distinct.add(view.sample_id, *look)
    return twins


def _gap(first: Sequence[float], second: Sequence[float]) -> float:
    return float(max(map(abs, map(sub, first, second))))
