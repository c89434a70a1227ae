"""What a curator asks of the pipeline about one sample."""

from pcdata.card.reading.photo import Photo
from pcdata.imaging.decode import read_image
from pcdata.imaging.frames import read_frame
from pcdata.imaging.geometry import grey
from pcdata.lab.pipeline.card_finding import reading_at, rounded
from pcdata.lab.pipeline.catalogue import Catalogue, catalogue_of
from pcdata.lab.pipeline.job import Stage
from pcdata.model.sample import Sample
from pcdata.model.terms import Corners
from pcdata.store.store import Store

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
    return catalogue_of(str(store.root), Stage.of(store).cards_key)
