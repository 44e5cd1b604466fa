"""What a fit's folder keeps of how its network was made, so that `fit --from` can start there."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from unbunch.errors import NetworkError
from unbunch.files import write_atomically
from unbunch.network.model import Holding, Network
from unbunch.network.store import load_network

NETWORK_FILE, ORIGIN_FILE = "network.json", "origin.json"


@dataclass(frozen=True)
class Origin:
    holding: Holding
    """Before the fit's own options and tuning changed it."""
    boardings_given: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    """Of the calibration, as `cautions` are."""
    cautions: list[str] = field(default_factory=list)
    compliance: float | None = None
    """As measured in the records."""


def write_origin(folder: Path, origin: Origin) -> None:
    write_atomically(folder / ORIGIN_FILE, TypeAdapter(Origin).dump_json(origin, indent=1).decode())


def read_fit(folder: Path) -> tuple[Network, Origin]:
    """A fit that kept no origin gives its network as it is, with its control stops and limits."""
    if not ((folder / NETWORK_FILE).is_file() and (folder / "model").is_dir()):
        raise NetworkError(
            f"--from {folder} is not the --out of a finished fit, with {NETWORK_FILE} and model/"
        )
    network, path = load_network(str(folder / NETWORK_FILE)), folder / ORIGIN_FILE
    if not path.exists():
        return network, Origin(network.holding)
    try:
        origin = TypeAdapter(Origin).validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise NetworkError(f"{path} is damaged: fit again from the feed") from None
    return replace(network, holding=origin.holding), origin
