"""A lab's own pictures, such as morphs: taking them into the store."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from pcdata.lab.issuing.faces import face_in_each, hashes_of
from pcdata.lab.issuing.picture_table import PictureRow, read_picture_table
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress
from pcdata.model.records import PictureRecord
from pcdata.store.originals import content_of
from pcdata.store.store import Store
from pcdata.store.subject_table import names_by_id, subject_facts

_HASHES = "hashes of pictures"


def picture_rows(store: Store, newcomers: Iterable[str] = ()) -> list[PictureRow]:
    """Read the recipe's table, with ids for names. It may go once the store has copies."""
    if not store.recipe.pictures:
        return []
    path = store.resolve(store.recipe.pictures)
    if not path.exists() and store.pictures.keys():
        return []
    people, gone = names_by_id(store, newcomers), store.people().withdrawn

    def withdrawn(name: str) -> str:
        return key if gone and (key := store.subject_id(name)) in gone else ""

    return read_picture_table(path, store.recipe.picture_table, people, withdrawn)


def take_pictures(store: Store, jobs: int | None, progress: Progress) -> dict[str, str]:
    """Store each sound row's picture, and say for every other row what is wrong with it."""
    if not (rows := picture_rows(store)):
        return {}
    facts = subject_facts(store)
    willing = {key for key, each in facts.items() if each.consent}
    withdrawn = store.people().withdrawn  # what went with them is no fault
    by_file, problems = _rows_by_file(store, rows)
    _revise(store, by_file)
    stored = {(p.sha256, p.subject_id) for p in store.pictures.all().values()}
    originals = {original.sha256: original for original in store.originals.all().values()}
    has_original = {original.subject_id for original in originals.values()}
    new: dict[tuple[str, str], PictureRow] = {}
    for sha256, same in by_file.items():
        for row in (row for row in same if not row.people & withdrawn):
            refusing = sorted(store.subjects[k].name for k in row.people if k not in willing)
            if fault := row.fault() or _contradiction(row, same):
                problems[row.label] = fault
            elif refusing:
                problems[row.label] = f"{' and '.join(refusing)} has not consented"
            elif row.subject not in has_original:
                problems[row.label] = "its subject has no original"
            elif sha256 in originals and row.people != {originals[sha256].subject_id}:
                problems[row.label] = (
                    f"it is the same file as the original {originals[sha256].name}"
                )
            elif (sha256, row.subject) not in stored:
                new.setdefault((sha256, row.subject), row)
    faces = face_in_each(store, {key[0]: row.path for key, row in new.items()}, jobs, progress)
    for (sha256, subject_id), row in new.items():
        if isinstance(face := faces[sha256], str):
            problems[row.label] = face
            continue
        record = PictureRecord(
            picture_id=digest(sha256, subject_id),
            sha256=sha256,
            suffix=row.path.suffix.lower(),
            name=row.name,
            subject_id=subject_id,
            kind=row.kind,
            pictured=row.pictured,
            attributes=row.attributes,
            landmarks=face,
        )
        store.pictures.put(record.picture_id, record, {record.suffix: content_of(row.path, sha256)})
    faulty = (row for row in rows if row.label in problems and not row.people & withdrawn)
    return {row.label: problems[row.label] for row in faulty}


def revise_pictures(store: Store) -> None:
    """Apply the lab's corrections to pictures that are stored already. The caller holds the lock.

    A table that cannot be read changes nothing, so that it never stands in a withdrawal's way.
    """
    if store.pictures.keys():
        with suppress(PcdataError):
            _revise(store, _rows_by_file(store, picture_rows(store))[0])


def _rows_by_file(
    store: Store, rows: list[PictureRow]
) -> tuple[dict[str, list[PictureRow]], dict[str, str]]:
    """The rows by their file's hash, and the fault of each row that has no file."""
    hashes = hashes_of(store, _HASHES, {row.path for row in rows if row.has_file})
    taken = {picture.name: picture.sha256 for picture in store.pictures.all().values()}
    by_file, problems = defaultdict(list), {}
    for row in rows:
        if sha256 := hashes.get(row.path) or taken.get(row.name):
            by_file[sha256].append(row)
        elif why := row.fault() or row.missing_file():
            problems[row.label] = why
    return by_file, problems


def _contradiction(row: PictureRow, same: list[PictureRow]) -> str | None:
    """One file may be printed for each person whom it could pass for, but it is one thing."""
    for other in same:
        if (other.kind, set(other.pictured), other.unknown) != (row.kind, set(row.pictured), ()):
            return f"{other.place} has the same picture with another kind or other people"
    return None


def _revise(store: Store, by_file: dict[str, list[PictureRow]]) -> None:
    """While its rows are in doubt, a picture may gain people but loses none."""
    for picture in store.pictures.all().values():
        if not (same := by_file.get(picture.sha256)):
            continue
        row = next((row for row in same if row.subject == picture.subject_id), same[0])
        if row.fault() or _contradiction(row, same):
            everybody = [*picture.pictured, *(key for each in same for key in each.pictured)]
            changes = {"pictured": tuple(dict.fromkeys(everybody))}
            revised = picture.model_copy(
                update=changes | {"consent": not any(each.unknown for each in same)}
            )
        else:
            said = {name: getattr(row, name) for name in ("name", "kind", "pictured", "attributes")}
            revised = picture.model_copy(update=said | {"consent": True})
        if revised != picture:
            store.pictures.put(picture.picture_id, revised)
