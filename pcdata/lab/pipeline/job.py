"""One source's analysis: the task that a worker runs, and the key of its result."""

from dataclasses import dataclass

from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.events import Curation, Decision
from pcdata.model.ids import digest, sample_id_of
from pcdata.model.recipe import OutputSettings
from pcdata.model.records import SourceRecord
from pcdata.model.sample import Analysis, Finding
from pcdata.store.files import sha256_of
from pcdata.store.store import Store

ANALYSIS_VERSION = 3  # raise it when the same source would give other findings


@dataclass(frozen=True)
class Stage:
    """All that an analysis depends on, beside the source and what people corrected in it."""

    root: str
    output: OutputSettings
    frames_per_card: int
    common_key: str
    cards_key: str
    originals_key: str

    @classmethod
    def of(cls, store: Store) -> "Stage":
        recipe, withdrawn = store.recipe, sorted(store.journal.ledger().withdrawn_cards)
        return cls(
            root=str(store.root),
            output=recipe.output,
            frames_per_card=recipe.frames_per_card,
            common_key=digest(ANALYSIS_VERSION, recipe.output, store.record.dataset_id),
            cards_key=digest(
                store.record.dataset_id, store.cards.keys(), store.layouts.keys(), withdrawn
            ),
            originals_key=digest(store.originals.keys(), store.people().owners_key),
        )

    def key(self, corrections: tuple[Decision, ...], also: str) -> str:
        """`also` names by letter what else the result rests on, and is the key's prefix."""
        extra = {"c": self.cards_key, "f": self.frames_per_card, "o": self.originals_key}
        fixes = [
            (d.sample_id, d.after.card_id, d.after.original_id, d.after.corners)
            for d in corrections
        ]
        return f"{also}:{digest(self.common_key, fixes, *(extra[letter] for letter in also))}"

    def is_current(self, key: str | None, corrections: tuple[Decision, ...]) -> bool:
        return key is not None and key == self.key(corrections, key.partition(":")[0])

    def key_of(self, analysis: Analysis, corrections: tuple[Decision, ...]) -> str | None:
        """None for a result that must not be kept."""
        findings, role = analysis.findings, analysis.source.role
        if any(finding.problem == "crashed" for finding in findings):
            return None
        has_unnamed = any(f.source_size and not f.card_id for f in findings)
        uses = {
            "c": role == "capture" and (has_unnamed or any(not s.card_id for s in analysis.strays)),
            "f": any(finding.frame is not None for finding in findings),
            "o": role != "capture",
        }
        return self.key(corrections, "".join(letter for letter, used in uses.items() if used))


@dataclass(frozen=True)
class Job:
    stage: Stage
    source: str
    corrections: tuple[Decision, ...] = ()


def analyse(job: Job) -> Analysis:
    """Raises for a fault of the machine or the store, which says nothing about the photo."""
    from pcdata.lab.pipeline.catalogue import catalogue_of

    store = catalogue_of(job.stage.root, job.stage.cards_key).store
    source = store.sources[job.source]
    path = store.source_path(source)
    try:
        findings = _findings(job, source) if path.exists() else None
    except UnreadableFile as error:
        findings = [failed(source, error.reason, str(error))]
    except (PcdataError, OSError):
        raise
    except Exception as error:
        findings = [failed(source, "crashed", f"{type(error).__name__}: {error}")]
    if findings is None or (not findings[-1].source_size and sha256_of(path) != source.sha256):
        fix = f"Restore it from a backup, or ingest {source.name} again"
        raise PcdataError(f"{path} is damaged or missing. {fix}.")
    return Analysis(source=source, findings=tuple(findings))


def failed(source: SourceRecord, problem: str, detail: str | None = None) -> Finding:
    return Finding(
        sample_id=sample_id_of(source.identity),
        problem=problem,
        detail=detail,
        subject_id=source.subject_id if source.role != "capture" else None,
    )


def _findings(job: Job, source: SourceRecord) -> list[Finding]:
    from pcdata.lab.pipeline.captures import capture_findings
    from pcdata.lab.pipeline.catalogue import catalogue_of
    from pcdata.lab.pipeline.imported import analyse_portrait
    from pcdata.lab.pipeline.selfies import selfie_finding

    stage, sample_id = job.stage, sample_id_of(source.identity)
    catalogue = catalogue_of(stage.root, stage.cards_key)
    if source.role == "selfie":
        return [selfie_finding(catalogue.store, source, sample_id)]
    if source.role == "portrait":
        curation = job.corrections[-1].after if job.corrections else Curation()
        return [analyse_portrait(catalogue.store, source, sample_id, curation, stage.originals_key)]
    return capture_findings(catalogue, source, job.corrections, stage.output, stage.frames_per_card)
