"""The examples in the manual work.

A page's `python` blocks run in order, and so do the `$` lines of its `console` blocks, whose
output must contain what is shown. Each `yaml` block is a valid model or configuration.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamhmm import HMM
from streamhmm.service.config.config import load_config
from tests.models import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def with_blocks(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)


@with_blocks("python")
def test_python(page):
    exec("\n".join(blocks(page, "python")), {})


@with_blocks("console")
def test_commands(page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for example in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, *shown = example.splitlines()
        ran = subprocess.run(
            command, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": path}
        )
        assert ran.returncode == 0, ran.stderr
        for part in (part for line in shown for part in line.split("…")):
            assert part in ran.stdout + ran.stderr


@with_blocks("yaml")
def test_yaml(page):
    for block in blocks(page, "yaml"):
        (path := Path("config/example.yaml")).write_text(block)
        assert (
            HMM.load(path).states
            if "emission:" in block
            else load_config(path).load_feeds() is not None
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
