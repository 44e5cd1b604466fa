"""Replays the Chicago route 20 visits over HTTP, with each kind of feed that an agency may have.

Exits with 1 unless, in every mode, 95% of mid-route events are advised and bunched buses get
longer proposals and holds than gapped ones.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from unbunch.client import ServiceClient
from unbunch.control.events import EventType
from unbunch.launch import running_service
from unbunch.visits.records import read_stop_visits
from unbunch.visits.replay import ReplaySummary, recorded_events, replay

MIN_ADVISED_SHARE = 0.95
MODES: dict[str, tuple[EventType | None, bool]] = {
    "all events": (None, True),
    "`arrival` only": ("arrival", True),
    "`ready` only": ("ready", True),
    "`departure` only": ("departure", True),
    "no loads": (None, False),
}


def passes(summary: ReplaySummary) -> bool:
    bunched, gapped = summary.bunched, summary.gapped
    return (
        (summary.advised_share or 0) >= MIN_ADVISED_SHARE
        and (bunched.mean_proposal_s or 0) > (gapped.mean_proposal_s or 0)
        and (bunched.mean_hold_s or 0) > (gapped.mean_hold_s or 0)
    )


def main(folder: Path, model: str = "general") -> None:
    """FOLDER holds gtfs.zip and stop_visits.csv."""
    visits, _ = read_stop_visits(folder / "stop_visits.csv", "America/Chicago")
    summaries = {}
    with TemporaryDirectory() as scratch:
        network = Path(scratch, "network.json")
        command = ["network", "import", str(folder / "gtfs.zip"), "--out", str(network)]
        subprocess.run([sys.executable, "-m", "unbunch", *command], check=True, stdout=sys.stderr)
        with running_service(network, model) as url:
            print(f"{len(visits):,} visits, model {model}\n")
            print(
                "| Feed | Events | Mid-route advised | Proposal, bunched / gapped "
                "| Hold, bunched / gapped | Time |\n|---|---|---|---|---|---|"
            )
            for mode, (only, loads) in MODES.items():
                events = recorded_events(visits, only, loads)
                started = time.perf_counter()
                with ServiceClient(url, simulation_id=mode) as client:
                    summaries[mode] = summary = replay(events, client.handle)
                bunched, gapped = summary.bunched, summary.gapped
                print(
                    f"| {mode} | {len(events):,} | {summary.advised_share or 0:.1%} "
                    f"| {bunched.mean_proposal_s or 0:.1f} / {gapped.mean_proposal_s or 0:.1f} s "
                    f"| {bunched.mean_hold_s or 0:.1f} / {gapped.mean_hold_s or 0:.1f} s "
                    f"| {time.perf_counter() - started:.1f} s |"
                )
    print()
    for mode, summary in summaries.items():
        reasons = ", ".join(f"{reason} {n:,}" for (_, reason), n in summary.outcomes.most_common())
        print(f"{'pass' if passes(summary) else 'FAIL'}  {mode}: {reasons}")
    raise typer.Exit(0 if all(map(passes, summaries.values())) else 1)


if __name__ == "__main__":
    typer.run(main)
