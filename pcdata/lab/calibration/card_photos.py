"""The simulated photos of a dataset's own cards that its recipe asks for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.ingestion.sources import open_batch
from pcdata.model.events import BatchSettings
from pcdata.model.ids import digest
from pcdata.model.package_data import preset_names
from pcdata.model.progress import Progress, silent, track
from pcdata.model.recipe import SimulatedShoot
from pcdata.model.records import CardRecord
from pcdata.simulation.photo import require_pose, simulate_photo
from pcdata.simulation.rig import Rig, load_rig, rig_name
from pcdata.store.store import Store
from pcdata.workers import map_tasks


@dataclass(frozen=True)
class _WantedPhoto:
    """One photo to take."""

    card: CardRecord
    number: int
    artwork: Path
    size_mm: tuple[float, float]
    rig: Rig
    seed: tuple[int, int]


def add_simulated_photos(
    store: Store,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> int:
    """Make and add the photos that are still missing. Return how many were added."""
    shoots = [(shoot, _rig_of(shoot, store)) for shoot in store.recipe.simulate]
    if not shoots:
        return 0
    where = {"jobs": jobs, "scheduler": scheduler, "shared": [store.root]}
    with store.exclusive(progress):
        return sum(_complete(store, shoot, rig, where, progress) for shoot, rig in shoots)


def _rig_of(shoot: SimulatedShoot, store: Store) -> Rig:
    rig = load_rig(shoot.rig if shoot.rig in preset_names() else store.resolve(shoot.rig))
    require_pose(rig)
    return rig


def _complete(
    store: Store, shoot: SimulatedShoot, rig: Rig, where: dict[str, Any], progress: Progress
) -> int:
    request = digest("simulate", rig.model_dump_json(exclude={"description", "source"}), shoot.seed)

    def state() -> str:
        return digest(shoot.photos_per_card, store.cards.keys(), _sources_of(store, request))

    if store.index.note(request) == state():
        return 0
    orders, name = _missing(store, shoot, rig, request), rig_name(shoot.rig)
    shown = None if rig.presentation == "direct" else rig.presentation
    settings = BatchSettings(rig=name, presentation=shown)
    with open_batch(store, request, settings, progress=progress) as batch:
        photos = map_tasks(_take, orders, **where) if orders else iter(())
        for order, (content, truth) in track(photos, "Simulating photos", len(orders), progress):
            batch.add_bytes(
                content,
                f"simulated-{name}-{shoot.seed}-{order.card.number:05d}-{order.number:03d}.jpg",
                origin="simulated",
                subject_id=order.card.subject_id,
                truth={"rig": name, "seed": shoot.seed} | truth,
            )
    with store.index.transaction():
        store.index.set_note(request, state())
    return batch.counts["new"]


def _sources_of(store: Store, request: str) -> list[str]:
    ledger = store.journal.ledger()
    batches = {batch.number for batch in ledger.batches.values() if batch.request == request}
    return sorted(source for source, batch in ledger.sources.items() if batch in batches)


def _missing(store: Store, shoot: SimulatedShoot, rig: Rig, request: str) -> list[_WantedPhoto]:
    ledger, layouts = store.journal.ledger(), store.layouts.all()
    truths = (store.sources[source].truth for source in _sources_of(store, request))
    taken = {(truth["card_id"], truth["photo"]) for truth in truths if truth}
    seed = shoot.seed, int(digest(rig_name(shoot.rig), length=8), 16)
    return [
        _WantedPhoto(
            card, number, store.artwork_path(key), layouts[card.layout_id].size_mm, rig, seed
        )
        for key, card in store.cards.all().items()
        if key not in ledger.withdrawn_cards and not card.people & ledger.withdrawn_subjects
        for number in range(1, shoot.photos_per_card + 1)
        if (key, number) not in taken
    ]


def _take(order: _WantedPhoto) -> tuple[bytes, dict[str, Any]]:
    print_seed = (*order.seed, order.card.number)
    artwork, seed = read_image(order.artwork), (*print_seed, order.number)
    photo = simulate_photo(artwork, order.size_mm, order.rig, seed, print_seed=print_seed)
    return jpeg_bytes(photo.pixels, simulated=True, presentation=order.rig.presentation), {
        "card_id": order.card.card_id,
        "photo": order.number,
        "corners": photo.corners.round(3).tolist(),
        "parameters": photo.parameters,
    }
