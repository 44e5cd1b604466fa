"""What the manual names exists: its links, files, Python names, commands, routes and metrics.

Each test gathers its cases from all the pages, and fails if it finds none.
"""

import ast
import html
import re
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import pytest
from markdown_it import MarkdownIt

from docs import write_reference
from tests.commands import command_flags
from tests.deploy.monitoring import QUERIES

ROOT = Path(__file__).parents[1]
README, CHANGELOG = ROOT / "README.md", ROOT / "CHANGELOG.md"
PAGES = [README, CHANGELOG, *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("models/*/README.md")]
PACKAGES = "unbunch|service|training|sumo_bridge|benchmarks"
SOURCE_PATH = rf"(?<![\w/.-])(?:{PACKAGES}|tests|deploy|models|\.ci)/[\w/.-]*(?<!\.)"
DOTTED_NAME = rf"(?<![\w/.-])(?:{PACKAGES})(?:\.\w+)+"
COMMAND_LINE = r"(?<![\w/.-])(?<!from )unbunch ([a-z](?:\\\n|[^\n#&|;])*)"
ONLY_IN_THE_WHEEL = {"unbunch/shipped"}


@cache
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


def in_code(pattern):
    """Gives the matches in a page's code blocks and inline code."""

    def find(page):
        pieces = re.findall(r"<code.*?>(.*?)</code>", as_html(page), re.DOTALL)
        return re.findall(pattern, html.unescape("\n".join(pieces)))

    return find


def imported_names(page):
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.info == "python":
            for node in ast.walk(ast.parse(token.content)):
                if isinstance(node, ast.ImportFrom):
                    yield from (f"{node.module}.{each.name}" for each in node.names)


def assert_all(find, holds):
    cases = [(page.relative_to(ROOT), case) for page in PAGES for case in find(page)]
    assert cases
    assert [f"{page}: {case}" for page, case in cases if not holds(case)] == []


def resolves(name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def is_a_command(line):
    """A line may stop at a group of commands, such as `unbunch journal`."""
    words, known = line.split(), command_flags()
    for name in " ".join(words[:2]), words[0]:
        if name in known:
            return set(re.findall(r"(?<!\S)--[\w-]+", line)) <= known[name] | {"--help"}
    return any(name.split()[:1] == words for name in known)


def test_links_lead_to_a_file_and_a_heading():
    def leads_somewhere(link):
        path, anchor = link
        return (
            path.is_relative_to(ROOT) and path.exists() and (not anchor or anchor in anchors(path))
        )

    assert_all(links, leads_somewhere)


def test_every_page_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert set(PAGES) - linked <= {README}


def test_source_paths_exist():
    assert_all(
        in_code(SOURCE_PATH), lambda path: path in ONLY_IN_THE_WHEEL or (ROOT / path).exists()
    )


def test_python_names_exist(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)  # The benchmarks are not installed.
    assert_all(in_code(DOTTED_NAME), resolves)
    assert_all(imported_names, resolves)


def test_command_lines_name_real_commands_and_their_own_flags():
    assert_all(in_code(COMMAND_LINE), is_a_command)


@pytest.mark.parametrize("page", write_reference.PAGES, ids=lambda page: page.name)
def test_a_page_written_from_the_code_is_current(page):
    assert page.read_text(encoding="utf-8") == write_reference.PAGES[page](), "run `make reference`"


def test_every_option_says_what_it_is_for():
    commands = write_reference.all_commands().items()
    assert [
        (name, p.name) for name, command in commands for p in command.params if not p.help
    ] == []


def test_routes_are_the_services():
    routes = in_code(r"(?<!\d)/v1/[a-z/-]*[a-z]")
    assert_all(routes, set(routes(ROOT / "docs/reference/routes.md")).__contains__)


def test_metrics_are_the_services():
    """tests/deploy/test_live.py shows that the dashboard has just those of the service."""
    metric = r"\bunbunch_(\w+?)(?:_total|_bucket|_count|_sum)?\b"
    assert_all(in_code(metric), set(re.findall(metric, " ".join(QUERIES.values()))).__contains__)
