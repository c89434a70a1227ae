"""The figures of docs/measurements.md.

python -m benchmarks.docface cost NAME                # a built dataset with selfies
python -m benchmarks.docface harsh DIR WORK --chip 44 60 [--compare all]

DIR holds originals/ and selfies/. Datasets that are made in WORK are used again.
"""

import argparse
import json
import shutil
from pathlib import Path

import pcdata
from benchmarks.measure import command
from pcdata.biometrics.landmarks import find_faces
from pcdata.card.design.portrait import passport_crop
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.curation.decisions import accept
from pcdata.lab.importing import import_portraits
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.model.recipe import Recipe
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import Rig, load_rig
from pcdata.store.files import write_atomic
from pcdata.store.store import Store

CAPTURES_EACH, PORTRAIT_SIZE, JPEG_QUALITY = 10, (224, 288), [10, 25]


def cost(name):
    shutil.rmtree(name / "cache" / "docface", ignore_errors=True)
    run = command("evaluate", name, "--matcher", "docface", "--json")
    result = json.loads(run.output)
    print({key: result[key] for key in ("eer", "subjects", "genuine", "impostor", "failed")})
    print(result["docface"], run, sep="\n")


def harsh_dataset(data, name, chip_px):
    """Each original printed, captured, and then stored as a tiny JPEG."""
    laser, files = load_rig("office-laser").model_dump(), name.with_suffix(".files")
    chip = {"chip": {"height_px": chip_px, "quality": JPEG_QUALITY}}
    rig = Rig(**laser | {"capture": laser["capture"] | chip})
    subjects = group_pictures(data / "originals", Recipe()).files
    for number, (subject, (file, *_)) in enumerate(subjects.items()):
        picture = read_image(data / "originals" / file)
        portrait = passport_crop(picture, find_faces(picture)[0], PORTRAIT_SIZE).pixels
        write_atomic(files / f"originals/{subject}/{subject}.jpg", jpeg_bytes(portrait))
        for shot in range(CAPTURES_EACH):
            pixels = simulate_picture(portrait, rig, [number, shot]).pixels
            write_atomic(files / f"captures/{subject}/{subject}-{shot}.jpg", jpeg_bytes(pixels))
    imported = import_portraits(name, files, simulated=True)
    # The labels are known, and leaving the doubted ones out would remove the hardest.
    accept(name, [doubt.sample_id for doubt in imported.misfiled])
    pcdata.ingest(name, [data / "selfies"], selfies=True)
    pcdata.build(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("cost").add_argument("name", type=Path)
    harsh = parts.add_parser("harsh")
    harsh.add_argument("data", type=Path)
    harsh.add_argument("work", type=Path)
    harsh.add_argument("--chip", type=int, nargs=2, default=[44, 60], help="heights in pixels")
    asked, options = parser.parse_known_args()
    if asked.part == "cost":
        return cost(asked.name)
    name = asked.work / "chip-{}-{}".format(*asked.chip)
    if not Store.exists(name):
        harsh_dataset(asked.data, name, asked.chip)
    run = command("evaluate", name, "--matcher", "docface", *options)
    print(run.output, run)


if __name__ == "__main__":
    main()
