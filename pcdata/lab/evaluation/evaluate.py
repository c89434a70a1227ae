"""The `evaluate` verb: train on the train subjects, and score the test subjects."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pcdata.biometrics.matcher import Matcher
from pcdata.biometrics.matchers.registry import (
    DEFAULT_MATCHER,
    DOCFACE,
    make_matcher,
    matcher_name,
)
from pcdata.docface.extra import require_extra
from pcdata.docface.settings import DocFaceOptions
from pcdata.lab.evaluation import summary
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.dataset_corpus import Origins
from pcdata.lab.evaluation.outputs import check_out_folder
from pcdata.lab.evaluation.protocols.folds import DEFAULT_PROTOCOL, MOST_TEST_PAIRS, Fold
from pcdata.lab.evaluation.results import Evaluation
from pcdata.lab.evaluation.run import Run, read_datasets
from pcdata.lab.evaluation.scoring import score_folds
from pcdata.lab.evaluation.summary import forged_pairs, forgery_results
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.model.settings_file import validate_settings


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
    docface: Mapping[str, Any] | None = None,
    max_pairs: int = MOST_TEST_PAIRS,
    seed: int = 0,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Bring the build up to date, measure a matcher, and write a report and score files.

    `folds` alone chooses the k-fold protocol. `train_on` names another dataset, whose train
    subjects take the place of this one's. `as_card` quantises the references as a card does.
    `docface` holds that matcher's options, by the fields of `DocFaceOptions`.
    """
    is_docface = matcher_name(matcher) == DOCFACE
    usual = "k-fold" if is_docface and not train_on else DEFAULT_PROTOCOL
    protocol = _protocol(protocol or (usual if folds is None else "k-fold"), folds, train_on)
    if is_docface:
        measure = _docface(docface or {}, uses_templates=template != "full" or as_card or table_1)
    elif docface:
        option = next(iter(docface)).replace("_", " ")
        raise PcdataError(f"Only DocFace has the option '{option}'. Add --matcher docface.")
    else:
        prepare = summary.template_form(template, as_card)
        measure = partial(_templates, make_matcher(matcher), prepare, template, as_card, table_1)
    if out:
        check_out_folder(Path(out))
    with ExitStack() as stores:
        asked = name, train_on, origin, train_origin
        run = Run(
            *read_datasets(stores, *asked, whole=is_docface, jobs=jobs, progress=progress),
            matcher=matcher_name(matcher),
            protocol=protocol,
            folds=folds or 5,
            max_pairs=max_pairs,
            seed=seed,
            out=Path(out) if out else None,
            jobs=jobs,
            progress=progress,
        )
        return measure(run)


def _templates(
    matcher: Matcher,
    prepare: Callable[[Corpus, Fold], Corpus],
    template: str,
    as_card: bool,
    table_1: bool,
    run: Run,
) -> Evaluation:
    corpus, forged, seed = run.dataset.corpus, forged_pairs(run.dataset), run.seed
    plan = run.plan(corpus)
    scored = score_folds(
        matcher, corpus, plan, seed=seed, prepare=prepare, extra=forged, progress=run.progress
    )
    table = table_1 and summary.table_1(
        {"ann": make_matcher("ann"), run.matcher: matcher},
        corpus,
        plan,
        as_card=as_card,
        seed=seed,
        progress=run.progress,
    )
    forgeries = forgery_results(run.dataset, forged, scored)
    return run.finish(
        corpus, scored, template=template, as_card=as_card, forgeries=forgeries, table_1=table or ()
    )


def _docface(options: Mapping[str, Any], *, uses_templates: bool) -> Callable[[Run], Evaluation]:
    if uses_templates:
        fix = "Leave out --template, --as-card and --table-1; --compare gives its paper's tables"
        raise PcdataError(f"DocFace compares pictures, not a card's template. {fix}.")
    checked = validate_settings(dict(options), DocFaceOptions, "DocFace's options")
    require_extra()
    from pcdata.lab.evaluation.docface.evaluate import evaluate_docface

    return partial(evaluate_docface, options=checked)


def _protocol(protocol: str, folds: int | None, train_on: object) -> str:
    if folds is not None and protocol != "k-fold":
        raise PcdataError(f"--folds is for the k-fold protocol, not {protocol}. Leave one out.")
    if train_on and protocol == "k-fold":
        raise PcdataError("k-fold trains on the dataset's own subjects. Leave out --train-on.")
    return protocol
