"""A layout file: the lab's own artwork, and where the portrait, codes, marks and text go on it."""

from itertools import combinations

from pydantic import Field, model_validator

from pcdata.model.base import Frozen
from pcdata.model.layout import Millimetres
from pcdata.model.terms import Rect

QR_QUIET_MM = 1.2
CODE_QUIET_MM = 0.4
_QUIET_MM = {"qr_mm": QR_QUIET_MM, "code_mm": CODE_QUIET_MM, "marks_mm": 0.8}
_SMALLEST_MM = {
    "code_mm": (10, 10),
    "portrait_mm": (15, 18),
    "qr_mm": (9.5, 9.5),
    "number_mm": (6, 2),
    "text_mm": (15, 2),
    "fields_mm": (6, 2),
    "marks_mm": (4, 4),
}


class Design(Frozen):
    """Places are [x, y, width, height] in millimetres from the card's top left."""

    background: str | None = None
    """A picture of the blank card, relative to the layout file. With marks, null is white."""
    size_mm: tuple[Millimetres, Millimetres] = (85.6, 54.0)
    portrait_mm: Rect
    code_mm: Rect | None = None
    """The Graphic Code, which takes as many whole cells as fit; null for none."""
    qr_mm: Rect
    number_mm: Rect
    text_mm: Rect | None = None
    """The name or card text, where there is one."""
    fields_mm: dict[str, Rect] = Field(default_factory=dict)
    """Further text, by the heading of its column in the subject table."""
    marks_mm: tuple[Rect, ...] = ()
    """Four to six of pcdata's marks. Without them, cards are found by the background's detail."""
    dot_mm: float = 0.4
    """The Graphic Code's dots: 0.3 to 1, in steps of 0.05."""

    @model_validator(mode="after")
    def _can_work(self) -> "Design":
        if not 0.3 <= self.dot_mm <= 1 or abs(self.dot_mm * 20 - round(self.dot_mm * 20)) > 1e-6:
            raise ValueError("dot_mm must be 0.3 to 1 in steps of 0.05; smaller dots do not print")
        places = self._places()
        for key, name, (x, y, width, height) in places:
            over = max(-x, -y, x + width - self.size_mm[0], y + height - self.size_mm[1])
            if over > 1e-6:
                raise ValueError(f"{name} reaches off the card; move it or make it smaller")
            if key == "marks_mm" and over > 1e-6 - _QUIET_MM[key]:
                raise ValueError(f"{name} needs {_QUIET_MM[key]} mm of paper around it; move it in")
            least = _SMALLEST_MM[key]
            if width < least[0] or height < least[1]:
                raise ValueError(
                    f"{name} is too small to print; it needs {least[0]} × {least[1]} mm"
                )
            if key in ("qr_mm", "marks_mm") and width != height:
                raise ValueError(f"{name} is not square; give it the same width and height")
        for (key, name, rect), (other_key, other, other_rect) in combinations(places, 2):
            needed = max(_QUIET_MM.get(key, 0), _QUIET_MM.get(other_key, 0))
            if _gap_mm(rect, other_rect) < needed - 1e-6:
                raise ValueError(f"{name} and {other} overlap; keep them {needed} mm apart")
        if self.marks_mm:
            self._check_marks()
        return self

    def _places(self) -> list[tuple[str, str, Rect]]:
        """Each place, after its key and what a message calls it."""
        single = ("code_mm", "portrait_mm", "qr_mm", "number_mm", "text_mm")
        return [
            *((key, key, getattr(self, key)) for key in single if getattr(self, key)),
            *(("fields_mm", f"the field '{name}'", r) for name, r in self.fields_mm.items()),
            *(("marks_mm", f"mark {n}", rect) for n, rect in enumerate(self.marks_mm, 1)),
        ]

    def _check_marks(self) -> None:
        if not 4 <= len(self.marks_mm) <= 6 or len({mark[2] for mark in self.marks_mm}) > 1:
            raise ValueError("marks_mm must list four to six marks of one size")
        triangles = (
            abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2
            for a, b, c in combinations(self.marks_mm, 3)
        )
        if max(triangles) < self.size_mm[0] * self.size_mm[1] / 10:
            raise ValueError("the marks are too close to one line; spread them towards the corners")


def _gap_mm(a: Rect, b: Rect) -> float:
    return max(max(a[i] - b[i] - b[i + 2], b[i] - a[i] - a[i + 2]) for i in (0, 1))
