"""What a withdrawal takes away, listed before anything goes."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from pcdata.lab.erasure.doubts import questions
from pcdata.lab.erasure.finish import evaluations, faces_within, picture_files
from pcdata.lab.erasure.search import AffectedSource, PersonalRecords
from pcdata.lab.people.selfies import selfies_like
from pcdata.lab.people.twins import Doubt
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import PortraitsJudged
from pcdata.model.ids import card_number
from pcdata.model.progress import Progress
from pcdata.model.records import OriginalRecord, SourceRecord
from pcdata.store.shelf import Shelf
from pcdata.store.store import Store


class AffectedFile(Frozen):
    name: str
    sha256: str
    samples: list[str]
    """The ids of the samples that go."""
    by_looks: list[str]
    """Those of them that no code names as theirs, but that look most like them."""
    other_samples: int
    """Other people's, which stay in the blanked copy that replaces the file."""
    portraits: int = 0
    """How often their printed portrait was found where no code names it."""
    unexplained: int = 0
    """How often a printed portrait was found that is not surely theirs, but is blanked."""


class EarlierRelease(Frozen):
    folder: Path
    when: str
    checksum: str
    """The SHA-256 of its `SHA256SUMS`."""


class Withdrawn(Frozen):
    subject_id: str
    """The pseudonym under which releases hold them."""
    erased: bool = False
    """False while this is only a list."""
    already_withdrawn: bool
    originals: list[str]
    pictures: list[str]
    """The lab's own pictures, such as morphs, that show or claim them."""
    cards: list[int]
    """The numbers of the paper cards to destroy, with forgeries that show or claim them."""
    deleted: list[AffectedFile]
    replaced: list[AffectedFile]
    other_files: list[Path]
    """Evaluations, and their pictures in a folder of originals that lies within the dataset."""
    releases: list[EarlierRelease]
    files_without_card: int
    """Files that stay as they are, with a page on which neither a card nor they were found."""
    lookalikes: list[Doubt]
    """Selfies, subjects and printed faces that may be them. They stay until one answers."""
    yours_to_clear: list[Path]
    """The folder of originals, the lab's tables and pictures of them, and results elsewhere."""


def find_subject(store: Store, subject: str) -> str:
    """Give the id of the subject with this name or pseudonym."""
    subjects = store.subjects.all()
    known = {*subjects, *store.journal.ledger().withdrawn_subjects}
    for subject_id in (store.subject_id(subject), subject.strip().lower()):
        if subject_id in known:
            return subject_id
    alike = difflib.get_close_matches(subject, [each.name for each in subjects.values()])
    fix = f"Did you mean {' or '.join(alike)}?" if alike else "Give a name from print/cards.json."
    raise PcdataError(f"{store.root.name} has no subject '{subject}'. {fix}")


def list_withdrawal(
    store: Store,
    subject_id: str,
    twins: list[Doubt],
    jobs: int | None,
    progress: Progress,
    answers: Sequence[PortraitsJudged] = (),
) -> Withdrawn:
    """List what withdrawing a subject would erase. The index must be up to date."""
    records, ledger = PersonalRecords(store, [subject_id], answers), store.journal.ledger()
    found = records.affected_sources(jobs, progress)
    cardless = set(store.index.count_by("source_sha256", reason="no-card"))
    pseudonyms = _pseudonyms(store, subject_id)
    derived = [*faces_within(records), *evaluations(store)]
    alike = [d for d in twins if subject_id in map(store.subject_id, (d.subject, d.other or ""))]
    if subject_id in store.subjects:
        alike += selfies_like(store, subject_id, jobs=jobs, progress=progress)
    return Withdrawn(
        subject_id=subject_id,
        already_withdrawn=subject_id in ledger.withdrawn_subjects,
        originals=sorted(original.name for original in records.originals),
        pictures=sorted(picture.name for picture in records.pictures),
        cards=sorted(card_number(key) for key in records.card_ids if key in store.cards),
        deleted=[_affected(each) for each in found if not each.stays],
        replaced=[_affected(each) for each in found if each.stays],
        other_files=derived if records.remain else [],
        releases=[
            EarlierRelease(folder=store.root / r.folder, when=r.when, checksum=r.checksum)
            for r in ledger.releases
            if pseudonyms.intersection(r.subject_ids)
        ],
        files_without_card=len(cardless - {each.source.sha256 for each in found}),
        lookalikes=alike + questions(records, subject_id),
        yours_to_clear=[
            *_users_own(store),
            *(p for p in picture_files(records) if p not in derived),
        ],
    )


def _pseudonyms(store: Store, subject_id: str) -> set[str]:
    """Theirs, and those under which their pictures were filed before a merge or a correction."""
    people = store.people()
    given = {key for key, owner in people.assigned.items() if owner == subject_id}
    originals = Shelf(store.originals.folder, OriginalRecord)  # as they were first recorded
    sources = Shelf(store.sources.folder, SourceRecord, fan_out=True)
    first = [originals[key].subject_id for key in given if key in originals]
    first += filter(None, (sources[key].subject_id for key in given if key in sources))
    return {subject_id, *people.former_ids(subject_id), *first}


def _affected(each: AffectedSource) -> AffectedFile:
    return AffectedFile(
        name=each.source.name,
        sha256=each.source.sha256,
        samples=[finding.sample_id for finding in each.theirs],
        by_looks=[finding.sample_id for finding in each.guessed],
        other_samples=len(each.others),
        portraits=len(each.portraits),
        unexplained=len(each.unexplained),
    )


def _users_own(store: Store) -> list[Path]:
    recipe = store.recipe
    given = recipe.originals, recipe.subjects, recipe.pictures
    paths = [store.resolve(path).resolve() for path in given if path]
    inputs = [path for path in paths if path.is_file() or store.root not in path.parents]
    results = sorted(store.root / path for path in store.journal.ledger().results)
    return inputs + [path for path in results if path.exists()]
