"""Writing `print/` from the cards in the store."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from pcdata.lab.issuing.card_files import public_key
from pcdata.model.ids import digest
from pcdata.model.print_files import PrintedCard, PrintedCards, Verifier
from pcdata.model.records import CardRecord
from pcdata.model.terms import Rect
from pcdata.store.files import atomic_path, write_atomic
from pcdata.store.store import Store

_WRITTEN = "print files written"
_PART_BYTES = 99_000_000  # of artwork. Printers and mail servers refuse files of over 100 MB.
_JOINED_BYTES = 500_000_000  # past this, one more copy of every card is of no use to anybody

_Placed = list[tuple[Rect, CardRecord]]  # the cards of a page


def run_pdfs(store: Store, run: int) -> list[Path]:
    """List a run's PDF, or its parts in order."""
    return sorted(store.print_folder.glob(f"run-{run:03d}[.-]*pdf"))


def all_pdfs(store: Store) -> list[Path]:
    """List the fewest files that hold every card."""
    folder = store.print_folder
    return [*folder.glob("sheets.pdf")] or sorted(folder.glob("run-*.pdf"))


def update_print_folder(store: Store) -> None:
    """Write those print files again whose cards have changed, or that have changed themselves."""
    card_ids, folder = store.cards.keys(), store.print_folder
    # The note holds the whole folder's fingerprint, and for each part its cards' hash and its size.
    note: list[Any] = store.index.note(_WRITTEN) or [None, {}]
    fingerprint, written = note
    if fingerprint == _fingerprint(store, card_ids):
        return
    parts = _parts(store)
    for path in folder.glob("run-*.pdf"):
        if path.name not in parts:
            path.unlink()
    now = {}
    for name, pages in parts.items():
        path, cards = folder / name, digest([card.card_id for page in pages for _, card in page])
        if not path.exists() or written.get(name) != [cards, path.stat().st_size]:
            _write_part(store, pages, path)
        now[name] = [cards, path.stat().st_size]
    _join([folder / name for name in parts], folder / "sheets.pdf")
    if layouts := tuple(store.layouts.all().values()):
        listing = PrintedCards(cards=tuple(_listed(store, parts)))
        verifier = Verifier(public_key=public_key(store).hex(), layouts=layouts)
        write_atomic(folder / "cards.json", listing.model_dump_json(indent=1).encode())
        write_atomic(folder / "verifier.json", verifier.model_dump_json(indent=1).encode())
    with store.index.transaction():
        store.index.set_note(_WRITTEN, (_fingerprint(store, card_ids), now))


def _fingerprint(store: Store, card_ids: list[str]) -> str:
    files = sorted((path.name, path.stat().st_size) for path in store.print_folder.glob("*.*"))
    people = store.people()
    return digest(
        card_ids,
        people.owners_key,
        [store.subjects[key].name for key in people.names if key in store.subjects],
        [(picture.kind, picture.pictured) for picture in store.pictures.all().values()],
        [file for file in files if file[0].startswith(("run", "sh", "ca", "ve"))],
    )


def _parts(store: Store) -> dict[str, list[_Placed]]:
    """The pages of each file, by its name, in the order of the runs."""
    cards, files = sorted(store.cards.all().values(), key=lambda card: (card.run, card.slot)), {}
    for run, members in groupby(cards, lambda card: card.run):
        parts: list[list[_Placed]] = []
        room = 0
        for page in _pages(store, list(members)):
            size = sum(store.artwork_path(card.card_id).stat().st_size for _, card in page)
            if size > room:
                parts.append([])
                room = _PART_BYTES
            parts[-1].append(page)
            room -= size
        for number, pages in enumerate(parts, 1):
            part = f"-part-{number:0{len(str(len(parts)))}d}" if parts[1:] else ""
            files[f"run-{run:03d}{part}.pdf"] = pages
    return files


def _write_part(store: Store, pages: list[_Placed], path: Path) -> None:
    from pcdata.card.design.sheets import Page, write_pages

    def page(placed: _Placed) -> Page:
        run = placed[0][1].print_run
        words = [f"Run {run.run}", f"cards {placed[0][1].number} to {placed[-1][1].number}"]
        caption = " · ".join(filter(None, [*words, run.paper, run.printer, run.stock]))
        return Page(run.paper, caption, [(r, store.artwork_path(c.card_id)) for r, c in placed])

    with atomic_path(path, durable=False) as scratch:
        write_pages(list(map(page, pages)), scratch)


def _listed(store: Store, parts: dict[str, list[_Placed]]) -> Iterator[PrintedCard]:
    subjects, layouts = store.subjects.all(), store.layouts.all()
    copied = {"card_id", "number", "original_id", "picture_id", "kind", "run", "printer"}
    pages = [(name, *each) for name, pages in parts.items() for each in enumerate(pages, 1)]
    for page, (name, file_page, placed) in enumerate(pages, 1):
        for rect, card in placed:
            yield PrintedCard(
                **card.model_dump(include=copied),
                subject=subjects[card.subject_id].name,
                pictured=tuple(subjects[key].name for key in card.pictured),
                page=page,
                file=name,
                file_page=file_page,
                rect_mm=rect,
                portrait_mm=layouts[card.layout_id].portrait_mm,
            )


def _pages(store: Store, cards: list[CardRecord]) -> list[_Placed]:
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
    if not 0 < sum(part.stat().st_size for part in parts) <= _JOINED_BYTES:
        path.unlink(missing_ok=True)
        return
    from pcdata.card.design.sheets import join

    with atomic_path(path, durable=False) as scratch:
        join(parts, scratch) if parts[1:] else shutil.copyfile(parts[0], scratch)
