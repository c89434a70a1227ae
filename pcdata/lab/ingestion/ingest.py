"""`ingest`: copy photos, scans and videos into a dataset's store."""

import errno
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PurePath
from typing import Any

from pydantic import Field

from pcdata.imaging.formats import is_live_photo_clip, is_supported, read_camera
from pcdata.lab.ingestion.batches import batch_settings, rig_warnings
from pcdata.lab.ingestion.listing import FoundFile, Listing, Unpacker, list_files, with_members
from pcdata.lab.ingestion.period import Period
from pcdata.lab.ingestion.selfie_owners import SelfieOwners
from pcdata.lab.ingestion.sources import (
    BatchWriter,
    NotTaken,
    open_batch,
    outcome_for,
)
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import BatchSettings
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import PARTIAL_SUFFIX, sha256_of
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store

_STILL_SUFFIXES = {".heic", ".heif", ".jpg", ".jpeg", ".avif", ".webp"}
# A phone's name for one press of the shutter. Clouds add to it: IMG_E0412, IMG_0412_HEVC(1).
_SHOT_NAME = re.compile(r"(?:(?:mv)?img|pxl)[_-]?e?(\d+(?:_\d+)*)|(\d{8}_\d{6})", re.IGNORECASE)
MAX_FILE_BYTES = 50 * 10**9
_OVERHEAD_BYTES = 12_288  # a record, and both files' last blocks


