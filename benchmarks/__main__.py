"""`make bench`, or `make bench ARGS="photos scale"` for some. Run it on a quiet machine."""

import subprocess
import sys

from benchmarks.workspace import TEST_DATA

SELF_CONTAINED = {
    "commands": ["commands"],
    "scale": ["scale"],
    "matchers": ["matchers", "speed"],
    "simulation": ["simulation", "speed"],
    "export": ["export"],
    "fiftyone": ["fiftyone_sync"],
}
WITH_TEST_DATA = {
    "accuracy": ["accuracy"],
    "hard": ["hard_captures"],
    "photos": ["photos"],
    "reading": ["reading"],
}
ON_REQUEST = {"faults": ["faults"], "fuzz": ["fuzz"]}

ALL = SELF_CONTAINED | WITH_TEST_DATA | ON_REQUEST
names = sys.argv[1:] or [*SELF_CONTAINED, *(WITH_TEST_DATA if TEST_DATA.is_dir() else ())]
if unknown := set(names) - set(ALL):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(ALL)}.")
failed = []
for name in names:
    module, *arguments = ALL[name]
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
