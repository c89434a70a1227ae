"""The `calibrate` verb: fit a rig to the real captures of a dataset's train subjects."""

import re
from pathlib import Path

import numpy as np

from pcdata.lab.calibration.fitting_run import Fit, TooFewCaptures, comparison_sheet, fit_rig
from pcdata.lab.calibration.real_prints import devices_of, real_prints
from pcdata.lab.calibration.sheet import save_sheet
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.simulation.rig import Rig, load_rig
from pcdata.simulation.rig_file import rig_text
from pcdata.store.files import write_atomic
from pcdata.store.store import Store


class FittedRig(Frozen):
    path: Path
    sheet: Path | None
    """Real and simulated portraits side by side; null if no subject may be shown."""
    device: str | None
    """Null for the rig of all devices together."""
    prints: int
    captures: int
    between_prints: dict[str, float]
    """For each stage, the share of its variation that lies between prints, not between frames."""


class Calibration(Frozen):
    rigs: tuple[FittedRig, ...]
    too_few: tuple[str, ...]
    """Devices with too few captures for a rig of their own."""


def calibrate(
    name: str | Path,
    out: str | Path,
    *,
    device: str | None = None,
    portrait_mm: float = 30,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Write the rig to `out`, and beside it one for each of several devices that has enough data.

    `device` fits that one alone. `portrait_mm` is the printed height of imported portraits.
    """
    out = Path(out)
    if not 5 <= portrait_mm <= 500:
        raise PcdataError(f"A portrait cannot be {portrait_mm:g} mm high. Give 5 to 500.")
    with open_dataset(name, "built", jobs=jobs, progress=progress) as store:
        fitted, too_few = [], []
        where = {"jobs": jobs, "scheduler": scheduler, "shared": [store.root]}
        for number, (path, only) in enumerate(_wanted(out, device, devices_of(store)).items()):
            prints = real_prints(store, portrait_mm, **({"device": only} if only else {}))
            try:
                fitted.append(_save(fit_rig(prints, where, progress), path, only, store))
            except TooFewCaptures:
                if number == 0:
                    raise
                too_few.append(str(only))
    return Calibration(rigs=tuple(fitted), too_few=tuple(too_few))


def _wanted(out: Path, device: str | None, devices: list[str]) -> dict[Path, str | None]:
    """Each file to write, with its device."""
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise PcdataError(f"A rig is a YAML file. Give {out.name} the ending .yaml.")
    if device and device not in devices:
        known = ", ".join(devices) or "none is named"
        raise PcdataError(
            f"No train capture is from '{device}'. Choose among the devices: {known}."
        )
    wanted = {out: device}
    for number, one in enumerate(devices if len(devices) > 1 and not device else [], 1):
        path = out.with_stem(out.stem + "-" + re.sub(r"\W+", "-", one.lower())[:60].strip("-"))
        wanted[path.with_stem(f"{path.stem}-{number}") if path in wanted else path] = one
    for path in wanted:
        if path.exists() and not _is_fitted(path):
            raise PcdataError(f"{path} exists and is not a fitted rig. Give --out another name.")
    return wanted


def _is_fitted(path: Path) -> bool:
    try:
        return load_rig(path).basis == "fitted"
    except PcdataError:
        return False


def _save(fit: Fit, path: Path, device: str | None, store: Store) -> FittedRig:
    origin = store.recipe.source.name or store.root.name
    words = {
        "description": f"The printer and {device or 'cameras'} of {origin}.",
        "source": f"{fit.captures} real captures of {len(fit.surveyed)} prints of train subjects.",
    }
    write_atomic(path, rig_text(fit.rig.model_copy(update=words)).encode())
    sheet, sheet_path = comparison_sheet(fit), path.with_name(f"{path.stem}-sheet.jpg")
    if sheet is not None:
        store.remember_results(sheet_path)
        save_sheet(sheet_path, sheet)
    return FittedRig(
        path=path,
        sheet=None if sheet is None else sheet_path,
        device=device,
        prints=len(fit.surveyed),
        captures=fit.captures,
        between_prints=_between_prints(fit.rig),
    )


def _between_prints(rig: Rig) -> dict[str, float]:
    shares: dict[str, list[float]] = {}
    for key, link in rig.links.items():
        shares.setdefault(key.split(".")[1], []).append(float(np.square(link.print).sum()))
    return {stage: round(min(float(np.mean(values)), 1), 2) for stage, values in shares.items()}
