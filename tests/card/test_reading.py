import cv2
import numpy as np
import pytest

from pcdata.card.design.drawing import region
from pcdata.card.reading.photo import reading_at, rounded
from pcdata.card.reading.portrait_check import compare
from pcdata.card.reading.reader import CardReader, CardReference
from pcdata.imaging.geometry import Warper, rectangle
from pcdata.model.reasons import fault_in
from pcdata.model.recipe import Thresholds
from pcdata.model.records import CardBend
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
    assert [reading.bent for reading in readings] == [None, None]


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


def bent(card, sag_px, fold_px):
    """On a desk, sagging along its length, and with its far end folded away."""
    padded = cv2.copyMakeBorder(card, 150, 150, 60, 60, cv2.BORDER_CONSTANT, value=(90, 90, 90))
    y, x = np.indices(padded.shape[:2], np.float32)
    along = x / padded.shape[1]
    flap = fold_px * (along - 0.6).clip(0) / 0.4
    return cv2.remap(padded, x + flap, y + sag_px * np.sin(np.pi * along) + flap, cv2.INTER_LINEAR)


@pytest.mark.parametrize("has_artwork", [True, False])
@pytest.mark.parametrize(("sag_px", "fold_px"), [(70, 0), (0, 60), (-40, 50)])
def test_bent_paper_is_read_and_made_flat(deck, photograph, has_artwork, sag_px, fold_px):
    layout, ids, pictures, references = deck
    photo = Warper(photograph([bent(pictures[0], sag_px, fold_px)])[0])
    known = {ids[0]: references[0]} if has_artwork else {}
    (reading,) = CardReader([layout], known.get).read_all(photo)
    assert reading.code.message.card_id == ids[0]
    assert reading.bent.crease or not fold_px
    stored = reading_at(layout, reading.corners, reading.stored_bend)
    flat = stored.warp(photo, layout.rect_mm, (428, 270))
    printed = cv2.resize(pictures[0], (428, 270), interpolation=cv2.INTER_AREA)
    assert np.corrcoef(flat.ravel(), printed.ravel())[0, 1] > 0.9


def test_a_bend_recorded_by_its_portraits_corners_still_places_the_portrait(deck):
    layout, corners = deck[0], rectangle(100, 100, 856, 540)
    portrait = rectangle(*layout.portrait_mm) * 10 + (100, 112)
    card = reading_at(layout, corners, CardBend(mm=1.2, portrait_corners=rounded(portrait)))
    assert np.abs(card.to_photo(np.add(layout.portrait_mm[:2], 10)) - portrait[0] - 100).max() < 1


def test_a_card_that_was_trimmed_through_its_marks_is_found(deck, photograph):
    layout, ids, pictures, _ = deck
    photo = photograph([pictures[0][60:-60, 60:-60]])[0]
    assert [card.card_ids for card in CardReader([layout]).read_all(Warper(photo))] == [ids[:1]]
