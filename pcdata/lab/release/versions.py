"""A release's version, which counts up by what has changed since the last one.

As Croissant recommends, the major number rises when a sample is removed or changed, and the minor
number when samples are only added. Other formats and options of the same samples share a version.
"""

import datetime
import re
from collections import Counter
from collections.abc import Collection

from pydantic import Field

from pcdata.lab.release.selection import Item
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.store.shelf import Shelf
from pcdata.store.store import Store

_FIRST = "1.0.0"
_COMPARED = (
    "subject", "pictured", "split", "kind", "presentation", "original_id", "card_id", "corners",
)  # fmt: skip


class Changes(Frozen):
    """Counts alone: a list would tell who has withdrawn."""

    since: str
    """The version before."""
    subjects_added: int
    subjects_removed: int
    samples: dict[str, int] | None = None
    """How many were added, removed and changed. Null if the last release had no version."""


class ReleaseVersion(Frozen):
    """A record in `store/releases/`. Subjects and samples are known in it only by hashes."""

    version: str
    date: datetime.date
    """The day on which it was first exported."""
    changes: Changes | None = None
    subjects: list[str]
    samples: dict[str, str] = Field(default_factory=dict)
    """The hash of each sample's labels, by the hash of its id."""


def version_of(store: Store, items: Collection[Item]) -> ReleaseVersion:
    """Find the version of a release of these samples: the last one, if nothing has changed."""
    last, asked = _last(store), store.recipe.release.version
    samples = {
        digest(item.row["sample_id"]): digest(item.part, *map(item.row.get, _COMPARED), length=8)
        for item in items
    }
    if last and last.samples == samples and asked in (None, last.version):
        return last
    if last and last.samples and asked == last.version:
        raise PcdataError(
            f"Version {asked} was released with other samples. Raise 'version' under 'release' "
            "in the recipe, or remove it to have pcdata count."
        )
    subjects = {digest(person) for item in items for person in item.people}
    changes = last and _changes(last, subjects, samples)
    return ReleaseVersion(
        version=asked or (_raised(changes) if changes else _FIRST),
        date=datetime.date.today(),
        changes=changes,
        subjects=sorted(subjects),
        samples=samples,
    )


def record_version(store: Store, version: ReleaseVersion) -> None:
    shelf = _shelf(store)
    if version != _last(store):
        shelf.put(f"{len(shelf.keys()) + 1:06d}-{digest(version.samples)}", version)


def _shelf(store: Store) -> Shelf[ReleaseVersion]:
    return Shelf(store.root / "store" / "releases", ReleaseVersion)


def _last(store: Store) -> ReleaseVersion | None:
    shelf = _shelf(store)
    if keys := shelf.keys():
        return shelf[keys[-1]]
    for release in store.journal.ledger().releases[-1:]:  # from before releases had versions
        subjects = sorted(map(digest, release.subject_ids))
        return ReleaseVersion(version=_FIRST, date=release.when[:10], subjects=subjects)
    return None


def _changes(last: ReleaseVersion, subjects: set[str], samples: dict[str, str]) -> Changes:
    counts = Counter(added=0, removed=len(last.samples.keys() - samples.keys()), changed=0)
    for key, labels in samples.items():
        if labels != last.samples.get(key):
            counts["changed" if key in last.samples else "added"] += 1
    return Changes(
        since=last.version,
        subjects_added=len(subjects - set(last.subjects)),
        subjects_removed=len(set(last.subjects) - subjects),
        samples=counts if last.samples else None,
    )


def _raised(changes: Changes) -> str:
    major, minor, *_ = (*map(int, re.findall(r"\d+", changes.since)), 0, 0)
    only_added = changes.samples and not (changes.samples["removed"] or changes.samples["changed"])
    return f"{major}.{minor + 1}.0" if only_added else f"{major + 1}.0.0"
