"""Saving a sample's pictures, and describing its face."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np

from pcdata.biometrics.landmarks import find_faces, landmarks_near, portrait_landmarks
from pcdata.biometrics.same_picture import Filing, check_filing, face_detail, landmarks_by_likeness
from pcdata.biometrics.template import extract_template
from pcdata.card.design.portrait import passport_crop
from pcdata.card.reading.digital_copy import SmallOriginal, card_traces, may_be_copy
from pcdata.card.reading.photo import Photo, Reading, reading_at, rounded
from pcdata.card.reading.portrait_check import in_view, measure, pose_measures, small_portrait
from pcdata.card.reading.reader import MIN_SUPPORT, CardReference
from pcdata.imaging.decode import is_video, read_frame, read_frames, read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.geometry import (
    area,
    grey,
    overlap,
    pixels_to_mm,
    project,
    rectangle,
)
from pcdata.lab.pipeline.catalogue import Catalogue, catalogue_of
from pcdata.lab.pipeline.job import AnalysisSettings, Job, attach, failed
from pcdata.lab.pipeline.strays import read_cards, strays_in
from pcdata.lab.pipeline.video_frames import choose_frames
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import sample_id_of
from pcdata.model.layout import Layout
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import CardBend, SourceRecord
from pcdata.model.sample import Analysis, Finding, Measures, Sample, Stray
from pcdata.model.terms import Corners, Rect
from pcdata.store.files import sha256_of, write_atomic
from pcdata.store.store import Store


def save_face(store: Store, sample_id: str, face: Image, *, simulated: bool = False) -> str:
    """Lossless. Returns the path within the dataset."""
    content = png_bytes(face, simulated=simulated)
    return _save(store, f"faces/{sample_id[:2]}/{sample_id}.png", content)


def save_card(store: Store, sample_id: str, card: Image, *, simulated: bool = False) -> str:
    content = jpeg_bytes(card, simulated=simulated)
    return _save(store, f"cards/{sample_id[:2]}/{sample_id}.jpg", content)


def face_fields(face: Image, landmarks: Points | None) -> dict[str, Any]:
    """A finding's `landmarks` and `template`."""
    if landmarks is None:
        return {}
    template = extract_template(face, landmarks)
    packed = None if template is None else template.astype("<f4").tobytes()
    return {"landmarks": landmarks.round(1).tolist(), "template": packed}


def _save(store: Store, name: str, content: bytes) -> str:
    write_atomic(store.crops / name, content, durable=False)
    return f"{store.crops.name}/{name}"


_MOST_OUT_OF_VIEW = 0.02


def card_finding(
    catalogue: Catalogue,
    photo: Photo,
    reading: Reading,
    sample_id: str,
    curation: Curation,
    output: OutputSettings,
    *,
    simulated: bool = False,
) -> Finding:
    outline = rounded(reading.corners)
    corners = curation.corners or outline
    card_id, problem = _name(catalogue, reading, curation)
    reference = catalogue.reference(card_id) if card_id else None
    layout = catalogue.reader.layouts[reference.layout_id] if reference else reading.layout
    bend = _bend(reading, layout.portrait_mm)
    placed = replace(reading_at(layout, corners, bend), support=reading.support)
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
    if reference:
        fields["measures"] = measure(photo.warper, photo.frame.size, placed, reference.portrait)
        fields["problem"] = _doubt(photo, placed, reference, curation)
    else:
        said = [said for said in reading.card_ids if catalogue.reference(said)]
        looks = catalogue.likeliest(small_portrait(photo.warper, placed))
        fields["candidates"] = tuple(dict.fromkeys([*said, *looks]))
    card = photo.rectified(placed, layout.rect_mm, output.card_dpi, cubic=False)
    face = photo.rectified(placed, layout.portrait_mm, output.face_dpi, cubic=True)
    # What the print says counts too, so that a wrong relabel hides no copy.
    shown = {card_id, *reading.card_ids, *fields.get("candidates", ())[:2]}
    if not simulated and any(_is_copy(catalogue, photo, placed, face, key) for key in shown):
        fields["problem"] = "digital-copy"
    return Finding(
        **fields,
        card=save_card(catalogue.store, sample_id, card, simulated=simulated),
        face=save_face(catalogue.store, sample_id, face, simulated=simulated),
        **_described(card, face, layout, reference),
    )


def all_copies_if_one(of_frame: Iterable[Finding]) -> list[Finding]:
    """One digital copy shows what its frame is, also for cards too cut off to tell by."""
    findings = list(of_frame)
    if all(finding.problem != "digital-copy" for finding in findings):
        return findings
    return [f.model_copy(update={"problem": "digital-copy"}) if f.face else f for f in findings]


