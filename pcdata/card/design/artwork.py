"""One card's artwork."""

import numpy as np
import zxingcpp

from pcdata.card.code.encode import encode
from pcdata.card.design.blank import Blank
from pcdata.card.design.drawing import draw_modules, draw_text, region
from pcdata.model.arrays import Image


def draw_card(
    blank: Blank, card_id: str, number: int, portrait: Image, message: bytes, text: str
) -> Image:
    layout, artwork = blank.layout, blank.artwork.copy()
    region(artwork, layout.portrait_mm)[:] = portrait
    draw_modules(artwork, layout.code.rect_mm, encode(message, layout.code))
    draw_modules(artwork, layout.qr_mm, _qr_modules(card_id))
    draw_text(artwork, layout.number_mm, f"{number:03d}")
    if text and layout.text_mm:
        draw_text(artwork, layout.text_mm, text)
    return artwork


def _qr_modules(text: str) -> Image:
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode, ec_level="Q")
    return np.array(code.to_image(add_quiet_zones=False))
