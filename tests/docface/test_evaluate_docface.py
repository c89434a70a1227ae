import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import pcdata
from pcdata.cli.app import app
from pcdata.docface.model import DocFace
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.evaluation import outputs
from pcdata.lab.evaluation.docface import matcher as docface
from pcdata.model.errors import PcdataError
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.files import write_atomic
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

pytestmark = pytest.mark.usefixtures("dlib_weights")
QUICK = {"steps": 20}


def make_dataset(work, people, without_selfie=()):
    """Two poor captures and two selfies of each drawn person."""
    for person in people:
        small = cv2.resize(draw_portrait(person)[80:-130, 80:-80], None, fx=0.4, fy=0.4)
        write_atomic(work / f"files/originals/p{person}/p{person}.jpg", jpeg_bytes(small))
        for shot in (1, 2):
            dull = cv2.convertScaleAbs(cv2.GaussianBlur(small, (0, 0), 1.5), alpha=0.3 * shot)
            write_atomic(work / f"files/captures/p{person}/{shot}.jpg", jpeg_bytes(dull, 30))
            if person not in without_selfie:
                selfie = cv2.resize(draw_portrait(person, shot), None, fx=0.5, fy=0.5)
                write_atomic(work / f"selfies/p{person}/{shot}.jpg", jpeg_bytes(selfie))
    pcdata.import_portraits(work / "lab", work / "files", jobs=IN_PROCESS)
    pcdata.ingest(work / "lab", [work / "selfies"], selfies=True)
    pcdata.build(work / "lab", jobs=IN_PROCESS)
    return work / "lab"


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, dlib_weights):
    root = make_dataset(tmp_path_factory.mktemp("docface"), range(11), without_selfie=[10])
    return root, pcdata.evaluate(root, "docface", docface=QUICK)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(outputs, "matcher_plots", lambda trials: [])


@pytest.fixture
def lab(evaluated, tmp_path):
    return shutil.copytree(evaluated[0], tmp_path / "lab")


def samples(root):
    store = Store(root)
    found = {sample.sample_id: sample for sample in store.index.samples()}
    store.close()
    return found


def pair_lists(result):
    with Path(result.report).with_name("pairs.csv").open() as file:
        return list(csv.DictReader(file))


def genuine_scores(result):
    lines = Path(result.report).with_name("genuine.txt").read_text().splitlines()
    return {probe: float(score) for _, probe, score in map(str.split, lines)}


def spoil_tuning(monkeypatch, spoils):
    """Turn the ID network's output round, in the tunings whose task `spoils` picks."""
    real = docface.DocFaceMatcher.tuned

    def tuned(self, ids, training, tuning, task, *part):
        siblings = real(self, ids, training, tuning, task, *part)
        if spoils(task):
            siblings.branch("id").gain.neg_()
        return siblings

    monkeypatch.setattr(docface.DocFaceMatcher, "tuned", tuned)


def test_five_folds_test_each_subject_once_against_selfies(evaluated):
    root, result = evaluated
    known, people = samples(root), {}
    for pair in pair_lists(result):
        reference, probe = known[pair["reference"]], known[pair["probe"]]
        assert (reference.role, probe.role) == ("selfie", "portrait")
        assert (reference.subject == probe.subject) == (pair["label"] == "genuine")
        people.setdefault((pair["use"], pair["fold"]), set()).update(
            [reference.subject, probe.subject]
        )
    tested = sorted(name for fold in "12345" for name in people["test", fold])
    assert tested == [f"p{person}" for person in range(10)]
    assert not any(people["test", fold] & people["train", fold] for fold in "12345")
    assert (result.protocol, result.subjects, result.genuine) == ("k-fold", 10, 20)
    assert result.docface.vr_at_far == {"0.001": None, "0.0001": None}
    assert "Subjects left out for having no selfie: 1." in result.notes
    assert "base against tuned" in Path(result.report).read_text(encoding="utf-8")
    assert not list(root.glob("cache/features/training-*"))


