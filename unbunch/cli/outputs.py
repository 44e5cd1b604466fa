"""What each command writes under `--out`, which the root command checks before it runs one."""

from collections.abc import Mapping
from glob import escape, glob
from pathlib import Path

from unbunch.files import Kind, beside, json_with, refuse_overwriting, starting

NETWORK = json_with("a network file", "format_version", "timezone", "stops")
EMBEDDINGS = json_with("an embedding cache", "format_version", "language_model")
VISITS = starting(
    "a table of stop visits that Unbunch wrote",
    "service_date,trip_id_performed,trip_stop_sequence,scheduled_stop_sequence,"
    "(trip_id_scheduled,)?vehicle_id,stop_id,",
)
TRIPS = starting(
    "a table of trips that Unbunch wrote", "service_date,trip_id_performed,vehicle_id,route_id,"
)
PAGE = starting(
    "a page that Unbunch wrote", r'(?s)<!doctype html>.*<link rel="icon" href="data:,">'
)
MANIFEST = starting("a bundle's manifest", r'(?s)\{.*"format_version".*"(actor_sha256|rule)":')
BUNDLE = {"manifest.json": MANIFEST, "actor.onnx": beside("manifest.json")}
SUMO_CONFIG = starting(
    "a scenario that Unbunch built", r'(?s).*<route-files value="\w+.rou.xml,riders.rou.xml,cars'
)
SUMO_FILES = (
    *("roads.net.xml", "stops.add.xml", "types.add.xml"),
    *("lines.rou.xml", "buses.rou.xml", "riders.rou.xml", "cars.rou.xml"),
)


def _folder(files: Mapping[str, Kind], folder: str = "{out}") -> dict[str, Kind]:
    return {f"{folder}/{name}": kind for name, kind in files.items()}


def _report(name: str, figures: Kind) -> dict[str, Kind]:
    """Every command's page is `report.html`, so the file of figures beside it tells whose it is."""
    return _folder({name: figures, "report.html": beside(name, PAGE)})


def _learner(others: Mapping[str, Kind]) -> dict[str, Kind]:
    """A checkpoint is read before it is written, so a strange one is refused there."""
    curves = {"curves.csv": starting("a learner's curves", "step,")}
    files = {**BUNDLE, **curves, "curves.png": beside("curves.csv"), **others}
    return _folder(files) | _folder(files, "{out}/seed-*")


RESULTS = _report("results.json", json_with("a study's results", "simulator", "verdict"))
SERVABLE = _folder(BUNDLE, "{out}/model") | _folder(
    {
        "network.json": NETWORK,
        "origin.json": json_with("a fit's origin", "holding"),
        "limits.toml": starting("a limits file that Unbunch wrote", "# The rules that `unbunch "),
    }
)
PACKAGE = starting("a package that Unbunch wrote", r'\{\s*"name": "unbunch-visits"')
TIDES = _folder(
    {"stop_visits.csv": VISITS, "trips_performed.csv": TRIPS, "datapackage.json": PACKAGE}
)

WRITES: dict[str, Mapping[str, Kind]] = {
    "audit": _folder(
        {
            "audit.json": json_with("an audit", "passed", "calibration_seeds"),
            "calibration.json": starting("a calibration", r'\{\s*"format_version".*\s*"calibra'),
        }
    ),
    "collect": _folder(
        {
            "manifest.json": json_with("a dataset's manifest", "plan", "episodes"),
            "integrity.json": json_with("a dataset's checks", "misplaced_terminals"),
        }
    ),
    "demo": RESULTS,
    "diagnose": _report("diagnosis.json", json_with("a diagnosis", "records", "thresholds"))
    | {
        "{out}/tables/*.csv": starting(
            "a table of a diagnosis", "route_ids?,(direction_id,|name,rider|route_names,)"
        )
    },
    "evaluate": RESULTS,
    "fit": RESULTS | SERVABLE,
    "journal commands": {"{out}": starting("an export of commands", "entry,stored_at,by,")},
    "journal decisions": {"{out}": starting("an export of decisions", "entry,stored_at,event_")},
    "journal visits": {"{out}": VISITS} | TIDES,
    "network calibrate": {"{out}": NETWORK, "{stem}-check.html": PAGE},
    "network from-records": {"{out}": NETWORK},
    "network import": {"{out}": NETWORK},
    "pilot plan": {"{out}": json_with("a pilot's plan", "id", "plan")},
    "pilot report": _report("pilot.json", json_with("a pilot's findings", "plan_id", "verdict")),
    "retime": SERVABLE
    | _report("options.json", json_with("a retiming's options", "recommended", "options"))
    | _folder(dict.fromkeys(("gtfs.zip", "running_times.csv"), beside("options.json"))),
    "stops embed": {"{out}": EMBEDDINGS, "{out}.answers": starting("its answers", r"\n[0-9a-f]")},
    "stops vocabulary": {"{out}": EMBEDDINGS},
    "sumo build": _folder(
        dict.fromkeys(("scenario.sumocfg", "driven.sumocfg"), SUMO_CONFIG)
        | dict.fromkeys(SUMO_FILES, beside("driven.sumocfg"))
    ),
    "sumo import": {"{out}": NETWORK},
    "sumo run": {"{out}": json_with("a day's result", "y_s", "teleports")},
    "train dqn": _learner({}),
    "train general": _folder(BUNDLE),
    "train h2o": _learner({"ratio.json": beside("curves.csv")} | _folder(BUNDLE, "iql")),
    "tune": {"{out}": NETWORK},
    "visits": {"{out}": VISITS} | TIDES,
}
"""Each file is a glob, in which `{stem}` is `--out` without its suffix."""

READS_FOLDER = {
    "fit": "--from",
    "retime": "--from",
    "train dqn": "--warm-start",
    "train general": "--warm-start",
    "visits": "records",
}
"""The parameter that may name a folder whose files are of the kinds that the command writes."""


def check_outputs(command: str, given: Mapping[str, object]) -> None:
    """`given` is by flag, or by an argument's name. Every file that it names is an input."""
    out = Path(str(given["--out"]))
    places = {"out": escape(str(out)), "stem": escape(str(out.parent / out.stem))}
    outputs = {
        Path(found): kind
        for pattern, kind in WRITES[command].items()
        for found in glob(pattern.format(**places))  # noqa: PTH207 (absolute)
    }
    inputs = [path for flag, value in given.items() if flag != "--out" for path in _paths(value)]
    for folder in _paths(given.get(READS_FOLDER.get(command, ""))):
        inputs += [folder / output.name for output in outputs]
    refuse_overwriting(outputs, inputs)


def _paths(value: object) -> list[Path]:
    values = value if isinstance(value, list | tuple) else [value]
    return [Path(each) for each in values if isinstance(each, str | Path)]
