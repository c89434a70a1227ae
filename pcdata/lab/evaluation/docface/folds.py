"""Tuning DocFace on a fold's train subjects, and using it only if validation says that it helps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pcdata.docface.backbones import Backbone
from pcdata.docface.model import DocFace
from pcdata.docface.settings import Tuning
from pcdata.docface.siblings import Inputs, Siblings
from pcdata.docface.tuning import tune
from pcdata.lab.evaluation.docface.faces import DatasetFaces
from pcdata.lab.evaluation.protocols.folds import Fold
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR, Pairs, Population, all_pairs
from pcdata.lab.evaluation.results import FAR_TARGETS, SelfieRates, Validation
from pcdata.lab.evaluation.scoring import ScoredFold, ScoredPairs, error_curve
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress

_VALIDATION_PARTS = 3
_ONE_HELD_OUT_IN = 5
_MOST_VALIDATION_PAIRS = 200_000


@dataclass(frozen=True)
class FoldOutcome:
    scored: ScoredFold
    base: ScoredPairs
    validation: Validation
    impostors: tuple[float, float]
    """The mean and the standard deviation of the used model's impostor scores in validation."""


@dataclass(frozen=True)
class Trainer:
    backbone: Backbone
    base: Siblings
    people: Population
    trained: DatasetFaces
    tested: DatasetFaces
    checkpoints: Path
    seed: int
    progress: Progress

    def train_ids(self, fold: Fold) -> Inputs:
        """Of the fold's train subjects who have a selfie."""
        ids = self.trained.ids.take(np.isin(self.trained.probe_of, fold.train.probes))
        return ids.of_subjects(self.trained.selfies.subjects)

    def tuned(self, ids: Inputs, tuning: Tuning, task: str, part: int = 0, of: int = 1) -> Siblings:
        """On these ID photos and their subjects' selfies, as one of several parts of a task."""
        selfies = self.trained.selfies.of_subjects(ids.subjects)
        key = digest(*map(self.trained.fingerprint, (ids, selfies)), training_key(tuning))
        return tune(
            self.backbone,
            ids,
            selfies,
            tuning,
            seed=self.seed,
            checkpoint=self.checkpoints / f"{key}.safetensors",
            progress=lambda _, done, steps: self.progress(task, part * steps + done, of * steps),
        )

    def run_fold(self, fold: Fold, tuning: Tuning, model_path: Path) -> FoldOutcome:
        siblings, validation, held_out = self._validated(fold, tuning)
        threshold = error_curve(held_out).best_threshold()
        DocFace(self.backbone, siblings, tuning, threshold, self.seed).save(model_path)
        test = self.tested.scored(siblings, fold.test, threshold)
        base = self.tested.scored(self.base, fold.test) if validation.used else test
        genuine = (pairs.probes[pairs.labels == GENUINE] for pairs in (fold.test, test))
        scored = ScoredFold(fold, test, threshold, np.setdiff1d(*genuine), None, None)
        impostors = held_out.scores[held_out.labels == IMPOSTOR]
        return FoldOutcome(scored, base, validation, (impostors.mean(), impostors.std()))

    def _validated(self, fold: Fold, tuning: Tuning) -> tuple[Siblings, Validation, ScoredPairs]:
        """The model to use, why, and its kind's scores on subjects that it was not trained on."""
        ids, task = self.train_ids(fold), f"Tuning ({fold.name})"
        parts = self._validation_parts(ids, tuning)
        pairs = [self._pairs_among(fold, subjects) for subjects in parts]
        base = self.trained.scored(self.base, Pairs.joined(pairs))
        before, count = verification(base), sum(map(len, parts))
        validation = Validation(fold=fold.name, subjects=count, base=before)
        if before.eer == 0:
            return self.base, validation, base
        trainings = len(parts) + (len(parts) > 1)
        scores: dict[float, list[ScoredPairs]] = {weight: [] for weight in self.base.hint_weights}
        for part, subjects in enumerate(parts):
            others = ids.take(~np.isin(ids.subjects, subjects))
            siblings = self.tuned(others, tuning, task, part, trainings)
            for weight, so_far in scores.items():
                so_far.append(self.trained.scored(siblings.weigh_hints(weight), pairs[part]))
        tried = {weight: ScoredPairs.joined(each) for weight, each in scores.items()}
        weight = max(tried, key=lambda weight: error_curve(tried[weight]).auc())
        after = verification(tried[weight])
        helps = after.eer < before.eer and after.auc > before.auc
        found = {"tuned": after, "hint_weight": weight, "used": helps}
        validation = validation.model_copy(update=found)
        if not helps:
            return self.base, validation, base
        if len(parts) > 1:
            siblings = self.tuned(ids, tuning, task, len(parts), trainings)
        return siblings.weigh_hints(weight), validation, tried[weight]

    def _validation_parts(self, ids: Inputs, tuning: Tuning) -> list[Array]:
        """Heads are quick to train, so every train subject can be held out in turn."""
        subjects = np.random.default_rng(self.seed).permutation(np.unique(ids.subjects))
        if len(subjects) < 4:
            raise PcdataError(
                "DocFace needs 4 train subjects with an ID photo and a selfie, to tune on 2 and "
                f"validate on 2, and there are {len(subjects)}. Add subjects, or raise --folds."
            )
        if tuning.tunes_all_layers:
            return [subjects[: max(2, len(subjects) // _ONE_HELD_OUT_IN)]]
        return np.array_split(subjects, min(_VALIDATION_PARTS, len(subjects) // 2))

    def _pairs_among(self, fold: Fold, subjects: Array) -> Pairs:
        references = np.flatnonzero(np.isin(self.people.reference_subjects, subjects))
        probes = np.unique(fold.train.probes)
        probes = probes[np.isin(self.people.probe_subjects[probes], subjects)]
        rng = np.random.default_rng(self.seed)
        return all_pairs(self.people, references, probes, _MOST_VALIDATION_PAIRS, rng)


def training_key(tuning: Tuning) -> str:
    """What changes the weights. A training may go on with another device."""
    return tuning.model_dump_json(exclude={"accelerator"})


def verification(pairs: ScoredPairs) -> SelfieRates:
    curve, impostors = error_curve(pairs), (pairs.labels == IMPOSTOR).sum()
    rates = {
        far: 1 - curve.fnmr_at(float(far)) if impostors >= round(1 / float(far)) else None
        for far in FAR_TARGETS
    }
    return SelfieRates(auc=curve.auc(), eer=curve.eer(), vr_at_far=rates)


def on_one_scale(outcomes: Sequence[FoldOutcome]) -> tuple[list[ScoredFold], list[str]]:
    """The folds' scores are pooled, and a base model's cosines are far above a tuned one's."""
    if len({outcome.validation.used for outcome in outcomes}) == 1:
        return [outcome.scored for outcome in outcomes], []
    folds = []
    for outcome in outcomes:
        scored, (mean, spread) = outcome.scored, outcome.impostors
        pairs = replace(scored.pairs, scores=(scored.pairs.scores - mean) / spread)
        threshold = float((scored.threshold - mean) / spread)
        folds.append(replace(scored, pairs=pairs, threshold=threshold))
    return folds, [
        "Some folds use the base model and some a tuned one. So that they can be pooled, each "
        "cosine is given in standard deviations above its fold's validation impostors."
    ]
