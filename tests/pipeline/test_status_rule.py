import pytest

from pcdata.lab.pipeline.rows import status_of
from pcdata.model.events import Curation
from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Finding, Measures

GOOD = {"card_id": "c", "face": "face.png"}
BURNT = GOOD | {"measures": Measures(glare=0.9)}
OTHER_FACE = GOOD | {"measures": Measures(likeness=0.0)}
UNNAMED = {"face": "face.png", "problem": "codes-unreadable"}
UNSURE = {"problem": "poor-alignment"}
ACCEPT, REJECT = {"status": "accepted"}, {"status": "rejected"}

RULE = [  # what the build saw, what bars its people, what a curator said: the status and reason
    (GOOD, None, {}, "accepted", None),
    (BURNT, None, {}, "rejected", "portrait-glare"),
    (OTHER_FACE, None, {}, "review", "portrait-differs"),
    (BURNT | {"bilevel": True}, None, {}, "rejected", "black-and-white"),
    (UNNAMED, None, {}, "review", "codes-unreadable"),
    (GOOD | UNSURE, None, {}, "review", "poor-alignment"),
    (BURNT | UNSURE, None, {}, "rejected", "portrait-glare"),
    (BURNT | {"problem": "portrait-cut-off"}, None, {}, "rejected", "portrait-cut-off"),
    (BURNT, "no-consent", {}, "rejected", "no-consent"),
    (BURNT, None, ACCEPT, "accepted", None),
    ({"subject_id": "s", "face": "f", "problem": "misfiled"}, None, ACCEPT, "accepted", None),
    (UNNAMED, None, ACCEPT, "review", "codes-unreadable"),
    ({"subject_id": "s", "problem": "no-face"}, None, ACCEPT, "rejected", "no-face"),
    (GOOD, "withdrawn", ACCEPT, "rejected", "withdrawn"),
    (GOOD, "no-consent", ACCEPT, "rejected", "no-consent"),
    (GOOD | {"problem": "digital-copy"}, None, ACCEPT, "rejected", "digital-copy"),
    (GOOD, None, REJECT, "rejected", "curator"),
    (GOOD, None, REJECT | {"reason": "creased"}, "rejected", "creased"),
    (OTHER_FACE, None, REJECT, "rejected", "portrait-differs"),
    (BURNT, None, {"status": "review"}, "review", "portrait-glare"),
]


@pytest.mark.parametrize(("seen", "bar", "said", "status", "reason"), RULE)
def test_the_status_of_a_row(seen, bar, said, status, reason):
    finding = Finding(sample_id="a", **seen)
    assert status_of(finding, bar, Curation(**said), Thresholds()) == (status, reason)


@pytest.mark.parametrize(
    ("seen", "status", "reason"),
    [
        (GOOD, "accepted", None),
        (BURNT, "rejected", "portrait-glare"),
        (OTHER_FACE, "rejected", "portrait-differs"),
        (UNNAMED | {"corners": [(-9, 0), (50, 0), (50, 50), (0, 50)]}, "rejected", "card-cut-off"),
    ],
)
def test_nobody_is_asked_about_a_spare_card(seen, status, reason):
    finding = Finding(sample_id="a", source_size=(99, 99), **seen)
    assert status_of(finding, None, Curation(), Thresholds(), spare=True) == (status, reason)