def _bend(reading: Reading, portrait_mm: Rect) -> CardBend | None:
    corners = rounded(project(reading.part_to_photo(portrait_mm), rectangle(*portrait_mm)))
    return CardBend(mm=reading.bend_mm, portrait_corners=corners) if reading.bent else None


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


def _doubt(
    photo: Photo, reading: Reading, reference: CardReference, curation: Curation
) -> str | None:
    if (~in_view(reading, photo.frame.size))[reference.portrait.face].mean() > _MOST_OUT_OF_VIEW:
        return "portrait-cut-off"
    return "poor-alignment" if reading.support < MIN_SUPPORT and not curation.corners else None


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


def _described(
    card: Image, face: Image, layout: Layout, reference: CardReference | None
) -> dict[str, Any]:
    if reference:
        to_face = np.linalg.inv(pixels_to_mm(layout.portrait_mm, face.shape[1::-1]))
        landmarks: Points | None = landmarks_near(face, project(to_face, reference.landmarks_mm))
    else:
        landmarks = portrait_landmarks(face)
    return {
        "colours": cv2.resize(card[::8, ::8], (3, 2), interpolation=cv2.INTER_AREA)
        .ravel()
        .tolist(),
        **face_fields(face, landmarks),
    }


_FACE_SIZE = (448, 576)


def selfie_finding(store: Store, source: SourceRecord, sample_id: str) -> Finding:
    picture = read_image(store.source_path(source))
    faces = find_faces(picture)
    known = {"sample_id": sample_id, "subject_id": source.subject_id}
    size = picture.shape[1::-1]
    if len(faces) != 1:
        return Finding(**known, source_size=size, problem="several-faces" if faces else "no-face")
    portrait = passport_crop(picture, faces[0], _FACE_SIZE)
    return Finding(
        **known,
        source_size=size,
        face=save_face(store, sample_id, portrait.pixels),
        **face_fields(portrait.pixels, portrait.landmarks),
    )


class _Gallery:
    """What a worker keeps warm about the originals. Each is decoded when first needed."""

    def __init__(self, store: Store) -> None:
        self._store, self.originals = store, store.originals.all()
        self._details: dict[str, Array] = {}
        self._small: dict[str, SmallOriginal] = {}
        self.of_subject: dict[str | None, list[str]] = defaultdict(list)
        for original in self.originals.values():
            self.of_subject[original.subject_id].append(original.original_id)

    def details(self, original_ids: Iterable[str]) -> dict[str, Array]:
        return {original_id: self._detail(original_id) for original_id in original_ids}

    def is_copy(self, original_id: str, pixels: Image, landmarks: Points | None) -> bool:
        self._detail(original_id)
        return self._small[original_id].is_copied_by(pixels, landmarks)

    def subject_name(self, original_id: str) -> str:
        return self._store.subjects[self.originals[original_id].subject_id].name

    def _detail(self, original_id: str) -> Array:
        if original_id not in self._details:
            original = self.originals[original_id]
            picture = read_image(self._store.original_path(original))
            self._details[original_id] = face_detail(picture, np.array(original.landmarks))
            self._small[original_id] = SmallOriginal.of(picture, np.array(original.landmarks))
        return self._details[original_id]


def analyse_portrait(
    store: Store, source: SourceRecord, sample_id: str, curation: Curation, originals_key: str
) -> Finding:
    """Runs in a worker. `curation.original_id` is a person's relabel, which is not doubted."""
    gallery = _gallery(store, originals_key)
    relabel = curation.original_id if curation.original_id in gallery.originals else None
    own = [relabel] if relabel else gallery.of_subject[source.subject_id]
    if not own and source.subject_id in store.people().withdrawn:
        return Finding(sample_id=sample_id, problem="withdrawn")
    if not own:  # their originals were given to somebody else
        detail = "The subject whom it is filed under has no original."
        return Finding(
            sample_id=sample_id, subject_id=source.subject_id, problem="misfiled", detail=detail
        )
    portrait = read_image(store.source_path(source))
    pixels = grey(portrait)
    landmarks = portrait_landmarks(pixels)
    if landmarks is None:
        landmarks = landmarks_by_likeness(pixels, gallery.details(own).values())
    if landmarks is None:
        filing = Filing(own[0], 0, is_confirmed=False)
    else:
        everybody = partial(gallery.details, gallery.originals)
        filing = check_filing(pixels, landmarks, gallery.details(own), everybody)
    doubt = {} if relabel or filing.is_confirmed else _doubt_imported(gallery, filing, landmarks)
    simulated = source.origin == "simulated"
    # A relabel says whose it is, not that it was photographed.
    likely = {filing.original_id, *filing.candidates[:1], *gallery.of_subject[source.subject_id]}
    if not simulated and any(gallery.is_copy(key, pixels, landmarks) for key in likely):
        doubt = {"problem": "digital-copy"}
    return Finding(
        sample_id=sample_id,
        source_size=portrait.shape[1::-1],
        subject_id=gallery.originals[filing.original_id].subject_id,
        original_id=filing.original_id,
        measures=Measures(
            likeness=round(filing.likeness, 3), brightness=_brightness(pixels, landmarks)
        ),
        face=save_face(store, sample_id, portrait, simulated=simulated),
        **face_fields(pixels, landmarks),
        **doubt,
    )


