"""The self-contained HTML report."""

from base64 import b64encode
from typing import NamedTuple

import jinja2
import numpy as np

from pcdata.biometrics.matcher import Faces
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import shrink_to
from pcdata.lab.evaluation import tables
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.docface.tables import docface_tables
from pcdata.lab.evaluation.plots import plots
from pcdata.lab.evaluation.protocols.pairs import GENUINE, IMPOSTOR
from pcdata.lab.evaluation.results import Evaluation
from pcdata.lab.evaluation.scoring import ScoredPairs
from pcdata.model.arrays import Array
from pcdata.model.errors import UnreadableFile

_PAIRS_SHOWN, _FAILURES_SHOWN, _THUMBNAIL_PX = 10, 20, 200
_FACET_TITLES = {
    "tilt_deg": "tilt (degrees)",
    "px_per_mm": "resolution (pixels a millimetre)",
    "blur_mm": "blur (millimetres)",
}


class _Picture(NamedTuple):
    face_id: str
    subject: str | None
    jpeg: bytes | None


def report_html(result: Evaluation, corpus: Corpus, pairs: ScoredPairs) -> str:
    genuine, impostor = (pairs.take(pairs.labels == label) for label in (GENUINE, IMPOSTOR))
    threshold = result.folds[0].threshold if len(result.folds) == 1 else None
    breakdowns = [tables.groups_table("By fold", result.folds)] + [
        tables.groups_table(f"By {_FACET_TITLES.get(facet, facet)}", groups)
        for facet, groups in result.groups.items()
    ]
    failed = set(result.failed_samples[:_FAILURES_SHOWN])
    failed_rows = [row for row, face_id in enumerate(corpus.probes.ids) if face_id in failed]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pcdata.lab.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["base64"] = lambda content: b64encode(content).decode()
    return pages.get_template("report.html").render(
        result=result,
        setting=tables.setting(result),
        counts=tables.counts(result),
        rates=tables.rates_table(result),
        further=tables.further_tables(result) + docface_tables(result.docface),
        breakdowns=breakdowns,
        plots=plots(genuine.scores, impostor.scores, threshold),
        worst={
            "Lowest genuine scores": _worst(corpus, genuine, genuine.scores),
            "Highest impostor scores": _worst(corpus, impostor, -impostor.scores),
        },
        failures=[_probe(corpus, row) for row in failed_rows],
    )


def _worst(
    corpus: Corpus, pairs: ScoredPairs, merit: Array
) -> list[tuple[float, _Picture, _Picture]]:
    """The worst pair of each subject, since a burst would fill the page with one face."""
    order = np.argsort(merit, kind="stable")
    _, firsts = np.unique(corpus.people.probe_subjects[pairs.probes[order]], return_index=True)
    shown = pairs.take(order[np.sort(firsts)[:_PAIRS_SHOWN]])
    owners = corpus.people.reference_subjects
    return [
        (score, _picture(corpus.references, row, corpus.names[owners[row]]), _probe(corpus, probe))
        for score, row, probe in zip(shown.scores, shown.references, shown.probes, strict=True)
    ]


def _probe(corpus: Corpus, row: int) -> _Picture:
    return _picture(corpus.probes, row, corpus.names[corpus.people.probe_subjects[row]])


def _picture(faces: Faces, row: int, subject: str | None) -> _Picture:
    try:
        jpeg = jpeg_bytes(shrink_to(faces.image(row), _THUMBNAIL_PX), 85) if subject else None
    except (UnreadableFile, FileNotFoundError):
        jpeg = None
    return _Picture(faces.ids[row], subject, jpeg)
