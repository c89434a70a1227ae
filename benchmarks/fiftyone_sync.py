"""FiftyOne at scale, on generated rows: first sync, plain `add_samples`, reopening, decisions."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import requests

from benchmarks.measure import command
from benchmarks.scale import generate
from benchmarks.workspace import scratch
from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.copies import Place, own_folder
from pcdata.fiftyone_app.sync import object_id
from pcdata.store.store import Store

DECISIONS = 10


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


def decide_over_http(url, sample_id):
    """As the App does: run the operator, then fetch the first page of the grid."""
    server, _, name = url.partition("/datasets/")
    call = {"operator_uri": "@pcdata/curation/reject", "dataset_name": name}
    call |= {"selected": [str(object_id(sample_id, "photo"))], "params": {"reason": "creased"}}
    page = f'samples(dataset: "{name}", view: [], filter: {{group: {{slice: "photo"}}}})'
    with requests.Session() as web:
        web.trust_env = False
        assert "Saved" in web.post(f"{server}/operators/execute", json=call).text
        answer = web.post(f"{server}/graphql", json={"query": f"{{{page} {{__typename}}}}"})
        assert "errors" not in answer.json()


def reopen_and_decide(lab, chosen):
    words = [sys.executable, "-m", "pcdata", "view", lab, "--no-browser", "--port", "0", "--json"]
    with ExitStack() as running:
        with timed("reopening"):
            view = running.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE))
            running.callback(view.terminate)
            url = json.loads(view.stdout.readline())["url"]
        with timed("a decision, through the server", len(chosen)):
            for sample_id in chosen:
                decide_over_http(url, sample_id)


if __name__ == "__main__":
    lab = generate(int(sys.argv[1]) if sys.argv[1:] else 15_000)
    command("build", lab)
    sync_both_ways(lab)
    rows = Store(lab).index.rows(origin="real")
    reopen_and_decide(lab, [row.sample_id for row in rows][:DECISIONS])
    scratch("scale")
