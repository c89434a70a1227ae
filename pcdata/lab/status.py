"""`status`: how far a dataset has come, and what is left to shoot."""

import base64
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from jinja2 import Environment, PackageLoader

from pcdata.lab.issuing.card_files import thumbnail
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.run import detached_decisions, pending_sources, rows_are_current
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.model.reasons import REASONS
from pcdata.store.files import write_atomic
from pcdata.store.store import Busy, Store
from pcdata.store.subject_table import subject_facts

UNKNOWN = "unknown"
_ANY_RIG = {"any": None}
_TYPICAL_CAPTURE_BYTES = 4_000_000  # a 12 MP photo and its crops
_SOURCES_WEIGHED = 100


class Reshoot(Frozen):
    number: int
    card_id: str
    missing: dict[str, int]
    """Captures still wanted, by rig; `any` if the recipe names no rigs."""
    reasons: dict[str, int]
    """Why this card's other captures did not count."""


class Coverage(Frozen):
    """Only real, accepted captures that are not near duplicates count."""

    wanted: int
    missing: int
    by_card: dict[int, int]
    by_rig: dict[str, int]
    by_device: dict[str, int]
    by_lighting: dict[str, int]


class Counts(Frozen):
    samples: int
    accepted: int
    review: int
    rejected: int
    reasons: dict[str, int]
    origins: dict[str, int]
    near_duplicates: int
    selfies: dict[str, int]
    """By `accepted`, or the reason."""


class Disk(Frozen):
    needed_bytes: int
    """For the captures still missing, at the size of those so far."""
    free_bytes: int


class Status(Frozen):
    subjects: int
    cards: int
    sources: int
    up_to_date: bool
    unbuilt_sources: int
    unfinished_batches: list[int]
    """Ingests that were interrupted. Run the same `ingest` again to finish one."""
    counts: Counts
    coverage: Coverage
    reshoot: list[Reshoot]
    reshoot_list: Path | None
    disk: Disk
    detached_decisions: list[str]


def status(name: str | Path, *, progress: Progress = silent) -> Status:
    """Count a dataset's samples, and list what is left to shoot in `print/reshoot.html`.

    Args:
        name: The dataset's folder. No new photo is read; `build` does that.
        progress: Hears of the work, if a lost index has to be made again.

    Example:
        >>> now = pcdata.status("demo")
        >>> now.counts.accepted, now.coverage.missing
    """
    manifest = Path(name, "manifest.jsonl")  # before the first build, there is no index to restore
    was_built = manifest.is_file() and manifest.stat().st_size
    with open_dataset(
        name, "indexed" if was_built else "stored", reading=True, progress=progress
    ) as store:
        return _status(store)


def _status(store: Store) -> Status:
    ledger, (covered, reshoots) = store.journal.ledger(), coverage(store)
    unbuilt, in_use = pending_sources(store), set(ledger.sources.values())
    return Status(
        subjects=len(store.subjects.keys()),
        cards=len(store.cards.keys()),
        sources=len(ledger.sources),
        up_to_date=not unbuilt and (not ledger.batches or rows_are_current(store)),
        unbuilt_sources=unbuilt,
        unfinished_batches=[n for n, b in ledger.batches.items() if not b.closed and n in in_use],
        counts=count_samples(store),
        coverage=covered,
        reshoot=reshoots,
        reshoot_list=_write_reshoot_list(store, reshoots),
        disk=Disk(
            needed_bytes=covered.missing * _bytes_per_capture(store),
            free_bytes=shutil.disk_usage(store.root).free,
        ),
        detached_decisions=detached_decisions(store),
    )


