"""Pushes the live fleet's advice and commands to a vendor's URL, as Standard Webhooks.

The journal is the queue, and its header has the position that the receiver has confirmed. So the
messages go in order and at least once, through restarts, and no answer waits for them.
"""

import asyncio
import logging
import os
import secrets
import time
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import httpx2
import msgspec
from prometheus_client import Counter, Gauge
from standardwebhooks.webhooks import EmptyWebhookSecretError
from standardwebhooks.webhooks import Webhook as Signer

from service.holding import HoldingService
from service.messages import Message, Page, Position, read_messages
from service.realtime.source import cause_of, open_client, web_address
from service.slices import PAUSE_S
from unbunch.control.clocks import STALE_S
from unbunch.control.decisions import Decision
from unbunch.errors import JournalError, ServiceError

CONFIRMED = "webhook_confirmed"
"""In the journal's header."""
SENT_AT_ONCE = 100
TIMEOUT_S = 5.0
LEASE_S = 2 * TIMEOUT_S
"""No other replica pushes for this long after one has begun to."""
IDLE_S = 0.05
"""Between requests, since each is followed by a sync."""
LONGEST_BACK_OFF_S = 5.0
SECRET_BYTES = 32
SHORTEST_SECRET = 32
"""Characters of base64: the 24 bytes that the standard asks for."""

