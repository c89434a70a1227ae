"""Putting one or more matchers through a protocol, on the same subjects and pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matcher import Matcher, save_arrays
from pcdata.biometrics.matchers.pretrained import PretrainedMatcher
from pcdata.biometrics.matchers.registry import make_matcher
from pcdata.biometrics.template_layout import template_kind
from pcdata.docface.settings import DocFaceOptions
from pcdata.lab.evaluation import forgeries
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.model_check import model_warnings
from pcdata.lab.evaluation.protocols.folds import (
    EVERYONE,
    LEAVING_OUT,
    MOST_TRAIN_PAIRS,
    NO_LIMIT,
    Fold,
    make_folds,
)
from pcdata.lab.evaluation.results import Evaluation, Figures, MatcherResult, TableRow
from pcdata.lab.evaluation.scoring import ScoredFold, pooled, score_folds
from pcdata.lab.evaluation.sources import Source
from pcdata.lab.evaluation.summary import figures, summarise
from pcdata.lab.evaluation.template_sizes import OnSmallerTemplates, table_1
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress


@dataclass(frozen=True)
class Plan:
    """What was asked of every matcher."""

    protocol: str
    folds: int
    max_pairs: int
    seed: int
    template: str
    as_card: bool
    table_1: bool

    @property
    def changes_templates(self) -> bool:
        return self.template != "full" or self.as_card or self.table_1

    @property
    def name(self) -> str:
        return f"{self.folds}-fold" if self.protocol == "k-fold" else self.protocol

    @property
    def changes(self) -> list[str]:
        """Words for the rest, or "" for what is the default."""
        template = self.template if self.template != "full" else ""
        return [template, "as-card" * self.as_card, f"seed-{self.seed}" if self.seed else ""]

    def check(self, matchers: Mapping[str, Matcher | DocFaceOptions], against: str) -> None:
        """Refuse what cannot be measured, before any work is done."""
        template_kind(self.template)
        if against not in ("originals", "selfies"):
            raise PcdataError(
                f"Captures cannot be matched to '{against}'. Use originals or selfies."
            )
        if self.protocol == "leave-instrument-out":
            raise PcdataError(
                "Only recaptures have instruments, and they make no pairs. Add --detector."
            )
        if against == "selfies" and (self.as_card or self.table_1):
            fix = "Leave out --as-card and --table-1, or the selfies"
            raise PcdataError(f"A card carries its original's template, not a selfie's. {fix}.")
        self.check_training("--table-1", self.table_1)
        self.check_training("--template", self.template != "full" and not self.as_card)
        for name, matcher in matchers.items():
            is_docface = isinstance(matcher, DocFaceOptions)
            if is_docface and against != "selfies":
                raise PcdataError("DocFace matches captures to selfies. Use --against selfies.")
            if self.changes_templates and (is_docface or isinstance(matcher, PretrainedMatcher)):
                fix = "Leave out --template, --as-card and --table-1"
                raise PcdataError(f"{name} compares pictures, not a card's template. {fix}.")
            self.check_training(name, not isinstance(matcher, Matcher) or matcher.needs_training)

    def check_training(self, name: str, needs_training: bool) -> None:
        if needs_training and self.protocol == EVERYONE:
            raise PcdataError(
                f"{name} must learn from some subjects, and --protocol everyone tests them all. "
                "Use --protocol k-fold, which tests each subject once, or a pretrained model."
            )


class Trial(NamedTuple):
    """One matcher's part in a study."""

    result: MatcherResult
    corpus: Corpus
    teachers: Corpus
    scored: Sequence[ScoredFold]
    matcher: Matcher

    def save_models(self, folder: Path) -> list[Path]:
        """Write what each fold learned."""
        if self.result.docface:
            return self.matcher.move_models(folder)  # type: ignore[attr-defined]
        paths = {
            folder / f"model-{n}.npz": f.model for n, f in enumerate(self.scored, 1) if f.model
        }
        for path, arrays in paths.items():
            save_arrays(path, arrays)
        return list(paths)


