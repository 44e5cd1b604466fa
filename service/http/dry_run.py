"""Answers a request from an empty fleet, which is then forgotten: nothing is stored or counted."""

from collections.abc import Sequence

from service.errors import refused_command
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision
from unbunch.control.events import StopEvent
from unbunch.dispatch.commands import Command
from unbunch.errors import CommandError


def try_events(live: Controller, events: Sequence[StopEvent]) -> list[Decision]:
    """As if they were sent at the time of the latest, so that an example does not go stale."""
    return live.fresh().handle(events, max((event.time for event in events), default=None))


def try_command(live: Controller, command: Command) -> list[Command]:
    """Gives the commands that would stand if there were no others."""
    fleet = live.fresh()
    try:
        fleet.command(command)
    except CommandError as error:
        raise refused_command(error) from None
    return fleet.commands.standing()
