"""Finding all that a dataset holds of some people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pcdata.lab.pipeline.job import AnalysisSettings, Job
from pcdata.model.events import PortraitsJudged
from pcdata.model.ids import sample_id_of
from pcdata.model.progress import Progress, silent, track
from pcdata.model.reasons import fault_in
from pcdata.model.records import OriginalRecord, SourceRecord, SubjectRecord
from pcdata.model.sample import Analysis, Finding, Stray
from pcdata.store.store import Store
from pcdata.workers import Crashed, run_tasks, workers_for

ERASED = ("withdrawn", "replaced")  # why the journal says that a source is gone


@dataclass(frozen=True)
class AffectedSource:
    """A source that shows one of the people."""

    source: SourceRecord
    theirs: tuple[Finding, ...]
    guessed: tuple[Finding, ...]
    """Those of `theirs` that are known by their looks alone."""
    others: tuple[Finding, ...]
    """The other cards in it."""
    portraits: tuple[Stray, ...]
    """Theirs, where no code names them."""
    unexplained: tuple[Stray, ...]
    """Portraits that match no card for sure, and are taken for theirs."""
    other_portraits: tuple[Stray, ...]
    """Those that are, or may be, somebody else's."""
    cardless: frozenset[int | None]
    """The pages on which no card was found."""

    def surely_shows(self, frame: int | None) -> bool:
        doubtful = {stray.sample_id for stray in self.unexplained}
        sure = [finding for finding in self.theirs if finding.sample_id not in doubtful]
        return frame in {f.frame for f in sure} | {stray.frame for stray in self.portraits}

    @property
    def stays(self) -> bool:
        """Whether some of it is, or may be, somebody else's, so that a copy takes its place."""
        frames = self.cardless | {stray.frame for stray in self.unexplained}
        return bool(self.others or self.other_portraits) or not all(map(self.surely_shows, frames))


