import json
import shutil
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import pcdata
from pcdata.cli import table_questions
from pcdata.cli.app import app
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.issuing.picture_table import read_picture_table
from pcdata.lab.issuing.splits import draw_splits
from pcdata.model.events import Release
from pcdata.model.recipe import Recipe, TableSettings
from pcdata.model.records import SubjectRecord
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.store import Store

HEAD = "file,subject,kind,pictured,Blend weight\n"
MORPHS = (
    "one.jpg,subject-a,Morph,subject-a + subject-b,0.5\ntwo.jpg,subject-c,retouched,subject-c,\n"
)


@pytest.fixture(scope="module")
def lab_once(tmp_path_factory, faces):
    """Subjects a to d, a morph of a and b, and a retouched c, as passport photos."""
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "faces").mkdir()
    for path in sorted(faces.iterdir())[:4]:
        shutil.copy(path, folder / "faces")
    for seed, name in enumerate(["one", "two", "three"], 60):
        (folder / f"{name}.jpg").write_bytes(jpeg_bytes(draw_portrait(seed)))
    (folder / "table.csv").write_text(HEAD + MORPHS)
    (folder / "lab").mkdir()
    recipe = "{originals: ../faces, pictures: ../table.csv, cards: {layout: passport}}"
    Store.create(folder / "lab", recipe)
    pcdata.cards(folder / "lab", jobs=0)
    return folder


@pytest.fixture
def lab(lab_once, tmp_path):
    return shutil.copytree(lab_once, tmp_path / "copy") / "lab"


def write_table(lab, rows):
    (lab.parent / "table.csv").write_text(HEAD + rows)


def listing(lab):
    cards = json.loads((lab / "print/cards.json").read_text())["cards"]
    return [(card["subject"], card["kind"], card["pictured"]) for card in cards]


def photo_of(lab, number, artwork, photograph):
    photo, _ = photograph([artwork(lab, number)], size=(1100, 1400))
    return {f"{number}.jpg": jpeg_bytes(photo)}


def test_a_morph_is_labelled_as_itself_and_goes_with_any_contributor(
    lab, artwork, photograph, add_photos
):
    assert listing(lab)[4:] == [
        ("subject-a", "morph", ["subject-a", "subject-b"]),
        ("subject-c", "retouched", ["subject-c"]),
    ]
    (row,) = add_photos(lab, photo_of(lab, 5, artwork, photograph))
    assert (row.status, row.kind, row.subject) == ("accepted", "morph", "subject-a")
    assert (row.picture_attributes, row.split is None) == ({"blend_weight": "0.5"}, False)
    pcdata.withdraw(lab, "subject-b", jobs=0)
    assert list(pcdata.open(lab).samples()) == []
    assert [picture.name for picture in Store(lab).pictures.all().values()] == ["two.jpg"]
    issued = pcdata.cards(lab, jobs=0)
    assert (issued.new, issued.problems) == ([], {})
    assert "morph" not in [kind for _, kind, _ in listing(lab)]


def test_a_withdrawal_deletes_their_files_within_the_dataset_and_names_the_others(lab, edit_recipe):
    (within := lab / "morphs").mkdir()
    for name in ("one.jpg", "two.jpg", "three.jpg"):
        shutil.move(lab.parent / name, within)
    unprinted = "three.jpg,subject-d,,subject-d+subject-b,\n"
    (within / "table.csv").write_text(HEAD + MORPHS + unprinted)
    edit_recipe(lab, pictures="morphs/table.csv")
    said = CliRunner().invoke(app, ["withdraw", str(lab), "subject-b", "--yes", "--jobs", "1"])
    assert "Further pictures to delete (1):\n  one.jpg" in said.output
    assert "1 further picture" in said.output and str(within / "three.jpg") in said.output
    assert sorted(path.name for path in within.glob("*.jpg")) == ["three.jpg", "two.jpg"]
    assert pcdata.build(lab, jobs=0).cards.problems == {}

    shutil.move(within / "three.jpg", within / "two.jpg")  # no longer the picture of subject-c
    assert within / "two.jpg" in pcdata.withdraw(lab, "subject-c", jobs=0).yours_to_clear
    assert (within / "two.jpg").exists()


@pytest.mark.parametrize("verb", [pcdata.cards, pcdata.build, pcdata.list_subjects])
def test_a_picture_goes_if_the_table_names_somebody_after_they_withdrew(lab, verb):
    pcdata.withdraw(lab, "subject-d", jobs=0)
    write_table(lab, MORPHS.replace("retouched,subject-c", "morph,subject-c+subject-d"))
    verb(lab, jobs=0)
    assert [picture.name for picture in Store(lab).pictures.all().values()] == ["one.jpg"]
    assert [kind for _, kind, _ in listing(lab)] == ["genuine"] * 3 + ["morph"]
    issued = pcdata.cards(lab, jobs=0)
    assert (issued.new, issued.problems) == ([], {})


