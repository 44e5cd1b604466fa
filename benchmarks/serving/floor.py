"""The floor: a bare FastAPI route that takes the service's request body and does nothing.

With `--state`, it first syncs the body to a SQLite file, with the journal's settings. It does so
on the event loop, which is quicker than a thread.
"""

import sqlite3
from datetime import datetime
from pathlib import Path
from typing import Literal

import typer
import uvicorn
from fastapi import FastAPI, Request
from pydantic import BaseModel

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS bodies (number INTEGER PRIMARY KEY, body BLOB);
"""


class Event(BaseModel):
    type: Literal["arrival", "ready", "departure"]
    time: datetime
    vehicle_id: str
    trip_id: str
    stop_sequence: int
    load: float


class Events(BaseModel):
    events: list[Event]


def create_app(state: Path | None) -> FastAPI:
    app = FastAPI(
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False}
    )
    if state:
        database = sqlite3.connect(state, isolation_level=None)
        database.executescript(SCHEMA)

        @app.post("/v1/events")
        async def stored(body: Events, request: Request) -> dict[str, int]:
            database.execute("INSERT INTO bodies (body) VALUES (?)", [await request.body()])
            return {"events": len(body.events)}

    else:

        @app.post("/v1/events")
        async def events(body: Events) -> dict[str, int]:
            return {"events": len(body.events)}

    @app.get("/readyz")
    async def ready() -> None:
        pass

    return app


def main(port: int = 8000, state: Path | None = None) -> None:
    settings = {"access_log": False, "proxy_headers": False, "server_header": False, "ws": "none"}
    uvicorn.run(create_app(state), port=port, **settings)


if __name__ == "__main__":
    typer.run(main)
