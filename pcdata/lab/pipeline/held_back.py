"""Whether the captures of some group of subjects are held back more often than the others'."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from pcdata.model.base import Frozen
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

# These say nothing of how well a face came through print and capture.
_LEFT_OUT = ("withdrawn", "no-consent", "digital-copy", "portrait-cut-off", "card-cut-off")
_MOST_VALUES = 8
_LEAST_GAP = 0.02
_FALSE_ALARMS = 0.05  # over all the groups together
_SHUFFLES = 4000


class HeldBack(Frozen):
    """Of the real, direct captures of the genuine cards of the subjects who have one value."""

    attribute: str
    value: str
    subjects: int
    captures: int
    held_back: int
    """Rejected, or waiting for review."""
    share: float
    fares_worse: bool
    """Whether its share exceeds the other subjects' by more than chance would explain."""


def held_back(store: Store, subject_ids: Collection[str] | None = None) -> list[HeldBack]:
    """Give the share held back for each value of each attribute, among these subjects or all.

    One person's captures fail together, so chance is judged by shuffling people, not captures.
    """
    cards, facts = store.cards.all(), subject_facts(store)
    if not any(fact.attributes for fact in facts.values()):
        return []
    taken, held = Counter[str](), Counter[str]()
    for group in store.index.groups(origin="real", role="capture", presentation="direct"):
        card = cards.get(group.card_id or "")
        counts = card and card.kind == "genuine" and group.reason not in _LEFT_OUT
        if card and counts and (subject_ids is None or card.subject_id in subject_ids):
            taken[card.subject_id] += group.samples
            held[card.subject_id] += group.samples * (group.status != "accepted")
    return compare_groups({key: (facts[key].attributes, taken[key], held[key]) for key in taken})


def compare_groups(subjects: Mapping[str, tuple[Mapping[str, str], int, int]]) -> list[HeldBack]:
    """Compare groups, given each subject's attributes, captures, and captures held back."""
    import numpy as np  # which `status` does without, unless there are attributes

    people = [subjects[key] for key in sorted(subjects)]
    if not (groups := _groups([attributes for attributes, _, _ in people])):
        return []
    taken, held = np.array([counts for _, *counts in people]).T
    excess = held - taken * held.sum() / taken.sum()
    # Column k holds the excess of k + 1 subjects who are drawn at random.
    by_chance = np.random.default_rng(0).permuted(np.tile(excess, (_SHUFFLES, 1)), axis=1).cumsum(1)
    found = []
    for (attribute, value), members in groups.items():
        own, own_held = int(taken[members].sum()), int(held[members].sum())
        others_share = (held.sum() - own_held) / max(taken.sum() - own, 1)
        chance = (by_chance[:, len(members) - 1] >= excess[members].sum() - 1e-6).mean()
        is_worse = own_held / own >= others_share + _LEAST_GAP
        found.append(
            HeldBack(
                attribute=attribute,
                value=value,
                subjects=len(members),
                captures=own,
                held_back=own_held,
                share=round(own_held / own, 4),
                fares_worse=bool(is_worse and chance < _FALSE_ALARMS / len(groups)),
            )
        )
    return found


def _groups(people: list[Mapping[str, str]]) -> dict[tuple[str, str], list[int]]:
    """The positions of each group's members. An attribute with many values gets fewer groups."""
    groups = defaultdict(list)
    for attribute in sorted({name for attributes in people for name in attributes}):
        values = {
            at: person[attribute] for at, person in enumerate(people) if person.get(attribute)
        }
        names = _group_names(Counter(values.values()))
        for at, value in values.items():
            groups[attribute, names[value]].append(at)
    return dict(sorted(groups.items()))


def _group_names(counts: Counter[str]) -> dict[str, str]:
    if len(counts) <= _MOST_VALUES:
        return {value: value for value in counts}
    try:
        ordered = sorted(counts.elements(), key=float)
    except ValueError:
        common = {value for value, count in counts.most_common(_MOST_VALUES - 1) if count > 1}
        return {value: value if value in common else "all others" for value in counts}
    third_of = {value: 3 * at // len(ordered) for at, value in enumerate(ordered)}
    thirds = [[value for value, third in third_of.items() if third == n] for n in range(3)]
    return {value: f"{third[0]} to {third[-1]}" for third in thirds for value in third}
