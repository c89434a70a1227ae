"""A message as dots."""

from pcdata.card.code.cells import grid_of
from pcdata.card.code.parity import protect
from pcdata.model.arrays import Image
from pcdata.model.layout import CodeField


def encode(message: bytes, field: CodeField) -> Image:
    """A black and white picture with one pixel for each dot."""
    grid = grid_of(field)
    return (255 - 255 * grid.draw(protect(message, len(grid.carriers)))).astype("uint8")
