"""The manual's code runs as written, and its links lead somewhere."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, str(page), "exec"), names)
    for link in re.findall(r"\]\((?!https?:|#)([\w./-]+)", text):
        assert (page.parent / link).exists(), link


def run_example(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_main_example_prints_an_estimate(monkeypatch, capsys):
    assert re.search(r"\d\.\d%", run_example("penguins.py", monkeypatch, capsys))


def test_the_paper_is_reproduced(tmp_path, monkeypatch, capsys):
    printed = run_example(
        "montalvao.py", monkeypatch, capsys, "--output", tmp_path, "--trials", 200
    )
    assert "0.300, 0.250" in printed
    assert (tmp_path / "montalvao.png").stat().st_size > 10_000
