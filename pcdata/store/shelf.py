"""A folder of records, each beside the file that it describes."""

import shutil
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pcdata.model.errors import PcdataError
from pcdata.store.files import write_atomic

Record = TypeVar("Record", bound=BaseModel)

_RECORD = ".record.json"


def read_record(path: Path, model: type[Record]) -> Record:
    try:
        return model.model_validate_json(path.read_bytes())
    except (ValidationError, FileNotFoundError) as error:
        raise PcdataError(f"{path} is damaged or missing. Restore it from a backup.") from error


class Shelf(Generic[Record]):
    """`fan_out` spreads many entries over subfolders, by their keys' first two characters."""

    def __init__(self, folder: Path, model: type[Record], *, fan_out: bool = False) -> None:
        self.folder, self.model, self._fan_out = folder, model, fan_out

    def path(self, key: str, suffix: str) -> Path:
        return self.folder / (key[:2] if self._fan_out else "") / f"{key}{suffix}"

    def __contains__(self, key: str) -> bool:
        return self._record_path(key).exists()

    def __getitem__(self, key: str) -> Record:
        return read_record(self._record_path(key), self.model)

    def keys(self) -> list[str]:
        pattern = f"*/*{_RECORD}" if self._fan_out else f"*{_RECORD}"
        names = (path.name for path in self.folder.glob(pattern))
        # macOS leaves `._name` beside every file that it copies to a share.
        return sorted(name.partition(".")[0] for name in names if not name.startswith("."))

    def all(self) -> dict[str, Record]:
        return {key: self[key] for key in self.keys()}

    def put(self, key: str, record: Record, files: dict[str, bytes] | None = None) -> None:
        """Write the files, by suffix, and then the record, whose presence says all is there."""
        for suffix, content in (files or {}).items():
            write_atomic(self.path(key, suffix), content)
        write_atomic(self._record_path(key), record.model_dump_json().encode())

    def move_all_to(self, other: "Shelf[Record]") -> None:
        """The records go last. Neither shelf may fan out."""
        other.folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(self.folder.iterdir(), key=lambda path: path.name.endswith(_RECORD)):
            shutil.move(path, other.folder / path.name)

    def erase(self, key: str) -> None:
        """Delete the files, and last the record, so that an interrupted erasure can be resumed."""
        record = self._record_path(key)
        for path in record.parent.glob(f"{key}.*"):
            if path != record:
                path.unlink()
        record.unlink(missing_ok=True)

    def _record_path(self, key: str) -> Path:
        return self.path(key, _RECORD)
