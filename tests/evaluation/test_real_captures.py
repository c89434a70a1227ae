"""On a part of Print/Capture Aberdeen: real prints, photographed with a real phone."""

import shutil

import pytest

from pcdata.lab.evaluation.evaluate import evaluate
from pcdata.lab.importing import import_portraits

CAPTURES_EACH = 3  # benchmarks/matchers.py uses them all


@pytest.fixture(scope="module")
def real(shared_data, tmp_path_factory):
    """The dataset, the import's result, and whom each of 20 misfiled captures really shows."""
    work, source = tmp_path_factory.mktemp("real"), shared_data / "print-capture"
    subjects, truth = sorted(source.glob("*inputfaces/*")), {}
    for folder in source.glob("*originalfaces"):
        shutil.copytree(folder, work / "files" / folder.name)
    for number, subject in enumerate(subjects):
        captures = sorted(subject.iterdir())[:CAPTURES_EACH]
        if number < 20:
            captures.append(sorted(subjects[number + 23].iterdir())[-1])
            truth[captures[-1].name] = captures[-1].parent.name
        target = work / "files" / subject.relative_to(source)
        target.mkdir(parents=True)
        for capture in captures:
            shutil.copyfile(capture, target / capture.name)
    return work / "lab", import_portraits(work / "lab", work / "files", jobs=1), truth


def test_just_the_misfiled_captures_go_to_review(real):
    _, imported, truth = real
    assert {doubt.source: doubt.likely_subject for doubt in imported.misfiled} == truth
    assert imported.accepted == 60 * CAPTURES_EACH


@pytest.mark.parametrize(
    ("matcher", "options", "eer"),
    [
        ("ann", {}, 0.0047),
        ("learned", {}, 0.001),
        ("learned", {"folds": 5, "as_card": True}, 0.001),
    ],
)
def test_the_papers_error_rate_is_reached(real, matcher, options, eer):
    result = evaluate(real[0], matcher, **options)
    assert result.eer <= eer and result.failed == 0
