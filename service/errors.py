"""Errors that refuse a whole request, and the one shape in which they say why."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse
from pydantic import ValidationError
from typing_extensions import TypedDict

from unbunch.errors import CommandError

MAX_PROBLEMS = 20
MAX_NAME_LENGTH = 64


class Problem(TypedDict):
    loc: list[str | int]
    msg: str
    type: str


class Problems(TypedDict):
    """Why a request was refused. It changed nothing."""

    detail: list[Problem]


class ApiError(Exception):
    def __init__(
        self, status: int, *problems: Problem, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(problems[0]["msg"])
        self.status = status
        self.body: Problems = {"detail": list(problems)}
        self.headers = headers

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, self.headers)


def malformed(error: ValidationError) -> ApiError:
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
    return ApiError(422, *problems)


def refused_command(error: CommandError) -> ApiError:
    kind = "conflict" if error.conflict else "value_error"
    problem = Problem(loc=["body", error.field], msg=str(error), type=kind)
    return ApiError(409 if error.conflict else 422, problem)


def unknown_vehicle(where: str) -> ApiError:
    message = "this vehicle has not reported lately"
    return ApiError(404, Problem(loc=[where, "vehicle_id"], msg=message, type="unknown"))


def unavailable() -> ApiError:
    """The cause is for the log: it names files and hosts, and anyone may ask /readyz."""
    message = "the journal is failing, so nothing was accepted: send it again shortly"
    return _try_again(message, "journal_failing")


def overloaded() -> ApiError:
    message = "the service is overloaded, so nothing was accepted: send it again shortly"
    return _try_again(message, "overloaded")


def _try_again(message: str, kind: str) -> ApiError:
    return ApiError(503, Problem(loc=[], msg=message, type=kind), headers={"Retry-After": "1"})
