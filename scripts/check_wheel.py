"""Install the wheel with the oldest libraries that it allows, and use it outside the checkout.

python scripts/check_wheel.py [git+file:///CHECKOUT]   # a URL is installed in the wheel's place
"""

import json
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGED = ("py.typed", "capture_rigs/office-laser.yaml", "schemas/manifest.schema.json")
COMMANDS = ("build demo", "status demo", "evaluate demo", "export demo --out release")
PAGES = {"capture demo": "pcdata", "view demo": "FiftyOne"}  # with a word of each one's title


def main():
    with tempfile.TemporaryDirectory() as scratch:
        python = install(Path(scratch), *sys.argv[1:])
        check_files(scratch)
        for command in COMMANDS:
            subprocess.run(
                [python, "-I", "-m", "pcdata", *command.split()], cwd=scratch, check=True
            )
        for command, title in PAGES.items():
            check_page([python, "-I", "-m", "pcdata", *command.split()], scratch, title)


def install(scratch, url=None):
    def uv(*words):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *words], check=True)

    python = scratch / "venv/bin/python"
    uv("venv", "--python", sys.executable, scratch / "venv")
    # Only what pyproject.toml names itself counts as direct, and so gets its oldest version.
    uv("pip", "install", "-p", python, "--resolution=lowest-direct", "-r", ROOT / "pyproject.toml")
    if not url:
        uv("build", "-p", python, "--wheel", "--out-dir", scratch, ROOT)
    uv("pip", "install", "-p", python, "--no-deps", url or next(scratch.glob("*.whl")))
    return python


def check_files(scratch):
    (site,) = Path(scratch).glob("venv/lib/*/site-packages")
    sources = {p.relative_to(ROOT) for p in (ROOT / "pcdata").rglob("*.*") if p.suffix != ".pyc"}
    wanted = sources | {Path("pcdata", name) for name in PACKAGED}
    if missing := sorted(str(path) for path in wanted if not (site / path).exists()):
        sys.exit(f"The wheel lacks {', '.join(missing)}")


def check_page(command, scratch, title):
    command = [*command, "--json", "--no-browser", "--port", "0"]
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE) as server:
        try:
            page = browser.open(json.loads(server.stdout.readline())["url"]).read().decode()
        finally:
            server.terminate()
    if title not in page or server.returncode:
        sys.exit(f"`{command[4]}` did not serve its page and end in good order")
    print(f"`{command[4]}` serves its page")


if __name__ == "__main__":
    main()
