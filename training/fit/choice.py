"""Chooses what goes into service, and writes it as a bundle."""

from pathlib import Path

from training.fit.learning import FITTED
from unbunch.bundle.manifest import RuleManifest
from unbunch.bundle.store import Bundle, write_bundle, write_rule
from unbunch.network.model import Network
from unbunch.policies import rule_name
from unbunch.results.columns import Y
from unbunch.results.comparison import NO_CONTROL, Comparison
from unbunch.results.pairs import Outcome


def choose(comparison: Comparison) -> tuple[str, str]:
    """The model, and why. The best rule may be not to hold."""
    means = comparison.means
    rule = min(NO_CONTROL, comparison.best_rule or NO_CONTROL, key=lambda m: means[m][Y.key])
    pair = comparison.pair(FITTED, rule)
    rival = "no control" if rule == NO_CONTROL else f"the best tuned rule, {rule}"
    evidence = (
        f"Its weighted time was {pair.y_share:+z.1%} from that of {rival}, and lower on "
        f"{pair.y_test.wins} of {pair.y_test.blocks} days."
    )
    if pair.outcome is Outcome.CONFIRMED:
        return FITTED, f"The bundle holds the fitted actor, which passed the test. {evidence}"
    if rule == NO_CONTROL:
        return rule, (
            "Holding would not help here, so the bundle never holds. No rule beat no control, and "
            f"the fitted actor did not pass the test. {evidence}"
        )
    return rule, (
        f"The bundle holds the {rule} rule, since the fitted actor did not pass the test against "
        f"it. {evidence}"
    )


def write_choice(folder: Path, model: str, why: str, network: Network, fitted: Bundle) -> None:
    if model != FITTED:
        rule = rule_name(model, network.holding.rules.get(model, {}))
        write_rule(folder, RuleManifest(rule, {"network": network.name, "chosen": why}))
        return
    manifest = fitted.manifest
    write_bundle(
        folder,
        fitted.onnx,
        name=manifest.name,
        features=manifest.features,
        transforms=manifest.transforms,
        max_hold_s=manifest.max_hold_s,
        training=manifest.training | {"chosen": why},
        basis=manifest.basis,
    )
