"""The shipped aggregates that `scripts/fit_biometrics.py` writes. See `fitted/CREDIT.md`."""

from functools import cache
from pathlib import Path

import numpy as np

from pcdata.model.arrays import Array

FITTED_FOLDER = Path(__file__).parent / "fitted"


@cache
def fitted_arrays(name: str) -> dict[str, Array]:
    with np.load(FITTED_FOLDER / f"{name}.npz") as archive:
        arrays = dict(archive)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
