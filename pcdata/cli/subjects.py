"""`subjects`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcdata.cli.common import (
    CURATE,
    Jobs,
    Json,
    Name,
    Yes,
    confirm,
    counted,
    finish,
    on_terminal,
    progress_bars,
    table,
)
from pcdata.model.errors import PcdataError
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.people.twins import Doubt
    from pcdata.lab.subjects.correcting import Corrected
    from pcdata.lab.subjects.listing import Subjects

app = typer.Typer()

_FORMS = {
    "rename": "rename OLD NEW",
    "merge": "merge SUBJECT INTO",
    "merge-twins": "merge-twins",
    "give": "give PICTURE SUBJECT",
    "differ": "differ SUBJECT OTHER",
}


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata subjects lab rename ana anna")
def subjects(
    name: Name,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="ACTION", help=f"list (the default), {', '.join(_FORMS.values())}."),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="For give and merge: SUBJECT is not a subject yet.")
    ] = False,
    yes: Yes = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """List the subjects, rename or merge them, or give a picture to the right person."""
    import pcdata

    action, *given = words or ["list"]
    if action == "list" and not given:
        with progress_bars() as progress:
            listed = pcdata.list_subjects(name, jobs=jobs, progress=progress)
        return finish(listed, as_json, _describe_subjects(name, listed))
    if action not in _FORMS or len(given) != _FORMS[action].count(" "):
        forms = _FORMS.get(action) or f"list, {', '.join(_FORMS.values())}"
        raise PcdataError(
            f"`pcdata subjects NAME` is followed by: {forms}. Quote a name that has spaces."
        )

    def correct(confirmed: bool) -> "Corrected":
        with progress_bars() as progress:
            shared: dict[str, Any] = {"jobs": jobs, "progress": progress}
            if action == "merge-twins":
                return pcdata.merge_twins(name, confirmed=confirmed, **shared)
            if action == "differ":
                return pcdata.tell_apart(name, *given, **shared)
            if action == "rename":
                return pcdata.rename_subject(name, *given, confirmed=confirmed, **shared)
            verb = pcdata.merge_subjects if action == "merge" else pcdata.give_picture
            return verb(name, *given, new=new, confirmed=confirmed, **shared)

    if action.startswith("merge") and on_terminal():
        who = " and ".join(given) or "each pair of twins"
        confirm(f"Make {who} one person? This cannot be undone.", yes)
    try:
        result = correct(yes)
    except pcdata.NeedsConfirming as question:
        if not on_terminal():
            raise PcdataError(f"{question} Nothing was changed. Pass --yes to go ahead.") from None
        confirm(f"{question} Go ahead?", yes=False)
        result = correct(True)
    next_step = f"Next: `pcdata subjects {quoted(name)}` lists everybody, and what is in doubt."
    finish(result, as_json, [result.done, *result.notes, next_step])


def describe_doubts(doubts: Sequence["Doubt"], most: int = 5) -> list[str]:
    """Name every doubt, and give the commands that answer the first few."""
    lines = []
    for doubt in doubts[:most]:
        lines += [f"Check: {doubt.text}", *(f"  {if_}: {do}" for if_, do in doubt.answers.items())]
    if more := doubts[most:]:
        lines.append(f"Check these {len(more):,} in the same way:")
    lines += [f"  {doubt.text}" for doubt in more]
    if sum(doubt.kind == "twin" for doubt in doubts) > 1:
        lines.append("To merge every pair that shares a picture: pcdata subjects NAME merge-twins")
    return lines


def _describe_subjects(name: Path, listed: "Subjects") -> list[str]:
    if not listed.subjects:
        return [f"{name} has no subjects yet. Next: `pcdata cards {quoted(name)}`."]
    header = ("subject", "split", "may be", "originals", "cards", "samples", "selfies", "also")
    rows = [
        (
            each.name,
            each.split,
            "published" if each.publish else "printed only" if each.consent else "neither",
            len(each.originals),
            len(each.cards),
            each.samples,
            each.selfies,
            ", ".join(each.other_names),
        )
        for each in listed.subjects
    ]
    next_step = (
        f"Next: answer {counted(len(listed.doubts), 'doubt')} with the commands above."
        if listed.doubts
        else "Nothing is in doubt. Next: `pcdata subjects --help` shows how to correct a name."
    )
    return [
        f"{name} has {counted(len(rows), 'subject')}.",
        *table(header, rows),
        *describe_doubts(listed.doubts, len(listed.doubts)),
        next_step,
    ]
