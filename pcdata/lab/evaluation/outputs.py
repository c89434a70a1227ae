"""Where an evaluation's files go, and writing them: scores, models, tables, figures and report."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
import orjson

from pcdata.lab.evaluation import tables, wording
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.detection import BONA_FIDE, Verdicts
from pcdata.lab.evaluation.plots import Plot, detector_plots, matcher_plots
from pcdata.lab.evaluation.protocols.pairs import (
    GENUINE,
    IMPOSTOR,
    LABEL_NAMES,
    OTHER_PICTURE,
    Pairs,
)
from pcdata.lab.evaluation.report import WorstPairs, report_html, worst_pairs
from pcdata.lab.evaluation.results import Detection, Evaluation
from pcdata.lab.evaluation.scoring import ScoredPairs, as_digital, pooled
from pcdata.lab.evaluation.study import Trial
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, track
from pcdata.store.files import atomic_path, names_in, write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store

# One of these is written first, so its heading marks a folder as an evaluation's.
_HEADINGS = {
    "pairs.csv": b"fold,use,reference,probe,label\n",
    "verdicts.csv": b"Fold,Sample,Kind,Score,Called\n",
}
_AT_ONCE = 100_000
_LONGEST_NAME = 120

Result = TypeVar("Result", Evaluation, Detection)
AnyPairs = TypeVar("AnyPairs", bound=Pairs)
_Files: TypeAlias = dict[str, Iterable[bytes]]


def results_folder(store: Store) -> Path:
    """Give the folder for a dataset's runs. A release and a read-only dataset have it outside."""
    if store.is_stand_in:
        return Path.cwd() / f"{store.root.name}-evaluations"
    return store.evaluations


def cache_folder(store: Store) -> Path:
    """Give the folder for a dataset's embeddings. Those of a stand-in pass with it."""
    if store.is_stand_in:  # whose own are links to files that cannot grow
        return Derived.SCRATCH.within(store.root) / "features"
    return Derived.FEATURES.within(store.root)


def check_out_folder(folder: Path) -> None:
    """Refuse a folder that holds anything but an earlier evaluation."""
    if folder.is_file() or (names_in(folder) and not _is_an_evaluation(folder)):
        raise PcdataError(f"{folder} holds other files. Choose a new or an empty folder.")


def file_name(words: str) -> str:
    """Turn any text into a name that every system allows."""
    name = re.sub(r"[^\w-]+", "-", words)
    return name if len(name.encode()) <= _LONGEST_NAME else f"{name[:40]}-{digest(words)}"


def write_evaluation(
    folder: Path, result: Evaluation, trials: Sequence[Trial], with_faces: bool, progress: Progress
) -> Evaluation:
    """Write the files, and give the result with their names. Scores go by ids, never by names."""
    files: _Files = {}
    places = ["", *(f"matcher-{number}/" for number in range(2, len(trials) + 1))]
    for place, trial in zip(places, trials, strict=True):
        if not place or trial.scored[0].fold is not trials[0].scored[0].fold:
            files[f"{place}pairs.csv"] = _pair_lists(trial)
        files |= {place + name: lines for name, lines in _score_files(trial).items()}
    if (discard := tables.discard_table(result)).rows:
        files["tables/discard.csv"] = [discard.as_csv().encode("utf-8-sig")]
    progress("Drawing figures", 0, 0)
    worst = [worst_pairs(trial, with_faces) for trial in trials]
    result = _write(folder, result, files, list(matcher_plots(trials)), worst, progress)
    saved = (t.save_models(folder / place) for place, t in zip(places, trials, strict=True))
    models = [path.relative_to(folder).as_posix() for paths in saved for path in paths]
    return _finish(folder, result.model_copy(update={"files": (*result.files, *models)}))


def write_detection(
    folder: Path, result: Detection, corpus: Corpus, verdicts: Verdicts, progress: Progress
) -> Detection:
    """Write the files, and give the result with their names."""
    calls = np.where(verdicts.called_attack, "attack", BONA_FIDE).tolist()
    scores = [
        tables.Number(None if np.isnan(score) else score) for score in verdicts.scores.tolist()
    ]
    rows = zip(
        verdicts.folds,
        corpus.probes.ids[verdicts.probes],
        verdicts.kinds,
        scores,
        calls,
        strict=True,
    )
    header = _HEADINGS["verdicts.csv"].decode().strip().split(",")
    files: _Files = {
        "verdicts.csv": [tables.ResultTable("", "", header, list(rows)).as_csv().encode()]
    }
    plots = list(detector_plots(verdicts.answered()))
    return _finish(folder, _write(folder, result, files, plots, (), progress))


def _write(
    folder: Path,
    result: Result,
    files: _Files,
    plots: Sequence[Plot],
    worst: Sequence[WorstPairs],
    progress: Progress,
) -> Result:
    found = {"finding": wording.finding(result), "report": str(folder / "report.html")}
    result = result.model_copy(update=found)
    for table in (*tables.main_tables(result), *tables.breakdowns(result)):
        # Excel reads UTF-8 only with its byte order mark.
        files[_free(files, "tables", table.name, ".csv")] = [table.as_csv().encode("utf-8-sig")]
        files[_free(files, "tables", table.name, ".tex")] = [table.as_latex().encode()]
    for plot in plots:
        files[_free(files, "figures", plot.name, ".pdf")] = [plot.pdf]
    files["report.html"] = [report_html(result, plots, worst).encode()]
    _clear_earlier_run(folder, but=files)
    for name, content in track(files.items(), "Writing results", len(files), progress):
        with atomic_path(folder / name, durable=False) as scratch, scratch.open("wb") as file:
            file.writelines(content)
    return result.model_copy(update={"files": (*files, "result.json")})


