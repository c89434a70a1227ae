"""`subjects`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from pcdata.people.doubt import Doubt

app = typer.Typer()


def describe_doubts(doubts: Sequence["Doubt"], most: int = 5) -> list[str]:
    lines = []
    for doubt in doubts[:most]:
        lines += [f"Check: {doubt.text}", *(f"  {if_}: {do}" for if_, do in doubt.answers.items())]
    if more := doubts[most:]:
        lines.append(f"Check these {len(more):,} too; `pcdata subjects` shows how to answer:")
    return lines + [f"  {doubt.text}" for doubt in more]
