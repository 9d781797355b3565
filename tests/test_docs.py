"""Follows the docs as a newcomer would, page by page in one directory, on the toy corpus."""

import os
import re
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest

from tests import toy
from tests.commands import NARROW, ROOT, run_checked
from tests.fork_server import start_server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGE_ORDER = ["README", "corpora", "training", "translating", "scoring", "experiments", "own-tasks"]

# Only the length of training differs from what the page says.
SHORT_TRAINING = f"""#!/bin/sh
exec {Path(sys.executable).with_name("fairseq-train")} "$@" {" ".join(NARROW)} --max-tokens 800 \
  --max-update 60 --save-interval-updates 20 --validate-interval 99 --save-interval 99
"""


def read_code_blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_examples_run(corpus, tmp_path):
    shutil.copytree(corpus, tmp_path / "corpus")
    (tmp_path / "recipes").symlink_to(ROOT / "recipes")
    toy.write_lines(tmp_path / "bin/fairseq-train", [SHORT_TRAINING]).chmod(0o755)
    toy.write_lines(tmp_path / "web.ja", toy.get_lines("mono", "ja"))
    toy.write_lines(tmp_path / "baseline.ja", toy.get_lines("dev", "ja"))
    toy.write_lines(tmp_path / "news.tsv", (f"{r['ja']}\t{r['en']}" for r in toy.SPLITS["mono"]))
    for lang in ("ja", "en"):
        toy.write_lines(tmp_path / f"talks/test.{lang}", toy.get_lines("dev", lang)[:5])
    book = openpyxl.Workbook()
    for row in toy.SPLITS["train"]:
        book.active.append([row["ja"], row["zh"]])
    book.save(tmp_path / "memory.xlsx")

    search_path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, **start_server(), "PATH": search_path}
    pages = sorted(filter(read_code_blocks, PAGES), key=lambda page: PAGE_ORDER.index(page.stem))
    for language, code in (block for page in pages for block in read_code_blocks(page)):
        if language == "sh":  # an experiment finds fairseq-train by itself
            quick = " ".join(["--updates 5 --", *NARROW, "--max-tokens 800"])
            code = re.sub(r"(?m)^recipes/.*--jobs 2$", rf"\g<0> {quick}", code)
        runner = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
        run_checked(*runner, "-c", code, cwd=tmp_path, env=env)
    assert (tmp_path / "work/report.html").exists() and (tmp_path / "exported").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().replace("'", ""))
        assert not anchor or anchor in [each.lower().replace(" ", "-") for each in headings]
