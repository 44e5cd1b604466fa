"""The folder that `fit` and `retime` write: what `serve` needs, and what `--from` starts from."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from unbunch.bundle.manifest import RuleManifest
from unbunch.bundle.store import write_bundle, write_rule
from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.cautions import FITTED_UNDER, settings_by_route
from unbunch.dispatch.limits_file import dump_limits
from unbunch.errors import NetworkError
from unbunch.files import write_atomically
from unbunch.network.checks import check_network
from unbunch.network.model import Holding, Network
from unbunch.network.store import load_network, save_network
from unbunch.policies import ActorPolicy, Policy, rule_name
from unbunch.results.objective import describe_objective

NETWORK_FILE, ORIGIN_FILE, LIMITS_FILE = "network.json", "origin.json", "limits.toml"
MODEL_FOLDER = "model"
HEADER = "# The rules that `unbunch {}` ran the model under. Another run here replaces them.\n"


@dataclass(frozen=True)
class NetworkOrigin:
    holding: Holding
    """Before the fit's own options and tuning changed it."""
    boardings_given: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    """Of the calibration, as `cautions` are."""
    cautions: list[str] = field(default_factory=list)
    compliance: float | None = None
    """As measured in the records."""
    days: int | None = None
    """Of records, as `hours` are. None where there were none, or they are not known."""
    hours: list[int] | None = None


@dataclass(frozen=True)
class Servable:
    network: Network
    rules: OperatingRules
    policy: Policy
    why: str
    """The policy was chosen."""


def write_folder(folder: Path, command: str, chosen: Servable, origin: NetworkOrigin) -> None:
    save_network(chosen.network, folder / NETWORK_FILE)
    write_atomically(
        folder / ORIGIN_FILE, TypeAdapter(NetworkOrigin).dump_json(origin, indent=1).decode()
    )
    _write_model(folder / MODEL_FOLDER, chosen)
    write_atomically(folder / LIMITS_FILE, HEADER.format(command) + dump_limits(chosen.rules))


def _write_model(folder: Path, chosen: Servable) -> None:
    policy = chosen.policy
    record: dict[str, Any] = {
        "network": chosen.network.name,
        "chosen": chosen.why,
        "objective": describe_objective(),
        FITTED_UNDER: settings_by_route(chosen.network, chosen.rules),
    }
    if not isinstance(policy, ActorPolicy):
        rule = policy.describe()
        write_rule(folder, RuleManifest(rule_name(rule["name"], rule["constants"]), record))
        return
    manifest = policy.bundle.manifest
    write_bundle(
        folder,
        policy.bundle.onnx,
        name=manifest.name,
        features=manifest.features,
        transforms=policy.transforms,
        max_hold_s=manifest.max_hold_s,
        training=manifest.training | record,
        batch=manifest.batch,
        basis=manifest.basis,
        max_early_s=manifest.max_early_s,
    )


def serve_command(folder: Path, embeddings: str | None) -> str:
    words = ["unbunch", "serve", "--network", folder / NETWORK_FILE]
    words += ["--model", folder / MODEL_FOLDER, *["--embeddings", embeddings] * bool(embeddings)]
    return shlex.join(map(str, [*words, "--limits", folder / LIMITS_FILE]))


def read_fit(folder: Path) -> tuple[Network, NetworkOrigin]:
    """A fit that kept no origin gives its network as it is, with its control stops and limits."""
    if not ((folder / NETWORK_FILE).is_file() and (folder / MODEL_FOLDER).is_dir()):
        raise NetworkError(
            f"--from {folder} is not the --out of a finished fit, with {NETWORK_FILE} and model/"
        )
    network, path = load_network(str(folder / NETWORK_FILE)), folder / ORIGIN_FILE
    if not path.exists():
        return network, NetworkOrigin(network.holding)
    try:
        origin = TypeAdapter(NetworkOrigin).validate_json(path.read_bytes())
        check_network(network := replace(network, holding=origin.holding))
    except (OSError, ValidationError, NetworkError):
        raise NetworkError(f"{path} is damaged: fit again from the feed") from None
    return network, origin
