"""The manual's examples run, its links lead somewhere, and it lists every parameter."""

import re
import sys
import types
from pathlib import Path

import pytest

from boostcore._base.parameters import PARAMETER_NAMES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = types.ModuleType("notebook_of_the_page")
    monkeypatch.setitem(sys.modules, notebook.__name__, notebook)
    for number, example in enumerate(examples(page), 1):
        exec(compile(example, f"{name_of(page)}, example {number}", "exec"), vars(notebook))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_parameter_is_documented():
    text = (ROOT / "docs/parameters.md").read_text(encoding="utf-8")
    assert [name for name in PARAMETER_NAMES if f"| `{name}` |" not in text] == []
