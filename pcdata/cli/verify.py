"""`verify`."""

from pathlib import Path
from typing import Annotated

import typer

from pcdata.cli.common import MEASURE, Json, counted, finish

app = typer.Typer()


@app.command(
    rich_help_panel=MEASURE,
    epilog="Example: pcdata verify card.jpg --verifier lab/print/verifier.json",
)
def verify(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Photos of one card.")],
    verifier: Annotated[Path, typer.Option(metavar="FILE", help="The issuer's verifier.json.")],
    as_json: Json = False,
) -> None:
    """Check a card's portrait against its own signed code, offline."""
    from pcdata.card.verify import verify

    result = verify(photos, verifier)
    lines = [f"{result.verdict}: {result.reason or 'The portrait matches the signed code.'}"]
    if result.score is not None:
        lines.append(
            f"Card {result.card_id} scored {result.score:.2f} on "
            f"{counted(result.frames, 'photo')}; {result.threshold:.2f} passes."
        )
    finish(result, as_json, lines + ([f"Signed text: {result.text!r}"] if result.text else []))
    if result.verdict != "genuine":
        raise typer.Exit(1)
