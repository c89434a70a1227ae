"""`init`, `cards` and `pilot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import PREPARE, Jobs, Json, Name, counted, finish, progress_bars, some
from pcdata.cli.subjects import describe_doubts
from pcdata.cli.table_questions import describe_permissions, settle_subject_table
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.issuing.cards import IssuedCards
    from pcdata.lab.issuing.new_dataset import NewDataset

app = typer.Typer()


@app.command(rich_help_panel=PREPARE, epilog="Example: pcdata init lab --originals faces")
def init(
    name: Name,
    originals: Annotated[Path, typer.Option(metavar="DIR", help="The folder of faces.")],
    subjects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of subjects: CSV or a workbook.")
    ] = None,
    pictures: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A table of further pictures to print, such as morphs."),
    ] = None,
    layout: Annotated[
        str | None, typer.Option(help="passport, for 35 × 45 mm photos, or a layout file.")
    ] = None,
    subject_pattern: Annotated[
        str | None, typer.Option(help="A regular expression that groups loose files by name.")
    ] = None,
    paper: Annotated[
        str | None, typer.Option(help="A4, Letter, 10x15, or millimetres such as 130x180.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Start from aberdeen, aberdeen-v2, utrecht or ar.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a dataset's folder and its commented recipe."""
    from pcdata.lab.issuing.new_dataset import init
    from pcdata.store.store import Store
    from pcdata.store.subject_table import permissions

    made = init(
        name,
        originals,
        recipe=recipe,
        subjects=subjects,
        pictures=pictures,
        layout=layout,
        subject_pattern=subject_pattern,
        paper=paper,
    )
    if made.permissions.unsettled:
        settle_subject_table(name)
        made = made.model_copy(update={"permissions": permissions(Store(name), made.subjects)})
    lines = describe_new_dataset(name, made) + describe_permissions(made.permissions)
    next_step = f"Next: look over {name / 'recipe.yaml'}, then run `pcdata cards {quoted(name)}`."
    finish(made, as_json, [*lines, next_step])


@app.command(
    rich_help_panel=PREPARE, epilog="Example: pcdata cards lab --reprint 12,40 --printer laser"
)
def cards(
    name: Name,
    reprint: Annotated[
        str, typer.Option(metavar="NUMBERS", help="Print these cards again (12,40 or all).")
    ] = "",
    printer: Annotated[str | None, typer.Option(help="The printer of this run.")] = None,
    stock: Annotated[str | None, typer.Option(help="The kind of paper of this run.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Issue the cards that are missing, and write the sheets to print."""
    from pcdata.lab.building import cards

    settle_subject_table(name)
    with progress_bars() as progress:
        again = reprint.replace(",", " ").split()
        issued = cards(
            name, reprint=again, printer=printer, stock=stock, jobs=jobs, progress=progress
        )
    lines = describe_permissions(issued.permissions) + describe_cards(name, issued)
    if issued.run and not issued.new:
        lines += [
            f"No card is missing. All {issued.total:,} are in {_files(name, issued.pdfs)}.",
            f"Next: print and photograph them, and run `pcdata ingest {quoted(name)} PHOTOS`. "
            "For another printer, add --reprint all.",
        ]
    finish(issued, as_json, lines)


@app.command(rich_help_panel=PREPARE, epilog="Example: pcdata pilot lab first-sheet.jpg")
def pilot(
    name: Name,
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTO", help="Photos of the first printed sheet.")
    ],
    as_json: Json = False,
) -> None:
    """Check that your printer and phone resolve the cards, before you print them all."""
    from pcdata.lab.pilot import pilot

    result = pilot(name, photos)
    codes = [card.graphic_code_read for card in result.cards if card.graphic_code_read is not None]
    read = f", and read the Graphic Code of {sum(codes)}" if codes else ""
    lines = [f"Found {counted(len(result.cards), 'card')}{read}."]
    lines += [f"{problem}: {advice}" for problem, advice in result.problems.items()]
    passed = "The printer and the phone are good. Next: print the other sheets."
    finish(
        result, as_json, [*lines, passed if result.passed else "Next: change that and try again."]
    )
    if not result.passed:
        raise typer.Exit(1)


def describe_new_dataset(name: Path, made: "NewDataset") -> list[str]:
    pictures = counted(sum(map(len, made.subjects.values())), "picture")
    lines = [f"Made {name}: {pictures} of {counted(len(made.subjects), 'subject')}."]
    lines += some(
        [
            f"{who}: {', '.join(files[:4])}" + ", …" * (len(files) > 4)
            for who, files in made.subjects.items()
        ],
        5,
    )
    if made.collection:
        lines.append(f"The paper printed {made.paper_cards} cards for {made.collection}.")
    if made.unmatched:
        lines.append("These fit no pattern, so each is a subject of its own:")
        lines += some(made.unmatched, 200)
    if made.pictures:
        lines.append(f"The table of pictures has {counted(made.pictures, 'row')}.")
    return lines + _left_out(made.problems, made.passed_over)


def _left_out(problems: dict[str, str], passed_over: list[str]) -> list[str]:
    lines = [f"Left out {file}: {why}." for file, why in problems.items()]
    if passed_over:
        files = counted(len(passed_over), "file that is no picture", "files that are no pictures")
        lines += [f"Passed over {files}:", *some(passed_over, 5)]
    return lines


def _files(name: Path, pdfs: list[Path]) -> str:
    first = str(name / "print" / pdfs[0].name)
    return f"the {len(pdfs)} files {first} to {pdfs[-1].name}" if pdfs[1:] else first


def describe_cards(name: Path, issued: "IssuedCards", *, to_print: bool = True) -> list[str]:
    lines = _left_out(issued.problems, issued.passed_over)
    if issued.flaws:
        lines.append(f"{counted(len(issued.flaws), 'picture')} will not print well:")
        lines += some([f"{file} {why}." for file, why in issued.flaws.items()], 3)
    if issued.in_neither_split:
        lines.append("These are in neither split, as their people are in different ones:")
        lines += some(issued.in_neither_split, 200)
    if issued.moved_split:
        lines.append("The corrected table of pictures has moved these to the other split:")
        lines += some(issued.moved_split, 20)
    if (issued.new or issued.moved_split) and not issued.test_subjects:
        lines.append(
            "Nobody is in the test split. Add subjects who share no picture with the others, or "
            "evaluate with --protocol everyone."
        )
    lines += describe_doubts(issued.doubts)
    if issued.without_consent:
        lines.append(f"No card without consent: {', '.join(issued.without_consent)}.")
    if issued.not_in_table:
        absent = ", ".join(issued.not_in_table)
        lines.append(f"No card until the subject table has a row for: {absent}.")
    if issued.new and issued.run:
        numbers = (
            f"numbers {issued.new[0]} to {issued.new[-1]}"
            if issued.new[1:]
            else f"number {issued.new[0]}"
        )
        lines.append(
            f"Issued {counted(len(issued.new), 'card')} in run {issued.run.run}, {numbers}."
        )
    if issued.new and issued.run and issued.pdf and to_print:
        lines += [
            f"Next: print {_files(name, issued.pdfs)} on {issued.run.paper} at 100%. "
            f"Check a photo of the first sheet with `pcdata pilot {quoted(name)} PHOTO`, then "
            f"photograph, film or scan the cards and run `pcdata ingest {quoted(name)} PHOTOS`.",
        ]
    return lines
