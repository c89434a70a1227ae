import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import pcdata
from pcdata.biometrics.matcher import Matcher
from pcdata.biometrics.matchers.l1 import L1Matcher
from pcdata.biometrics.matchers.learned import LearnedMatcher
from pcdata.biometrics.matchers.registry import MATCHERS
from pcdata.biometrics.template_codec import TemplatePca
from pcdata.cli.app import app
from pcdata.lab.evaluation.evaluate import evaluate
from pcdata.lab.evaluation.sample_scores import det_points, sample_scores
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store


class Spy(L1Matcher):
    def __init__(self):
        self.seen = []

    def fit(self, training):
        self.seen.append(set(training.probes.ids))


def samples(dataset, **filters):
    return {sample.sample_id: sample for sample in Store(dataset).index.samples(**filters)}


def test_the_command_keeps_the_contract_and_leaves_its_files(lab):
    result = json.loads(CliRunner().invoke(app, ["evaluate", str(lab), "--json"]).stdout)
    assert [result[key] for key in ("auc", "eer", "genuine", "impostor", "failed")] == [
        1,
        0,
        9,
        18,
        0,
    ]
    assert result["fnmr_at_fmr"] == {"0.01": None, "0.001": None, "0.0001": None}
    assert "too few" in result["cautions"]["eer"]
    folder, split = Path(result["report"]).parent, samples(lab)
    listed = list(csv.DictReader((folder / "pairs.csv").read_text().splitlines()))
    assert len(listed) == 30 + 27 and all(split[row["probe"]].split == row["use"] for row in listed)
    assert LearnedMatcher.load(folder / "model-1.npz").arrays["projection"].shape == (296, 296)
    assert json.loads((folder / "result.json").read_text()) == result


def test_pyeer_gets_the_same_eer_from_the_score_files(lab, tmp_path):
    from pyeer.eer_stats import calculate_roc, get_eer_values

    class Weak(Matcher):
        def score(self, reference, probes):
            return -np.abs(probes[:, 3] - reference[3])

    result = evaluate(lab, Weak(), folds=2, out=tmp_path / "out")
    genuine, impostor = (
        np.loadtxt(tmp_path / f"out/{n}.txt", usecols=2) for n in ("genuine", "impostor")
    )
    assert (
        0 < result.eer == pytest.approx(get_eer_values(*calculate_roc(genuine, impostor)[1:])[-1])
    )
    labels, scores = np.loadtxt(tmp_path / "out/scores.txt", unpack=True)
    assert np.array_equal(scores[labels == 1], genuine) and (labels == -1).sum() == result.impostor


def test_a_matcher_may_use_pixels_and_its_failures_are_shown(lab):
    unreadable = min(samples(lab, split="test"))

    class Pixels(Matcher):
        def describe(self, faces):
            assert faces.landmarks(0).shape == (68, 2)
            rows = np.array(
                [cv2.resize(faces.image(n), (16, 16)).ravel() for n in range(len(faces))]
            )
            return np.where((faces.ids == unreadable)[:, None], np.nan, rows)

        def score(self, reference, probes):
            return np.corrcoef(reference, probes)[0, 1:]

    result = evaluate(lab, Pixels())
    assert (result.eer, result.genuine, result.failed_samples) == (0, 8, (unreadable,))
    assert result.groups["device"][0].failed == result.failed == 1
    assert (
        unreadable
        in Path(result.report).read_text().partition("Captures that could not be scored")[2]
    )


def test_real_and_simulated_are_kept_apart_and_devices_left_out(lab, shoot, tmp_path):
    more = shoot.authors_layout(tmp_path / "more", range(5), range(5, 8), seeds=[7])
    shoot.take(lab, more, simulated=True, device="virtual")
    real, simulated = (
        set(samples(lab, split="train", origin=o)) for o in ("imported", "simulated")
    )
    spy = Spy()
    assert evaluate(lab, spy).genuine == 9
    assert evaluate(lab, spy, train_origin="simulated").genuine == 9
    both = evaluate(lab, spy, origin="all", protocol="leave-device-out")
    assert [(f.name, f.genuine) for f in both.folds] == [
        ("without phone", 9),
        ("without virtual", 3),
    ]
    assert spy.seen == [real, simulated, simulated, real]


def test_people_in_both_datasets_are_left_out_of_training(lab, shoot, tmp_path):
    files = shoot.authors_layout(tmp_path / "files", [6, 10, 11], [12], [8], prefix="q", quality=80)
    shoot.original(files / "trainoriginalfaces/P0/new.jpg", 0, variant=1)
    shoot.capture(files / "traininputfaces/P0/new.jpg", 0, 0, variant=1)
    shoot.take(tmp_path / "other", files)
    spy = Spy()
    result = evaluate(lab, spy, train_on=tmp_path / "other")
    assert spy.seen == [set(samples(tmp_path / "other", subject=["q10", "q11"]))]
    assert (result.genuine, result.impostor) == (9, 18)
    with pytest.raises(PcdataError, match="in both datasets"):
        evaluate(lab, train_on=lab)


