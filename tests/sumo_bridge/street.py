"""A small SUMO scenario as someone else might write it: one street with a pavement.

Stops A, B, C and D end 100, 400, 700 and 1,000 m along it, and the speed limit is 10 m/s.
"""

import subprocess

import sumolib

STOPS = "".join(
    f'<busStop id="{name}" lane="main_1" startPos="{end - 40}" endPos="{end}"/>'
    for name, end in zip("ABCD", (100, 400, 700, 1000), strict=True)
)
TYPES = '<vType id="bus" vClass="bus" personCapacity="40"/>'
BUS_STOPS = "".join(f'<stop busStop="{name}" duration="10"/>' for name in "ABCD")
BUSES = f"""<route id="along" edges="main">{BUS_STOPS}</route>
<flow id="f" type="bus" route="along" begin="0" end="1200" period="200"/>"""
"""Six, with no line name."""


def write_street(folder, routes=BUSES, options=""):
    nodes = '<node id="w" x="0" y="0"/><node id="e" x="1100" y="0"/>'
    edge = '<edge id="main" from="w" to="e" numLanes="2" speed="10" sidewalkWidth="2"/>'
    return _write(folder, nodes, edge, STOPS, routes, options)


def write_ring(folder, routes, options=""):
    """One way round four edges e0 to e3 of 600 m, at 10 m/s. Stop Sn ends 60 m along edge en."""
    corners = [(0, 0), (600, 0), (600, 600), (0, 600)]
    nodes = "".join(f'<node id="n{n}" x="{x}" y="{y}"/>' for n, (x, y) in enumerate(corners))
    edges = "".join(
        f'<edge id="e{n}" from="n{n}" to="n{(n + 1) % 4}" numLanes="2" speed="10" length="600"/>'
        for n in range(4)
    )
    stops = "".join(
        f'<busStop id="S{n}" lane="e{n}_0" startPos="20" endPos="60"/>' for n in range(4)
    )
    return _write(folder, nodes, edges, stops, routes, options)


def block(vehicle, depart_s, trip_ids):
    """As `gtfs2pt --join-blocks` writes one: a lap every 500 s, with 100 s from stop to stop."""
    stops = "".join(
        f'<stop busStop="S{n}" duration="10" until="{500 * lap + 100 * n}"'
        + (f' tripId="{trip_id}"/>' if n == 0 else "/>")
        for lap, trip_id in enumerate(trip_ids)
        for n in range(4)
    )
    return (
        f'<route id="r{vehicle}" edges="{"e0 e1 e2 e3 " * len(trip_ids)}">{stops}</route>'
        f'<vehicle id="{vehicle}" route="r{vehicle}" type="bus" line="7" depart="{depart_s}"/>'
    )


def _write(folder, nodes, edges, stops, routes, options):
    folder.mkdir(exist_ok=True)
    files = {
        "n.xml": f"<nodes>{nodes}</nodes>",
        "e.xml": f"<edges>{edges}</edges>",
        "stops.xml": f"<additional>{stops}{TYPES}</additional>",
        "routes.xml": f"<routes>{routes}</routes>",
        "town.sumocfg": '<configuration><net value="net.xml"/><routes value="routes.xml"/>'
        f'<additional-files value="stops.xml"/>{options}</configuration>',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [sumolib.checkBinary("netconvert"), "-n", "n.xml", "-e", "e.xml", "-o", "net.xml"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "town.sumocfg"
