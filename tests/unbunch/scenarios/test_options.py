from unbunch.scenarios.options import EventName, conditions_from
from unbunch.scenarios.scenario import EVENT_TYPES, Conditions


def test_no_options_mean_the_usual_conditions():
    assert conditions_from() == Conditions()


def test_event_types_are_put_in_one_order_whatever_was_typed():
    typed = [EventName.DEPARTURE, EventName.ARRIVAL, EventName.DEPARTURE]
    assert conditions_from(events=typed).events == ("arrival", "departure")
    assert tuple(EventName) == EVENT_TYPES
