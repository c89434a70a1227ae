"""What every evaluation does before and after its matcher: read the data, write the results."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.dataset_corpus import DatasetCorpus, Origins, load_corpus, trained_on
from pcdata.lab.evaluation.outputs import write_outputs
from pcdata.lab.evaluation.protocols.folds import Fold, make_folds
from pcdata.lab.evaluation.results import Evaluation
from pcdata.lab.evaluation.scoring import ScoredFold
from pcdata.lab.evaluation.summary import summarise
from pcdata.lab.opening import open_dataset
from pcdata.model.progress import Progress
from pcdata.store.store import Store


class Source(NamedTuple):
    store: Store
    dataset: DatasetCorpus


class OpenedDatasets(NamedTuple):
    sources: list[Source]
    """The tested dataset, and then the one trained on, if that is another."""
    dataset: DatasetCorpus
    """Both together."""
    notes: list[str]
    trained: str | None
    """A word for the training data, if it is not the usual."""


@dataclass(frozen=True)
class Run:
    sources: list[Source]
    dataset: DatasetCorpus
    notes: list[str]
    trained: str | None
    matcher: str
    protocol: str
    folds: int
    max_pairs: int
    seed: int
    out: Path | None
    jobs: int | None
    progress: Progress

    def plan(self, corpus: Corpus, **limits: int) -> list[Fold]:
        limits |= {"folds": self.folds, "most_pairs": self.max_pairs}
        return make_folds(self.protocol, corpus.people, seed=self.seed, **limits)

    def finish(
        self,
        corpus: Corpus,
        scored: Sequence[ScoredFold],
        notes: Sequence[str] = (),
        **described: Any,
    ) -> Evaluation:
        result = summarise(
            corpus,
            scored,
            seed=self.seed,
            dataset=self.sources[0].store.root.name,
            matcher=self.matcher,
            protocol=self.protocol,
            origin=self.dataset.origin,
            not_accepted=self.dataset.not_accepted,
            notes=[*self.notes, *notes],
            **described,
        )
        folder = self.out or self.sources[0].store.evaluations / _run_name(result, self.trained)
        for source in self.sources:
            source.store.remember_results(folder)
        return write_outputs(folder, result, corpus, scored, self.progress)


def read_datasets(
    stores: ExitStack,
    name: str | Path,
    train_on: str | Path | None,
    origin: Origins | None,
    train_origin: Origins | None,
    *,
    whole: bool,
    **how: Any,
) -> OpenedDatasets:
    """`stores` closes them. `whole` is `trained_on`'s."""
    store = _built(stores, name, **how)
    dataset = load_corpus(store, origin, None if train_on else train_origin, **how)
    if not train_on:
        notes = [f"Trained on {train_origin} captures."] if train_origin else []
        return OpenedDatasets([Source(store, dataset)], dataset, notes, train_origin)
    other_store = _built(stores, train_on, **how)
    other = load_corpus(other_store, train_origin, **how)
    both, shared = trained_on(dataset, other, whole=whole)
    note = (
        f"Trained on the {other.origin} captures of {other_store.root.name}. "
        f"Train subjects left out for being in both datasets: {shared:,}."
    )
    sources = [Source(store, dataset), Source(other_store, other)]
    return OpenedDatasets(sources, both, [note], other_store.root.name)


def _run_name(result: Evaluation, trained: str | None) -> str:
    """Runs that differ in what they measure do not overwrite each other."""
    words = [
        result.matcher,
        *(result.docface.options.changes() if result.docface else ()),
        f"{len(result.folds)}-fold" if result.protocol == "k-fold" else result.protocol,
        result.origin,
        f"from-{trained}" if trained else "",
        result.template if result.template != "full" else "",
        "as-card" if result.as_card else "",
        f"seed-{result.seed}" if result.seed else "",
    ]
    return re.sub(r"[^\w-]+", "-", "_".join(filter(None, words)))


def _built(stores: ExitStack, name: str | Path, **how: Any) -> Store:
    return stores.enter_context(open_dataset(name, "built", **how))