log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, service: HoldingService, url: str, secret: str) -> None:
        """Raises ServiceError. The first time, it starts from the journal's end."""
        if not (address := web_address(url)):
            raise ServiceError("--webhook must be a URL like https://example.org/advice")
        self._url, self._signer = address, _signer(secret)
        self._service, self._store = service, service.fleet_store
        stored = Position.parse(self._store.journal.header().get(CONFIRMED, ""))
        self._confirmed = stored or Position(self._store.fleets.entry_id)
        if not stored:
            self._store.journal.write_header({CONFIRMED: str(self._confirmed)})
        self._saved_at = time.monotonic()
        self._page: Page | None = None
        """Kept until it is confirmed, so that a request is repeated as it was."""
        self._told_s: dict[str | None, float] = {}
        """By vehicle: a `depart_at` that the receiver has, and that has not passed."""
        self._problem: str | None = None
        self._back_off_s = IDLE_S

        registry = service.metrics.registry
        messages = Counter(
            "unbunch_webhook_messages", "Messages for the webhook.", ["outcome"], registry=registry
        )
        self._delivered, self._expired = map(messages.labels, ("delivered", "expired"))
        self._failures = Counter(
            "unbunch_webhook_failures", "Requests to the webhook that failed.", registry=registry
        )
        Gauge(
            "unbunch_webhook_lag_seconds",
            "The age of the oldest message that the webhook has not confirmed.",
            registry=registry,
        ).set_function(self._lag_s)

    def warnings(self) -> list[str]:
        return [f"the webhook is failing: {self._problem}"] if self._problem else []

    async def run(self) -> None:
        try:
            async with open_client() as client:
                while True:
                    await asyncio.sleep(await self.push(client))
        finally:
            with suppress(JournalError):
                await self._store.wait_for(self._store.journal.lease_webhook, 0.0)

    async def push(self, client: httpx2.AsyncClient) -> float:
        """Send what is next, if anything, and give the seconds to wait before the next time."""
        try:
            if not (page := await self._next_page()):
                return IDLE_S
            wanted = list(filter(_is_for_vendors, page.messages))
            now_s = self._service.live.now() or 0.0
            fresh = [message for message in wanted if not self._has_expired(message, now_s)]
            if fresh and not await self._send(client, fresh):
                self._back_off_s = min(2 * self._back_off_s, LONGEST_BACK_OFF_S)
                return self._back_off_s
            self._back_off_s = IDLE_S
            self._delivered.inc(len(fresh))
            self._expired.inc(len(wanted) - len(fresh))
            self._note_told(fresh, now_s)
            await self._confirm(page.end, bool(wanted))
        except JournalError:  # The store logs it.
            return LONGEST_BACK_OFF_S / 10
        return IDLE_S if fresh and len(page.messages) < SENT_AT_ONCE else PAUSE_S

    async def _next_page(self) -> Page | None:
        """None if there is nothing new, or if another replica is pushing."""
        store = self._store
        if self._confirmed == Position(store.current().entry_id):
            return None
        ours = await store.wait_for(store.journal.lease_webhook, LEASE_S)
        stored = Position.parse((await store.wait_for(store.journal.header)).get(CONFIRMED, ""))
        if not ours or (stored and stored > self._confirmed):
            self._page = self._problem = None
            self._confirmed = max(stored or self._confirmed, self._confirmed)
        if ours and not self._page:
            self._page = await read_messages(store, self._confirmed, SENT_AT_ONCE)
        return self._page

    async def _confirm(self, end: Position, at_once: bool) -> None:
        self._confirmed, self._page = end, None
        if at_once or time.monotonic() - self._saved_at > LEASE_S:
            self._saved_at = time.monotonic()
            await self._store.wait_for(self._store.journal.write_header, {CONFIRMED: str(end)})

    def _has_expired(self, message: Message, now_s: float) -> bool:
        """Old advice still goes if it ends a hold that the receiver is counting down."""
        if not isinstance(item := message.item, Decision) or item.vehicle_id in self._told_s:
            return False
        return now_s > max(message.time_s, item.depart_at or 0.0) + STALE_S

    def _note_told(self, messages: list[Message], now_s: float) -> None:
        for message in messages:
            if isinstance(item := message.item, Decision):
                self._told_s[item.vehicle_id] = item.depart_at or 0.0
        self._told_s = {id_: at_s for id_, at_s in self._told_s.items() if at_s > now_s}

    async def _send(self, client: httpx2.AsyncClient, messages: list[Message]) -> bool:
        body, now = self._body(messages), datetime.now(UTC)
        request_id = "msg_" + sha256(body).hexdigest()[:32]
        headers = {
            "Accept": "*/*",
            "Content-Type": "application/json",
            "webhook-id": request_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(request_id, now, body.decode()),
        }
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                problem = None if response.is_success else f"it answered {response.status_code}"
                async for _ in response.aiter_raw():  # Or the connection could not be kept.
                    pass
        except TimeoutError:
            problem = f"it took more than {TIMEOUT_S:g} s to answer"
        except httpx2.HTTPError as error:
            problem = f"it cannot be reached ({cause_of(error)})"
        if problem != self._problem:
            log.warning(f"the webhook is failing: {problem}" if problem else "the webhook works")
        self._problem = problem
        self._failures.inc(bool(problem))
        return not problem

    def _body(self, messages: list[Message]) -> bytes:
        zone = self._service.zone
        data = [
            {"id": str(each.id), "event": each.kind, "data": msgspec.Raw(each.data(zone))}
            for each in messages
        ]
        stored = datetime.fromtimestamp(messages[-1].id.entry_id.stored_s, UTC)
        return msgspec.json.encode({"type": "messages", "timestamp": stored, "data": data})

    def _lag_s(self) -> float:
        if not (self._page and self._page.messages):
            return 0.0
        return max(self._service.real_time() - self._page.messages[0].id.entry_id.stored_s, 0.0)


def _is_for_vendors(message: Message) -> bool:
    """A decision that gives no time to leave matters only if it takes one back."""
    item = message.item
    timed = not isinstance(item, Decision) or message.revision or item.depart_at is not None
    return timed and message.simulation_id is None


def _signer(secret: str) -> Signer:
    with suppress(ValueError, EmptyWebhookSecretError):
        if len(secret.removeprefix("whsec_")) >= SHORTEST_SECRET:
            return Signer(secret)
    raise ServiceError(
        "--webhook-secret must be whsec_ and then 24 or more random bytes in base64, "
        "as from `openssl rand -base64 32`"
    )


def secret_kept_in(path: Path) -> str:
    """Made the first time, for the owner's eyes only. Raises ServiceError."""
    try:
        if not path.exists():
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                print(f"whsec_{b64encode(secrets.token_bytes(SECRET_BYTES)).decode()}", file=file)
                file.flush()
                os.fsync(file.fileno())
            log.info("made a secret for the webhook's receiver", extra={"file": str(path)})
        return path.read_text().strip()
    except OSError as error:
        raise ServiceError(f"cannot keep a secret in {path}: {error.strerror}") from None
