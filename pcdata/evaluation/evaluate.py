"""The `evaluate` verb: train on the train subjects, and score the test subjects."""

import re
from contextlib import ExitStack, closing
from pathlib import Path

from pcdata.biometrics.matcher import Matcher
from pcdata.biometrics.matchers.registry import DEFAULT_MATCHER, make_matcher, matcher_name
from pcdata.evaluation import template_sizes
from pcdata.evaluation.cross_dataset import trained_on
from pcdata.evaluation.dataset_corpus import Origins, load_corpus
from pcdata.evaluation.forgeries import forged_pairs, forgery_results
from pcdata.evaluation.outputs import check_out_folder, write_outputs
from pcdata.evaluation.results import Evaluation
from pcdata.evaluation.scoring import score_folds
from pcdata.evaluation.summary import summarise
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.protocols.folds import DEFAULT_PROTOCOL, MOST_TEST_PAIRS, make_folds
from pcdata.store.store import Store

EVALUATIONS_FOLDER = "evaluations"


def evaluate(
    name: str | Path,
    matcher: str | Matcher = DEFAULT_MATCHER,
    *,
    protocol: str | None = None,
    folds: int | None = None,
    train_on: str | Path | None = None,
    origin: Origins | None = None,
    train_origin: Origins | None = None,
    template: str = "full",
    as_card: bool = False,
    table_1: bool = False,
    max_pairs: int = MOST_TEST_PAIRS,
    seed: int = 0,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a matcher on a built dataset, and write a report, score files and pair lists.

    `folds` alone chooses the k-fold protocol. `train_on` names another dataset, whose train
    subjects take the place of this one's. `as_card` quantises the references as a card does.
    """
    protocol = _protocol(protocol, folds, train_on)
    label, chosen = matcher_name(matcher), make_matcher(matcher)
    prepare, notes = template_sizes.template_form(template, as_card), []
    if out:
        check_out_folder(Path(out))
    with ExitStack() as stores:
        store = stores.enter_context(closing(Store(name)))
        own_training = None if train_on else train_origin
        dataset = load_corpus(store, origin, own_training, jobs=jobs, progress=progress)
        if train_on:
            other_store = stores.enter_context(closing(Store(train_on)))
            other = load_corpus(other_store, train_origin, jobs=jobs, progress=progress)
            dataset, shared = trained_on(dataset, other)
            notes.append(
                f"Trained on the {other.origin} captures of {other_store.root.name}. "
                f"Train subjects left out for being in both datasets: {shared:,}."
            )
        elif train_origin:
            notes.append(f"Trained on {train_origin} captures.")
        corpus, forged = dataset.corpus, forged_pairs(dataset)
        plan = make_folds(
            protocol, corpus.people, folds=folds or 5, seed=seed, most_pairs=max_pairs
        )
        scored = score_folds(
            chosen, corpus, plan, seed=seed, prepare=prepare, extra=forged, progress=progress
        )
        table = table_1 and template_sizes.table_1(
            {"ann": make_matcher("ann"), label: chosen},
            corpus,
            plan,
            as_card=as_card,
            seed=seed,
            progress=progress,
        )
        result = summarise(
            corpus,
            scored,
            seed=seed,
            dataset=store.root.name,
            matcher=label,
            protocol=protocol,
            origin=dataset.origin,
            template=template,
            as_card=as_card,
            not_accepted=dataset.not_accepted,
            forgeries=forgery_results(dataset, forged, scored),
            table_1=table or (),
            notes=notes,
        )
        trained = Path(train_on).resolve().name if train_on else train_origin
        folder = Path(out) if out else store.root / EVALUATIONS_FOLDER / _run_name(result, trained)
        return write_outputs(folder, result, corpus, scored, progress)


def _protocol(protocol: str | None, folds: int | None, train_on: object) -> str:
    protocol = protocol or (DEFAULT_PROTOCOL if folds is None else "k-fold")
    if folds is not None and protocol != "k-fold":
        raise PcdataError(f"--folds is for the k-fold protocol, not {protocol}. Leave one out.")
    if train_on and protocol == "k-fold":
        raise PcdataError("k-fold trains on the dataset's own subjects. Leave out --train-on.")
    return protocol


def _run_name(result: Evaluation, trained: str | None) -> str:
    """Runs that differ in what they measure do not overwrite each other."""
    words = [
        result.matcher,
        f"{len(result.folds)}-fold" if result.protocol == "k-fold" else result.protocol,
        result.origin,
        f"from-{trained}" if trained else "",
        result.template if result.template != "full" else "",
        "as-card" if result.as_card else "",
        f"seed-{result.seed}" if result.seed else "",
    ]
    return re.sub(r"[^\w-]+", "-", "_".join(filter(None, words)))
