"""A dataset as DocFace sees it: selfies are the references, and captured ID photos the probes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.dataset_corpus import DatasetCorpus, sample_landmarks
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store


@dataclass(frozen=True)
class Selfies:
    faces: Faces
    subjects: Array
    """Numbered as in the dataset's corpus."""


def read_selfies(store: Store, dataset: DatasetCorpus) -> Selfies:
    number = {subject.name: n for n, subject in enumerate(dataset.subjects)}
    wanted = {"role": "selfie", "status": "accepted", "subject": list(number)}
    rows = [(row.sample_id, row.face, row.subject) for row in store.index.rows(**wanted)]
    if not rows:
        raise PcdataError(
            f"{store.root.name} has no accepted selfies to match its ID photos to. Add a folder "
            f"for each subject with `pcdata ingest {store.argument} DIR --selfies`."
        )
    ids, paths, names = np.array(rows, object).T
    no_templates = np.empty((len(rows), 0))
    landmarks_of = partial(sample_landmarks, store)
    faces = Faces("reference", ids, f"{store.root}/" + paths, no_templates, landmarks_of)
    return Selfies(faces, np.array([number[name] for name in names]))


def against_selfies(
    corpus: Corpus, selfies: Sequence[Selfies], *, fuse: bool
) -> tuple[Corpus, Array, list[str]]:
    """The corpus with selfies for references, each selfie's reference, and notes on who is left
    out. A fused reference goes by the id and the picture of its subject's first selfie.
    """
    subjects, people = np.concatenate([each.subjects for each in selfies]), corpus.people
    groups = subjects if fuse else np.arange(len(subjects))
    _, firsts, reference_of = np.unique(groups, return_index=True, return_inverse=True)
    ids, paths = (
        np.concatenate([getattr(each.faces, column) for each in selfies])[firsts]
        for column in ("ids", "paths")
    )
    owners = np.where(np.isin(subjects, people.reference_subjects), subjects, -1)[firsts]
    has_selfie = np.isin(people.probe_subjects, owners)
    lacking = np.unique(people.probe_subjects[~has_selfie & (people.may_train | people.may_test)])
    people = replace(
        people,
        reference_subjects=owners,
        printed=None,
        may_train=people.may_train & has_selfie,
        may_test=people.may_test & has_selfie,
    )
    references = Faces("reference", ids, paths, np.empty((len(ids), 0)))
    notes = [f"Subjects left out for having no selfie: {len(lacking):,}."] if len(lacking) else []
    return replace(corpus, references=references, people=people), reference_of, notes
