"""Requests that are turned away whole, and the one shape in which they are told why."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse
from pydantic import ValidationError
from typing_extensions import TypedDict

MAX_PROBLEMS = 20
MAX_NAME_LENGTH = 64


class Problem(TypedDict):
    loc: list[str | int]
    msg: str
    type: str


class Problems(TypedDict):
    """Why a request was refused. It changed nothing."""

    detail: list[Problem]


class Refusal(Exception):
    def __init__(
        self, status: int, *problems: Problem, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(problems[0]["msg"])
        self.status = status
        self.body: Problems = {"detail": list(problems)}
        self.headers = headers

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, self.headers)


def malformed(error: ValidationError) -> Refusal:
    """A 422. It never echoes the input, which may be huge or, like NaN, not valid JSON."""
    found = error.errors(include_url=False, include_context=False, include_input=False)
    problems = (
        Problem(
            loc=["body", *(p if isinstance(p, int) else p[:MAX_NAME_LENGTH] for p in each["loc"])],
            msg=each["msg"].removeprefix("Value error, "),
            type=each["type"],
        )
        for each in found[:MAX_PROBLEMS]
    )
    return Refusal(422, *problems)


def unavailable() -> Refusal:
    """The cause is for the log: it names files and hosts, and anyone may ask /readyz."""
    message = "the journal is failing, so nothing was accepted: send it again shortly"
    return _try_again(message, "journal_failing")


def overloaded() -> Refusal:
    message = "the service is overloaded, so nothing was accepted: send it again shortly"
    return _try_again(message, "overloaded")


def _try_again(message: str, kind: str) -> Refusal:
    return Refusal(503, Problem(loc=[], msg=message, type=kind), headers={"Retry-After": "1"})
