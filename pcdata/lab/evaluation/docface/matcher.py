"""DocFace as a matcher: tuned on each fold's train subjects, and used if validation says so."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matcher import Faces, Matcher, Training
from pcdata.docface.backbones import load_backbone
from pcdata.docface.model import DocFace
from pcdata.docface.runtime import choose_device
from pcdata.docface.settings import DocFaceOptions, Tuning
from pcdata.docface.siblings import Inputs, Siblings, frozen_features
from pcdata.docface.tuning import tune
from pcdata.lab.evaluation.metrics import FMR_TARGETS, supports
from pcdata.lab.evaluation.protocols.pairs import IMPOSTOR, Population, all_pairs
from pcdata.lab.evaluation.results import DocFaceResult, SelfieRates, Validation, Variant
from pcdata.lab.evaluation.scoring import (
    Descriptions,
    ScoredFold,
    ScoredPairs,
    error_curve,
    pooled,
    score_pairs,
)
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress
from pcdata.store.files import atomic_path

_VALIDATION_PARTS = 3
_ONE_HELD_OUT_IN = 5
_MOST_VALIDATION_PAIRS = 200_000
_LOSSES = {"l2-softmax": "L2-Softmax", "am-softmax": "AM-Softmax", "mps": "MPS"}
_SHARES = (1 / 8, 3 / 8, 5 / 8, 1)  # the paper's 1,000, 3,000, 5,000 and 7,932 pairs

ScoreFolds: TypeAlias = Callable[[Matcher], Sequence[ScoredFold]]


class _Fit(NamedTuple):
    validation: Validation
    impostors: tuple[float, float]
    """The mean and the standard deviation of the used model's impostor scores in validation."""
    model: Path


class _Change(NamedTuple):
    """A row of the paper's Table 1 or Figure 7: the same folds, with one thing changed."""

    comparison: str
    name: str
    tuning: Tuning
    share: float = 1


@dataclass
class _Networks(Matcher):
    """The cosine between what the sibling networks make of a selfie and of an ID photo."""

    siblings: Siblings
    chosen_threshold: float | None = 0

    def describe(self, faces: Faces) -> Array:
        found = _inputs(faces, np.arange(len(faces)))
        embeddings = self.siblings.embed("selfie" if faces.role == "reference" else "id", found)
        rows = np.full((len(faces), embeddings.shape[1]), np.nan, np.float32)
        rows[found.subjects] = embeddings
        return rows

    def score(self, reference: Array, probes: Array) -> Array:
        return probes @ reference