def test_somebody_who_withdrew_is_known_by_their_number_too(tmp_path):
    (tmp_path / "t.csv").write_text(HEAD + "a.jpg,7,morph,7+12,")
    (row,) = read_picture_table(
        tmp_path / "t.csv", TableSettings(), {"b": ["012"]}, lambda name: "a" * (name == "007")
    )
    assert (row.subject, row.pictured, row.unknown) == ("a", ("a", "b"), ())


def test_a_picture_follows_a_merge_and_is_never_genuine_under_another_name(lab):
    write_table(lab, MORPHS.replace("retouched", "genuine"))
    pcdata.merge_subjects(lab, "subject-b", "subject-d", jobs=0)
    assert listing(lab)[4:] == [
        ("subject-a", "morph", ["subject-a", "subject-d"]),
        ("subject-c", "genuine", ["subject-c"]),
    ]
    (original,) = (lab.parent / "faces").glob("subject-c*")
    given = pcdata.give_picture(lab, original.name, "subject-a", jobs=0)
    assert listing(lab)[5] == ("subject-a", "swap", ["subject-c"])
    assert "two.jpg" in " ".join(given.notes)
    write_table(lab, "two.jpg,subject-a,genuine,subject-a,")
    pcdata.cards(lab, jobs=0)
    assert listing(lab)[5] == ("subject-a", "genuine", ["subject-a"])


def test_a_faulty_row_is_named_and_prints_nothing(lab):
    faults = {
        "three.jpg,subject-a,morph,subject-a+nobody,": "no subject 'nobody'",
        'three.jpg,subject-a,morph,"subject-a, nemo",': "no subject 'nemo'",
        "gone.jpg,subject-a,morph,subject-a+subject-b,": "there is no file",
        ",subject-a,morph,subject-a+subject-b,": "'file' is empty",
        "three.jpg,subject-a,,subject-a,": "'kind' is empty",
        "three.jpg,subject-a,morph,,": "'pictured' is empty",
        "three.jpg,subject-a,morph,subject-a,": "two people or more",
        "three.jpg,subject-a,bona fide,subject-a+subject-b,": "nobody else",
        "three.jpg,subject-a,../up,subject-a,": "is not a word",
        "three.jpg,subject-d,retouched,subject-d,": "row 4 of table.csv has the same picture",
        "table.csv,subject-a,retouched,subject-a,": "cannot be read",
    }
    write_table(lab, MORPHS + "\n".join(faults))
    issued = pcdata.cards(lab, jobs=0)
    assert issued.new == []
    for number, ((row, said), why) in enumerate(
        zip(issued.problems.items(), faults.values(), strict=True), 4
    ):
        assert row.startswith(f"row {number} of table.csv")
        assert why in said


def test_a_picture_needs_the_consent_of_everyone_in_it(lab, edit_recipe):
    (lab / "people.csv").write_text(
        "subject,consent\nsubject-a,yes\nsubject-b,no\nsubject-c,yes\nsubject-d,yes"
    )
    edit_recipe(lab, subjects="people.csv")
    write_table(lab, MORPHS + "three.jpg,subject-d,morph,subject-d+subject-b,")
    issued = pcdata.cards(lab, jobs=0)
    assert issued.new == []
    assert issued.problems["row 4 of table.csv (three.jpg)"] == "subject-b has not consented"
    with pytest.raises(pcdata.PcdataError, match="without consent"):
        pcdata.cards(lab, reprint=[5], jobs=0)


def test_a_corrected_row_corrects_the_card_that_was_printed(lab, artwork, photograph, add_photos):
    add_photos(lab, photo_of(lab, 6, artwork, photograph))
    write_table(lab, "two.jpg,subject-c,morph,subject-c+subject-d,0.3")
    assert pcdata.build(lab, jobs=0).cards.new == []
    (row,) = pcdata.open(lab).samples()
    assert (row.kind, row.pictured) == ("morph", ("subject-c", "subject-d"))
    assert row.picture_attributes == {"blend_weight": "0.3"}
    write_table(lab, "two.jpg,subject-c,morph,subject-c+a stranger,0.3")
    pcdata.build(lab, jobs=0)
    assert [row.reason for row in pcdata.open(lab).samples()] == ["no-consent"]


def test_one_file_is_printed_for_each_claim_and_reprinted_as_itself(lab, artwork):
    write_table(lab, MORPHS + "one.jpg,subject-b,morph,subject-b+subject-a,0.5")
    assert pcdata.cards(lab, reprint=[5], jobs=0).new == [7, 8]
    assert [(who, kind) for who, kind, _ in listing(lab)[6:]] == [
        ("subject-a", "morph"),
        ("subject-b", "morph"),
    ]
    faces = [artwork(lab, number)[200:1000] for number in (1, 5, 7, 8)]
    assert [(face == faces[1]).all() for face in faces] == [False, True, True, True]


def test_a_picture_across_the_splits_moves_nobody_and_is_named(issued, lab, edit_recipe):
    def splits():
        store = Store(issued)
        return {s.name: s.split(store.recipe.split) for s in store.subjects.all().values()}

    before = splits()
    one, other = (min(n for n in before if before[n] == split) for split in ("train", "test"))
    write_table(lab, f"one.jpg,{one},morph,{one}+{other},")
    edit_recipe(issued, pictures=str(lab.parent / "table.csv"))
    assert pcdata.cards(issued, jobs=0).in_neither_split == ["one.jpg"]
    assert splits() == before
    card = max(Store(issued).cards.all().values(), key=lambda card: card.number)
    assert read_image(Store(issued).artwork_path(card.card_id)).shape == (1080, 1712, 3)


