import pytest
import yaml

import pcdata
from pcdata.lab.issuing.new_dataset import COLLECTIONS, recipe_text
from pcdata.model.recipe import Recipe


@pytest.mark.parametrize(
    "recipe",
    [*(c.recipe for c in COLLECTIONS.values()), Recipe(originals="C:\\né's: #1 <paper>\n")],
)
def test_the_written_recipe_has_every_setting_and_reads_back(recipe):
    assert yaml.safe_load(recipe_text(recipe)) == recipe.model_dump(
        mode="json", exclude={"subject_table", "picture_table"}
    )


@pytest.mark.parametrize(
    ("name", "groups", "unmatched"),
    [
        (
            "aberdeen-v2",
            {"name": ["name1.jpg", "name12.jpg"], "a_b": ["a_b.jpg"], "7": ["7.jpg"]},
            1,
        ),
        ("utrecht", {"m4001": ["x/m4001.jpg", "x/m4001s.jpg"], "f4001": ["x/f4001s.jpg"]}, 0),
        ("ar", {"M-001": ["M-001-01.bmp", "m-001-2.raw"], "w-001": ["w-001-1.raw"]}, 0),
        ("lab", {"one": ["one/a1.jpg", "one/deep/b1.png"], "two": ["two.jpg"]}, 0),
    ],
)
def test_files_are_grouped_by_subject(tmp_path, name, groups, unmatched):
    for file in [".DS_Store", "._name1.jpg", *(f for files in groups.values() for f in files)]:
        (tmp_path / "faces" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "faces" / file).touch()
    made = pcdata.init(tmp_path / name, tmp_path / "faces")
    assert (made.subjects, len(made.unmatched)) == (groups, unmatched)


def test_a_built_in_recipe_says_where_to_get_its_faces(tmp_path):
    with pytest.raises(pcdata.PcdataError, match=r"pics\.stir\.ac\.uk.*--originals"):
        pcdata.build(tmp_path / "utrecht")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cards: {copys: 2}", "'cards.copys' is not a setting .did you mean 'copies'"),
        ("paper: 13x18", "'paper' is '13x18', but it must be A4, Letter, 10x15, or .* 130x180"),
        ("subject_pattern: '[a-z]+'", "needs a group"),
        ("rigs: window, lamp", "must be a list"),
        ("paper: A4\nrigs: [window\nchoose: all", "not valid YAML.*Check line 2 and line 3"),
    ],
)
def test_a_mistake_is_named(issued, text, message):
    (issued / "recipe.yaml").write_text(text)
    with pytest.raises(pcdata.PcdataError, match=message):
        pcdata.build(issued)
