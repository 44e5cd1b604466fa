"""Reads a request's JSON body."""

from typing import TypeVar

from fastapi import Request
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from service.http.bodies import Body
from service.refusals import Problem, Refusal, malformed

JSON = "application/json"

B = TypeVar("B", bound=Body)


async def read_json(request: Request) -> bytes:
    # A page on another site can make a browser post any other type without asking first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        message = f"send the header Content-Type: {JSON}"
        raise Refusal(415, Problem(loc=["header", "content-type"], msg=message, type="not_json"))
    try:
        return await request.body()
    except ClientDisconnect:
        raise cut_short() from None


def parse(content: bytes, body: type[B]) -> B:
    """Parse and validate in one pass, where FastAPI's own body handling takes two."""
    try:
        return body.model_validate_json(content)
    except ValidationError as error:
        raise malformed(error) from None


def cut_short() -> Refusal:
    message = "the connection closed before the body was complete"
    return Refusal(400, Problem(loc=["body"], msg=message, type="incomplete"))
