"""What users stored and printed with each format must open in every later version.

The faces are drawn, the photos are simulated, and the private key signs nothing else.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pcdata
from pcdata.workers import IN_PROCESS


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_dataset_opens_whole(stored):
    assert pcdata.fsck(stored / "dataset", jobs=IN_PROCESS).problems == []
    assert pcdata.build(stored / "dataset", jobs=IN_PROCESS).cards.new == []
    expected = json.loads((stored / "expected.json").read_text())
    for sample, row in zip(pcdata.open(stored / "dataset").samples(), expected, strict=True):
        assert np.allclose(sample.corners, row.pop("corners"), atol=0.5)
        assert {key: getattr(sample, key) for key in row} == row


def test_the_printed_card_verifies(stored):
    result = pcdata.verify(stored / "card.jpg", stored / "verifier.json")
    assert (result.verdict, result.text) == ("genuine", "drawn-01")