class PersonalRecords:
    """All that is held of these subjects, and of all whom the journal says have withdrawn."""

    def __init__(
        self, store: Store, subject_ids: Iterable[str] = (), answers: Iterable[PortraitsJudged] = ()
    ) -> None:
        """`answers` count as if the journal had them already."""
        self.store, self._ledger = store, store.journal.ledger()
        self.subject_ids = {*subject_ids, *self._ledger.withdrawn_subjects}
        is_new = self.subject_ids != self._ledger.withdrawn_subjects  # an old no was about others
        self._judged = {key: yes for key, yes in self._ledger.judged.items() if yes or not is_new}
        self._judged |= {answer.source: answer.are_withdrawn for answer in answers}
        self.subjects: list[SubjectRecord] = [
            store.subjects[key] for key in sorted(self.subject_ids) if key in store.subjects
        ]
        """Those whose erasure is not done. A subject's record is the last thing to go."""
        pictures = store.pictures.all().values() if self.subject_ids else ()
        self.pictures = [picture for picture in pictures if picture.people & self.subject_ids]
        """The lab's own that show or claim them. Its table may say so after they have gone."""

    @property
    def remain(self) -> bool:
        """Whether anything of theirs is stored, beside later photos of their cards."""
        return bool(self.subjects or self.pictures)

    @cached_property
    def card_ids(self) -> set[str]:
        """With the forgeries that show or claim them, and the cards that are erased already."""
        cards = self.store.cards.all().values() if self.remain else ()
        own = {card.card_id for card in cards if card.people & self.subject_ids}
        return own | self._ledger.withdrawn_cards

    @cached_property
    def originals(self) -> list[OriginalRecord]:
        originals = self.store.originals.all().values() if self.subjects else ()
        return [original for original in originals if original.subject_id in self.subject_ids]

    def affected_sources(self, jobs: int | None, progress: Progress) -> list[AffectedSource]:
        """List the sources that show them. The index must be up to date."""
        found = map(self._affected, self._analyses(jobs, progress))
        return sorted(filter(None, found), key=lambda each: (each.source.name, each.source.sha256))

    def doubtful_sources(self) -> Iterator[tuple[SourceRecord, list[int]]]:
        """Give the sources, and their frames, with a face of which only a person can tell."""
        index = self.store.index
        for key in sorted({key for key, card in index.strays() if not card}):
            analysis = index.analysis(key)
            strays = [s for s in analysis.strays if self._is_theirs(analysis, s) is None]
            if strays and key in self._ledger.sources:
                yield analysis.source, sorted({s.frame for s in strays if s.frame is not None})

    def _is_theirs(self, analysis: Analysis, stray: Stray) -> bool | None:
        """Whether a portrait that no code names is theirs, or None if that cannot be told."""
        identity = analysis.source.identity
        if stray.card_id:
            return stray.card_id in self.card_ids
        if identity in self._judged:
            return self._judged[identity]
        if stray.likeliest in self.card_ids:
            return True
        if identity not in self._ledger.after_withdrawal:  # it was compared with their cards
            return False if stray.likeliest or stray.is_foreign else None
        # Their cards were gone when it came, so it is known only by being on no other card. A clip
        # has so many sightings that one would err.
        return True if stray.is_foreign and not analysis.is_clip else None

    def _analyses(self, jobs: int | None, progress: Progress) -> Iterator[Analysis]:
        index, live = self.store.index, self._ledger.sources
        if self.remain:
            sources = list(index.sources())
            yield from self._set_aside(jobs, progress)
        else:  # only later photos of their cards can be new
            named = set(index.count_by("source_sha256", reason="withdrawn"))
            unnamed = {key for key, card in index.strays() if not card or card in self.card_ids}
            sources = sorted(named | unnamed)
        watcher = progress if len(sources) > 1000 else silent
        for source in track(sources, "Searching the sources", len(sources), watcher):
            if source in live:
                yield index.analysis(source)

    def _set_aside(self, jobs: int | None, progress: Progress) -> Iterator[Analysis]:
        """Files of undone batches and of interrupted ingests, which no build looks at."""
        from pcdata.lab.pipeline.analysis import analyse

        ledger, settings = self._ledger, self._settings
        fixes = [d for d in ledger.decisions.values() if d.after.is_correction]
        todo = [
            Job(settings, key, tuple(d for d in fixes if d.source == ledger.identity(key)))
            for key in self.store.sources.keys()  # noqa: SIM118
            if key not in ledger.sources and ledger.removed.get(key) not in ERASED
        ]
        results = run_tasks(analyse, todo, jobs=workers_for(4 * len(todo), jobs))
        for _, result in track(results, "Reading undone files", len(todo), progress):
            if not isinstance(result, Crashed):
                yield result

    def _affected(self, analysis: Analysis) -> AffectedSource | None:
        source, findings = analysis.source, analysis.findings
        named = [finding for finding in findings if self._names_them(source, finding)]
        rest = [finding for finding in findings if finding not in named]
        # In a clip that shows their card, an unnamed card is quite likely the same one again.
        likeliest = None if any(finding.frame is not None for finding in named) else 1
        said = [(stray, self._is_theirs(analysis, stray)) for stray in analysis.strays]
        portraits = [stray for stray, is_theirs in said if is_theirs and stray.card_id]
        unexplained = [stray for stray, is_theirs in said if is_theirs and not stray.card_id]
        other_portraits = [stray for stray, is_theirs in said if not is_theirs]
        placed = {stray.sample_id: is_theirs for stray, is_theirs in said}
        guessed = [
            finding
            for finding in rest
            if placed.get(finding.sample_id, self._keys & {*self._looks(finding)[:likeliest]})
        ]
        if not (named or guessed or portraits or unexplained):
            return None
        others = [finding for finding in rest if finding.corners and finding not in guessed]
        is_scan = len(findings) > 1
        return AffectedSource(
            source,
            (*named, *guessed),
            tuple(guessed),
            tuple(others),
            tuple(portraits),
            tuple(unexplained),
            tuple(other_portraits),
            frozenset(f.frame for f in rest if is_scan and f.problem == "no-card"),
        )

    def _names_them(self, source: SourceRecord, finding: Finding) -> bool:
        if finding.problem == "withdrawn" or finding.subject_id in self.subject_ids:
            return True
        decision = self._ledger.decisions.get(finding.sample_id)
        relabel = decision.after if decision else finding
        said = {finding.card_id, relabel.card_id, relabel.original_id}
        if source.truth and source.role == "capture":
            said.add(source.truth.get("card_id"))
        if said & self._keys:
            return True
        # A relabelled card keeps the sample id that its print gave it.
        printed = (sample_id_of(source.identity, finding.frame, key) for key in self.card_ids)
        return bool(decision and decision.after.card_id) and finding.sample_id in printed

    def _looks(self, finding: Finding) -> tuple[str, ...]:
        """What it looks like, best first, if its print does not say whose face it shows."""
        is_altered = fault_in(finding.measures, self.store.recipe.thresholds) == "portrait-differs"
        if not (self.remain and finding.card_id and finding.face and is_altered):
            return finding.candidates
        from pcdata.imaging.decode import read_image
        from pcdata.imaging.geometry import grey
        from pcdata.lab.pipeline.catalogue import catalogue_of

        catalogue = catalogue_of(self._settings)
        return catalogue.likeliest(grey(read_image(self.store.root / finding.face)))[:1]

    @cached_property
    def _settings(self) -> AnalysisSettings:
        return AnalysisSettings.of(self.store)

    @cached_property
    def _keys(self) -> set[str]:
        return self.card_ids | {original.original_id for original in self.originals}
