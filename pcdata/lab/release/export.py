"""`export`: write a release that is safe to share."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from pcdata.lab.issuing.pictures import picture_rows
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.lab.pipeline.run import discard_damaged_crops
from pcdata.lab.release.datasheet import write_datasheet
from pcdata.lab.release.draft import Draft, Format
from pcdata.lab.release.folder import check_destination, new_folder
from pcdata.lab.release.formats.registry import DEFAULT_FORMAT, find_format
from pcdata.lab.release.pair_lists import write_originals, write_pair_lists
from pcdata.lab.release.pictures import with_covers
from pcdata.lab.release.record import record_release
from pcdata.lab.release.selection import Item, Selection, select
from pcdata.lab.release.versions import Changes, record_version, version_of
from pcdata.lab.training_pairs import find_printed
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Release
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store
from pcdata.store.subject_table import Permissions, permissions, require_settled

SELFIES = "selfies, which were not asked for"


class Exported(Frozen):
    folder: Path
    format: str
    version: str
    changes: Changes | None
    """Since the version before, if there was one."""
    samples: int
    subjects: int
    parts: dict[str, int]
    """Samples by part. Simulated, forged and recaptured ones are parts of their own."""
    originals: int
    """How many are included, and not just listed."""
    in_review: int
    left_out: dict[str, int]
    """Accepted samples that are not in the release, by why not."""
    withheld: list[str]
    """Labels that have pseudonyms and attributes that are left out, until `reveal` names them."""
    permissions: Permissions
    licence: str | None
    unstated: list[str]
    """The keys of the recipe's `release` that Croissant requires, and that have no value."""
    checksum: str
    """The SHA-256 of the release's `SHA256SUMS`."""
    recorded: bool
    """False if the dataset is read-only. The record then waits in the user's own folder."""


def objection(name: str | Path) -> str | None:
    """What the faces' terms say against a release, if anything."""
    with open_dataset(name, "stored", reading=True) as store:
        source = store.recipe.source
    faces = source.name or "these faces"
    barred = f"The recipe allows no redistribution of {faces}, and a release shows the faces."
    return barred if source.redistribution is False else None


def export(
    name: str | Path,
    out: str | Path,
    *,
    format: str = DEFAULT_FORMAT,
    with_originals: bool = False,
    with_selfies: bool = False,
    reveal: Collection[str] = (),
    despite_terms: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Exported:
    """Bring the build up to date, and write its accepted samples to the new folder `out`.

    Args:
        name: The dataset's folder.
        out: A new or empty folder, which appears whole or not at all.
        format: `imagefolder`, `authors`, `fiftyone`, `coco` or `docface`.
        with_originals: Include the pictures that were printed, and do not just list them.
        with_selfies: Include selfies, cropped to the head.
        reveal: Labels and attributes to publish as they were typed.
        despite_terms: Write it although the recipe bars redistribution.
        jobs: Worker processes.
        progress: Hears of the work.

    Example:
        >>> pcdata.export("demo", "demo-v1", reveal=["lighting"]).parts
    """
    chosen, out = find_format(format), Path(out).resolve()
    with open_dataset(name, "stored", exclusive=True, reading=True, progress=progress) as store:
        check_destination(store, out)
        require_settled(store)
        picture_rows(store)  # raises if it cannot be told whose faces the lab's pictures hold
        if not despite_terms and (terms := objection(store.root)):
            raise PcdataError(f"{terms} To write one for your own use, pass despite_terms=True.")
        discard_damaged_crops(store, progress)
        refresh(store, jobs=jobs, progress=progress)
        selection = select(store, [reveal] if isinstance(reveal, str) else reveal)
        items, left_out = _narrow(store, selection, chosen, with_selfies)
        settings, version = AnalysisSettings.of(store), version_of(store, selection.items)
        items = with_covers(store, items, jobs, progress)
        samples = store.index.samples(sample_id=[item.row["sample_id"] for item in items])
        is_wanted = with_originals and chosen.has_printed
        printed = find_printed(store, samples, jobs, progress) if is_wanted else {}
        with new_folder(store, out) as folder:
            draft = Draft(store, settings, folder, items, version, with_originals, printed)
            chosen.write(draft)
            write_originals(draft, chosen)
            write_pair_lists(draft)
            write_datasheet(draft, chosen, selection, left_out)
            checksum = folder.finish(jobs, progress)
            record_version(store, version)
            _record(store, out, items, checksum)
        release = store.recipe.release
        required = {"creator": release.creator, "url": release.url or store.recipe.source.url}
        return Exported(
            folder=out,
            format=format.lower(),
            version=version.version,
            changes=version.changes,
            samples=len(items),
            subjects=len({item.row["subject"] for item in items}),
            parts=Counter(item.part for item in items),
            originals=len(draft.originals) * with_originals,
            in_review=sum(n for key, n in selection.not_accepted.items() if key[0] == "review"),
            left_out=left_out,
            withheld=selection.withheld,
            permissions=permissions(store),
            licence=store.recipe.source.licence,
            unstated=[key for key, value in required.items() if not value],
            checksum=checksum,
            recorded=not store.is_stand_in,
        )


def _narrow(
    store: Store, selection: Selection, format: Format, with_selfies: bool
) -> tuple[list[Item], dict[str, int]]:
    """The samples to write, and how many are left out for each reason."""
    with_selfies |= format.has_selfies
    asked = [item for item in selection.items if with_selfies or item.part != "selfies"]
    items = format.takes(asked)
    counts = {
        "without consent to publish": selection.without_consent,
        SELFIES: len(selection.items) - len(asked),
        f"not among the {format.needs} that this format holds": len(asked) - len(items),
    }
    left_out = {why: count for why, count in counts.items() if count}
    if not items:
        causes = "".join(f"; {count:,} are {why}" for why, count in left_out.items())
        fix = f"See `pcdata status {store.argument}`"
        raise PcdataError(f"There are no {format.needs} to release{causes}. {fix}.")
    return items, left_out


def _record(store: Store, out: Path, items: list[Item], checksum: str) -> None:
    """Before the folder appears, so that no release exists which `withdraw` cannot name."""
    people = {person for item in items for person in item.people}
    folder = store.as_recorded(out)
    record_release(store, Release(folder=folder, checksum=checksum, subject_ids=sorted(people)))
