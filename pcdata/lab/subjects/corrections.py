"""The corrections of who is who: rename, merge, give a picture, and tell apart."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pcdata.lab.people.twins import command, find_twins
from pcdata.lab.subjects.correcting import Corrected, Who, checked_name, correcting
from pcdata.model.errors import PcdataError
from pcdata.model.events import PictureAssigned, SubjectsDiffer, SubjectsMerged
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store


def rename_subject(
    name: str | Path,
    subject: str,
    new_name: str,
    *,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Correct a subject's name. The old one still leads to them, in folders and in the table.

    Args:
        name: The dataset's folder.
        subject: Their present name, or their pseudonym.
        new_name: A name that no other subject has had.
        confirmed: Go ahead if that turns a no into a yes. Otherwise it raises `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.rename_subject("lab", "ana", "anna")
    """
    with correcting(name, confirmed, jobs, progress) as work:
        store, who = work.store, work.find(subject)
        if who.has_withdrawn:
            raise PcdataError(f"{who.name} has withdrawn, and is erased. Name another subject.")
        new = work.find(new_name, may_be_new=True)
        if not new.is_new and new.subject_id != who.subject_id:
            merge = command(store, "merge", subject, new_name)
            raise PcdataError(
                f"Another subject has or had the name '{new_name}'. Choose another, or if they "
                f"are one person, run `{merge}`."
            )
        work.check_consent([(who.name, who.names, [*who.names, new_name])])
        work.ask()
        store.rename_subject(who.subject_id, checked_name(new_name))
        if any(c.has_text and c.subject_id == who.subject_id for c in store.cards.all().values()):
            work.notes.append("The text on their printed cards stays as it is.")
        return work.finish(who.subject_id, f"{who.name} is now called {new_name.strip()}.")


