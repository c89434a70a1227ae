"""How far curation has come, and who has been captured with what."""

from collections import Counter

from pcdata.model.base import Frozen
from pcdata.store.store import Store


class Overview(Frozen):
    accepted: int
    review: int
    rejected: int
    decided: int
    subjects: list[str]
    by_device: dict[str, list[int]]
    """For each of the subjects: accepted captures that are not near duplicates."""
    is_simulated: bool
    """Simulated captures count only where there are no others."""


def overview(store: Store) -> Overview:
    index, decisions = store.index, store.journal.ledger().decisions
    decided = [key for key, decision in decisions.items() if decision.after.is_verdict]
    by_status = index.count_by("status")
    counting = index.groups(status="accepted", near_duplicate_of=None, role=["capture", "portrait"])
    real = [group for group in counting if group.origin != "simulated"]
    counts: Counter[tuple[str | None, str]] = Counter()
    for group in real or counting:
        counts[group.subject, group.device or group.rig or "unknown"] += group.samples
    subjects = sorted(subject.name for subject in store.subjects.all().values())
    return Overview(
        **{state: by_status[state] for state in ("accepted", "review", "rejected")},
        decided=index.count(sample_id=decided),
        subjects=subjects,
        by_device={
            device: [counts[subject, device] for subject in subjects]
            for device in sorted({device for _, device in counts})
        },
        is_simulated=bool(counts) and not real,
    )
