"""Training the sibling networks on pairs of an ID photo and a selfie (section 4.3)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcdata.biometrics.embedding import fused
from pcdata.docface.backbones import Backbone
from pcdata.docface.descent import Schedule, descend
from pcdata.docface.losses import AM_SOFTMAX_MARGIN, MPS_MARGIN, AmSoftmax, L2Softmax, mps_loss
from pcdata.docface.runtime import tensor_on
from pcdata.docface.settings import Tuning
from pcdata.docface.siblings import Inputs, Siblings
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent

_DROPS = (500 / 800,)
_MOST_FOR_CENTRE = 2000


class PairSampler:
    """Different subjects, each with one ID photo and one selfie, all drawn at random."""

    def __init__(self, ids: Inputs, selfies: Inputs) -> None:
        self.subjects = np.intersect1d(ids.subjects, selfies.subjects)
        if len(self.subjects) < 2:
            fix = "Add selfies with `pcdata ingest --selfies`, or capture more cards"
            raise PcdataError(f"Tuning needs 2 subjects with an ID photo and a selfie. {fix}.")
        self.ids, self.selfies = (self._numbered(faces) for faces in (ids, selfies))
        self._counts = [np.bincount(faces.subjects) for faces in (self.ids, self.selfies)]

    def draw(self, pairs: int, rng: np.random.Generator) -> list[Inputs]:
        """The ID photos and the selfies, row for row. Subjects are numbered from 0."""
        chosen = rng.choice(len(self.subjects), min(pairs, len(self.subjects)), replace=False)
        return [
            faces.take(np.searchsorted(faces.subjects, chosen) + rng.integers(counts[chosen]))
            for faces, counts in zip((self.ids, self.selfies), self._counts, strict=True)
        ]

    def _numbered(self, faces: Inputs) -> Inputs:
        faces = faces.of_subjects(self.subjects)
        faces = faces.take(np.argsort(faces.subjects, kind="stable"))
        return Inputs(faces.table, faces.rows, np.searchsorted(self.subjects, faces.subjects))


def tune(
    backbone: Backbone,
    ids: Inputs,
    selfies: Inputs,
    tuning: Tuning,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> Siblings:
    """The backbone itself is not changed."""
    sampler, rng = PairSampler(ids, selfies), np.random.default_rng(seed)
    siblings = Siblings(backbone, all_layers=tuning.tunes_all_layers, shared=tuning.shared)
    _centre(siblings, sampler, rng)
    classifier = _classifier(siblings, sampler, tuning, rng)
    margin = MPS_MARGIN if tuning.margin is None else tuning.margin

    def loss_of_batch(rng: np.random.Generator) -> Tensor:
        sides = sampler.draw(tuning.batch_size // 2, rng)
        batches = (faces.batch(rng.random(len(faces)) < 0.5) for faces in sides)
        features = siblings(*(tensor_on(siblings.device, batch) for batch in batches))
        if classifier is None:
            id_features, selfie_features = features.chunk(2)
            return mps_loss(id_features, selfie_features, margin)
        subjects = tensor_on(siblings.device, np.tile(sides[0].subjects, 2))
        return classifier(features, subjects.long())

    trained = nn.ModuleDict({"siblings": siblings, "classifier": classifier}).to(siblings.device)
    schedule = Schedule(tuning.steps, tuning.first_rate, _DROPS)
    descend(trained, loss_of_batch, schedule, seed, checkpoint, progress)
    if tuning.tunes_all_layers:
        _centre(siblings, sampler, rng)
    return siblings


def _centre(siblings: Siblings, sampler: PairSampler, rng: np.random.Generator) -> None:
    """A base model's cosines are all high: it takes centring for a margin to mean anything."""
    ids, selfies = (
        faces.take(rng.permutation(len(faces))[:_MOST_FOR_CENTRE])
        for faces in (sampler.ids, sampler.selfies)
    )
    if len(siblings.branches) == 1:
        each = slice(min(len(ids), len(selfies)))
        siblings.branch("id").centre_on(ids.take(each), selfies.take(each))
    else:
        siblings.branch("id").centre_on(ids)
        siblings.branch("selfie").centre_on(selfies)


def _classifier(
    siblings: Siblings, sampler: PairSampler, tuning: Tuning, rng: np.random.Generator
) -> nn.Module | None:
    """Each subject's weights start at one of their pairs: 800 steps are too few to find them."""
    if tuning.loss == "mps":
        return None
    count = len(sampler.subjects)
    ids, selfies = sampler.draw(count, rng)
    both: Array = np.vstack([siblings.embed("id", ids), siblings.embed("selfie", selfies)])
    classes = torch.from_numpy(fused(both, np.tile(ids.subjects, 2), count)).float()
    if tuning.loss == "l2-softmax":
        return L2Softmax(classes)
    return AmSoftmax(classes, AM_SOFTMAX_MARGIN if tuning.margin is None else tuning.margin)
