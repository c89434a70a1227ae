"""`evaluate --matcher docface`: captured ID photos against selfies."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcdata.docface.backbones import Backbone, load_backbone
from pcdata.docface.runtime import choose_device
from pcdata.docface.settings import DocFaceOptions
from pcdata.docface.siblings import Siblings
from pcdata.lab.evaluation.corpus import Corpus
from pcdata.lab.evaluation.docface.comparisons import compare
from pcdata.lab.evaluation.docface.corpus import Selfies, against_selfies, read_selfies
from pcdata.lab.evaluation.docface.faces import DatasetFaces, dataset_faces
from pcdata.lab.evaluation.docface.folds import Trainer, on_one_scale, training_key, verification
from pcdata.lab.evaluation.results import DocFaceResult, Evaluation
from pcdata.lab.evaluation.run import Run
from pcdata.lab.evaluation.scoring import ScoredPairs, pooled
from pcdata.model.arrays import Array
from pcdata.model.ids import digest
from pcdata.model.progress import track
from pcdata.store.files import atomic_path
from pcdata.store.personal_data import Derived


def evaluate_docface(run: Run, options: DocFaceOptions) -> Evaluation:
    tuning, device, selfies = options.tuning(), choose_device(options.accelerator), _selfies(run)
    corpus, reference_of, notes = against_selfies(run.dataset.corpus, selfies, fuse=options.fuse)
    folds = run.plan(corpus, most_train_pairs=2**62)
    run.progress("Loading the base model", 0, 0)
    backbone = load_backbone(tuning.backbone, run.seed).to(device)
    faces = _faces(run, corpus, selfies, reference_of, backbone, tuning.tunes_all_layers)
    # Checkpoints are kept with the people whom they were trained on, so withdrawal finds them.
    asked = run.sources[0].store.record.dataset_id, run.dataset.origin, run.protocol, len(folds)
    key = digest(backbone.fingerprint(), training_key(tuning), options.fuse, run.seed, *asked)
    work = Derived.FEATURES.within(run.sources[-1].store.root) / f"training-{key}"
    base = Siblings(backbone, all_layers=tuning.tunes_all_layers, shared=True)
    trainer = Trainer(
        backbone, base, corpus.people, faces[-1], faces[0], work, run.seed, run.progress
    )
    models = [work / f"model-{number}.safetensors" for number in range(1, len(folds) + 1)]
    planned = track(zip(folds, models, strict=True), "Folds", len(folds), run.progress)
    outcomes = [trainer.run_fold(fold, tuning, model) for fold, model in planned]
    scored, scale_notes = on_one_scale(outcomes)
    details = DocFaceResult(
        **dict(verification(pooled(scored))),
        options=options,
        base=verification(ScoredPairs.joined([outcome.base for outcome in outcomes])),
        validations=tuple(outcome.validation for outcome in outcomes),
        variants=tuple(compare(trainer, outcomes, options)),
    )
    result = run.finish(corpus, scored, docface=details, notes=notes + scale_notes)
    for model in models:
        with atomic_path(Path(str(result.report)).with_name(model.name)) as scratch:
            shutil.move(model, scratch)
    shutil.rmtree(work)
    return result


def _selfies(run: Run) -> list[Selfies]:
    """Of each dataset, whose subjects the corpus numbers one dataset after the other."""
    selfies, first = [], 0
    for store, dataset in run.sources:
        own = read_selfies(store, dataset)
        selfies.append(replace(own, subjects=own.subjects + first))
        first += len(dataset.subjects)
    return selfies


def _faces(
    run: Run,
    corpus: Corpus,
    selfies: Sequence[Selfies],
    reference_of: Array,
    backbone: Backbone,
    all_layers: bool,
) -> list[DatasetFaces]:
    is_used = corpus.people.may_train | corpus.people.may_test
    faces, first_probe, first_selfie = [], 0, 0
    for (store, dataset), own in zip(run.sources, selfies, strict=True):
        probes = first_probe + np.arange(len(dataset.corpus.probes))
        faces.append(
            dataset_faces(
                Derived.FEATURES.within(store.root),
                backbone,
                corpus,
                probes[is_used[probes]],
                own,
                reference_of[first_selfie:],
                all_layers=all_layers,
                jobs=run.jobs,
                progress=run.progress,
            )
        )
        first_probe, first_selfie = first_probe + len(probes), first_selfie + len(own.faces)
    return faces
