"""Making the cards of a new print run."""

import hashlib
import shutil
from dataclasses import dataclass
from itertools import chain

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_codec import pack_template
from pcdata.biometrics.template_layout import template_kind
from pcdata.card.code.message import MAX_TEXT_BYTES, Message, message_size, sign
from pcdata.card.design.blank import Blank, draw_card, make_blank
from pcdata.card.design.portrait import Portrait, morphed, passport_crop, warped
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.geometry import pixels_to_mm, project, size_at
from pcdata.lab.issuing.card_files import cache_card, issuer_key
from pcdata.lab.issuing.wanted import Wanted
from pcdata.model.errors import PcdataError
from pcdata.model.ids import MAX_CARD_NUMBER, card_number, new_card_id
from pcdata.model.layout import ARTWORK_PX_PER_MM
from pcdata.model.progress import Progress, track
from pcdata.model.records import CardRecord, OriginalRecord, RunRecord
from pcdata.store.personal_data import Derived
from pcdata.store.shelf import Shelf
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts
from pcdata.workers import map_tasks, workers_for

_CARDS_A_TASK = 6


@dataclass(frozen=True)
class _Order:
    wanted: Wanted
    number: int
    slot: int
    text: str


@dataclass(frozen=True)
class _Press:
    root: str
    blank: Blank
    run: RunRecord
    template_kind: str

    def __call__(self, orders: list[_Order]) -> list[tuple[CardRecord, bytes]]:
        store = Store(self.root)
        key = issuer_key(store)
        return [self._make(store, key, order) for order in orders]

    def _make(
        self, store: Store, key: Ed25519PrivateKey, order: _Order
    ) -> tuple[CardRecord, bytes]:
        wanted, layout = order.wanted, self.blank.layout
        donor_id = wanted.donor.original_id if wanted.donor else None
        # All that the card shows or records, so that two copies never give one id to two cards.
        content = wanted.original.sha256, wanted.original.subject_id, wanted.kind, donor_id
        card_id = new_card_id(
            store.record.secret, order.number, *content, layout.layout_id, order.text, self.run
        )
        true = self._portrait(store, wanted.original)
        shown, pictured = true, [wanted.original.subject_id]
        if wanted.donor:
            shown, pictured = self._portrait(store, wanted.donor), [wanted.donor.subject_id]
        if wanted.kind == "warp":
            shown = warped(shown, true.landmarks)
        if wanted.kind == "morph":
            shown, pictured = morphed(true, shown), [wanted.original.subject_id, *pictured]
        if wanted.kind == "foreign-signature":
            key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(card_id.encode()).digest())
        message = sign(self._message(card_id, true, order.text), key, layout.code.message_bytes)
        artwork = draw_card(self.blank, card_id, order.number, shown.pixels, message, order.text)
        png = png_bytes(artwork)
        to_mm = pixels_to_mm(layout.portrait_mm, shown.pixels.shape[1::-1])
        record = CardRecord(
            card_id=card_id,
            number=order.number,
            **self.run.model_dump(),
            slot=order.slot,
            layout_id=layout.layout_id,
            artwork_sha256=hashlib.sha256(png).hexdigest(),
            subject_id=wanted.original.subject_id,
            original_id=wanted.original.original_id,
            kind=wanted.kind,
            pictured=tuple(pictured),
            donor_id=donor_id,
            replaces=wanted.replaces,
            has_text=bool(order.text),
            landmarks_mm=project(to_mm, shown.landmarks).round(2).tolist(),
        )
        cache_card(store, record, layout, artwork)
        return record, png

    def _portrait(self, store: Store, original: OriginalRecord) -> Portrait:
        size = size_at(self.blank.layout.portrait_mm, ARTWORK_PX_PER_MM)
        picture = read_image(store.original_path(original))
        return passport_crop(picture, np.array(original.landmarks), size)

    def _message(self, card_id: str, portrait: Portrait, text: str) -> Message:
        # Found afresh, as a verifier will find them on the print.
        landmarks = portrait_landmarks(portrait.pixels)
        template = extract_template(
            portrait.pixels, portrait.landmarks if landmarks is None else landmarks
        )
        assert template is not None
        return Message(
            layout_version=self.blank.layout.version,
            template_version=TEMPLATE_VERSION,
            template_kind=template_kind(self.template_kind).code,
            card_id=card_id,
            template=pack_template(template, self.template_kind),
            text=text.encode()[:MAX_TEXT_BYTES].decode(errors="ignore"),
        )


def issue_run(
    store: Store, run: RunRecord, wanted: list[Wanted], jobs: int | None, progress: Progress
) -> list[int]:
    """Make and store the cards, and return their numbers.

    None is issued until all are made: nobody would be told to print the first half of a run.
    """
    used = [*store.cards.keys(), *store.journal.ledger().withdrawn_cards]
    first = max(map(card_number, used), default=0) + 1
    if first + len(wanted) > MAX_CARD_NUMBER:
        raise PcdataError(f"A dataset holds at most {MAX_CARD_NUMBER:,} cards. Ask for fewer.")
    texts = _texts(store)
    orders = [
        _Order(card, first + slot, slot, texts[card.original.subject_id])
        for slot, card in enumerate(wanted)
    ]
    blank = _blank(store, has_text=any(order.text for order in orders))
    issuer_key(store)
    press = _Press(str(store.root), blank, run, store.recipe.cards.template)
    tasks = [orders[at : at + _CARDS_A_TASK] for at in range(0, len(orders), _CARDS_A_TASK)]
    made = (cards for _, cards in map_tasks(press, tasks, jobs=workers_for(len(orders), jobs)))
    tray = Shelf(Derived.PRESS.within(store.root), CardRecord)
    shutil.rmtree(tray.folder, ignore_errors=True)  # of a run that was interrupted
    for record, png in track(chain.from_iterable(made), "Making cards", len(orders), progress):
        tray.put(record.card_id, record, {".png": png})
    store.layouts.put(blank.layout.layout_id, blank.layout)
    tray.move_all_to(store.cards)
    return [order.number for order in orders]


def _texts(store: Store) -> dict[str, str]:
    facts, show_name = subject_facts(store), store.recipe.cards.show_name
    return {
        key: " ".join((facts[key].card_text or (subject.name if show_name else "")).split())
        for key, subject in store.subjects.all().items()
    }


def _blank(store: Store, has_text: bool) -> Blank:
    settings = store.recipe.cards
    return make_blank(
        store.resolve(settings.layout) if settings.layout else None,
        read_image(store.resolve(settings.code_picture)) if settings.code_picture else None,
        settings.code_key,
        message_size(template_kind(settings.template).length, has_text),
    )
