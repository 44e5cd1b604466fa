"""Takes an agent through both stages, with checkpoints from which it resumes exactly."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from training.checkpoint import load_checkpoint, save_checkpoint
from training.curves import Curves
from training.h2o.continuation import Continuation
from training.h2o.iql import Iql
from training.h2o.networks import Agent
from training.h2o.ratio import RatioDiagnostic
from training.h2o.rollout import Episodes, Rollout
from training.h2o.settings import Settings
from training.h2o.state import Scales
from training.h2o.updates import Figures
from training.offline.chronicle import Chronicle
from training.torch_state import Parts, flatten, restore
from unbunch.arrays import Singles
from unbunch.bundle.batch import ACTION

STRETCH = 250
"""Steps for each point of the curves. A step is an IQL update, and later an event."""
CHECKPOINT_EVERY = 4 * STRETCH


class Trainer:
    """The ratio diagnostic learns only from the first `ratio_rows` of the offline data."""

    def __init__(
        self,
        settings: Settings,
        scales: Scales,
        offline: Chronicle,
        ratio_rows: int = 0,
        horizon_s: float = 1.0,
    ) -> None:
        self.settings, self.offline, self.ratio_rows = settings, offline, ratio_rows
        self.agent = Agent(scales, settings)
        self.iql = Iql(self.agent, offline, settings)
        self.continuation = Continuation(self.agent, offline, settings)
        self.ratio = RatioDiagnostic(scales, horizon_s, settings)
        self.rollout, self.curves = Rollout(settings.events), Curves()

    def train(
        self,
        episodes: Episodes,
        checkpoint: Path,
        inputs: Mapping[str, Any],
        on_step: Callable[[int], object] = lambda step: None,
    ) -> None:
        """`inputs` names the data and the simulator, so that another's checkpoint is refused."""
        settings, online, run = self.settings, self.rollout.chronicle, asdict(self.settings)
        run |= inputs
        done, actions = 0, list[float]()
        if saved := load_checkpoint(checkpoint, run):
            restore(self._parts(), saved)
            done, actions = int(saved["step"]), saved["actions"].tolist()
            self.curves.rows = json.loads(str(saved["curves"]))

        def finish_step(step: int, figures: Figures) -> None:
            last = step == settings.iql_updates + settings.events
            self.curves.add(step, figures)
            if step % STRETCH == 0 or last:
                self.curves.close_stretch(step)
            if step % CHECKPOINT_EVERY == 0 or last:
                taken = online.rows[: max(step - settings.iql_updates, 0), ACTION]
                progress = {"step": step, "actions": taken, "curves": json.dumps(self.curves.rows)}
                save_checkpoint(checkpoint, run, flatten(self._parts()) | progress)
            on_step(step)

        for step in range(done + 1, settings.iql_updates + 1):
            finish_step(step, self.iql.update(step))
        if not actions:
            self.agent.anchor.load_state_dict(self.agent.actor.state_dict())

        # The simulator is not in the checkpoint: the same actions bring it back to where it was.
        def act(state: Singles, event: int) -> float:
            return actions[event] if event < len(actions) else self.continuation.act(state, event)

        def learn(event: int) -> None:
            if event > len(actions):
                figures = self.continuation.update(online, event)
                if self.ratio_rows:
                    sumo = self.offline, range(self.ratio_rows)
                    figures |= self.ratio.update(sumo, (online, range(event)), event)
                finish_step(settings.iql_updates + event, figures)

        self.rollout.play(episodes, act, learn)

    def _parts(self) -> Parts:
        stages = {"iql": self.iql.optimisers, "continuation": self.continuation.optimisers}
        return {
            "agent": self.agent,
            "ratio": self.ratio,
            "ratio-adam": self.ratio.optimiser,
            **{f"{stage}-{n}": one for stage, own in stages.items() for n, one in own.items()},
        }
