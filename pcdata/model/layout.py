"""A card design, with all that is needed to find such a card and read its codes."""

from typing import Annotated

from pydantic import Field, field_validator, model_validator

from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.terms import Rect

LAYOUT_VERSION = 1
READABLE_LAYOUTS = (1,)
ARTWORK_PX_PER_MM = 20
CELL_DOTS = 3
MAX_CARD_MM = 190

Millimetres = Annotated[float, Field(ge=10, le=MAX_CARD_MM)]


def check_layout_version(version: int) -> int:
    """Refuse a card whose marks and code this pcdata would misread."""
    if version > max(READABLE_LAYOUTS):
        raise PcdataError(f"These cards have layout version {version}. Upgrade pcdata to read it.")
    if version not in READABLE_LAYOUTS:
        raise ValueError(f"there is no layout version {version}")
    return version


class CodeField(Frozen):
    """Where a Graphic Code lies and how its cells are used."""

    rect_mm: Rect
    tones: tuple[Annotated[str, Field(pattern=r"^[0-4]{8,200}$")], ...] = Field(
        min_length=8, max_length=200
    )
    """The base picture, a digit for each cell from 0 (white) to 4; 1 and 3 carry the message."""
    key: str
    """Chooses the dictionary, the filler and the scrambling."""
    message_bytes: int = Field(ge=16, le=1024)

    @model_validator(mode="after")
    def _holds_its_message(self) -> "CodeField":
        if len({len(row) for row in self.tones}) > 1:
            raise ValueError("the rows of the code differ in length")
        if sum(row.count("1") + row.count("3") for row in self.tones) * 7 < self.message_bytes * 10:
            raise ValueError("the code has too few cells for its message")
        return self

    @property
    def cells(self) -> tuple[int, int]:
        """Columns and rows."""
        return len(self.tones[0]), len(self.tones)


class Layout(Frozen):
    """Places are [x, y, width, height] from the card's top left."""

    layout_id: str
    """The hash of all the rest."""
    version: int = LAYOUT_VERSION
    size_mm: tuple[Millimetres, Millimetres]
    portrait_mm: Rect
    qr_mm: Rect
    number_mm: Rect
    text_mm: Rect | None = None
    more_text_mm: tuple[Rect, ...] = Field((), exclude_if=lambda places: not places)
    """Further fields from the subject table. Unwritten if empty, as the id hashes this record."""
    code: CodeField | None
    """Null for a design with no Graphic Code."""
    marks_mm: tuple[Rect, ...] = ()
    """Registration marks, in the order of their ids. Without them, the artwork is matched."""
    blank_png: bytes
    """The grey artwork that all cards share, at half the printed resolution."""

    @field_validator("version")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        return check_layout_version(version)

    @model_validator(mode="after")
    def _places_lie_on_the_card(self) -> "Layout":
        places = [self.portrait_mm, self.qr_mm, self.number_mm, *self.marks_mm]
        for x, y, width, height in places + ([self.code.rect_mm] if self.code else []):
            if not (0 <= x < x + width <= self.size_mm[0] + 1e-6) or not (
                0 <= y < y + height <= self.size_mm[1] + 1e-6
            ):
                raise ValueError("a place lies off the card")
        return self

    @property
    def rect_mm(self) -> Rect:
        return 0, 0, *self.size_mm

    @property
    def texts_mm(self) -> tuple[Rect, ...]:
        """Every place where personal text may be printed."""
        return (self.text_mm, *self.more_text_mm) if self.text_mm else self.more_text_mm
