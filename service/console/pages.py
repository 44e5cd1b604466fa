"""The console's static files, and the headers that keep a browser from trusting anything else."""

from pathlib import Path

from fastapi import Response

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
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(CONTENT_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def load_files() -> dict[str, bytes]:
    """By name. Read once, so that no request's path ever reaches the file system."""
    return {path.name: path.read_bytes() for path in FOLDER.iterdir() if path.suffix in MEDIA_TYPES}


def file_response(name: str, content: bytes) -> Response:
    return Response(content, headers=HEADERS, media_type=MEDIA_TYPES[Path(name).suffix])
