"""Builds small GTFS feeds for tests."""

import zipfile

STOP_TIMES_HEADER = "trip_id,arrival_time,departure_time,stop_id,stop_sequence"

# Two trips along a meridian. A step of 0.01 degrees is 1,112 m, so A-B-C-D is 1, 2 and 1 steps.
BASE = {
    "agency": "agency_name,agency_timezone\nTest Transit,America/Chicago\n",
    "routes": "route_id,route_short_name,route_long_name,route_type\nr1,1,Main,3\n",
    "stops": """stop_id,stop_name,stop_lat,stop_lon
        A,Ash,41.00,-87.5
        B,Birch,41.01,-87.5
        C,Cedar,41.03,-87.5
        D,Dogwood,41.04,-87.5
    """,
    "calendar": "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,"
    "start_date,end_date\nweek,1,1,1,1,1,0,0,20240101,20241231\n",
    "trips": "route_id,service_id,trip_id,direction_id,block_id\nr1,week,t1,0,\nr1,week,t2,0,\n",
}


def stop_times(**trips):
    """From calls like `t1="A 07:00, B, C 07:06/07:07"`: a stop, then its arrival/departure."""
    rows = [STOP_TIMES_HEADER]
    for trip_id, calls in trips.items():
        for sequence, call in enumerate(calls.split(","), 1):
            stop_id, _, times = call.strip().partition(" ")
            both = [f"{time}:00" if time else "" for time in times.split("/")]
            rows.append(f"{trip_id},{both[0]},{both[-1]},{stop_id},{sequence}")
    return "\n".join(rows) + "\n"


BASE["stop_times"] = stop_times(
    t1="A 07:00, B 07:02, C 07:06, D 07:08", t2="A 07:10, B 07:12, C 07:16, D 07:18"
)


def write_feed(folder, **files):
    """Write `BASE` with the given files replaced, as in `stops="..."`. None leaves one out."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (BASE | files).items():
        if text is not None:
            lines = [line.strip() for line in text.strip().splitlines()]
            (folder / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def zip_feed(folder, inside=""):
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.write(file, inside + file.name)
    return path
