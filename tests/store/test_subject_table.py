import openpyxl
import pytest

from pcdata.model.errors import PcdataError
from pcdata.model.records import SubjectFacts
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name, subject_facts

CLEAN = "subject,consent,publish,age,card text\n001,yes,yes,34,Ana\nZoë,yes,no,,\n003,,yes,51,\n"
EXPECTED = {
    "001": SubjectFacts(attributes={"age": "34"}, card_text="Ana"),
    "Zoë": SubjectFacts(publish=False),
    "003": SubjectFacts(attributes={"age": "51"}, consent=False, publish=False),
    "absent": SubjectFacts(consent=False, publish=False, has_row=False),
}


def read(folder, content, names=EXPECTED):
    store = Store.create(folder / "lab", "subjects: people.csv")
    (store.root / "people.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return facts_by_name(store, names)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace(",", " , "),
        "Subjects, spring 2026\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        CLEAN.replace("00", "").replace("yes", "TRUE").replace("Zoë", "ZOE\u0308"),
        CLEAN.replace("subject,consent,publish", "Subject ID,Consent (Y/N),Consent_to_publish?"),
    ],
)
def test_ways_of_saving_give_the_same(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_workbook(tmp_path):
    store, book = Store.create(tmp_path / "lab", "subjects: people.xlsx"), openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    sheet.append(["Subject", "Consent", "Publish", "Age", "Card text"])
    for row in ([1, True, True, 34.0, "Ana"], ["Zoë", "Yes", False], [3, None, "y", 51]):
        sheet.append(row)
    book.save(store.root / "people.xlsx")
    records = store.add_subjects(dict.fromkeys(EXPECTED))
    assert subject_facts(store) == {records[name].subject_id: EXPECTED[name] for name in EXPECTED}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("001,yes", "001,maybe"), "row 2: 'consent' is 'maybe'"),
        (CLEAN + "001,no,no,34,Ana", "earlier row that differs"),
        (CLEAN.replace("Ana", "Silva, Ana"), "more cells than headings"),
        (CLEAN.replace("consent", "consent form signed"), "unclear"),
        (CLEAN.replace("subject", "who"), "no column headed 'subject'"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        ("subject,age\nother,3", "names none of the subjects"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, content, cause):
    with pytest.raises(PcdataError, match=cause):
        read(tmp_path, content)


def test_a_number_that_fits_two_subjects_is_refused(tmp_path):
    with pytest.raises(PcdataError, match="could be any of 001, 01"):
        read(tmp_path, "subject,consent\n1,yes", ["01", "001"])


def test_identifying_columns_are_no_attributes(tmp_path):
    table = "Subject,Full name,E-mail,Date of birth,Skin tone\na,Ana,a@example.org,1990-01-01,3"
    assert read(tmp_path, table, "ab") == {
        "a": SubjectFacts(attributes={"skin_tone": "3"}),
        "b": SubjectFacts(has_row=False),
    }


def test_no_table_consents_and_a_missing_one_does_not(tmp_path):
    assert facts_by_name(Store.create(tmp_path / "a", ""), ["x"]) == {"x": SubjectFacts()}
    with pytest.raises(PcdataError, match="missing"):
        facts_by_name(Store.create(tmp_path / "b", "subjects: gone.csv"), ["x"])
