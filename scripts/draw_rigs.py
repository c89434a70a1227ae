"""Draw docs/images/rig-*.jpg: each preset on one of the demo's portraits.

python scripts/draw_rigs.py
"""

from pathlib import Path

from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.calibration.rigs import preview_row
from pcdata.lab.calibration.sheet import draw_sheet
from pcdata.model.package_data import preset_names
from pcdata.simulation.portraits import draw_portrait
from pcdata.simulation.rig import load_rig
from pcdata.store.files import write_atomic

IMAGES = Path(__file__).parent.parent / "docs/images"

if __name__ == "__main__":
    for face, name in enumerate(preset_names()):
        row = preview_row(draw_portrait(face), load_rig(name), (1, face), versions=2)
        write_atomic(IMAGES / f"rig-{name}.jpg", jpeg_bytes(draw_sheet([row], 190), 82))
