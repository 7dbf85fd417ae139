"""The Python snippets of each page run from top to bottom, in an empty folder."""

import re
from pathlib import Path

import pytest
from processes import run

ROOT = Path(__file__).parents[2]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if SNIPPET.search(page.read_text("utf-8"))
]


def script_of(page):
    """The snippets on their own lines, so that a traceback points into the page."""
    text, script = page.read_text("utf-8"), ""
    for snippet in SNIPPET.finditer(text):
        script += "\n" * (text.count("\n", 0, snippet.start(1)) - script.count("\n")) + snippet[1]
    return script


def test_pages_are_found():
    assert ROOT / "docs/guide.md" in PAGES


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text(script_of(page), "utf-8")
    run(script, cwd=tmp_path, MPLBACKEND="agg", PYTHONUTF8=1)
