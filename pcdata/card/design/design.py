"""A layout file: the lab's own artwork, and where the portrait, codes and text go on it."""

from itertools import combinations

from pydantic import model_validator

from pcdata.model.base import Frozen
from pcdata.model.layout import Millimetres
from pcdata.model.terms import Rect

QR_QUIET_MM = 1.2
CODE_QUIET_MM = 0.4
_SMALLEST_MM = {
    "portrait_mm": (15, 18),
    "qr_mm": (9.5, 9.5),
    "number_mm": (6, 2),
    "text_mm": (15, 2),
}


class Design(Frozen):
    """Places are [x, y, width, height] in millimetres from the card's top left."""

    background: str | None = None
    """A picture of the blank card, relative to the layout file. Cards are found by its detail."""
    size_mm: tuple[Millimetres, Millimetres] = (85.6, 54.0)
    portrait_mm: Rect
    code_mm: Rect
    """The Graphic Code, which takes as many whole cells as fit."""
    qr_mm: Rect
    number_mm: Rect
    text_mm: Rect | None = None
    """The name or card text, where there is one."""
    dot_mm: float = 0.4
    """The Graphic Code's dots: 0.3 to 1, in steps of 0.05."""

    @model_validator(mode="after")
    def _can_work(self) -> "Design":
        places = {
            name: getattr(self, name) for name in ("code_mm", *_SMALLEST_MM) if getattr(self, name)
        }
        if not 0.3 <= self.dot_mm <= 1 or abs(self.dot_mm * 20 - round(self.dot_mm * 20)) > 1e-6:
            raise ValueError("dot_mm must be 0.3 to 1 in steps of 0.05; smaller dots do not print")
        for name, (x, y, width, height) in places.items():
            if (
                min(x, y) < 0
                or max(x + width - self.size_mm[0], y + height - self.size_mm[1]) > 1e-6
            ):
                raise ValueError(f"{name} reaches off the card; move it or make it smaller")
            least = _SMALLEST_MM.get(name, (10, 10))
            if width < least[0] or height < least[1]:
                raise ValueError(
                    f"{name} is too small to print; it needs {least[0]} × {least[1]} mm"
                )
        if self.qr_mm[2] != self.qr_mm[3]:
            raise ValueError("qr_mm is not square; give it the same width and height")
        for first, second in combinations(places, 2):
            needed = (
                QR_QUIET_MM if "qr_mm" in (first, second) else CODE_QUIET_MM * (first == "code_mm")
            )
            if _gap_mm(places[first], places[second]) < needed - 1e-6:
                raise ValueError(f"{first} and {second} overlap; keep them {needed} mm apart")
        return self


def _gap_mm(a: Rect, b: Rect) -> float:
    return max(max(a[i] - b[i] - b[i + 2], b[i] - a[i] - a[i + 2]) for i in (0, 1))
