"""`ingest`: copy photos, scans and videos into a dataset's store."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

from pcdata.lab.ingestion.archives import with_members
from pcdata.lab.ingestion.intake import Intake, take_in
from pcdata.lab.ingestion.request import Ingested, Request, Tally
from pcdata.lab.ingestion.walking import list_files
from pcdata.lab.opening import open_dataset
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.store.files import PARTIAL_SUFFIX
from pcdata.store.store import Store


def ingest(
    name: str | Path,
    paths: str | Path | Iterable[str | Path],
    *,
    rig: str | None = None,
    device: str | None = None,
    operator: str | None = None,
    lighting: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    selfies: bool = False,
    with_forgotten: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Ingested:
    """Store files, folders and zip archives as one batch. The files given are never changed."""
    with open_dataset(name, "stored", exclusive=True, progress=progress) as store:
        request = Request.of(
            store, paths, since=since, until=until, selfies=selfies, with_forgotten=with_forgotten,
            rig=rig, device=device, operator=operator, lighting=lighting,
        )  # fmt: skip
        listing = with_members(list_files(request.paths))
        tally = Tally()
        if dry_run:
            Intake(store, request, listing.files, tally).rehearse(listing, progress)
        else:
            _delete_unfinished_copies(store)
            take_in(store, request, listing, tally, progress=progress)
        if tally.left_out and not tally.counts.total() - tally.counts["junk"]:
            label, why = next(iter(tally.left_out.items()))
            others = (
                f" ({len(tally.left_out) - 1:,} more failed)" if len(tally.left_out) > 1 else ""
            )
            raise PcdataError(f"Nothing was stored{others}. {label}: {why}.")
        if not tally.counts.total():
            raise PcdataError(
                f"There are no files in {', '.join(map(str, request.paths))}. Check it."
            )
        return tally.report(store, request, dry_run=dry_run)


def _delete_unfinished_copies(store: Store) -> None:
    for path in store.sources.folder.glob(f"*/.*{PARTIAL_SUFFIX}"):
        path.unlink()
