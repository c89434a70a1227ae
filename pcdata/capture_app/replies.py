"""What the server tells the page. `page/link.js` has the same types."""

from typing import Literal

from pydantic import Field

from pcdata.card.reading.photo import Reading
from pcdata.model.base import Frozen
from pcdata.model.terms import Point


class Outline(Frozen):
    corners: list[Point]
    """As shares of the frame's width and height."""
    state: Literal["kept", "seen", "done", "poor"]
    label: str = ""

    @staticmethod
    def corners_of(reading: Reading, size: tuple[int, int]) -> list[Point]:
        return (reading.corners / size).round(4).tolist()


class Reply(Frozen):
    """To a frame. It holds no picture, and no name but a card's own signed text in `verify`."""

    say: str
    """The one thing that the operator should know or do."""
    outlines: list[Outline] = Field(default_factory=list)
    stored: bool = False
    """Whether the picture is on the disk."""
    kept: int = 0
    """The good, new views in it."""
    missing: int | None = None
    """The views that the plan still lacks under these settings."""
    verdict: str | None = None
    text: str | None = None


class Setup(Frozen):
    """To a page that has just opened."""

    mode: Literal["capture", "verify"]
    device: str | None = None
    """From the command line. It stands over what the page remembers."""
    choices: dict[str, list[str]] = Field(default_factory=dict)
    """For each setting, the values that the recipe and earlier batches know."""
    planned_rigs: list[str] = Field(default_factory=list)
