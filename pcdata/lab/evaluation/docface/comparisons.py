"""The paper's Table 1 and Figure 7: the same folds, with one thing changed at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcdata.docface.settings import DocFaceOptions, Tuning
from pcdata.lab.evaluation.docface.folds import FoldOutcome, Trainer, verification
from pcdata.lab.evaluation.results import Variant
from pcdata.lab.evaluation.scoring import ScoredPairs

_LOSSES = {"l2-softmax": "L2-Softmax", "am-softmax": "AM-Softmax", "mps": "MPS"}
_SHARES = (1 / 8, 3 / 8, 5 / 8, 1)  # the paper's 1,000, 3,000, 5,000 and 7,932 pairs


class _Change(NamedTuple):
    comparison: str
    name: str
    tuning: Tuning
    share: float = 1


def compare(
    trainer: Trainer, folds: Sequence[FoldOutcome], options: DocFaceOptions
) -> list[Variant]:
    measured: dict[tuple[Tuning, float], tuple[ScoredPairs, float]] = {}
    variants = []
    for change in _changes(options):
        if (change.tuning, change.share) not in measured:
            measured[change.tuning, change.share] = _measure(trainer, folds, change)
        pairs, subjects = measured[change.tuning, change.share]
        name = f"{subjects:,.0f} subjects" if change.comparison == "size" else change.name
        rates = dict(verification(pairs))
        variants.append(Variant(comparison=change.comparison, name=name, **rates))
    return variants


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


def _measure(
    trainer: Trainer, folds: Sequence[FoldOutcome], change: _Change
) -> tuple[ScoredPairs, float]:
    """The pooled test pairs, and the mean number of subjects trained on."""
    scored, counts = [], []
    for number, outcome in enumerate(folds):
        fold = outcome.scored.fold
        ids = trainer.train_ids(fold)
        subjects = np.random.default_rng(trainer.seed).permutation(np.unique(ids.subjects))
        counts.append(max(2, round(change.share * len(subjects))))
        ids, task = ids.of_subjects(subjects[: counts[-1]]), f"Comparing ({change.name})"
        siblings = trainer.tuned(ids, change.tuning, task, number, len(folds))
        siblings.weigh_hints(outcome.validation.hint_weight)
        scored.append(trainer.tested.scored(siblings, fold.test))
    return ScoredPairs.joined(scored), float(np.mean(counts))
