"""How fast `capture` and `verify --live` are, with a film as Chromium's camera.

    python benchmarks/live.py capture DATASET FILM.mjpeg    # changes DATASET: give it a copy
    python benchmarks/live.py verify DATASET FILM.mjpeg

A frame's delay runs from taking it until its outlines are drawn. `build` then tells how many of
the captures are accepted and distinct.
"""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

_WATCH = """
window.frames_ = [];
const pen = CanvasRenderingContext2D.prototype, {drawImage, scale} = pen;
let taken = null;
pen.drawImage = function (...all) { taken = performance.now(); drawImage.apply(this, all); };
pen.scale = function (...all) {
  const began = taken, verdict = document.getElementById("verdict");
  if (began) queueMicrotask(() => frames_.push([began, performance.now(), verdict.textContent]));
  scale.apply(this, all);
};
"""


def cpu_s(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("verb", choices=["capture", "verify"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("film", type=Path)
    parser.add_argument("--seconds", type=float, default=21)
    args = parser.parse_args()
    live = ["--live", "--verifier", args.dataset / "print/verifier.json"]
    command = [sys.executable, "-m", "pcdata", args.verb, "--json", "--no-browser", "--port", "0"]
    command += [args.dataset] if args.verb == "capture" else live
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-video-capture={args.film.resolve()}")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as driver:
        try:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": 390, "height": 750})
            page.add_init_script(_WATCH)
            page.goto(json.loads(server.stdout.readline())["url"])
            page.get_by_role("button", name="Start").click()
            children = psutil.Process().children(recursive=True)
            parts = [[p for p in children if (p.pid == server.pid) == own] for own in (True, False)]
            before = np.array([cpu_s(part) for part in parts])
            time.sleep(args.seconds)
            frames = page.evaluate("frames_")
            each_ms = 1000 * ([cpu_s(part) for part in parts] - before) / len(frames)
            print(page.text_content("#tally"), f"in {args.seconds} s and {len(frames)} frames")
        finally:
            server.send_signal(signal.SIGINT)
    delays = np.percentile([end - began for began, end, _ in frames], [50, 95, 100])
    print("Delay in ms: median {:.0f}, p95 {:.0f}, most {:.0f}".format(*delays))
    print("CPU in ms a frame: server {:.0f}, browser {:.0f}".format(*each_ms))
    if verdicts := [(end - frames[0][0], said) for _, end, said in frames if said]:
        print(f"First verdict after {verdicts[0][0]:.0f} ms:", {said for _, said in verdicts})


if __name__ == "__main__":
    main()
