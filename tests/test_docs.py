"""The manual's links lead somewhere, and every page is linked to."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/*/README.md"))]


def as_html(page):
    return MarkdownIt().enable("table").render(page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link and picture within the project."""
    for target in re.findall(r'<(?:a href|img src)="([^":]*)"', as_html(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"<h\d>(.*)</h\d>", as_html(page))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        assert path.is_relative_to(ROOT)
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_every_page_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert set(PAGES) - linked <= {README}
