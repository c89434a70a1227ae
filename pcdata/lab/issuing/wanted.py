"""Which cards a dataset lacks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pcdata.lab.issuing.originals import preferred
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.records import CardRecord, OriginalRecord, RunRecord
from pcdata.model.terms import Kind
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts


@dataclass(frozen=True)
class Wanted:
    original: OriginalRecord
    kind: Kind = "genuine"
    donor: OriginalRecord | None = None  # the other face of a forgery
    replaces: str | None = None


class Wants:
    def __init__(self, store: Store) -> None:
        self.store, self.recipe = store, store.recipe
        self.cards = sorted(store.cards.all().values(), key=lambda card: card.number)
        self.subjects, facts = store.subjects.all(), subject_facts(store)
        withdrawn = store.journal.ledger().withdrawn_subjects
        self.originals = {
            key: original
            for key, original in store.originals.all().items()
            if facts[original.subject_id].consent and original.subject_id not in withdrawn
        }
        self.chosen = self._chosen()

    def missing(self) -> list[Wanted]:
        if not (self.recipe.originals or self.recipe.cards.imported):  # printed elsewhere
            return []
        have = Counter(c.original_id for c in self.cards if c.kind == "genuine" and not c.replaces)
        genuine = [
            Wanted(original)
            for original in self.chosen
            for _ in range(self.recipe.cards.copies - have[original.original_id])
        ]
        return genuine + self._forgeries()

    def reprints(self, asked: Sequence[str | int], run: RunRecord) -> list[Wanted]:
        """For card numbers or ids, or `all`."""
        by_name = defaultdict(list)
        for card in self.cards:
            by_name[card.card_id], by_name[str(card.number)] = (
                [card],
                [*by_name[str(card.number)], card],
            )
        cards: list[CardRecord] = []
        for name in (str(name).strip().upper() for name in asked):
            if name == "ALL":
                cards += {(c.original_id, c.kind, c.pictured): c for c in self.cards}.values()
            elif len(found := by_name.get(name) or by_name[name.lstrip("0")]) == 1:
                cards += found
            elif found:
                ids = " or ".join(card.card_id for card in found)
                raise PcdataError(f"Several cards have the number {name}. Give an id: {ids}.")
            else:
                raise PcdataError(f"There is no card {name}. Give the number printed on the card.")
        return [self._reprint(card, run) for card in cards if card.original_id in self.originals]

    def _reprint(self, card: CardRecord, run: RunRecord) -> Wanted:
        same_print = (card.printer, card.stock) == (run.printer, run.stock)
        donor = self.originals.get(card.donor_id or "") or next(
            (o for o in self.chosen if o.subject_id in card.people - {card.subject_id}), None
        )
        if len(card.people) > 1 and not donor:
            raise PcdataError(f"Card {card.number} shows a subject without consent. Leave it out.")
        replaces = (card.replaces or card.card_id) if same_print else None
        return Wanted(self.originals[card.original_id], card.kind, donor, replaces)

    def _chosen(self) -> list[OriginalRecord]:
        """A subject who has a card keeps its picture, whatever is added later."""
        printed, by_subject = {card.original_id for card in self.cards}, defaultdict(list)
        for original in sorted(self.originals.values(), key=lambda original: original.name):
            by_subject[self.subjects[original.subject_id].name].append(original)
        chosen = []
        for _, originals in sorted(by_subject.items()):
            liked = preferred([original.name for original in originals], self.recipe.prefer)
            candidates = [original for original in originals if original.name in liked]
            if self.recipe.choose == "most-frontal":
                candidates = [o for o in candidates if o.original_id in printed] or candidates
                candidates = [max(candidates, key=_frontality)] if candidates[1:] else candidates
            chosen += candidates
        return chosen

    def _forgeries(self) -> list[Wanted]:
        """Both faces come from one split, so that a forgery leaks nobody across it."""
        if not any(self.recipe.attacks.values()):
            return []
        split = {key: subject.split(self.recipe.split) for key, subject in self.subjects.items()}
        peers = Counter(split[subject] for subject in {o.subject_id for o in self.chosen})
        have, wanted = Counter(card.kind for card in self.cards if not card.replaces), []
        for kind, count in self.recipe.attacks.items():
            order = sorted(self.chosen, key=lambda o: digest(kind, o.original_id))
            order = [
                o for o in order if kind == "foreign-signature" or peers[split[o.subject_id]] > 1
            ]
            if count > have[kind] and not order:
                raise PcdataError(
                    f"A {kind} forgery needs two subjects in one split. Add subjects."
                )
            for index in range(have[kind], count):
                laps, place = divmod(index, len(order))
                victim = order[place]
                others = [
                    o
                    for o in order[place:] + order[:place]
                    if o.subject_id != victim.subject_id
                    and split[o.subject_id] == split[victim.subject_id]
                ]
                donor = None if kind == "foreign-signature" else others[laps % len(others)]
                wanted.append(Wanted(victim, kind, donor))
        return wanted


def _frontality(original: OriginalRecord) -> float:
    import numpy as np

    from pcdata.biometrics.landmarks import frontality

    return frontality(np.array(original.landmarks))
