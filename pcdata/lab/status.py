"""`status`: how far a dataset has come, and what is left to shoot."""

import base64
import shutil
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path
from statistics import mean

from jinja2 import Environment, PackageLoader

from pcdata.lab.issuing.card_files import restore_thumbnails, thumbnail
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.coverage import (
    Counts,
    Coverage,
    Reshoot,
    Variety,
    count_samples,
    coverage,
    variety,
)
from pcdata.lab.pipeline.held_back import HeldBack, held_back
from pcdata.lab.pipeline.run import detached_decisions, pending_sources, rows_are_current
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.model.reasons import REASONS
from pcdata.model.records import SourceRecord
from pcdata.model.shell import quoted
from pcdata.store.files import write_atomic
from pcdata.store.store import Busy, Store

_TYPICAL_CAPTURE_BYTES = 4_000_000  # a 12 MP photo and its crops
_TYPICAL_CAPTURE_S = 2.4  # the pace of the paper's authors, who took one photo at a time
_RECENT_SOURCES, _RECENT_SAMPLES = 100, 2000  # the forecasts go by no more than these
_LONGEST_PAUSE_S = 60  # a longer gap between two photos is a break
_LEAST_TIMED_S = 10  # less shooting than this shows no pace
_USUAL_FRAME_RATE = 30


class Disk(Frozen):
    needed_bytes: int
    """For the captures still missing, at the size of those so far."""
    free_bytes: int


class TimeLeft(Frozen):
    seconds: int
    """Of shooting, for the captures still missing."""
    at_own_pace: bool
    """Whether it goes by this dataset's latest files, or else by a photo every 2.4 seconds."""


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
    variety: Variety | None
    held_back: list[HeldBack]
    """For each value of each attribute in the subject table."""
    reshoot: list[Reshoot]
    reshoot_list: Path | None
    disk: Disk
    time_left: TimeLeft
    detached_decisions: list[str]


def status(name: str | Path, *, progress: Progress = silent) -> Status:
    """Count a dataset's samples, and list what is left to shoot in `print/reshoot.html`.

    Args:
        name: The dataset's folder. No new photo is read; `build` does that.
        progress: Hears of the work, if a lost index or cache has to be made again.

    Example:
        >>> now = pcdata.status("demo")
        >>> now.counts.accepted, now.coverage.missing
    """
    manifest = Path(name, "manifest.jsonl")  # before the first build, there is no index to restore
    was_built = manifest.is_file() and manifest.stat().st_size
    with open_dataset(
        name, "indexed" if was_built else "stored", reading=True, progress=progress
    ) as store:
        return _status(store, progress)


def _status(store: Store, progress: Progress) -> Status:
    ledger, (covered, reshoots) = store.journal.ledger(), coverage(store)
    unbuilt, in_use = pending_sources(store), set(ledger.sources.values())
    missing = covered.missing + sum(kind.missing for kind in covered.recaptures.values())
    bytes_each, seconds_each = _recent_costs(store)
    return Status(
        subjects=len(store.subjects.keys()),
        cards=len(store.cards.keys()),
        sources=len(ledger.sources),
        up_to_date=not unbuilt and (not ledger.batches or rows_are_current(store)),
        unbuilt_sources=unbuilt,
        unfinished_batches=[n for n, b in ledger.batches.items() if not b.closed and n in in_use],
        counts=count_samples(store),
        coverage=covered,
        variety=variety(store),
        held_back=held_back(store),
        reshoot=reshoots,
        reshoot_list=_write_reshoot_list(store, covered, reshoots, progress),
        disk=Disk(
            needed_bytes=missing * bytes_each,
            free_bytes=shutil.disk_usage(store.root).free,
        ),
        time_left=TimeLeft(
            seconds=round(missing * (seconds_each or _TYPICAL_CAPTURE_S)),
            at_own_pace=seconds_each is not None,
        ),
        detached_decisions=detached_decisions(store),
    )


def _write_reshoot_list(
    store: Store, covered: Coverage, reshoots: list[Reshoot], progress: Progress
) -> Path | None:
    """None if nothing is missing, or if the dataset is read-only or another command holds it."""
    path = store.print_folder / "reshoot.html"
    if store.is_stand_in:
        return None
    try:
        with store.exclusive(wait=False):
            if reshoots:
                restore_thumbnails(store, (each.card_id for each in reshoots), progress)
                write_atomic(path, _page(store, covered, reshoots).encode(), durable=False)
                return path
            path.unlink(missing_ok=True)
    except Busy:
        pass
    return None


def _page(store: Store, covered: Coverage, reshoots: list[Reshoot]) -> str:
    pages = Environment(loader=PackageLoader("pcdata.lab"), autoescape=True)
    seen = {reason for reshoot in reshoots for reason in reshoot.reasons}
    return pages.get_template("reshoot.html").render(
        dataset=store.root.name,
        date=f"{datetime.now():%Y-%m-%d %H:%M}",
        unplanned=amending_advice(store.root.name, covered),
        reshoots=[(r, base64.b64encode(thumbnail(store, r.card_id)).decode()) for r in reshoots],
        advice={name: reason.advice for name, reason in REASONS.items() if name in seen},
    )


def amending_advice(name: str | Path, covered: Coverage) -> list[str]:
    """Say, for each batch that names none of the plan's rigs, how to make its captures count."""
    return [
        f"Batch {batch} names none of the recipe's rigs. To count its captures ({count:,}) without "
        f"shooting again, run `pcdata batches {quoted(name)} --amend {batch} --rig RIG`."
        for batch, count in covered.unplanned_batches.items()
    ]


def _recent_costs(store: Store) -> tuple[int, float | None]:
    """The bytes and the seconds of shooting that each of the latest captures took."""
    sources, counted, seconds = list[SourceRecord](), 0, 0.0
    for key in islice(reversed(store.journal.ledger().sources), _RECENT_SOURCES):
        if counted > _RECENT_SAMPLES:
            break
        if rows := list(store.index.rows(source_sha256=key, origin="real", role="capture")):
            sources.append(store.sources[key])
            counted += sum(row.status == "accepted" and not row.near_duplicate_of for row in rows)
            if sources[-1].suffix.lower() not in (".pdf", ".tif", ".tiff"):  # these number pages
                seconds += max(row.frame or 0 for row in rows) / _USUAL_FRAME_RATE
    if not counted:
        return _TYPICAL_CAPTURE_BYTES, None
    taken = sorted(datetime.fromisoformat(t) for s in sources if (t := s.camera.taken_at))
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(taken)]
    if usual := [gap for gap in gaps if gap <= _LONGEST_PAUSE_S]:
        seconds = max(seconds, mean(usual) * len(sources))
    indexed = store.index.sources(source.sha256 for source in sources).values()
    crops = [store.root / crop for source in indexed for crop in source.crops]
    size = sum(s.size_bytes for s in sources) + sum(p.stat().st_size for p in crops if p.exists())
    return size // counted, seconds / counted if seconds >= _LEAST_TIMED_S else None
