"""Lets a command take its options in groups, and defines the groups that commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from training.options import Cache
from unbunch.pool import Pool
from unbunch.pool.options import RayAddress, Workers
from unbunch.scenarios import options
from unbunch.scenarios.scenario import Conditions


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a flat signature, so a parameter that is a dataclass is shown as its fields."""
    hints = get_type_hints(command, include_extras=True)
    groups: dict[str, Any] = {name: hint for name, hint in hints.items() if is_dataclass(hint)}
    flat = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command).parameters.items()
        for each in (
            inspect.signature(hints[name]).parameters.values() if name in groups else [own]
        )
    ]

    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
        command(**values)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


@dataclass(frozen=True)
class Feed:
    """What the agency's buses report."""

    events: options.Events = None
    event_loss: options.EventLoss = 0.0
    event_delay: options.EventDelay = 0.0
    no_loads: options.NoLoads = False
    reporting: options.Reporting = 1.0


@dataclass(frozen=True)
class Days(Feed):
    """With their riders and drivers."""

    demand: options.Demands = None
    drained: options.Drained = False
    compliance: options.Compliance = 1.0

    def conditions(self) -> Conditions:
        """At the usual demand."""
        given: dict[str, Any] = vars(self) | {"demand": 1.0}
        return options.conditions_from(**given)


@dataclass(frozen=True)
class Street(Feed):
    """With the agency's own drivers."""

    compliance: Annotated[
        float | None,
        typer.Option(
            help="The share of holds that drivers follow. Default: as measured in --visits, or 1.",
            rich_help_panel="Conditions",
        ),
    ] = None

    def conditions(self, measured_compliance: float | None = None) -> Conditions:
        """With drained demand."""
        known = [each for each in (self.compliance, measured_compliance) if each is not None]
        given: dict[str, Any] = vars(self) | {"compliance": known[0] if known else 1.0}
        return options.conditions_from(drained=True, **given)


@dataclass(frozen=True)
class Machines:
    """Where the jobs run, and where the finished ones are kept."""

    cache: Cache = None
    workers: Workers = None
    ray: RayAddress = None

    @property
    def pool(self) -> Pool:
        return Pool(self.workers, self.ray)

    def cache_by(self, out: Path) -> Path:
        return self.cache or out / "cache"
