"""Fit the preset `aberdeen-phone` to the train subjects of Print/Capture Aberdeen.

python scripts/fit_rig.py DIR   # DIR: real captures in the authors' layout
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pcdata.lab.calibration.calibrate import calibrate
from pcdata.lab.importing import import_portraits
from pcdata.model.package_data import shipped_folder
from pcdata.simulation.rig import load_rig, rig_text
from pcdata.store.files import write_atomic

DESCRIPTION = "The printer and phone of Print/Capture Aberdeen, indoors."
CREDIT = (
    "From Print/Capture Aberdeen, by Medvedev, Gonçalves and Cruz "
    "(visteam-isr-uc/trustfaces-template-verification); faces from the University of Stirling's "
    "PICS. The pose is not fitted."
)


def ship(fitted: Path) -> None:
    rig = load_rig(fitted)
    rig = rig.model_copy(update={"description": DESCRIPTION, "source": f"{rig.source} {CREDIT}"})
    write_atomic(shipped_folder("capture_rigs") / "aberdeen-phone.yaml", rig_text(rig).encode())


if __name__ == "__main__":
    with TemporaryDirectory() as work:
        import_portraits(Path(work, "real"), sys.argv[1])
        ship(calibrate(Path(work, "real"), Path(work, "rig.yaml")).rigs[0].path)