class Ingested(Frozen):
    """Counts of files. After a dry run, what they would be."""

    dry_run: bool = False
    batch: int | None = None
    """Null if nothing was new."""
    new: int = 0
    new_bytes: int = 0
    known: int = 0
    """In the dataset already, under this name or another."""
    junk: int = 0
    live_clips: int = 0
    out_of_range: int = 0
    forgotten: int = 0
    """Deleted by `forget` before, and not taken again."""
    erased: int = 0
    """Erased by a withdrawal, and never taken again."""
    new_files: list[str] = Field(default_factory=list)
    """Listed by a dry run only."""
    unsupported: list[str] = Field(default_factory=list)
    """Stored, though empty or of no format that pcdata reads."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """Files that were not stored, and why."""
    warnings: list[str] = Field(default_factory=list)


def ingest(
    name: str | Path,
    paths: str | Path | Iterable[str | Path],
    *,
    rig: str | None = None,
    device: str | None = None,
    operator: str | None = None,
    lighting: str | None = None,
    presentation: str | None = None,
    instrument: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    selfies: bool = False,
    with_forgotten: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Ingested:
    """Copy photos, scans and videos into a dataset as one batch. The files given never change.

    Args:
        name: The dataset's folder.
        paths: Files, folders and zip archives.
        rig: The set-up used, as the recipe's `rigs` names it.
        device: Which phone or scanner.
        operator: Who took the photos.
        lighting: The light, such as "window".
        presentation: What was in front of the camera: "direct" (the print itself, by default), or
            a recapture of it: "screen", "colour-copy", "grey-copy" or "reprint".
        instrument: Which screen, copier or printer made a recapture.
        since, until: Take only files from this period, by the camera's clock. Both ends count.
        selfies: These are live photos, in a folder for each subject.
        with_forgotten: Also take files that `forget` once deleted.
        dry_run: Only find out what would happen.
        progress: Hears of each file.

    Example:
        >>> pcdata.ingest("lab", "DCIM", device="phone-2", since="2026-03-01").new
    """
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        request = Request.of(
            store, paths, since=since, until=until, selfies=selfies, with_forgotten=with_forgotten,
            rig=rig, device=device, operator=operator, lighting=lighting,
            presentation=presentation, instrument=instrument,
        )  # fmt: skip
        listing, tally = with_members(list_files(request.paths)), Tally()
        if dry_run:
            _Intake(store, request, listing.files, tally, None).run(listing, progress)
        else:
            for unfinished in store.sources.folder.glob(f"*/.*{PARTIAL_SUFFIX}"):
                unfinished.unlink()
            take_in(store, request, listing, tally, progress=progress)
        if tally.left_out and tally.counts.total() == tally.counts["junk"]:
            (label, why), *others = tally.left_out.items()
            more = f" ({len(others):,} more failed)" if others else ""
            raise PcdataError(f"Nothing was stored{more}. {label}: {why}.")
        if not tally.counts.total():
            places = ", ".join(map(str, request.paths))
            raise PcdataError(f"There are no files in {places}. Check it.")
        return tally.report(store, request, dry_run=dry_run)


@dataclass(frozen=True)
class Request:
    """What an ingest was asked for."""

    paths: tuple[Path, ...]
    settings: BatchSettings
    period: Period
    selfies: bool = False
    with_forgotten: bool = False

    @classmethod
    def of(
        cls,
        store: Store,
        paths: str | Path | Iterable[str | Path],
        *,
        since: str | date | None = None,
        until: str | date | None = None,
        selfies: bool = False,
        with_forgotten: bool = False,
        **settings: str | None,
    ) -> "Request":
        if selfies and settings.get("presentation"):
            raise PcdataError("Selfies are live photos. Leave out --presentation or --selfies.")
        given = tuple(map(Path, [paths] if isinstance(paths, str | Path) else paths))
        return cls(
            given, batch_settings(store, settings), Period.of(since, until), selfies, with_forgotten
        )

    def warnings(self, store: Store) -> list[str]:
        return [] if self.selfies else rig_warnings(store, self.settings)

    @property
    def key(self) -> str:
        places = [ascii(str(path.resolve())) for path in self.paths]
        # What is not given leaves no trace, so an ingest resumes across versions of pcdata.
        settings = str(self.settings).removesuffix(" presentation=None instrument=None")
        return digest(places, settings, self.period, self.selfies)


@dataclass
class Tally:
    """What became of the files so far."""

    batch: int | None = None
    counts: Counter[str] = field(default_factory=Counter)
    new: dict[str, FoundFile] = field(default_factory=dict)
    known_batches: set[int] = field(default_factory=set)
    unsupported: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    def report(self, store: Store, request: Request, *, dry_run: bool = False) -> Ingested:
        batches, warnings = store.journal.ledger().batches, request.warnings(store)
        for number in sorted(self.known_batches):
            if request.settings not in (BatchSettings(), batches[number].settings):
                warnings.append(
                    f"Files that are in batch {number} already keep its settings. To change "
                    f"them, use `pcdata batches {store.argument} --amend {number}`."
                )
        return Ingested(
            **self.counts,
            dry_run=dry_run,
            batch=self.batch,
            new_bytes=sum(found.size_bytes for found in self.new.values()),
            new_files=[found.label for found in self.new.values()] if dry_run else [],
            unsupported=self.unsupported,
            left_out=self.left_out,
            warnings=warnings,
        )


def take_in(
    store: Store,
    request: Request,
    listing: Listing,
    tally: Tally,
    *,
    beside: Sequence[FoundFile] = (),
    close: bool = True,
    progress: Progress = silent,
) -> None:
    """Store the listed files. `beside` are other files of their folders, which are not taken."""
    files = [*listing.files, *beside]
    with open_batch(
        store, request.key, request.settings, with_forgotten=request.with_forgotten, close=close
    ) as batch:
        free = shutil.disk_usage(store.root).free
        if _bytes_needed(listing.files) > free:
            plan = Tally()  # what is stored already, or is not wanted, needs no room
            _Intake(store, request, files, plan, None).run(listing, progress)
            needed = _bytes_needed(f for key, f in plan.new.items() if key not in store.sources)
            if needed > free:
                raise PcdataError(
                    f"The new files need {needed / 1e6:,.1f} MB, and the disk of {store.root} has "
                    f"{free / 1e6:,.1f} MB free. Free some space and run the command again."
                )
        _Intake(store, request, files, tally, batch).run(listing, progress)
    tally.batch = batch.number or tally.batch


@dataclass
class _Intake:
    """One pass over the files. With no batch, it only finds out what would happen."""

    store: Store
    request: Request
    files: list[FoundFile]
    tally: Tally
    batch: BatchWriter | None

    def __post_init__(self) -> None:
        self._ledger = self.store.journal.ledger()
        self._stills = {_shot(f) for f in self.files if f.within.suffix.lower() in _STILL_SUFFIXES}
        self._owners = SelfieOwners(self.store, self.files) if self.request.selfies else None

    def run(self, listing: Listing, progress: Progress) -> None:
        self.tally.counts["junk"] += listing.junk
        self.tally.left_out |= listing.left_out
        task = "Copying files" if self.batch else "Checking files"
        with closing(Unpacker(Derived.SCRATCH.within(self.store.root))) as unpacker:
            for found in track(listing.files, task, len(listing.files), progress):
                try:
                    claim = self._claim(found)
                    with unpacker.on_disk(found) as path:
                        self.tally.counts[self._take(found, path, claim)] += 1
                except NotTaken as error:
                    self.tally.left_out[found.label] = str(error)
                except OSError as error:
                    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
                    if is_full or error.filename != str(found.path):
                        raise
                    self.tally.left_out[found.label] = f"it cannot be read ({error.strerror})"

    def _claim(self, found: FoundFile) -> dict[str, Any]:
        if found.size_bytes > MAX_FILE_BYTES:
            raise NotTaken(f"it is larger than {MAX_FILE_BYTES // 10**9} GB; split it")
        if self._owners is None:
            return {"role": "capture"}
        return {"role": "selfie", "subject_id": self._owners.subject_id(found)}

    def _take(self, found: FoundFile, path: Path, claim: dict[str, Any]) -> str:
        """Store the file if it is wanted, and name the count that it goes to."""
        period = self.request.period
        if self._is_live_clip(found, path):
            return "live_clips"
        if period != Period() and (read_camera(path).taken_at or found.modified_at) not in period:
            return "out_of_range"
        if self.batch:
            sha256, outcome = self.batch.add_file(path, found.within.name, **claim)
        elif (sha256 := sha256_of(path)) in self.tally.new:
            outcome = "known"
        else:
            outcome = outcome_for(sha256, self._ledger, with_forgotten=self.request.with_forgotten)
        if outcome == "new":
            self.tally.new[sha256] = found
            if not is_supported(path):
                self.tally.unsupported.append(found.label)
        elif outcome == "known":
            self._check_known(sha256, claim)
        return outcome

    def _is_live_clip(self, found: FoundFile, path: Path) -> bool:
        """A phone saves a Live Photo or a motion photo as a still and a short clip."""
        suffix = found.within.suffix.lower()
        if suffix in _STILL_SUFFIXES or _shot(found) not in self._stills:
            return False
        by_a_phone = suffix in (".mov", ".mp") or bool(_SHOT_NAME.match(found.within.name))
        return is_live_photo_clip(path, named_so=by_a_phone)

    def _check_known(self, sha256: str, claim: dict[str, Any]) -> None:
        if batch := self._ledger.sources.get(sha256):
            self.tally.known_batches.add(batch)
        if sha256 in self.store.sources:
            source = self.store.sources[sha256]
            if source.role != claim["role"]:
                undo = f"`pcdata batches {self.store.argument} --undo {batch or 'BATCH'}`"
                raise NotTaken(f"it is in the dataset as a {source.role}; run {undo} first")
            if source.subject_id != claim.get("subject_id", source.subject_id):
                raise NotTaken("the same file is another subject's selfie; check which is right")


def _bytes_needed(files: Iterable[FoundFile]) -> int:
    return sum(found.size_bytes + _OVERHEAD_BYTES for found in files)


def _shot(found: FoundFile) -> tuple[PurePath, str]:
    """What the files of one exposure share: their folder, and the start of their names."""
    shot = _SHOT_NAME.match(found.within.name)
    name = shot[1] or shot[2] if shot else found.within.stem.lower().removesuffix(".mp")
    return PurePath(found.label).parent, name
