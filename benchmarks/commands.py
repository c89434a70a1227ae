"""Every command and its Python call, on a small and a larger dataset of drawn faces.

python -m benchmarks.commands [SUBJECTS...]

A Python call is timed in a new process, from before `import pcdata`.
"""

import contextlib
import shlex
import shutil
import sys

import cv2

import pcdata
from benchmarks.measure import command, measure
from benchmarks.workspace import SEED, dataset, drawn_faces, kept, scratch
from pcdata.simulation.photo import simulate_photo
from pcdata.simulation.rig import load_rig
from pcdata.store.store import Store

# In this order, in one folder. SAMPLE stands for an accepted sample's id.
STEPS = {
    "doctor": "doctor()",
    "init new --originals faces": "init('new', 'faces')",
    "cards new": "cards('new')",
    "init passport --originals faces --layout passport": (
        "init('passport', 'faces', layout='passport')"
    ),
    "cards passport": "cards('passport')",
    "pilot lab photos/001.jpg": "pilot('lab', 'photos/001.jpg')",
    "ingest lab photos": "ingest('lab', 'photos')",
    "build lab": "build('lab')",
    "status lab": "status('lab')",
    "batches lab": "list_batches('lab')",
    "subjects lab": "list_subjects('lab')",
    "review lab": "review('lab')",
    "reject lab SAMPLE --reason blurred": "reject('lab', 'SAMPLE', reason='blurred')",
    "history lab SAMPLE": "history('lab', 'SAMPLE')",
    "undo lab": "undo('lab')",
    "evaluate lab": "evaluate('lab')",
    "evaluate lab --matcher dlib --protocol everyone": (
        "evaluate('lab', 'dlib', protocol='everyone')"
    ),
    "verify photos/001.jpg --verifier lab/print/verifier.json": (
        "verify('photos/001.jpg', 'lab/print/verifier.json')"
    ),
    "rectify photos/001.jpg --reference card.png": "rectify('photos/001.jpg', 'card.png')",
    "simulate faces --rig office-laser --count 2 --seed 1 --out made": (
        "simulate('faces', rig='office-laser', count=2, seed=1, out='made')"
    ),
    "import imported made --originals faces": (
        "import_portraits('imported', 'made', originals='faces')"
    ),
    "calibrate lab --out rig.yaml": "calibrate('lab', 'rig.yaml')",
    "export lab --out release": "export('lab', 'release')",
    "fsck lab": "fsck('lab')",
    "forget lab 002.jpg --yes": "forget('lab', ['002.jpg'])",
    "withdraw lab face-003 --yes": "withdraw('lab', 'face-003')",
}


def inputs(subjects):
    """A dataset with cards, and a 1080p photo of each. These lack the mark of simulated files."""

    def make(folder):
        faces = drawn_faces(subjects)
        shutil.copytree(faces, folder / "faces")
        store = Store(shutil.copytree(dataset(f"cards-{subjects}", faces), folder / "lab"))
        (folder / "photos").mkdir()
        for card in store.cards.all().values():
            artwork, size_mm = (
                store.artwork_path(card.card_id),
                store.layouts[card.layout_id].size_mm,
            )
            photo = simulate_photo(
                pcdata.read_image(artwork), size_mm, load_rig(), (SEED, card.number)
            )
            cv2.imwrite(folder / f"photos/{card.number:03d}.jpg", photo.pixels[..., ::-1])
            if card.number == 1:
                shutil.copy(artwork, folder / "card.png")

    return kept(f"commands-{subjects}", make)


def through_cli(step, sample):
    return command(*shlex.split(step.replace("SAMPLE", sample)), allowed=(0, 1, 2))


def through_python(step, sample):
    call = f"pcdata.{STEPS[step].replace('SAMPLE', sample)}"
    return measure("-c", f"import pcdata\ntry: {call}\nexcept pcdata.PcdataError as e: print(e)")


def costs(subjects, way):
    with contextlib.chdir(scratch(copy_of=inputs(subjects))):
        for step in STEPS:
            samples = pcdata.open("lab").samples(source="001.jpg") if "SAMPLE" in step else ()
            yield way(step, "".join(sample.sample_id for sample in samples))


if __name__ == "__main__":
    print("python alone ", min((measure("-c", "") for _ in range(5)), key=lambda c: c.wall_s))
    print("pcdata --help", min((command("--help") for _ in range(5)), key=lambda c: c.wall_s))
    for subjects in map(int, sys.argv[1:] or (15, 135)):
        both = [list(costs(subjects, way)) for way in (through_cli, through_python)]
        print(f"\n{subjects} subjects{'command line':>50}{'Python':>35}")
        for step, cli, python in zip(STEPS, *both, strict=True):
            print(f"{step[:28]:28} {cli}   {python}  {python.output.strip()[:80]}", flush=True)
