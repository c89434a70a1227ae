"""Capturing: which views the plan still wants, which frames are kept, and what to say next."""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from typing import get_args

import numpy as np

from pcdata.capture_app.replies import Outline, Reply, Setup
from pcdata.capture_app.server import Upload
from pcdata.card.reading.photo import Photo, Reading, rounded
from pcdata.card.reading.tracking import CardTracker, is_in_view
from pcdata.imaging.geometry import homography_between, rectangle
from pcdata.lab.ingestion.batches import batch_settings
from pcdata.lab.ingestion.sources import add_live_frames
from pcdata.lab.pipeline.captures import judge
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.lab.pipeline.coverage import still_wanted
from pcdata.lab.pipeline.rows import DistinctViews
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchSettings, Presentation
from pcdata.model.ids import card_number
from pcdata.model.reasons import REASONS
from pcdata.model.terms import Corners
from pcdata.store.personal_data import Derived
from pcdata.store.store import Busy, Store

_SESSION = "capture"  # the same in every run, so that a killed run's batches go on
# At twice the distance of a near duplicate, no sharper view between two can displace them both.
_MARGIN = 2
_DIRECT = (None, "direct")
_STRAIGHT_DEG = 8
_FOCAL_LENGTH = 0.8  # of a frame's longer side, as on most phones' main cameras
_NEAR = 0.5  # of the frame's longer side: a card this wide may be too near for the lens to focus
_TILTS = {
    "straight": "Hold the phone straight.",
    "left": "Tilt left.",
    "right": "Tilt right.",
    "up": "Tilt up.",
    "down": "Tilt down.",
}
_ADVICE = {  # shorter than the manifest's, to be read at a glance
    "too-small": "Move closer.",
    "codes-unreadable": "Move closer, and hold still.",
    "portrait-glare": "Glare. Tilt away from the light.",
    "portrait-blurred": "Hold still.",
    "too-near": "Move back, so that the camera can focus.",
    "poor-alignment": "Hold the card flat, and still.",
    "portrait-covered": "Something covers the face.",
    "card-cut-off": "Show the whole card.",
    "foreign-card": "This card is from another dataset.",
}


class _View(Frozen):
    """A good view of a card."""

    card_id: str
    corners: Corners
    size: tuple[int, int]

    @property
    def tilt(self) -> str:
        """The way that the camera is turned: to the side of the frame where the card recedes."""
        to_card = homography_between(np.array(self.corners), rectangle(0, 0, 1, 1))
        nearness = to_card[2] / (to_card[2] @ [*np.mean(self.corners, axis=0), 1])
        x, y = nearness[:2] * _FOCAL_LENGTH * max(self.size)
        if np.degrees(np.arctan(np.hypot(x, y))) < _STRAIGHT_DEG:
            return "straight"
        return ("left" if x > 0 else "right") if abs(x) > abs(y) else ("up" if y > 0 else "down")


class _KeptFrame(Frozen):
    """A line in the cache, by which a frame counts until `build` has read it."""

    source: str
    views: list[_View]


@dataclass
class _CardTally:
    """One card under one rig and presentation."""

    missing: int
    wanted: int
    tilts: Counter[str] = field(default_factory=Counter)
    by_lighting: dict[str | None, DistinctViews] = field(
        default_factory=lambda: defaultdict(lambda: DistinctViews(_MARGIN))
    )

    def wants(self, view: _View, lighting: str | None) -> bool:
        """No one tilt may fill more than half of the plan."""
        if self.missing <= 0 or self.tilts[view.tilt] >= ceil(self.wanted / 2):
            return False
        return self.by_lighting[lighting].twin_of(view.corners, view.size) is None

    def add(self, view: _View, lighting: str | None) -> None:
        self.tilts[view.tilt] += 1
        self.by_lighting[lighting].add(view.card_id, view.corners, view.size)


Tallies = dict[str, _CardTally]