def test_the_report_escapes_text_and_hides_who_may_not_be_published(lab, shoot, tmp_path):
    table = [
        f"p{n},{'<script>' if n % 2 else 'tall'},{'no' if n == 6 else 'yes'}" for n in range(8)
    ]
    (lab / "subjects.csv").write_text("\n".join(["subject,build,publish", *table]))
    (lab / "recipe.yaml").write_text(
        "subjects: subjects.csv\nsubject_table: {columns: {build: attribute}}"
    )
    shoot.original(tmp_path / "more/testoriginalfaces/p5/smile.jpg", 5, variant=1)
    shoot.take(lab, shoot.authors_layout(tmp_path / "more", [], [5]))
    result = evaluate(lab, "l1")
    page = Path(result.report).read_text()
    assert [(g.name, g.subjects) for g in result.groups["subject build"]] == [
        ("<script>", 2),
        ("unknown", 1),
    ]
    assert (result.genuine, result.other_pictures.pairs) == (9, 3)
    assert (
        "&lt;script&gt;" in page
        and "<script>" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert ">p5<" in page and ">p6<" not in page and "not shown" in page


def test_pca_sees_no_test_subject_and_table_1_has_five_sizes(lab, monkeypatch):
    fit, fitted_on = TemplatePca.fit, []
    monkeypatch.setattr(TemplatePca, "fit", lambda rows: fitted_on.append(rows) or fit(rows))
    monkeypatch.setitem(MATCHERS, "ann", MATCHERS["l1"])
    rows = evaluate(lab, "card", table_1=True).table_1
    assert [row.paper["Aberdeen"].eer for row in rows] == [0.0047, 0.0047, 0.0054, 0.0074, 0.0081]
    assert {(row.ours["ann"].eer, row.ours["card"].genuine) for row in rows} == {(0, 9)}
    assert len({row.ours["ann"].d_prime for row in rows}) == 5
    assert {len(np.unique(rows, axis=0)) for rows in fitted_on} == {5 + 5 * 3}


def test_a_viewer_gets_each_samples_scores_and_a_det_curve(lab):
    scores, labelled = sample_scores(lab), samples(lab)
    assert scores.keys() == labelled.keys()
    for sample_id, score in scores.items():
        assert (
            score.genuine > score.impostor and score.impostor_subject != labelled[sample_id].subject
        )
    points = det_points(lab, list(scores)[:5])
    assert (points.genuine, points.impostor, points.fmr[0], points.fnmr[0]) == (5, 35, 1, 0)
    assert det_points(lab, []) is None


class Mute(Matcher):
    def score(self, reference, probes):
        return 1.0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"origin": "simulated"}, "no accepted simulated captures"),
        ({"protocol": "k-fold"}, "5 folds need 10 subjects"),
        ({"protocol": "paper", "folds": 3}, "--folds is for"),
        ({"template": "half"}, "no kind of template"),
        ({"matcher": Mute()}, "one finite number for each probe"),
        ({"protocol": "everyone"}, "learned must learn"),
        ({"protocol": "everyone", "matcher": "l1", "template": "136g120t"}, "--template must"),
        ({"protocol": "leave-printer-out"}, "two named printers"),
        ({"matcher": ["l1", "l1"]}, "named twice"),
        ({"against": "selfies"}, "no accepted selfies"),
        ({"against": "selfie"}, "originals or selfies"),
        ({"detector": "texture"}, "no accepted attacks"),
        ({"detector": "texture", "matcher": "l1"}, "compares no faces"),
        ({"detector": "json:JSONDecoder"}, "not a detector"),
        ({"out": Path(__file__).parent}, "holds other files"),
    ],
)
def test_a_mistake_gets_a_sentence(imported, options, message):
    with pytest.raises(PcdataError, match=message):
        evaluate(imported, **options)


def test_an_empty_dataset_says_how_to_fill_it(tmp_path):
    Store.create(tmp_path / "lab", "")
    with pytest.raises(PcdataError, match=r"no accepted captures.*pcdata ingest"):
        evaluate(tmp_path / "lab")
    assert sample_scores(tmp_path / "lab") == {}


def test_changes_since_the_last_build_count(built, edit_recipe):
    before = pcdata.evaluate(built, folds=2, jobs=0)
    rows = "".join(f"subject-{letter},yes\n" for letter in "abcdefghi")
    (built / "people.csv").write_text(f"subject,consent\n{rows}subject-j,no\n")
    edit_recipe(built, subjects="people.csv")
    (gone,) = {sample.original_id for sample in pcdata.open(built).samples(subject="subject-j")}
    after = pcdata.evaluate(built, folds=2, jobs=0)
    assert (before.subjects, after.subjects) == (10, 9)
    assert gone not in Path(after.report).with_name("pairs.csv").read_text()
    pcdata.undo_batch(built, 1)
    with pytest.raises(pcdata.PcdataError, match="no accepted captures"):
        pcdata.evaluate(built, jobs=0)