def count_samples(store: Store) -> Counts:
    """Count the rows by status, reason and origin."""
    by: dict[str, Counter[str]] = defaultdict(Counter)
    for group in store.index.groups():
        if group.role == "selfie":
            by["selfies"][group.reason or group.status] += group.samples
            continue
        by["status"][group.status] += group.samples
        by["status"]["duplicate"] += group.samples * group.is_duplicate
        by["origins"][group.origin] += group.samples
        by["reasons"].update({group.reason: group.samples} if group.reason else {})
    return Counts(
        samples=by["origins"].total(),
        **{state: by["status"][state] for state in ("accepted", "review", "rejected")},
        reasons=dict(by["reasons"].most_common()),
        origins=by["origins"],
        near_duplicates=by["status"]["duplicate"],
        selfies=by["selfies"],
    )


def coverage(store: Store) -> tuple[Coverage, list[Reshoot]]:
    """A reprint takes over the captures of the card that it replaces."""
    cards, facts = store.cards.all(), subject_facts(store)
    in_order = sorted(cards.values(), key=lambda card: card.number)
    current = {card.replaces or card.card_id: card for card in in_order}
    counted: Counter[tuple[str, str | None]] = Counter()
    by: dict[str, Counter[str]] = defaultdict(Counter)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for group in store.index.groups(origin="real", role="capture"):
        if group.card_id not in cards:
            continue
        first, count = cards[group.card_id].replaces or group.card_id, group.samples
        if group.reason or group.is_duplicate:
            reasons[first][group.reason or "near-duplicate"] += count
            continue
        counted.update({(first, None): count, (first, (group.rig or UNKNOWN).casefold()): count})
        for name in ("rig", "device", "lighting"):
            by[name][getattr(group, name) or UNKNOWN] += count
    current = {k: card for k, card in current.items() if all(facts[p].consent for p in card.people)}
    each, rigs = store.recipe.captures_per_card, {rig: rig.casefold() for rig in store.recipe.rigs}
    plan: Mapping[str, str | None] = rigs or _ANY_RIG
    reshoots = [
        Reshoot(number=card.number, card_id=card.card_id, missing=missing, reasons=reasons[key])
        for key, card in current.items()
        if (
            missing := {
                n: each - counted[key, r] for n, r in plan.items() if counted[key, r] < each
            }
        )
    ]
    return Coverage(
        wanted=len(current) * len(plan) * each,
        missing=sum(sum(reshoot.missing.values()) for reshoot in reshoots),
        by_card={card.number: counted[key, None] for key, card in current.items()},
        by_rig=by["rig"],
        by_device=by["device"],
        by_lighting=by["lighting"],
    ), sorted(reshoots, key=lambda reshoot: reshoot.number)


def _write_reshoot_list(store: Store, reshoots: list[Reshoot]) -> Path | None:
    """None if nothing is missing, or if the dataset is read-only or another command holds it."""
    path = store.print_folder / "reshoot.html"
    if store.is_stand_in:
        return None
    try:
        with store.exclusive(wait=False):
            if reshoots:
                write_atomic(path, _page(store, reshoots).encode(), durable=False)
                return path
            path.unlink(missing_ok=True)
    except Busy:
        pass
    return None


def _page(store: Store, reshoots: list[Reshoot]) -> str:
    pages = Environment(loader=PackageLoader("pcdata.lab"), autoescape=True)
    seen = {reason for reshoot in reshoots for reason in reshoot.reasons}
    return pages.get_template("reshoot.html").render(
        dataset=store.root.name,
        reshoots=[(r, base64.b64encode(thumbnail(store, r.card_id)).decode()) for r in reshoots],
        advice={name: reason.advice for name, reason in REASONS.items() if name in seen},
    )


def _bytes_per_capture(store: Store) -> int:
    latest = islice(reversed(store.journal.ledger().sources), _SOURCES_WEIGHED)
    samples = list(store.index.samples(source_sha256=list(latest), origin="real", role="capture"))
    if not (counted := sum(s.status == "accepted" and not s.near_duplicate_of for s in samples)):
        return _TYPICAL_CAPTURE_BYTES
    crops = [store.root / path for sample in samples for path in (sample.card, sample.face) if path]
    sources = sum(
        store.index.analysis(key).source.size_bytes for key in {s.source_sha256 for s in samples}
    )
    return (sources + sum(path.stat().st_size for path in crops if path.exists())) // counted