@lru_cache(maxsize=1)
def _gallery(store: Store, originals_key: str) -> _Gallery:
    return _Gallery(store)


def _doubt_imported(gallery: _Gallery, filing: Filing, landmarks: Points | None) -> dict[str, Any]:
    if landmarks is None:
        return {"problem": "no-face"}
    likely = filing.candidates[0] if filing.candidates else None
    detail = f"The likely subject is {gallery.subject_name(likely)}." if likely else None
    return {
        "problem": "misfiled",
        "candidates": filing.candidates,
        "detail": detail or "It is like none of the originals.",
    }


def _brightness(pixels: Image, landmarks: Points | None) -> float | None:
    if landmarks is None:
        return None
    left, top = landmarks.min(axis=0).clip(0).astype(int)
    right, bottom = landmarks.max(axis=0).clip(0).astype(int)
    face = pixels[top:bottom, left:right]
    return round(float(face.mean()) / 255, 3) if face.size else None


_SAME_OUTLINE = 0.99
_GRID = 12  # an unnamed card is known by the cell of the photo that it lies in
Spot = tuple[str, Reading]  # a sample's id, and its card


def analyse(job: Job) -> Analysis:
    """Raises for a fault of the machine or the store, which says nothing about the photo."""
    from pcdata.lab.pipeline.catalogue import catalogue_of

    store = catalogue_of(job.stage.root, job.stage.cards_key).store
    source = store.sources[job.source]
    path = store.source_path(source)
    try:
        findings = _source_findings(job, source) if path.exists() else None
    except UnreadableFile as error:
        findings = [failed(source, error.reason, str(error))]
    except (PcdataError, OSError):
        raise
    except Exception as error:
        findings = [failed(source, "crashed", f"{type(error).__name__}: {error}")]
    if findings is None or (not findings[-1].source_size and sha256_of(path) != source.sha256):
        fix = f"Restore it from a backup, or ingest {source.name} again"
        raise PcdataError(f"{path} is damaged or missing. {fix}.")
    return Analysis(source=source, findings=tuple(findings))


def _source_findings(job: Job, source: SourceRecord) -> list[Finding]:
    from pcdata.lab.pipeline.catalogue import catalogue_of

    stage, sample_id = job.stage, sample_id_of(source.identity)
    catalogue = catalogue_of(stage.root, stage.cards_key)
    if source.role == "selfie":
        return [selfie_finding(catalogue.store, source, sample_id)]
    if source.role == "portrait":
        curation = job.corrections[-1].after if job.corrections else Curation()
        return [analyse_portrait(catalogue.store, source, sample_id, curation, stage.originals_key)]
    return capture_findings(catalogue, source, job.corrections, stage.output, stage.frames_per_card)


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


_SURE_SUPPORT = 0.5


def likeliest_cards(store: Store, sample: Sample) -> tuple[str, ...]:
    """Card ids, best first, by what the codes say and how the portrait looks."""
    if sample.candidates or not sample.face:
        return sample.candidates
    return _catalogue(store).likeliest(grey(read_image(store.root / sample.face)))


def snap_corners(store: Store, sample: Sample, rough: Corners) -> Corners:
    """Corners that were placed by hand, refined against the artwork where it can be made out."""
    reader, path = _catalogue(store).reader, store.source_path(store.sources[sample.source_sha256])
    photo = Photo(read_frame(path, sample.frame))
    layouts = [reader.layouts[sample.layout_id]] if sample.layout_id else reader.layouts.values()
    for layout in layouts:
        reading = reader.read(photo.warper, reading_at(layout, rough), with_code=False)
        if reading.support >= _SURE_SUPPORT:
            return rounded(reading.corners)
    return rough


def _catalogue(store: Store) -> Catalogue:
    return catalogue_of(str(store.root), AnalysisSettings.of(store).cards_key)
