"""Builds HTML and SVG as a tree, so that whatever users have named stays text."""

from xml.etree.ElementTree import Element


def tag(name: str, /, *content: Element | str, **attributes: object) -> Element:
    """`class_` is written as `class`, and `aria_label` as `aria-label`."""
    element = Element(
        name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    )
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def folded(summary: str, *content: Element) -> Element:
    return tag("details", tag("summary", summary), *content)


def legend(entries: list[tuple[str, str]]) -> Element:
    """Each entry is a mark's CSS class and its meaning."""
    keys = (tag("li", tag("i", class_=style), meaning) for style, meaning in entries)
    return tag("ul", *keys, class_="legend")


def definitions(terms: dict[str, str]) -> Element:
    return tag("dl", *(tag("div", tag("dt", term), tag("dd", terms[term])) for term in terms))
