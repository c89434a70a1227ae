"""The disposable SQLite index: what the build saw in each source, and the rows made from it."""

import errno
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from pcdata.model.errors import PcdataError
from pcdata.model.sample import Analysis, Finding, Sample

INDEX_VERSION = 2  # raise it when the tables, or the fields of a finding or a sample, change

# The fields of a sample that can be selected and filtered without parsing its row.
COLUMNS = (
    "sample_id", "source_sha256", "source", "frame", "role", "origin", "status", "reason",
    "card_id", "subject", "original_id", "split", "kind", "batch", "rig", "device", "lighting",
    "printer", "near_duplicate_of", "face",
)  # fmt: skip
_ORDER = "ORDER BY source, source_sha256, frame, sample_id"
_SCHEMA = f"""
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -64000;
    CREATE TABLE IF NOT EXISTS sources (sha256 PRIMARY KEY, result_key, rows_key, crops, checksum);
    CREATE TABLE IF NOT EXISTS analyses (sha256 PRIMARY KEY, analysis);
    CREATE TABLE IF NOT EXISTS samples ({", ".join(COLUMNS)}, view, PRIMARY KEY (sample_id));
    CREATE TABLE IF NOT EXISTS details (sample_id PRIMARY KEY, template, row);
    CREATE TABLE IF NOT EXISTS strays (sha256, card_id, PRIMARY KEY (sha256, card_id));
    CREATE TABLE IF NOT EXISTS notes (key PRIMARY KEY, value);
    CREATE INDEX IF NOT EXISTS by_source ON samples (source_sha256);
    CREATE INDEX IF NOT EXISTS by_card ON samples (card_id);
    CREATE INDEX IF NOT EXISTS in_order ON samples (source, source_sha256, frame, sample_id);
"""


