"""Measures a SUMO net: where its stops are, and how far apart."""

from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element
from xml.sax import SAXException

import sumolib

from unbunch.errors import SumoError
from unbunch.network.model import Stop
from unbunch.scenarios.grid import METRES_PER_DEGREE

PACE = 0.6
"""The share of the speed limit that a bus is taken to average between stops."""


class Streets:
    def __init__(self, net: Path, stops: dict[str, Element]) -> None:
        try:
            self._net = sumolib.net.readNet(str(net), lxml=False)
        except (OSError, EOFError, SAXException, LookupError, ValueError) as error:
            raise SumoError(f"cannot read {net}: {error}") from error
        self._stops = stops
        self.drive = cache(self._drive)

    def stop(self, stop_id: str) -> Stop:
        """SUMO's metres are laid out from latitude and longitude 0, which keeps distances."""
        lane, along_m = self._place(stop_id)
        x_m, y_m = sumolib.geomhelper.positionAtShapeOffset(lane.getShape(), along_m)
        name = self._stops[stop_id].get("name") or stop_id
        return Stop(stop_id, name, y_m / METRES_PER_DEGREE, x_m / METRES_PER_DEGREE)

    def lead_in_s(self, edge_id: str | None, stop_id: str) -> float:
        """From the start of a vehicle's first edge to its first stop."""
        if edge_id is None or not self._net.hasEdge(edge_id):
            return 0.0
        return self._path(self._net.getEdge(edge_id), 0.0, stop_id)[1]

    def _drive(self, from_id: str, to_id: str) -> tuple[float, float]:
        """Metres and seconds, by the shortest way."""
        lane, along_m = self._place(from_id)
        return self._path(lane.getEdge(), along_m, to_id)

    def _path(self, edge: Any, from_m: float, stop_id: str) -> tuple[float, float]:
        lane, to_m = self._place(stop_id)
        edges, length_m = self._net.getShortestPath(
            edge, lane.getEdge(), fromPos=from_m, toPos=to_m
        )
        if not edges:
            raise SumoError(f"no road leads from edge {edge.getID()!r} to stop {stop_id!r}")
        free_s = sum(each.getLength() / max(each.getSpeed(), 1.0) for each in edges)
        speed_mps = PACE * sum(each.getLength() for each in edges) / free_s
        return max(length_m, 0.0), max(length_m, 0.0) / speed_mps

    def _place(self, stop_id: str) -> tuple[Any, float]:
        if stop_id not in self._stops:
            raise SumoError(f"a bus calls at stop {stop_id!r}, which no additional file defines")
        stop = self._stops[stop_id]
        try:
            lane = self._net.getLane(stop.attrib["lane"])
            along_m = float(stop.get("endPos", lane.getLength()))
        except (LookupError, ValueError) as error:
            raise SumoError(f"stop {stop_id!r} is not on a lane of the net") from error
        # A negative position counts from the lane's end.
        along_m += lane.getLength() if along_m < 0 else 0.0
        return lane, min(max(along_m, 0.0), lane.getLength())
