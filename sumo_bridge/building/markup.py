"""Writes SUMO's XML."""

from collections.abc import Iterable
from xml.sax.saxutils import quoteattr


def element(tag: str, content: str = "", /, **attributes: object) -> str:
    """`content` is XML already. An attribute's trailing underscore is dropped, as in `from_`."""
    listed = "".join(
        f" {name.rstrip('_')}={quoteattr(_legible(str(value)))}"
        for name, value in attributes.items()
    )
    return f"<{tag}{listed}>{content}</{tag}>" if content else f"<{tag}{listed}/>"


def document(root: str, elements: Iterable[str]) -> str:
    head = '<?xml version="1.0" encoding="UTF-8"?>'
    return "\n".join([head, f"<{root}>", *elements, f"</{root}>", ""])


def _legible(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
