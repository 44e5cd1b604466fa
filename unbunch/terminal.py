"""Keeps users' text from steering the terminal."""


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Control characters are spelled out."""
    kept = "\n" if keep_lines else ""
    return "".join(c if c.isprintable() or c in kept else repr(c)[1:-1] for c in text)
