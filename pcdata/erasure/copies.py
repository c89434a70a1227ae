"""The lossless copy that takes the place of a source which shows other people's cards too."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from pcdata.erasure.masks import BEND_MM, blank, lying_on_top, mask_of, outline
from pcdata.erasure.search import Showing
from pcdata.imaging.frames import FRAMES_SUFFIX, Frame, is_video, read_frames, write_frames
from pcdata.imaging.geometry import overlap
from pcdata.labelling.photo import Photo
from pcdata.labelling.reader import Reading
from pcdata.model.arrays import Points
from pcdata.model.records import KeptCard, SourceRecord
from pcdata.model.sample import Finding
from pcdata.pipeline.card_finding import reading_at
from pcdata.pipeline.catalogue import Catalogue, catalogue_of
from pcdata.pipeline.job import Stage
from pcdata.store.files import atomic_path, sha256_of
from pcdata.store.store import Store

_EDGE_MM = 1.0  # resampling a card's edge reads a little of what is around it
_SAME_CARD = 0.8


def write_blanked_copy(task: tuple[Stage, Showing, str]) -> str:
    """Shelve a copy under the given file name, and return its hash. Runs in a worker."""
    stage, showing, name = task
    catalogue, source = catalogue_of(stage.root, stage.cards_key), showing.source
    store = catalogue.store
    with tempfile.TemporaryDirectory(dir=store.cache) as scratch:
        path = Path(scratch) / "copy"
        write_frames(path, _blanked_frames(catalogue, showing))
        with zipfile.ZipFile(path, "a") as archive:
            archive.comment = source.sha256.encode()  # two sources never get the same copy
        changes = {"sha256": sha256_of(path), "size_bytes": path.stat().st_size, "name": name}
        changes |= {"suffix": FRAMES_SUFFIX, "first_sha256": source.identity}
        copy = SourceRecord(**source.model_dump() | changes | {"kept": _kept_cards(showing)})
        _shelve(store, copy, path)
    return copy.sha256


def _shelve(store: Store, copy: SourceRecord, path: Path) -> None:
    with atomic_path(store.source_path(copy)) as target:
        shutil.move(path, target)
    store.sources.put(copy.sha256, copy)


def _kept_cards(showing: Showing) -> list[KeptCard]:
    return [
        KeptCard(
            sample_id=finding.sample_id,
            frame=finding.frame,
            layout_id=finding.layout_id,
            outline=finding.outline or finding.corners,
            bend=finding.bend,
        )
        for finding in showing.others
    ]


def _blanked_frames(catalogue: Catalogue, showing: Showing) -> Iterator[Frame]:
    """Frames and pages without a kept card are left out."""
    path = catalogue.store.source_path(showing.source)
    numbers = {finding.frame for finding in showing.others}
    for frame in read_frames(path, [number for number in numbers if number is not None]):
        photo, picture = Photo(frame), frame.upright().copy()
        kept = [finding for finding in showing.others if finding.frame == frame.number]
        theirs = [_card(catalogue, f) for f in showing.theirs if f.frame == frame.number]
        if is_video(path):  # a frame's findings are only the cards that it was chosen for
            cards = [_card(catalogue, finding) for finding in kept]
            blank(picture, ~mask_of(picture, [outline(c, _EDGE_MM + c.bend_mm) for c in cards]))
            theirs += other_cards_in(catalogue, photo, cards)
        for card in theirs:
            spared = list(_spared(catalogue, photo, kept, card))
            blank(picture, mask_of(picture, [outline(card, BEND_MM + card.bend_mm)], spared))
        yield frame.with_picture(picture)


def other_cards_in(catalogue: Catalogue, photo: Photo, known: Sequence[Reading]) -> list[Reading]:
    return [
        found
        for found in catalogue.reader.read_all(photo.warper, with_code=False)
        if all(overlap(found.corners, card.corners) < _SAME_CARD for card in known)
    ]


def _spared(
    catalogue: Catalogue, photo: Photo, kept: list[Finding], blanked: Reading
) -> Iterator[Points]:
    """The outlines of the kept cards that the blanked one does not lie on."""
    for finding in kept:
        card = _card(catalogue, finding)
        likeliest = finding.card_id or next(iter(finding.candidates), None)
        if not lying_on_top(catalogue.store, photo.warper, card, likeliest, [blanked]):
            is_apart = overlap(outline(card, _EDGE_MM), blanked.corners) == 0
            yield outline(card, _EDGE_MM if is_apart else 0)


def _card(catalogue: Catalogue, finding: Finding) -> Reading:
    assert finding.layout_id and finding.corners
    return reading_at(catalogue.reader.layouts[finding.layout_id], finding.corners, finding.bend)
