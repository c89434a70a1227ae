"""From a source to its findings: what a worker does. `analyse_capture` is a photo's whole way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from pcdata.biometrics.landmarks import landmarks_near, portrait_landmarks
from pcdata.card.reading.digital_copy import card_traces, may_be_copy
from pcdata.card.reading.photo import Photo, Reading, reading_at, rounded
from pcdata.card.reading.portrait_check import in_view, measure, pose_measures, small_portrait
from pcdata.card.reading.reader import MIN_SUPPORT
from pcdata.imaging.decode import is_video, read_frame, read_frames, read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.geometry import area, grey, overlap, pixels_to_mm, project, rectangle
from pcdata.lab.pipeline.catalogue import Catalogue, catalogue_for, catalogue_of
from pcdata.lab.pipeline.job import Job, attach, failed
from pcdata.lab.pipeline.portraits import analyse_portrait, analyse_selfie, face_fields, save_crop
from pcdata.lab.pipeline.video_frames import choose_frames
from pcdata.model.arrays import Image, Points
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import sample_id_of
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import CardBend, SourceRecord
from pcdata.model.sample import Analysis, Finding, Sample, Stray
from pcdata.model.terms import Corners
from pcdata.store.files import sha256_of
from pcdata.store.store import Store

_GRID = 12  # an unnamed card is known by the cell of the photo that it lies in
_MOST_OUT_OF_VIEW = 0.02  # of the face
_SAME_OUTLINE = 0.99
_SURE_SUPPORT = 0.5

Cards = dict[str, Reading]  # of one frame, by sample id


def analyse(job: Job) -> Analysis:
    """Read one source. A fault of the machine or the store says nothing about it, and is raised."""
    catalogue = catalogue_of(job.settings.root, job.settings.cards_key)
    store, source = catalogue.store, catalogue.store.sources[job.source]
    path, sample_id = store.source_path(source), sample_id_of(source.identity)
    fix = f"Restore it from a backup, or ingest {source.name} again"
    damaged = PcdataError(f"{path} is damaged or missing. {fix}.")
    if not path.exists():
        raise damaged
    try:
        if source.role == "capture":
            findings = analyse_capture(catalogue, source, job)
        elif source.role == "selfie":
            findings = [analyse_selfie(store, source, sample_id)]
        else:
            curation = job.corrections[-1].after if job.corrections else Curation()
            originals_key = job.settings.originals_key
            findings = [analyse_portrait(store, source, sample_id, curation, originals_key)]
    except UnreadableFile as error:
        findings = [failed(source, error.reason, str(error))]
    except (PcdataError, OSError):
        raise
    except Exception as error:
        findings = [failed(source, "crashed", f"{type(error).__name__}: {error}")]
    if not findings[-1].source_size and sha256_of(path) != source.sha256:
        raise damaged
    return Analysis(source=source, findings=tuple(findings))


def analyse_capture(catalogue: Catalogue, source: SourceRecord, job: Job) -> list[Finding]:
    """Turn a photo, a scan or a clip into findings: at least one for each page, or for a clip."""
    path = catalogue.store.source_path(source)
    findings: list[Finding] = []
    strays: list[Stray] = []
    chosen = size = None
    try:
        # 1. Decode a still's pages. Of a clip, decode only the frames that show a card well.
        frames = read_frames(path)
        if is_video(path):
            chosen, strays = choose_frames(catalogue, path, job.settings.frames_per_card)
            wanted = {*chosen, *(d.frame for d in job.corrections if d.frame is not None)}
            frames = read_frames(path, wanted) if wanted else iter([read_frame(path)])
        for photo in map(Photo, frames):
            number, size = photo.frame.number, photo.frame.size
            # 2. Find the cards, read their codes, and align each to its own artwork.
            if chosen is not None:
                read = [catalogue.reader.with_code(photo.warper, r) for r in chosen[number or 0]]
                cards = _with_ids(source, photo, read)
            elif source.first_sha256:  # a blanked copy, whose record says where the rest lie
                cards = _kept_cards(catalogue, source, photo)
            else:
                cards = _with_ids(source, photo, catalogue.read_cards(photo))
            # 3. Apply what people corrected: a card's name, or its corners.
            corrections = [decision for decision in job.corrections if decision.frame == number]
            corrected = _corrected(catalogue, photo, cards, corrections)
            # 4. Name each card, compare its portrait with the print, and save its crops.
            found = [
                _finding(catalogue, source, photo, job.settings.output, *card) for card in corrected
            ]
            # 5. One digital copy shows what its frame is, also for cards too cut off to tell by.
            if any(finding.problem == "digital-copy" for finding in found):
                copy = {"problem": "digital-copy"}
                found = [f.model_copy(update=copy) if f.face else f for f in found]
            # 6. Note the printed faces that no code names, for erasure.
            if chosen is None:
                strays += catalogue.strays_in(photo, list(cards.values()), found, slanted=True)
                found = found or [_no_card(source, number, size)]
            findings += found
        # A clip, or a scan of one page, is a single file with no card, as a photo is.
        if not findings or (len(findings) == 1 == findings[0].frame and not findings[0].corners):
            findings = [_no_card(source, None, size)]
    except UnreadableFile as error:
        findings.append(failed(source, error.reason, str(error)))
    return [findings[0].model_copy(update={"strays": tuple(strays)}), *findings[1:]]


def _no_card(source: SourceRecord, frame: int | None, size: tuple[int, int] | None) -> Finding:
    sample_id = sample_id_of(source.identity, *([] if frame is None else [frame]))
    return Finding(sample_id=sample_id, frame=frame, source_size=size, problem="no-card")


def _with_ids(source: SourceRecord, photo: Photo, readings: list[Reading]) -> Cards:
    cards: Cards = {}
    for reading in readings:
        cell = (reading.corners.mean(axis=0) / photo.frame.size * _GRID).astype(int).tolist()
        place = [*reading.card_ids[:1]] or cell
        while (sample_id := sample_id_of(source.identity, photo.frame.number, *place)) in cards:
            place = [*place, "again"]
        cards[sample_id] = reading
    return cards


def _kept_cards(catalogue: Catalogue, source: SourceRecord, photo: Photo) -> Cards:
    cards = {}
    for kept in source.kept:
        if kept.frame == photo.frame.number:
            at = reading_at(catalogue.reader.layouts[kept.layout_id], kept.outline, kept.bend)
            read = catalogue.reader.read(photo.warper, at)
            cards[kept.sample_id] = replace(read, card_to_photo=at.card_to_photo, bent=at.bent)
    return cards


def _corrected(
    catalogue: Catalogue, photo: Photo, cards: Cards, corrections: Sequence[Decision]
) -> Iterator[tuple[str, Reading, Corners | None, Curation]]:
    """Each card's sample id, reading and first outline, and what a person said of it."""
    outlines = [rounded(reading.corners) for reading in cards.values()]
    attached = attach(corrections, [(photo.frame.number, outline) for outline in outlines])
    read_again = partial(_read_again, catalogue, photo)
    for at, (sample_id, reading) in enumerate(cards.items()):
        if fix := attached.get(at):
            yield fix.sample_id, read_again(reading, fix.after.corners), outlines[at], fix.after
        else:
            yield sample_id, reading, outlines[at], Curation()
    for fix in corrections:  # cards that only a person has seen
        if fix not in attached.values() and (corners := fix.after.corners):
            for layout in list(catalogue.reader.layouts.values())[:1]:
                reading = read_again(reading_at(layout, corners), corners)
                yield fix.sample_id, reading, fix.outline, fix.after


