"""The findings of a photo, a scan or a clip's frames. `analyse_capture` is the whole way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from pcdata.biometrics.landmarks import landmarks_near, portrait_landmarks
from pcdata.card.reading.digital_copy import card_traces, lies_square, may_be_copy
from pcdata.card.reading.photo import Photo, Reading, reading_at, rounded
from pcdata.card.reading.portrait_check import in_view, measure, pose_measures, small_portrait
from pcdata.card.reading.reader import MIN_SUPPORT
from pcdata.card.reading.tracking import is_in_view
from pcdata.imaging.decode import read_frames
from pcdata.imaging.encode import crop_png_bytes, jpeg_bytes
from pcdata.imaging.geometry import area, grey, overlap, pixels_to_mm, project
from pcdata.lab.issuing.card_files import read_artwork
from pcdata.lab.pipeline.catalogue import Catalogue, may_be_another
from pcdata.lab.pipeline.job import Job, attach, failed
from pcdata.lab.pipeline.portraits import face_fields, save_crop
from pcdata.lab.pipeline.rows import status_of
from pcdata.model.arrays import Image, Points
from pcdata.model.errors import UnreadableFile
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import sample_id_of
from pcdata.model.recipe import OutputSettings, Thresholds
from pcdata.model.records import SourceRecord
from pcdata.model.sample import ClipView, Finding, Measures, Stray
from pcdata.model.terms import Corners

_GRID = 12  # an unnamed card is known by the cell of the photo that it lies in
_MOST_OUT_OF_VIEW = 0.02  # of the face
_LEAST_IN_VIEW = 0.75  # of a portrait in which the face's place is not known
_NOT_OURS = ("withdrawn", "foreign-card")  # somebody whom this dataset must not hold
_SAME_OUTLINE = 0.99

Cards = dict[str, Reading]  # of one frame, by sample id


class Chosen(NamedTuple):
    """The views to read in some frames of a clip."""

    frames: dict[int, list[ClipView]]
    only_usable: bool


def analyse_capture(
    catalogue: Catalogue, source: SourceRecord, job: Job, chosen: Chosen | None = None
) -> list[Finding]:
    """Turn a photo, a scan or the chosen frames of a clip into findings."""
    path = catalogue.store.source_path(source)
    findings: list[Finding] = []
    strays: list[Stray] = []
    try:
        # 1. Decode each page or frame.
        for photo in map(Photo, read_frames(path, chosen.frames if chosen else None)):
            number = photo.frame.number
            # 2. Find the cards, read their codes, and align each to its own artwork.
            if chosen:
                cards = _with_ids(source, photo, _chosen_cards(catalogue, photo, job, chosen))
            elif source.first_sha256:  # a blanked copy, whose record says where the rest lie
                cards = _kept_cards(catalogue, source, photo)
            else:
                cards = _with_ids(source, photo, catalogue.read_cards(photo))
            # 3. Apply what people corrected: a card's name, or its corners.
            corrections = [decision for decision in job.corrections if decision.frame == number]
            corrected = _corrected(catalogue, photo, cards, corrections)
            # 4. Name each card, and compare its portrait with what was printed.
            measured = [_measured(catalogue, photo, *card) for card in corrected]
            if chosen and chosen.only_usable:
                measured = [(f, r) for f, r in measured if not _fault(f, Thresholds(), True)]
            # 5. Save its crops, and describe its face.
            output = job.settings.output
            found = [_cropped(catalogue, source, photo, output, *card) for card in measured]
            # One digital copy shows what its frame is, also for cards too cut off to tell by.
            if any(finding.problem == "digital-copy" for finding in found):
                copy = {"problem": "digital-copy"}
                found = [f.model_copy(update=copy) if f.face else f for f in found]
            # 6. Note the printed faces that no code names, for erasure. A clip's survey has.
            if not chosen:
                strays += catalogue.strays_in(photo, list(cards.values()), found, slanted=True)
                found = found or [no_card(source, number, photo.frame.size)]
            elif any(map(may_be_another, found)):  # it went by the codes alone
                seen = catalogue.strays_in(photo, list(cards.values()), found)
                strays += [stray for stray in seen if stray.sample_id]
            findings += found
    except UnreadableFile as error:
        findings.append(failed(source, error.reason, str(error)))
    if not chosen and len(findings) == 1 == findings[0].frame and not findings[0].corners:
        findings = [no_card(source, None, findings[0].source_size)]  # one page is as one photo
    return with_strays(findings, strays)


def judge(
    catalogue: Catalogue,
    photo: Photo,
    rough: Reading,
    thresholds: Thresholds,
    *,
    recapture: bool = False,
) -> tuple[str | None, Measures]:
    """Say why `build` would hold back a tracked card in this frame, if it would. Saves nothing."""
    place = Reading(rough.layout, rough.card_to_photo)
    reading = catalogue.reader.read(photo.warper, place, with_code=not rough.qr_id)
    finding, _ = _measured(catalogue, photo, "", reading, None, Curation())
    return _fault(finding, thresholds, recapture), finding.measures


def _fault(finding: Finding, thresholds: Thresholds, recapture: bool) -> str | None:
    return status_of(finding, None, Curation(), thresholds, recapture=recapture)[1]


def _chosen_cards(catalogue: Catalogue, photo: Photo, job: Job, chosen: Chosen) -> list[Reading]:
    """Each is read afresh, so that its label comes from this frame's own print."""
    reader, number = catalogue.reader, photo.frame.number or 0
    cards, in_grey = [], Photo(replace(photo.frame, pixels=grey(photo.frame.pixels))).warper
    for view in chosen.frames[number]:
        rough = Reading(reader.layouts[view.layout_id], np.array(view.card_to_photo))
        # Repairing a cut Graphic Code costs more than all the rest, and the QR code names the card.
        code = rough.layout.code
        is_cut = view.shows_enough and code and not is_in_view(photo, rough, code.rect_mm)
        cards.append(reader.read(in_grey, rough, with_code=not is_cut))

    def attached(decisions: list[Decision], cards: list[Reading]) -> dict[int, Decision]:
        return attach(decisions, [(number, rounded(card.corners)) for card in cards])

    # A view that a person decided on stays, though another plan or version would not choose it.
    decisions = [decision for decision in job.decisions if decision.frame == number]
    if lost := [d for d in decisions if d not in attached(decisions, cards).values()]:
        others = catalogue.read_cards(photo)
        cards += [others[at] for at in attached(lost, others)]
    return cards


