"""Writes SUMO's XML through ElementTree."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, indent, tostring


def element(tag: str, /, *children: Element, **attributes: object) -> Element:
    """An attribute's trailing underscore is dropped, as in `from_`."""
    parent = Element(tag, {name.rstrip("_"): str(value) for name, value in attributes.items()})
    parent.extend(children)
    return parent


def document(tag: str, children: Iterable[Element]) -> str:
    root = element(tag, *children)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def legible(name: str) -> str:
    """For users' text. XML cannot hold control characters, even escaped."""
    return "".join(c if c.isprintable() else " " for c in name)
