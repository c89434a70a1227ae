"""Reading a release, of any format and version, into a temporary dataset that stands in for it."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import orjson
import yaml

from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, track
from pcdata.model.records import Camera, OriginalRecord
from pcdata.model.sample import Finding, Measures, Sample
from pcdata.store.store import HOME_LINK, Store
from pcdata.workers import map_tasks, workers_for

METADATA, ORIGINALS = "metadata.jsonl", "originals.jsonl"
SUBJECT_PREFIX, PICTURE_PREFIX = "subject_", "picture_"  # of the columns that hold attributes
NO_SPLIT = "mixed"
UNKNOWN: dict[str, object] = {"string": "", "integer": -1, "number": -1.0}
PRINTED = "printed pictures"  # the index's note: the file of each sample that has one
_TABLES = (METADATA, f"*/{METADATA}", f"*/*/{METADATA}")


def is_release(name: str | Path) -> bool:
    return Path(name, ORIGINALS).is_file() and not Store.exists(name)


def fill_stand_in(release: Path, root: Path, *, to_measure: bool, progress: Progress) -> None:
    """Make a dataset at `root` whose subjects, originals and rows are the release's.

    With `to_measure`, a format is refused that has no landmarks for a matcher.
    """
    with _reading(release):
        rows = _rows(release)
        if to_measure and not any("landmarks" in row for row in rows):
            raise PcdataError(
                f"{release} is in a format without portraits and their landmarks. Use a release "
                "in the format imagefolder, authors or fiftyone."
            )
        listed = list(_lines(release / ORIGINALS))
        with closing(Store.create(root, "")) as store:
            _write_subject_table(root, rows)
            (root / HOME_LINK).symlink_to(release)
            _add_subjects(store, rows, listed)
            _add_originals(store, release, listed, progress)
            _add_samples(store, rows)
            files = (name for row in rows for name in _files(row).values())
            for top in {name.partition("/")[0] for name in files}:
                (root / top).symlink_to(release / top)


@contextmanager
def _reading(release: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, FileExistsError) as error:
        cause = f"a row has no {error}" if isinstance(error, KeyError) else str(error)
        raise PcdataError(
            f"The tables of the release {release} cannot be read ({cause.splitlines()[0]}). Check "
            "it with `sha256sum -c SHA256SUMS`, and if it is whole, upgrade pcdata."
        ) from error


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    return map(orjson.loads, filter(bytes.strip, content.splitlines()))


def _rows(release: Path) -> list[dict[str, Any]]:
    """Each sample once, without its unknown values, and with file names from the release's top."""
    rows = {}
    for table in sorted(path for pattern in _TABLES for path in release.glob(pattern)):
        folder = table.parent.relative_to(release).as_posix()
        for line in _lines(table):
            row = {k: v for k, v in line.items() if v is not None and v not in ("", -1)}
            if "landmarks" in row:  # as text they take a tenth of the memory
                row["landmarks"] = orjson.dumps(row["landmarks"]).decode()
            files = {column: _within(folder, name) for column, name in _files(row).items()}
            rows[row["sample_id"]] = row | files
    if not rows:
        raise PcdataError(f"The release {release} has no {METADATA}. Copy the whole folder.")
    return list(rows.values())


def _files(row: dict[str, Any]) -> dict[str, str]:
    return {k: row[k] for k in ("file_name", "card_file_name", "printed_file_name") if k in row}


def _within(folder: str, name: str) -> str:
    """A release comes from somebody else, and may name nothing outside itself."""
    path = PurePosixPath(folder, name)
    if path.is_absolute() or ".." in path.parts or {"\\", ":"} & set(name):
        raise ValueError(f"the file {name} lies outside it")
    return str(path)


def _attributes(row: dict[str, Any], prefix: str) -> dict[str, str]:
    own = (column for column in row if column.startswith(prefix) and column != "picture_id")
    return {column.removeprefix(prefix): row[column] for column in own}


