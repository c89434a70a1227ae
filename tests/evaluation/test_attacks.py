"""Recaptures, morphs and detectors."""

import csv
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_curve
from typer.testing import CliRunner

import pcdata
from pcdata.biometrics.detector import Detector
from pcdata.biometrics.matcher import Matcher
from pcdata.cli.app import app
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.evaluation.detection import BONA_FIDE, Verdicts, _worst, detector_rates
from pcdata.lab.evaluation.sample_scores import det_points
from pcdata.store.index import Index


@pytest.fixture(scope="module")
def attacked(imported, shoot, tmp_path_factory):
    """Each subject also has a striped recapture from each of two screens."""
    work = tmp_path_factory.mktemp("attacks")
    root = shutil.copytree(imported, work / "lab")
    for batch, screen in enumerate(("tablet", "monitor"), 2):
        files = shoot.authors_layout(work / screen, range(5), range(5, 8), [10 + batch])
        for path in files.glob("*inputfaces/*/*"):
            picture = pcdata.read_image(path)
            picture[:: batch + 1] = cv2.convertScaleAbs(picture[:: batch + 1], alpha=0.8)
            path.write_bytes(jpeg_bytes(picture))
        shoot.take(root, files)
        pcdata.amend_batch(root, batch, presentation="screen", instrument=screen)
    return root


def verdicts(bona_fide, **attacks):
    kinds = [BONA_FIDE] * len(bona_fide) + [k for k, scores in attacks.items() for _ in scores]
    scores, rows = np.concatenate([bona_fide, *attacks.values()]), np.arange(len(kinds))
    return Verdicts(rows, np.zeros(len(rows)), rows, np.array(kinds, object), scores, scores >= 8)


def test_a_detectors_rates_on_paper():
    """Bona fide scores are 0 to 9, and 8 or more is called an attack."""
    every = verdicts(np.arange(10.0), screen=np.arange(8.5, 18), copy=np.arange(4.5, 24))
    copy, screen = (detector_rates(kind, some, 0) for kind, some in every.by_kind().items())
    assert (copy.apcer, screen.apcer, copy.bpcer) == (4 / 20, 0, 2 / 10)
    assert copy.bpcer_at_apcer == {"0.1": 0.3, "0.05": 0.4, "0.01": None}
    assert screen.bpcer_at_apcer == {"0.1": 0, "0.05": None, "0.01": None}
    assert copy.d_eer == pytest.approx(0.2)
    pooled = detector_rates("all", every, 0)
    worst = _worst((copy, screen), pooled)
    assert (pooled.apcer, worst.name, worst.apcer) == (4 / 30, "copy", 0.2)
    assert worst.bpcer_at_apcer == {"0.1": 0.3, "0.05": None, "0.01": None}


@pytest.mark.parametrize("seed", range(3))
def test_a_detectors_rates_are_scikit_learns_and_pyeers(seed):
    from pyeer.eer_stats import calculate_roc, get_eer_values

    rng = np.random.default_rng(seed)
    bona_fide, attacks = rng.normal(6, 1.5, 300).round(seed), rng.normal(9, 1, 200).round(seed)
    every = verdicts(bona_fide, screen=attacks)
    rates, is_attack = detector_rates("screen", every, seed), every.kinds == "screen"
    recalls = recall_score(is_attack, every.called_attack, average=None)
    assert (rates.bpcer, rates.apcer) == pytest.approx(1 - recalls)
    bpcer, caught, _ = roc_curve(is_attack, every.scores, drop_intermediate=False)
    for target, found in rates.bpcer_at_apcer.items():
        assert found == pytest.approx(bpcer[1 - caught <= float(target) + 1e-9].min())
    curve = calculate_roc((-bona_fide).tolist(), (-attacks).tolist())[1:]
    assert rates.d_eer == pytest.approx(get_eer_values(*curve)[-1])
    assert all(low < high for low, high in rates.intervals.values())


def test_recaptures_make_no_pairs(attacked):
    result = pcdata.evaluate(attacked, "l1", protocol="everyone")
    assert result.genuine == det_points(attacked).genuine == 24
    screens = list(pcdata.open(attacked).samples(status="accepted", presentation="screen"))
    assert f"Recaptures left out, as they make no genuine pairs: {len(screens)}." in result.notes


