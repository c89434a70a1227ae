"""Listing the subjects, and the doubts about who is who."""

from collections import Counter, defaultdict
from pathlib import Path

from pcdata.lab.erasure.doubts import doubtful_portraits
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.selfies import misfiled_selfies
from pcdata.lab.people.twins import Doubt, find_twins
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.model.terms import Split
from pcdata.store.subject_table import subject_facts


class Subject(Frozen):
    subject_id: str
    name: str
    other_names: list[str]
    split: Split
    consent: bool
    publish: bool
    originals: dict[str, str]
    """Each one's file name, by id."""
    cards: list[int]
    samples: int
    selfies: int


class Subjects(Frozen):
    subjects: list[Subject]
    doubts: list[Doubt]


def list_subjects(
    name: str | Path, *, jobs: int | None = None, progress: Progress = silent
) -> Subjects:
    """List the subjects, and the twins and misfiled selfies that wait for an answer.

    Args:
        name: The dataset's folder.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> [doubt.text for doubt in pcdata.list_subjects("lab").doubts]
    """
    with open_dataset(name, "stored", exclusive=True, reading=True, progress=progress) as store:
        doubts = find_twins(store, jobs, progress)
        refresh(store, jobs=jobs, progress=progress)
        doubts += misfiled_selfies(store, jobs=jobs, progress=progress) + doubtful_portraits(store)
        subjects, facts = store.subjects.all(), subject_facts(store)
        originals, cards = defaultdict[str, dict[str, str]](dict), defaultdict[str, list[int]](list)
        for original in store.originals.all().values():
            originals[original.subject_id][original.original_id] = original.name
        for card in store.cards.all().values():
            cards[card.subject_id].append(card.number)
        rows = Counter((row.subject, row.role == "selfie") for row in store.index.rows())
        listed = [
            Subject(
                subject_id=key,
                name=subject.name,
                other_names=store.names_of(key)[1:],
                split=subject.split(store.recipe.split),
                consent=facts[key].consent,
                publish=facts[key].publish,
                originals=originals[key],
                cards=sorted(cards[key]),
                samples=rows[subject.name, False],
                selfies=rows[subject.name, True],
            )
            for key, subject in subjects.items()
        ]
        return Subjects(subjects=sorted(listed, key=lambda each: each.name), doubts=doubts)
