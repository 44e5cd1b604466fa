"""One kept-alive HTTP connection, for many small requests in a row."""

from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, urlsplit

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from unbunch.errors import ServiceError


class Unreachable(ServiceError):
    """No answer came, so the request may or may not have been carried out."""


class _Response:
    """Filled in by the parser."""

    def __init__(self) -> None:
        self.content = bytearray()
        self.complete = False

    def on_body(self, chunk: bytes) -> None:
        self.content += chunk

    def on_message_complete(self) -> None:
        self.complete = True


class Connection:
    """`http.client` only connects: its own parser, like httpx, takes longer than a decision."""

    def __init__(self, url: str, timeout_s: float, key: str | None = None) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise ServiceError("an API key has only printable ASCII characters")
        self._authorization = f"Authorization: Bearer {key}\r\n" if key else ""
        self._url = url
        try:
            parts = urlsplit(url)
            if not parts.hostname:
                raise ValueError
            connect = {"http": HTTPConnection, "https": HTTPSConnection}[parts.scheme]
            self._link: HTTPConnection = connect(parts.netloc, timeout=timeout_s)
            self._host = parts.netloc.encode("idna").decode()
        except (KeyError, ValueError, HTTPException):
            raise ServiceError(f"{url!r} is not a URL such as http://127.0.0.1:8000") from None
        self._prefix = quote(parts.path.rstrip("/"), safe="/%")

    def request(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        """The status and content of the answer. The request must be safe to send twice."""
        head = (
            f"{method} {self._prefix}{path} HTTP/1.1\r\nHost: {self._host}\r\n{self._authorization}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        message = head.encode() + body
        try:
            try:
                return self._exchange(message)
            except ConnectionError:  # Servers drop idle connections.
                return self._exchange(message)
        except (OSError, HttpParserError, HttpParserUpgrade) as error:
            raise Unreachable(f"cannot reach the service at {self._url}: {error}") from error

    def close(self) -> None:
        self._link.close()

    def _exchange(self, message: bytes) -> tuple[int, bytes]:
        response = _Response()
        parser = HttpResponseParser(response)
        try:
            if self._link.sock is None:
                self._link.connect()
            self._link.sock.sendall(message)
            while not response.complete:
                if not (received := self._link.sock.recv(65_536)):
                    raise ConnectionResetError("the connection closed before the answer was whole")
                parser.feed_data(received)
        finally:
            # Or a late answer would be taken for the next request's.
            if not response.complete:
                self.close()
        return parser.get_status_code(), bytes(response.content)
