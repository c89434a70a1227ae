"""`print/cards.json` and `print/verifier.json`."""

from pydantic import Field

from pcdata.model.base import Frozen
from pcdata.model.layout import Layout
from pcdata.model.terms import Kind, Rect

VERIFIER_VERSION = 1


class PrintedCard(Frozen):
    card_id: str
    number: int
    subject: str
    original_id: str
    picture_id: str | None = None
    kind: Kind
    pictured: tuple[str, ...]
    run: int
    printer: str | None
    page: int
    """In `sheets.pdf`, which joins all runs, from 1."""
    file: str
    """The PDF of its run, or of its part of the run."""
    file_page: int
    rect_mm: Rect
    """From the page's top left."""
    portrait_mm: Rect
    """From the card's top left."""


class PrintedCards(Frozen):
    cards: tuple[PrintedCard, ...]


class Verifier(Frozen):
    """All that `verify` needs. It holds nothing about any subject."""

    format_version: int = Field(VERIFIER_VERSION, le=VERIFIER_VERSION)
    public_key: str = Field(pattern=r"^[0-9a-fA-F]{64}$")
    """The issuer's Ed25519 key."""
    layouts: tuple[Layout, ...] = Field(min_length=1, max_length=100)
