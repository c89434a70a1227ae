import cv2
import numpy as np
import pytest

from pcdata.card.design.drawing import region
from pcdata.card.reading.portrait_check import compare
from pcdata.card.reading.reader import CardReader, CardReference
from pcdata.imaging.geometry import Warper
from pcdata.model.reasons import fault_in
from pcdata.model.recipe import Thresholds
from pcdata.store.store import Store


@pytest.fixture(scope="module")
def deck(issued_once, artwork):
    """The layout, and the id, artwork and reference of cards 1 and 2."""
    store = Store(issued_once)
    (layout,) = store.layouts.all().values()
    cards = sorted(store.cards.all().values(), key=lambda card: card.number)[:2]
    pictures = [artwork(issued_once, card.number) for card in cards]
    references = [CardReference.of(c, layout, p) for c, p in zip(cards, pictures, strict=True)]
    return layout, [card.card_id for card in cards], pictures, references


@pytest.mark.parametrize("has_artwork", [True, False])
def test_each_card_is_named_by_both_codes_and_outlined(deck, photograph, has_artwork):
    layout, ids, pictures, references = deck
    known = dict(zip(ids, references, strict=True)) if has_artwork else {}
    photo, truths = photograph(pictures)
    readings = CardReader([layout], known.get).read_all(Warper(photo))
    assert [(r.qr_id, r.code.message.card_id) for r in readings] == [(key, key) for key in ids]
    assert np.abs(np.subtract([r.corners for r in readings], truths)).max() < 0.5
    assert not any(reading.bent for reading in readings)


def test_the_graphic_code_names_a_card_whose_qr_code_is_gone(deck, photograph):
    layout, ids, pictures, _ = deck
    card = pictures[0].copy()
    region(card, layout.qr_mm)[:] = 230
    (reading,) = CardReader([layout]).read_all(Warper(photograph([card])[0]))
    assert (reading.qr_id, reading.card_ids) == (None, ids[:1])


def printed_dark(face):
    """All but the lightest parts of the face sink into the ink."""
    knee = np.percentile(face[60:130, 45:95], 75)
    return np.interp(face, [0, knee, 255], [50, 62, 200])


def screened(face):
    """A coarse halftone screen."""
    y, x = np.indices(face.shape)
    return face * (1 + 0.3 * np.sin(2.2 * (x + y)) * np.sin(2.2 * (x - y)))


def shaded(face):
    return face * np.interp(np.arange(face.shape[1]), [60, 75], [0.35, 1])


def covered(face, grey=170):
    return cv2.circle(face, (70, 95), 45, grey, -1)


@pytest.mark.parametrize(
    ("capture", "fault"),
    [
        (lambda own, other: own, None),
        (lambda own, other: shaded(own), None),
        (lambda own, other: 255 * (own / 255) ** 2.2, None),
        (lambda own, other: cv2.GaussianBlur(own, (0, 0), 1), None),
        (lambda own, other: cv2.GaussianBlur(own, (0, 0), 5), "portrait-blurred"),
        (lambda own, other: covered(own), "portrait-covered"),
        (lambda own, other: covered(printed_dark(own), 60), "portrait-covered"),
        (lambda own, other: own + 200, "portrait-glare"),
        (lambda own, other: other, "portrait-differs"),
        (lambda own, other: printed_dark(own), None),
        (lambda own, other: printed_dark(other), "portrait-differs"),
        (lambda own, other: screened(own), None),
        (lambda own, other: screened(other), "portrait-differs"),
    ],
)
def test_a_portrait_is_judged_by_its_detail_and_not_by_its_light(deck, capture, fault):
    own, other = (reference.portrait for reference in deck[3])
    seen = capture(own.pixels.astype(float), other.pixels.astype(float))
    seen = np.clip(seen, 0, 255).astype(np.uint8)
    assert fault_in(compare(seen, own, np.ones(seen.shape, bool)), Thresholds()) == fault


def test_a_harsh_copy_passes_as_a_recapture_but_not_with_a_thumb_on_it(deck):
    own = deck[3][0].portrait
    skin = np.percentile(own.pixels[own.face], 60)
    copy = np.interp(own.pixels, [skin - 70, skin], [0, 255]).astype(np.uint8)

    def fault(seen, **how):
        return fault_in(compare(seen, own, np.ones(seen.shape, bool)), Thresholds(), **how)

    assert (fault(copy), fault(copy, recapture=True)) == ("portrait-glare", None)
    assert fault(covered(copy), recapture=True)
