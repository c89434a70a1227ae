"""Issuing the cards that are missing, and writing what is to be printed."""

from collections.abc import Sequence
from pathlib import Path

from pcdata.lab.issuing.originals import TakenOriginals, take_originals
from pcdata.lab.issuing.print_folder import run_pdf, update_print_folder
from pcdata.lab.issuing.wanted import Wants
from pcdata.lab.people.twins import Doubt
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.model.records import RunRecord
from pcdata.store.store import Store
from pcdata.store.subject_table import Permissions, permissions, subject_table


class IssuedCards(Frozen):
    total: int
    new: list[int]
    """The numbers of the cards that were issued just now."""
    run: RunRecord | None
    """The latest print run."""
    pdf: Path | None
    """Just the new cards, or all cards if none is new."""
    problems: dict[str, str]
    """Pictures that were left out, and why."""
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
    wants = Wants(store)
    run = RunRecord(
        run=max((card.run for card in wants.cards), default=0) + 1,
        paper=store.recipe.paper,
        printer=printer or store.recipe.cards.printer,
        stock=stock or store.recipe.cards.stock,
    )
    numbers = []
    if is_settled and (wanted := wants.reprints(reprint, run) + wants.missing()):
        from pcdata.lab.issuing.press import issue_run

        numbers = issue_run(store, run, wanted, jobs, progress)
    update_print_folder(store)
    earlier = wants.cards[-1].print_run if wants.cards else None
    total = len(wants.cards) + len(numbers)
    pdf = run_pdf(store, run.run) if numbers else store.print_folder / "sheets.pdf"
    return IssuedCards(
        total=total,
        new=numbers,
        run=run if numbers else earlier,
        pdf=pdf if total else None,
        problems=taken.problems,
        without_consent=taken.without_consent,
        not_in_table=taken.not_in_table,
        doubts=taken.doubts,
        permissions=permissions(store, taken.without_consent + taken.not_in_table),
    )
