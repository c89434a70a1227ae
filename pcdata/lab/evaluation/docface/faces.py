"""One dataset's ID photos and selfies, ready for the networks, by their rows in a corpus."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.docface.backbones import Backbone
from pcdata.docface.settings import Side
from pcdata.docface.siblings import Inputs, Siblings, blank_chip, frozen_features, fused
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.docface.corpus import Selfies
from pcdata.lab.evaluation.docface.inputs import Picture, face_table
from pcdata.lab.evaluation.protocols.pairs import Pairs
from pcdata.lab.evaluation.scoring import ScoredPairs
from pcdata.model.arrays import Array
from pcdata.model.ids import digest
from pcdata.model.progress import Progress

_PAIRS_AT_ONCE = 4096


@dataclass(frozen=True)
class DatasetFaces:
    ids: Inputs
    probe_of: Array
    selfies: Inputs
    reference_of: Array
    keys: Array
    """For each row of the inputs' table: a hash of its picture and landmarks."""

    def scored(self, siblings: Siblings, pairs: Pairs, threshold: float = 0) -> ScoredPairs:
        """Cosines, without the pairs in which a picture has no landmarks."""
        probes, probe = self._described(siblings, "id", pairs.probes)
        references, reference = self._described(siblings, "selfie", pairs.references)
        scores = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            scores[some] = np.vecdot(probes[probe[some]], references[reference[some]])
        every = ScoredPairs(
            pairs.references, pairs.probes, pairs.labels, scores, scores >= threshold
        )
        return every.take(~np.isnan(scores))

    def fingerprint(self, faces: Inputs) -> str:
        return digest(self.keys[faces.rows].tobytes().hex(), faces.subjects.tolist())

    def _described(self, siblings: Siblings, side: Side, rows: Array) -> tuple[Array, Array]:
        faces, row_of = (
            (self.ids, self.probe_of) if side == "id" else (self.selfies, self.reference_of)
        )
        distinct, place = np.unique(rows, return_inverse=True)
        wanted = np.isin(row_of, distinct)
        embeddings = siblings.embed(side, faces.take(wanted))
        return fused(embeddings, np.searchsorted(distinct, row_of[wanted]), len(distinct)), place


def dataset_faces(
    cache: Path,
    backbone: Backbone,
    corpus: Corpus,
    probes: Array,
    selfies: Selfies,
    reference_of: Array,
    *,
    all_layers: bool,
    jobs: int | None,
    progress: Progress,
) -> DatasetFaces:
    """`probes` are the rows of the corpus that come from the dataset whose cache this is."""
    id_pictures = _pictures(corpus.probes, probes)
    selfie_pictures = _pictures(selfies.faces, np.arange(len(selfies.faces)))
    encode = np.asarray if all_layers else partial(frozen_features, backbone)
    name = f"chips-{backbone.framing}" if all_layers else f"features-{backbone.fingerprint()}"
    table = face_table(
        cache / f"{name}.npy",
        [*id_pictures.values(), *selfie_pictures.values()],
        backbone.framing,
        encode,
        encode(blank_chip(backbone))[0],
        jobs=jobs,
        progress=progress,
    )
    probes, kept = np.array(list(id_pictures), int), np.array(list(selfie_pictures), int)
    id_rows, selfie_rows = np.split(np.arange(len(table.keys)), [len(probes)])
    return DatasetFaces(
        Inputs(table.values, id_rows, corpus.people.probe_subjects[probes]),
        probes,
        Inputs(table.values, selfie_rows, selfies.subjects[kept]),
        reference_of[kept],
        table.keys,
    )


def _pictures(faces: Faces, rows: Array) -> dict[int, Picture]:
    """By row, those that have landmarks."""
    found = ((row, faces.landmarks(row)) for row in rows.tolist())
    return {row: (Path(faces.paths[row]), points) for row, points in found if points is not None}
