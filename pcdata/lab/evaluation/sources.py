"""Reading a built dataset's printed pictures, accepted captures and selfies as a Corpus."""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from sys import intern
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from pcdata.biometrics.default_matcher import CardMatcher
from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matcher import Faces, save_arrays
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_layout import TEMPLATE_SIZE
from pcdata.imaging.decode import read_image
from pcdata.lab.evaluation.corpus import QUALITY, Corpus
from pcdata.lab.evaluation.embeddings import EmbeddingCache
from pcdata.lab.evaluation.protocols.pairs import Population
from pcdata.lab.release_reader import PRINTED, find_landmarks
from pcdata.model.arrays import Array, Points
from pcdata.model.errors import PcdataError
from pcdata.model.layout import ARTWORK_PX_PER_MM
from pcdata.model.progress import track
from pcdata.store.store import Store, subject_key
from pcdata.store.subject_table import subject_facts
from pcdata.workers import map_tasks, workers_for

Origins: TypeAlias = Literal["real", "simulated", "all"]
ORIGINS = {
    "real": ["real", "imported"],
    "simulated": ["simulated"],
    "all": ["real", "imported", "simulated"],
}
CAPTURE_ROLES = ["capture", "portrait"]

_LABELS = ("device", "lighting", "printer", "rig", "origin", "instrument")
_IDS = ("sample_id", "subject", "face", "original_id", "card_id", "picture_id")
_COLUMNS = (*_IDS, "kind", "presentation", *_LABELS)
_AT_ONCE = 1000
_SAME_PICTURE = 0.85  # saved again or cropped, but not printed, a picture scores above this


class Samples(NamedTuple):
    """Samples, one to a row."""

    faces: Faces
    columns: dict[str, Array]  # text, with "" for null
    measures: dict[str, Array]
    code_read: Array
    pictured: dict[int, list[str]]  # by row, for those that are not genuine
    attributes: dict[int, dict[str, str]]  # by row, for a lab's own pictures


class _Printed(NamedTuple):
    path: Path
    landmarks: Any
    subject_id: str | None
    """Null for a forged picture, which is nobody's reference."""


@dataclass(frozen=True)
class Source:
    """An open dataset, as an evaluation sees it."""

    store: Store
    cache: EmbeddingCache
    corpus: Corpus
    subjects: list[str]
    """Their names, in the order of the corpus's numbers."""
    origin: Origins
    """Of the tested captures."""

    def count(self, **filters: Any) -> int:
        return self.store.index.count(role=CAPTURE_ROLES, origin=ORIGINS[self.origin], **filters)

    def all_tested(self) -> "Source":
        return replace(
            self, corpus=self.corpus.with_people(is_test=np.ones(len(self.subjects), bool))
        )

    def against_selfies(self) -> "Source":
        number = {name: n for n, name in enumerate(self.subjects)}
        selfies = read_samples(self.store, role="selfie", status="accepted", subject=list(number))
        faces = _with_templates(replace(selfies.faces, role="reference"), self.cache)
        owners = np.array([number[name] for name in selfies.columns["subject"]])
        return replace(self, corpus=self.corpus.against_selfies(faces, owners))

    def embedded(self, embedder: Embedder) -> Corpus:
        """Give the corpus with an embedding for each of its faces."""
        sides = {side: getattr(self.corpus, side) for side in ("references", "probes", "digital")}
        embedded: dict[str, Any] = {
            side: self.cache.embed(f, embedder) for side, f in sides.items()
        }
        return replace(self.corpus, **embedded)


def check_references(store: Store, against: str | None) -> None:
    """Refuse, before any face is read, a dataset that lacks what its captures are matched to."""
    name = store.root.name
    if against == "originals" and store.is_release and not store.originals.keys():
        raise PcdataError(
            f"{name} holds no originals to match its captures to. Use --against selfies, or a "
            "release that was made with --with-originals."
        )
    if against == "selfies" and not store.index.count(role="selfie", status="accepted"):
        fix = f"Add a folder for each subject with `pcdata ingest {store.argument} DIR --selfies`"
        if store.is_release:
            fix = "Use a release that was made with --with-selfies"
        raise PcdataError(f"{name} has no accepted selfies to match its captures to. {fix}.")