def test_tuning_never_sees_a_test_or_a_validation_subject(lab, monkeypatch):
    tune, describe, trained = docface.tune, docface._Networks.describe, {}

    def tune_spy(backbone, ids, selfies, *rest, **named):
        siblings = tune(backbone, ids, selfies, *rest, **named)
        trained[siblings] = {*ids.rows, *selfies.rows}
        return siblings

    def describe_spy(self, faces):
        assert trained.get(self.siblings, set()).isdisjoint(faces.embedded().rows)
        return describe(self, faces)

    monkeypatch.setattr(docface, "tune", tune_spy)
    monkeypatch.setattr(docface._Networks, "describe", describe_spy)
    pcdata.evaluate(lab, "docface", docface=QUICK)
    assert {len(pictures) for pictures in trained.values()} == {4 * 5, 4 * 6, 4 * 8}


def test_docface_stands_beside_other_matchers(lab, evaluated):
    both = pcdata.evaluate(lab, ["card", "docface"], docface=QUICK)
    card, tuned = both.matchers
    assert (both.against, both.protocol, both.docface) == ("selfies", "k-fold", None)
    assert (tuned.eer, tuned.d_prime) == (evaluated[1].eer, evaluated[1].d_prime)
    assert (card.digital.genuine, tuned.digital.genuine, tuned.embedded) == (20, 10, 0)
    assert {"matcher-2/pairs.csv", "matcher-2/model-5.safetensors"} < set(both.files)


def test_tuning_that_does_not_help_is_not_used(lab, monkeypatch):
    spoil_tuning(monkeypatch, lambda task: True)
    result = pcdata.evaluate(lab, "docface", docface=QUICK)
    assert any(each.tuned for each in result.docface.validations)
    assert not any(each.used for each in result.docface.validations)
    assert result.eer == result.docface.base.eer
    assert min(genuine_scores(result).values()) > 0.8


def test_folds_that_choose_differently_are_pooled_on_one_scale(lab, evaluated, monkeypatch):
    first = next(each.fold for each in evaluated[1].docface.validations if each.used)
    spoil_tuning(monkeypatch, lambda task: first not in task)
    result = pcdata.evaluate(lab, "docface", docface=QUICK)
    assert [each.fold for each in result.docface.validations if each.used] == [first]
    assert any("standard deviations" in note for note in result.notes)
    lines = Path(result.report).with_name("impostor.txt").read_text().splitlines()
    assert abs(np.mean([float(line.split()[-1]) for line in lines])) < 0.7


def test_a_saved_model_scores_pictures_as_the_evaluation_did(lab):
    result = pcdata.evaluate(lab, "docface", protocol="all-pairs", docface=QUICK)
    model = DocFace.load(Path(result.report).with_name("model-1.safetensors"))
    known = samples(lab)
    assert model.threshold == result.folds[0].threshold
    for probe, score in genuine_scores(result).items():
        own = [s for s in known.values() if (s.role, s.subject) == ("selfie", known[probe].subject)]
        selfies = [read_image(lab / sample.face) for sample in own]
        again = model.score(read_image(lab / known[probe].face), selfies)
        assert again == pytest.approx(score, abs=0.05)
    with pytest.raises(PcdataError, match="other weights"):
        DocFace.load(Path(result.report).with_name("model-1.safetensors"), backbone="face-resnet")


