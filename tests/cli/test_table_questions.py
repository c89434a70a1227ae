import pytest
from typer.testing import CliRunner

import pcdata
from pcdata.cli import prepare, table_questions
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name

TABLE = "subject;Omit;No;Geburtstag\nsubject-a;yes;7;1990-01-02\nsubject-b;no;8;1985-03-04\n"


def init(tmp_path, faces, typed=""):
    (tmp_path / "people.csv").write_text(TABLE)
    words = ["init", tmp_path / "lab", "--originals", faces, "--subjects", tmp_path / "people.csv"]
    result = CliRunner().invoke(prepare.app, list(map(str, words)), input=typed)
    assert result.exit_code == 0, result.output
    return result.output


def test_answers_are_written_into_the_recipe_beside_its_comments(tmp_path, faces, monkeypatch):
    pcdata.init(tmp_path / "plain", faces)
    monkeypatch.setattr(table_questions, "on_terminal", lambda: True)
    shown = init(tmp_path, faces, "pubilsh\npublish\nno\nyes\nignored\nignored\n")
    assert "1 of 10 people may be published, by the column 'Omit'." in shown
    assert "10 of 10 people may be printed, as no column says." in shown
    facts = facts_by_name(Store(tmp_path / "lab"), ["subject-a", "subject-b"])
    assert [(each.publish, each.attributes) for each in facts.values()] == [(False, {}), (True, {})]
    before, after = ((tmp_path / name / "recipe.yaml").read_text() for name in ("plain", "lab"))
    assert set(before.splitlines()) - set(after.splitlines()) == {"subjects: null"}


def test_with_no_terminal_the_lines_are_printed_and_no_card_is_issued(tmp_path, faces):
    assert '    "Omit": {role: null, yes: null}' in init(tmp_path, faces, "ignored\n" * 3)
    with pytest.raises(PcdataError, match="'Omit' has no role"):
        pcdata.cards(tmp_path / "lab")
    assert pcdata.build(tmp_path / "lab", jobs=0).cards.total == 0


def test_an_unsettled_table_stops_a_release_but_no_build(built, edit_recipe, tmp_path):
    (built / "people.csv").write_text(TABLE)
    edit_recipe(built, subjects="people.csv", cards={"copies": 2})
    report = pcdata.build(built, jobs=0)
    assert report.counts.accepted and not report.cards.new
    assert "'Geburtstag' has no role" in report.cards.permissions.unsettled
    assert "1990-01-02" not in (built / "manifest.jsonl").read_text()
    with pytest.raises(PcdataError, match="nothing is released"):
        pcdata.export(built, tmp_path / "release")
    assert not (tmp_path / "release").exists()
