"""Writes the manual's pages on commands and on HTTP routes from the code: `make reference`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from starlette.testclient import TestClient
from typer.core import TyperGroup

from service.app import create_app
from service.holding import HoldingService
from service.http.middleware import roles_for
from unbunch.cli import SUMMARIES, app
from unbunch.network.store import load_network
from unbunch.policies import load_policy

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written from the code by `make reference`. -->"
SHARED_FROM = 3
"""An option that so many commands have is described at the end. Any other, where it first comes."""


def all_commands() -> dict[str, Any]:
    """By their words, such as "pilot plan", in the order of `SUMMARIES`."""

    def beneath(command: Any, words: list[str]) -> Iterator[tuple[str, Any]]:
        if not isinstance(command, TyperGroup):
            yield " ".join(words), command
            return
        for word in list(command.commands):
            _, child, _ = command.resolve_command(command.context_class(command), [word])
            yield from beneath(child, [*words, word])

    found = beneath(typer.main.get_command(app), [])
    return dict(sorted(found, key=lambda each: list(SUMMARIES).index(each[0].split()[0])))


def commands_page() -> str:
    commands = all_commands()
    parameters = [each for command in commands.values() for each in command.params]
    uses = Counter(_described(each) for each in parameters if "--out" not in each.opts)
    shared = {line for line, count in uses.items() if count >= SHARED_FROM}
    parts = [
        f"{NOTICE}\n# Commands",
        "Every option can also be set in the environment, as `UNBUNCH_PORT` for `--port`. "
        "Do that for secrets, to keep them out of the process list. A default is in brackets.",
    ]
    described_at = dict.fromkeys(shared, "[Shared](#shared-options)")
    for name, command in commands.items():
        usage = [_name(each) for each in command.params if _is_argument(each)]
        summary = command.help.partition("\n")[0]
        own, elsewhere = [], defaultdict(list)
        for flag, line in ((_name(each), _described(each)) for each in command.params):
            if line not in described_at or flag == "--out":
                own.append(line)
                described_at[line] = f"As for [{name}](#{name.replace(' ', '-')})"
            elif flag not in usage:
                elsewhere[described_at[line]].append(f"`{flag}`")
        parts += [f"## {name}", f"`{' '.join(['unbunch', name, *usage])}`: {summary}"]
        parts.append("\n".join(own))
        parts.append(" ".join(f"{at}: {', '.join(flags)}." for at, flags in elsewhere.items()))
    parts += ["## Shared options", "\n".join(sorted(shared))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _is_argument(parameter: Any) -> bool:
    return not parameter.opts[0].startswith("-")


def _name(parameter: Any) -> str:
    return str(parameter.name.upper() if _is_argument(parameter) else max(parameter.opts, key=len))


def _described(parameter: Any) -> str:
    spelling, default = _name(parameter), parameter.default
    if parameter.type_descriptor.is_choice:
        spelling += f" {'|'.join(parameter.type_descriptor.choices)}"
    if isinstance(parameter.show_default, str):
        default = parameter.show_default
    elif parameter.required and not _is_argument(parameter):
        default = "required"
    shown = "" if default is None or default is False else f" ({str(default).removesuffix('.0')})"
    return f"- `{spelling}`{shown}: {parameter.help}"


def routes_page() -> str:
    async def reload(_: str | None) -> None:
        """A service has the route only if it is given this."""

    network = load_network("campus-a")
    service = HoldingService(network, load_policy("none", network), "events")
    with TestClient(create_app(service, reload=reload)) as http:
        paths = http.get("/openapi.json").json()["paths"]
    rows = ["| Route | Does | Keys |", "|---|---|---|"]
    for path, methods in paths.items():
        for method, route in methods.items():
            query = "&".join(
                each["name"]
                for each in route.get("parameters", [])
                if each["in"] == "query" and each["name"] != "simulation_id"
            )
            roles = ", ".join(roles_for(method.upper(), path) or ["None"])
            address = f"{path}?{query}" if query else path
            rows.append(f"| `{method.upper()} {address}` | {route['description']} | {roles} |")
    introduction = (
        "[The HTTP API](http.md) explains the bodies and answers. "
        "The last column has [the roles](../guides/operate.md#keys) that may call each route."
    )
    return "\n\n".join([f"{NOTICE}\n# Routes", introduction, "\n".join(rows)]) + "\n"


PAGES = {FOLDER / "commands.md": commands_page, FOLDER / "routes.md": routes_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        page.write_text(text(), encoding="utf-8")
