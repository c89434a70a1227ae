"""Time and memory of a process and its workers."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil
from loky import get_reusable_executor


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float  # of the largest single process
    output: str

    def __str__(self):
        return f"{self.wall_s:7.2f} s {self.cpu_s:7.2f} s CPU {self.peak_mb:5.0f} MB"


def measure(*words, allowed=(0,)):
    """Run Python with these arguments."""
    get_reusable_executor().shutdown()  # or its workers would end, and be counted, meanwhile
    before, started, peak = os.times(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([sys.executable, *map(str, words)], stdout=out, stderr=errors)
        while True:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(member.memory_info().rss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired):
                status = process.wait(0.02 if time.perf_counter() - started < 2 else 0.1)
                break
        wall, after = time.perf_counter() - started, os.times()
        out.seek(0), errors.seek(0)
        if status not in allowed:
            raise subprocess.SubprocessError(f"{words} failed:\n{errors.read()}")
        return Cost(wall, sum(after[2:4]) - sum(before[2:4]), peak / 1e6, out.read())


def command(*words, allowed=(0,)):
    return measure("-m", "pcdata", *words, allowed=allowed)


def cpu_ms(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - started)
