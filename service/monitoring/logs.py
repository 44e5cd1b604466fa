"""Logs as one JSON object a line."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from unbunch.control.decisions import Decision, Reason, Status
from unbunch.dispatch.commands import Command

WARNING_INTERVAL_S = 60
"""A broken feed repeats its fault with every event. The log names each kind once in this time."""

log = logging.getLogger("service.holding")

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class JsonLines(logging.Formatter):
    """Whatever a call passes as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)


class DecisionLog:
    def __init__(self, real_time: Callable[[], float]) -> None:
        self._real_time = real_time
        self._warned_at: dict[Reason, float] = {}

    def faults(self, decisions: Sequence[Decision]) -> None:
        fallback, rejected = Reason.FALLBACK, Status.REJECTED
        for decision in decisions:
            if decision.reason is fallback:
                self._warn("the actor failed, so the welfare rule answered", decision)
            elif decision.status is rejected:
                self._warn("rejected", decision)

    def command(self, command: Command, by: str | None) -> None:
        fields = {name: value for name, value in asdict(command).items() if value is not None}
        log.info("command", extra=fields | {"by": by})

    def _warn(self, message: str, decision: Decision) -> None:
        now = self._real_time()
        if now - self._warned_at.get(decision.reason, 0.0) >= WARNING_INTERVAL_S:
            self._warned_at[decision.reason] = now
            fields = {
                "reason": decision.reason,
                "vehicle_id": decision.vehicle_id,
                "detail": decision.detail,
            }
            log.warning(message, extra=fields)
