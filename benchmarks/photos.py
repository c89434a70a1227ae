"""What a photo costs, beside decoding it and beside the paper's method."""

import shutil
from collections import Counter

import av
import cv2
import numpy as np
import PIL.Image
import pillow_heif

import pcdata
from benchmarks.accuracy import own_layout
from benchmarks.measure import command, cpu_ms, measure
from benchmarks.workspace import TOOLS, edit_recipe, kept, london, scratch, shoot, truth_of
from pcdata.imaging.decode import read_frame
from pcdata.store.store import Store

FEW = 4


def each_further_photo(cards, paths):
    """CPU of the two commands for all the photos, less that for a few; and the peak memory."""
    costs = []
    for chosen in (paths[:FEW], paths):
        lab = scratch(copy_of=cards)
        costs.append([command("ingest", lab, *chosen), command("build", lab, "--jobs", 1)])
    few, many = (sum(cost.cpu_s for cost in run) for run in costs)
    return 1000 * (many - few) / (len(paths) - FEW), costs[1][1].peak_mb, costs[0][1].peak_mb


def report(title, cards, paths, decode=lambda path: cv2.imread(str(path))):
    cost, peak, early_peak = each_further_photo(cards, paths)
    yardstick = np.mean([cpu_ms(decode, path) for path in paths])
    print(
        f"{title:18} {cost:5.0f} ms, decoding {yardstick:4.0f} ms ({cost / yardstick:.2f} ×); "
        f"{peak:.0f} MB ({early_peak:.0f} after {FEW})",
        flush=True,
    )


def converted(name, paths, suffix, size=None):
    def convert(folder):
        folder.mkdir()
        pillow_heif.register_heif_opener()
        for path in paths:
            picture = PIL.Image.fromarray(pcdata.read_image(path))
            options = (
                {"enc_params": {"preset": "ultrafast"}, "quality": 55}
                if suffix == ".heic"
                else {"quality": 90}
            )
            if size:
                picture = picture.resize((size[0], size[0] * 3 // 4), PIL.Image.Resampling.BICUBIC)
                top = (picture.height - size[1]) // 2
                picture = picture.crop((0, top, size[0], top + size[1]))
            picture.save(folder / f"{path.stem}{suffix}", **options)

    return sorted(kept(name, convert).iterdir())


def film(folder):
    """20 s at 1080p and 30 frames a second, passing over ten cards by hand."""
    folder.mkdir()
    store, rng = Store(london()), np.random.default_rng(0)
    table = cv2.resize(rng.integers(70, 140, (30, 200, 3), np.uint8), (11_400, 1700))
    for at, card_id in enumerate(store.cards.keys()[:10]):
        card = cv2.resize(
            pcdata.read_image(store.artwork_path(card_id)), (856, 540), interpolation=cv2.INTER_AREA
        )
        table[580:1120, 600 + at * 1020 :][:, :856] = cv2.convertScaleAbs(card, alpha=0.8, beta=15)
    with av.open(folder / "sweep.mp4", "w") as clip:
        stream = clip.add_stream(
            "libx264", 30, {"preset": "veryfast", "crf": "20"}, width=1920, height=1080
        )
        for n in range(600):
            x = 1000 + n * 15.5
            view = cv2.getRotationMatrix2D((x, 850), 9 * np.sin(n / 23), 1 + 0.12 * np.sin(n / 37))
            view[:, 2] += (960 - x, -310)
            frame = cv2.blur(cv2.warpAffine(table, view, (1920, 1080)), (1 + n * 7 % 11, 1))
            noise = rng.integers(0, 7, (1080, 1920, 1), np.uint8).repeat(3, axis=2)
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.add(frame, noise))))
        clip.mux(stream.encode())


def clip():
    lab = scratch(copy_of=london())
    pcdata.ingest(lab, kept("clip", film))
    cost, rows = command("build", lab), list(pcdata.open(lab).samples())
    accepted = Counter(row.card_id for row in rows if row.status == "accepted")
    wrong = set(accepted) - set(Store(lab).cards.keys()[:10])
    print(f"20 s clip {cost}: {len(accepted)} cards, {accepted.total()} frames, {len(wrong)} wrong")


def with_2000_cards(path):
    shutil.copytree(london(), path)
    edit_recipe(path, cards={"copies": 30})
    print("cards for 1,972 more", command("cards", path))


def workers(paths):
    walls = {}
    for jobs in (1, 2):
        for chosen in (paths[:FEW], paths):
            lab = scratch(copy_of=london())
            pcdata.ingest(lab, chosen)
            walls[jobs, len(chosen)] = command("build", lab, "--jobs", jobs).wall_s
    whole = walls[1, len(paths)] / walls[2, len(paths)]
    one, two = (walls[jobs, len(paths)] - walls[jobs, FEW] for jobs in (1, 2))
    print(
        f"two workers against one, {len(paths)} photos: {whole:.2f} ×, "
        f"and less start-up {one / two:.2f} ×"
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    shoots = {tier: shoot(london(), tier) for tier in ("normal", "hard", "spoiled")}
    normal, hard, spoiled = (sorted((s / "photos").iterdir()) for s in shoots.values())
    empty = {row["source"] for row in truth_of(shoots["spoiled"]) if not row["cards"]}
    report("normal tier", london(), normal)
    print(
        "the paper's method:",
        measure(TOOLS / "baseline.py", london(), shoots["normal"], scratch()).output.strip(),
    )
    report("hard tier", london(), hard)
    report("no card", london(), [path for path in spoiled if path.name in empty])
    report("2,040 cards", kept("london-2040", with_2000_cards), normal)
    report("HEIC", london(), converted("heic", normal[:28], ".heic"), read_frame)
    report("48 MP JPEG", london(), converted("48mp", normal[:28], ".jpg", (8064, 6048)))
    report("4K frame", london(), converted("4k", normal[:44], ".jpg", (3840, 2160)))
    report("1080p frame", london(), converted("1080p", normal[:44], ".jpg", (1920, 1080)))
    report("PNG", london(), converted("png", normal[:16], ".png"))
    own = london("own", cards={"layout": str(kept("layout", own_layout) / "layout.yaml")})
    report("no marks", own, sorted((shoot(own, "normal") / "photos").iterdir()))
    workers(normal + hard + spoiled)
    clip()
