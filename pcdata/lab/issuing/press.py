"""Making the cards of a new print run."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_codec import pack_template
from pcdata.biometrics.template_layout import template_kind
from pcdata.card.code.message import MAX_TEXT_BYTES, Message, message_size, sign
from pcdata.card.design.blank import Blank, draw_card, load_design, make_blank
from pcdata.card.design.design import Design
from pcdata.card.design.drawing import unprintable
from pcdata.card.design.portrait import Portrait, morphed, passport_crop, uncropped, warped
from pcdata.card.design.sheets import places
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import crop_png_bytes
from pcdata.imaging.geometry import pixels_to_mm, project, size_at
from pcdata.lab.issuing.card_files import cache_card, issuer_key
from pcdata.lab.issuing.wanted import Wanted
from pcdata.model.errors import PcdataError
from pcdata.model.ids import MAX_CARD_NUMBER, card_number, new_card_id
from pcdata.model.layout import ARTWORK_PX_PER_MM
from pcdata.model.progress import Progress, track
from pcdata.model.recipe import CardSettings
from pcdata.model.records import CardRecord, OriginalRecord, PictureRecord, RunRecord
from pcdata.store.personal_data import Derived
from pcdata.store.shelf import Shelf
from pcdata.store.store import Store
from pcdata.store.subject_table import names_by_id, subject_facts, subject_table
from pcdata.workers import map_tasks, workers_for

_CARDS_A_TASK = 6


@dataclass(frozen=True)
class _Wording:
    """What a subject's cards say."""

    signed: str
    printed: tuple[str, ...]  # for each of the layout's text places


@dataclass(frozen=True)
class _Order:
    wanted: Wanted
    card_id: str
    number: int
    slot: int
    wording: _Wording


def issue_run(
    store: Store, run: RunRecord, wanted: list[Wanted], jobs: int | None, progress: Progress
) -> list[CardRecord]:
    """Make and store the cards.

    None is issued until all are made: nobody would be told to print the first half of a run.
    Those of an interrupted run wait in a tray, and are not made again.
    """
    used = [*store.cards.keys(), *store.journal.ledger().withdrawn_cards]
    first = max(map(card_number, used), default=0) + 1
    if first + len(wanted) > MAX_CARD_NUMBER:
        raise PcdataError(f"A dataset holds at most {MAX_CARD_NUMBER:,} cards. Ask for fewer.")
    blank, wordings = _prepare(store, run, wanted)
    press = _Press(str(store.root), blank, run, store.recipe.cards)
    orders = [
        press.order(store, card, first + slot, slot, wordings[card.original.subject_id])
        for slot, card in enumerate(wanted)
    ]
    tray = Shelf(Derived.PRESS.within(store.root), CardRecord)
    ready = {key for key in tray.keys() if tray.path(key, ".png").exists()}  # noqa: SIM118
    ready &= {order.card_id for order in orders}
    for path in tray.folder.glob("*"):
        if path.name.partition(".")[0] not in ready:
            path.unlink()
    issuer_key(store)
    left = [order for order in orders if order.card_id not in ready]
    tasks = [left[at : at + _CARDS_A_TASK] for at in range(0, len(left), _CARDS_A_TASK)]
    made = (cards for _, cards in map_tasks(press, tasks, jobs=workers_for(len(left), jobs)))
    for record, png in track(chain.from_iterable(made), "Making cards", len(left), progress):
        tray.add(record.card_id, record, {".png": png})
    store.layouts.put(blank.layout.layout_id, blank.layout)
    tray.move_all_to(store.cards)
    return [store.cards[order.card_id] for order in orders]


def _prepare(
    store: Store, run: RunRecord, wanted: list[Wanted]
) -> tuple[Blank, dict[str, _Wording]]:
    """The run's blank card and each subject's wording. Raises for what could not be printed."""
    settings = store.recipe.cards
    if settings.layout and settings.layout.casefold() != "passport":
        design, background = load_design(store.resolve(settings.layout))
    else:
        design, background = load_design("passport" if settings.layout else None)
    if not places(run.paper, design.size_mm):
        width, height = design.size_mm
        raise PcdataError(
            f"A card of {width:g} × {height:g} mm does not fit on {run.paper} with its margins. "
            "Choose a larger 'paper' in the recipe."
        )
    if not design.code_mm and any(c.kind == "foreign-signature" and not c.picture for c in wanted):
        raise PcdataError(
            "This layout has no Graphic Code, and so no signature to forge. Take "
            "'foreign-signature' out of the recipe's 'attacks'."
        )
    wordings = _wordings(store, design, sorted({card.original.subject_id for card in wanted}))
    has_text = any(wording.signed for wording in wordings.values())
    code_picture = (
        read_image(store.resolve(settings.code_picture)) if settings.code_picture else None
    )
    message_bytes = message_size(template_kind(settings.template).length, has_text)
    return make_blank(design, background, code_picture, settings.code_key, message_bytes), wordings


