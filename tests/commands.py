"""Every command of the program, with its parameters."""

from functools import cache

from docs.write_reference import all_commands


@cache
def command_flags():
    """By a command's words, such as "pilot plan": its flags, and the names of its arguments."""
    return {
        name: {flag for each in command.params for flag in each.opts + each.secondary_opts}
        for name, command in all_commands().items()
    }
