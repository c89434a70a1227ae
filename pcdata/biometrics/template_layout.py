"""What a template's values are, and the sizes that it comes in. Light to import."""

from dataclasses import dataclass

from pcdata.model.errors import PcdataError

TEMPLATE_SIZE = 296
GEOMETRY, TEXTURE = slice(0, 136), slice(136, 296)
HOG, LBP = slice(136, 216), slice(216, 296)
BITS_PER_VALUE = 6


@dataclass(frozen=True)
class TemplateKind:
    """How many values a template keeps. `code` names the kind in a card's header."""

    code: int
    geometric: int
    texture: int

    @property
    def length(self) -> int:
        """The packed size in bytes."""
        return -(-(self.geometric + self.texture) * BITS_PER_VALUE // 8)


TEMPLATE_KINDS = {
    "full": TemplateKind(0, 136, 160),
    "120g160t": TemplateKind(1, 120, 160),
    "100g160t": TemplateKind(2, 100, 160),
    "136g140t": TemplateKind(3, 136, 140),
    "136g120t": TemplateKind(4, 136, 120),
}


def template_kind(name: str) -> TemplateKind:
    if name not in TEMPLATE_KINDS:
        raise PcdataError(f"'{name}' is no kind of template. Use: {', '.join(TEMPLATE_KINDS)}.")
    return TEMPLATE_KINDS[name]
