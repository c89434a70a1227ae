"""Which cards a dataset lacks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pcdata.lab.issuing.originals import preferred
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.records import CardRecord, OriginalRecord, PictureRecord, RunRecord
from pcdata.model.terms import Kind
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts


@dataclass(frozen=True)
class Wanted:
    original: OriginalRecord
    kind: Kind = "genuine"
    donor: OriginalRecord | None = None  # the other face of a forgery
    replaces: str | None = None
    picture: PictureRecord | None = None  # the lab's own, printed in place of the original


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
        self.pictures = {
            key: picture
            for key, picture in store.pictures.all().items()
            if picture.consent
            and not picture.people & withdrawn
            and all(facts[person].consent for person in picture.people)
        }
        self.chosen = self._chosen()

    def missing(self) -> list[Wanted]:
        """List the cards that the recipe asks for and that are not yet issued."""
        firsts = [card for card in self.cards if not card.replaces]
        have = Counter(
            c.picture_id or c.original_id for c in firsts if c.picture_id or c.kind == "genuine"
        )
        wanted = {}
        if self.recipe.originals or self.recipe.cards.imported:  # or else printed elsewhere
            wanted = {original.original_id: Wanted(original) for original in self.chosen}
        forgeries = self._forgeries(firsts) if wanted else []
        claimed = {original.subject_id: original for original in reversed(self.chosen)}
        for key, picture in sorted(self.pictures.items(), key=self._by_name):
            if original := claimed.get(picture.subject_id):
                wanted[key] = Wanted(original, picture.kind, picture=picture)
        copies = self.recipe.cards.copies
        return [card for key, card in wanted.items() for _ in range(copies - have[key])] + forgeries

    def _by_name(self, item: tuple[str, PictureRecord]) -> tuple[str, str]:
        return item[1].name, self.subjects[item[1].subject_id].name

    def reprints(self, asked: Sequence[str | int], run: RunRecord) -> list[Wanted]:
        """List new cards like those with these numbers or ids, or like `all`."""
        by_name = defaultdict(list)
        for card in self.cards:
            by_name[card.card_id], by_name[str(card.number)] = (
                [card],
                [*by_name[str(card.number)], card],
            )
        cards: list[CardRecord] = []
        for name in (str(name).strip().upper() for name in asked):
            if name == "ALL":
                alike = {(c.original_id, c.picture_id, c.kind, c.pictured): c for c in self.cards}
                cards += (c for c in alike.values() if c.picture_id in (None, *self.pictures))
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
        replaces = (card.replaces or card.card_id) if same_print else None
        original, others = self.originals[card.original_id], card.people - {card.subject_id}
        if card.picture_id in self.pictures:
            return Wanted(original, card.kind, None, replaces, self.pictures[card.picture_id])
        donor = self.originals.get(card.donor_id or "") or next(
            (o for o in self.chosen if o.subject_id in others), None
        )
        if card.picture_id or (others and not donor):
            raise PcdataError(f"Card {card.number} shows a subject without consent. Leave it out.")
        return Wanted(original, card.kind, donor, replaces)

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

    def _forgeries(self, issued: list[CardRecord]) -> list[Wanted]:
        """Both faces come from one split, so that a forgery leaks nobody across it."""
        if not any(self.recipe.attacks.values()):
            return []
        split = {key: subject.split(self.recipe.split) for key, subject in self.subjects.items()}
        peers = Counter(split[subject] for subject in {o.subject_id for o in self.chosen})
        have, wanted = Counter(card.kind for card in issued if not card.picture_id), []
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

    from pcdata.biometrics.landmarks import frontality, roll

    points = np.array(original.landmarks) @ (1, 1j)
    points /= 1j ** round(roll(np.array(original.landmarks)) / (np.pi / 2))  # if it lies sideways
    return frontality(np.c_[points.real, points.imag])