def _wordings(store: Store, design: Design, subject_ids: Sequence[str]) -> dict[str, _Wording]:
    facts, names, table = subject_facts(store), names_by_id(store), subject_table(store)
    fields = [table.cells(heading, names) for heading in design.fields_mm]
    wordings, refused = {}, []
    for key in subject_ids:
        said = facts[key].card_text or (names[key][0] if store.recipe.cards.show_name else "")
        text, *more = (" ".join(each.split()) for each in (said, *(f[key] for f in fields)))
        printed = (text, *more) if design.text_mm else tuple(more)
        wordings[key] = _Wording(text if design.code_mm else "", printed)
        refused += [f"{names[key][0]}: {each!r}" for each in printed if unprintable(each)]
    if refused:
        listed = "; ".join(refused[:20]) + f"; and {len(refused) - 20} more" * (len(refused) > 20)
        raise PcdataError(
            f"No card was issued, as the font cannot show this text ({listed}). It has Latin, "
            "Greek, Cyrillic, Armenian and Georgian letters. Give another spelling in the subject "
            "table: its column 'card text' is printed in place of the name."
        )
    return wordings


@dataclass(frozen=True)
class _Press:
    """Makes the cards of one run, in a worker."""

    root: str
    blank: Blank
    run: RunRecord
    settings: CardSettings

    def order(
        self, store: Store, wanted: Wanted, number: int, slot: int, wording: _Wording
    ) -> _Order:
        """The id hashes all that the card shows or records, so that no two cards share one."""
        original, donor_id = wanted.original, wanted.donor and wanted.donor.original_id
        content: list[object] = [original.sha256, original.subject_id, wanted.kind, donor_id]
        content += [self.blank.layout.layout_id, wording.signed, self.run]
        picture_id, printed = wanted.picture and wanted.picture.picture_id, wording.printed
        rare = picture_id, wanted.replaces, not self.settings.crop, any(printed) and printed
        content += [each for each in rare if each]
        card_id = new_card_id(store.record.secret, number, *content)
        return _Order(wanted, card_id, number, slot, wording)

    def __call__(self, orders: list[_Order]) -> list[tuple[CardRecord, bytes]]:
        store = Store(self.root)
        key = issuer_key(store)
        return [self._make(store, key, order) for order in orders]

    def _make(
        self, store: Store, key: Ed25519PrivateKey, order: _Order
    ) -> tuple[CardRecord, bytes]:
        wanted, layout, card_id = order.wanted, self.blank.layout, order.card_id
        true = self._portrait(store.original_path(wanted.original), wanted.original)
        shown, pictured = self._shown(store, wanted, true)
        if wanted.kind == "foreign-signature" and not wanted.picture:
            key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(card_id.encode()).digest())
        message = b""
        if layout.code:
            message = sign(self._message(order, true), key, layout.code.message_bytes)
        texts = order.wording.printed
        artwork = draw_card(self.blank, card_id, order.number, shown.pixels, message, texts)
        png = crop_png_bytes(artwork)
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
            pictured=pictured,
            donor_id=wanted.donor.original_id if wanted.donor else None,
            picture_id=wanted.picture.picture_id if wanted.picture else None,
            replaces=wanted.replaces,
            has_text=any((order.wording.signed, *texts)),
            filled=round(shown.filled, 3),
            landmarks_mm=project(to_mm, shown.landmarks).round(2).tolist(),
        )
        cache_card(store, record, layout, artwork)
        return record, png

    def _shown(
        self, store: Store, wanted: Wanted, true: Portrait
    ) -> tuple[Portrait, tuple[str, ...]]:
        """The portrait to print, and whose faces are in it."""
        if picture := wanted.picture:
            return self._portrait(store.picture_path(picture), picture), picture.pictured
        if not wanted.donor:
            return true, (wanted.original.subject_id,)
        other = self._portrait(store.original_path(wanted.donor), wanted.donor)
        if wanted.kind == "morph":
            return morphed(true, other), (wanted.original.subject_id, wanted.donor.subject_id)
        shown = warped(other, true.landmarks) if wanted.kind == "warp" else other
        return shown, (wanted.donor.subject_id,)

    def _portrait(self, path: Path, record: OriginalRecord | PictureRecord) -> Portrait:
        size = size_at(self.blank.layout.portrait_mm, ARTWORK_PX_PER_MM)
        frame = passport_crop if self.settings.crop else uncropped
        return frame(read_image(path), np.array(record.landmarks), size)

    def _message(self, order: _Order, portrait: Portrait) -> Message:
        # Found afresh, as a verifier will find them on the print.
        landmarks = portrait_landmarks(portrait.pixels)
        template = extract_template(
            portrait.pixels, portrait.landmarks if landmarks is None else landmarks
        )
        assert template is not None
        return Message(
            layout_version=self.blank.layout.version,
            template_version=TEMPLATE_VERSION,
            template_kind=template_kind(self.settings.template).code,
            card_id=order.card_id,
            template=pack_template(template, self.settings.template),
            text=order.wording.signed.encode()[:MAX_TEXT_BYTES].decode(errors="ignore"),
        )
