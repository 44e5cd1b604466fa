"""Each command's case: its words, and the town that it runs on.

A name in braces is one of `Inputs`. The heavy commands get a small town and little effort.
"""

from dataclasses import dataclass

from benchmarks.everything.inputs import Inputs
from benchmarks.everything.installs import COMPILED, Cost, tree_memory_mb
from benchmarks.everything.town import FIRST_DAY, ZONE, Town

DAY = Town(routes=6)
WEEK = Town(hours=3, days=5)
MORNING = Town(hours=3)
VILLAGE = Town(stops=8, hours=1)
VILLAGE_DAYS = Town(stops=8, hours=1, days=4)
LINE = Town(routes=1, stops=8, hours=2)
HAMLET = Town(routes=1, stops=3, hours=1)


@dataclass(frozen=True)
class Command:
    arguments: str = ""
    town: Town = VILLAGE
    """The small one."""
    grows: str | None = "routes"
    """What the large town has ten times as many of. None: the case has one size."""
    verdict: str | None = None
    """What it prints if it has done its work and still exits with 1."""

    def measure(self, name: str, inputs: Inputs) -> Cost | None:
        """None if the run had to compile the simulator, which the next one will not."""
        if name == "serve":
            with inputs.service(inputs.scratch) as server:
                memory_mb = tree_memory_mb(server.process.pid)
                return Cost(server.ready_s, server.threads_cpu_s(), memory_mb)
        arguments = (word.format_map(inputs) for word in self.arguments.split())
        log = inputs.scratch / "command.log"
        cost = inputs.install.run([*command_of(name).split(), *arguments], log, self.verdict)
        return None if COMPILED in log.read_text(errors="replace") else cost


def command_of(name: str) -> str:
    """A colon sets apart the cases of one command."""
    return name.partition(":")[0]


COMMANDS = {
    "--help": Command(grows=None),
    "fit --help": Command(grows=None),
    "network import": Command("{feed} --out={out}.json", DAY),
    "network from-records": Command(f"{{visits}} --timezone={ZONE} --out={{out}}.json", WEEK),
    "network calibrate": Command("{network} {visits} --out={out}.json", VILLAGE_DAYS),
    "visits": Command("{feed} {visits} --out={out}.csv", WEEK),
    "visits: positions": Command("{feed} {positions} --out={out}.csv", MORNING),
    "diagnose": Command("{feed} {visits} --out={out}", WEEK),
    "diagnose: days": Command("{feed} {visits} --out={out}", WEEK, grows="days"),
    "serve": Command(town=DAY),
    "replay": Command("{visits} --url={url}"),
    "pilot plan": Command(
        f"{{network}} --route=0 --from={FIRST_DAY} --records={{visits}} --out={{out}}.json", WEEK
    ),
    "pilot report": Command(
        "{plan} --network={network} --state={journal} --out={out}", VILLAGE_DAYS
    ),
    "journal visits": Command("--state={journal} --out={out}.csv", VILLAGE_DAYS),
    "journal decisions": Command("--state={journal} --out={out}.csv", VILLAGE_DAYS),
    "journal commands": Command("--state={journal} --out={out}.csv", VILLAGE_DAYS),
    "evaluate": Command("{network} --blocks=4 --demand=1 --out={out}", MORNING),
    "tune": Command("{network} --blocks=2 --demand=1 --out={out}.json"),
    "fit": Command("{feed} --effort=0.02 --blocks=6 --out={out}", LINE),
    "retime": Command("{feed} --visits={visits} --effort=0.02 --blocks=6 --out={out}", LINE),
    "sumo build": Command("{network} --out={out}", MORNING),
    "sumo import": Command("{sumocfg} --out={out}.json"),
    "sumo run": Command("{network} --model=general --out={out}.json"),
    "demo": Command("--scenario={network} --out={out}", HAMLET),
    "audit": Command(
        "{network} --model=welfare --blocks=2 --calibration-days=1 --demand=1 --out={out}",
        verdict="FAILED",
    ),
    "collect": Command("{network} --simulator=fast --blocks=1 --demand=1 --out={out}"),
    # These two take as many steps, whatever the networks.
    "train general": Command(
        "--generations=0 --embedding-generations=1 --networks=4 --out={out}", grows=None
    ),
    "train h2o": Command("{network} --preset=quick --online-only --out={out}", grows=None),
    "train dqn": Command("{network} --inputs=spacing --days=1 --out={out}", HAMLET),
    "stops embed": Command(
        "{network} --language-model=google/flan-t5-small --out={out}.json", HAMLET
    ),
    "stops vocabulary": Command("--out={out}.json", grows=None),
}
