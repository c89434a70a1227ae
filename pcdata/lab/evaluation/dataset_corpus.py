"""Reading a built dataset's originals and accepted captures as a Corpus."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from sys import intern
from typing import Any, Literal, TypeAlias

import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.biometrics.template_layout import TEMPLATE_SIZE
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.facets import MEASURE_EDGES
from pcdata.lab.evaluation.original_templates import original_faces
from pcdata.lab.evaluation.protocols.pairs import Population
from pcdata.model.arrays import Array, Points
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.model.records import SubjectRecord
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts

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
    captures = read_captures(store, status="accepted", **wanted)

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
        if _count(store, status="accepted", kind="genuine", origin=ORIGINS[origin]):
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
