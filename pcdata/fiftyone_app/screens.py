"""What the Review panel shows of a sample: its pictures, what to compare them with, and why."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pcdata.fiftyone_app.previews import make_preview, preview_folder, preview_name, printed_path
from pcdata.lab.curation.corners import photo_size
from pcdata.lab.curation.decisions import READ_ONLY, check_can_accept, is_waiting
from pcdata.lab.curation.labels import (
    Label,
    check_can_relabel,
    find_label,
    label_of,
    likeliest_labels,
)
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation
from pcdata.model.ids import card_number, digest
from pcdata.model.sample import Sample
from pcdata.model.terms import Corners
from pcdata.store.store import Store


class Picture(Frozen):
    path: Path
    title: str
    """Such as `No. 004 · Ann`, since a subject's name may be a number too."""
    role: str = ""
    """Why it is shown."""
    label_id: str | None = None
    """If the sample can be named after it."""
    number: int | None = None
    """The key that does so."""


class Screen(Frozen):
    sample_id: str
    seen: str
    """Sent back with a decision, which is refused if the sample has changed since."""
    file: str
    status: str
    reason: str | None
    advice: str | None
    attack: str | None
    facts: list[str]
    note: str | None
    tags: tuple[str, ...]
    face: Picture | None
    card: Picture | None
    """Or the whole photo, if no card was rectified."""
    is_portrait: bool
    """It was imported, and so is labelled by its subject and has no card."""
    own: Picture | None
    """What the sample is labelled as."""
    others: list[Picture]
    default_reason: str
    refusals: dict[str, str]
    """Why `accept`, `reject`, `relabel` or `corners` cannot be done."""


class CardOutline(Frozen):
    """What is needed to move a card's corners."""

    photo: Path
    size: tuple[int, int]
    corners: Corners | None
    card_mm: tuple[float, float]


def screen(store: Store, sample: Sample, scores: dict[str, Any]) -> Screen:
    """Gather all that a curator needs to decide on a sample, and make its pictures."""
    said = _said(store, sample)
    is_unsure = sample.status == "review" or not sample.subject
    ids = likeliest_labels(store, sample) if is_unsure else ()
    likeliest = [label for key in ids if (label := label_of(store, sample, key))]
    candidates = [picture_of(store, label, n) for n, label in enumerate(likeliest[:5], 1)]
    label_id = said.card_id or said.original_id or sample.card_id or sample.original_id
    own = _own(store, sample, label_of(store, sample, label_id), candidates)
    others = [each for each in candidates if not own or each.label_id != own.label_id]
    others += _related(store, sample, None if others else scores.get("impostor_subject"))
    checks: dict[str, Callable[[], object]] = {
        "accept": lambda: check_can_accept(sample, said),
        "reject": lambda: None,
        "relabel": lambda: check_can_relabel(sample),
        "corners": lambda: sample.corners or photo_size(store, sample),
    }
    return Screen(
        sample_id=sample.sample_id,
        seen=seen(store, sample),
        file=sample.source + ("" if sample.frame is None else f", frame {sample.frame}"),
        **_verdict(sample, said),
        attack=attack_of(sample.kind, sample.presentation),
        facts=list(_facts(sample, scores)),
        note=said.note,
        tags=said.tags,
        face=_crop(store, sample.face, "Captured face"),
        card=_crop(store, sample.card, "Captured card") or _whole_photo(store, sample),
        is_portrait=sample.role == "portrait",
        own=own,
        others=others,
        default_reason=sample.reason
        or ("near-duplicate" if sample.near_duplicate_of else "curator"),
        refusals=dict.fromkeys(checks, READ_ONLY) if store.is_stand_in else _refusals(checks),
    )


def outline(store: Store, sample: Sample) -> CardOutline:
    """Make the photo's preview, and say where its card is thought to lie."""
    size, layouts = photo_size(store, sample), store.layouts
    card_mm = layouts[sample.layout_id or layouts.keys()[0]].size_mm
    return CardOutline(
        photo=_preview(store, sample), size=size, corners=sample.corners, card_mm=card_mm
    )


def seen(store: Store, sample: Sample) -> str:
    """Hash what a verdict rests on: the label, the crop, and any verdict that it would replace."""
    return digest(sample.card_id, sample.original_id, sample.corners, _said(store, sample).status)


def waiting_for(said: Curation) -> str:
    """Word the reason of a sample whose decision waits for a build."""
    return f"to be {said.status or 'changed'}{' if it fits' * said.if_it_fits}"


