"""`export` against copying and hashing the same pictures, on generated rows.

python -m benchmarks.export  # 3,000 and 30,000 samples; needs 20 GB
"""

import argparse
import os

from loky import get_reusable_executor

from benchmarks.measure import command, measure
from benchmarks.scale import generate
from benchmarks.workspace import scratch

COPY_AND_HASH = """
import hashlib, pathlib, shutil, sys
out = pathlib.Path(sys.argv[2])
out.mkdir()
for path in pathlib.Path(sys.argv[1]).glob("*/*/*.*"):
    with open(shutil.copyfile(path, out / path.name), "rb") as copy:
        hashlib.file_digest(copy, "sha256")
"""


def compare(count):
    lab = generate(count)
    get_reusable_executor().shutdown()  # or its workers' time is counted when they end
    command("build", lab)
    pictures = list((lab / "samples").glob("*/*/*.*"))
    size_gb = sum(map(os.path.getsize, pictures)) / 1e9
    del pictures
    plain = measure("-c", COPY_AND_HASH, lab / "samples", scratch("release"))
    ours = command("export", lab, "--out", scratch("release"))
    scratch("release")
    print(f"{count:7,} samples, {size_gb:.1f} GB\n  copy and hash {plain}\n  export        {ours}")
    print(
        f"  {ours.wall_s / plain.wall_s:.2f} × the time, {ours.cpu_s / plain.cpu_s:.2f} × the CPU"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[3_000, 30_000])
    for count in parser.parse_args().counts:
        compare(count)
    scratch("scale")
