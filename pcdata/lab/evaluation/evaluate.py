"""The `evaluate` verb: check what is asked, open the data, measure, and write the results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from pcdata.biometrics.detector import Detector
from pcdata.biometrics.matcher import Matcher
from pcdata.biometrics.matchers.registry import (
    DEFAULT_MATCHER,
    DOCFACE,
    make_detector,
    make_matcher,
    name_of,
)
from pcdata.docface.extra import require_extra
from pcdata.docface.settings import DocFaceOptions
from pcdata.lab.evaluation import outputs
from pcdata.lab.evaluation.detection import detect, summarise_detection
from pcdata.lab.evaluation.embeddings import EmbeddingCache
from pcdata.lab.evaluation.protocols.folds import (
    DEFAULT_PROTOCOL,
    EVERYONE,
    MOST_TEST_PAIRS,
    check_protocol,
)
from pcdata.lab.evaluation.results import Detection, Evaluation
from pcdata.lab.evaluation.sources import (
    Origins,
    Source,
    as_teachers,
    check_references,
    read_source,
)
from pcdata.lab.evaluation.study import Plan, Study
from pcdata.lab.opening import open_dataset
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.model.settings_file import validate_settings

Choice: TypeAlias = str | Path | Matcher


@overload
def evaluate(name: str | Path, *, detector: str | Detector, **options: Any) -> Detection: ...
@overload
def evaluate(
    name: str | Path,
    matcher: Choice | Sequence[Choice] | None = None,
    *,
    detector: None = None,
    **options: Any,
) -> Evaluation: ...
@overload
def evaluate(name: str | Path, matcher: Any, **options: Any) -> Evaluation | Detection: ...
def evaluate(  # type: ignore[misc]
    name: str | Path,
    matcher: Choice | Sequence[Choice] | None = None,
    *,
    against: Literal["originals", "selfies"] | None = None,
    detector: str | Detector | None = None,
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
) -> Evaluation | Detection:
    """Measure matchers or a detector, and write a report with its tables, figures and scores.

    The build is brought up to date first. Rates are fractions.

    Args:
        name: A dataset's folder, or a release's.
        matcher: A name, an ONNX file, `module:Class` or a `Matcher`; or a list of them to compare.
        against: What captures are matched to: `originals`, or `selfies` (DocFace's default).
        detector: `texture`, `module:Class` or a `Detector`, to be tested in place of a matcher.
        protocol: `all-pairs`, `paper`, `k-fold`, `everyone`, `leave-device-out`,
            `leave-printer-out` or, for a detector, `leave-instrument-out`.
        folds: The number of folds. Given alone, it chooses k-fold.
        train_on: Another dataset, whose train subjects take the place of this one's.
        origin: The captures to use: `real`, `simulated` or `all`. By default real, if any are.
        train_origin: The captures to train on, if not the same.
        template: `full`, or a size to which a PCA compresses the templates.
        as_card: Quantise the references as a card does.
        table_1: Add the paper's Table 1, with this dataset's figures.
        docface: That matcher's options, by the fields of `DocFaceOptions`.
        max_pairs: Past this many test pairs, the impostors are sampled.
        seed: Fixes every random choice.
        out: A folder for the results. By default they go to the dataset's `evaluations/`, and
            those of a release or a read-only dataset to `NAME-evaluations/` in the current folder.
        jobs: Worker processes.
        progress: Hears of the work.

    Example:
        >>> study = pcdata.evaluate("lab", ["dlib", "card"], against="selfies", protocol="everyone")
        >>> [(each.matcher, each.digital.eer, each.eer) for each in study.matchers]
    """
    choices = [matcher] if isinstance(matcher, str | Path) else matcher
    choices = choices if isinstance(choices, Sequence | None) else [choices]
    has_docface = DOCFACE in map(name_of, choices or ())
    usual = "k-fold" if folds is not None or (has_docface and not train_on) else DEFAULT_PROTOCOL
    protocol, out = protocol or usual, Path(out) if out else None
    _check_protocol(protocol, folds, train_on, train_origin)
    plan = Plan(protocol, folds or 5, max_pairs, seed, template, as_card, table_1)
    if detector is not None:
        if choices or against or docface or plan.changes_templates:
            raise PcdataError("A detector compares no faces. Leave out the options for matchers.")
        tested = make_detector(detector)
        plan.check_training(name_of(detector), tested.needs_training)
    else:
        against = against or ("selfies" if has_docface else "originals")
        matchers = _matchers(choices or [DEFAULT_MATCHER], docface or {})
        plan.check(matchers, against)
    if out:
        outputs.check_out_folder(out)

    origins = origin, train_origin
    how = {"against": against, "whole": has_docface, "jobs": jobs}
    with _opened(name, train_on, origins, out, progress, **how) as (source, teachers, notes):
        run = {
            "dataset": source.store.root.name,
            "protocol": protocol,
            "origin": source.origin,
            "not_accepted": source.count(status=["review", "rejected"]),
        }
        trained = teachers.store.root.name if train_on else train_origin
        words = [plan.name, source.origin, f"from-{trained}" if trained else "", *plan.changes]
        if detector is not None:
            verdicts = detect(tested, source, teachers, protocol, plan.folds, seed, progress)
            found = summarise_detection(
                verdicts, source.corpus, seed, notes, detector=name_of(detector), **run
            )
            folder = _folder(out, source, teachers, ["detector", found.detector, *words])
            return outputs.write_detection(folder, found, source.corpus, verdicts, progress)
        study = Study(source, teachers, plan, against == "selfies", progress)
        result = study.run(matchers, notes, **run)
        folder = _folder(out, source, teachers, [*study.name(), *words])
        with_faces = not source.store.is_stand_in  # whose withdrawals could not reach them
        return outputs.write_evaluation(folder, result, study.trials, with_faces, progress)


def _check_protocol(protocol: str, folds: int | None, train_on: object, trained: object) -> None:
    check_protocol(protocol)
    if folds is not None and protocol != "k-fold":
        raise PcdataError(f"--folds is for the k-fold protocol, not {protocol}. Leave one out.")
    if train_on and protocol == "k-fold":
        raise PcdataError("k-fold trains on the dataset's own subjects. Leave out --train-on.")
    if (train_on or trained) and protocol == EVERYONE:
        fix = "Leave out --train-on and --train-origin"
        raise PcdataError(f"--protocol everyone trains nothing. {fix}.")


def _matchers(
    choices: Sequence[Choice], options: Mapping[str, Any]
) -> dict[str, Matcher | DocFaceOptions]:
    """By name, in order. DocFace goes as its options, since it is slow to load."""
    names = [name_of(choice) for choice in choices]
    if options and DOCFACE not in names:
        option = next(iter(options)).replace("_", " ")
        raise PcdataError(f"Only DocFace has the option '{option}'. Add --matcher docface.")
    made: dict[str, Matcher | DocFaceOptions] = {}
    for place, (name, choice) in enumerate(zip(names, choices, strict=True)):
        if choice in choices[:place] or names[: place + 1].count(DOCFACE) > 1:
            raise PcdataError(f"The matcher {name} is named twice. Name it once.")
        if name == DOCFACE:
            made[name] = validate_settings(dict(options), DocFaceOptions, "DocFace's options")
            require_extra()
        else:
            made[name if names.count(name) == 1 else f"{name} ({place + 1})"] = make_matcher(choice)
    return made


@contextmanager
def _opened(
    name: str | Path,
    train_on: str | Path | None,
    origins: tuple[Origins | None, Origins | None],
    out: Path | None,
    progress: Progress,
    **how: Any,
) -> Iterator[tuple[Source, Source, list[str]]]:
    """The tested dataset, the one trained on (by default the same), and notes on them.

    A detector has nothing `against`. With `whole`, all of the one is tested and all of the other
    is trained on.
    """
    (origin, train_origin), jobs = origins, how["jobs"]

    def read(name: str | Path, *origins: Origins | None) -> Source:
        opened = open_dataset(
            name, "built", reading=True, or_release=True, jobs=jobs, progress=progress
        )
        store = stores.enter_context(opened)
        if store.is_stand_in:  # before the work, and not after it
            outputs.check_outside(store, out or outputs.results_folder(store))
        check_references(store, how["against"])
        cache = EmbeddingCache(outputs.cache_folder(store), jobs, progress)
        return read_source(store, cache, *origins, for_detector=not how["against"])

    with ExitStack() as stores:
        tested = teachers = read(name, origin, None if train_on else train_origin)
        notes = [f"Trained on {train_origin} captures."] if train_origin else []
        if train_on:
            other = read(train_on, train_origin)
            teachers, shared = as_teachers(other, tested, whole=how["whole"])
            tested = tested.all_tested() if how["whole"] else tested
            notes = [
                f"Trained on the {other.origin} captures of {other.store.root.name}. "
                f"Train subjects left out for being in both datasets: {shared:,}."
            ]
        yield tested, teachers, notes


def _folder(out: Path | None, tested: Source, teachers: Source, words: Sequence[str]) -> Path:
    """Runs that differ in what they measure do not overwrite each other."""
    name = outputs.file_name("_".join(filter(None, words)))
    folder = out or outputs.results_folder(tested.store) / name
    for source in (tested, teachers):
        if not source.store.is_stand_in:
            source.store.remember_results(folder)
    return folder