def attack_of(kind: str | None, presentation: str) -> str | None:
    """Say what is not genuine about a capture, such as `morph, screen`."""
    words = [word for word in (kind, presentation) if word and word not in ("genuine", "direct")]
    return ", ".join(words) or None


def typed_label(store: Store, sample: Sample, words: str) -> Label:
    """Find what a curator means. A printed number comes before a subject who has it as a name."""
    number = int(words) if words.strip().isdecimal() else -1
    printed = (key for key in store.cards.keys() if card_number(key) == number)  # noqa: SIM118
    return label_of(store, sample, next(printed, None)) or find_label(store, sample, words)


def picture_of(store: Store, label: Label, number: int | None = None) -> Picture:
    """Make the picture that a label stands for: a card's printed portrait, or an original."""
    is_card = label.card_number is not None
    path = (
        _made(store, printed_path(store.root, label.label_id))
        if is_card
        else _original(store, label.label_id)
    )
    title = f"No. {label.title.replace(' ', ' · ', 1)}" if is_card else label.title
    return Picture(path=path, title=title, label_id=label.label_id, number=number)


def _said(store: Store, sample: Sample) -> Curation:
    decision = store.journal.ledger().history.latest(sample.sample_id)
    return decision.after if decision else Curation()


def _verdict(sample: Sample, said: Curation) -> dict[str, Any]:
    if is_waiting(sample, said):
        advice = "This decision is saved, and takes effect when the running build ends."
        return {"status": "waiting", "reason": waiting_for(said), "advice": advice}
    return {"status": sample.status, "reason": sample.reason, "advice": sample.advice}


def _own(
    store: Store, sample: Sample, label: Label | None, candidates: list[Picture]
) -> Picture | None:
    if label:
        number = next((c.number for c in candidates if c.label_id == label.label_id), None)
        return picture_of(store, label, number).model_copy(update={"role": "Labelled as"})
    return next(_of_subject(store, sample.subject, "Labelled as", sample.original_id), None)


def _related(store: Store, sample: Sample, impostor: str | None) -> Iterator[Picture]:
    if sample.kind not in (None, "genuine") and sample.card_number:
        yield from _of_subject(store, sample.subject, "Claims to be", sample.original_id)
    if sample.near_duplicate_of:
        for twin in store.index.samples(sample_id=sample.near_duplicate_of):
            for crop in filter(None, (twin.face, twin.card)):
                yield Picture(path=store.root / crop, title=twin.source, role="Near duplicate of")
    else:
        yield from _of_subject(store, impostor, "Closest other subject")


def _of_subject(
    store: Store, name: str | None, role: str, original_id: str | None = None
) -> Iterator[Picture]:
    """Yield this original, or else the subject's first, if the dataset holds it."""
    if name is None:
        return
    is_held = original_id is not None and original_id in store.originals
    owner = store.subject_id(name)
    originals = [store.originals[str(original_id)]] if is_held else store.originals.all().values()
    for original in originals:
        if original.subject_id == owner:
            yield Picture(path=_original(store, original.original_id), title=name, role=role)
            return


def _facts(sample: Sample, scores: dict[str, Any]) -> Iterator[str]:
    if sample.role != "capture":
        yield sample.role
    if set(sample.pictured) - {sample.subject}:
        yield f"shows {' + '.join(sample.pictured)}"
    if scores.get("match_score") is not None:
        yield f"match score {scores['match_score']:.2f}"
    if scores.get("impostor_score") is not None:
        yield f"closest other {scores['impostor_score']:.2f} ({scores['impostor_subject']})"
    if sample.decided_by:
        yield f"decided by {sample.decided_by}"


def _refusals(checks: dict[str, Callable[[], object]]) -> dict[str, str]:
    refusals = {}
    for name, check in checks.items():
        try:
            check()
        except PcdataError as error:
            refusals[name] = str(error)
    return refusals


def _crop(store: Store, path: str | None, title: str) -> Picture | None:
    return Picture(path=store.root / path, title=title) if path else None


def _whole_photo(store: Store, sample: Sample) -> Picture | None:
    is_held = sample.source_sha256 in store.sources  # a release holds no photos
    if not is_held or (sample.role == "portrait" and sample.face):  # that is the face itself
        return None
    return Picture(path=_preview(store, sample), title="Whole photo")


def _preview(store: Store, sample: Sample) -> Path:
    return _made(
        store, preview_folder(store.root) / preview_name(sample.source_sha256, sample.frame)
    )


def _original(store: Store, original_id: str) -> Path:
    return _made(store, preview_folder(store.root) / preview_name(original_id))


def _made(store: Store, path: Path) -> Path:
    make_preview(store, path)  # a notebook's server does not make them as they are asked for
    return path