def test_a_stopped_run_resumes_to_the_same_scores(lab, evaluated):
    def stop(task, done, total):
        if (task, done) == ("Training and scoring", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pcdata.evaluate(lab, "docface", docface=QUICK, progress=stop)
    seen = []
    result = pcdata.evaluate(
        lab, "docface", docface=QUICK, progress=lambda *said: seen.append(said)
    )
    assert genuine_scores(result) == genuine_scores(evaluated[1])
    assert all(done % 20 == 0 for task, done, _ in seen if task == "Tuning (fold 2)")
    assert not any(task == "Embedding faces" for task, _, _ in seen)


def test_only_a_changed_picture_is_worked_out_again(lab):
    path = lab / next(s.face for s in samples(lab).values() if s.subject == "p1")
    path.write_bytes(jpeg_bytes(255 - read_image(path)))
    seen = []
    pcdata.evaluate(lab, "docface", docface={"steps": 1}, progress=lambda *said: seen.append(said))
    assert ("Embedding faces", 1, 1) in seen


def test_the_command_prints_the_papers_comparisons(lab):
    words = ["evaluate", str(lab), "--matcher", "docface", "--steps", "3", "--folds", "2"]
    text = CliRunner().invoke(app, [*words, "--compare", "all"]).stdout
    for expected in ("FNMR at FMR 0.01%", "Base model", "L2-Softmax", "Shared", "5 subjects"):
        assert expected in text
    result = json.loads(CliRunner().invoke(app, [*words, "--no-fuse", "--json"]).stdout)
    assert (result["genuine"], result["docface"]["options"]["fuse"]) == (40, False)


def test_across_datasets_all_of_one_trains_and_all_of_the_other_is_tested(lab, tmp_path):
    other = make_dataset(tmp_path / "other", [9, 20, 21, 22])
    result = pcdata.evaluate(other, "docface", train_on=lab, docface=QUICK)
    assert (result.subjects, result.genuine, result.impostor) == (4, 8, 24)
    ours = samples(lab)
    trained = {ours[pair["probe"]].subject for pair in pair_lists(result) if pair["use"] == "train"}
    assert trained == {f"p{person}" for person in range(9)}


def test_a_whole_backbone_is_tuned_and_saved(lab, tiny_model):
    options = {"backbone": tiny_model, "steps": 3, "compare": ["sharing"]}
    result = pcdata.evaluate(lab, "docface", folds=2, docface=options)
    assert [each.subjects for each in result.docface.validations] == [2, 2]
    assert [variant.name for variant in result.docface.variants] == ["Shared", "Sibling"]
    model = DocFace.load(Path(result.report).with_name("model-2.safetensors"))
    assert model.embed("selfie", [draw_portrait(1)]).shape == (1, 24)


@pytest.mark.parametrize(
    ("matcher", "options", "message"),
    [
        ("docface", {"docface": {"loss": "triplet"}}, "am-softmax"),
        ("docface", {"docface": {"batch_size": 7}}, "multiple of 2"),
        ("docface", {"docface": {"compare": ["losses"]}}, "sharing"),
        ("docface", {"as_card": True}, "--as-card"),
        ("docface", {"folds": 6}, "Lower --folds"),
        ("docface", {"against": "originals"}, "--against selfies"),
        ("docface", {"protocol": "everyone"}, "must learn"),
        ("learned", {"docface": {"steps": 5}}, "--matcher docface"),
    ],
)
def test_mistakes_are_explained(evaluated, matcher, options, message):
    with pytest.raises(PcdataError, match=message):
        pcdata.evaluate(evaluated[0], matcher, **options)


def test_a_dataset_without_selfies_is_told_how_to_add_them(lab):
    pcdata.reject(lab, [key for key, s in samples(lab).items() if s.role == "selfie"], "blurred")
    with pytest.raises(PcdataError, match="--selfies"):
        pcdata.evaluate(lab, "docface")


def test_without_torch_the_other_matchers_work_and_docface_names_the_extra(lab):
    script = (
        "import sys; sys.modules['torch'] = None; import pcdata; from pcdata.cli.app import main\n"
        "from pcdata.lab.evaluation.docface.pretrain import pretrain\n"
        "pcdata.evaluate(sys.argv[2], 'l1'); main()"
    )
    words = [sys.executable, "-c", script, "evaluate", str(lab), "--matcher", "docface"]
    run = subprocess.run(words, capture_output=True, text=True)
    assert run.returncode == 2
    assert 'pip install ".[docface]"' in run.stderr
