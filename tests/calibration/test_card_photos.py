import numpy as np
import pytest

import pcdata
from pcdata.lab.calibration import card_photos
from pcdata.lab.calibration.card_photos import add_simulated_photos
from pcdata.model.errors import PcdataError
from pcdata.model.events import Withdrawal
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def add(root):
    return add_simulated_photos(Store(root), jobs=IN_PROCESS)


def test_the_pipeline_finds_the_recorded_card_and_corners(issued, edit_recipe):
    edit_recipe(issued, simulate=[{"rig": "office-laser"}])
    pcdata.build(issued, jobs=IN_PROCESS)
    store = Store(issued)
    samples = list(store.index.samples())
    assert len(samples) == 10
    for sample in samples:
        truth, corners = sample.simulation, np.array(sample.corners)
        subject = store.subjects[store.cards[truth["card_id"]].subject_id]
        assert (sample.origin, sample.status, sample.rig) == (
            "simulated",
            "accepted",
            "office-laser",
        )
        assert (sample.card_id, sample.split) == (
            truth["card_id"],
            subject.split(store.recipe.split),
        )
        px_per_mm = np.linalg.norm(corners[1] - corners[0]) / 85.6
        assert np.linalg.norm(corners - truth["corners"], axis=1).mean() / px_per_mm < 0.05


def test_only_missing_photos_are_made_and_none_of_the_withdrawn(issued, edit_recipe, monkeypatch):
    (issued / "own.yaml").write_text("pose: {roll_deg: [-90, 90]}")
    edit_recipe(issued, simulate=[{"rig": "own.yaml"}])
    assert add(issued) == 10
    store = Store(issued)
    card = next(iter(store.cards.all().values()))
    store.journal.append(Withdrawal(subject_id=card.subject_id, card_ids=(card.card_id,)))
    edit_recipe(issued, simulate=[{"rig": "own.yaml", "photos_per_card": 2}])
    assert add(issued) == 9

    monkeypatch.delattr(card_photos, "simulate_photo")
    assert add(issued) == 0
    with store.index.transaction():
        store.index.set_note(store.journal.ledger().batches[1].request, None)
    assert add(issued) == 0


def test_a_rig_that_takes_no_photos_is_refused_first(issued, edit_recipe):
    edit_recipe(issued, simulate=[{"rig": "office-laser"}, {"rig": "id-chip"}])
    with pytest.raises(PcdataError, match="takes no photos"):
        add(issued)
    assert not Store(issued).sources.keys()
