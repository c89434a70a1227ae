"""The demo: drawn faces, simulated photos, and the real pipeline."""

from pathlib import Path

from pcdata.lab.issuing.new_dataset import recipe_text
from pcdata.model.progress import Progress, track
from pcdata.model.recipe import Provenance, Recipe, SimulatedShoot
from pcdata.store.files import write_atomic
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store, check_vacant

DEMO = "demo"
_SUBJECTS = 15
_SOURCE = Provenance(name="Faces drawn by pcdata", licence="CC0-1.0", redistribution=True)
_RECIPE = Recipe(
    originals="faces",
    source=_SOURCE,
    simulate=(SimulatedShoot(rig="office-laser", photos_per_card=3),),
)


def make_demo(root: Path, progress: Progress) -> None:
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.simulation.portraits import draw_portrait

    check_vacant(root, but="faces")
    for seed in track(range(_SUBJECTS), "Drawing faces", _SUBJECTS, progress):
        write_atomic(root / f"faces/drawn-{seed + 1:02d}.jpg", jpeg_bytes(draw_portrait(seed)))
    Store.create(root, recipe_text(_RECIPE), beside="faces")


def update_contact_sheet(store: Store, *, is_stale: bool) -> Path | None:
    """Only the demo has one: a lab's samples are looked at with `view`."""
    path = Derived.CONTACT_SHEET.within(store.root)
    if store.recipe.source != _SOURCE:
        return None
    if is_stale or not path.exists():
        from pcdata.lab.contact_sheet import contact_sheet

        write_atomic(path, contact_sheet(store), durable=False)
    return path
