"""`withdraw` erases a person who takes back consent, and `forget` deletes files for good."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from pcdata.lab.demo import update_contact_sheet
from pcdata.lab.erasure.finish import (
    carry_out_withdrawal,
    evaluations,
    finish_forgetting,
    half_forgotten,
    may_hold_faces,
)
from pcdata.lab.erasure.holders import settle
from pcdata.lab.erasure.listing import Withdrawn, find_subject, list_withdrawal
from pcdata.lab.ingestion.batches import find_batch
from pcdata.lab.ingestion.sources import plain_name
from pcdata.lab.opening import open_dataset, refresh
from pcdata.lab.people.twins import find_twins
from pcdata.lab.release.record import journal_waiting_releases
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import PortraitsJudged, SourcesRemoved
from pcdata.model.progress import Progress, silent
from pcdata.model.shell import quoted
from pcdata.store.store import Store

_UNREAD = ("unsupported", "truncated", "unreadable", "too-large", "crashed")
_MIN_HASH_LENGTH = 8


def withdraw(
    name: str | Path,
    subject: str,
    *,
    also: Iterable[str] = (),
    keep: Iterable[str] = (),
    dry_run: bool = False,
    as_listed: Withdrawn | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Withdrawn:
    """Erase the subject with this name or pseudonym for good, and keep their cards out.

    An interrupted erasure is finished by the next command that opens the dataset.

    Args:
        name: The dataset's folder.
        subject: Their name or pseudonym.
        also: Files in which a printed face that pcdata could not tell is theirs, and is blanked.
        keep: Files in which it is somebody else's, and stays.
        dry_run: Only list what would go.
        as_listed: A dry run's list. Nothing is erased if it has changed since.
        jobs: Worker processes; by default one a core.
        progress: Hears of the work.

    Example:
        >>> listed = pcdata.withdraw("lab", "adrian", dry_run=True)
        >>> pcdata.withdraw("lab", "adrian", as_listed=listed)
    """
    with open_dataset(name, "stored", exclusive=True, jobs=jobs, progress=progress) as store:
        subject_id = find_subject(store, subject)
        journal_waiting_releases(store)
        twins = find_twins(store, jobs, progress)
        refresh(store, jobs=jobs, progress=progress)  # so that the list is theirs alone
        answers = [*_answers(store, keep, False), *_answers(store, also, True)]
        plan = list_withdrawal(store, subject_id, twins, jobs, progress, answers)
        if dry_run:
            return plan
        if as_listed not in (None, plan):
            raise PcdataError(
                f"{store.root.name} has changed since the list was made. Run it again."
            )
        carry_out_withdrawal(store, subject_id, answers, jobs=jobs, progress=progress)
        update_contact_sheet(store, is_stale=False)
    return plan.model_copy(update={"erased": True})


def _answers(store: Store, files: Iterable[str], are_withdrawn: bool) -> list[PortraitsJudged]:
    sources = _named(store, [files] if isinstance(files, str) else list(files))
    for source in sources - {key for key, card in store.index.strays() if not card}:
        raise PcdataError(
            f"No printed face in {store.sources[source].name} is in doubt. Leave it out, or delete "
            f"it whole with `pcdata forget {store.argument} {quoted(store.sources[source].name)}`."
        )
    identities = sorted(map(store.journal.ledger().identity, sources))
    return [PortraitsJudged(source=key, are_withdrawn=are_withdrawn) for key in identities]


class ForgottenFile(Frozen):
    name: str
    sha256: str
    accepted: int
    """Accepted samples that go with it."""


class Forgotten(Frozen):
    files: list[ForgottenFile]
    evaluations: list[Path]
    """They go too, as they may show these faces or rest on them."""
    unread: list[str]
    """With `no_card`: files that could not be read, and so may hold cards. They stay."""
    dry_run: bool = False


def forget(
    name: str | Path,
    sources: Iterable[str] = (),
    *,
    no_card: bool = False,
    batch: int | None = None,
    dry_run: bool = False,
    ask: Callable[[Forgotten], object] = lambda plan: None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Forgotten:
    """Delete ingested files from a dataset for good. The user's own files are not touched.

    Args:
        name: The dataset's folder.
        sources: File names, hashes or sample ids.
        no_card: Choose the files in which no card was found.
        batch: Choose this batch's files; with `no_card`, those that have no card.
        dry_run: Only list what would go.
        ask: Sees what would go, and raises to keep it.
        jobs: Worker processes; by default one a core.
        progress: Hears of the work.

    Example:
        >>> [file.name for file in pcdata.forget("lab", no_card=True, dry_run=True).files]
    """
    wanted = [sources] if isinstance(sources, str) else list(sources)
    if not (wanted or no_card or batch is not None):
        raise PcdataError("Say what to forget: files by name, --no-card or --batch.")
    with open_dataset(name, "stored", exclusive=True, jobs=jobs, progress=progress) as store:
        selected, unread = _selected(store, no_card, batch, jobs, progress)
        chosen = _named(store, wanted) | selected
        results = evaluations(store) if may_hold_faces(store, chosen) else []
        plan = Forgotten(
            files=_described(store, chosen),
            evaluations=results,
            unread=sorted(store.sources[s].name for s in unread - chosen),
            dry_run=dry_run,
        )
        if chosen and not dry_run:
            ask(plan)
            store.journal.append(SourcesRemoved(why="forgotten", sources=sorted(chosen)))
        if not dry_run:
            finish_forgetting(store, jobs=jobs)
            settle(store)  # it has not succeeded while a copy remains
    return plan


def _named(store: Store, wanted: list[str]) -> set[str]:
    if not wanted:
        return set()
    by_name = defaultdict(set)
    held = [*store.journal.ledger().sources, *store.journal.ledger().undone, *half_forgotten(store)]
    for source in held:
        by_name[store.sources[source].name].add(source)
    for row in store.index.rows(sample_id=wanted):
        by_name[row.sample_id].add(row.source_sha256)
    chosen: set[str] = set()
    for text in wanted:
        matches = by_name.get(plain_name(Path(text).name), set())
        if not matches and len(text) >= _MIN_HASH_LENGTH:
            matches = {source for source in held if source.startswith(text)}
        if not matches:
            raise PcdataError(f"No file or sample is named {text}. See 'source' in the manifest.")
        if len(matches) > 1:
            hashes = ", ".join(sorted(source[:12] for source in matches))
            raise PcdataError(f"Several files are named {text}. Give a hash instead: {hashes}.")
        chosen |= matches
    return chosen


def _selected(
    store: Store, no_card: bool, batch: int | None, jobs: int | None, progress: Progress
) -> tuple[set[str], set[str]]:
    """The files that these select together, and those that `no_card` could not look at."""
    batches = dict(store.journal.ledger().sources)
    if batch is not None:
        find_batch(store, batch)
        batches = {s: n for s, n in (batches | store.journal.ledger().undone).items() if n == batch}
    if not no_card:
        return set() if batch is None else set(batches), set()
    refresh(store, jobs=jobs, progress=progress)
    unnamed = store.index.count_by("source_sha256", role="capture", card_id=None)
    problems = {
        source: {finding.problem for finding in store.index.analysis(source).findings}
        for source in unnamed.keys() & batches.keys()
    }
    cardless = {source for source, found in problems.items() if found == {"no-card"}}
    return cardless, {source for source, found in problems.items() if found.intersection(_UNREAD)}


def _described(store: Store, sources: set[str]) -> list[ForgottenFile]:
    accepted = store.index.count_by("source_sha256", source_sha256=sources, status="accepted")
    files = [
        ForgottenFile(name=store.sources[s].name, sha256=s, accepted=accepted[s]) for s in sources
    ]
    return sorted(files, key=lambda file: (file.name, file.sha256))
