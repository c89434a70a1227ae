"""The findings of a photo, scan or clip of cards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pcdata.card.reading.photo import Photo
from pcdata.card.reading.reader import Reading
from pcdata.imaging.frames import is_video, read_frame, read_frames
from pcdata.imaging.geometry import overlap
from pcdata.lab.pipeline.card_finding import all_copies_if_one, card_finding, reading_at, rounded
from pcdata.lab.pipeline.catalogue import Catalogue
from pcdata.lab.pipeline.places import attach
from pcdata.lab.pipeline.strays import read_cards, strays_in
from pcdata.lab.pipeline.video_frames import choose_frames
from pcdata.model.errors import UnreadableFile
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import sample_id_of
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Finding, Stray

_SAME_OUTLINE = 0.99
_GRID = 12  # an unnamed card is known by the cell of the photo that it lies in
Spot = tuple[str, Reading]  # a sample's id, and its card


def capture_findings(
    catalogue: Catalogue,
    source: SourceRecord,
    corrections: Sequence[Decision],
    output: OutputSettings,
    frames_per_card: int,
) -> list[Finding]:
    """Find a source's cards. Each page gives at least one finding, and so does a whole clip."""
    path, findings = catalogue.store.source_path(source), []
    strays: list[Stray] = []
    size = None
    try:
        if is_clip := is_video(path):
            chosen, strays = choose_frames(catalogue, path, frames_per_card)
            frames = _chosen_spots(catalogue, source, corrections, chosen)
        else:
            frames = _page_spots(catalogue, source)
        for photo, spots in frames:
            number, size = photo.frame.number, photo.frame.size
            here = [decision for decision in corrections if decision.frame == number]
            found = all_copies_if_one(_findings(catalogue, source, photo, spots, here, output))
            findings += found
            if not is_clip:
                strays += strays_in(catalogue, photo, [r for _, r in spots], found, slanted=True)
                findings += [] if found else [_no_card(source, number, size)]
        # A clip, or a scan of one page, is a single file with no card, as a photo is.
        if not findings or (len(findings) == 1 == findings[0].frame and not findings[0].corners):
            findings = [_no_card(source, None, size)]
    except UnreadableFile as error:
        whole_file = sample_id_of(source.identity)
        findings.append(Finding(sample_id=whole_file, problem=error.reason, detail=str(error)))
    return [findings[0].model_copy(update={"strays": tuple(strays)}), *findings[1:]]


def _no_card(source: SourceRecord, frame: int | None, size: tuple[int, int] | None) -> Finding:
    sample_id = sample_id_of(source.identity, *([] if frame is None else [frame]))
    return Finding(sample_id=sample_id, frame=frame, source_size=size, problem="no-card")


def _page_spots(catalogue: Catalogue, source: SourceRecord) -> Iterator[tuple[Photo, list[Spot]]]:
    for photo in map(Photo, read_frames(catalogue.store.source_path(source))):
        if source.first_sha256:
            yield photo, list(_kept_spots(catalogue, source, photo))
        else:
            yield photo, _with_ids(source, photo, read_cards(catalogue, photo))


def _chosen_spots(
    catalogue: Catalogue,
    source: SourceRecord,
    corrections: Sequence[Decision],
    chosen: dict[int, list[Reading]],
) -> Iterator[tuple[Photo, list[Spot]]]:
    path, reader = catalogue.store.source_path(source), catalogue.reader
    wanted = {*chosen, *(d.frame for d in corrections if d.frame is not None)}
    for photo in map(Photo, read_frames(path, wanted) if wanted else [read_frame(path)]):
        readings = [reader.with_code(photo.warper, r) for r in chosen[photo.frame.number or 0]]
        yield photo, _with_ids(source, photo, readings)


def _kept_spots(catalogue: Catalogue, source: SourceRecord, photo: Photo) -> Iterator[Spot]:
    for kept in source.kept:
        if kept.frame == photo.frame.number:
            placed = reading_at(catalogue.reader.layouts[kept.layout_id], kept.outline, kept.bend)
            read = catalogue.reader.read(photo.warper, placed)
            yield (
                kept.sample_id,
                replace(read, card_to_photo=placed.card_to_photo, bent=placed.bent),
            )


def _with_ids(source: SourceRecord, photo: Photo, readings: list[Reading]) -> list[Spot]:
    spots: dict[str, Reading] = {}
    for reading in readings:
        cell = (reading.corners.mean(axis=0) / photo.frame.size * _GRID).astype(int).tolist()
        place = [*reading.card_ids[:1]] or cell
        while (sample_id := sample_id_of(source.identity, photo.frame.number, *place)) in spots:
            place = [*place, "again"]
        spots[sample_id] = reading
    return list(spots.items())


def _findings(
    catalogue: Catalogue,
    source: SourceRecord,
    photo: Photo,
    spots: list[Spot],
    corrections: list[Decision],
    output: OutputSettings,
) -> Iterator[Finding]:
    finding_of = partial(card_finding, catalogue, photo, simulated=source.origin == "simulated")
    attached = attach(corrections, [(photo.frame.number, rounded(r.corners)) for _, r in spots])
    for at, (sample_id, reading) in enumerate(spots):
        decision = attached.get(at)
        curation = decision.after if decision else Curation()
        if curation.corners:  # what was unreadable may be readable now
            reading = _read_again(catalogue, photo, reading, curation)
        own_id = decision.sample_id if decision else sample_id
        yield finding_of(reading, own_id, curation, output)
    for decision in corrections:  # cards that only a person has seen
        if decision not in attached.values() and (corners := decision.after.corners):
            for layout in list(catalogue.reader.layouts.values())[:1]:
                reading = _read_again(catalogue, photo, reading_at(layout, corners), decision.after)
                found = finding_of(reading, decision.sample_id, decision.after, output)
                yield found.model_copy(update={"outline": decision.outline})


def _read_again(catalogue: Catalogue, photo: Photo, first: Reading, curation: Curation) -> Reading:
    assert curation.corners
    again = catalogue.reader.read(photo.warper, reading_at(first.layout, curation.corners))
    # Corners that a person has put elsewhere than the artwork suggests are taken as they are.
    bent = again.bent if overlap(again.corners, curation.corners) > _SAME_OUTLINE else None
    qr_id, code = again.qr_id or first.qr_id, again.code or first.code
    return replace(first, qr_id=qr_id, code=code, bent=bent)
