"""Tells a dispatcher what a command would do to the gaps, before they give it."""

from typing_extensions import TypedDict

from service.console.facts import Describer
from service.errors import refused_command
from unbunch.dispatch.commands import Command
from unbunch.errors import CommandError


class GapChangeFacts(TypedDict):
    """At the first stop where a trip would leave at another time, or not at all.

    The gaps run from the bus ahead of it to the bus behind, before any new advice.
    """

    route_id: str
    trip_id: str
    stop_id: str
    stop_name: str
    usual_s: int
    before_s: list[int]
    after_s: list[int]


class Preview(TypedDict):
    """One change for each direction of a route whose buses would move, the soonest first."""

    changes: list[GapChangeFacts]


def preview(describe: Describer, command: Command) -> Preview:
    try:
        changes = describe.fleet.preview(command)
    except CommandError as error:
        raise refused_command(error) from None
    return {
        "changes": [
            {
                "route_id": change.route_id,
                "trip_id": change.trip_id,
                "stop_id": change.stop_id,
                "stop_name": describe.name_of(change.stop_id),
                "usual_s": round(change.usual_s),
                "before_s": list(map(round, change.before_s)),
                "after_s": list(map(round, change.after_s)),
            }
            for change in changes
        ]
    }
