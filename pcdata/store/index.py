"""The disposable SQLite index: what the build saw in each source, and the rows made from it."""

import errno
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from pcdata.model.errors import PcdataError
from pcdata.model.events import Presentation
from pcdata.model.sample import Analysis, Finding, Sample
from pcdata.model.terms import Corners, Kind, Origin, Role, Split, Status

INDEX_VERSION = 4  # raise it when the tables, or the fields of a finding or a sample, change


class Row(NamedTuple):
    """The fields of a sample that can be read and filtered without parsing its JSON."""

    sample_id: str
    source_sha256: str
    source: str
    frame: int | None
    role: Role
    origin: Origin
    status: Status
    reason: str | None
    card_id: str | None
    subject: str | None
    original_id: str | None
    split: Split | None
    kind: Kind | None
    batch: int
    rig: str | None
    device: str | None
    lighting: str | None
    printer: str | None
    near_duplicate_of: str | None
    face: str | None
    presentation: Presentation
    instrument: str | None
    picture_id: str | None


class SampleGroup(NamedTuple):
    """How many samples are alike in all of these."""

    role: Role
    origin: Origin
    status: Status
    reason: str | None
    card_id: str | None
    subject: str | None
    kind: Kind | None
    rig: str | None
    device: str | None
    lighting: str | None
    presentation: Presentation
    is_duplicate: bool
    samples: int


class Line(NamedTuple):
    """A sample's line of the manifest, and enough to decide whether to parse it."""

    sample_id: str
    subject: str | None
    reason: str | None
    shows_no_card: bool
    json: str


class Measured(NamedTuple):
    """What a matcher needs of a sample."""

    row: Row
    graphic_code_read: bool
    measures: dict[str, float | None]
    pictured: list[str]
    picture_attributes: dict[str, str]
    template: bytes | None


class CardView(NamedTuple):
    """What tells a card's near duplicates apart."""

    sample_id: str
    near_duplicate_of: str | None
    status: Status
    rig: str | None
    lighting: str | None
    presentation: Presentation
    frame: int | None
    source_size: tuple[int, int]
    corners: Corners
    colours: list[int]
    sharpness: float | None
    tilt_deg: float | None
    taken_at: str | None = None


class IndexedSource(NamedTuple):
    result_key: str | None = None
    rows_key: str | None = None
    crops: Sequence[str] = ()
    crops_checksum: int | None = None


class StrayPortrait(NamedTuple):
    """A printed portrait in a source that no code names, and the card that it matches."""

    source: str
    card_id: str | None


