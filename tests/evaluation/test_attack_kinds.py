from types import SimpleNamespace

from pcdata.lab.evaluation.detection import BONA_FIDE, attack_kinds


def test_no_word_for_a_kind_makes_an_attack_bona_fide():
    columns = {
        "kind": ["genuine", "genuine", "morph", "direct"],
        "presentation": ["direct", "screen", "screen", "direct"],
    }
    kinds = attack_kinds(SimpleNamespace(columns=columns))
    assert kinds.tolist() == [BONA_FIDE, "screen", "morph, screen", "direct"]
