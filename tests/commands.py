"""Every command of the program, with its parameters."""

from functools import cache

import typer
from typer.core import TyperGroup

from unbunch.cli import app


@cache
def command_flags():
    """By a command's words, such as "pilot plan": its flags, and the names of its arguments."""
    return dict(_commands(typer.main.get_command(app), []))


def _commands(command, words):
    if not isinstance(command, TyperGroup):
        names = {flag for each in command.params for flag in each.opts + each.secondary_opts}
        yield " ".join(words), names
        return
    for word in list(command.commands):
        _, child, _ = command.resolve_command(command.context_class(command), [word])
        yield from _commands(child, [*words, word])