def _read_again(
    catalogue: Catalogue, photo: Photo, first: Reading, corners: Corners | None
) -> Reading:
    """What was unreadable may be readable within the corners that a person gave."""
    if not corners:
        return first
    again = catalogue.reader.read(photo.warper, reading_at(first.layout, corners))
    # Corners that a person has put elsewhere than the artwork suggests are taken as they are.
    bent = again.bent if overlap(again.corners, corners) > _SAME_OUTLINE else None
    qr_id, code = again.qr_id or first.qr_id, again.code or first.code
    return replace(first, qr_id=qr_id, code=code, bent=bent)


def _finding(
    catalogue: Catalogue,
    source: SourceRecord,
    photo: Photo,
    output: OutputSettings,
    sample_id: str,
    reading: Reading,
    outline: Corners | None,
    curation: Curation,
) -> Finding:
    corners = curation.corners or rounded(reading.corners)
    card_id, problem = _name(catalogue, reading, curation)
    reference = catalogue.reference(card_id) if card_id else None
    layout = catalogue.reader.layouts[reference.layout_id] if reference else reading.layout
    bend = None
    if reading.bent:
        portrait = project(
            reading.part_to_photo(layout.portrait_mm), rectangle(*layout.portrait_mm)
        )
        bend = CardBend(mm=reading.bend_mm, portrait_corners=rounded(portrait))
    placed = reading_at(layout, corners, bend)
    fields: dict[str, Any] = {
        "sample_id": sample_id,
        "frame": photo.frame.number,
        "source_size": photo.frame.size,
        "card_id": card_id,
        "problem": problem,
        "layout_id": layout.layout_id,
        "outline": outline,
        "corners": corners,
        "bend": bend,
        "card_to_photo": [[float(f"{v:.9g}") for v in row] for row in placed.card_to_photo],
        "mirrored": area(corners) < 0,
        "qr_read": reading.qr_id is not None,
        "graphic_code_read": bool(reading.code and reading.code.signed_by(catalogue.public_key)),
        "measures": pose_measures(placed),
    }
    if problem in ("withdrawn", "foreign-card"):  # somebody whom this dataset must not hold
        return Finding(**fields)
    card = photo.rectified(placed, layout.rect_mm, output.card_dpi, cubic=False)
    face = photo.rectified(placed, layout.portrait_mm, output.face_dpi, cubic=True)
    if reference:
        fields["measures"] = measure(photo.warper, photo.frame.size, placed, reference.portrait)
        if (~in_view(placed, photo.frame.size))[reference.portrait.face].mean() > _MOST_OUT_OF_VIEW:
            fields["problem"] = "portrait-cut-off"
        elif reading.support < MIN_SUPPORT and not curation.corners:
            fields["problem"] = "poor-alignment"
        to_face = np.linalg.inv(pixels_to_mm(layout.portrait_mm, face.shape[1::-1]))
        landmarks: Points | None = landmarks_near(face, project(to_face, reference.landmarks_mm))
    else:
        said = [said for said in reading.card_ids if catalogue.reference(said)]
        looks = catalogue.likeliest(small_portrait(photo.warper, placed))
        fields["candidates"] = tuple(dict.fromkeys([*said, *looks]))
        landmarks = portrait_landmarks(face)
    # What the print says counts too, so that a wrong relabel hides no copy.
    shown = {card_id, *reading.card_ids, *fields.get("candidates", ())[:2]}
    simulated = source.origin == "simulated"
    if not simulated and any(_is_copy(catalogue, photo, placed, face, key) for key in shown):
        fields["problem"] = "digital-copy"
    save = partial(save_crop, catalogue.store)
    return Finding(
        **fields,
        **face_fields(face, landmarks),
        colours=cv2.resize(card[::8, ::8], (3, 2), interpolation=cv2.INTER_AREA).ravel().tolist(),
        card=save("cards", f"{sample_id}.jpg", jpeg_bytes(card, simulated=simulated)),
        face=save("faces", f"{sample_id}.png", png_bytes(face, simulated=simulated)),
    )