def drawn(count, links, settled=()):
    """The splits of people 0 to `count`, of whom the `settled` are in the test split already."""
    settings, early = Recipe().split, dict.fromkeys(map(str, settled), "test")
    joining = [
        SubjectRecord(subject_id=str(n), name=str(n), position=n) for n in range(len(early), count)
    ]
    given = draw_splits(settings, joining, early, [set(map(str, link)) for link in links])
    return [*early.values(), *(given.get(each.name) or each.split(settings) for each in joining)]


@given(
    st.lists(st.sets(st.integers(0, 39), min_size=2, max_size=3), max_size=30), st.integers(0, 9)
)
def test_people_who_share_a_picture_share_a_split(shared, joined):
    split = drawn(40, shared, range(joined))
    assert all(len({split[n] for n in people}) == 1 for people in shared)
    assert joined or len(set().union(*shared)) > 32 or 7 <= split.count("test") <= 16


@given(st.permutations(range(6)), st.sets(st.integers(1, 5), min_size=1, max_size=4))
def test_a_few_people_in_several_groups_have_both_splits(order, cuts):
    groups = [order[start:end] for start, end in pairwise([0, *sorted(cuts), 6])]
    assert set(drawn(6, groups)) == {"train", "test"}


@pytest.mark.parametrize("is_released", [False, True])
def test_a_row_that_is_corrected_before_a_release_mends_the_splits(lab, faces, is_released):
    def splits():
        store = Store(lab)
        return {s.name: s.split(store.recipe.split) for s in store.subjects.all().values()}

    write_table(lab, MORPHS + "three.jpg,subject-e,morph,subject-e+a slip,")
    for letter in "efg":
        shutil.copy(faces / f"subject-{letter}.jpg", lab.parent / "faces")
    assert list(pcdata.cards(lab, jobs=0).problems) == ["row 4 of table.csv (three.jpg)"]
    before = splits()
    other = min(name for name in before if before[name] != before["subject-e"])
    if is_released:
        Store(lab).journal.append(Release(folder="out", checksum="0" * 64, subject_ids=()))
    write_table(lab, MORPHS + f"three.jpg,subject-e,morph,subject-e+{other},")
    issued = pcdata.cards(lab, jobs=0)
    assert issued.in_neither_split == ["three.jpg"] * is_released
    assert issued.moved_split == sorted(name for name in before if splits()[name] != before[name])
    assert bool(issued.moved_split) != is_released and not Store(lab).people().may_move
    assert not {"subject-a", "subject-b", "subject-c", "subject-d"} & set(issued.moved_split)


def test_the_table_is_read_as_spreadsheets_write_it(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/é.png").touch()
    text = (
        "Our morphs\n\nFile name;Subject;Kind;Pictured;E-mail;Tool\nm\\é.png;7;Face swap;7+12;x;a"
    )
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    (row,) = read_picture_table(tmp_path / "t.csv", TableSettings(), {"a": ["007"], "b": ["012"]})
    assert (row.subject, row.kind, row.pictured) == ("a", "face-swap", ("a", "b"))
    assert (row.has_file, row.attributes, row.place) == (True, {"tool": "a"}, "row 4 of t.csv")


def test_init_checks_the_table_and_takes_no_morph_for_a_subject(lab):
    faces = lab.parent / "faces"
    shutil.copy(lab.parent / "one.jpg", faces)
    rows = "one.jpg,subject-a,morph,subject-a+subject-b,\nx.jpg,z,morph,z,"
    (faces / "t.csv").write_text(HEAD + rows)
    made = pcdata.init(lab.parent / "new", faces, pictures=faces / "t.csv", layout="Passport")
    assert (len(made.subjects), list(made.problems)) == (4, ["row 3 of t.csv (x.jpg)"])
    (faces / "t.csv").write_text("file,subject,kind\none.jpg,subject-a,morph")
    with pytest.raises(pcdata.PcdataError, match="needs one column headed 'pictured'"):
        pcdata.init(lab.parent / "newer", faces, pictures=faces / "t.csv")
    assert not (lab.parent / "newer").exists()


def test_cards_asks_which_of_two_tables_lists_the_pictures(lab, monkeypatch):
    second = "file,subject,kind,pictured\nthree.jpg,subject-d,retouched,subject-d"
    write_table(lab, MORPHS + second)
    with pytest.raises(pcdata.PcdataError, match=r"row 1 .* row 4 .*picture_table"):
        pcdata.cards(lab, jobs=0)
    monkeypatch.setattr(table_questions, "on_terminal", lambda: True)
    monkeypatch.setattr(table_questions, "choose", lambda *_: "all")
    table_questions.settle_subject_table(lab)
    assert pcdata.cards(lab, jobs=0).new == [7]
