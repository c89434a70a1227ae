"""Asking what the lab's tables mean, and saying who may be printed and published."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import typer

from pcdata.cli.common import choose, counted, on_terminal

if TYPE_CHECKING:
    from pcdata.store.store import Store
    from pcdata.store.subject_table import Permissions
    from pcdata.store.tables import Question

_MOST_ANSWERS = 12
_ROLES_EXPLAINED = """\
  subject    names the person
  consent    says whether they may be printed and photographed
  publish    says whether they may be in a release
  card text  is printed on their card
  attribute  goes into manifests and reports, so it must identify nobody
  ignored    is not read"""


def settle_subject_table(name: Path) -> None:
    """On a terminal, ask what is in doubt, and write each answer into the recipe."""
    from pcdata.lab.issuing.new_dataset import write_table_answer
    from pcdata.store.store import Store

    asked: set[tuple[str, str, str]] = set()
    while on_terminal() and Store.exists(name):
        store = Store(name)  # an answer may bring up the next question
        waiting = [(t, q) for t, q in _questions(store) if (t, q.about, q.name) not in asked]
        if not waiting:
            return
        table, question = waiting[0]
        typer.echo(f"\n{question.text}", err=True)
        if question.about == "role" and all(about != "role" for _, about, _ in asked):
            typer.echo(_ROLES_EXPLAINED, err=True)
        asked.add((table, question.about, question.name))
        if answer := _ask(question):
            part = "sheets" if question.about in ("sheet", "rows") else "columns"
            write_table_answer(store.root / "recipe.yaml", table, part, question.name, answer)
            typer.echo(f"Noted in {name / 'recipe.yaml'}.", err=True)


def _questions(store: "Store") -> list[tuple[str, "Question"]]:
    """Each open question, after the recipe's key for its answer."""
    from pcdata.lab.issuing.picture_table import SeveralTables
    from pcdata.lab.issuing.pictures import picture_rows
    from pcdata.store.subject_table import subject_table

    found = [("subject_table", q) for q in subject_table(store).questions if q.about != "fault"]
    try:
        picture_rows(store)
    except SeveralTables as error:
        found += [("picture_table", question) for question in error.questions]
    return found


def _ask(question: "Question") -> Any:
    from pcdata.model.recipe import ColumnRole
    from pcdata.store.subject_table import PERMISSIONS

    if question.about == "sheet":
        return choose("Is it to be read?", ["read", "ignored"])
    if question.about == "rows":
        row = choose("Which row heads the table?", [*question.options, "all"])
        return row and [int(each) for each in question.options if row in (each, "all")]
    role = question.role or choose("Which role has it?", get_args(ColumnRole))
    if role not in PERMISSIONS:
        return role
    if len(question.options) > _MOST_ANSWERS:
        typer.echo("It has too many answers to ask about. Write yes or no in it.", err=True)
        return None
    # Asked by its effect, since under a heading such as Exclude a yes refuses.
    yes, deed = [], "printed" if role == "consent" else "published"
    for answer in question.options:
        said = repr(answer) if answer else "blank"
        allowed = choose(f"May someone be {deed} if '{question.name}' is {said}?", ["yes", "no"])
        if allowed is None:
            return None
        yes += [answer] * (allowed == "yes")
    return {"role": role, "yes": yes}


def describe_permissions(allowed: "Permissions") -> list[str]:
    """Say how many people may be printed and published, and by which columns."""
    if allowed.unsettled:
        return [allowed.unsettled]
    if not allowed.people:
        return []
    people = counted(allowed.people, "person", "people")
    if not (allowed.consent_columns or allowed.publish_columns):
        return [f"No subject table limits consent, so {people} may be printed and published."]

    def by(columns: list[str]) -> str:
        names = " and ".join(f"'{column}'" for column in columns)
        return (
            f"by the column{'s' * (len(columns) > 1)} {names}" if columns else "as no column says"
        )

    publishing = by(allowed.consent_columns + allowed.publish_columns)
    return [
        f"{allowed.may_print:,} of {people} may be printed, {by(allowed.consent_columns)}.",
        f"{allowed.may_publish:,} of {people} may be published, {publishing}"
        + "; no column is about publishing" * (not allowed.publish_columns)
        + ".",
    ]
