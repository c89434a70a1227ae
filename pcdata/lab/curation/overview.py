"""How far capturing and curation have come, and who has been captured with what."""

from collections import Counter

from pcdata.lab.pipeline.coverage import Counts, Coverage, count_samples, coverage
from pcdata.model.base import Frozen
from pcdata.store.store import Store


class Overview(Frozen):
    counts: Counts
    plan: Coverage
    """Both as `status` gives them."""
    decided: int
    attacks: int
    """Accepted forgeries and recaptures, which are nobody's coverage."""
    subjects: list[str]
    by_device: dict[str, list[int]]
    """For each of the subjects: accepted, genuine captures that are not near duplicates."""
    wanted: list[int]
    """For each of the subjects: how many of those the recipe asks for."""
    is_simulated: bool
    """Simulated captures count only where there are no others."""


def overview(store: Store) -> Overview:
    """Count a dataset's samples as `status` does, and each subject's captures by device."""
    index, decisions = store.index, store.journal.ledger().decisions
    decided = [key for key, decision in decisions.items() if decision.after.is_verdict]
    accepted = index.groups(status="accepted", role=["capture", "portrait"])
    genuine = [
        group for group in accepted if (group.kind, group.presentation) == ("genuine", "direct")
    ]
    counting = [group for group in genuine if not group.is_duplicate]
    real = [group for group in counting if group.origin != "simulated"]
    counts: Counter[tuple[str | None, str]] = Counter()
    for group in real or counting:
        counts[group.subject, group.device or group.rig or "unknown"] += group.samples
    plan, _ = coverage(store)
    cards = [card for card in store.cards.all().values() if card.number in plan.by_card]
    owned = Counter(card.subject_id for card in cards if card.kind == "genuine")
    subjects = sorted(store.subjects.all().values(), key=lambda subject: subject.name)
    return Overview(
        counts=count_samples(store),
        plan=plan,
        decided=index.count(sample_id=decided),
        attacks=sum(g.samples for g in accepted) - sum(g.samples for g in genuine),
        subjects=[subject.name for subject in subjects],
        by_device={
            device: [counts[subject.name, device] for subject in subjects]
            for device in sorted({device for _, device in counts})
        },
        wanted=[owned[s.subject_id] * plan.wanted // max(1, len(cards)) for s in subjects],
        is_simulated=bool(counts) and not real,
    )
