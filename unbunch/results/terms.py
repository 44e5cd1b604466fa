"""What reports say of their own words and names, for a reader who has never met Unbunch."""

from unbunch.network.built_in import BUILT_IN
from unbunch.network.model import Network

TERMS = {
    "Headway": "The time from one bus to the next at a stop.",
    "Timepoint": "A stop whose times the timetable promises.",
    "Control stop": "A stop where a bus may be held.",
    "Layover": "A bus's time at a terminal between two trips.",
    "Seed": "The number from which a simulated day's riders and delays are drawn.",
    "Demand level": "A factor on the number of riders. 1 is the network's own.",
}
SIMULATORS = {
    "sumo": "SUMO, an open-source traffic simulator",
    "fast": "the fast simulator, Unbunch's own model of buses and riders",
}
_LIMITS = {
    "street": "Buses are held as agencies usually do it: at a few main stops, for a limited time, "
    "and never cutting a driver's break (the limits called street).",
    "published": "The guards against needless holds are off, as in the research papers (the "
    "limits called published).",
}
_MODELS = {
    "today": "the same days as the street runs now, with no advice and no new rules",
    "none": "the same days with no bus held, under the same operating rules",
    "general": "Unbunch's default model, a small neural network trained on simulated routes",
    "fitted": "Unbunch's default neural network, trained further on these routes",
    "h2o-city": "a neural network trained by the H2O+ method on the made-up network city",
    "dqn-campus": "a neural network trained by deep Q-learning on a made-up campus",
    "daganzo": "a rule that holds a bus which is closer than planned to the one ahead",
    "schedule": "a rule that holds a bus which is ahead of its timetable",
    "two-way": "a rule that evens out the gaps to the bus ahead and the bus behind",
    "prediction": "a rule that evens out the forecast gaps to the next few buses",
    "welfare": "a rule that weighs the waiting that a hold saves against the delay on board",
}


def model_meaning(model: str) -> str:
    """A rule's name may go on with its constants, as in `welfare:gain=0.5`."""
    return _MODELS.get(model.partition(":")[0], "a model that was supplied under that name")


def limits_meaning(limits: str) -> str:
    return _LIMITS.get(limits, f"Buses are held under the limits of {limits}.")


def is_made_up(network: Network) -> bool:
    """A GTFS feed has no `study`, whatever its agency is called."""
    return network.name in BUILT_IN and network.study is not None
