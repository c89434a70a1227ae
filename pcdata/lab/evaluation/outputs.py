"""The files that an evaluation leaves: score files, pair lists, models, result and report."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pcdata.biometrics.matcher import save_arrays
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR, LABEL_NAMES, OTHER_PICTURE
from pcdata.lab.evaluation.report import report_html
from pcdata.lab.evaluation.results import Evaluation
from pcdata.lab.evaluation.scoring import ScoredFold, ScoredPairs, pooled
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent, track
from pcdata.store.files import atomic_path, write_atomic

_PAIR_LISTS = "pairs.csv"  # written first, so it marks a folder as an evaluation's
_PAIR_COLUMNS = "fold,use,reference,probe,label"
_AT_ONCE = 50_000


def check_out_folder(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()) and not _is_an_evaluation(folder):
        raise PcdataError(f"{folder} holds other files. Choose a new or an empty folder.")


def _is_an_evaluation(folder: Path) -> bool:
    if not (folder / _PAIR_LISTS).is_file():
        return False
    with (folder / _PAIR_LISTS).open("rb") as file:
        return file.readline(100).strip() == _PAIR_COLUMNS.encode()


def write_outputs(
    folder: Path,
    result: Evaluation,
    corpus: Corpus,
    scored: Sequence[ScoredFold],
    progress: Progress = silent,
) -> Evaluation:
    """Returns the result with its report's path. Text files hold ids, never names."""
    pairs = pooled(scored)
    result = result.model_copy(update={"report": str(folder / "report.html")})
    files: dict[str, Iterable[str]] = {
        _PAIR_LISTS: _pair_lists(corpus, scored),
        "genuine.txt": _scores(corpus, pairs.take(pairs.labels == GENUINE)),
        "impostor.txt": _scores(corpus, pairs.take(pairs.labels == IMPOSTOR)),
        "scores.txt": _labelled_scores(pairs.take(pairs.labels != OTHER_PICTURE)),
        "report.html": [report_html(result, corpus, pairs)],
    }
    for name, text in track(files.items(), "Writing results", len(files), progress):
        with (
            atomic_path(folder / name, durable=False) as scratch,
            scratch.open("w", encoding="utf-8", newline="\n") as file,
        ):
            file.writelines(text)
    _write_models(folder, scored)
    write_atomic(folder / "result.json", result.model_dump_json(indent=2).encode())
    return result


def _write_models(folder: Path, scored: Sequence[ScoredFold]) -> None:
    for earlier in folder.glob("model-*"):
        if re.fullmatch(r"model-\d+\.(npz|safetensors)", earlier.name):
            earlier.unlink()
    for number, fold in enumerate(scored, 1):
        if fold.model:
            save_arrays(folder / f"model-{number}.npz", fold.model)


def _pair_lists(corpus: Corpus, scored: Sequence[ScoredFold]) -> Iterator[str]:
    yield f"{_PAIR_COLUMNS}\n"
    for number, each in enumerate(scored, 1):
        for use, pairs in (("train", each.fold.train), ("test", each.fold.test)):
            ids = corpus.references.ids[pairs.references], corpus.probes.ids[pairs.probes]
            labels = np.array(LABEL_NAMES, object)[pairs.labels]
            yield from _lines(f"{number},{use},%s,%s,%s\n", *ids, labels)


def _scores(corpus: Corpus, pairs: ScoredPairs) -> Iterator[str]:
    """For pyeer, which reads the last column. Nine digits keep a float32 exactly."""
    ids = corpus.references.ids[pairs.references], corpus.probes.ids[pairs.probes]
    yield from _lines("%s %s %.9g\n", *ids, pairs.scores)


def _labelled_scores(pairs: ScoredPairs) -> Iterator[str]:
    """bob.measure's two columns."""
    yield from _lines("%d %.9g\n", np.where(pairs.labels == GENUINE, 1, -1), pairs.scores)


def _lines(form: str, *columns: Array) -> Iterator[str]:
    for start in range(0, len(columns[0]), _AT_ONCE):
        some = (column[start : start + _AT_ONCE].tolist() for column in columns)
        yield "".join(map(form.__mod__, zip(*some, strict=True)))
