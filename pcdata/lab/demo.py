"""The demo: drawn faces, a few morphs, simulated photos, and the real pipeline."""

from collections.abc import Iterator
from pathlib import Path

from pcdata.lab.ingestion.sources import open_batch
from pcdata.lab.issuing.card_files import read_artwork
from pcdata.lab.issuing.new_dataset import recipe_text
from pcdata.model.events import BatchSettings
from pcdata.model.progress import Progress, silent, track
from pcdata.model.recipe import Provenance, Recipe, SimulatedShoot
from pcdata.model.records import CardRecord
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, check_vacant

DEMO = "demo"
_NAMES = [f"drawn-{number:02d}" for number in range(1, 16)]
_MORPHS = [(0, 1), (4, 5), (8, 9)]
_SOURCE = Provenance(name="Faces drawn by pcdata", licence="CC0-1.0", redistribution=True)
_RECIPE = Recipe(
    originals="faces",
    pictures="morphs/pictures.csv",
    source=_SOURCE,
    simulate=(SimulatedShoot(rig="office-laser", photos_per_card=3),),
)
# By rig: the number of a card to photograph, and what went wrong with it.
_FURTHER_PHOTOS: dict[str, list[tuple[int, str]]] = {
    "screen": [(1, ""), (5, ""), (9, ""), (13, "")],
    "photocopy": [(2, ""), (6, ""), (10, ""), (14, "")],
    "office-laser": [(3, "label"), (7, "label"), (11, "label"), (4, "face"), (12, "face")],
}


def make_demo(root: Path, progress: Progress) -> None:
    """Draw the faces and morphs, and make a dataset of them."""
    from pcdata.biometrics.landmarks import portrait_landmarks
    from pcdata.card.design.portrait import Portrait, morphed
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.simulation.portraits import draw_portrait

    check_vacant(root, but="faces")
    faces = [
        draw_portrait(seed)
        for seed in track(range(len(_NAMES)), "Drawing faces", len(_NAMES), progress)
    ]
    for name, face in zip(_NAMES, faces, strict=True):
        write_atomic(root / f"faces/{name}.jpg", jpeg_bytes(face))
    Store.create(root, recipe_text(_RECIPE), beside="faces")
    table = ["file,subject,kind,pictured,tool"]
    for number, (first, second) in enumerate(_MORPHS, 1):
        pair = [Portrait(faces[at], portrait_landmarks(faces[at])) for at in (first, second)]  # type: ignore[arg-type]
        write_atomic(root / f"morphs/morph-{number}.jpg", jpeg_bytes(morphed(*pair).pixels))
        people = f"{_NAMES[first]}+{_NAMES[second]}"
        table.append(f"morph-{number}.jpg,{_NAMES[first]},morph,{people},landmarks")
    write_atomic(root / "morphs/pictures.csv", "\n".join(table).encode())


def add_demo_photos(store: Store, progress: Progress = silent) -> int:
    """Give the demo, once, a few recaptures and some doubtful photos to curate. Count them."""
    if store.recipe.source != _SOURCE or store.recipe.pictures != _RECIPE.pictures:
        return 0
    done = {batch.request for batch in store.journal.ledger().batches.values() if batch.closed}
    added = 0
    for rig in (rig for rig in _FURTHER_PHOTOS if f"demo-{rig}" not in done):
        with open_batch(store, f"demo-{rig}", BatchSettings(rig=rig)) as batch:
            photos = track(
                _photos(store, rig), f"Simulating {rig}", len(_FURTHER_PHOTOS[rig]), progress
            )
            for card, content in photos:
                batch.add_bytes(content, f"simulated-{rig}-extra-{card.number:02d}.jpg")
        added += batch.counts["new"]
    return added


def _photos(store: Store, rig_name: str) -> Iterator[tuple[CardRecord, bytes]]:
    from pcdata.card.design.drawing import region
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.simulation.photo import simulate_photo
    from pcdata.simulation.rig import load_rig

    rig, cards = load_rig(rig_name), {card.number: card for card in store.cards.all().values()}
    for number, mishap in _FURTHER_PHOTOS[rig_name]:
        if not {number, number + 1} <= cards.keys():
            continue
        layout = store.layouts[cards[number].layout_id]
        own, other = (read_artwork(store, cards[n].card_id) for n in (number, number + 1))
        if mishap == "label" and layout.code:  # stuck over both codes
            region(own, layout.qr_mm)[:] = region(own, layout.code.rect_mm)[:] = 235
        if mishap == "face":  # another person's, glued on
            region(own, layout.portrait_mm)[:] = region(other, layout.portrait_mm)
        photo = simulate_photo(own, layout.size_mm, rig, number).pixels
        yield cards[number], jpeg_bytes(photo, simulated=True, presentation=rig.presentation)


def update_contact_sheet(store: Store, *, is_stale: bool) -> Path | None:
    """Draw the demo's contact sheet if it is out of date. A lab's samples are seen in `view`."""
    path = Derived.CONTACT_SHEET.within(store.root)
    if store.recipe.source != _SOURCE:
        return None
    if is_stale or not path.exists():
        from pcdata.lab.contact_sheet import contact_sheet

        write_atomic(path, contact_sheet(store), durable=False)
    return path
