import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcdata.model.ids import card_number, is_card_id, new_card_id, pack_card_id, unpack_card_id
from pcdata.model.recipe import SplitSettings
from pcdata.model.records import SubjectRecord


@given(st.text(), st.integers(1, 99_999))
def test_a_card_id_survives_packing(secret, number):
    card_id = new_card_id(secret, number)
    assert is_card_id(card_id)
    assert unpack_card_id(pack_card_id(card_id)) == card_id
    assert card_number(card_id) == number


def test_the_checksum_catches_typing_mistakes():
    card_id = new_card_id("secret", 12)
    typos = {card_id[:at] + c + card_id[at + 1 :] for at in range(16) for c in "ABCXYZ23457"}
    assert [typo for typo in typos if is_card_id(typo)] == [card_id]


def splits(count, **settings):
    subjects = (SubjectRecord(subject_id="", name="", position=n) for n in range(count))
    return [subject.split(SplitSettings(**settings)) for subject in subjects]


@given(st.integers(1, 300), st.floats(0.05, 0.95), st.integers(0, 1000))
def test_the_split_is_within_one_subject_of_its_fraction(count, fraction, seed):
    tested = splits(count, test_fraction=fraction, seed=seed).count("test")
    assert tested == pytest.approx(count * fraction, abs=1 + fraction)


def test_the_seed_changes_the_split():
    assert splits(50, seed=1) != splits(50, seed=2)
    assert splits(50, seed=1).count("test") == 10
