"""What every report must stand, in real Chromium: any screen, A4 and Letter, and grey print."""

from io import BytesIO
from itertools import combinations
from unicodedata import normalize

from pypdf import PdfReader

from tests.browser import DESK, PHONE, serious_faults, watched_context

TEXTS = "found => found.map(each => each.textContent)"
LEGENDS = """legends => legends.map(legend => [...legend.querySelectorAll('path')].map(path => {
    const style = getComputedStyle(path);
    return {
        name: path.closest('li').textContent,
        shape: [path.getAttribute('d'), style.strokeDasharray],
        width: parseFloat(style.strokeWidth),
        rgb: style.color.match(/\\d+/g).map(Number),
    };
}))"""
GREY_STEP = 25
"""Of 255: two greys that a reader can tell apart."""


def check_report(browser, path):
    """Gives the words of its first screen."""
    with watched_context(browser) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.locator("img, script").count() == 0
        assert page.inner_text(".masthead").startswith("Unbunch")
        assert page.locator("header .about").bounding_box()["y"] < 300
        assert not (alike := alike_in_grey(page)), alike
        for paper in ("A4", "Letter"):
            assert not (faults := faults_in_print(page, paper)), faults
        page.eval_on_selector_all("details", "found => found.forEach(each => each.open = true)")
        for screen in (DESK, PHONE):
            page.set_viewport_size(screen)
            assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
        assert not (faults := serious_faults(page)), faults
        assert requests == [path.as_uri()]
        return " ".join(page.inner_text("header").split())


def faults_in_print(page, paper):
    """Words that the paper lacks, and headings at the foot of a sheet."""
    printed = PdfReader(BytesIO(page.pdf(format=paper))).pages
    sheets = [
        _letters(sheet.extract_text()).replace(f"{number}of{len(printed)}", "")
        for number, sheet in enumerate(printed, 1)
    ]
    whole = "".join(sheets)
    words = _texts(page, "th, td, dt, figcaption, svg[role=img]:not(.strips *, .beside *) text")
    headings = _texts(page, "h2, h3, h4, summary, figcaption, .legend, thead")
    lost = [f"lost: {text}" for text in words | headings if text not in whole]
    return lost + [f"parted: {text}" for text in headings for s in sheets if s.endswith(text)]


def alike_in_grey(page):
    """The pairs of a legend's marks that differ only in hue."""
    return [
        (one["name"], other["name"])
        for legend in page.eval_on_selector_all(".legend", LEGENDS)
        for one, other in combinations(legend, 2)
        if one["shape"] == other["shape"]
        and 0.75 < one["width"] / other["width"] < 1 / 0.75
        and abs(_grey(*one["rgb"]) - _grey(*other["rgb"])) < GREY_STEP
    ]


def _texts(page, selector):
    return set(map(_letters, page.eval_on_selector_all(selector, TEXTS))) - {""}


def _letters(text):
    """A line may be broken anywhere, a style may change the case, and a font join f and i."""
    return "".join(normalize("NFKC", text).lower().split())


def _grey(red, green, blue):
    return 0.299 * red + 0.587 * green + 0.114 * blue
