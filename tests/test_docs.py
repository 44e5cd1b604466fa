"""The manual's links, source paths and Python names lead somewhere."""

import ast
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("models/*/README.md"))]
PACKAGES = "unbunch|service|training|sumo_bridge|benchmarks"
SOURCE_PATH = re.compile(rf"(?<![\w/.-])(?:{PACKAGES}|tests|deploy|models|\.ci)/[\w/.-]*(?<!\.)")
DOTTED_NAME = re.compile(rf"(?<![\w/.-])(?:{PACKAGES})(?:\.\w+)+")
ONLY_IN_THE_WHEEL = {"unbunch/shipped"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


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


def code(page):
    """The page's code blocks and inline code."""
    return "\n".join(re.findall(r"<code.*?>(.*?)</code>", as_html(page), re.DOTALL))


def imported_names(page):
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.info == "python":
            for node in ast.walk(ast.parse(token.content)):
                if isinstance(node, ast.ImportFrom):
                    yield from (f"{node.module}.{each.name}" for each in node.names)


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        assert path.is_relative_to(ROOT)
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_every_page_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert set(PAGES) - linked <= {README}


@each_page
def test_source_paths_exist(page):
    paths = set(SOURCE_PATH.findall(code(page))) - ONLY_IN_THE_WHEEL
    assert {path for path in paths if not (ROOT / path).exists()} == set()


@each_page
def test_python_names_exist(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)  # The benchmarks are not installed.
    for name in {*DOTTED_NAME.findall(code(page)), *imported_names(page)}:
        resolve_name(name)
