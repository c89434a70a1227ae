"""Kills at random moments, and a disk that fills: both must end in the undisturbed manifest.

`python -m benchmarks.faults FOLDER` also fills FOLDER, which should be a small disk of its own
(about 100 MB).
"""

import contextlib
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

import pcdata
from benchmarks.commands import inputs
from benchmarks.measure import command
from benchmarks.workspace import SEED, scratch

KILLS = 30


def killed(words, after_s):
    """Whether the command was still running, and was killed with its workers."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "pcdata", *map(str, words)], **quiet)
    time.sleep(after_s)
    if process.poll() is not None:
        return False
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    return True


def finish(lab, photos):
    seconds = command("ingest", lab, photos).wall_s, command("build", lab).wall_s
    return (lab / "manifest.jsonl").read_bytes(), seconds


def kills(cards, photos, expected, seconds):
    rng, count, rounds = random.Random(SEED), 0, 0
    while count < KILLS:
        lab = scratch(copy_of=cards)
        count += killed(["ingest", lab, photos], rng.uniform(0.5, 1) * seconds[0])
        command("ingest", lab, photos)
        count += sum(killed(["build", lab], rng.uniform(0.1, 1) * seconds[1]) for _ in range(2))
        if pcdata.status(lab).up_to_date:
            assert (lab / "manifest.jsonl").read_bytes() == expected, "it only looks finished"
        assert finish(lab, photos)[0] == expected
        rounds += 1
    print(f"{count} kills in {rounds} runs: each ended in the undisturbed manifest")


def full_disk(cards, photos, expected, disk):
    for room_mb in (0, 5, 15, 25, 30, 35, 40):
        lab = shutil.copytree(cards, disk / "lab")
        (disk / "ballast").write_bytes(
            bytes(max(0, shutil.disk_usage(disk).free - room_mb * 2**20))
        )
        for words in (["ingest", lab, photos], ["build", lab]):
            command(*words, allowed=(0, 2))
        (disk / "ballast").unlink()
        assert finish(lab, photos)[0] == expected
        shutil.rmtree(lab)
    print("a disk that filled at 7 points and was freed ended in the undisturbed manifest")


if __name__ == "__main__":
    cards, photos = inputs(15) / "lab", inputs(15) / "photos"
    expected, seconds = finish(scratch(copy_of=cards), photos)
    if sys.argv[1:]:
        full_disk(cards, photos, expected, Path(sys.argv[1]))
    kills(cards, photos, expected, seconds)
