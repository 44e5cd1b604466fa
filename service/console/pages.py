"""The pages and the files that they load, with the headers that confine them to this service."""

from functools import cache
from pathlib import Path

from fastapi import Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from service.errors import ApiError, Problem

FOLDER = Path(__file__).with_name("static")
# Not `mimetypes`: on Windows it may call a script plain text, which browsers refuse to run.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
CONTENT_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(CONTENT_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

_TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER.parent), autoescape=True, undefined=StrictUndefined
)


def static_file(name: str) -> Response:
    if (content := _static_files().get(name)) is None:
        raise ApiError(404, Problem(loc=["path"], msg="no such file", type="unknown_file"))
    return Response(content, headers=HEADERS, media_type=MEDIA_TYPES[Path(name).suffix])


def start_page(simulation_id: str | None = None, root: str = "./", lost: bool = False) -> Response:
    """`root` leads back to `/`. Every address is relative, so that a proxy may add a prefix."""
    template = _TEMPLATES.get_template("start.html")
    content = template.render(simulation_id=simulation_id, root=root, lost=lost)
    return Response(content, 404 if lost else 200, HEADERS, MEDIA_TYPES[".html"])


@cache
def _static_files() -> dict[str, bytes]:
    """By name. Read once, so that no request's path ever reaches the file system."""
    return {path.name: path.read_bytes() for path in FOLDER.iterdir() if path.suffix in MEDIA_TYPES}
