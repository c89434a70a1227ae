"""What to tell a lab whose subject table leaves something in doubt."""

import json
from pathlib import Path

from pcdata.model.recipe import ColumnSettings, TableSettings
from pcdata.store.tables import Question

_MOST_SHOWN = 10


def how_to_settle(
    path: Path, questions: list[Question], settings: TableSettings, recipe: Path
) -> str:
    """Say what is in doubt, and give the recipe's lines that would settle it."""
    lines = [f"No card is issued and nothing is released until {path} is settled:"]
    lines += [f"  {question.text}" for question in questions[:_MOST_SHOWN]]
    if len(questions) > _MOST_SHOWN:
        lines.append(f"  There are {len(questions) - _MOST_SHOWN:,} more.")
    if all(question.about == "fault" for question in questions):
        return "\n".join([*lines, "Correct that, and run the command again."])
    lines += ["", *_recipe_lines(settings, questions), ""]
    if any(question.about in ("role", "answers") for question in questions):
        lines.append(
            "A role is subject, consent, publish, card text, attribute or ignored. For consent "
            "and publish, 'yes' lists the answers that allow it: a column of people to leave "
            'out has {role: publish, yes: ["no"]}.'
        )
    place = "in place of its 'subject_table'" if settings != TableSettings() else ""
    lines.append(
        f"Put the lines above in {recipe} {place}".strip()
        + " and fill them in, or run `pcdata cards` on a terminal to be asked."
    )
    return "\n".join(lines)


def _recipe_lines(settings: TableSettings, questions: list[Question]) -> list[str]:
    """The whole setting, with null for each open answer, so that pasting it allows nothing."""

    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    sheets = {name: text(choice) for name, choice in settings.sheets.items()}
    columns = dict(settings.columns)
    for question in questions:
        if question.about == "sheet":
            sheets[question.name] = "null  # read or ignored"
        elif question.about == "rows":
            sheets[question.name] = f"null  # the rows to read, such as [{question.options[-1]}]"
        elif question.about != "fault":
            columns[question.name] = ColumnSettings.model_validate({"role": question.role})
    lines = ["subject_table:", *["  sheets:"] * bool(sheets)]
    lines += [f"    {text(name)}: {choice}" for name, choice in sheets.items()]
    lines += ["  columns:"] * bool(columns)
    for name, column in columns.items():
        yes = f", yes: {text(column.yes)}" * (column.role in (None, "consent", "publish"))
        lines.append(f"    {text(name)}: {{role: {column.role or 'null'}{yes}}}")
    return lines