def read_source(
    store: Store,
    cache: EmbeddingCache,
    origin: Origins | None = None,
    train_origin: Origins | None = None,
    *,
    for_detector: bool = False,
) -> Source:
    """Read the accepted captures of those who consent, with the pictures that were printed.

    For a matcher, recaptures are left out, and forged cards are neither trained nor tested on.
    """
    tested = _choose_origin(store, origin)
    trained = _choose_origin(store, train_origin or tested)
    # Not by id, which is keyed: the same files and seed give the same folds in every dataset.
    subjects = sorted(store.subjects.all().values(), key=lambda subject: subject.position)
    facts, number = subject_facts(store), {subject.name: n for n, subject in enumerate(subjects)}
    known = [facts[subject.subject_id] for subject in subjects]
    consenting = {s.subject_id: n for n, s in enumerate(subjects) if known[n].consent}
    samples = read_samples(
        store,
        role=CAPTURE_ROLES,
        status="accepted",
        origin=ORIGINS[tested] + ORIGINS[trained],
        subject=[subjects[n].name for n in consenting.values()],
        **({} if for_detector else {"presentation": "direct"}),
    )
    columns = samples.columns
    printed = {} if for_detector else _printed_pictures(store, samples, consenting)
    row_of = {key: row for row, key in enumerate(printed)}
    claims, pictures, cards = (
        np.array([row_of.get(key, -1) for key in columns[name]], int)
        for name in ("original_id", "picture_id", "card_id")
    )
    is_genuine = columns["kind"] == "genuine"
    shows = np.where(columns["picture_id"] != "", pictures, np.where(is_genuine, claims, cards))
    usable = is_genuine | for_detector
    pictured = [(row, number[name]) for row, names in samples.pictured.items() for name in names]
    people = Population(
        reference_subjects=np.array(
            [consenting.get(p.subject_id or "", -1) for p in printed.values()], int
        ),
        probe_subjects=np.array([number[name] for name in columns["subject"]], int),
        printed=shows,
        is_test=np.array([subject.split(store.recipe.split) == "test" for subject in subjects]),
        may_train=usable & np.isin(columns["origin"], ORIGINS[trained]),
        may_test=usable & np.isin(columns["origin"], ORIGINS[tested]),
        devices=columns["device"],
        pictured=np.array(pictured, int).reshape(-1, 2),
    )
    # A value that few share would name somebody whom the report must not show.
    is_public = people.within(np.array([fact.publish for fact in known]))
    labels = {label: columns[label] for label in _LABELS}
    for name in sorted({name for each in samples.attributes.values() for name in each}):
        values = [samples.attributes.get(row, {}).get(name, "") for row in range(len(shows))]
        labels[f"picture {name}"] = np.where(is_public, np.array(values, object), "")
    for name in sorted({name for fact in known for name in fact.attributes}):
        of_subjects = np.array([fact.attributes.get(name, "") for fact in known], object)
        labels[f"subject {name}"] = np.where(is_public, of_subjects[people.probe_subjects], "")
    references = _picture_faces(printed, cache)
    corpus = Corpus(
        references=references,
        probes=_with_templates(samples.faces, cache) if store.is_stand_in else samples.faces,
        digital=replace(references, role="probe"),
        people=people,
        names=[s.name if fact.publish else None for s, fact in zip(subjects, known, strict=True)],
        shows=shows,
        claims=claims,
        columns=columns,
        labels=labels,
        measures=samples.measures,
        code_read=samples.code_read,
    )
    return Source(store, cache, corpus, list(number), tested)


def read_samples(store: Store, **filters: Any) -> Samples:
    """Read samples in one pass, with no more memory than their templates take."""
    text, numbers, templates = defaultdict(list), array("d"), bytearray()
    no_template, pictured, attributes = np.full(TEMPLATE_SIZE, np.nan, "<f4").tobytes(), {}, {}
    for row, sample in enumerate(store.index.measured(**filters)):
        for column in _COLUMNS:
            text[column].append(intern(getattr(sample.row, column) or ""))
        values = [sample.graphic_code_read, *map(sample.measures.get, QUALITY)]
        numbers.extend(np.nan if value is None else value for value in values)
        templates += sample.template or no_template
        if sample.row.kind != "genuine":
            pictured[row] = sample.pictured
        if sample.picture_attributes:
            attributes[row] = sample.picture_attributes
    columns = {column: np.array(text.pop(column, []), object) for column in _COLUMNS}
    code_read, *measures = np.array(numbers, float).reshape(-1, 1 + len(QUALITY)).T
    faces = Faces(
        "probe",
        columns["sample_id"],
        f"{store.root}/" + columns.pop("face"),
        np.frombuffer(templates, "<f4").reshape(-1, TEMPLATE_SIZE),
        partial(_sample_landmarks, store),
    )
    named = dict(zip(QUALITY, measures, strict=True))
    return Samples(faces, columns, named, code_read == 1, pictured, attributes)


def original_faces(store: Store, cache: EmbeddingCache) -> Faces:
    """Give every original of a dataset, with its template."""
    return _picture_faces(_originals(store), cache)


def as_teachers(other: Source, tested: Source, *, whole: bool) -> tuple[Source, int]:
    """Take the people who are also in the tested dataset out of another's train subjects.

    With `whole`, its test subjects train too. Also gives the number of those taken out.
    """
    shared, is_train = _in_both(tested, other), ~other.corpus.people.is_test | whole
    if (is_train & ~shared).sum() < 2:
        raise PcdataError(
            "Fewer than 2 train subjects are left without the people who are in both datasets, "
            "by name or by picture. Train on a dataset of other people."
        )
    corpus = other.corpus.with_people(is_test=~is_train | shared)
    return replace(other, corpus=corpus), int((is_train & shared).sum())


