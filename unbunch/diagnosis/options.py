"""The command-line options that say how recorded service is judged."""

from typing import Annotated

import typer

from unbunch.core.tables import ON_TIME_S
from unbunch.errors import UnbunchError

OnTime = Annotated[
    str, typer.Option(metavar="FROM..UNTIL", help="On time is this many seconds late.")
]
ON_TIME = "{:g}..{:g}".format(*ON_TIME_S)


def on_time_window(text: str) -> tuple[int, int]:
    return whole_range("--on-time", text, "-60..300, in seconds")


def whole_range(flag: str, text: str, example: str) -> tuple[int, int]:
    try:
        first, last = map(int, text.split(".."))
    except ValueError:
        raise UnbunchError(f"{flag} {text!r} is not like {example}") from None
    return first, last
