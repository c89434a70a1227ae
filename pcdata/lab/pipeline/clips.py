"""A clip's findings: choose its views once, and read again only the frames that people correct."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from pcdata.imaging.decode import read_frame
from pcdata.imaging.video import parts_of
from pcdata.lab.pipeline.captures import Chosen, analyse_capture, no_card, with_strays
from pcdata.lab.pipeline.catalogue import Catalogue, catalogue_of
from pcdata.lab.pipeline.film import FilmView, choose_views, survey
from pcdata.lab.pipeline.job import Job, corrections_by_frame
from pcdata.model.records import SourceRecord
from pcdata.model.sample import ClipPlan, ClipView, Finding, Stray

Spread: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


def analyse_clip(
    catalogue: Catalogue, source: SourceRecord, job: Job, spread: Spread
) -> tuple[list[Finding], ClipPlan]:
    """Give a clip's findings, and the plan that they follow.

    The parts depend on the clip alone, so any number of workers gives the same findings.
    """
    path, earlier = catalogue.store.source_path(source), job.earlier
    job, parts = replace(job, earlier=None), parts_of(path)
    corrected = corrections_by_frame(job.corrections)
    if earlier and (plan := earlier.plan):
        found = [f.model_copy(update={"strays": ()}) for f in earlier.findings]
        again = {frame for frame, _ in corrected.items() ^ plan.corrected.items()}
        views = [view for view in plan.views if view.frame in again]
        strays = [s for s in earlier.strays if s.sample_id and s.frame not in again]
    else:
        # People's decisions never sway the choice. Their frames are read again afterwards.
        found, plan = _choose(Job(job.settings, job.source), parts, spread)
        again = {d.frame for d in (*job.decisions, *job.corrections) if d.frame is not None}
        views, strays = [view for view in plan.views if not view.passed or view.frame in again], []
    found = [finding for finding in found if finding.frame not in again]
    found += _examine(job, parts, spread, views, again)
    findings = list({finding.sample_id: finding for finding in found}.values())
    findings.sort(key=lambda f: (f.frame is None, f.frame, f.sample_id))
    named = {(finding.frame, finding.card_id) for finding in findings}
    strays += [stray for finding in findings for stray in finding.strays]
    strays += [  # erasure must know a card even if a closer look could not read it again
        Stray(frame=v.frame, layout_id=v.layout_id, corners=v.corners, card_id=v.card_id)
        for v in plan.views
        if v.card_id and not v.passed and (v.frame, v.card_id) not in named
        if v.card_id in catalogue.store.cards
    ]
    findings = [f.model_copy(update={"strays": ()}) if f.strays else f for f in findings]
    findings = findings or [no_card(source, None, read_frame(path).size)]
    plan = plan.model_copy(update={"corrected": corrected})
    return with_strays(findings, [*plan.strays, *strays]), plan


def _choose(job: Job, parts: list[range], spread: Spread) -> tuple[list[Finding], ClipPlan]:
    """The findings of the views that pass and of any damage, and the plan."""
    views, strays, found = list[FilmView](), list[Stray](), list[Finding]()
    for seen, noted, damage in spread(survey, [(job, part) for part in parts]):
        views += seen
        strays += noted
        found += damage

    def usable(some: list[FilmView]) -> list[FilmView]:
        tried = [view.planned(passed=True) for view in some]
        found.extend(_examine(job, parts, spread, tried, (), only_usable=True))
        named = {(finding.frame, finding.card_id) for finding in found}
        return [view for view in some if (view.frame, view.card_id) in named]

    good, poor = choose_views(views, job.settings.frames_per_card, usable)
    chosen = [v.planned(passed=False) for v in poor] + [v.planned(passed=True) for v in good]
    return found, ClipPlan(views=tuple(chosen), strays=tuple(strays))


def _examine(
    job: Job,
    parts: list[range],
    spread: Spread,
    views: list[ClipView],
    frames: Collection[int],
    *,
    only_usable: bool = False,
) -> list[Finding]:
    """Read these views, and whatever people decided on in these frames."""
    of_frame = defaultdict[int, list[ClipView]](list, {frame: [] for frame in frames})
    for view in views:
        of_frame[view.frame].append(view)
    of_part = ({n: of_frame[n] for n in part if n in of_frame} for part in parts)
    tasks = [Chosen(frames, only_usable) for frames in of_part if frames]
    return [finding for each in spread(partial(_read, job), tasks) for finding in each]


def _read(job: Job, chosen: Chosen) -> list[Finding]:
    catalogue = catalogue_of(job.settings)
    return analyse_capture(catalogue, catalogue.store.sources[job.source], job, chosen)
