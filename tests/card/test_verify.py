import json
import shutil

import cv2
import pytest

import pcdata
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
    assert [check(n).verdict for n in (11, 12, 15)] == ["mismatch", "mismatch", "bad-signature"]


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
