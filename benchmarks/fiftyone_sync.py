"""FiftyOne at scale, on generated rows: first sync, plain `add_samples`, reopening, reviewing."""

import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from statistics import median

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.measure import command
from benchmarks.scale import generate
from benchmarks.workspace import scratch
from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.copies import Place, own_folder
from pcdata.store.store import Store

DECISIONS, PACE_MS = 30, 500
ONLY_ACCEPTED = """__foo__.executeOperator("set_view", {view: [
    {_cls: "fiftyone.core.stages.Match", kwargs: [["filter", {status: "accepted"}]]}]})"""
# From the key until the frame that shows another sample has been drawn.
TIME_NEXT_KEY = """void (window.drawn = new Promise((resolve) => {
    const heading = () => document.querySelector(".pcdata-review h2").textContent, old = heading();
    const look = () => heading() === old ? requestAnimationFrame(look)
        : setTimeout(() => resolve(performance.now() - window.pressed));
    requestAnimationFrame(look);
}))"""


def family(process):
    return [process, *process.children(recursive=True)]


def cpu_s(process):
    return sum(sum(member.cpu_times()[:4]) for member in family(process))


@contextmanager
def timed(title, times=1):
    """Of this process and all that it started."""
    me, done, peaks = psutil.Process(), threading.Event(), [0]

    def watch():
        while not done.wait(0.5):
            with suppress(psutil.Error):
                peaks.append(sum(member.memory_info().rss for member in family(me)))

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), cpu_s(me)
    yield
    wall, cpu = (time.perf_counter() - wall) / times, (cpu_s(me) - cpu) / times
    done.set()
    print(f"{title:32}{wall:7.2f} s {cpu:7.2f} s CPU {max(peaks) / 1e6:5.0f} MB", flush=True)


def plain_samples(fo, dataset):
    """The same values, as FiftyOne's own objects."""
    labels = {"outline": fo.Polyline, "landmarks": fo.Keypoint, "metadata": fo.ImageMetadata}
    ignored = ("group", "created_at", "last_modified_at")
    for document in dataset._sample_collection.find():
        fields = {k: v for k, v in document.items() if k[0] != "_" and k not in ignored}
        fields = {name: value for name, value in fields.items() if value is not None}
        for name in labels.keys() & fields.keys():
            fields[name] = labels[name](**{k: v for k, v in fields[name].items() if k[0] != "_"})
        group = fo.Group(id=str(document["group"]["_id"]), name=document["group"]["name"])
        yield fo.Sample(group=group, **fields)


def sync_both_ways(lab):
    store = Store(lab)
    with fiftyone_database(own_folder(store)) as fo:
        from pcdata.fiftyone_app.mirror import Mirror

        with timed("first sync"):
            mirror = Mirror.open(store, Place(folder=own_folder(store)))
        plain = fo.Dataset()
        plain.add_group_field("group", default="photo")
        with timed("plain add_samples"):
            plain.add_samples(plain_samples(fo, mirror.dataset), progress=False)
        assert len(plain) == len(mirror.dataset)
        plain.delete()


def reopen_and_review(lab):
    """Rejects accepted samples in the Review panel, at a key every half second."""
    words = [sys.executable, "-m", "pcdata", "view", lab, "--review", "--no-browser", "--json"]
    with ExitStack() as running:
        with timed("reopening"):
            view = subprocess.Popen([*words, "--port", "0"], stdout=subprocess.PIPE)
            running.enter_context(view)
            running.callback(view.terminate)
            url = json.loads(view.stdout.readline())["url"]
        chromium = running.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(300_000)
        page.add_init_script("addEventListener('keydown', (e) => (pressed = e.timeStamp), true)")
        page.goto(url)
        page.wait_for_selector(".pcdata-review h2")
        page.evaluate(ONLY_ACCEPTED)
        page.wait_for_selector(".pcdata-review .chip.accepted")
        print(page.inner_text(".pcdata-review .count"))
        waits_ms = []
        with timed("a decision, until it is saved", DECISIONS):
            for _ in range(DECISIONS):
                page.wait_for_timeout(PACE_MS)
                page.evaluate(TIME_NEXT_KEY)
                page.keyboard.press("r")
                waits_ms.append(page.evaluate("window.drawn"))
            page.wait_for_selector(".pcdata-review .message:has-text('Saved')")
        print(f"key to next sample: median {median(waits_ms):.0f} ms, most {max(waits_ms):.0f} ms")


if __name__ == "__main__":
    lab = generate(int(sys.argv[1]) if sys.argv[1:] else 15_000)
    command("build", lab)
    sync_both_ways(lab)
    reopen_and_review(lab)
    scratch("scale")
