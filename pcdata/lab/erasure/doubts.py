"""Asking whether a printed face, which pcdata cannot tell, is that of somebody who withdrew."""

from pcdata.lab.erasure.search import PersonalRecords
from pcdata.lab.people.twins import Doubt
from pcdata.model.shell import quoted
from pcdata.store.store import Store


def doubtful_portraits(store: Store) -> list[Doubt]:
    """List the files that wait for that answer. The index must be up to date."""
    withdrawn = store.journal.ledger().withdrawn_subjects
    return questions(PersonalRecords(store), min(withdrawn)) if withdrawn else []


def questions(records: PersonalRecords, subject_id: str) -> list[Doubt]:
    """Ask about each file, with commands that name this subject."""
    command = f"pcdata withdraw {records.store.argument} {subject_id}"
    return [
        Doubt(
            kind="portrait",
            subject=subject_id,
            pictures=(source.name,),
            text=f"{source.name}{_where(frames)} shows a printed face that may be of somebody who "
            "has withdrawn. It stays until you answer, and no release shows it.",
            answers={
                "They have withdrawn": f"{command} --also {quoted(source.name)}",
                "It is somebody else": f"{command} --keep {quoted(source.name)}",
            },
        )
        for source, frames in records.doubtful_sources()
    ]


def _where(frames: list[int]) -> str:
    return f" (page or frame {', '.join(map(str, frames[:5]))})" if frames else ""
