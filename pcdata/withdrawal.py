"""`withdraw`: erase a person who takes back consent."""

from contextlib import closing
from pathlib import Path

from pcdata.erasure.finish import bring_up_to_date, finish_erasures
from pcdata.erasure.listing import Withdrawn, find_subject, list_withdrawal
from pcdata.erasure.search import Traces
from pcdata.fiftyone_app.erase import erase_from_fiftyone
from pcdata.model.errors import PcdataError
from pcdata.model.events import Withdrawal
from pcdata.model.progress import Progress, silent
from pcdata.people.twins import find_twins
from pcdata.store.store import Store
from pcdata.workflow.demo import update_contact_sheet


def withdraw(
    name: str | Path,
    subject: str,
    *,
    dry_run: bool = False,
    as_listed: Withdrawn | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Withdrawn:
    """Erase the subject with this name or pseudonym for good, and keep their cards out.

    `dry_run` only lists what would go. Given that list as `as_listed`, nothing is erased if it
    has changed since. An interrupted erasure is finished by `withdraw`, `build` or `export`.
    """
    with closing(Store(name)) as store, store.exclusive(progress):
        subject_id = find_subject(store, subject)
        twins = find_twins(store, jobs, progress)
        bring_up_to_date(store, jobs=jobs, progress=progress)  # so that the list is theirs alone
        traces = Traces(store, [subject_id])
        plan = list_withdrawal(traces, subject_id, twins, jobs, progress)
        if dry_run:
            return plan
        if as_listed not in (None, plan):
            raise PcdataError(
                f"{store.root.name} has changed since the list was made. Run it again."
            )
        # First, since it refuses while the App is open, and may add notes to the journal.
        erase_from_fiftyone(store)
        if not plan.already_withdrawn:
            cards = sorted(key for key in traces.card_ids if key in store.cards)
            store.journal.append(Withdrawal(subject_id=subject_id, card_ids=cards))
            finish_erasures(store, jobs=jobs, progress=progress)
        update_contact_sheet(store, is_stale=False)
    return plan.model_copy(update={"erased": True})
