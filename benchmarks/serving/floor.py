"""The floor: a bare FastAPI route that takes the service's request body and does nothing."""

from datetime import datetime
from typing import Literal

import typer
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI(
    telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False}
)


class Event(BaseModel):
    type: Literal["arrival", "ready", "departure"]
    time: datetime
    vehicle_id: str
    trip_id: str
    stop_sequence: int
    load: float


class Events(BaseModel):
    events: list[Event]


@app.post("/v1/events")
async def events(body: Events) -> dict[str, int]:
    return {"events": len(body.events)}


@app.get("/readyz")
async def ready() -> None:
    pass


def main(port: int = 8000) -> None:
    uvicorn.run(
        app, port=port, access_log=False, proxy_headers=False, server_header=False, ws="none"
    )


if __name__ == "__main__":
    typer.run(main)
