"""Reading a built dataset's originals and accepted captures as a Corpus."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from sys import intern
from typing import Any, Literal, TypeAlias

import numpy as np

from pcdata.biometrics.default_matcher import CardMatcher
from pcdata.biometrics.matcher import Faces, save_arrays
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_layout import TEMPLATE_SIZE
from pcdata.imaging.decode import read_image
from pcdata.lab.evaluation.corpus import MEASURE_EDGES, Corpus
from pcdata.lab.evaluation.protocols.pairs import Population
from pcdata.model.arrays import Array, Points
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent, track
from pcdata.model.records import OriginalRecord, SubjectRecord
from pcdata.model.terms import Point
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, subject_key
from pcdata.store.subject_table import subject_facts
from pcdata.workers import map_tasks, workers_for


def original_faces(
    store: Store, originals: Sequence[OriginalRecord], jobs: int | None, progress: Progress
) -> Faces:
    landmarks = {original.original_id: original.landmarks for original in originals}
    return Faces(
        "reference",
        np.array(list(landmarks), object),
        np.array([store.original_path(original) for original in originals], object),
        _templates(store, originals, jobs, progress),
        lambda original_id: np.array(landmarks[original_id]),
    )


def _templates(
    store: Store, originals: Sequence[OriginalRecord], jobs: int | None, progress: Progress
) -> Array:
    path = Derived.FEATURES.within(store.root) / f"originals-v{TEMPLATE_VERSION}.npz"
    known = {}
    if path.exists():
        with np.load(path) as archive:
            known = dict(zip(archive["ids"], archive["templates"], strict=True))
    ids = [original.original_id for original in originals]
    work = [
        (original.original_id, store.original_path(original), original.landmarks)
        for original in originals
        if original.original_id not in known
    ]
    is_current = not work and len(known) == len(ids)
    done = map_tasks(_extract, work, jobs=workers_for(len(work) // 4, jobs))
    known |= {item[0]: made for item, made in track(done, "Reading originals", len(work), progress)}
    templates = np.array([known[i] for i in ids], np.float32).reshape(-1, TEMPLATE_SIZE)
    if not is_current:
        save_arrays(path, {"ids": np.array(ids, str), "templates": templates})
    return templates


def _extract(item: tuple[str, Path, tuple[Point, ...]]) -> Array | None:
    _, path, landmarks = item
    return extract_template(read_image(path), np.array(landmarks))


Origins: TypeAlias = Literal["real", "simulated", "all"]
ORIGINS = {
    "real": ["real", "imported"],
    "simulated": ["simulated"],
    "all": ["real", "imported", "simulated"],
}
CAPTURE_ROLES = ["capture", "portrait"]

_LABELS = ("device", "lighting", "rig", "printer", "origin")
_COLUMNS = ("sample_id", "face", "original_id", "card_id", "kind", *_LABELS)


@dataclass(frozen=True)
class Captures:
    """Samples, one to a row."""

    faces: Faces
    columns: dict[str, Array]  # text, with "" for null
    measures: dict[str, Array]
    code_read: Array


@dataclass(frozen=True)
class DatasetCorpus:
    corpus: Corpus
    captures: Captures
    subjects: list[SubjectRecord]
    origin: str
    not_accepted: int


def load_corpus(
    store: Store,
    origin: Origins | None = None,
    train_origin: Origins | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> DatasetCorpus:
    """Forged cards are among the probes, but may be neither trained nor tested on."""
    tested = choose_origin(store, origin)
    trained = choose_origin(store, train_origin or tested)
    # Not by id, which is keyed: the same files and seed give the same folds in every dataset.
    subjects = sorted(store.subjects.all().values(), key=lambda subject: subject.position)
    facts = subject_facts(store)
    number = {subject.subject_id: n for n, subject in enumerate(subjects)}
    originals = [o for o in store.originals.all().values() if facts[o.subject_id].consent]
    row_of = {original.original_id: row for row, original in enumerate(originals)}
    wanted = {"origin": ORIGINS[tested] + ORIGINS[trained], "original_id": list(row_of)}
    captures = read_captures(store, status="accepted", presentation="direct", **wanted)

    owners = np.array([number[original.subject_id] for original in originals])
    printed = np.array([row_of[original] for original in captures.columns["original_id"]], int)
    genuine = captures.columns["kind"] == "genuine"
    people = Population(
        reference_subjects=owners,
        probe_subjects=owners[printed],
        printed=printed,
        is_test=np.array([subject.split(store.recipe.split) == "test" for subject in subjects]),
        may_train=genuine & np.isin(captures.columns["origin"], ORIGINS[trained]),
        may_test=genuine & np.isin(captures.columns["origin"], ORIGINS[tested]),
        devices=captures.columns["device"],
    )
    facets = {label: captures.columns[label] for label in _LABELS} | captures.measures
    for attribute in sorted({name for fact in facts.values() for name in fact.attributes}):
        # A value that few share would name somebody whom the report must not show.
        known = (facts[subject.subject_id] for subject in subjects)
        values = [fact.attributes.get(attribute, "") if fact.publish else "" for fact in known]
        facets[f"subject {attribute}"] = np.array(values, object)[people.probe_subjects]
    names = [subject.name if facts[subject.subject_id].publish else None for subject in subjects]
    references = original_faces(store, originals, jobs, progress)
    held_back = _count(store, status=["review", "rejected"], origin=ORIGINS[tested])
    corpus = Corpus(references, captures.faces, people, names, facets)
    return DatasetCorpus(corpus, captures, subjects, tested, held_back)


def choose_origin(store: Store, asked: Origins | None) -> Origins:
    """What was asked for; else the real captures, or the simulated ones if there are no others."""
    if asked is not None and asked not in ORIGINS:
        raise PcdataError(f"There is no origin '{asked}'. Use: {', '.join(ORIGINS)}.")
    choices: list[Origins] = [asked] if asked else ["real", "simulated"]
    for origin in choices:
        if _count(
            store, status="accepted", kind="genuine", presentation="direct", origin=ORIGINS[origin]
        ):
            return origin
    which = f"{asked} " if asked in ("real", "simulated") else ""
    fix = "Add some with `pcdata ingest` or `pcdata import`"
    raise PcdataError(f"{store.root.name} has no accepted {which}captures. {fix}.")


def read_captures(store: Store, **filters: Any) -> Captures:
    """In one pass, with no more memory than the templates themselves take."""
    text, numbers, templates = defaultdict(list), array("d"), bytearray()
    no_template = np.full(TEMPLATE_SIZE, np.nan, "<f4").tobytes()
    for sample in store.index.measured(role=CAPTURE_ROLES, **filters):
        for column in _COLUMNS:
            text[column].append(intern(getattr(sample.row, column) or ""))
        values = [sample.graphic_code_read, *map(sample.measures.get, MEASURE_EDGES)]
        numbers.extend(np.nan if value is None else value for value in values)
        templates += sample.template or no_template
    columns = {column: np.array(text[column], object) for column in _COLUMNS}
    code_read, *measures = np.array(numbers, float).reshape(-1, 1 + len(MEASURE_EDGES)).T
    faces = Faces(
        "probe",
        columns["sample_id"],
        f"{store.root}/" + columns.pop("face"),
        np.frombuffer(templates, "<f4").reshape(-1, TEMPLATE_SIZE),
        lambda sample_id: sample_landmarks(store, sample_id),
    )
    return Captures(faces, columns, dict(zip(MEASURE_EDGES, measures, strict=True)), code_read == 1)


def sample_landmarks(store: Store, sample_id: str) -> Points | None:
    (sample,) = store.index.samples(sample_id=sample_id)
    return np.array(sample.landmarks) if sample.landmarks else None


def _count(store: Store, **filters: Any) -> int:
    return store.index.count(role=CAPTURE_ROLES, **filters)


_AT_ONCE = 1000
_SAME_PICTURE = 0.85  # saved again or cropped, but not printed, a picture scores above this


def trained_on(
    tested: DatasetCorpus, other: DatasetCorpus, *, whole: bool = False
) -> tuple[DatasetCorpus, int]:
    """With the other's train subjects in place of its own; and how many were in both, and left.

    `whole` sets both splits aside, to train on all of the one and test on all of the other.
    """
    shared, is_train = _in_both(tested, other), ~other.corpus.people.is_test | whole
    if (is_train & ~shared).sum() < 2:
        raise PcdataError(
            "Fewer than 2 train subjects are left without the people who are in both datasets, "
            "by name or by picture. Train on a dataset of other people."
        )
    people = replace(tested.corpus.people, is_test=tested.corpus.people.is_test | whole)
    corpus = replace(tested.corpus, people=people).trained_on(other.corpus, is_train & ~shared)
    return replace(tested, corpus=corpus), int((is_train & shared).sum())


def _in_both(tested: DatasetCorpus, other: DatasetCorpus) -> Array:
    """For each of the other's subjects: the same name, or the same picture however saved."""
    names = {subject_key(subject.name) for subject in tested.subjects}
    shared = np.array([subject_key(subject.name) in names for subject in other.subjects])
    matcher = CardMatcher()
    ours, theirs = (matcher.describe(each.corpus.references) for each in (tested, other))
    for start in range(0, len(theirs), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        alike = (matcher.score_all(ours, theirs[rows]) >= _SAME_PICTURE).any(axis=1)
        shared[other.corpus.people.reference_subjects[rows][alike]] = True
    return shared