def _write_subject_table(root: Path, rows: list[dict[str, Any]]) -> None:
    """The revealed attributes go where a dataset has them, with the recipe that reads them."""
    subjects = {row["subject"]: _attributes(row, SUBJECT_PREFIX) for row in rows}
    columns = {name: "attribute" for each in subjects.values() for name in each}
    path = root / "subjects.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, ["subject", *columns])
        table.writeheader()
        table.writerows(each | {"subject": name} for name, each in subjects.items())
    recipe = {"subjects": str(path), "subject_table": {"columns": columns}} if columns else {}
    (root / "recipe.yaml").write_text(yaml.safe_dump(recipe))


def _add_subjects(store: Store, rows: list[dict[str, Any]], listed: list[dict[str, Any]]) -> None:
    """Somebody who is only pictured, in a sample of neither split, has no known split."""
    splits: dict[str, Any] = {person: None for row in rows for person in row["pictured"]}
    for row in (*rows, *listed):
        for person in (row["subject"], *row.get("pictured", ())):
            splits[person] = splits.get(person) if row["split"] == NO_SPLIT else row["split"]
    store.add_subjects(splits)


def _add_originals(
    store: Store, release: Path, listed: list[dict[str, Any]], progress: Progress
) -> None:
    included = {_within(".", line["file_name"]): line for line in listed if line["file_name"]}
    # The first releases give no landmarks of their originals.
    lacking = [release / name for name, line in included.items() if not line.get("landmarks")]
    done = map_tasks(find_landmarks, lacking, jobs=workers_for(len(lacking), None))
    found = dict(track(done, "Reading originals", len(lacking), progress)) if lacking else {}
    for name, line in included.items():
        if not (key := line["original_id"]).isalnum():
            raise ValueError(f"{key} is no id of an original")
        if not (landmarks := line.get("landmarks") or found[release / name]):
            continue
        record = OriginalRecord(
            original_id=key,
            sha256=line["sha256"],
            suffix=".png",
            name=name,
            subject_id=store.subject_id(line["subject"]),
            landmarks=landmarks,
        )
        store.originals.put(key, record)
        store.original_path(record).symlink_to(release / name)


def find_landmarks(original: Path) -> list[list[float]]:
    """Find the landmarks of an original's face, or none."""
    from pcdata.biometrics.landmarks import find_faces, portrait_landmarks
    from pcdata.imaging.decode import read_image

    picture = read_image(original)
    if (found := portrait_landmarks(picture)) is None:
        found = next(iter(find_faces(picture)), None)
    return [] if found is None else found.round(2).tolist()


def _add_samples(store: Store, rows: list[dict[str, Any]]) -> None:
    by_shot = defaultdict(list)
    for row in rows:
        by_shot[row["shot"]].append(row)
    with store.index.transaction():
        for some in by_shot.values():
            samples = [(each, Finding(sample_id=each.sample_id)) for each in map(_sample, some)]
            store.index.put_rows(samples[0][0].source_sha256, "released", samples)
        printed = {r["sample_id"]: r["printed_file_name"] for r in rows if "printed_file_name" in r}
        store.index.set_note(PRINTED, printed)
    lines = store.index.lines(role=["capture", "portrait"])
    store.manifest_path.write_bytes("".join(f"{line.json}\n" for line in lines).encode())


def _sample(row: dict[str, Any]) -> Sample:
    if not row["sample_id"].isalnum():
        raise ValueError(f"{row['sample_id']} is no id of a sample")
    is_frame = row["file_name"].startswith("images/")  # COCO's whole photo, in place of crops
    camera = {field: row.get(field) for field in Camera.model_fields}
    return Sample.model_validate(
        {field: row[field] for field in Sample.model_fields.keys() & row.keys()}
        | {
            "source": row["shot"],
            "source_sha256": digest(row["shot"], length=64),
            "status": "accepted",
            "landmarks": orjson.loads(row.get("landmarks", "null")),
            "split": None if row["split"] == NO_SPLIT else row["split"],
            "face": None if is_frame else row["file_name"],
            "card": row["file_name"] if is_frame else row.get("card_file_name"),
            "measures": {field: row.get(field) for field in Measures.model_fields},
            "camera": camera | {"model": row.get("camera_model")},
            "attributes": _attributes(row, SUBJECT_PREFIX),
            "picture_attributes": _attributes(row, PICTURE_PREFIX),
        }
    )
