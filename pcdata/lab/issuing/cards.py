"""Issuing the cards that are missing, and writing what is to be printed."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from pcdata.lab.issuing.originals import TakenOriginals, take_originals
from pcdata.lab.issuing.pictures import take_pictures
from pcdata.lab.issuing.print_folder import all_pdfs, run_pdfs, update_print_folder
from pcdata.lab.issuing.splits import in_neither_split, redraw_splits
from pcdata.lab.issuing.wanted import Wants
from pcdata.lab.people.twins import Doubt
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.model.records import CardRecord, RunRecord
from pcdata.store.store import Store
from pcdata.store.subject_table import Permissions, permissions, subject_table

_NOTICEABLE_FILL = 0.02
_FEWEST_EYE_PX = 60  # between the eyes' centres


class IssuedCards(Frozen):
    total: int
    new: list[int]
    """The numbers of the cards that were issued just now."""
    run: RunRecord | None
    """The latest print run."""
    pdf: Path | None
    """The first of `pdfs`."""
    pdfs: list[Path]
    """Just the new cards, or all cards if none is new. A large run comes in several parts."""
    problems: dict[str, str]
    """Pictures and rows of the table of pictures that were left out, and why."""
    passed_over: list[str]
    """Files in the folder of faces that are no pictures."""
    flaws: dict[str, str]
    """Pictures on the new cards that print less well than they should, and why."""
    in_neither_split: list[str]
    """The lab's pictures whose people are in different splits."""
    moved_split: list[str]
    """Subjects who changed their split just now, as a faulty row was corrected."""
    test_subjects: int
    without_consent: list[str]
    not_in_table: list[str]
    """Subjects whose consent is unknown, as the table has no row for them."""
    permissions: Permissions
    doubts: list[Doubt]
    """Twins, and originals that were moved or replaced."""


def issue_cards(
    store: Store,
    reprint: Sequence[str | int] = (),
    printer: str | None = None,
    stock: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> IssuedCards:
    """Issue what is missing, unless the subject table is unsettled. The caller holds the lock."""
    is_settled = not subject_table(store).questions
    taken = take_originals(store, jobs, progress) if is_settled else TakenOriginals()
    taken.problems |= take_pictures(store, jobs, progress) if is_settled else {}
    moved = redraw_splits(store) if is_settled else []
    wants = Wants(store)
    run = RunRecord(
        run=max((card.run for card in wants.cards), default=0) + 1,
        paper=store.recipe.paper,
        printer=printer or store.recipe.cards.printer,
        stock=stock or store.recipe.cards.stock,
    )
    new = []
    if is_settled and (wanted := wants.reprints(reprint, run) + wants.missing()):
        from pcdata.lab.issuing.press import issue_run

        new = issue_run(store, run, wanted, jobs, progress)
    update_print_folder(store)
    earlier = wants.cards[-1].print_run if wants.cards else None
    pdfs = run_pdfs(store, run.run) if new else all_pdfs(store)
    return IssuedCards(
        total=len(wants.cards) + len(new),
        new=[card.number for card in new],
        run=run if new else earlier,
        pdf=pdfs[0] if pdfs else None,
        pdfs=pdfs,
        problems=taken.problems,
        passed_over=taken.passed_over,
        flaws=dict(_flaws(wants, new)),
        in_neither_split=in_neither_split(store),
        moved_split=moved,
        test_subjects=sum(s.split(store.recipe.split) == "test" for s in wants.subjects.values()),
        without_consent=taken.without_consent,
        not_in_table=taken.not_in_table,
        doubts=taken.doubts,
        permissions=permissions(store, taken.without_consent + taken.not_in_table),
    )


def _flaws(wants: Wants, cards: list[CardRecord]) -> Iterator[tuple[str, str]]:
    for card in (card for card in cards if not card.donor_id):
        picture = wants.pictures.get(card.picture_id or "") or wants.originals[card.original_id]
        points, flaws = picture.landmarks, []
        eyes_px = (math.dist(points[36], points[42]) + math.dist(points[39], points[45])) / 2
        if card.filled > _NOTICEABLE_FILL:
            cause = "is cropped too tightly" if wants.recipe.cards.crop else "has another shape"
            flaws.append(f"{cause}, so {card.filled:.0%} of its portrait is a plain fill")
        if eyes_px < _FEWEST_EYE_PX:
            flaws.append(f"has only {eyes_px:.0f} pixels between the eyes, so it prints blurred")
        if flaws:
            yield picture.name, ", and ".join(flaws)
