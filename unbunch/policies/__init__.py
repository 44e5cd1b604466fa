"""What answers observations, and how it is found by name."""

from unbunch.policies.kinds import ActorPolicy, Advice, BatchPolicy, Policy, RulePolicy
from unbunch.policies.naming import is_rule, load_policy, rule_for, rule_name

__all__ = [
    "ActorPolicy",
    "Advice",
    "BatchPolicy",
    "Policy",
    "RulePolicy",
    "is_rule",
    "load_policy",
    "rule_for",
    "rule_name",
]