class Study:
    """`teachers` is the dataset that is trained on, which is usually the tested one itself."""

    def __init__(
        self, tested: Source, teachers: Source, plan: Plan, selfies: bool, progress: Progress
    ) -> None:
        self._plan, self._selfies, self._progress = plan, selfies, progress
        self._printed = tested
        sources = [tested] if teachers is tested else [tested, teachers]
        self._sources = [self._with_references(source) for source in sources]
        self._folds: dict[tuple[bool, int], list[Fold]] = {}
        self.trials: list[Trial] = []

    def run(
        self, matchers: Mapping[str, Matcher | DocFaceOptions], notes: Sequence[str], **run: Any
    ) -> Evaluation:
        """Measure each matcher. `run` holds the result's other fields."""
        self.trials = [self._trial(name, matcher) for name, matcher in matchers.items()]
        plan, results = self._plan, tuple(trial.result for trial in self.trials)
        said = [*notes, *self._left_out(), *(note for each in results for note in each.notes)]
        of_all = {
            "notes": tuple(dict.fromkeys(said)),
            "warnings": tuple(warning for each in results for warning in each.warnings),
        }
        return Evaluation(
            **dict(results[0]) | of_all,
            against="selfies" if self._selfies else "originals",
            template=plan.template,
            as_card=plan.as_card,
            seed=plan.seed,
            matchers=results,
            table_1=self._table_1(matchers) if plan.table_1 else (),
            **run,
        )

    def name(self) -> list[str]:
        """Give words for the matchers and their references."""
        words = ["-vs-".join(trial.result.matcher for trial in self.trials)]
        options = [trial.result.docface.options for trial in self.trials if trial.result.docface]
        return words + (options[0].changes() if options else ["selfies"] * self._selfies)

    def _with_references(self, source: Source) -> Source:
        source = source.against_selfies() if self._selfies else source
        corpus, what = source.corpus, LEAVING_OUT.get(self._plan.protocol, "device")
        return replace(source, corpus=corpus.with_people(devices=corpus.columns[what]))

    def _trial(self, name: str, chosen: Matcher | DocFaceOptions) -> Trial:
        """Embed the pictures, pair them, fit and score each fold, and sum up."""
        plan, tested, docface = self._plan, self._sources[0], None
        before = sum(source.cache.embedded for source in self._sources)
        if isinstance(chosen, DocFaceOptions):
            from pcdata.lab.evaluation.docface.matcher import DocFaceMatcher

            # Checkpoints lie with the people whom they were trained on, so withdrawal finds them.
            cache = self._sources[-1].cache.folder
            run = digest(tested.store.record.dataset_id, tested.origin, plan.name)
            chosen = docface = DocFaceMatcher(chosen, cache, run, plan.seed, self._progress)
        matcher = self._on_templates(chosen, plan.template)
        corpora = [
            s.embedded(matcher.embedder) if isinstance(matcher.embedder, Embedder) else s.corpus
            for s in self._sources
        ]
        clean = self._printed if len(self._printed.corpus.references) else tested
        warnings = (
            model_warnings(name, matcher, clean) if isinstance(matcher, PretrainedMatcher) else []
        )
        if docface and docface.options.fuse:
            corpora = [corpus.with_fused_references() for corpus in corpora]
        corpus, forged = corpora[0], forgeries.forged_probes(tested)
        folds = self._paired(corpora, NO_LIMIT if docface else MOST_TRAIN_PAIRS)
        score = partial(
            score_folds, corpus=corpus, folds=folds, teachers=corpora[-1], seed=plan.seed
        )
        attacks = forgeries.attack_pairs(corpus, forged)
        scored, notes = score(matcher, attacks=attacks, progress=self._progress), list[str]()
        if docface:
            scored, notes = docface.on_one_scale(scored)
        mmpmr, morph_notes = forgeries.morph_results(corpus, forged, scored, plan.seed)
        result = summarise(
            corpus,
            scored,
            plan.seed,
            notes + morph_notes,
            matcher=name,
            embedded=sum(source.cache.embedded for source in self._sources) - before,
            forgeries=forgeries.forgery_results(tested, corpus, forged, scored),
            mmpmr=mmpmr,
            docface=docface.details(scored, score) if docface else None,
            warnings=warnings,
        )
        return Trial(result, corpus, corpora[-1], scored, matcher)

    def _on_templates(self, matcher: Matcher, kind: str) -> Matcher:
        as_card = self._plan.as_card
        return OnSmallerTemplates(matcher, kind, as_card) if kind != "full" or as_card else matcher

    def _paired(self, corpora: Sequence[Corpus], most_train_pairs: int) -> list[Fold]:
        plan, key = self._plan, (corpora[0].merged_into is None, most_train_pairs)
        if key not in self._folds:
            self._folds[key] = make_folds(
                plan.protocol,
                corpora[0].people,
                corpora[-1].people,
                folds=plan.folds,
                seed=plan.seed,
                most_pairs=plan.max_pairs,
                most_train_pairs=most_train_pairs,
            )
        return self._folds[key]

    def _table_1(self, matchers: Mapping[str, Any]) -> tuple[TableRow, ...]:
        corpora, seed = [source.corpus for source in self._sources], self._plan.seed
        done = {(trial.result.matcher, self._plan.template): trial.result for trial in self.trials}

        def figures_of(name: str, matcher: Matcher, kind: str) -> Figures:
            if result := done.get((name, kind)):
                return Figures(**{field: getattr(result, field) for field in Figures.model_fields})
            folds, sized = (
                self._paired(corpora, MOST_TRAIN_PAIRS),
                self._on_templates(matcher, kind),
            )
            scored = score_folds(sized, corpora[0], folds, corpora[-1], seed=seed)
            return figures(pooled(scored), corpora[0].people, seed)

        return table_1({"ann": make_matcher("ann"), **matchers}, figures_of, self._progress)

    def _left_out(self) -> list[str]:
        source, before = self._printed, self._printed.corpus.people
        unmatched = before.may_test & ~self._sources[0].corpus.people.may_test
        counts = {
            "Subjects left out for having no selfie": len(
                np.unique(before.probe_subjects[unmatched])
            ),
            "Recaptures left out, as they make no genuine pairs": source.count(status="accepted")
            - source.count(status="accepted", presentation="direct"),
        }
        notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
        if self._selfies and not len(source.corpus.digital):
            notes.append("There is no digital baseline, as the release holds no originals.")
        return notes
