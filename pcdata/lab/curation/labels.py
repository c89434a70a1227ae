"""`relabel`, and the labels that a curator chooses from."""

from operator import attrgetter
from pathlib import Path

from pcdata.lab.curation.decisions import (
    Outcome,
    SampleIds,
    Target,
    accepted,
    apply,
    check_open_to_decision,
    find_samples,
    new_step,
    record,
)
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation
from pcdata.model.records import CardRecord, OriginalRecord
from pcdata.model.sample import Sample
from pcdata.store.store import Store, subject_key


class Label(Frozen):
    """A card or, for an imported portrait, an original."""

    label_id: str
    card_number: int | None
    subject: str
    title: str


class Labels(Frozen):
    likeliest: list[Label]
    others: list[Label]


def labels(name: str | Path, sample_id: str) -> Labels:
    """What a sample can be relabelled as, the likeliest first."""
    with open_dataset(name, "indexed", reading=True) as store:
        (sample,) = find_samples(store, sample_id)
        rest = labels_for(store, sample)
        likeliest = [rest.pop(key) for key in likeliest_labels(store, sample) if key in rest]
        return Labels(likeliest=likeliest, others=list(rest.values()))


def likeliest_labels(store: Store, sample: Sample) -> tuple[str, ...]:
    """List label ids, best first, by what the codes say and how the portrait looks."""
    if sample.candidates or not sample.face or sample.role != "capture":
        return sample.candidates
    from pcdata.imaging.decode import read_image  # OpenCV, which the other verbs do without
    from pcdata.imaging.geometry import grey
    from pcdata.lab.pipeline.catalogue import catalogue_for

    return catalogue_for(store).likeliest(grey(read_image(store.root / sample.face)))


def relabel(
    name: str | Path, sample_ids: SampleIds, to: str | int, *, who: str | None = None
) -> Outcome:
    """Name the card that samples show, and accept them unless the portrait is of no use.

    One whose face is not that card's stays in review, as the choice may be a slip.

    Args:
        name: The dataset's folder.
        sample_ids: One sample's id, or several, which change together or not at all.
        to: A card's number or id, or its subject. For an imported portrait, an original's id or
            its subject.
        who: Who decides; by default the system's user.

    Example:
        >>> pcdata.relabel("lab", "3f9c0a1e5b7d2c48", 12)
    """
    with open_dataset(name, "indexed") as store:
        samples, step = find_samples(store, sample_ids), new_step()
        by_role = {sample.role: sample for sample in samples}
        chosen = {
            role: find_label(store, sample, str(to)).label_id for role, sample in by_role.items()
        }

        def named(target: Target) -> Curation:
            check_can_relabel(target.sample)
            field = "card_id" if target.sample.role == "capture" else "original_id"
            said = {"status": "accepted", "reason": None, field: chosen[target.sample.role]}
            outright = target.but(**said)
            return outright if outright == target.curation else target.but(**said, if_it_fits=True)

        outcome = apply(store, samples, record(store, samples, named, who, step), step)
        fitting = [s.sample_id for s in outcome.samples if s.status == "accepted"]
        if not outcome.applied or not fitting:
            return outcome
        # The curator is told of these, so their acceptance now outlasts a change of thresholds.
        count = record(store, find_samples(store, fitting), accepted, who, step)
        return apply(store, samples, max(outcome.changed, count), step)


def check_can_relabel(sample: Sample) -> None:
    """Refuse to name a card where there is no crop to judge it by."""
    _check_is_no_selfie(sample)
    check_open_to_decision(sample)
    if not sample.face:
        fix = "Correct its corners first"
        raise PcdataError(f"{sample.source} shows no card to relabel. {fix}.")


def find_label(store: Store, sample: Sample, words: str) -> Label:
    """Find the one label that a number, an id or a subject means for this sample."""
    if label := label_of(store, sample, words):
        return label
    known, key = labels_for(store, sample).values(), subject_key(words)
    number = int(key) if key.isdecimal() else -1
    found = [
        label
        for label in known
        if key in (label.label_id.casefold(), subject_key(label.subject))
        or number == label.card_number
    ]
    if not found:
        other = "an original's id" if sample.role == "portrait" else "a card's number or id"
        fix = f"Give a subject's name, or {other}"
        raise PcdataError(f"Nothing in {store.root.name} is called '{words}'. {fix}.")
    if len(found) > 1:
        choices = ", ".join(f"{label.label_id} ({label.title})" for label in found)
        raise PcdataError(f"'{words}' fits several labels. Give one of these ids: {choices}.")
    return found[0]


def labels_for(store: Store, sample: Sample) -> dict[str, Label]:
    """List, by id, all that this sample could be labelled as."""
    _check_is_no_selfie(sample)
    subjects = store.subjects.all()
    records: list[CardRecord] | list[OriginalRecord]
    if sample.role == "portrait":
        records = sorted(store.originals.all().values(), key=attrgetter("name"))
    else:
        records = sorted(store.cards.all().values(), key=attrgetter("number"))
    found = (_label(record, subjects[record.subject_id].name) for record in records)
    return {label.label_id: label for label in found}


def label_of(store: Store, sample: Sample, label_id: str | None) -> Label | None:
    """Give the label with this id, if the sample could have it. No other record is read."""
    shelf = store.originals if sample.role == "portrait" else store.cards
    if sample.role == "selfie" or not label_id or label_id not in shelf:
        return None
    record = shelf[label_id]
    return _label(record, store.subjects[record.subject_id].name)


def _check_is_no_selfie(sample: Sample) -> None:
    if sample.role == "selfie":
        fix = "Forget it, and ingest it from the right subject's folder"
        raise PcdataError(f"{sample.source} is a selfie, which has no card. {fix}.")


def _label(record: CardRecord | OriginalRecord, subject: str) -> Label:
    if isinstance(record, OriginalRecord):
        title = f"{subject} ({record.name})"
        return Label(label_id=record.original_id, card_number=None, subject=subject, title=title)
    title = f"{record.number:03d} {subject}" + f" ({record.kind})" * (record.kind != "genuine")
    return Label(label_id=record.card_id, card_number=record.number, subject=subject, title=title)
