"""What every command shares: options, progress, questions and the closing words.

Modules of `pcdata.cli` import heavy libraries inside their commands, so that help is instant.
"""

import os
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress

if TYPE_CHECKING:
    from pydantic import BaseModel

PREPARE = "1. Prepare and print"
CAPTURE = "2. Capture and build"
CURATE = "3. Curate"
MEASURE = "4. Measure"
PUBLISH = "5. Publish"
SIMULATE = "Simulate"
MAINTAIN = "Maintain"

Name = Annotated[Path, typer.Argument(metavar="NAME", help="The dataset's folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Worker processes; by default one a core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str | None, typer.Option(help="Which phone or scanner, such as 'phone-2'.")]
Lighting = Annotated[str | None, typer.Option(help="The light, such as 'window' or 'dim'.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]


def finish(result: "BaseModel", as_json: bool, lines: Iterable[str]) -> None:
    """Print the result as JSON, or say what was done and what to do next."""
    typer.echo(result.model_dump_json() if as_json else "\n".join(lines))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned plain-text lines. Users' text is never read as markup."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(items: Sequence[str], most: int = 10) -> list[str]:
    """The first few as indented lines, and how many more there are."""
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return [f"  {item}" for item in (*items[:most], *more)]


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees."""
    if yes:
        return
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise PcdataError("Nothing was changed. Answer yes, or pass --yes, to go ahead.")


def on_terminal() -> bool:
    """Whether a person is there to answer a question."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def choose(question: str, choices: Sequence[str]) -> str | None:
    """Ask until one of the choices is typed. None if the user just presses Enter."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    prompt = f"{question} ({', '.join(choices)}; Enter to answer later)"
    while typed := typer.prompt(prompt, default="", show_default=False, err=True).strip():
        if typed.casefold() in by_spelling:
            return by_spelling[typed.casefold()]
    return None


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on stderr in a terminal; piped or under NO_COLOR, a line at each tenth of the work."""
    if not sys.stderr.isatty() or os.environ.get("NO_COLOR"):
        yield _progress_lines
        return
    from rich import progress as rich
    from rich.console import Console

    columns = [rich.TextColumn("{task.description}", markup=False), rich.BarColumn()]
    columns += [rich.MofNCompleteColumn(), rich.TimeRemainingColumn()]
    with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, rich.TaskID] = {}

        def report(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield report


def stop_on_signals() -> None:
    """Let a command that serves until Ctrl-C end in good order, however it was started."""
    # A script's background job starts with Ctrl-C ignored, and a service is ended with SIGTERM.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)


def say(task: str, done: int, total: int) -> None:
    """Plain lines, since a live bar would be drawn over a question or a verdict."""
    if not done:
        typer.echo(f"{task} ({total:,})" if total else task, err=True)


def _progress_lines(task: str, done: int, total: int) -> None:
    if not total:
        typer.echo(task, err=True)
    elif done and (done == total or (total >= 100 and done % (total // 10) == 0)):
        typer.echo(f"{task}: {done:,} of {total:,}", err=True)
