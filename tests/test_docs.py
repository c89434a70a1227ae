import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

import pcdata
from pcdata.cli.app import app
from pcdata.model.ids import card_number

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def assert_parses(line):
    verb, *words = shlex.split(line.split(" | ")[0].removesuffix("&"), comments=True)[1:]
    if not verb.startswith("-"):
        COMMANDS[verb].make_context(verb, words)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    return folder, pcdata.build(folder)


def test_the_demo_is_simulated_and_ends_with_a_contact_sheet(demo):
    folder, report = demo
    assert report.counts.origins == {"simulated": 67}
    assert report.counts.accepted >= 60 and report.counts.review >= 4
    accepted = list(pcdata.open(folder).samples(status="accepted"))
    assert {sample.kind for sample in accepted} == {"genuine", "morph"}
    assert {sample.presentation for sample in accepted} == {"direct", "screen", "grey-copy"}
    assert pcdata.read_image(report.contact_sheet).shape[1] > 1000
    for sample in accepted:
        extra = re.search(r"extra-(\d+)", sample.source)
        assert sample.card_number == (
            int(extra[1]) if extra else card_number(sample.simulation["card_id"])
        )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, demo, tmp_path):
    shutil.copytree(demo[0], tmp_path / "demo")
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    run = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_exist_and_links_lead_somewhere(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("pcdata "):
            assert_parses(line)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_a_working_example(name):
    example = COMMANDS[name].epilog.removeprefix("Example: ").splitlines()[0]
    assert example.startswith(f"pcdata {name}")
    assert_parses(example)
