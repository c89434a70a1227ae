"""The finding of a live photo of a subject."""

from pcdata.biometrics.landmarks import find_faces
from pcdata.card.design.portrait import passport_crop
from pcdata.imaging.decode import read_image
from pcdata.lab.pipeline.crops import face_fields, save_face
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Finding
from pcdata.store.store import Store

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
