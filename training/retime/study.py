"""The options that a director has, and how any of them is played on the same simulated days."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache

from training.evaluation.cache import cache_key, code_digest
from training.evaluation.episodes import behaviour
from training.evaluation.fast import run_fast
from training.evaluation.specs import HashedNetwork, scenario_of
from training.retime.days import ReplayedDays
from training.retime.plan import TimetablePlan
from training.retime.running_times import RunningTimes
from training.retime.service import Service, describe_service
from training.retime.timetable import Resources, Retimed, retime
from training.simulator.stage import Stage, set_stage, stage_day, thinned
from unbunch.core.network_index import OperatingRules
from unbunch.policies import Policy, load_policy
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.today import TODAY, todays_rules
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day, draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario

HOLDING, RETIMING, SAME_HOURS, BOTH = "holding", "retiming", "both_same_hours", "both"
ONE_MORE, ONE_FEWER = "one_bus_more", "one_bus_fewer"


@dataclass(frozen=True)
class Option:
    name: str
    title: str
    holds: bool
    resources: Resources | None = None
    """For a new timetable. None keeps today's."""
    effort: float = 1.0
    """A factor on its search."""


def list_options(buses: int, extra_hours: float) -> list[Option]:
    """From the least change to the most, and then with other fleets."""
    given = Resources(buses, extra_hours)
    options = [
        Option(TODAY, "Today", holds=False),
        Option(HOLDING, "Holding alone", holds=True),
        Option(RETIMING, "Retiming alone", False, given, 0.6),
        Option(SAME_HOURS, "Both, with no more bus-hours", True, Resources(buses, 0.0), 0.8),
        Option(BOTH, "Both", True, given),
        Option(ONE_MORE, "Both, with one bus more", True, replace(given, buses=buses + 1), 0.6),
        Option(ONE_FEWER, "Both, with one bus fewer", True, replace(given, buses=buses - 1), 0.6),
    ]
    return [option for option in options if extra_hours or option.name != SAME_HOURS]


@dataclass(frozen=True)
class RetimeStudy:
    hashed: HashedNetwork
    """Today's trips, under the operating rules that go with holding."""
    policy: Policy = field(repr=False)
    conditions: Conditions

    @property
    def service(self) -> Service:
        return _parts(self.hashed)[0]

    def rules(self, option: Option) -> OperatingRules:
        return self.hashed.rules if option.holds else todays_rules(self.hashed.rules)

    def policy_of(self, option: Option) -> Policy:
        return self.policy if option.holds else load_policy(NO_CONTROL, self.hashed.network)

    def timetable(self, option: Option, plan: TimetablePlan) -> Retimed | None:
        assert option.resources
        return retime(*_parts(self.hashed), plan, option.resources)

    def play(
        self, option: Option, retimed: Retimed | None, seeds: range, *, thin: bool = False
    ) -> Iterator[tuple[Stage, Day, Trace]]:
        """With no `retimed`, on today's timetable."""
        network = retimed.network if retimed else self.hashed.network
        stage, policy = (
            set_stage(prepare_scenario(network, self.rules(option))),
            self.policy_of(option),
        )
        replay = retimed and ReplayedDays(scenario_of(self.hashed), stage.scenario, retimed.copied)
        for number, seed in enumerate(seeds):
            day = _day(self.hashed, seed, self.conditions)
            if replay:
                day = replay.of(day, _day(self.hashed, seeds[number - 1], self.conditions))
            else:
                day = replace(day, scenario=stage.scenario)
            day = thinned(day) if thin else day
            yield stage, day, run_fast(stage_day(stage, day), policy)

    def key(self, module: str, *inputs: object) -> str:
        """In the cache, of what that module works out from the study and `inputs`."""
        code = code_digest(module)
        return cache_key(
            code, self.hashed.key, behaviour(self.policy), asdict(self.conditions), *inputs
        )


@lru_cache(maxsize=1)
def _parts(hashed: HashedNetwork) -> tuple[Service, RunningTimes]:
    service = describe_service(scenario_of(hashed))
    return service, RunningTimes(service)


@lru_cache(maxsize=128)
def _day(hashed: HashedNetwork, seed: int, conditions: Conditions) -> Day:
    """Many timetables are tried on the same few days."""
    return draw_day(scenario_of(hashed), seed, conditions)
