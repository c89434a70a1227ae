"""Large datasets, of generated rows: the findings of a few simulated photos, many times over."""

import sys
from itertools import cycle, islice

import numpy as np

import pcdata
from benchmarks.measure import command
from benchmarks.workspace import SEED, drawn_faces, edit_recipe, scratch, simulated
from pcdata.lab.pipeline.job import AnalysisSettings
from pcdata.model import events
from pcdata.model.ids import digest, sample_id_of
from pcdata.store.store import Store


def generate(count):
    lab = scratch("scale", copy_of=simulated(135, 1))
    edit_recipe(lab, simulate=[])
    store, rng = Store(lab), np.random.default_rng(SEED)
    models = [store.index.analysis(source) for source in store.index.sources()]
    models = [model for model in models if model.findings[0].template and model.findings[0].card_id]
    key, hashes = (
        AnalysisSettings.of(store).key_of(models[0], ()),
        [digest(n, length=64) for n in range(count)],
    )
    with store.index.transaction():
        for n, sha256 in enumerate(hashes):
            model, sample_id = models[n % len(models)], sample_id_of(sha256)
            seen = model.findings[0]
            template = np.frombuffer(seen.template, "<f4") * rng.normal(1, 0.03, 296).astype("<f4")
            changes = {"sample_id": sample_id, "template": template.tobytes()}
            changes["corners"] = tuple(
                map(tuple, (seen.corners + rng.uniform(-300, 300, 2)).tolist())
            )
            changes["face"] = f"samples/faces/{sample_id[:2]}/{sample_id}.png"
            changes["card"] = f"samples/cards/{sample_id[:2]}/{sample_id}.jpg"
            for kind in ("face", "card"):
                (lab / changes[kind]).parent.mkdir(exist_ok=True)
                (lab / changes[kind]).hardlink_to(lab / getattr(seen, kind))
            source = {"sha256": sha256, "name": f"IMG_{n:06d}.jpg", "origin": "real", "truth": None}
            analysis = {
                "source": model.source.model_copy(update=source),
                "findings": (seen.model_copy(update=changes),),
            }
            if n >= count - 100:  # `status` weighs the latest
                store.sources.put(sha256, analysis["source"])
            store.index.put_analysis(model.model_copy(update=analysis), key)
    store.journal.append(events.BatchOpened(batch=2, settings=events.BatchSettings(), request=""))
    for at in range(0, count, 200):
        store.journal.append(events.SourcesAdded(batch=2, sources=hashes[at : at + 200]))
    store.journal.append(events.BatchClosed(batch=2))
    return lab


def decide(lab, count):
    """Journal this many rejections, each as an entry of its own. Gives a sample's id."""
    store, said = Store(lab), {}
    rows = list(islice(store.index.rows(), count))
    for n, row in zip(range(count), cycle(rows)):
        (finding,) = store.index.analysis(row.source_sha256).findings
        before = said.get(row.sample_id, events.Curation())
        said[row.sample_id] = after = events.Curation(status="rejected", reason=f"reason {n}")
        place = {"sample_id": row.sample_id, "source": row.source_sha256, "frame": None}
        change = {"outline": finding.outline, "before": before, "after": after}
        store.journal.append(events.Decision(step=str(n), who="curator", **place, **change))
    pcdata.review(lab)  # which applies them
    return rows[0].sample_id


def decisions():
    for count in (0, 15_000):
        lab = generate(count)
        pcdata.build(lab)
        sample = decide(lab, 20_000)
        for words in (["reject", lab, sample, "--reason", "creased"], ["status", lab]):
            print(
                f"{count + 135:7,} {words[0] + ', 20,000 decided':24}", command(*words), flush=True
            )


def cards(count):
    pcdata.init(lab := scratch("scale"), drawn_faces(count))
    cost = command("cards", lab, "--jobs", 1)
    size = sum(path.stat().st_size for path in lab.rglob("*") if path.is_file())
    print(f"{count:7,} {'cards':24}", cost, f"{size / 1e9:.2f} GB on disk", flush=True)


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (30_000, 300_000)):
        lab = generate(count)
        for title, words in {
            "build, first rows": ["build"],
            "build, new threshold": ["build"],
            "build, nothing to do": ["build"],
            "status": ["status"],
            "evaluate": ["evaluate"],
            "withdraw": ["withdraw", "face-000", "--yes"],
        }.items():
            if "threshold" in title:
                edit_recipe(lab, thresholds={"max_glare": 0.21})
            print(f"{count:7,} {title:24}", command(words[0], lab, *words[1:]), flush=True)
    if not sys.argv[1:]:
        decisions()
        cards(1500)
        scratch("scale")
