"""Labels, corners and verdicts against the truth of an independent virtual printer and phone."""

import json
from collections import Counter, defaultdict

import cv2
import numpy as np
import yaml
from PIL import Image, ImageDraw

import pcdata
from benchmarks.measure import cpu_ms, measure
from benchmarks.workspace import TOOLS, kept, london, scratch, shoot, truth_of
from pcdata.card.design.drawing import font

ATTACKS = {"swap": 34, "warp": 17, "morph": 17, "foreign-signature": 8}


def score(cards, photos, title):
    lab = scratch(copy_of=cards)
    pcdata.ingest(lab, photos / "photos")
    counts = pcdata.build(lab).counts
    table = json.loads(measure(TOOLS / "score.py", lab, photos, "--json").output)
    print(title, next(iter(table.values())), counts.reasons, flush=True)


def own_layout(folder):
    folder.mkdir()
    art = Image.new("RGB", (1712, 1080), (246, 244, 236))
    pen = ImageDraw.Draw(art)
    pen.rectangle((0, 0, 1712, 170), fill=(96, 30, 60))
    pen.text((50, 25), "Document Imaging Group", "white", font(88, True))
    for at, line in enumerate(["SPECIMEN", "Access level B2", "Not for travel"]):
        pen.text((330, 200 + 72 * at), line, (40, 40, 60), font(56, at == 0))
    pen.text((1140, 950), "Keep this card dry", (40, 40, 60), font(50))
    art.save(folder / "art.png")
    places = {"portrait_mm": [57, 11, 26, 34], "code_mm": [2.5, 24, 51, 27]}
    places |= {"qr_mm": [2.5, 10, 12, 12], "number_mm": [41, 10, 14, 7]}
    (folder / "layout.yaml").write_text(yaml.safe_dump({"background": "art.png", **places}))


def verdicts():
    cards = london("attacks", attacks=ATTACKS)
    listing = json.loads((cards / "print/cards.json").read_text())["cards"]
    kinds, photos = (
        {c["card_id"]: c["kind"] for c in listing},
        shoot(cards, "normal", 192, (1920, 1080)),
    )
    by_kind, scores, times = defaultdict(Counter), defaultdict(list), []
    cv2.setNumThreads(1)
    for photo in truth_of(photos):
        inputs = photos / "photos" / photo["source"], cards / "print/verifier.json"
        result, kind = pcdata.verify(*inputs), kinds[photo["cards"][0]["card_id"]]
        by_kind[kind][result.verdict] += 1
        scores[kind] += [] if result.score is None else [result.score]
        times.append(cpu_ms(pcdata.verify, *inputs))
    for kind, counts in by_kind.items():
        print(
            f"verify {kind}", dict(counts), np.percentile(scores[kind] or 0, [0, 50, 100]).round(2)
        )
    print("verify a 1080p frame, warm: median and most ms", np.percentile(times, [50, 100]).round())


if __name__ == "__main__":
    for tier in ("normal", "hard", "spoiled"):
        score(london(), shoot(london(), tier), tier)
    score(london("attacks", attacks=ATTACKS), shoot(london(), "normal"), "another dataset's cards")
    own = london("own", cards={"layout": str(kept("layout", own_layout) / "layout.yaml")})
    score(own, shoot(own, "normal"), "own layout")
    verdicts()
