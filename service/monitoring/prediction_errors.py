"""Measures the predictions for riders' apps as they come true, on a sample of the buses."""

import random
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry

from service.monitoring.tallies import Tally
from unbunch.control.controller import Controller
from unbunch.control.schedule import Schedule
from unbunch.control.view.fleet import FleetView
from unbunch.control.view.records import Prediction, RunView
from unbunch.results.accuracy import FURTHEST_S, HORIZONS, horizon_of, timetable_plus_delay_s

ROUND_S = 60.0
BUSES_A_ROUND = 5
"""Enough for an hour's mean to be steady, and too few to keep an answer waiting."""
AWAITED_S = FURTHEST_S + 2 * ROUND_S
PREDICTORS = ("unbunch", "timetable_plus_delay")


@dataclass(slots=True)
class _Sample:
    made_s: float
    vehicle_id: str
    run: RunView
    awaited: dict[int, tuple[float, float]]
    """By position: when each of the PREDICTORS has the bus leave."""


@dataclass(slots=True)
class _Rounds:
    last_s: float = 0.0
    samples: list[_Sample] = field(default_factory=list)
    draw: random.Random = field(default_factory=lambda: random.Random(0))


class PredictionErrors:
    """It judges departures, which the fleet keeps for every stop, whatever the feed reports."""

    def __init__(self, registry: CollectorRegistry) -> None:
        series = list(product(("live", "simulation"), PREDICTORS, (each.name for each in HORIZONS)))
        tally = partial(Tally, registry, labels=("fleet", "predictor", "horizon"), series=series)
        self._checked = tally(
            "unbunch_predictions_checked", "Sampled predictions that have come true."
        )
        self._errors = tally(
            "unbunch_prediction_error_seconds", "The sum of their absolute errors."
        )
        self._accurate = tally("unbunch_predictions_accurate", "Those that the ETA score accepts.")
        self._rounds: WeakKeyDictionary[Controller, _Rounds] = WeakKeyDictionary()

    def count(self, fleet: Controller, live: bool) -> None:
        """After a batch of events. It does nothing until a round is due by the fleet's clock."""
        rounds = self._rounds.get(fleet) or self._rounds.setdefault(fleet, _Rounds())
        if (now_s := fleet.now()) is None or abs(now_s - rounds.last_s) < ROUND_S:
            return
        view, name = fleet.view(), "live" if live else "simulation"
        for sample in rounds.samples:
            self._check(view, sample, name)
        kept = [one for one in rounds.samples if one.awaited and 0 < now_s - one.made_s < AWAITED_S]
        ids = view.vehicle_ids()
        drawn = rounds.draw.sample(ids, min(len(ids), BUSES_A_ROUND))
        under_way = (one for id_ in drawn for one in view.predictions(id_) if one.position > 0)
        rounds.samples = kept + [_sample(fleet.schedule, one, now_s) for one in under_way]
        rounds.last_s = now_s

    def _check(self, view: FleetView, sample: _Sample, fleet: str) -> None:
        left_s = view.departures_s(sample.vehicle_id, sample.run)
        for position in [each for each in sample.awaited if each < len(left_s)]:
            times_s = sample.awaited.pop(position)
            if horizon := horizon_of(left_s[position] - sample.made_s):
                for predictor, time_s in zip(PREDICTORS, times_s, strict=True):
                    series, error_s = (fleet, predictor, horizon.name), left_s[position] - time_s
                    self._checked.sums[series] += 1
                    self._errors.sums[series] += abs(error_s)
                    self._accurate.sums[series] += horizon.accepts(error_s)


def _sample(schedule: Schedule, prediction: Prediction, now_s: float) -> _Sample:
    due_s = [prediction.run.start_s + s for s in schedule.timing(prediction.run.trip).departure_s]
    delay_s = prediction.reported_s - due_s[prediction.position]
    awaited = {
        call.position: (
            call.shown_departure_s,
            timetable_plus_delay_s(due_s[call.position], delay_s, now_s),
        )
        for call in prediction.calls
        if call.position > prediction.position and call.served
    }
    return _Sample(now_s, prediction.vehicle_id, prediction.run, awaited)
