"""The second QR reader. It loads no image library, so that `status` can ask if it is there."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pcdata.model.arrays import Image


@cache
def zbar() -> Callable[["Image"], list[str]] | None:
    """Give a function from a grey picture to its QR codes' texts, where the system has libzbar."""
    try:
        from pyzbar import pyzbar
    except (ImportError, OSError):
        return None
    only_qr = [pyzbar.ZBarSymbol.QRCODE]
    return lambda image: [c.data.decode(errors="replace") for c in pyzbar.decode(image, only_qr)]
