"""The printable list of cards to photograph again."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader

from pcdata.lab.coverage import Reshoot
from pcdata.lab.issuing.thumbnails import thumbnail
from pcdata.model.reasons import REASONS
from pcdata.store.files import write_atomic
from pcdata.store.store import Busy, Store


def write_reshoot_list(store: Store, reshoots: list[Reshoot]) -> Path | None:
    """None if nothing is missing, or if the dataset is read-only or another command holds it."""
    path = store.print_folder / "reshoot.html"
    if store.is_stand_in:
        return None
    try:
        with store.exclusive(wait=False):
            if reshoots:
                write_atomic(path, _page(store, reshoots).encode(), durable=False)
                return path
            path.unlink(missing_ok=True)
    except Busy:
        pass
    return None


def _page(store: Store, reshoots: list[Reshoot]) -> str:
    pages = Environment(loader=PackageLoader("pcdata.lab"), autoescape=True)
    seen = {reason for reshoot in reshoots for reason in reshoot.reasons}
    return pages.get_template("reshoot.html").render(
        dataset=store.root.name,
        reshoots=[(r, base64.b64encode(thumbnail(store, r.card_id)).decode()) for r in reshoots],
        advice={name: reason.advice for name, reason in REASONS.items() if name in seen},
    )