def test_the_reference_detector_finds_screens(attacked, with_figures):
    said = CliRunner().invoke(app, ["evaluate", str(attacked), "--detector", "texture"]).stdout
    assert "Bona fide captures: 9. Attacks: 6." in said and "error rate of 0% (at most" in said
    (folder,) = attacked.glob("evaluations/detector*")
    rows = list(csv.DictReader((folder / "verdicts.csv").read_text().splitlines()))
    assert {(row["Kind"], row["Called"]) for row in rows} == {
        ("screen", "attack"),
        (BONA_FIDE,) * 2,
    }
    assert "Attack presentation classification" in (folder / "report.html").read_text("utf-8")


def test_an_instrument_that_is_left_out_is_never_trained_on(attacked):
    known = {sample.sample_id: sample for sample in pcdata.open(attacked).samples()}

    def facts(faces):
        return {(known[face].split, known[face].instrument) for face in faces.ids}

    class Spy(Detector):
        def fit(self, faces, is_attack):
            assert is_attack.tolist() == [known[f].presentation == "screen" for f in faces.ids]
            seen.append(facts(faces))

        def score(self, faces):
            seen.append(facts(faces))
            return [known[face].instrument == "tablet" for face in faces.ids]

    seen = []
    result = pcdata.evaluate(attacked, detector=Spy(), protocol="leave-instrument-out")
    order = [("train", "tablet"), ("test", "monitor"), ("train", "monitor"), ("test", "tablet")]
    assert seen == [{(split, None), (split, screen)} for split, screen in order]
    assert [(f.name, f.apcer) for f in result.folds] == [
        ("without monitor", 1),
        ("without tablet", 0),
    ]
    assert (result.attacks, result.bona_fide, result.apcer, result.bpcer) == (6, 9, 0.5, 0)


def test_a_morph_must_match_every_contributor(study, monkeypatch):
    """The scans of p0 to p3 are taken for morphs with p7. Those of p0 and p1 are like p7 too."""
    measured, samples = Index.measured, pcdata.open(study).samples(role=["portrait", "selfie"])
    known = {sample.sample_id: sample for sample in samples}
    morphs = {key for key, s in known.items() if s.device == "scanner" and s.subject < "p4"}

    def with_morphs(index, **filters):
        for each in measured(index, **filters):
            if each.row.sample_id in morphs:
                tool = {"tool": "good" if each.row.subject < "p2" else "poor"}
                row, people = (
                    each.row._replace(kind="morph", card_id=each.row.subject),
                    [each.row.subject, "p7"],
                )
                yield each._replace(row=row, pictured=people, picture_attributes=tool)
            else:
                yield each

    class Oracle(Matcher):
        def describe(self, faces):
            rows = np.zeros((len(faces), 8))
            for row, sample in zip(rows, map(known.get, faces.ids), strict=True):
                if sample:
                    row[int(sample.subject[1])] = 1
                    row[7] += sample.sample_id in morphs and sample.subject < "p2"
            return rows

        def score(self, reference, probes):
            return probes @ reference

    monkeypatch.setattr(Index, "measured", with_morphs)
    result = pcdata.evaluate(study, Oracle(), against="selfies", protocol="everyone")
    found = {(m.by, m.name): (m.captures, m.printed["0.01"].value) for m in result.mmpmr}
    tools = {("picture tool", "good"): (2, 1), ("picture tool", "poor"): (2, 0)}
    assert found == {("kind", "morph"): (4, 0.5), **tools}
    assert result.mmpmr[0].printed["0.001"] is None and result.genuine == 28
    assert [(f.kind, f.tested, f.passes_matcher) for f in result.forgeries] == [("morph", 4, 1)]
    assert "MMPMR" in Path(result.report).read_text("utf-8")
    split = pcdata.evaluate(study, Oracle(), against="selfies")
    assert not split.mmpmr and "MMPMR leaves out 4 of 4" in " ".join(split.notes)
    assert "--against selfies" in " ".join(pcdata.evaluate(study, "l1").notes)
