"""`ingest --watch`: take in files as they finish arriving, and say at once what each holds."""

import math
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from pcdata.imaging.formats import format_of, is_whole
from pcdata.lab.ingestion.ingest import Ingested, Request, Tally, take_in
from pcdata.lab.ingestion.listing import FoundFile, Listing, is_archive, list_files, with_members
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.pipeline.run import update
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.model.terms import Status

# How long a file must stay the same: if it lacks its end, and if its format shows no end.
_CUT_WAIT_S, _UNSURE_WAIT_S = 60, 5
_SHOW_THEIR_END = ("JPEG", "HEIF", "AVIF", "PNG", "WEBP")
_AT_ONCE = 16


class Arrival(Frozen):
    """A card or selfie in a file that has arrived, or a file with none."""

    source: str
    frame: int | None = None
    card_number: int | None = None
    status: Status
    reason: str | None = None
    advice: str | None = None
    near_duplicate: bool = False


def watch(
    name: str | Path,
    paths: str | Path | Iterable[str | Path],
    on_arrival: Callable[[Arrival], object],
    *,
    stop: Event | None = None,
    interval_s: float = 0.5,
    jobs: int | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Ingested:
    """Ingest and build as one batch, until Ctrl-C or `stop`.

    Other commands can use the dataset between arrivals.

    Args:
        name: The dataset's folder.
        paths: The folders to watch.
        on_arrival: Hears the verdict on each card, or on a file with none.
        stop: Set it from another thread to end the watch.
        interval_s: Seconds between two looks at the folders.
        jobs: Worker processes; by default one a core.
        progress: Hears of warnings and of waiting.
        **options: The settings and filters of `ingest`.

    Example:
        >>> pcdata.watch("lab", "Camera Uploads", print, device="phone-2")
    """
    stop, tally = stop or Event(), Tally()
    seen: dict[FoundFile, float] = {}
    with open_dataset(name, "stored", progress=progress) as store:
        request = Request.of(store, paths, **options)
        listing = list_files(request.paths)
        for warning in request.warnings(store):
            progress(warning, 0, 0)
    progress("Watching for files. Press Ctrl-C to stop.", 0, 0)
    with suppress(KeyboardInterrupt):
        while not stop.is_set():
            ready = list(_ready(listing.files, seen))
            for start in range(0, len(ready), _AT_ONCE):
                files = ready[start : start + _AT_ONCE]
                for arrival in _arrivals(name, request, files, listing, tally, jobs, progress):
                    on_arrival(arrival)
            stop.wait(interval_s)
            listing = list_files([path for path in request.paths if path.exists()])
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        take_in(store, request, Listing([], listing.junk, listing.left_out), tally)  # closes it
        return tally.report(store, request)


def _ready(files: list[FoundFile], seen: dict[FoundFile, float]) -> Iterator[FoundFile]:
    """A file has arrived when two looks find it the same and it has its end."""
    now = time.monotonic()
    for found in files:
        since = seen.setdefault(found, now)
        if since < now and now - since >= _wait_s(found.path):
            seen[found] = math.inf  # taken
            yield found


def _wait_s(path: Path) -> float:
    try:
        if is_archive(path):
            return 0 if zipfile.is_zipfile(path) else _CUT_WAIT_S
        if not is_whole(path):
            return _CUT_WAIT_S
        return 0 if format_of(path) in _SHOW_THEIR_END else _UNSURE_WAIT_S
    except OSError:  # Windows keeps a file locked while it is written
        return _CUT_WAIT_S


def _arrivals(
    name: str | Path,
    request: Request,
    files: list[FoundFile],
    listing: Listing,
    tally: Tally,
    jobs: int | None,
    progress: Progress,
) -> Iterator[Arrival]:
    taken, refused = len(tally.new), len(tally.left_out)
    # Opened anew, since other commands may have changed the recipe or rebuilt the index.
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        arrived = with_members(Listing(files))
        take_in(store, request, arrived, tally, beside=listing.files, close=False)
        new = list(tally.new)[taken:]
        if new:
            update(store, only=new, jobs=jobs)
        samples = list(store.index.samples(source_sha256=new))
        refresh(store, only=new, jobs=jobs)  # after the rows were read, as it erases some
    for sample in samples:
        shown = sample.model_dump(include=set(Arrival.model_fields))
        yield Arrival(**shown, near_duplicate=sample.near_duplicate_of is not None)
    for label, why in list(tally.left_out.items())[refused:]:
        yield Arrival(source=label, status="rejected", reason="not-stored", advice=why)
