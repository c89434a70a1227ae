"""From a source to its findings: what a worker does."""

from pcdata.imaging.formats import is_video
from pcdata.lab.pipeline.captures import analyse_capture
from pcdata.lab.pipeline.catalogue import catalogue_of
from pcdata.lab.pipeline.clips import Spread, analyse_clip
from pcdata.lab.pipeline.job import Job, failed
from pcdata.lab.pipeline.portraits import analyse_portrait, analyse_selfie
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.events import Curation
from pcdata.model.ids import sample_id_of
from pcdata.model.sample import Analysis
from pcdata.store.files import sha256_of


def analyse(job: Job, spread: Spread = map) -> Analysis:
    """Read one source. `spread` works as `map` does, and may share a clip among workers.

    A fault of the machine or the store says nothing about the source, and is raised.
    """
    catalogue = catalogue_of(job.settings)
    store, source = catalogue.store, catalogue.store.sources[job.source]
    path, sample_id = store.source_path(source), sample_id_of(source.identity)
    fix = f"Restore it from a backup, or ingest {source.name} again"
    damaged = PcdataError(f"{path} is damaged or missing. {fix}.")
    if not path.exists():
        raise damaged
    is_clip, plan = source.role == "capture" and is_video(path), None
    try:
        if is_clip:
            findings, plan = analyse_clip(catalogue, source, job, spread)
        elif source.role == "capture":
            findings = analyse_capture(catalogue, source, job)
        elif source.role == "selfie":
            findings = [analyse_selfie(store, source, sample_id)]
        else:
            curation = job.corrections[-1].after if job.corrections else Curation()
            originals_key = job.settings.originals_key
            findings = [analyse_portrait(store, source, sample_id, curation, originals_key)]
    except UnreadableFile as error:
        findings = [failed(source, error.reason, str(error))]
    except (PcdataError, OSError):
        raise
    except Exception as error:
        findings = [failed(source, "crashed", f"{type(error).__name__}: {error}")]
    if not findings[-1].source_size and sha256_of(path) != source.sha256:
        raise damaged
    return Analysis(source=source, findings=tuple(findings), is_clip=is_clip, plan=plan)