class Shoot:
    """One run of `capture`, which all phones share. Its lock guards the store and the tallies."""

    def __init__(self, store: Store, device: str | None) -> None:
        if not store.cards.keys():
            fix = f"Run `pcdata cards {store.argument}`, and print them"
            raise PcdataError(f"{store.root.name} has no cards to capture. {fix}.")
        self.store, self.catalogue, self.lock = store, Catalogue(store), threading.RLock()
        self.frames = self.views = 0
        self._device = batch_settings(store, {"device": device}).device
        self._log = Derived.LIVE_VIEWS.within(store.root) / "views.jsonl"
        self._tallies: dict[str | None, Tallies] = {}
        self._settings: dict[tuple[str | None, ...], BatchSettings] = {}
        self._withdrawn = set(store.journal.ledger().withdrawn_cards)
        self.sheets: dict[str, int] = {}
        if (listed := store.print_folder / "cards.json").exists():
            cards = json.loads(listed.read_bytes())["cards"]  # an earlier pcdata wrote fewer fields
            self.sheets = {card["card_id"]: card["page"] for card in cards}

    def setup(self) -> Setup:
        with self.lock:
            used = [batch.settings for batch in self.store.journal.ledger().batches.values()]
        # Operators are people, and the page is told no name.
        choices = {
            key: sorted({getattr(each, key) for each in used if key != "operator"} - {None})
            for key in BatchSettings.model_fields
        }
        choices["presentation"] = list(get_args(Presentation))
        rigs = list(self.store.recipe.rigs)
        return Setup(mode="capture", device=self._device, choices=choices, planned_rigs=rigs)

    def viewer(self) -> "_ShootViewer":
        return _ShootViewer(self)

    def close(self) -> None:
        """Finish the batches of this run, and of any that was killed."""
        with self.lock, suppress(Busy, OSError), self.store.exclusive(wait=False):
            for batch in list(self.store.journal.ledger().batches.values()):
                if not batch.closed:
                    add_live_frames(self.store, _SESSION, batch.settings, {}, close=True)

    def settings(self, fields: Mapping[str, str]) -> BatchSettings:
        given = {key: fields.get(key) for key in BatchSettings.model_fields}
        with self.lock:
            if (key := tuple(given.values())) not in self._settings:
                self._settings[key] = batch_settings(self.store, given)
            return self._settings[key]

    def withdrawn(self) -> set[str]:
        """List the withdrawn cards as of now, since `withdraw` may run while this does."""
        with self.lock:
            if (cards := self.store.journal.ledger().withdrawn_cards) != self._withdrawn:
                self._withdrawn, self._tallies = set(cards), {}
                self.catalogue = Catalogue(self.store)
            return self._withdrawn

    def tallies(self, settings: BatchSettings) -> Tallies:
        """Give each card's tally under these settings, with what is stored but not yet built."""
        with self.lock:
            if (key := self._plan_key(settings)) not in self._tallies:
                self._tallies[key] = self._count(settings)
            return self._tallies[key]

    def keep(
        self, upload: Upload, settings: BatchSettings, views: list[_View], shown: set[str]
    ) -> list[_View] | None:
        """Store the picture, and return those of its good views that count; None if it is not kept.

        A still is kept even with none, since somebody chose to take it.
        """
        with self.lock, self.store.exclusive(wait=False):
            tallies, lighting = self.tallies(settings), settings.lighting
            new = [view for view in views if tallies[view.card_id].wants(view, lighting)]
            if (upload.is_live and not new) or shown & self.withdrawn():
                return None
            now = datetime.now().isoformat(timespec="milliseconds").replace(":", "-")
            name = upload.fields.get("name", "").replace("\\", "/").rpartition("/")[2][-200:]
            frames = {name or f"live-{now}.jpg": upload.content}
            (added,) = add_live_frames(self.store, _SESSION, settings, frames, live=upload.is_live)
            if added.outcome != "new":
                return None
            for view in new:
                tallies[view.card_id].add(view, lighting)
                tallies[view.card_id].missing -= 1
            self.frames, self.views = self.frames + 1, self.views + len(new)
            with suppress(OSError):  # the frame is safe, and would only count after a build
                self._log.parent.mkdir(parents=True, exist_ok=True)
                with self._log.open("a") as log:
                    log.write("\n" + _KeptFrame(source=added.sha256, views=new).model_dump_json())
            return new

    def _plan_key(self, settings: BatchSettings) -> str | None:
        """The plan counts direct captures by rig, if it names any, and recaptures by their kind."""
        if settings.presentation not in _DIRECT:
            return settings.presentation
        return f"rig {settings.rig}".casefold() if self.store.recipe.rigs else None

    def _count(self, settings: BatchSettings) -> Tallies:
        with closing(Store(self.store.root)) as store:  # an index serves only one thread
            recipe = store.recipe
            planned = [n for kind, n in recipe.recaptures.items() if kind == settings.presentation]
            each = planned[0] if planned else recipe.captures_per_card
            tallies = {k: _CardTally(n, each) for k, n in still_wanted(store, settings).items()}
            for view, of_batch, is_built in self._stored_views(store):
                if view.card_id in tallies and self._plan_key(of_batch) == self._plan_key(settings):
                    tallies[view.card_id].add(view, of_batch.lighting)
                    tallies[view.card_id].missing -= not is_built
            return tallies

    def _stored_views(self, store: Store) -> Iterator[tuple[_View, BatchSettings, bool]]:
        """Each view that counts, its batch's settings, and whether it is built."""
        ledger = store.journal.ledger()
        for sample in store.index.samples(status="accepted", origin="real", role="capture"):
            card_id, corners, size = sample.card_id, sample.corners, sample.source_size
            if card_id and corners and size and not sample.near_duplicate_of:
                view = _View(card_id=card_id, corners=corners, size=size)
                yield view, ledger.batches[sample.batch].settings, True
        unbuilt = ledger.sources.keys() - store.index.sources().keys()
        for line in self._log.read_bytes().split() if self._log.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                if (frame := _KeptFrame.model_validate_json(line)).source in unbuilt:
                    unbuilt.remove(frame.source)
                    of_batch = ledger.batches[ledger.sources[frame.source]].settings
                    yield from ((view, of_batch, False) for view in frame.views)


