"""Going through the files found: which are wanted, whether there is room, and storing them."""

import errno
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pcdata.imaging.formats import format_of
from pcdata.imaging.metadata import read_camera
from pcdata.lab.ingestion.archives import Unpacker
from pcdata.lab.ingestion.request import Request, Tally
from pcdata.lab.ingestion.selection import LivePhotos
from pcdata.lab.ingestion.selfies import NotASubject, SelfieOwners
from pcdata.lab.ingestion.sources import (
    Added,
    BatchWriter,
    ChangedWhileRead,
    open_batch,
    outcome_for,
)
from pcdata.lab.ingestion.walking import Found, Listing
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import sha256_of
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store

MAX_FILE_BYTES = 50 * 10**9
_OVERHEAD_BYTES = 12_288  # a record, and both files' last blocks


def take_in(
    store: Store,
    request: Request,
    listing: Listing,
    tally: Tally,
    *,
    beside: Sequence[Found] = (),
    close: bool = True,
    progress: Progress = silent,
) -> None:
    """Store the listed files. `beside` are other files of their folders, which are not taken."""
    files = [*listing.files, *beside]
    with open_batch(
        store, request.key, request.settings, with_forgotten=request.with_forgotten, close=close
    ) as batch:
        if _bytes_needed(listing.files) > shutil.disk_usage(store.root).free:
            plan = Tally()  # what is stored already, or is not wanted, needs no room
            Intake(store, request, files, plan).rehearse(listing, progress)
            _check_room(store, [f for sha256, f in plan.new.items() if sha256 not in store.sources])
        Intake(store, request, files, tally).store(listing, batch, progress)
    tally.batch = batch.number or tally.batch


class Intake:
    """One pass over the files, which stores them or only finds out what would happen."""

    def __init__(self, store: Store, request: Request, files: list[Found], tally: Tally) -> None:
        self._store, self._request, self._tally = store, request, tally
        self._ledger = store.journal.ledger()
        self._live = LivePhotos(files)
        self._owners = SelfieOwners(store, files) if request.selfies else None

    def rehearse(self, listing: Listing, progress: Progress) -> None:
        self._pass(listing, None, "Checking files", progress)

    def store(self, listing: Listing, batch: BatchWriter, progress: Progress) -> None:
        self._pass(listing, batch, "Copying files", progress)

    def _pass(
        self, listing: Listing, batch: BatchWriter | None, task: str, progress: Progress
    ) -> None:
        self._tally.counts["junk"] += listing.junk
        self._tally.left_out |= listing.left_out
        with closing(Unpacker(Derived.SCRATCH.within(self._store.root))) as unpacker:
            for found in track(listing.files, task, len(listing.files), progress):
                with self._going_on_without(found):
                    claim = self._claim(found)
                    with unpacker.on_disk(found) as path:
                        self._tally.counts[self._take(found, path, claim, batch)] += 1

    @contextmanager
    def _going_on_without(self, found: Found) -> Iterator[None]:
        try:
            yield
        except (NotASubject, UnreadableFile, ChangedWhileRead) as error:
            self._tally.left_out[found.label] = str(error)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT) or error.filename != str(found.path):
                raise
            self._tally.left_out[found.label] = f"it cannot be read ({error.strerror})"

    def _claim(self, found: Found) -> dict[str, Any]:
        if found.size_bytes > MAX_FILE_BYTES:
            raise UnreadableFile(f"it is larger than {MAX_FILE_BYTES // 10**9} GB; split it")
        if self._owners is None:
            return {"role": "capture"}
        return {"role": "selfie", "subject_id": self._owners.subject_id(found)}

    def _take(
        self, found: Found, path: Path, claim: dict[str, Any], batch: BatchWriter | None
    ) -> str:
        """The count that the file goes to."""
        period = self._request.period
        if self._live.is_clip(found, path):
            return "live_clips"
        if not period.is_open and (read_camera(path).taken_at or found.modified_at) not in period:
            return "out_of_range"
        added = batch.add_file(path, found.within.name, **claim) if batch else self._foresee(path)
        if added.outcome == "new":
            self._tally.new[added.sha256] = found
            if format_of(path) is None:
                self._tally.unsupported.append(found.label)
        elif added.outcome == "known":
            self._check_known(added.sha256, claim)
        return added.outcome

    def _foresee(self, path: Path) -> Added:
        sha256 = sha256_of(path)
        outcome = outcome_for(sha256, self._ledger, with_forgotten=self._request.with_forgotten)
        return Added(sha256, "known" if sha256 in self._tally.new else outcome)

    def _check_known(self, sha256: str, claim: dict[str, Any]) -> None:
        if sha256 in self._ledger.sources:
            self._tally.known_batches.add(self._ledger.sources[sha256])
        if sha256 in self._store.sources:
            source = self._store.sources[sha256]
            if source.role != claim["role"]:
                raise UnreadableFile(f"it is in the dataset as a {source.role}; undo that batch")
            if source.subject_id != claim.get("subject_id", source.subject_id):
                raise NotASubject("the same file is another subject's selfie; check which is right")


def _bytes_needed(files: Iterable[Found]) -> int:
    return sum(found.size_bytes + _OVERHEAD_BYTES for found in files)


def _check_room(store: Store, files: list[Found]) -> None:
    needed, free = _bytes_needed(files), shutil.disk_usage(store.root).free
    if needed > free:
        raise PcdataError(
            f"The new files need {needed / 1e6:,.1f} MB, and the disk of {store.root} has "
            f"{free / 1e6:,.1f} MB free. Free some space and run the command again."
        )
