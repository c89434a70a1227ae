"""A folder of records, each beside the file that it describes.

A record's file is named `KEY.REVISION-CHECKSUM.record.json`. So a changed record is noticed, and
copying one store over another never replaces a record with a different one.
"""

import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Container
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pcdata.model.errors import PcdataError
from pcdata.store.files import make_folder, names_in, sync_folder, write_atomic

Record = TypeVar("Record", bound=BaseModel)

RECORD_SUFFIX = ".record.json"
_NAME = re.compile(r"([^.]+)\.(\d+)-([0-9a-f]{16})\.record\.json")
_WARM_RECORDS = 12_000  # the subjects, originals and cards of a large study


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def record_name(key: str, revision: int, content: bytes) -> str:
    return f"{key}.{revision}-{checksum(content)}{RECORD_SUFFIX}"


def damaged(path: Path) -> PcdataError:
    return PcdataError(f"{path} is damaged or missing. Restore it from a backup.")


def read_record(path: Path, model: type[Record], expected_checksum: str | None = None) -> Record:
    try:
        content = path.read_bytes()
        if expected_checksum not in (None, checksum(content)):
            raise damaged(path)
        return model.model_validate_json(content)
    except (ValidationError, FileNotFoundError) as error:
        raise damaged(path) from error


@lru_cache(_WARM_RECORDS)
def _warm_record(path: str, model: type[BaseModel], expected_checksum: str, stamp: object) -> Any:
    """The App opens its dataset anew at each key, and would otherwise parse every record again."""
    return read_record(Path(path), model, expected_checksum)


class Shelf(Generic[Record]):
    """`fan_out` spreads many entries over subfolders, by their keys' first two characters.

    `corrections` gives a function that applies what the journal has said about a record since it
    was written. It is called once for all the records that are read together.
    """

    def __init__(
        self,
        folder: Path,
        model: type[Record],
        *,
        fan_out: bool = False,
        corrections: Callable[[], Callable[[Record], Record]] = lambda: lambda record: record,
    ) -> None:
        self.folder, self.model = folder, model
        self._fan_out, self._corrections = fan_out, corrections
        self._seen: dict[str, list[tuple[int, str]]] = {}  # revisions and checksums, latest first

    def path(self, key: str, suffix: str) -> Path:
        return self.folder.joinpath(key[:2] if self._fan_out else "", f"{key}{suffix}")

    def __contains__(self, key: str) -> bool:
        return bool(self._versions(key))

    def __getitem__(self, key: str) -> Record:
        return self._corrections()(self._latest(key))

    def keys(self) -> list[str]:
        names = names_in(self.folder) if self._fan_out else [""]
        folders = [self.folder / name for name in names if (self.folder / name).is_dir()]
        self._seen = {key: found for each in folders for key, found in _listed(each).items()}
        return sorted(self._seen)

    def all(self) -> dict[str, Record]:
        corrected = self._corrections()
        return {key: corrected(self._latest(key)) for key in self.keys()}

    def rivals(self, key: str) -> list[Record]:
        """The latest records: several if two copies of the dataset each wrote their own."""
        versions, corrected = self._versions(key), self._corrections()
        return [corrected(self._read(key, v)) for v in versions if v[0] == versions[0][0]]

    def contested(self) -> list[str]:
        """The keys that have rivals."""
        self.keys()
        return [key for key, seen in self._seen.items() if seen[1:] and seen[0][0] == seen[1][0]]

    def add(self, key: str, record: Record, files: dict[str, bytes] | None = None) -> None:
        """Put a record under a key that is known to be new, which spares a look at all others."""
        self._write(key, record.model_dump_json().encode(), 0, files)

    def put(self, key: str, record: Record, files: dict[str, bytes] | None = None) -> None:
        """Write a record, in place of any that the key has."""
        content, earlier = record.model_dump_json().encode(), self._versions(key)
        is_same = [check for _, check in earlier] == [checksum(content)]
        self._write(key, content, earlier[0][0] + (not is_same) if earlier else 0, files)
        for version in () if is_same else earlier:
            Path(self._record_path(key, version)).unlink()

    def _write(
        self, key: str, record: bytes, revision: int, files: dict[str, bytes] | None
    ) -> None:
        """Write the files, by suffix, and then the record, whose presence says all is there."""
        for suffix, content in (files or {}).items():
            write_atomic(self.path(key, suffix), content)
        self._seen[key] = [(revision, checksum(record))]
        write_atomic(Path(self._record_path(key, self._seen[key][0])), record)

    def move_all_to(self, other: "Shelf[Record]") -> None:
        """The records go last. Neither shelf may fan out."""
        make_folder(other.folder)
        for name in sorted(names_in(self.folder), key=lambda name: name.endswith(RECORD_SUFFIX)):
            shutil.move(self.folder / name, other.folder / name)
        sync_folder(other.folder)

    def erase(self, key: str) -> None:
        """Delete the files, and last the records, so that an interrupted erasure can be resumed."""
        folder = self.path(key, "").parent
        own = [name for name in names_in(folder) if name.startswith(f"{key}.")]
        for name in sorted(own, key=lambda name: name.endswith(RECORD_SUFFIX)):
            (folder / name).unlink()
        sync_folder(folder)

    def _latest(self, key: str) -> Record:
        if not (versions := self._versions(key)):
            raise damaged(self.path(key, f".*{RECORD_SUFFIX}"))
        return self._read(key, versions[0])

    def _versions(self, key: str) -> list[tuple[int, str]]:
        seen = self._seen.get(key)
        if not (seen and os.access(self._record_path(key, seen[0]), os.F_OK)):
            self._seen.pop(key, None)
            self._seen |= _listed(
                self.folder / key[:2] if self._fan_out else self.folder, self._seen
            )
        return self._seen.get(key, [])

    def _read(self, key: str, version: tuple[int, str]) -> Record:
        path = self._record_path(key, version)
        if self._fan_out:  # too many to keep
            return read_record(Path(path), self.model, version[1])
        try:
            stat = os.stat(path)  # noqa: PTH116
        except FileNotFoundError as error:
            raise damaged(Path(path)) from error
        record: Record = _warm_record(
            path, self.model, version[1], (stat.st_size, stat.st_mtime_ns)
        )
        return record

    def _record_path(self, key: str, version: tuple[int, str]) -> str:
        """As text, since making a `Path` takes longer than getting a warm record."""
        within = f"{key[:2]}/" if self._fan_out else ""
        return f"{self.folder}/{within}{key}.{version[0]}-{version[1]}{RECORD_SUFFIX}"


def _listed(folder: Path, but: Container[str] = ()) -> dict[str, list[tuple[int, str]]]:
    found = defaultdict(list)
    for name in names_in(folder):
        if name.partition(".")[0] not in but and (parts := _NAME.fullmatch(name)):
            found[parts[1]].append((int(parts[2]), parts[3]))
    return {key: sorted(versions, reverse=True) for key, versions in found.items()}
