"""A dataset's folder. `store/` and the recipe are precious; all else can be rebuilt."""

import os
import secrets
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path

from filelock import FileLock, Timeout

from pcdata.model.errors import PcdataError
from pcdata.model.events import ResultsSaved, SubjectRenamed
from pcdata.model.ids import digest, keyed_digest
from pcdata.model.layout import Layout
from pcdata.model.progress import Progress, silent
from pcdata.model.recipe import Recipe
from pcdata.model.records import (
    FORMAT_VERSION,
    CardRecord,
    DatasetRecord,
    NameRecord,
    OriginalRecord,
    PictureRecord,
    SourceRecord,
    SubjectRecord,
)
from pcdata.model.settings_file import read_settings
from pcdata.model.shell import quoted
from pcdata.model.terms import Split
from pcdata.store.files import atomic_path, write_atomic
from pcdata.store.index import Index
from pcdata.store.journal import Journal
from pcdata.store.migration import migrate, needs_migration, read_marker
from pcdata.store.people import People, SubjectShelf
from pcdata.store.personal_data import Derived
from pcdata.store.shelf import Shelf

MARKER = "store/dataset.json"
HOME_LINK = ".home"  # in a stand-in, to the read-only dataset that it stands for


class Store:
    def __init__(self, name: str | Path) -> None:
        self.root = Path(name).resolve()
        self.argument = quoted(name)
        """The dataset as a command names it."""
        if not Store.exists(name):
            beside = (path.parts[-3] for path in self.root.parent.glob(f"*/{MARKER}"))
            fix = f"Check the path, or make one with `pcdata init {self.argument} --originals DIR`"
            raise PcdataError(f"There is no dataset at {name}. {did_you_mean(name, beside)}{fix}.")
        precious = self.root / "store"
        self.record = read_marker(precious)
        self.journal = Journal(precious / "journal", self.record.dataset_id, self._lock("journal"))
        if needs_migration(precious, self.record):
            migrate(precious, self.record, self.journal)
            self.record = read_marker(precious)
        self.subjects = SubjectShelf(precious, self.people)
        self.originals = Shelf(
            precious / "originals", OriginalRecord, corrections=lambda: self.people().original
        )
        self.layouts = Shelf(precious / "layouts", Layout)
        self.pictures = Shelf(
            precious / "pictures", PictureRecord, corrections=lambda: self.people().picture
        )
        self.cards = Shelf(
            precious / "cards",
            CardRecord,
            corrections=lambda: partial(self._corrected_card, self.people()),
        )
        self.sources = Shelf(
            precious / "sources",
            SourceRecord,
            fan_out=True,
            corrections=lambda: lambda r: self.people().source(r) if r.subject_id else r,
        )
        self.key_path = precious / "keys" / "issuer.pem"
        self.cache = self.root / "cache"
        self.crops = self.root / "samples"
        self.evaluations = Derived.EVALUATIONS.within(self.root)
        self.print_folder = self.root / "print"
        self.manifest_path = self.root / "manifest.jsonl"
        self.selfies_path = self.root / "selfies.jsonl"
        self._writer = self._lock("writer")

    @staticmethod
    def exists(name: str | Path) -> bool:
        return (Path(name) / MARKER).exists()

    @classmethod
    def create(cls, name: str | Path, recipe_text: str, *, beside: str = "") -> "Store":
        root = Path(name)
        check_vacant(root, but=beside)
        record = DatasetRecord(
            format_version=FORMAT_VERSION,
            dataset_id=secrets.token_hex(8),
            secret=secrets.token_hex(16),
        )
        if not (root / "recipe.yaml").exists():
            write_atomic(root / "recipe.yaml", recipe_text.encode())
        write_atomic(root / MARKER, record.model_dump_json().encode())
        store = cls(root)
        make_issuer_key(store.key_path)  # now, so that every copy of the dataset has the same
        return store

    @cached_property
    def recipe(self) -> Recipe:
        return read_settings(self.root / "recipe.yaml", Recipe)

    @cached_property
    def index(self) -> Index:
        return Index(self.cache / "index.sqlite")

    def close(self) -> None:
        """Let go of the index, as Windows needs before its file can be deleted."""
        if "index" in vars(self):
            vars(self).pop("index").close()

    def index_is_sound(self) -> bool:
        try:
            self.index.check()
        except PcdataError:
            return False
        return True

    def delete_index(self) -> None:
        self.close()
        for path in self.cache.glob("index.sqlite*"):
            path.unlink()

    def resolve(self, recipe_path: str) -> Path:
        home = (self.root / HOME_LINK).resolve() if self.is_stand_in else self.root
        return home / Path(recipe_path).expanduser()

    @property
    def is_stand_in(self) -> bool:
        """Whether this is a folder of links to a read-only dataset, whose changes will not last."""
        return (self.root / HOME_LINK).is_symlink()

    @property
    def is_release(self) -> bool:
        """Whether this stands in for a release, which has rows and crops, and nothing to build."""
        return self.is_stand_in and not Store.exists(self.root / HOME_LINK)

    @property
    def is_held(self) -> bool:
        """Whether this thread is within `exclusive`."""
        return self._writer.is_locked

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """Make a folder for passing files, which an erasure finds if the command is killed."""
        (folder := Derived.SCRATCH.within(self.root)).mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=folder)

    def as_recorded(self, path: Path) -> str:
        """From the dataset's folder if it lies within, so that it holds after a move."""
        path = path.resolve()
        path = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return path.as_posix().encode(errors="replace").decode()

    def remember_results(self, path: Path) -> None:
        """Before they are written, so that none exist which `withdraw` cannot name."""
        is_ours = path.resolve().is_relative_to(self.evaluations)
        if not is_ours and self.as_recorded(path) not in self.journal.ledger().results:
            self.journal.append(ResultsSaved(path=self.as_recorded(path)))

    def source_path(self, source: SourceRecord) -> Path:
        return self.sources.path(source.sha256, source.suffix)

    def original_path(self, original: OriginalRecord) -> Path:
        return self.originals.path(original.original_id, original.suffix)

    def picture_path(self, picture: PictureRecord) -> Path:
        return self.pictures.path(picture.picture_id, picture.suffix)

    def _corrected_card(self, people: People, card: CardRecord) -> CardRecord:
        """Since it was printed, the lab may have corrected its picture's kind and people."""
        card = people.card(card)
        if not card.picture_id or card.picture_id not in self.pictures:
            return card
        picture = self.pictures[card.picture_id]
        # A correction may leave the card claiming one person and showing another.
        is_swap = picture.kind == "genuine" and picture.pictured != (card.subject_id,)
        kind = "swap" if is_swap else picture.kind
        return card.model_copy(update={"kind": kind, "pictured": picture.pictured})

    def artwork_path(self, card_id: str) -> Path:
        return self.cards.path(card_id, ".png")

    def people(self) -> People:
        return self.journal.ledger().people

    def subject_id(self, name: str) -> str:
        """The id of whoever has or had this name, in any letter case or Unicode form."""
        people, name_id = self.people(), self._name_id(name)
        return people.person(people.aliases.get(name_id, name_id))

    def names_of(self, subject_id: str) -> list[str]:
        return self.subjects.names_of(subject_id)

    def rename_subject(self, subject_id: str, name: str) -> None:
        """Give a subject a new name. Their id stays, and the old name still leads to them."""
        holder, name_id = self.subject_id(name), self._name_id(name)
        if holder != subject_id and (holder in self.subjects or holder in self.people().withdrawn):
            raise PcdataError(f"Another subject has or had the name '{name}'. Choose another.")
        record = NameRecord(name=unicodedata.normalize("NFC", name.strip()))
        self.subjects.later_names.put(name_id, record)
        self.journal.append(SubjectRenamed(subject_id=subject_id, name_id=name_id))

    def _name_id(self, name: str) -> str:
        return keyed_digest(self.record.secret, "subject", subject_key(name))

    def newcomers(self, names: Iterable[str]) -> list[SubjectRecord]:
        """Make, without storing them, the records of those who are new and have not withdrawn."""
        known, records = {*self.subjects.keys(), *self.people().withdrawn}, list[SubjectRecord]()
        first = self.subjects.next_position()
        for name in sorted(names, key=lambda name: (digest(subject_key(name)), name)):
            if (key := self.subject_id(name)) not in known:
                known.add(key)
                name, position = unicodedata.normalize("NFC", name), first + len(records)
                records.append(SubjectRecord(subject_id=key, name=name, position=position))
        return records

    def add_subjects(self, given_splits: Mapping[str, Split | None]) -> dict[str, SubjectRecord]:
        """Record those who are new, and return all by name, less those who have withdrawn."""
        ids = {name: self.subject_id(name) for name in given_splits}
        given = {key: given_splits[name] for name, key in sorted(ids.items(), reverse=True)}
        for record in self.newcomers(ids):
            key = record.subject_id
            self.subjects.add(key, record.model_copy(update={"given_split": given[key]}))
        withdrawn = self.people().withdrawn
        return {name: self.subjects[key] for name, key in ids.items() if key not in withdrawn}

    @contextmanager
    def exclusive(self, progress: Progress = silent, *, wait: bool = True) -> Iterator[None]:
        """Be the only command that changes this dataset. Raises Busy if told not to wait."""
        try:
            self._writer.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise Busy(f"Another command is changing {self.root.name}. Try again.") from None
            progress("Waiting for another command on this dataset", 0, 0)
            self._writer.acquire()
        try:
            yield
        finally:
            self._writer.release()

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.root / ".locks" / name, is_singleton=True)


class Busy(PcdataError):
    """Another command holds the dataset."""


def did_you_mean(name: str | Path, known: Iterable[str]) -> str:
    """Ask about the known name that is like a folder's, if any is."""
    spelt = {each.casefold(): each for each in known}
    close = get_close_matches(Path(name).name.casefold(), spelt, 1, cutoff=0.75)
    return f"Did you mean {quoted(Path(name).with_name(spelt[close[0]]))}? " if close else ""


def is_writable(name: str | Path) -> bool:
    return all(os.access(folder, os.W_OK) for folder in (name, Path(name, "store")))


def check_vacant(root: Path, *, but: str = "") -> None:
    """A new dataset's folder may hold a recipe already, and the entry that `but` names."""
    if Store.exists(root):
        raise PcdataError(f"{root} is a dataset already. Use it, or choose another name.")
    if root.is_file() or {path.name for path in root.glob("[!.]*")} - {"recipe.yaml", but}:
        raise PcdataError(f"{root} holds other files. Choose a new or an empty folder.")


def make_issuer_key(path: Path) -> None:
    """Write a new signing key, readable by its owner only."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = Ed25519PrivateKey.generate()
    with atomic_path(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


def subject_key(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()
