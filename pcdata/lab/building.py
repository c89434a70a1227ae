"""`cards` and `build`: do whatever is next for a dataset."""

from collections.abc import Sequence
from pathlib import Path

from pcdata.lab.demo import DEMO, add_demo_photos, make_demo, update_contact_sheet
from pcdata.lab.erasure.doubts import doubtful_portraits
from pcdata.lab.erasure.finish import finish_erasures, has_unfinished_erasures
from pcdata.lab.issuing.cards import IssuedCards, issue_cards
from pcdata.lab.issuing.new_dataset import COLLECTIONS, NewDataset, init
from pcdata.lab.issuing.pictures import revise_pictures
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.selfies import misfiled_selfies
from pcdata.lab.people.twins import Doubt
from pcdata.lab.pipeline.coverage import Counts, count_samples
from pcdata.lab.pipeline.run import detached_decisions
from pcdata.lab.published import Imported, add_published, wants_published
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.model.shell import quoted
from pcdata.store.conflicts import conflicts
from pcdata.store.store import Store, did_you_mean
from pcdata.store.subject_table import require_settled


class BuildReport(Frozen):
    created: NewDataset | None
    published: Imported | None = None
    """The authors' captures, if they were imported just now."""
    cards: IssuedCards
    simulated: int
    """Photos that were simulated just now."""
    processed: int
    """Sources that were looked at just now."""
    erased: int
    """Sources that were erased or blanked just now, for showing a withdrawn card."""
    counts: Counts
    detached_decisions: list[str]
    """Samples that people decided on, whose place in the photo holds no card any more."""
    conflicts: list[str]
    """What two joined copies of the dataset disagree on, each with its fix."""
    doubts: list[Doubt]
    """Selfies that look like somebody else, and printed faces that may have withdrawn."""
    contact_sheet: Path | None


def cards(
    name: str | Path,
    *,
    reprint: Sequence[str | int] = (),
    printer: str | None = None,
    stock: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> IssuedCards:
    """Issue a card for each original that has none yet, and write the sheets to print.

    Args:
        name: The dataset's folder.
        reprint: Card numbers, or `"all"`. Each reprint gets a fresh id and number.
        printer: Your name for the printer of this print run, in place of the recipe's.
        stock: Likewise for the paper.
        jobs: Worker processes.
        progress: Hears of the work.

    Example:
        >>> pcdata.cards("demo", reprint=[3], printer="office laser").total
    """
    with open_dataset(name, "stored", exclusive=True, jobs=jobs, progress=progress) as store:
        require_settled(store)
        _erase_pictures_of_the_withdrawn(store, jobs, progress)
        issued = issue_cards(store, reprint, printer, stock, jobs, progress)
    if not issued.total:
        causes = [f"{file}: {why}" for file, why in issued.problems.items()]
        causes += [f"{subject} has not consented" for subject in issued.without_consent]
        causes += [f"{subject} is not in the subject table" for subject in issued.not_in_table]
        cause = "; ".join(causes[:5]) or "the recipe names no originals"
        raise PcdataError(f"No card could be made ({cause}). Each needs a picture of one face.")
    return issued


def build(
    name: str | Path,
    *,
    originals: str | Path | None = None,
    download: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """Bring a dataset's cards, samples and manifest up to date.

    Args:
        name: The dataset's folder. A new one that is named `demo` gets drawn faces.
        originals: A folder of face pictures, from which to make the dataset if it is new. It may
            also be the archive that the paper's authors published, as a zip or unpacked.
        download: Fetch that archive, for a dataset that is named `aberdeen-v2`.
        jobs: Worker processes.
        scheduler: A Dask scheduler's address, in their place.
        progress: Hears of the work.

    Example:
        >>> pcdata.build("demo").counts
    """
    published = None
    if wants_published(name, originals, download):
        published = add_published(name, originals, download=download, jobs=jobs, progress=progress)
        originals = None
    created = None if Store.exists(name) else _create(Path(name), originals, progress)
    with open_dataset(name, "stored", exclusive=True, jobs=jobs, progress=progress) as store:
        known = store.resolve(store.recipe.originals or "").resolve()
        if originals and Path(originals).resolve() != known:
            fix = f"Leave out --originals, or change 'originals' in {Path(name) / 'recipe.yaml'}"
            raise PcdataError(f"{name} exists and takes its faces from {known}. {fix}.")
        _erase_pictures_of_the_withdrawn(store, jobs, progress)
        cards, simulated = issue_cards(store, jobs=jobs, progress=progress), 0
        if store.recipe.simulate:
            from pcdata.lab.calibration.card_photos import add_simulated_photos

            simulated = add_simulated_photos(
                store, jobs=jobs, scheduler=scheduler, progress=progress
            )
        simulated += add_demo_photos(store, progress)
        done = refresh(store, jobs=jobs, scheduler=scheduler, progress=progress)
        refresh(store, only=())  # curators may have gone on meanwhile
        return BuildReport(
            created=created,
            published=published,
            cards=cards,
            simulated=simulated,
            processed=done.analysed,
            erased=done.erased,
            counts=count_samples(store),
            detached_decisions=detached_decisions(store),
            conflicts=conflicts(store),
            doubts=misfiled_selfies(store, jobs=jobs, progress=progress)
            + doubtful_portraits(store),
            contact_sheet=update_contact_sheet(store, is_stale=bool(done.changed)),
        )


def _erase_pictures_of_the_withdrawn(store: Store, jobs: int | None, progress: Progress) -> None:
    """The lab's table may only now say that a picture shows somebody who has withdrawn."""
    if store.people().withdrawn:
        revise_pictures(store)
        if has_unfinished_erasures(store):
            finish_erasures(store, jobs=jobs, progress=progress)


def _create(root: Path, originals: str | Path | None, progress: Progress) -> NewDataset | None:
    if originals:
        return init(root, originals)
    if root.name == DEMO:
        make_demo(root, progress)
    elif collection := COLLECTIONS.get(root.name):
        raise PcdataError(
            f"pcdata cannot ship the faces of {root.name}. {collection.how_to_get}, unpack it, "
            f"and run `pcdata build {quoted(root)} --originals DIR`."
        )
    elif question := did_you_mean(root, [DEMO, *COLLECTIONS]):
        fix = "For a dataset of your own, add --originals DIR"
        raise PcdataError(f"There is no dataset at {root}. {question}{fix}.")
    return None
