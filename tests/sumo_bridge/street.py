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
    folder.mkdir(exist_ok=True)
    files = {
        "n.xml": '<nodes><node id="w" x="0" y="0"/><node id="e" x="1100" y="0"/></nodes>',
        "e.xml": '<edges><edge id="main" from="w" to="e" numLanes="2" speed="10" '
        'sidewalkWidth="2"/></edges>',
        "stops.xml": f"<additional>{STOPS}{TYPES}</additional>",
        "routes.xml": f"<routes>{routes}</routes>",
        "town.sumocfg": '<configuration><net value="net.xml"/><routes value="routes.xml"/>'
        f'<additional-files value="stops.xml"/>{options}</configuration>',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [sumolib.checkBinary("netconvert"), "-n", "n.xml", "-e", "e.xml", "-o", "net.xml"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "town.sumocfg"
