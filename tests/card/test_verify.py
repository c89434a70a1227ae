import json
import shutil

import cv2
import numpy as np
import pytest

import pcdata
from pcdata.biometrics.default_matcher import CARD_THRESHOLD, CardMatcher
from pcdata.imaging.encode import jpeg_bytes

FORGERIES = {"swap": 2, "warp": 1, "morph": 1, "foreign-signature": 1}


@pytest.fixture(scope="module")
def lab(tmp_path_factory, issued_once, edit_recipe):
    """Cards 11 to 15 are forged; card 16 carries a name and a compressed template."""
    root = shutil.copytree(issued_once, tmp_path_factory.mktemp("verify") / "lab")
    (root / "recipe.yaml").write_text(
        (root / "recipe.yaml").read_text().replace("attacks: {}", f"attacks: {FORGERIES}")
    )
    pcdata.cards(root)
    edit_recipe(root, cards={"show_name": True, "template": "136g120t"})
    pcdata.cards(root, reprint=[2])
    return root


@pytest.fixture
def check(lab, artwork, photograph, tmp_path):
    def verify(*cards, change=lambda photo: photo, verifier=lab / "print/verifier.json"):
        paths = [tmp_path / f"{at}.jpg" for at in range(len(cards))]
        for seed, (card, path) in enumerate(zip(cards, paths, strict=True)):
            pixels = artwork(lab, card) if isinstance(card, int) else card
            path.write_bytes(jpeg_bytes(change(photograph([pixels], seed)[0])))
        return pcdata.verify(paths, verifier)

    return verify


def test_genuine_cards_pass_and_their_photos_are_fused(check):
    assert [check(number).verdict for number in (1, 5, 9)] == ["genuine"] * 3
    fused = check(16, 16)
    assert (fused.verdict, fused.frames, fused.text) == ("genuine", 2, "subject-b")


def test_forgeries_fail(check):
    assert [check(n).verdict for n in (11, 15)] == ["mismatch", "bad-signature"]
    lookalike = check(12)  # drawn faces are much alike
    assert lookalike.verdict == "unreadable" and "like the signed one" in lookalike.reason


def test_forged_cards_are_labelled_as_such(lab, tmp_path, artwork, photograph, add_photos):
    photo = photograph([artwork(lab, number) for number in (11, 13, 14, 15)])[0]
    rows = add_photos(shutil.copytree(lab, tmp_path / "lab"), {"forged.jpg": jpeg_bytes(photo)})
    assert {
        r.kind: (r.subject in r.pictured, len(r.pictured), r.graphic_code_read) for r in rows
    } == {
        "swap": (False, 1, True),
        "warp": (False, 1, True),
        "morph": (True, 2, True),
        "foreign-signature": (True, 1, False),
    }
    assert all(row.status == "accepted" and row.split for row in rows)


def test_a_poor_photo_is_unreadable(check, lab, artwork):
    covered = artwork(lab, 1)
    covered[300:800, 100:560] = (190, 140, 120)
    assert check(covered).verdict == "unreadable"
    assert check(1, change=lambda photo: cv2.GaussianBlur(photo, (0, 0), 8)).verdict == "unreadable"


def test_only_the_verifiers_key_is_trusted(check, lab, tmp_path):
    other = json.loads((lab / "print/verifier.json").read_text()) | {"public_key": "ab" * 32}
    (tmp_path / "other.json").write_text(json.dumps(other))
    assert check(1, verifier=tmp_path / "other.json").verdict == "bad-signature"


def test_mistakes_are_named(check, lab, tmp_path):
    (tmp_path / "cut.json").write_bytes((lab / "print/verifier.json").read_bytes()[:500])
    with pytest.raises(pcdata.PcdataError, match=r"damaged.*from the issuer again"):
        check(1, verifier=tmp_path / "cut.json")
    with pytest.raises(pcdata.PcdataError, match="2 different cards"):
        check(1, 2)


def test_half_way_to_another_face_is_alike_but_does_not_pass():
    matcher, (own, other, noise) = CardMatcher(), np.eye(296)[:3, None] * [[[28]], [[28]], [[12]]]
    morph = 0.55 * own + 0.45 * other
    assert matcher.score_each(own, morph) > CARD_THRESHOLD
    assert matcher.passes(own, 0.9 * own + noise) and not matcher.passes(own, morph)


def test_a_move_towards_a_lookalike_fails_where_as_much_noise_passes():
    matcher, own = CardMatcher(), np.full((1, 296), 1.7)
    change = np.resize([1, -1], (1, 296)) * np.r_[np.full(275, 0.7), np.full(21, 1.1)]
    assert matcher.passes(own, 0.9 * own + change[:, ::-1])
    assert not matcher.passes(own, 0.9 * own + change)


def test_nobody_is_accused_on_a_shadowed_portrait(check, lab, artwork):
    swapped = artwork(lab, 11)
    swapped[:, :330] //= 2
    result = check(swapped)
    assert result.verdict == "unreadable" and "even light" in result.reason


def test_a_passport_photo_has_nothing_to_verify(faces, tmp_path, artwork, photograph):
    root = tmp_path / "passports"
    (tmp_path / "one").mkdir()
    shutil.copy(faces / "subject-a.jpg", tmp_path / "one")
    pcdata.init(root, tmp_path / "one", layout="passport")
    pcdata.cards(root)
    photo = photograph([artwork(root, 1)], size=(1200, 1600))[0]
    (tmp_path / "photo.jpg").write_bytes(jpeg_bytes(photo))
    result = pcdata.verify(tmp_path / "photo.jpg", root / "print/verifier.json")
    assert result.verdict == "unreadable" and "no signed code" in result.reason