def merge_subjects(
    name: str | Path,
    subject: str,
    into: str,
    *,
    new: bool = False,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Make two subjects one person, for good. If either has withdrawn, the other is erased too.

    Args:
        name: The dataset's folder.
        subject: The name that goes.
        into: The subject whose name and split stay.
        new: `subject` may be a name that is no subject yet.
        confirmed: Go ahead if that erases something or turns a no into a yes. Otherwise it raises
            `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.merge_subjects("lab", "anna-2", "anna")
    """
    with correcting(name, confirmed, jobs, progress) as work:
        former, kept = work.find(subject, may_be_new=new), work.find(into)
        if former.subject_id == kept.subject_id:
            return work.finish(kept.subject_id, f"{subject} and {into} are one subject already.")
        gone, here = sorted((former, kept), key=lambda who: not who.has_withdrawn)
        erases = gone.has_withdrawn and not here.has_withdrawn
        if erases:
            work.questions.append(
                f"{gone.name} has withdrawn, so {here.name} is withdrawn too and erased for good."
            )
        elif not gone.has_withdrawn:
            names = [*former.names, *kept.names]
            work.check_consent((who.name, who.names, names) for who in (former, kept))
        work.ask()
        work.record(former)
        work.note_move(former, kept)
        if erases:
            work.erase(here.subject_id)
        work.store.journal.append(
            SubjectsMerged(subject_id=former.subject_id, into=kept.subject_id)
        )
        done = f"{former.name} and {kept.name} are one subject"
        return work.finish(
            kept.subject_id, done + (", and erased." if erases else f": {kept.name}.")
        )


def merge_twins(
    name: str | Path,
    *,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Merge every unanswered twin into the subject who came first with their picture.

    Args:
        name: The dataset's folder.
        confirmed: Go ahead if that turns a no into a yes. Otherwise it raises `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.merge_twins("lab").done
    """
    with correcting(name, confirmed, jobs, progress) as work:
        store, into = work.store, {}
        for doubt in find_twins(store, jobs, progress):
            newcomer, twin = store.subject_id(doubt.subject), store.subject_id(str(doubt.other))
            if doubt.kind == "twin" and store.people().suspected.get(newcomer) == twin:
                into[newcomer] = twin
        groups = defaultdict(list)
        for subject_id in sorted({*into, *into.values()}):
            first = subject_id
            while first in into:
                first = into[first]
            groups[first].append(Who(subject_id, store.names_of(subject_id)))
        work.check_consent(
            (who.name, who.names, [name for each in group for name in each.names])
            for group in groups.values()
            for who in group
        )
        work.ask()
        if into:
            store.journal.append(*(SubjectsMerged(subject_id=a, into=b) for a, b in into.items()))
        return work.finish(None, f"Twins merged: {len(into):,}.")


def give_picture(
    name: str | Path,
    picture: str,
    subject: str,
    *,
    new: bool = False,
    confirmed: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Say whom an original, a selfie or an imported portrait shows.

    Args:
        name: The dataset's folder.
        picture: Its file name or id. An original takes its cards and their samples along.
        subject: Whom it shows. If they have withdrawn, the picture is erased.
        new: `subject` may be somebody who is no subject yet.
        confirmed: Go ahead if that erases something or turns a no into a yes. Otherwise it raises
            `NeedsConfirming`.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.give_picture("lab", "IMG_0412.jpg", "anna")
    """
    with correcting(name, confirmed, jobs, progress) as work:
        store, to = work.store, work.find(subject, may_be_new=new)
        found = _find_picture(store, picture)
        owner = work.find(found.subject_id)
        if to.has_withdrawn:
            work.questions.append(
                f"{to.name} has withdrawn, so {found.name} and all that was made from it is "
                "erased for good."
            )
        elif found.is_portrait and all(
            original.subject_id != to.subject_id for original in store.originals.all().values()
        ):
            raise PcdataError(f"{to.name} has no original to check it by. Give them one first.")
        else:
            work.check_consent([(found.name, owner.names, to.names)])
        work.ask()
        # A subject of the picture's own can be withdrawn like any other.
        holder = work.find(f"picture {found.keys[0]}", may_be_new=True) if to.has_withdrawn else to
        work.record(holder)
        work.note_move(owner, to)
        shared = work.sharing_pictures()
        store.journal.append(
            *(PictureAssigned(picture=key, subject_id=holder.subject_id) for key in found.keys)
        )
        for first, second in shared - work.sharing_pictures():  # it was all that made them twins
            store.journal.append(SubjectsDiffer(subject_id=first, twin_id=second))
        if to.has_withdrawn:
            work.erase(holder.subject_id)
            store.journal.append(SubjectsMerged(subject_id=holder.subject_id, into=to.subject_id))
            return work.finish(to.subject_id, f"{found.name} showed {to.name}, and is erased.")
        cards = [c for c in store.cards.all().values() if c.original_id == found.keys[0]]
        if owner != to and (worded := sorted(card.number for card in cards if card.has_text)):
            work.notes.append(
                f"These cards still bear {owner.name}'s text: {', '.join(map(str, worded))}."
            )
        pictures = (store.pictures[card.picture_id].name for card in cards if card.picture_id)
        if owner != to and (claiming := sorted(set(pictures))):
            work.notes.append(
                f"These pictures were printed in its place: {', '.join(claiming)}. If they show "
                f"{to.name}, correct their rows in the table of pictures."
            )
        along = ", with its cards and their samples" if cards else ""
        return work.finish(to.subject_id, f"{found.name} belongs to {to.name}{along}.")


def tell_apart(
    name: str | Path,
    subject: str,
    other: str,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Corrected:
    """Say that two subjects are different people, so that each goes back to their own split.

    Args:
        name: The dataset's folder.
        subject: One subject's name or pseudonym.
        other: The other's.
        jobs: Worker processes, or None for one for each core.
        progress: Hears of long work.

    Example:
        >>> pcdata.tell_apart("lab", "anna", "hanna")
    """
    with correcting(name, False, jobs, progress) as work:
        first, second = work.find(subject), work.find(other)
        if first.subject_id == second.subject_id:
            raise PcdataError(
                f"{subject} and {other} are one subject. Move the other person's pictures with "
                f"`{command(work.store, 'give', 'PICTURE', 'WHO', '--new')}`."
            )
        event = SubjectsDiffer(subject_id=first.subject_id, twin_id=second.subject_id)
        work.store.journal.append(event)
        return work.finish(first.subject_id, f"{first.name} and {second.name} are two people.")


@dataclass(frozen=True)
class _Picture:
    name: str
    subject_id: str
    keys: list[str]
    """Its own, and then those of the imported portraits that were made from it."""
    is_portrait: bool = False


def _find_picture(store: Store, given: str) -> _Picture:
    """By its id, or by its file's name with or without the folders that it lay in."""
    ledger, path, found = store.journal.ledger(), given.replace("\\", "/"), {}

    def is_named(name: str) -> bool:
        return f"/{path}".endswith(f"/{name}") or f"/{name}".endswith(f"/{path}")

    for key, original in store.originals.all().items():
        if key == given or is_named(original.name):
            rows = store.index.rows(role="portrait", original_id=key)
            made = [row.source_sha256 for row in rows if row.reason not in ("misfiled", "no-face")]
            keys = [key, *map(ledger.identity, made)]
            found[key] = _Picture(original.name, original.subject_id, keys)
    for row in store.index.rows(role=["selfie", "portrait"]):
        sample_id, source, name = row.sample_id, row.source_sha256, row.source
        if given in (sample_id, source[:16]) or is_named(name):
            owner, keys = str(store.sources[source].subject_id), [ledger.identity(source)]
            found[sample_id] = _Picture(name, owner, keys, row.role == "portrait")
    if len(found) == 1:
        key, picture = found.popitem()
        if (decision := ledger.history.latest(key)) and decision.after.original_id:
            raise PcdataError(
                f"A curator has relabelled {picture.name}, which stands over its folder. Relabel "
                f"it again in `pcdata view {store.argument}`."
            )
        return picture
    if not found:
        raise PcdataError(
            f"{store.root.name} has no original, selfie or imported portrait '{given}'. Give its "
            "file name or id. A photo of a card follows the card's original, or can be "
            f"relabelled in `pcdata view {store.argument}`."
        )
    choices = [f"{key} ({store.subjects[each.subject_id].name})" for key, each in found.items()]
    raise PcdataError(
        f"{len(found):,} pictures are called {given}. Give one's id: {', '.join(choices[:20])}."
    )