@dataclass
class _Seen:
    """A card in the frame."""

    reading: Reading
    card_id: str | None
    fault: str | None = None
    view: _View | None = None
    """If it is good and was new when it was judged."""


class _ShootViewer:
    """Looks at one phone's frames."""

    def __init__(self, shoot: Shoot) -> None:
        self._shoot, self._tracker = shoot, CardTracker(shoot.catalogue.reader)

    def look(self, upload: Upload) -> Reply:
        shoot, photo = self._shoot, Photo(upload.frame)
        settings, withdrawn = shoot.settings(upload.fields), shoot.withdrawn()
        tallies = shoot.tallies(settings)
        tracker = self._tracker if upload.is_live else CardTracker(shoot.catalogue.reader)
        cards = [self._judged(photo, each, settings, tallies) for each in tracker.follow(photo)]
        shown = {card_id for card in cards for card_id in card.reading.card_ids}
        good, kept = [card.view for card in cards if card.view], None
        if gone := sorted(map(card_number, shown & withdrawn)):
            say = f"The person on card {gone[0]} has withdrawn. Cut that card out and destroy it."
        else:
            is_wanted = good or (not upload.is_live and shown & tallies.keys())
            kept = shoot.keep(upload, settings, good, shown) if is_wanted else None
            say = self._advice(cards, tallies, bool(kept))
            if not upload.is_live and kept is None and (is_wanted or not cards):
                say = "It was sent before." if is_wanted else "No card was found in it."
        return Reply(
            say=say,
            outlines=[_outline(c, photo, tallies, kept or []) for c in cards if _shows(c, photo)],
            stored=kept is not None,
            kept=len(kept or ()),
            missing=sum(max(tally.missing, 0) for tally in tallies.values()),
        )

    def _judged(
        self, photo: Photo, reading: Reading, settings: BatchSettings, tallies: Tallies
    ) -> _Seen:
        """Only a view that the plan wants is worth measuring."""
        catalogue, card = self._shoot.catalogue, _Seen(reading, next(iter(reading.card_ids), None))
        if not is_in_view(photo, reading, reading.layout.rect_mm):
            card.fault = "card-cut-off"
        elif not card.card_id:
            card.fault = "codes-unreadable"
        elif card.card_id not in tallies:
            card.fault = "not-wanted" if card.card_id in catalogue.store.cards else "foreign-card"
        else:
            size = photo.frame.size
            view = _View(card_id=card.card_id, corners=rounded(reading.corners), size=size)
            if tallies[card.card_id].wants(view, settings.lighting):
                limits, is_recapture = (
                    catalogue.store.recipe.thresholds,
                    settings.presentation not in _DIRECT,
                )
                card.fault, _ = judge(catalogue, photo, reading, limits, recapture=is_recapture)
                card.view = None if card.fault else view
                is_near = np.ptp(reading.corners, axis=0).max() > _NEAR * max(size)
                if card.fault == "portrait-blurred" and is_near:
                    card.fault = "too-near"
        return card

    def _advice(self, cards: list[_Seen], tallies: Tallies, was_kept: bool) -> str:
        """The one thing that helps most."""
        sheets = self._shoot.sheets
        lacking = sorted((k for k, tally in tallies.items() if tally.missing > 0), key=card_number)
        if not lacking:
            return "All cards are done. Press Stop."
        whole = [card for card in cards if card.fault != "card-cut-off"]
        ours = [card.card_id for card in whole if card.card_id in tallies]
        if tried := [c for c in whole if c.card_id in lacking] or ([] if ours else whole):
            if all(faults := [card.fault for card in tried]):
                return _fault_advice(str(Counter(faults).most_common(1)[0][0]))
            wanting = [tallies[str(card.card_id)] for card in tried]
            rarest = min(_TILTS, key=lambda tilt: sum(tally.tilts[tilt] for tally in wanting))
            return "Keep moving, slowly." if was_kept else _TILTS[rarest]
        if not ours:
            return _ADVICE["card-cut-off"] if cards else f"Show {self._place_of(lacking[0])}."
        here = {sheets[card_id] for card_id in ours if card_id in sheets}
        if beside := [card_id for card_id in lacking if sheets.get(card_id) in here]:
            return f"Move to card {card_number(beside[0])}."
        # The next in the pile, so that phones which start at different places do not meet.
        later = [k for k in lacking if card_number(k) > card_number(str(ours[0]))] or lacking
        return f"This sheet is done. Take {self._place_of(later[0])}."

    def _place_of(self, card_id: str) -> str:
        """A sheet's footer gives its cards, and the PDF its number."""
        sheets = self._shoot.sheets
        if card_id not in sheets:
            return f"card {card_number(card_id)}"
        numbers = [card_number(key) for key, page in sheets.items() if page == sheets[card_id]]
        return f"sheet {sheets[card_id]}, with cards {min(numbers)} to {max(numbers)}"


def _fault_advice(fault: str) -> str:
    if fault == "not-wanted":
        return "This card is not wanted: it was printed again, or it lacks consent."
    return _ADVICE.get(fault) or REASONS[fault].advice


def _shows(card: _Seen, photo: Photo) -> bool:
    """Whether enough of a card is in the frame to be worth an outline."""
    return bool(photo.warper.holds(card.reading.corners.mean(axis=0, keepdims=True)).all())


def _outline(card: _Seen, photo: Photo, tallies: Tallies, kept: list[_View]) -> Outline:
    corners = Outline.corners_of(card.reading, photo.frame.size)
    if not card.card_id or card.card_id not in tallies:
        return Outline(corners=corners, state="poor")
    tally = tallies[card.card_id]
    label = f"#{card_number(card.card_id)} {tally.wanted - max(tally.missing, 0)}/{tally.wanted}"
    if card.view in kept:
        return Outline(corners=corners, state="kept", label=label)
    if tally.missing <= 0:
        return Outline(corners=corners, state="done", label=label)
    return Outline(corners=corners, state="poor" if card.fault else "seen", label=label)
