"""The `simulate` verb: printed and captured versions of every picture in a folder."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import orjson

from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.formats import check_size
from pcdata.lab.ingestion.sources import plain_name
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.ids import digest
from pcdata.model.package_data import DEFAULT_RIG
from pcdata.model.progress import Progress, silent
from pcdata.model.recipe import Recipe
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import Rig, load_rig, rig_name
from pcdata.store.files import atomic_path, write_atomic
from pcdata.workers import map_in_order, workers_for

MAX_PIXELS = 25_000_000
_VERSIONS_PER_TASK = 20


class Simulated(Frozen):
    pictures: int
    written: int
    out: Path
    record: Path
    """A line of JSON for each file written: its source, and the parameters that were drawn."""
    skipped: dict[str, str]
    """Files that could not be used, and why."""


@dataclass(frozen=True)
class _Request:
    folder: Path
    out: Path
    rig: Rig
    label: str
    seed: int
    frames_per_print: int


@dataclass(frozen=True)
class _Task:
    picture: PurePosixPath
    stem: str
    versions: range


def simulate(
    folder: str | Path,
    out: str | Path,
    *,
    rig: str | Path | Rig = DEFAULT_RIG,
    count: int = 1,
    seed: int = 0,
    frames_per_print: int = 1,
    picture_mm: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Simulated:
    """Write printed and captured versions of each picture in a folder, at the picture's size.

    Args:
        folder: The pictures. Their subfolders are kept.
        out: The folder to write to.
        rig: A preset's name, a rig file or a rig.
        count: Versions of each picture.
        seed: The same seed gives the same files.
        frames_per_print: How many versions in a row show one print.
        picture_mm: The printed long side in millimetres, in place of the rig's.
        jobs: Worker processes; by default one a core.
        scheduler: A Dask scheduler's address, in their place.
        progress: Called with the task, how much is done, and the total.

    Example:
        >>> pcdata.simulate("demo/faces", "printed", rig="photocopy", count=2).written
        30
    """
    folder, out = Path(folder), Path(out)
    if min(count, frames_per_print) < 1 or seed < 0:
        raise PcdataError("The counts must be at least 1, and the seed at least 0. Correct them.")
    if out.resolve().is_relative_to(folder.resolve()):
        raise PcdataError(f"{out} would mix with the pictures in {folder}. Put --out elsewhere.")
    loaded, pictures = load_rig(rig).at_size(picture_mm), _pictures(folder)
    label = f"simulated-{rig_name(rig)}-{seed}"
    request = _Request(folder.resolve(), out.resolve(), loaded, label, seed, frames_per_print)
    total, done, skipped = len(pictures) * count, 0, {}
    with atomic_path(out / f"{label}.jsonl") as scratch, scratch.open("wb") as record:
        where = {"jobs": workers_for(total, jobs), "scheduler": scheduler, "shared": [folder, out]}
        results = map_in_order(partial(_run, request), _tasks(pictures, count), **where)
        for task, result in results:
            if isinstance(result, str):
                skipped[plain_name(str(task.picture))] = result
            else:
                record.write(result)
            done += len(task.versions)
            progress("Simulating", done, total)
        if len(skipped) == len(pictures):
            raise PcdataError(f"No picture in {folder} can be used. {next(iter(skipped.values()))}")
    used = len(pictures) - len(skipped)
    record_path = out / f"{label}.jsonl"
    return Simulated(
        pictures=used, written=used * count, out=out, record=record_path, skipped=skipped
    )


def _pictures(folder: Path) -> list[PurePosixPath]:
    groups = group_pictures(folder, Recipe()).files.values()
    return sorted(PurePosixPath(name) for names in groups for name in names)


def _tasks(pictures: list[PurePosixPath], count: int) -> Iterator[_Task]:
    stems = Counter(str(picture.with_suffix("")).casefold() for picture in pictures)
    for picture in pictures:
        stem = picture.stem if stems[str(picture.with_suffix("")).casefold()] == 1 else picture.name
        for start in range(0, count, _VERSIONS_PER_TASK):
            versions = range(start, min(start + _VERSIONS_PER_TASK, count))
            yield _Task(picture, stem, versions)


def _run(request: _Request, task: _Task) -> bytes | str:
    """The task's lines of the record, or why its picture cannot be used."""
    try:
        image = read_image(request.folder / task.picture)
        check_size(image.shape[1], image.shape[0], MAX_PIXELS)
        if max(image.shape[:2]) > 32_000:  # OpenCV cannot warp more
            raise UnreadableFile("A side is longer than 32,000 pixels.", "too-large")
    except UnreadableFile as error:
        return plain_name(str(error))
    source, lines = plain_name(str(task.picture)), []
    own_seed = request.seed, int(digest(source), 16) >> 1
    for version in task.versions:
        print_number = version // request.frames_per_print
        picture = simulate_picture(
            image, request.rig, (*own_seed, version), print_seed=(*own_seed, print_number)
        )
        name = task.picture.with_name(f"{task.stem}-{request.label}-{version + 1:04d}.png")
        write_atomic(
            request.out / name,
            png_bytes(picture.pixels, simulated=True, presentation=request.rig.presentation),
            durable=False,
        )
        row = {"file": plain_name(str(name)), "source": source, "origin": "simulated"}
        facts = {"print": print_number + 1, "input_to_output": picture.input_to_output.tolist()}
        line = row | facts | {"parameters": picture.parameters}
        lines.append(orjson.dumps(line, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_APPEND_NEWLINE))
    return b"".join(lines)
