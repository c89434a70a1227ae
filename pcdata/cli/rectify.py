"""`pcdata rectify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import MEASURE, Json, finish, table

if TYPE_CHECKING:
    from pcdata.rectification.reference import Rectified

app = typer.Typer()

_CORNERS = ("top left", "top right", "bottom right", "bottom left")
_FEW_FEATURES = 40


@app.command(
    rich_help_panel=MEASURE,
    epilog="Example: pcdata rectify photo.jpg --reference poster.png --out straight.png",
)
def rectify(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="The photo to search.")],
    reference: Annotated[
        Path, typer.Option(metavar="IMAGE", help="The flat picture to find, seen straight on.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the rectified picture (PNG or JPEG).")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find any flat reference in a photo. Exits with 1 if it is not there."""
    from pcdata.rectification import reference as library

    result = library.rectify(photo, reference, out)
    finish(result, as_json, _words(result))
    if result.corners is None:
        raise typer.Exit(1)


def _words(result: "Rectified") -> Iterator[str]:
    if result.corners is None:
        yield "Not found."
        if result.reference_features < _FEW_FEATURES:
            yield "The reference is too plain to match. Use one with more text or detail."
        else:
            yield "If it is in the photo, reshoot it closer, sharper or more nearly straight on."
        return
    yield "Found, mirrored." if result.mirrored else "Found."
    rows = [(name, x, y) for name, (x, y) in zip(_CORNERS, result.corners, strict=True)]
    yield from table(("corner", "x", "y"), rows)
    yield f"Saved {result.out}." if result.out else "Add --out FILE to save the rectified picture."
