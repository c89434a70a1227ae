import sys

import numpy as np
import pytest

from pcdata.biometrics.matcher import Faces, Training
from pcdata.biometrics.matchers.ann import network_input
from pcdata.biometrics.matchers.registry import make_matcher
from pcdata.biometrics.template_codec import TemplatePca
from pcdata.biometrics.template_layout import TEMPLATE_KINDS
from pcdata.model.errors import PcdataError


def faces(role, templates):
    ids = np.arange(len(templates))
    return Faces(role, ids, ids, templates.astype(np.float32))


def people(seed, count=20, each=5):
    """Captures differ from their originals mostly along three shared directions."""
    rng, lighting = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(3, 296))
    originals, owners = rng.normal(0, 0.01, (count, 296)), np.repeat(np.arange(count), each)
    noise = rng.normal(0, 0.002, (len(owners), 3)) @ lighting
    captures = originals[owners] + noise + rng.normal(0, 0.001, noise.shape)
    return faces("reference", originals), faces("probe", captures), owners


@pytest.mark.parametrize("name", ["l1", "ann", "learned"])
def test_a_matcher_tells_new_people_apart_also_after_saving(name, tmp_path):
    references, probes, owners = people(1)
    probes.templates[0] = np.nan
    rows, genuine = np.arange(len(owners)), np.repeat([True, False], len(owners))
    pairs = np.r_[owners, (owners + 1 + rows % 7) % 20], np.r_[rows, rows]
    matcher = make_matcher(name)
    matcher.fit(Training(references, probes, *pairs, genuine, np.arange(20), owners))
    matcher.save(tmp_path / "model.npz")

    references, probes, owners = people(2)
    scores, again = (
        each.score(each.describe(references)[0], each.describe(probes))
        for each in (matcher, type(matcher).load(tmp_path / "model.npz"))
    )
    assert scores[owners == 0].min() > scores[owners != 0].max()
    assert np.array_equal(scores, again)


def test_equations_2_and_3():
    probes = np.full((1, 296), -0.03, np.float32)
    assert make_matcher("l1").score(np.zeros(296), probes) == pytest.approx([-296 * 0.03])
    assert network_input(np.zeros(296), probes)[0, [0, 136, 295]] == pytest.approx([1, 0.3, 0.6])


def test_each_part_is_compressed_on_its_own():
    rng = np.random.default_rng(0)
    geometry = rng.normal(size=(400, 100)) @ rng.normal(size=(100, 136))
    templates = np.hstack([geometry, 100 * rng.normal(size=(400, 160))])
    pca = TemplatePca.fit(templates)
    lossless, lossy = (
        pca.expand(pca.compress(templates, kind), kind) - templates
        for kind in (TEMPLATE_KINDS["100g160t"], TEMPLATE_KINDS["136g120t"])
    )
    assert np.abs(lossless).max() < 1e-3
    assert np.abs(lossy[:, :136]).max() < 1e-3 < np.abs(lossy[:, 136:]).mean()


def test_a_users_class_is_found_in_the_current_folder(tmp_path, monkeypatch):
    source = "from pcdata.biometrics.matchers.l1 import L1Matcher\nclass Mine(L1Matcher): ..."
    (tmp_path / "lab_matcher.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    assert type(make_matcher("lab_matcher:Mine")).__name__ == "Mine"


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("l2", "learned, ann, l1"),
        ("folder/mine.py:Mine", "module:Class"),
        ("no_such_module:Mine", "Cannot load"),
        ("json:JSONDecoder", "not a matcher"),
        ("pcdata.biometrics.matcher:Matcher", "`score` method"),
        (object(), "not a matcher"),
    ],
)
def test_what_is_no_matcher_is_refused(choice, message):
    with pytest.raises(PcdataError, match=message):
        make_matcher(choice)
