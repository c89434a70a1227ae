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
    by_status = index.count_by(["status"])
    counting = {"status": "accepted", "near_duplicate_of": None, "role": ["capture", "portrait"]}
    columns = ["subject", "coalesce(device, rig, 'unknown')"]
    real = index.count_by(columns, origin=["real", "imported"], **counting)
    counts = Counter(real or index.count_by(columns, **counting))
    subjects = sorted(subject.name for subject in store.subjects.all().values())
    return Overview(
        **{state: by_status.get((state,), 0) for state in ("accepted", "review", "rejected")},
        decided=sum(index.count_by(["status"], sample_id=decided).values()),
        subjects=subjects,
        by_device={
            device: [counts[subject, device] for subject in subjects]
            for device in sorted({device for _, device in counts})
        },
        is_simulated=bool(counts) and not real,
    )
