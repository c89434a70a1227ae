"""A release's lists of originals and of pairs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import orjson

from pcdata.lab.evaluation.protocols.pairs import LABEL_NAMES, Population, all_pairs, balanced_pairs
from pcdata.lab.release.draft import Draft, Format, ReleaseTable
from pcdata.lab.release.pictures import original_png
from pcdata.lab.release.selection import GENUINE_PARTS
from pcdata.lab.release_reader import NO_SPLIT, ORIGINALS
from pcdata.model.base import Frozen
from pcdata.model.terms import Point


class ReleasedOriginal(Frozen):
    """A line of a release's `originals.jsonl`."""

    original_id: str
    sha256: str
    """Of the file in the face collection, by which its owners can find it."""
    subject: str
    split: str
    file_name: str | None
    """The same pixels as a PNG, if the release has the originals."""
    landmarks: tuple[Point, ...] | None = None
    """68 points in that file's pixels."""


def write_originals(draft: Draft, format: Format) -> None:
    lines = []
    for key, original in draft.originals.items():
        split = draft.store.subjects[original.subject_id].split(draft.store.recipe.split)
        name = format.original_name(original, split) if draft.with_originals else None
        if name:
            draft.folder.add_picture(
                name, partial(original_png, draft.store.original_path(original))
            )
        listed = ReleasedOriginal(
            original_id=key,
            sha256=original.sha256,
            subject=original.subject_id,
            split=split,
            file_name=name,
            landmarks=original.landmarks if name else None,
        )
        lines.append(orjson.dumps(listed.model_dump(), option=orjson.OPT_APPEND_NEWLINE))
    draft.folder.write(ORIGINALS, lines)


def write_pair_lists(draft: Draft) -> None:
    """An attack needs no list: its pair is the original that it claims to show."""
    for table in draft.tables:
        if table.part in (*GENUINE_PARTS, "selfies") and table.split != NO_SPLIT:
            draft.folder.write(f"pairs/{table.part}-{table.split}.csv", _lines(draft, table))


def _lines(draft: Draft, table: ReleaseTable) -> Iterator[bytes]:
    """The paper's protocol: each genuine pair, and its sample against one other subject."""
    yield b"original_id,sample_id,label\n"
    subjects = {item.row["subject"] for item in table.items}
    originals = [each for each in draft.originals.values() if each.subject_id in subjects]
    number = {key: n for n, key in enumerate(sorted({each.subject_id for each in originals}))}
    place = {original.original_id: at for at, original in enumerate(originals)}
    rows = [item.row for item in table.items if item.row["subject"] in number]
    if not rows:
        return
    everybody = np.ones(len(rows), bool)
    people = Population(
        reference_subjects=np.array([number[original.subject_id] for original in originals]),
        probe_subjects=np.array([number[row["subject"]] for row in rows]),
        printed=None
        if table.part == "selfies"
        else np.array([place[r["original_id"]] for r in rows]),
        is_test=np.full(len(number), table.split == "test"),
        may_train=everybody,
        may_test=everybody,
        devices=np.full(len(rows), ""),
    )
    pair_up = balanced_pairs if len(number) > 1 else all_pairs
    rng = np.random.default_rng(draft.store.recipe.split.seed)
    pairs = pair_up(people, np.arange(len(originals)), np.arange(len(rows)), 2**62, rng)
    for reference, probe, label in zip(*map(np.ndarray.tolist, vars(pairs).values()), strict=True):
        ids = originals[reference].original_id, rows[probe]["sample_id"], LABEL_NAMES[label]
        yield f"{','.join(ids)}\n".encode()
