import pickle

import numpy as np
import pytest

from pcdata.model.errors import PcdataError
from pcdata.model.package_data import preset_names
from pcdata.simulation.rig import Link, Rig, load_rig, rig_text
from pcdata.simulation.shot import draw_shot


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_says_where_it_comes_from_and_survives_a_file(name, tmp_path):
    rig = load_rig(name)
    assert rig.description and rig.source and rig.basis in ("fitted", "literature")
    (tmp_path / "own.yaml").write_text(rig_text(rig), encoding="utf-8")
    assert load_rig(tmp_path / "own.yaml") == rig == pickle.loads(pickle.dumps(rig))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("capture: {defocus: {sigma_mm: 9}}", ["capture.defocus.sigma_mm", "from 0 to 2"]),
        ("capture: {defocus: {sigma_mm: [0, 9]}}", ["capture.defocus.sigma_mm", "from 0 to 2"]),
        ("capture: {defocus: {sigma_mm: soft}}", ["capture.defocus.sigma_mm", "from 0 to 2"]),
        ("capture: {defocus: {sigma_mm: .nan}}", ["capture.defocus.sigma_mm", "from 0 to 2"]),
        ("capture: {defocus: {sigma_mm: [1, 0]}}", ["capture.defocus.sigma_mm", "[low, high]"]),
        ("capture: {defocus: {sigma: 1}}", ["capture.defocus.sigma", "allowed: sigma_mm"]),
        ("capture: {defokus: {}}", ["did you mean 'defocus'", "glare"]),
        ("print: {defocus: {}}", ["print.defocus", "screening"]),
        ("capture: {detail: {lightness: {1: 9}}}", ["capture.detail.lightness.1", "-3 to 5"]),
        ("pose: {tilt_deg: 90}", ["pose.tilt_deg", "from 0 to 60"]),
        ("basis: guessed", ["basis", "'fitted'"]),
        ("links: {capture.glare.strength: {frame: [1]}}", ["links.capture.glare.strength"]),
        ("capture: &a {defocus: *a}", ["nested too deeply"]),
    ],
)
def test_a_mistake_is_reported_with_its_key_and_what_is_allowed(text, words, tmp_path):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(PcdataError) as raised:
        load_rig(tmp_path / "own.yaml")
    assert all(word in str(raised.value) for word in ["own.yaml", *words]), raised.value


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(PcdataError, match="office-laser"):
        load_rig("office-lazer")


def test_linked_parameters_vary_together_and_a_print_keeps_its_own():
    rig = Rig(
        print={"gamut": {"black": [0.1, 0.2]}},
        capture={"defocus": {"sigma_mm": [0, 0.1, 0.2, 0.3, 1]}, "motion": {"length_mm": [0, 1]}},
        links={
            "capture.defocus.sigma_mm": Link(frame=(0.9,)),
            "capture.motion.length_mm": Link(frame=(-0.9,)),
        },
    )
    shots = [draw_shot(rig, seed, print_seed=seed % 2).parameters for seed in range(400)]
    blur = [shot["capture"]["defocus"]["sigma_mm"] for shot in shots]
    smear = [shot["capture"]["motion"]["length_mm"] for shot in shots]
    assert np.percentile(blur, [12, 50, 88]) == pytest.approx([0.1, 0.2, 0.3], abs=0.05)
    assert np.percentile(smear, [10, 90]) == pytest.approx([0.1, 0.9], abs=0.05)
    assert np.corrcoef(blur, smear)[0, 1] < -0.6
    assert len({shot["print"]["gamut"]["black"] for shot in shots}) == 2
