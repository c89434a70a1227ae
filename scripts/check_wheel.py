"""Build the wheel, and run the demo from it outside the checkout."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGED = ("py.typed", "capture_rigs/office-laser.yaml", "schemas/manifest.schema.json")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch) / "site"

        def python(*words):
            environment = os.environ | {"PYTHONPATH": str(site)}
            subprocess.run(
                [sys.executable, *map(str, words)], cwd=scratch, env=environment, check=True
            )

        python("-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, ROOT)
        (wheel,) = Path(scratch).glob("*.whl")
        python("-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel)
        sources = {
            p.relative_to(ROOT) for p in (ROOT / "pcdata").rglob("*.*") if p.suffix != ".pyc"
        }
        wanted = sources | {Path("pcdata", name) for name in PACKAGED}
        if missing := sorted(str(path) for path in wanted if not (site / path).exists()):
            sys.exit(f"The wheel lacks {', '.join(missing)}")
        python("-c", f"import pcdata; assert pcdata.__file__.startswith({str(site)!r})")
        for command in ("build demo", "status demo", "export demo --out release"):
            python("-m", "pcdata", *command.split())


if __name__ == "__main__":
    main()
