"""The self-contained HTML report."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import jinja2
import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import shrink_to
from pcdata.lab.evaluation import tables, wording
from pcdata.lab.evaluation.corpus import MEASURE_EDGES, Corpus
from pcdata.lab.evaluation.plots import Plot
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR
from pcdata.lab.evaluation.results import Detection, Evaluation
from pcdata.lab.evaluation.scoring import ScoredPairs, pooled
from pcdata.lab.evaluation.study import Trial
from pcdata.lab.evaluation.summary import FEW_SUBJECTS, STARTING_FNMR
from pcdata.model.arrays import Array
from pcdata.model.errors import UnreadableFile

_PAIRS_SHOWN, _FAILURES_SHOWN, _THUMBNAIL_PX = 10, 20, 200

WorstPairs: TypeAlias = dict[str, Any]


class _Thumbnail(NamedTuple):
    face_id: str
    subject: str | None
    jpeg: bytes | None


def report_html(
    result: Evaluation | Detection, plots: Sequence[Plot], worst: Sequence[WorstPairs] = ()
) -> str:
    """Render the report of some matchers, with the `worst` pairs of each, or of a detector."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pcdata.lab.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["base64"] = lambda content: b64encode(content).decode()
    return pages.get_template("report.html").render(
        result=result,
        setting=wording.setting(result),
        counts=wording.counts(result),
        terms=wording.terms(result),
        tables=tables.main_tables(result),
        breakdowns=tables.breakdowns(result),
        folded=[f"by-{measure}" for measure in MEASURE_EDGES],
        few_subjects=FEW_SUBJECTS,
        starting_fnmr=wording.percent(STARTING_FNMR),
        plots=plots,
        trials=worst,
    )


def worst_pairs(trial: Trial, with_faces: bool) -> WorstPairs:
    """Pick the pairs and failures to show: with pictures and names, or by their ids alone."""
    corpus, pairs = trial.corpus, pooled(trial.scored)
    if not with_faces:
        corpus = replace(corpus, names=[None] * len(corpus.names))
    genuine, impostor = (pairs.take(pairs.labels == label) for label in (GENUINE, IMPOSTOR))
    failed = np.concatenate([fold.failed for fold in trial.scored])[:_FAILURES_SHOWN]
    return {
        "result": trial.result,
        "worst": {
            "Lowest genuine scores": _worst(corpus, genuine, genuine.scores),
            "Highest impostor scores": _worst(corpus, impostor, -impostor.scores),
        },
        "failures": [_probe(corpus, row) for row in failed],
    }


def _worst(
    corpus: Corpus, pairs: ScoredPairs, merit: Array
) -> list[tuple[float, _Thumbnail, _Thumbnail]]:
    """The worst pair of each subject, since a burst would fill the page with one face."""
    subjects, least = (
        corpus.people.probe_subjects[pairs.probes],
        np.full(len(corpus.names), np.inf, merit.dtype),
    )
    np.minimum.at(least, subjects, merit)
    rows = np.flatnonzero(merit == least[subjects])
    rows = rows[np.unique(subjects[rows], return_index=True)[1]]
    shown = pairs.take(rows[np.argsort(merit[rows], kind="stable")[:_PAIRS_SHOWN]])
    owners = corpus.people.reference_subjects
    return [
        (score, _picture(corpus.references, row, corpus.names[owners[row]]), _probe(corpus, probe))
        for score, row, probe in zip(shown.scores, shown.references, shown.probes, strict=True)
    ]


def _probe(corpus: Corpus, row: int) -> _Thumbnail:
    return _picture(corpus.probes, row, corpus.names[corpus.people.probe_subjects[row]])


def _picture(faces: Faces, row: int, subject: str | None) -> _Thumbnail:
    try:
        jpeg = jpeg_bytes(shrink_to(faces.image(row), _THUMBNAIL_PX), 85) if subject else None
    except (UnreadableFile, FileNotFoundError):
        jpeg = None
    return _Thumbnail(faces.ids[row], subject, jpeg)
