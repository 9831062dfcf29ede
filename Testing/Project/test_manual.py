"""The demo, and every example in the manual that does not need the application."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from Testing import commands
from Testing.commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONSOLE_MARK = "# In Slicer's Python console"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def script(page):
    return "\n".join(block for block in blocks(page, "python") if not block.startswith(CONSOLE_MARK))


def command_lines(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith(tuple(commands.PACKAGES))]


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


def run_python(*arguments, folder):
    command, environment = [sys.executable, *map(str, arguments)], commands.environment()
    finished = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder / "demo-output", run_python("-m", "Examples.demo", folder=folder)


def test_the_demo_finds_the_truth_and_draws_both_results(demo):
    folder, printed = demo
    rows = re.findall(r"^  .{20} *(\S+) +(\d+\.\d+) +(-?\d+\.\d+)$", printed, re.M)
    assert len(rows) == 7, printed
    for found, deviation, true in rows:
        assert abs(float(found) - float(true)) < 3 * float(deviation) + 0.02, printed
    assert len(list(folder.glob("*/summary.png"))) == 2


@pages_with(script)
def test_the_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(script(page), encoding="utf-8")
    run_python("example.py", folder=tmp_path)


@pages_with(command_lines)
def test_the_commands_run_in_the_demos_folder(page, demo, tmp_path):
    folder = shutil.copytree(demo[0], tmp_path / "demo-output")
    for line in command_lines(page):
        finished = commands.run(*line, cwd=folder)
        assert finished.returncode == 0, shlex.join(line) + finished.stdout + finished.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
