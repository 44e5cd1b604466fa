"""One random fault in a row of one route leaves every other route as it was."""

import random

import pytest

from unbunch.gtfs import import_gtfs, import_gtfs_with_notes

HEADERS = {
    "agency": "agency_id,agency_name,agency_timezone",
    "routes": "route_id,agency_id,route_long_name,route_type",
    "stops": "stop_id,stop_name,stop_lat,stop_lon",
    "calendar": "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,"
    "start_date,end_date",
    "calendar_dates": "service_id,date,exception_type",
    "trips": "route_id,service_id,trip_id,trip_headsign,direction_id,block_id",
    "stop_times": "trip_id,arrival_time,departure_time,stop_id,stop_sequence,pickup_type",
    "frequencies": "trip_id,start_time,end_time,headway_secs",
    "transfers": "from_stop_id,to_stop_id,transfer_type,min_transfer_time",
}
ROUTES = "abc"
JUNK = (b"", b"x", b"-1", b"0", b"1e9", b"NA", b"00:00:00", b"167:59:00", b"87.5", b"\0", b"y,z")


def rows_of(r):
    """A route with an agency, a service and stops of its own, 8 km from the next."""
    lon = -87.5 - ROUTES.index(r) / 10
    return {
        "agency": [f"{r},Agency {r},America/Chicago"],
        "routes": [f"{r},{r},Line {r},3"],
        "stops": [f"{r}{n},Street {n},41.0{n},{lon}" for n in range(4)],
        "calendar": [f"{r},1,1,1,1,1,0,0,20240101,20241231"],
        "calendar_dates": [f"{r},20240704,2"],
        "trips": [f'{r},{r},{r}t{t},"North, fast",0,{r}' for t in range(3)],
        "stop_times": [
            f"{r}t{t},7:{t}{2 * n}:00,7:{t}{2 * n}:30,{r}{n},{n},0"
            for t in range(3)
            for n in range(4)
        ],
        "frequencies": [f"{r}t2,8:00:00,9:00:00,600"],
        "transfers": [f"{r}0,{r}1,2,400"],
    }


def spoil(row, draw):
    """The rows to put in its place."""
    cells = row.split(b",")
    cells[draw.randrange(len(cells))] = draw.choice(JUNK)
    at = draw.choice([0, draw.randrange(len(row)), row.index(b",") + 1])
    return draw.choice(
        [
            [b",".join(cells)],
            [b",".join(cells)],
            [row, b",".join(cells)],
            [row[:at] + draw.choice([b'"', b'"x" ', b"\x96", b",", b"\n"]) + row[at:]],
            [row[:at]],
        ]
    )


def write(folder, seed=None):
    """Gives the route that was spoilt."""
    draw = random.Random(seed)
    route, spoilt = draw.choice(ROUTES), list(HEADERS)[(seed or 0) % len(HEADERS)]
    for name, header in HEADERS.items():
        lines = [header.encode()]
        for r in ROUTES:
            rows = [row.encode() for row in rows_of(r)[name]]
            if seed is not None and (r, name) == (route, spoilt):
                at = draw.randrange(len(rows))
                rows[at : at + 1] = spoil(rows[at], draw)
            lines += rows
        (folder / f"{name}.txt").write_bytes(b"\n".join(lines))
    return route


def service_of(network, route_id):
    """All that the network says of a route, with no index in it."""
    found = []
    for trip in network.trips:
        pattern = network.patterns[trip.pattern]
        if (route := network.routes[pattern.route]).id == route_id:
            walks = [
                (network.stops[walk.from_stop], network.stops[walk.to_stop], walk.walk_s)
                for walk in network.transfers
                if walk.from_stop in pattern.stops
            ]
            found.append(
                (
                    (network.timezone, route, [network.stops[s] for s in pattern.stops], walks),
                    (pattern.distance_m, pattern.pickup, pattern.demand, pattern.timepoints),
                    (trip.id, trip.start_s, trip.block_id, trip.frequencies),
                    (network.timings[trip.timing], network.calendars[trip.calendar]),
                )
            )
    return found


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("sound"))
    network = import_gtfs(folder)
    assert len(network.trips) == 9
    return {route: service_of(network, route) for route in ROUTES}


@pytest.mark.parametrize("seed", range(27))
def test_the_other_routes_import_unchanged_and_a_lost_trip_is_named(sound, tmp_path, seed):
    spoilt = write(tmp_path, seed)
    others = [route for route in ROUTES if route != spoilt]
    whole, notes = import_gtfs_with_notes(tmp_path, strict=False)
    for network in (whole, import_gtfs(tmp_path, others)):
        assert [service_of(network, r) for r in others] == [sound[r] for r in others]
    lost = {f"{spoilt}t{t}" for t in range(3)} - {trip.id for trip in whole.trips}
    named = {name for note in notes for name in note.names}
    assert lost <= named or any("not bus routes" in note.what for note in notes)