_COLUMNS = ", ".join(Row._fields)
_ORDER = "ORDER BY source, source_sha256, frame, sample_id"
_AMONG = "IN (SELECT value FROM json_each(?))"
_DETAILED = "samples CROSS JOIN details USING (sample_id)"
# A sample's twin is kept in its column alone, since twins change often and the JSON is long.
_JSON = """iif(near_duplicate_of IS NULL, row, replace(
    row, '"near_duplicate_of":null', '"near_duplicate_of":' || json_quote(near_duplicate_of)
))"""
_SCHEMA = f"""
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -64000;
    CREATE TABLE IF NOT EXISTS sources (sha256 PRIMARY KEY, result_key, rows_key, crops, checksum);
    CREATE TABLE IF NOT EXISTS analyses (sha256 PRIMARY KEY, analysis);
    CREATE TABLE IF NOT EXISTS samples ({_COLUMNS}, view, PRIMARY KEY (sample_id));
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

    def samples(self, **filters: Any) -> Iterator[Sample]:
        return (Sample.model_validate_json(line.json) for line in self.lines(**filters))

    def rows(self, **filters: Any) -> Iterator[Row]:
        return map(Row._make, self._select(f"{_COLUMNS} FROM samples", filters, _ORDER))

    def lines(self, **filters: Any) -> Iterator[Line]:
        no_card = "role = 'capture' AND face IS NULL AND json_extract(row, '$.corners') IS NULL"
        fields = f"sample_id, subject, reason, iif(face IS NULL, {no_card}, 0), {_JSON}"
        return map(Line._make, self._select(f"{fields} FROM {_DETAILED}", filters, _ORDER))

    def measured(self, **filters: Any) -> Iterator[Measured]:
        paths = ", ".join(f"'$.{name}'" for name in Measured._fields[1:-1])
        fields = f"{_COLUMNS}, json_extract(row, {paths}), template"
        for *row, values, template in self._select(f"{fields} FROM {_DETAILED}", filters, _ORDER):
            yield Measured._make([Row._make(row), *orjson.loads(values), template])

    def views(self, card_id: str) -> list[CardView]:
        fields = ", ".join(CardView._fields[:-6]) + ", view FROM samples"
        found = self._select(fields, {"card_id": card_id, "origin": "real"}, _ORDER)
        return [CardView(*labels, *orjson.loads(view)) for *labels, view in found]

    def count(self, **filters: Any) -> int:
        return int(self._select("count(*) FROM samples", filters).fetchone()[0])

    def lacking(self, sample_ids: Iterable[str]) -> list[str]:
        """Those of these ids that no row has."""
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT sample_id FROM samples)"
        return [each for (each,) in self._db.execute(query, [orjson.dumps([*sample_ids]).decode()])]

    def count_by(self, column: str, **filters: Any) -> Counter[Any]:
        """Count the samples that have each value of one of `Row`'s fields."""
        fields = f"{_known(column)}, count(*) FROM samples"
        return Counter(dict(self._select(fields, filters, "GROUP BY 1")))

    def groups(self, **filters: Any) -> list[SampleGroup]:
        alike = ", ".join([*SampleGroup._fields[:-2], "near_duplicate_of IS NOT NULL"])
        found = self._select(f"{alike}, count(*) FROM samples", filters, f"GROUP BY {alike}")
        return list(map(SampleGroup._make, found))

    def sources(self, only: Iterable[str] | None = None) -> dict[str, IndexedSource]:
        return dict(self.each_source(only))

    def each_source(self, only: Iterable[str] | None = None) -> Iterator[tuple[str, IndexedSource]]:
        """The same one by one, as a large dataset's would fill the memory."""
        query, values = "SELECT * FROM sources", []
        if only is not None:
            query, values = f"{query} WHERE sha256 {_AMONG}", [orjson.dumps(list(only)).decode()]
        for source, result_key, rows_key, crops, checksum in self._db.execute(query, values):
            yield source, IndexedSource(result_key, rows_key, crops.split(), checksum)

    def analysis(self, source: str) -> Analysis:
        query = "SELECT analysis FROM analyses WHERE sha256 = ?"
        return Analysis.model_validate_json(self._db.execute(query, [source]).fetchone()[0])

    def strays(self) -> list[StrayPortrait]:
        return list(map(StrayPortrait._make, self._db.execute("SELECT * FROM strays")))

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

    def put_rows(
        self, source: str, rows_key: str, rows: Iterable[tuple[Sample, Finding]]
    ) -> set[str | None]:
        """Replace a source's rows. If they differ, give the cards of the old and the new ones."""
        self._db.execute("UPDATE sources SET rows_key = ? WHERE sha256 = ?", [rows_key, source])
        new = {(s.card_id, _view(s, f), f.template, s.model_dump_json()): s for s, f in rows}
        query = f"SELECT card_id, view, template, row FROM {_DETAILED} WHERE source_sha256 = ?"
        if (old := set(self._db.execute(query, [source]))) == new.keys():
            return set()
        if old:
            self._drop_rows(source)
        for (_, view, template, row), sample in new.items():
            values = [*(getattr(sample, column) for column in Row._fields), view]
            self._db.execute(f"REPLACE INTO samples VALUES ({','.join('?' * len(values))})", values)
            details = [sample.sample_id, template, row]
            self._db.execute("REPLACE INTO details VALUES (?, ?, ?)", details)
        return {card_id for card_id, *_ in (*old, *new)}

    def mark_duplicate(self, sample_id: str, of: str | None) -> None:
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

    def _select(self, what: str, filters: dict[str, Any], then: str = "") -> sqlite3.Cursor:
        tests, values = ["1"], []
        for column, value in filters.items():
            is_many = isinstance(value, list | tuple | set | frozenset)
            tests.append(f"{_known(column)} {_AMONG if is_many else 'IS ?'}")
            values.append(orjson.dumps(list(value)).decode() if is_many else value)
        return self._db.execute(f"SELECT {what} WHERE {' AND '.join(tests)} {then}", values)


def _view(sample: Sample, finding: Finding) -> bytes:
    """The last fields of a `CardView`."""
    measures, place = finding.measures, (finding.source_size, finding.corners, finding.colours)
    return orjson.dumps([*place, measures.sharpness, measures.tilt_deg, sample.camera.taken_at])


def crops_of(analysis: Analysis) -> list[str]:
    return [path for finding in analysis.findings for path in (finding.card, finding.face) if path]


def _known(column: str) -> str:
    if column not in Row._fields:
        raise PcdataError(f"Samples cannot be filtered by '{column}'. Use: {_COLUMNS}.")
    return column