def _choose_origin(store: Store, asked: Origins | None) -> Origins:
    """What was asked for; else the real captures, or the simulated ones if there are no others."""
    if asked is not None and asked not in ORIGINS:
        raise PcdataError(f"There is no origin '{asked}'. Use: {', '.join(ORIGINS)}.")
    choices: list[Origins] = [asked] if asked else ["real", "simulated"]
    bona_fide = {"status": "accepted", "kind": "genuine", "presentation": "direct"}
    for origin in choices:
        if store.index.count(role=CAPTURE_ROLES, origin=ORIGINS[origin], **bona_fide):
            return origin
    which = f"{asked} " if asked in ("real", "simulated") else ""
    raise PcdataError(
        f"{store.root.name} has no accepted {which}captures, forgeries and recaptures aside. "
        "Add some with `pcdata ingest` or `pcdata import`."
    )


def _sample_landmarks(store: Store, sample_id: str) -> Points | None:
    (sample,) = store.index.samples(sample_id=sample_id)
    return np.array(sample.landmarks) if sample.landmarks else None


def _originals(store: Store) -> dict[str, _Printed]:
    return {
        key: _Printed(store.original_path(original), original.landmarks, original.subject_id)
        for key, original in store.originals.all().items()
    }


def _printed_pictures(
    store: Store, samples: Samples, consenting: Mapping[str, int]
) -> dict[str, _Printed]:
    """By id: the originals, the lab's own pictures that were captured, and pcdata's own morphs."""
    printed = {key: p for key, p in _originals(store).items() if p.subject_id in consenting}
    columns, released = samples.columns, store.index.note(PRINTED) or {}
    morphs = [row for row, names in samples.pictured.items() if names[1:]]
    for row in np.union1d(np.flatnonzero(columns["picture_id"] != ""), morphs).astype(int).tolist():
        if (key := columns["picture_id"][row] or columns["card_id"][row]) in printed:
            continue
        is_genuine = columns["kind"][row] == "genuine"
        owner = store.subject_id(columns["subject"][row]) if is_genuine else None
        if name := released.get(columns["sample_id"][row]):
            if found := find_landmarks(store.root / name):
                printed[key] = _Printed(store.root / name, found, owner)
        elif key and key in store.pictures:
            picture = store.pictures[key]
            printed[key] = _Printed(store.picture_path(picture), picture.landmarks, owner)
        elif key and key in store.cards:
            landmarks = np.array(store.cards[key].landmarks_mm) * ARTWORK_PX_PER_MM - 0.5
            printed[key] = _Printed(store.artwork_path(key), landmarks, owner)
    return printed


def _picture_faces(pictures: Mapping[str, _Printed], cache: EmbeddingCache) -> Faces:
    faces = Faces(
        "reference",
        np.array(list(pictures), object),
        np.array([str(picture.path) for picture in pictures.values()], object),
        np.full((len(pictures), TEMPLATE_SIZE), np.nan, np.float32),
        lambda key: np.array(pictures[key].landmarks),
    )
    return _with_templates(faces, cache)


def _with_templates(faces: Faces, cache: EmbeddingCache) -> Faces:
    """Fill in the templates that the index lacks: those of printed pictures, and of a release."""
    path, known = cache.folder / f"templates-v{TEMPLATE_VERSION}.npz", {}
    rows = np.flatnonzero(~faces.has_template()).tolist()
    keys = {row: f"{faces.ids[row]}-{Path(faces.paths[row]).stat().st_size}" for row in rows}
    if keys and path.exists():
        with np.load(path) as archive:
            known = dict(zip(archive["keys"].tolist(), archive["templates"], strict=True))
    if new := [row for row, key in keys.items() if key not in known]:
        work = ((keys[row], faces.paths[row], faces.landmarks(row)) for row in new)
        done = map_tasks(_template, work, jobs=workers_for(len(new) // 4, cache.jobs))
        for (key, *_), template in track(done, "Making templates", len(new), cache.progress):
            known[key] = template
        save_arrays(path, {"keys": np.array(list(known)), "templates": np.array([*known.values()])})
    for row, key in keys.items():
        faces.templates[row] = known[key]
    return faces


def _template(item: tuple[str, str, Points | None]) -> Array:
    _, path, landmarks = item
    found = None if landmarks is None else extract_template(read_image(Path(path)), landmarks)
    return np.full(TEMPLATE_SIZE, np.nan, np.float32) if found is None else found


def _in_both(tested: Source, other: Source) -> Array:
    """For each of the other's subjects: the same name, or the same picture however saved."""
    names = set(map(subject_key, tested.subjects))
    shared = np.array([subject_key(name) in names for name in other.subjects])
    matcher, originals = CardMatcher(), list(other.store.originals.all().values())
    ours, theirs = (matcher.describe(original_faces(s.store, s.cache)) for s in (tested, other))
    number = {name: n for n, name in enumerate(other.subjects)}
    for start in range(0, len(theirs), _AT_ONCE):
        alike = matcher.score_all(ours, theirs[start : start + _AT_ONCE]) >= _SAME_PICTURE
        for row in start + np.flatnonzero(alike.any(axis=1)):
            shared[number[other.store.subjects[originals[row].subject_id].name]] = True
    return shared