def with_strays(findings: list[Finding], strays: list[Stray]) -> list[Finding]:
    """Give all of a source's strays to its first finding."""
    return [f.model_copy(update={"strays": tuple(strays)}) for f in findings[:1]] + findings[1:]


def no_card(source: SourceRecord, frame: int | None, size: tuple[int, int] | None) -> Finding:
    """Make the finding of a file or page that shows no card."""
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


def _measured(
    catalogue: Catalogue,
    photo: Photo,
    sample_id: str,
    reading: Reading,
    outline: Corners | None,
    curation: Curation,
) -> tuple[Finding, Reading]:
    """A card's finding but for its crops, and its reading placed just as the finding says."""
    corners, bend = curation.corners or rounded(reading.corners), reading.stored_bend
    card_id, problem = _name(catalogue, reading, curation)
    reference = catalogue.reference(card_id) if card_id else None
    layout = catalogue.reader.layouts[reference.layout_id] if reference else reading.layout
    placed = replace(reading_at(layout, corners, bend), qr_id=reading.qr_id, code=reading.code)
    shown = in_view(placed, photo.frame.size)
    candidates: tuple[str, ...] = ()
    if reference:
        measures = measure(photo.warper, photo.frame.size, placed, reference.portrait)
        if (~shown)[reference.portrait.face].mean() > _MOST_OUT_OF_VIEW:
            problem = "portrait-cut-off"
        elif reading.support < MIN_SUPPORT and not curation.corners:
            problem = "poor-alignment"
        elif catalogue.is_lookalike(photo, placed, measures.likeness):
            problem = "portrait-differs"
    else:
        measures = pose_measures(placed)
    if not reference and problem not in _NOT_OURS:
        said = [said for said in reading.card_ids if catalogue.reference(said)]
        looks = catalogue.likeliest(small_portrait(photo.warper, placed))
        candidates = tuple(dict.fromkeys([*said, *looks]))
        if shown.mean() < _LEAST_IN_VIEW:  # nobody could use it, whosever it is
            problem = "portrait-cut-off"
    return Finding(
        sample_id=sample_id,
        frame=photo.frame.number,
        source_size=photo.frame.size,
        card_id=card_id,
        problem=problem,
        candidates=candidates,
        layout_id=layout.layout_id,
        outline=outline,
        corners=corners,
        bend=bend,
        card_to_photo=[[float(f"{v:.9g}") for v in row] for row in placed.card_to_photo],
        mirrored=area(corners) < 0,
        qr_read=reading.qr_id is not None,
        graphic_code_read=bool(reading.code and reading.code.signed_by(catalogue.public_key)),
        measures=measures,
        bilevel=photo.frame.is_bilevel,
    ), placed


def _cropped(
    catalogue: Catalogue,
    source: SourceRecord,
    photo: Photo,
    output: OutputSettings,
    finding: Finding,
    placed: Reading,
) -> Finding:
    if finding.problem in _NOT_OURS:
        return finding
    layout, simulated = placed.layout, source.origin == "simulated"
    card = photo.rectified(placed, layout.rect_mm, output.card_dpi, cubic=False)
    face = photo.rectified(placed, layout.portrait_mm, output.face_dpi, cubic=True)
    if finding.card_id and (reference := catalogue.reference(finding.card_id)):
        to_face = np.linalg.inv(pixels_to_mm(layout.portrait_mm, face.shape[1::-1]))
        landmarks: Points | None = landmarks_near(face, project(to_face, reference.landmarks_mm))
    else:
        landmarks = portrait_landmarks(face)
    # What the print says counts too, so that a wrong relabel hides no copy.
    shown = {finding.card_id, *placed.card_ids, *finding.candidates[:2]}
    is_copy = not simulated and any(_is_copy(catalogue, photo, placed, face, key) for key in shown)
    colours = cv2.resize(card[::8, ::8], (3, 2), interpolation=cv2.INTER_AREA)
    save, name = partial(save_crop, catalogue.store), finding.sample_id
    added = {
        "problem": "digital-copy" if is_copy else finding.problem,
        "colours": colours.ravel().tolist(),
        "card": save("cards", f"{name}.jpg", jpeg_bytes(card, simulated=simulated)),
        "face": save("faces", f"{name}.png", crop_png_bytes(face, simulated=simulated)),
    }
    return Finding(**dict(finding) | added | face_fields(face, landmarks))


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
    """The artwork is decoded only for the few captures that keep its grey or lie square."""
    if not card_id or not (reference := catalogue.reference(card_id)):
        return False
    printed = reference.portrait.pixels
    has_kept_grey = may_be_copy(cv2.resize(grey(face), printed.shape[::-1]), printed)
    if not (has_kept_grey or lies_square(reading)):
        return False
    return card_traces(photo, reading, read_artwork(catalogue.store, card_id)).are_absent()
