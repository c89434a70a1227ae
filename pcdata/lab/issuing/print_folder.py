"""Writing `print/` from the cards in the store."""

import shutil
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from pcdata.lab.issuing.card_files import public_key
from pcdata.model.ids import digest
from pcdata.model.print_files import PrintedCard, PrintedCards, Verifier
from pcdata.model.records import CardRecord
from pcdata.model.terms import Rect
from pcdata.store.files import atomic_path, write_atomic
from pcdata.store.store import Store

_WRITTEN = "print files"
_PAGES_A_PART = 16


def run_pdf(store: Store, run: int) -> Path:
    return store.print_folder / f"run-{run:03d}.pdf"


def update_print_folder(store: Store) -> None:
    """Write the print files again if the cards have changed, or a file has."""
    card_ids = store.cards.keys()
    if store.index.note(_WRITTEN) == _fingerprint(store, card_ids):
        return
    cards = sorted(store.cards.all().values(), key=lambda card: (card.run, card.slot))
    runs = {run: list(members) for run, members in groupby(cards, lambda card: card.run)}
    for path in store.print_folder.glob("run-*.pdf"):
        path.unlink()
    entries: list[PrintedCard] = []
    for members in runs.values():
        entries += _write_run(store, members, entries[-1].page if entries else 0)
    _join([run_pdf(store, run) for run in runs], store.print_folder / "sheets.pdf")
    if layouts := tuple(store.layouts.all().values()):
        listing = PrintedCards(cards=tuple(entries)).model_dump_json(indent=1)
        verifier = Verifier(public_key=public_key(store).hex(), layouts=layouts)
        write_atomic(store.print_folder / "cards.json", listing.encode())
        write_atomic(
            store.print_folder / "verifier.json", verifier.model_dump_json(indent=1).encode()
        )
    with store.index.transaction():
        store.index.set_note(_WRITTEN, _fingerprint(store, card_ids))


def _fingerprint(store: Store, card_ids: list[str]) -> str:
    files = sorted((path.name, path.stat().st_size) for path in store.print_folder.glob("*.*"))
    people = store.people()
    names = [store.subjects[key].name for key in people.names if key in store.subjects]
    return digest(
        card_ids,
        people.owners_key,
        names,
        [file for file in files if file[0].startswith(("run", "sh", "ca", "ve"))],
    )


def _write_run(store: Store, cards: list[CardRecord], pages_before: int) -> list[PrintedCard]:
    from pcdata.card.design.sheets import Page, write_pages

    subjects, pages, entries = store.subjects.all(), [], []
    for placed in _pages(store, cards):
        run, layout = placed[0][1].print_run, store.layouts[placed[0][1].layout_id]
        words = [f"Run {run.run}", f"cards {placed[0][1].number} to {placed[-1][1].number}"]
        caption = " · ".join(filter(None, [*words, run.paper, run.printer, run.stock]))
        artwork = [(rect, store.artwork_path(card.card_id)) for rect, card in placed]
        pages.append(Page(run.paper, caption, artwork))
        entries += [
            PrintedCard(
                **card.model_dump(include={"card_id", "number", "original_id", "kind", "run"}),
                subject=subjects[card.subject_id].name,
                pictured=tuple(subjects[key].name for key in card.pictured),
                printer=run.printer,
                page=pages_before + len(pages),
                rect_mm=rect,
                portrait_mm=layout.portrait_mm,
            )
            for rect, card in placed
        ]
    with store.scratch() as scratch:
        parts = [Path(scratch) / f"{at}.pdf" for at in range(0, len(pages), _PAGES_A_PART)]
        for part in parts:
            write_pages(pages[int(part.stem) :][:_PAGES_A_PART], part)
        _join(parts, run_pdf(store, run.run))
    return entries


def _pages(store: Store, cards: list[CardRecord]) -> list[list[tuple[Rect, CardRecord]]]:
    """Each card where it was printed. Two copies of a dataset may each have filled a slot."""
    from pcdata.card.design.sheets import places

    layouts = store.layouts.all()
    pages: dict[object, list[dict[Rect, CardRecord]]] = defaultdict(list)
    for card in cards:
        slots = places(card.paper, layouts[card.layout_id].size_mm)
        number, at = divmod(card.slot, len(slots))
        alike = pages[card.print_run, card.layout_id, number]
        if all(slots[at] in page for page in alike):
            alike.append({})
        next(page for page in alike if slots[at] not in page)[slots[at]] = card
    return [list(page.items()) for alike in pages.values() for page in alike]


def _join(parts: list[Path], path: Path) -> None:
    if not parts:
        path.unlink(missing_ok=True)
        return
    from pcdata.card.design.sheets import join

    with atomic_path(path, durable=False) as scratch:
        join(parts, scratch) if parts[1:] else shutil.copyfile(parts[0], scratch)
