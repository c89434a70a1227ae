"""The findings of a photo, scan or clip of cards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pcdata.imaging.frames import is_video, read_frame, read_frames
from pcdata.imaging.geometry import overlap
from pcdata.labelling.photo import Photo
from pcdata.labelling.reader import Reading
from pcdata.model.errors import UnreadableFile
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import sample_id_of
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Finding
from pcdata.pipeline.card_finding import card_finding, reading_at, rounded
from pcdata.pipeline.catalogue import Catalogue
from pcdata.pipeline.places import attach
from pcdata.pipeline.video_frames import choose_frames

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
    findings: list[Finding] = []
    size = None
    try:
        for photo, spots in _spots(catalogue, source, corrections, frames_per_card):
            size = size or photo.frame.size
            here = [decision for decision in corrections if decision.frame == photo.frame.number]
            findings += _findings(catalogue, photo, spots, here, output)
    except UnreadableFile as error:
        whole_file = sample_id_of(source.identity)
        return [*findings, Finding(sample_id=whole_file, problem=error.reason, detail=str(error))]
    nothing = Finding(sample_id=sample_id_of(source.identity), source_size=size, problem="no-card")
    return findings or [nothing]


def _spots(
    catalogue: Catalogue, source: SourceRecord, corrections: Sequence[Decision], per_card: int
) -> Iterator[tuple[Photo, list[Spot]]]:
    path, reader = catalogue.store.source_path(source), catalogue.reader
    if source.kept:
        for photo in map(Photo, read_frames(path)):
            yield photo, list(_kept_spots(catalogue, source, photo))
    elif is_video(path):
        chosen = choose_frames(catalogue, path, per_card)
        wanted = {*chosen, *(d.frame for d in corrections if d.frame is not None)}
        for photo in map(Photo, read_frames(path, wanted) if wanted else [read_frame(path)]):
            readings = [reader.with_code(photo.warper, r) for r in chosen[photo.frame.number or 0]]
            yield photo, _with_ids(source, photo, readings)
    else:
        for photo in map(Photo, read_frames(path)):
            yield photo, _with_ids(source, photo, reader.read_all(photo.warper))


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
    photo: Photo,
    spots: list[Spot],
    corrections: list[Decision],
    output: OutputSettings,
) -> Iterator[Finding]:
    attached = attach(corrections, [(photo.frame.number, rounded(r.corners)) for _, r in spots])
    for at, (sample_id, reading) in enumerate(spots):
        decision = attached.get(at)
        curation = decision.after if decision else Curation()
        if curation.corners:  # what was unreadable may be readable now
            reading = _read_again(catalogue, photo, reading, curation)
        own_id = decision.sample_id if decision else sample_id
        yield card_finding(catalogue, photo, reading, own_id, curation, output)
    for decision in corrections:  # cards that only a person has seen
        if decision not in attached.values() and (corners := decision.after.corners):
            for layout in list(catalogue.reader.layouts.values())[:1]:
                reading = _read_again(catalogue, photo, reading_at(layout, corners), decision.after)
                found = card_finding(
                    catalogue, photo, reading, decision.sample_id, decision.after, output
                )
                yield found.model_copy(update={"outline": decision.outline})


def _read_again(catalogue: Catalogue, photo: Photo, first: Reading, curation: Curation) -> Reading:
    assert curation.corners
    again = catalogue.reader.read(photo.warper, reading_at(first.layout, curation.corners))
    # Corners that a person has put elsewhere than the artwork suggests are taken as they are.
    bent = again.bent if overlap(again.corners, curation.corners) > _SAME_OUTLINE else None
    qr_id, code = again.qr_id or first.qr_id, again.code or first.code
    return replace(first, qr_id=qr_id, code=code, bent=bent)