def _finish(folder: Path, result: Result) -> Result:
    write_atomic(folder / "result.json", result.model_dump_json(indent=2).encode())
    return result


def check_outside(store: Store, folder: Path) -> None:
    """Refuse a folder that lies within the release or dataset of this stand-in."""
    if folder.resolve().is_relative_to(store.resolve(".").resolve()):
        fix = "Name a folder outside it with --out"
        raise PcdataError(
            f"{store.root.name} is a release or read-only, so it takes no results. {fix}."
        )


def _is_an_evaluation(folder: Path) -> bool:
    for name, heading in _HEADINGS.items():
        with suppress(OSError), (folder / name).open("rb") as file:
            if file.readline(100) == heading:
                return True
    return False


def _clear_earlier_run(folder: Path, but: Iterable[str]) -> None:
    """Delete what its result lists, so that no old figure passes for a new one."""
    listed: set[str] = set()
    with suppress(OSError, ValueError):
        listed = set(json.loads((folder / "result.json").read_bytes()).get("files", ())) - set(but)
    for path in sorted(folder.rglob("*"), reverse=True):
        name = path.relative_to(folder).as_posix()
        if name in listed or re.fullmatch(r"model-\d+\.(npz|safetensors)", name):
            path.unlink()
        elif any(each.startswith(f"{name}/") for each in listed) and not any(path.iterdir()):
            path.rmdir()


def _free(files: _Files, folder: str, name: str, suffix: str) -> str:
    """Two attributes or models may differ only in what a file's name cannot hold."""
    path = f"{folder}/{file_name(name).lower()}{suffix}"
    return path.replace(suffix, f"-{digest(name, length=6)}{suffix}") if path in files else path


def _score_files(trial: Trial) -> _Files:
    corpus, pairs = trial.corpus, pooled(trial.scored)
    sides = {"genuine.txt": GENUINE, "impostor.txt": IMPOSTOR}
    files: _Files = {name: _scores(corpus, pairs, label) for name, label in sides.items()}
    files["scores.txt"] = _labelled_scores(pairs)
    if trial.result.digital:
        digital = as_digital(pairs, corpus)
        digital_corpus = replace(corpus, probes=corpus.digital)
        digital = replace(digital, probes=corpus.shows[digital.probes])
        files |= {
            f"digital-{n}": _scores(digital_corpus, digital, label) for n, label in sides.items()
        }
    if forged := ScoredPairs.joined([fold.attacks for fold in trial.scored]):
        files["forged.txt"] = _scores(corpus, forged, IMPOSTOR)
    return files


def _pair_lists(trial: Trial) -> Iterator[bytes]:
    yield _HEADINGS["pairs.csv"]
    labels = np.array(LABEL_NAMES, "S")
    for number, each in enumerate(trial.scored, 1):
        for use, pairs, corpus in (
            ("train", each.fold.train, trial.teachers),
            ("test", each.fold.test, trial.corpus),
        ):
            for some, *ids in _with_ids(corpus, pairs):
                start = np.full(len(some), f"{number},{use}".encode())
                yield _lines(b",", start, *ids, labels[some.labels])


def _scores(corpus: Corpus, pairs: ScoredPairs, label: int) -> Iterator[bytes]:
    """For pyeer, which reads the last column."""
    for some, *ids in _with_ids(corpus, pairs.take(pairs.labels == label)):
        yield _lines(b" ", *ids, _as_text(some.scores))


def _labelled_scores(pairs: ScoredPairs) -> Iterator[bytes]:
    """bob.measure's two columns."""
    for some in _in_parts(pairs.take(pairs.labels != OTHER_PICTURE)):
        yield _lines(b" ", np.where(some.labels == GENUINE, b"1", b"-1"), _as_text(some.scores))


def _in_parts(pairs: AnyPairs) -> Iterator[AnyPairs]:
    return (pairs.take(np.s_[at : at + _AT_ONCE]) for at in range(0, len(pairs), _AT_ONCE))


def _with_ids(corpus: Corpus, pairs: AnyPairs) -> Iterator[tuple[AnyPairs, Array, Array]]:
    references, probes = corpus.references.ids.astype("S"), corpus.probes.ids.astype("S")
    return ((some, references[some.references], probes[some.probes]) for some in _in_parts(pairs))


def _as_text(scores: Array) -> Array:
    """With the fewest digits that keep a float32 exactly."""
    return np.array(orjson.dumps(scores, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b","))


def _lines(separator: bytes, *columns: Array) -> bytes:
    """Join columns of ASCII as one block, which is far quicker than line by line."""
    gaps = [np.full(len(columns[0]), gap) for gap in [separator] * (len(columns) - 1) + [b"\n"]]
    fields = [field for two in zip(columns, gaps, strict=True) for field in two]
    return np.rec.fromarrays(fields).tobytes().replace(b"\0", b"")
