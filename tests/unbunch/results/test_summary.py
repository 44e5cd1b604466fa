from dataclasses import replace

from unbunch.results.columns import COLUMNS
from unbunch.results.comparison import compare
from unbunch.results.summary import summarise

BEFORE = {column.key: 1.0 for column in COLUMNS} | {
    "wait_s": 300,
    "ride_s": 600,
    "excess_wait_s": 120,
    "trip_s": 3000,
    "bus_hours": 100,
    "holds_per_trip": 0,
    "on_time_share": 0.8,
    "gap_share": 0.1,
}


def compared(*days):
    """Each day gives the figures that the model changes."""
    return compare(
        [
            BEFORE | own | {"model": model, "block": block, "demand": 1}
            for block, changed in enumerate(days)
            for model, own in (("none", {}), ("new", changed))
        ]
    )


def changes(summary):
    return {row.measure.title: row.changes for rows in summary.groups.values() for row in rows}


def test_costs_are_said_as_plainly_as_gains_and_so_is_what_partial_compliance_leaves():
    day = {"wait_s": 240, "ride_s": 630, "excess_wait_s": 60, "trip_s": 3240, "bus_hours": 108}
    day |= {"holds_per_trip": 2.5, "on_time_share": 0.7}
    partial = compared(*[{"excess_wait_s": 90}] * 6)
    summary = summarise(replace(compared(*[day] * 6), partial_compliance=partial))
    assert summary.sentences == [
        "With new, the average rider waits 1.0 min less (-20.0%) and is aboard 0.5 min more "
        "(+5.0%), and 70.0% of departures are on time.",
        "A trip takes 4.0 min more (+8.0%), the day's buses run 8.0 h more (+8.0%), and a driver "
        "makes 2.5 holds a trip.",
        "Excess wait is 1.0 min less (-50.0%). If drivers follow only 60% of the advice, it is "
        "0.5 min less (-25.0%).",
    ]
    rows = changes(summary)
    assert rows["On time"][0] == ("80.0%", "70.0%", "10.0 points less", "worse")
    assert [rows[title][0].tone for title in ("Excess wait", "Gaps")] == ["better", "same"]
    assert "Late starts" not in rows


def test_a_change_that_the_days_disagree_on_is_not_called_a_gain():
    summary = summarise(compared(*[{"wait_s": 120}, {"wait_s": 420}] * 3))
    [change] = changes(summary)["Wait at stops"]
    assert change[2:] == ("0.5 min less (-10.0%, could be chance)", "unclear")


def test_one_day_is_called_an_illustration():
    assert "not evidence" in summarise(compared({"wait_s": 120})).sentences[-1]


def test_no_gain_is_summarised_where_the_choice_was_not_to_hold():
    assert summarise(replace(compared({"wait_s": 120}), featured="none")) is None


def test_it_leads_with_today_and_shows_the_cost_of_the_rules_apart_from_the_gain_of_holding():
    figures = {"today": (300, 0.8), "none": (360, 0.7), "new": (240, 0.65)}
    results = [
        BEFORE | {"model": model, "block": block, "demand": 1, "wait_s": wait, "on_time_share": on}
        for block in range(6)
        for model, (wait, on) in figures.items()
    ]
    summary = summarise(compare(results))
    assert summary.sentences[:3] == [
        "Today the average rider waits 5.0 min, and 80.0% of departures are on time.",
        "With new, the average rider waits 1.0 min less (-20.0%) and is aboard about the same, "
        "and 65.0% of departures are on time.",
        "By themselves the operating rules, such as drivers' breaks, make the wait 1.0 min more "
        "(+20.0%) and the on-time share 10.0 points less. Holding then makes the wait 2.0 min "
        "less (-33.3%) and the on-time share 5.0 points less.",
    ]
    assert summary.headers == ["Today", "Operating rules alone", "With new", "Change"]
    assert summary.groups["At the stops"][0].values == ["5.0 min", "6.0 min", "4.0 min"]
