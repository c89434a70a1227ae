import openpyxl
import pytest

from pcdata.model.errors import PcdataError
from pcdata.model.records import SubjectFacts
from pcdata.store.store import Store
from pcdata.store.subject_table import facts_by_name, permissions, require_settled, subject_facts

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
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("card text", "card\xa0text").encode("cp1252"),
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
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "cannot be read as a table"),
        (b"PK\x03\x04 cut short", "cannot be read as a table"),
        ("", "no rows"),
        ("subject,age\nother,3", "names none of the subjects"),
    ],
)
def test_what_is_no_table_of_these_subjects_is_refused(tmp_path, content, cause):
    with pytest.raises(PcdataError, match=cause):
        read(tmp_path, content)


def dataset(folder, table, settings=""):
    """`table` is CSV text, or sheets by name; a space stands between rows, and ~ for a space."""
    store = Store.create(folder / "lab", f"subjects: people\nsubject_table: {{{settings}}}")
    store.add_subjects({"001": None, "002": None})
    if isinstance(table, str):
        (store.root / "people").write_text(table.replace(" ", "\n").replace("~", " "), "utf-8")
        return store
    book = openpyxl.Workbook()
    for title, rows in table.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows.split():
            sheet.append(row.split(","))
    book.save(store.root / "people")
    return store


def published(store):
    return [name for name, facts in facts_by_name(store, ["001", "002"]).items() if facts.publish]


BOTH, SECOND = "subject,consent 001,yes 002,yes", "subject,consent 001,no 002,yes"
IN_QUESTION = [
    ("Name;Toestemming 001;Nee 002;Ja", "columns: {toestemming: {role: consent, yes: Ja}}"),
    ("subject,Form~signed 001,no 002,yes", "columns: {Form signed: consent}"),
    ("subject,Omit 001,TRUE 002,No", "columns: {Omit: {role: publish, yes: [no]}}"),
    ("subject,Omit 001,x 002,", "columns: {Omit: {role: publish, yes: ['']}}"),
    ("subject,publish,Web 001,yes,no 002,yes,yes", "columns: {Web: publish}"),
    ("subject,consent 001,2 002,1", "columns: {consent: {role: consent, yes: [1]}}"),
    ("subject,consent 001,x 002,✓", "columns: {consent: {role: consent, yes: [✓]}}"),
    ("Proband;Publish 001;no 002;yes", "columns: {Proband: subject}"),
    (",,OK subject,age, 001,30,no 002,40,yes", "columns: {'C of people, under OK': consent}"),
    (f"{BOTH} subject,publish 001,no 002,yes", "sheets: {people: [1, 4]}"),
    ({"old": BOTH, "new": SECOND}, "sheets: {old: ignored}"),
    ({"a": BOTH, "b": "id,publish 1,no 2,yes"}, "sheets: {a: read, b: read}"),
    (
        {"a": BOTH, "b": "Wer,Frei 1,nein 2,ja"},
        "sheets: {a: read, b: read}, columns: {Wer: subject, Frei: publish}",
    ),
]


@pytest.mark.parametrize(("table", "settings"), IN_QUESTION)
def test_nobody_is_published_until_the_recipe_says(tmp_path, table, settings):
    store = dataset(tmp_path / "before", table)
    assert published(store) == []
    lines = permissions(store).unsettled.split("\n\n")[1]
    (store.root / "recipe.yaml").write_text(f"subjects: people\n{lines}", "utf-8")
    assert published(Store(store.root)) == [], "the lines were pasted, and not filled in"
    store = dataset(tmp_path / "after", table, settings)
    assert (published(store), permissions(store).unsettled) == (["002"], None)


@pytest.mark.parametrize(
    "table",
    [
        {"hidden": BOTH, "new": SECOND},
        {"notes": "Confidential", "new": SECOND},
        "subject,consent,age 001,no,3 002,yes,4 002,Y,5",
        "subject,consent 001,yes 1,no 002,yes",
        "subject,consent,consent 001,yes,no 002,yes,yes",
        "Subjects subject,consent,card~text 001,no, subject,consent,card~text 002,yes,Participant",
    ],
)
def test_clear_tables_raise_no_question(tmp_path, table):
    store = dataset(tmp_path, table)
    assert (published(store), permissions(store).unsettled) == (["002"], None)


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (f"{BOTH} 001,no", "", "Rows 2, 4 of 'people' differ on 'consent' for 001"),
        ("subject,consent 001,yes ,no 002,yes", "", "Row 3 of 'people' refuses"),
        ("subject,card~text 001,Silva,Ana", "", "more cells than headings"),
        (BOTH, "columns: {Web: publish}", "'Web', which is gone"),
        ({"a": BOTH, "hidden": SECOND}, "sheets: {a: read, hidden: read}", "hidden, empty or gone"),
    ],
)
def test_a_fault_in_the_table_holds_everyone_back(tmp_path, table, settings, cause):
    store = dataset(tmp_path, table, settings)
    assert published(store) == []
    with pytest.raises(PcdataError, match=cause):
        require_settled(store)


@pytest.mark.parametrize(
    ("rows", "allowed"),
    [("001,yes", True), ("ana,yes", True), ("001,no ana,yes", False), ("001,yes ana,no", False)],
)
def test_a_renamed_subject_is_found_under_every_name(tmp_path, rows, allowed):
    store = dataset(tmp_path, f"subject,consent {rows} 002,yes")
    store.rename_subject(store.subject_id("001"), "Ana")
    assert subject_facts(store)[store.subject_id("Ana")].consent == allowed
    assert facts_by_name(store, ["001"])["001"].publish == allowed


def test_only_attribute_columns_become_attributes(tmp_path):
    table = "subject,Geburtstag,Größe,age,glasses 001,1990-01-02,180,35,no 001,,,35,yes"
    facts = facts_by_name(dataset(tmp_path, table, "columns: {Größe: attribute}"), ["001"])
    assert facts["001"].attributes == {"grösse": "180", "age": "35"}


def test_a_known_no_stands_while_a_question_is_open(tmp_path):
    store = dataset(tmp_path, "subject,consent,Notes 001,no,a 002,yes,b")
    assert [facts.consent for facts in facts_by_name(store, ["001", "002"]).values()] == [
        False,
        True,
    ]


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