def _name(
    catalogue: Catalogue, reading: Reading, curation: Curation
) -> tuple[str | None, str | None]:
    """The card's id, or why it has none."""
    said = reading.card_ids
    if catalogue.withdrawn.intersection([*said, curation.card_id]):
        return None, "withdrawn"
    if curation.card_id and catalogue.reference(curation.card_id):
        return curation.card_id, None
    if len(said) != 1:
        return None, "codes-disagree" if said else "codes-unreadable"
    return (said[0], None) if catalogue.reference(said[0]) else (None, "foreign-card")


def _is_copy(
    catalogue: Catalogue, photo: Photo, reading: Reading, face: Image, card_id: str | None
) -> bool:
    """The artwork is decoded only for the few captures whose portrait has kept its grey."""
    if not card_id or not (reference := catalogue.reference(card_id)):
        return False
    printed = reference.portrait.pixels
    if not may_be_copy(cv2.resize(grey(face), printed.shape[::-1]), printed):
        return False
    artwork = read_image(catalogue.store.artwork_path(card_id))
    return card_traces(photo, reading, artwork).are_absent()


def likeliest_cards(store: Store, sample: Sample) -> tuple[str, ...]:
    """Suggest card ids for a sample, best first, by its codes and by how its portrait looks."""
    if sample.candidates or not sample.face:
        return sample.candidates
    return catalogue_for(store).likeliest(grey(read_image(store.root / sample.face)))


def snap_corners(store: Store, sample: Sample, rough: Corners) -> Corners:
    """Refine corners that were placed by hand, where the artwork can be made out."""
    reader, path = (
        catalogue_for(store).reader,
        store.source_path(store.sources[sample.source_sha256]),
    )
    photo = Photo(read_frame(path, sample.frame))
    layouts = [reader.layouts[sample.layout_id]] if sample.layout_id else reader.layouts.values()
    for layout in layouts:
        reading = reader.read(photo.warper, reading_at(layout, rough), with_code=False)
        if reading.support >= _SURE_SUPPORT:
            return rounded(reading.corners)
    return rough
