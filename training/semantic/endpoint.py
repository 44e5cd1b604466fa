"""Asks a language model behind an OpenAI-compatible API, and keeps its answers for a rerun."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import urllib3
from urllib3.exceptions import HTTPError, LocationParseError, MaxRetryError
from urllib3.util import Retry, Timeout, Url, parse_url

from unbunch.errors import EmbeddingError

KEY_VARIABLE = "UNBUNCH_ENDPOINT_KEY"
RETRIES = Retry(
    total=5,
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=1.0,
    raise_on_status=False,
)
TIMEOUT = Timeout(connect=10.0, read=120.0)
ASKINGS = 3
"""Of one question, for a server that ignores the schema."""
MAX_REPLY_BYTES = 1_000_000


class Endpoint:
    """`answers` is a file that gains a line with each answer, and is read by the next run."""

    def __init__(self, url: str, model: str, key: str, answers: Path) -> None:
        self._url, self._model, self._key = _completions_url(url), model, key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise EmbeddingError(f"{KEY_VARIABLE} has characters that no key has")
        self._answers = answers
        self._sampling = {"temperature": 0}
        """For answers that repeat. It is dropped once the model has refused it."""
        self._pool = urllib3.PoolManager(retries=RETRIES, timeout=TIMEOUT)

    def choose(self, prompts: Sequence[str], words: Sequence[str]) -> list[str]:
        chosen = []
        try:
            with self._pool, self._answers.open("a+", encoding="utf-8", errors="replace") as file:
                file.seek(0)
                known = dict(line.partition(" ")[::2] for line in file.read().splitlines())
                for prompt in prompts:
                    asked = hashlib.sha256(json.dumps([self._model, prompt]).encode()).hexdigest()
                    if known.get(asked) not in words:
                        known[asked] = self._ask(prompt, words)
                        # The line break comes first, since a killed run may have left half a line.
                        print(f"\n{asked} {known[asked]}", end="", file=file, flush=True)
                    chosen.append(known[asked])
        except OSError as error:
            raise EmbeddingError(f"cannot write {self._answers}: {error.strerror}") from None
        return chosen

    def _ask(self, prompt: str, words: Sequence[str]) -> str:
        schema = {
            "type": "object",
            "properties": {"answer": {"type": "string", "enum": list(words)}},
            "required": ["answer"],
            "additionalProperties": False,
        }
        # Some servers give JSON only if the prompt asks for it, and some ignore the schema.
        form = " or ".join(json.dumps({"answer": word}) for word in words)
        request: dict[str, object] = {
            "model": self._model,
            "messages": [{"role": "user", "content": f"{prompt}\nReply only with JSON: {form}"}],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "tag", "strict": True, "schema": schema},
            },
        }
        for _ in range(ASKINGS):
            reply = self._post(request)
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                text = json.loads(reply)["choices"][0]["message"]["content"]
                word = json.loads(text[text.rindex("{") : text.rindex("}") + 1])["answer"]
                if word in words:
                    return str(word)
        raise self._failure(
            f"answered with none of {', '.join(words)}, so it may not support `json_schema`", reply
        )

    def _post(self, request: dict[str, object]) -> str:
        try:
            response = self._pool.request(
                "POST",
                self._url.url,
                json=request | self._sampling,
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                redirect=False,
                preload_content=False,
            )
            with response:
                reply = response.read(MAX_REPLY_BYTES).decode(errors="replace")
        except HTTPError as error:
            cause = error.reason if isinstance(error, MaxRetryError) else error
            raise self._failure(f"did not answer ({type(cause).__name__})") from None
        if response.status in (400, 422) and self._sampling and "temperature" in reply.lower():
            self._sampling = {}
            return self._post(request)
        if response.status != 200:
            hint = f" (check {KEY_VARIABLE})" if response.status in (401, 403) else ""
            raise self._failure(f"answered {response.status}{hint}", reply)
        return reply

    def _failure(self, what: str, reply: str = "") -> EmbeddingError:
        """A server may quote the key, and the URL's query may hold another."""
        for secret in filter(None, (self._key, json.dumps(self._key)[1:-1], self._url.query)):
            reply = reply.replace(secret, "***")
        said = f": {' '.join(reply.split())[:300]}" if reply else ""
        return EmbeddingError(
            f"{self._url.netloc}{self._url.path} {what}{said}\n"
            "The answers so far are kept: run the command again to go on."
        )


def _completions_url(base: str) -> Url:
    with suppress(LocationParseError):
        url = parse_url(base)
        if url.scheme in ("http", "https") and url.host and not url.auth:
            path = (url.path or "").rstrip("/").removesuffix("/chat/completions")
            return url._replace(path=f"{path}/chat/completions")
    raise EmbeddingError(
        f"--endpoint must be like http://localhost:11434/v1, with any key in {KEY_VARIABLE}"
    )