class DocFaceMatcher(_Networks):
    """Checkpoints and each fold's model wait in a folder within `cache`, named after `run`."""

    def __init__(
        self, options: DocFaceOptions, cache: Path, run: str, seed: int, progress: Progress
    ) -> None:
        self.options, self.seed, self.progress = options, seed, progress
        self.tuning, device = options.tuning(), choose_device(options.accelerator)
        progress("Loading the base model", 0, 0)
        self.backbone = backbone = load_backbone(self.tuning.backbone, seed).to(device)
        fingerprint, whole = backbone.fingerprint(), self.tuning.tunes_all_layers
        self.embedder = Embedder(
            f"chips-{backbone.framing}" if whole else f"docface-{fingerprint}",
            backbone.framing,
            np.asarray if whole else partial(frozen_features, backbone),
        )
        key = digest(fingerprint, _training_key(self.tuning), options.fuse, seed, run)
        self.work = cache / f"training-{key}"
        self.base = self.siblings = Siblings(backbone, all_layers=whole, shared=True)
        self.fits: dict[str, _Fit] = {}

    def fit(self, training: Training) -> None:
        self.siblings, validation, held_out = self._validated(training)
        self.chosen_threshold = threshold = error_curve(held_out).best_threshold()
        model = self.work / f"model-{len(self.fits) + 1}.safetensors"
        DocFace(self.backbone, self.siblings, self.tuning, threshold, self.seed).save(model)
        impostors = held_out.scores[held_out.labels == IMPOSTOR]
        self.fits[training.name] = _Fit(validation, (impostors.mean(), impostors.std()), model)

    def tuned(
        self, ids: Inputs, training: Training, tuning: Tuning, task: str, part: int = 0, of: int = 1
    ) -> Siblings:
        """Tune on these ID photos and their subjects' selfies, as one part of a task."""
        selfies = _inputs(training.references, training.reference_subjects)
        selfies, keys = selfies.of_subjects(ids.subjects), training.probes.embedded().keys
        faces = [keys[ids.rows], training.references.embedded().keys[selfies.rows]]
        owners = np.r_[ids.subjects, selfies.subjects].tolist()
        key = digest(np.concatenate(faces).tobytes().hex(), owners, _training_key(tuning))
        return tune(
            self.backbone,
            ids,
            selfies,
            tuning,
            seed=self.seed,
            checkpoint=self.work / f"{key}.safetensors",
            progress=lambda _, done, steps: self.progress(task, part * steps + done, of * steps),
        )

    def on_one_scale(self, scored: Sequence[ScoredFold]) -> tuple[list[ScoredFold], list[str]]:
        """Make the folds' scores fit to pool: a base model's cosines lie above a tuned one's."""
        if len({fit.validation.used for fit in self.fits.values()}) == 1:
            return list(scored), []
        return [_standardised(each, *self.fits[each.fold.name].impostors) for each in scored], [
            "Some of DocFace's folds use the base model and some a tuned one. So that they can be "
            "pooled, each cosine is given in standard deviations above its fold's validation "
            "impostors."
        ]

    def details(self, scored: Sequence[ScoredFold], score_folds: ScoreFolds) -> DocFaceResult:
        """Set the base model beside the result, and each change that `options.compare` asks for."""
        variants, measured = [], {}
        for change in _changes(self.options):
            if change[2:] not in measured:
                changed = _Changed(self, change)
                measured[change[2:]] = _rates(pooled(score_folds(changed))), np.mean(changed.counts)
            rates, subjects = measured[change[2:]]
            name = f"{subjects:,.0f} subjects" if change.comparison == "size" else change.name
            variants.append(Variant(comparison=change.comparison, name=name, **dict(rates)))
        return DocFaceResult(
            **dict(_rates(pooled(scored))),
            options=self.options,
            base=_rates(pooled(score_folds(_Networks(self.base)))),
            validations=tuple(fit.validation for fit in self.fits.values()),
            variants=tuple(variants),
        )

    def move_models(self, folder: Path) -> list[Path]:
        """Put each fold's model in the folder, and delete the checkpoints."""
        for fit in self.fits.values():
            with atomic_path(folder / fit.model.name) as scratch:
                shutil.move(fit.model, scratch)
        shutil.rmtree(self.work)
        return [folder / fit.model.name for fit in self.fits.values()]

    def _validated(self, training: Training) -> tuple[Siblings, Validation, ScoredPairs]:
        """The model to use, why, and its kind's scores on subjects that it was not trained on."""
        ids, task = _id_photos(training), f"Tuning ({training.name})"
        parts = self._validation_parts(ids)
        scores_of = [self._validator(training, subjects) for subjects in parts]
        base = ScoredPairs.joined([score(self.base) for score in scores_of])
        before = _rates(base)
        validation = Validation(fold=training.name, subjects=sum(map(len, parts)), base=before)
        if before.eer == 0:
            return self.base, validation, base
        trainings = len(parts) + (len(parts) > 1)
        scores: dict[float, list[ScoredPairs]] = {weight: [] for weight in self.base.hint_weights}
        for part, subjects in enumerate(parts):
            others = ids.take(~np.isin(ids.subjects, subjects))
            siblings = self.tuned(others, training, self.tuning, task, part, trainings)
            for weight, so_far in scores.items():
                so_far.append(scores_of[part](siblings.weigh_hints(weight)))
        tried = {weight: ScoredPairs.joined(each) for weight, each in scores.items()}
        weight = max(tried, key=lambda weight: error_curve(tried[weight]).auc())
        after = _rates(tried[weight])
        helps = after.eer < before.eer and after.auc > before.auc
        found = {"tuned": after, "hint_weight": weight, "used": helps}
        validation = validation.model_copy(update=found)
        if not helps:
            return self.base, validation, base
        if len(parts) > 1:
            siblings = self.tuned(ids, training, self.tuning, task, len(parts), trainings)
        return siblings.weigh_hints(weight), validation, tried[weight]

    def _validation_parts(self, ids: Inputs) -> list[Array]:
        """Heads are quick to train, so every train subject can be held out in turn."""
        subjects = np.random.default_rng(self.seed).permutation(np.unique(ids.subjects))
        if len(subjects) < 4:
            raise PcdataError(
                "DocFace needs 4 train subjects with an ID photo and a selfie, to tune on 2 and "
                f"validate on 2, and there are {len(subjects)}. Add subjects, or raise --folds."
            )
        if self.tuning.tunes_all_layers:
            return [subjects[: max(2, len(subjects) // _ONE_HELD_OUT_IN)]]
        return np.array_split(subjects, min(_VALIDATION_PARTS, len(subjects) // 2))

    def _validator(self, training: Training, subjects: Array) -> Callable[[Siblings], ScoredPairs]:
        """What scores all the pairs among these train subjects."""
        owners, unused = training.reference_subjects, np.empty(0)
        _, firsts, group = np.unique(owners, return_index=True, return_inverse=True)
        leaders = firsts[group] if self.options.fuse else np.arange(len(owners))
        people = Population(owners, training.probe_subjects, None, unused, unused, unused, unused)
        references = np.unique(leaders[np.isin(owners, subjects)])
        probes = np.flatnonzero(np.isin(training.probe_subjects, subjects))
        rng = np.random.default_rng(self.seed)
        pairs = all_pairs(people, references, probes, _MOST_VALIDATION_PAIRS, rng)

        def score(siblings: Siblings) -> ScoredPairs:
            networks = _Networks(siblings)
            selfies = Descriptions(networks, training.references, leaders)
            return score_pairs(networks, selfies, Descriptions(networks, training.probes), pairs)

        return score


class _Changed(_Networks):
    """Tuned in every fold, whatever validation says."""

    def __init__(self, docface: DocFaceMatcher, change: _Change) -> None:
        self.docface, self.change = docface, change
        self.counts: list[int] = []

    def fit(self, training: Training) -> None:
        docface, change, ids = self.docface, self.change, _id_photos(training)
        subjects = np.random.default_rng(docface.seed).permutation(np.unique(ids.subjects))
        kept = subjects[: max(2, round(change.share * len(subjects)))]
        task = f"Comparing ({change.name})", len(self.counts), len(docface.fits)
        self.siblings = docface.tuned(ids.of_subjects(kept), training, change.tuning, *task)
        self.siblings.weigh_hints(docface.fits[training.name].validation.hint_weight)
        self.counts.append(len(kept))


def _changes(options: DocFaceOptions) -> Iterator[_Change]:
    asked, tuning = set(options.compare), options.tuning()
    if asked & {"loss", "all"}:
        for loss, name in _LOSSES.items():
            margin = tuning.margin if loss == tuning.loss else None
            yield _Change("loss", name, tuning.model_copy(update={"loss": loss, "margin": margin}))
    if asked & {"sharing", "all"}:
        for shared, name in ((True, "Shared"), (False, "Sibling")):
            yield _Change("sharing", name, tuning.model_copy(update={"shared": shared}))
    if asked & {"size", "all"}:
        for share in _SHARES:
            yield _Change("size", f"{share:.0%} of the subjects", tuning, share)


def _inputs(faces: Faces, subjects: Array) -> Inputs:
    """Of the faces that have landmarks."""
    cached = faces.embedded()
    return Inputs(cached.table, cached.rows, subjects).take(cached.rows >= 0)


def _id_photos(training: Training) -> Inputs:
    """Of the train subjects who have a selfie."""
    selfies = _inputs(training.references, training.reference_subjects)
    return _inputs(training.probes, training.probe_subjects).of_subjects(selfies.subjects)


def _training_key(tuning: Tuning) -> str:
    """What changes the weights. A training may go on with another device."""
    return tuning.model_dump_json(exclude={"accelerator"})


def _rates(pairs: ScoredPairs) -> SelfieRates:
    curve, impostors = error_curve(pairs), int((pairs.labels == IMPOSTOR).sum())
    rates = {t: curve.fnmr_at(float(t)) if supports(impostors, t) else None for t in FMR_TARGETS}
    return SelfieRates(auc=curve.auc(), eer=curve.eer(), fnmr_at_fmr=rates)


def _standardised(fold: ScoredFold, mean: float, spread: float) -> ScoredFold:
    pairs, attacks = (
        replace(each, scores=(each.scores - mean) / spread, digital=(each.digital - mean) / spread)
        for each in (fold.pairs, fold.attacks)
    )
    threshold = float((fold.threshold - mean) / spread)
    return replace(fold, pairs=pairs, attacks=attacks, threshold=threshold)