class Index:
    """Filters are `column=value`, or `column=[values]`; None matches null."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._db = sqlite3.connect(path, timeout=600, check_same_thread=False)
        with self.transaction():
            self._empty_if_outdated()
            self._db.executescript(_SCHEMA)

    def _empty_if_outdated(self) -> None:
        def is_current() -> bool:
            return bool(self._db.execute("PRAGMA user_version").fetchone()[0] == INDEX_VERSION)

        if is_current():
            return
        self._db.executescript("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")
        if not is_current():  # another command may have been first
            tables = self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for (table,) in tables.fetchall():
                self._db.execute(f"DROP TABLE {table}")
            self._db.execute(f"PRAGMA user_version = {INDEX_VERSION}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Changes are kept together or not at all."""
        try:
            with self._db:
                yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, str(error)) from error
            fix = "Check the disk's free space, then run `pcdata fsck` to rebuild the index"
            raise PcdataError(f"{self.path} cannot be used ({error}). {fix}.") from error

    def check(self) -> None:
        with self.transaction():
            if (verdict := self._db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                raise PcdataError(f"{self.path} is damaged: {verdict}")

    def compact(self) -> None:
        """SQLite zeroes a deleted row, but not the copies that it left when it moved the row."""
        with closing(sqlite3.connect(self.path, timeout=600)) as alone, self.transaction():
            alone.execute("VACUUM")

    def select(self, columns: Sequence[str], **filters: Any) -> Iterator[tuple[Any, ...]]:
        """In the manifest's order. Beside COLUMNS there are `template` and the JSON `row`."""
        where, values = _where(filters)
        join = "CROSS JOIN details USING (sample_id)" if {"row", "template"} & {*columns} else ""
        query = f"SELECT {', '.join(columns)} FROM samples {join} {where} {_ORDER}"
        return self._db.execute(query, values)

    def count_by(self, columns: Sequence[str], **filters: Any) -> dict[tuple[Any, ...], int]:
        (where, values), names = _where(filters), ", ".join(columns)
        query = f"SELECT {names}, count(*) FROM samples {where} GROUP BY {names}"
        return {row[:-1]: row[-1] for row in self._db.execute(query, values)}

    def samples(self, **filters: Any) -> Iterator[Sample]:
        return (Sample.model_validate_json(row) for (row,) in self.select(["row"], **filters))

    def sources(
        self, only: Iterable[str] | None = None
    ) -> dict[str, tuple[str | None, str | None, str]]:
        """For each source: the keys of its analysis and of its rows, and its crops' paths."""
        rows = (
            self._db.execute("SELECT sha256, result_key, rows_key, crops FROM sources")
            if only is None
            else self._db.execute(
                "SELECT sha256, result_key, rows_key, crops FROM sources "
                "WHERE sha256 IN (SELECT value FROM json_each(?))",
                [orjson.dumps(list(only)).decode()],
            )
        )
        return {row[0]: row[1:] for row in rows}

    def analysis(self, source: str) -> Analysis:
        query = "SELECT analysis FROM analyses WHERE sha256 = ?"
        return Analysis.model_validate_json(self._db.execute(query, [source]).fetchone()[0])

    def views(self, card_id: str) -> list[tuple[Any, ...]]:
        """What tells a card's near duplicates, in the manifest's order."""
        columns = ["sample_id", "near_duplicate_of", "status", "rig", "lighting", "view"]
        return list(self.select(columns, card_id=card_id, origin="real"))

    def strays(self) -> list[tuple[str, str | None]]:
        """Each source with a printed portrait that no code names, and the card that it matches."""
        return self._db.execute("SELECT sha256, card_id FROM strays").fetchall()

    def crop_checksums(self) -> list[tuple[str, list[str], int]]:
        rows = self._db.execute("SELECT sha256, crops, checksum FROM sources WHERE crops != ''")
        return [(source, crops.split(), checksum) for source, crops, checksum in rows]

    def put_analysis(
        self, analysis: Analysis, result_key: str | None, crops_checksum: int | None = None
    ) -> None:
        source = analysis.source.sha256
        values = [source, result_key, " ".join(crops_of(analysis)), crops_checksum]
        self._db.execute("REPLACE INTO sources VALUES (?, ?, NULL, ?, ?)", values)
        self._db.execute("DELETE FROM strays WHERE sha256 = ?", [source])
        strays = {(source, stray.card_id) for stray in analysis.strays}
        self._db.executemany("INSERT INTO strays VALUES (?, ?)", strays)
        self._db.execute(
            "REPLACE INTO analyses VALUES (?, ?)", [source, analysis.model_dump_json()]
        )

    def invalidate(self, sources: Iterable[str]) -> None:
        query = "UPDATE sources SET result_key = NULL WHERE sha256 = ?"
        self._db.executemany(query, zip(sources))

    def put_rows(self, source: str, rows_key: str, rows: Sequence[tuple[Sample, Finding]]) -> None:
        self._drop_rows(source)
        self._db.execute("UPDATE sources SET rows_key = ? WHERE sha256 = ?", [rows_key, source])
        for sample, finding in rows:
            view = [finding.source_size, finding.corners, finding.colours]
            values = [getattr(sample, column) for column in COLUMNS]
            values.append(orjson.dumps([*view, finding.measures.sharpness]))
            self._db.execute(f"REPLACE INTO samples VALUES ({','.join('?' * len(values))})", values)
            details = [sample.sample_id, finding.template, sample.model_dump_json()]
            self._db.execute("REPLACE INTO details VALUES (?, ?, ?)", details)

    def mark_duplicate(self, sample_id: str, of: str | None) -> None:
        (sample,) = self.samples(sample_id=sample_id)
        row = sample.model_copy(update={"near_duplicate_of": of}).model_dump_json()
        self._db.execute("UPDATE details SET row = ? WHERE sample_id = ?", [row, sample_id])
        query = "UPDATE samples SET near_duplicate_of = ? WHERE sample_id = ?"
        self._db.execute(query, [of, sample_id])

    def drop(self, source: str) -> None:
        self._drop_rows(source)
        for table in ("sources", "analyses", "strays"):
            self._db.execute(f"DELETE FROM {table} WHERE sha256 = ?", [source])

    def note(self, key: str) -> Any:
        """A small value that is kept with the index, or None."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
        return orjson.loads(row[0]) if row else None

    def set_note(self, key: str, value: Any) -> None:
        self._db.execute("REPLACE INTO notes VALUES (?, ?)", [key, orjson.dumps(value)])

    def _drop_rows(self, source: str) -> None:
        rows = "FROM samples WHERE source_sha256 = ?"
        self._db.execute(
            f"DELETE FROM details WHERE sample_id IN (SELECT sample_id {rows})", [source]
        )
        self._db.execute(f"DELETE {rows}", [source])


def crops_of(analysis: Analysis) -> list[str]:
    return [path for finding in analysis.findings for path in (finding.card, finding.face) if path]


def _where(filters: dict[str, Any]) -> tuple[str, list[Any]]:
    tests, values = ["1"], []
    for column, value in filters.items():
        if column not in COLUMNS:
            raise PcdataError(
                f"Samples cannot be filtered by '{column}'. Use: {', '.join(COLUMNS)}."
            )
        if isinstance(value, list | tuple | set | frozenset):
            tests.append(f"{column} IN (SELECT value FROM json_each(?))")
            values.append(orjson.dumps(list(value)).decode())
        else:
            tests.append(f"{column} IS ?")
            values.append(value)
    return "WHERE " + " AND ".join(tests), values
