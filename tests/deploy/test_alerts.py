"""Under promtool, the alerts keep to their thresholds, and none fires for what is usual.

test_faults.py causes each alert's fault in a real service.

A case changes some series of two healthy replicas, `a` and `b`. Samples are a minute apart from
time 0, and the alerts are read after 120 minutes. `5+2x3` is 5 7 9 11, and `5x2` is 5 5 5.
"""

import json
import re
import subprocess

import pytest

from tests.deploy.monitoring import RULES

NOW_S = 120 * 60
DAY_S = 86400
GONE = "stale"

LAST_EVENT = "unbunch_last_event_timestamp_seconds"
SCHEDULED = "unbunch_trips_scheduled"
CALENDAR_END = "unbunch_calendar_end_timestamp_seconds"
CV = 'unbunch_headway_cv fleet="live" route="20"'
REPORTING = 'unbunch_reporting_share fleet="live" route="20"'
FOLLOWED = 'unbunch_holds_checked_total outcome="followed"'
LEFT_EARLY = 'unbunch_holds_checked_total outcome="left_early"'
BY_CHANCE = "unbunch_holds_followed_by_chance_total"
INFO = 'unbunch_info model="general@1" network="city"'
REPORTS = 'unbunch_feed_reports_total outcome="%s"'
DROPPED = 'unbunch_feed_dropped_total item="report" cause="%s"'
TRIP_POLLS = 'unbunch_feed_trip_polls_total outcome="%s"'
PILOT_END = "unbunch_pilot_end_timestamp_seconds"


def decisions(status, reason):
    return f'unbunch_decisions_total source="events" status="{status}" reason="{reason}"'


def polls(outcome):
    return f'unbunch_feed_polls_total outcome="{outcome}"'


def answers(le, path="/v1/events"):
    return f'unbunch_request_duration_seconds_bucket path="{path}" le="{le}"'


def step(before, minutes, after):
    """A gauge that has been `after` for the last `minutes`."""
    return f"{before}x{119 - minutes} {after}x{minutes}"


def counter(before, minutes, after):
    """A counter that rose by `before` a minute, and by `after` for the last `minutes`."""
    return f"0+{before}x{119 - minutes} {before * (120 - minutes)}+{after}x{minutes}"


def silent(minutes):
    return {LAST_EVENT: counter(60, minutes, 0)}


def slow(minutes, quick):
    """Of 1,000 answers a minute, only `quick` came within 250 ms."""
    return {answers("0.25"): counter(1000, minutes, quick)}


HEALTHY = {
    "up": "1x120",
    INFO: "1x120",
    "unbunch_journal_up": "1x120",
    "unbunch_journal_failures_total": "0x120",
    "unbunch_fallbacks_total": "0x120",
    PILOT_END: "0x120",
    LAST_EVENT: "0+60x120",
    SCHEDULED: "40x120",
    CALENDAR_END: f"{60 * DAY_S}x120",
    CV: "0.4x120",
    REPORTING: "0.95x120",
    FOLLOWED: "0+4x120",
    LEFT_EARLY: "0+1x120",
    BY_CHANCE: "0x120",
    polls("ok"): "0+4x120",
    polls("failed"): "0x120",
    answers("0.25"): "0+1000x120",
    answers("1.0"): "0+1000x120",
    answers("+Inf"): "0+1000x120",
}


def down(minutes):
    """Prometheus marks the series of a target that it cannot scrape as stale."""
    earlier = {name: v.replace("x120", f"x{119 - minutes}") for name, v in HEALTHY.items()}
    return {name: f"{values} {GONE}" for name, values in earlier.items()} | {
        "up": step(1, minutes, 0)
    }


def both(changes):
    return changes, changes


def only_b(changes):
    return {}, changes


ON_B = {"instance": "b", "job": "unbunch"}

# What happened: the changes to a and b, then the one alert, its own labels and its summary.
TROUBLE = {
    "both replicas are down": (
        both(down(5)),
        ("ServiceDown", {}, "No process of the service answers Prometheus."),
    ),
    "nothing is scraped": (
        both(dict.fromkeys(HEALTHY)),
        ("ServiceDown", {}, "No process of the service answers Prometheus."),
    ),
    "one replica is down": (only_b(down(5)), ("ReplicaDown", ON_B, "b is down.")),
    "one replica has another model": (
        only_b({INFO: None, INFO.replace("@1", "@2"): "1x120"}),
        ("ReplicasDiffer", {}, "The replicas serve different models, timetables or limits."),
    ),
    "the store is down": (
        only_b({"unbunch_journal_up": step(1, 2, 0)}),
        ("JournalFailing", ON_B, "b cannot write its journal."),
    ),
    "the store fails between scrapes": (
        only_b({"unbunch_journal_failures_total": counter(0, 10, 3)}),
        ("JournalFailing", ON_B, "b cannot write its journal."),
    ),
    "one replica is slow, which the pair's 0.75% would hide": (
        only_b(slow(10, 985)),
        ("SlowAnswers", {"instance": "b"}, "b takes over 250 ms for more than 1% of its answers."),
    ),
    "the feed stops by day": (
        both(silent(9)),
        ("FeedSilent", {}, "No usable event for 9m 0s, while buses should be running."),
    ),
    "the feed does not start in the morning": (
        both(silent(100) | {SCHEDULED: step(0, 6, 1), REPORTING: "0x120"}),
        ("FeedSilent", {}, "No usable event for 1h 40m 0s, while buses should be running."),
    ),
    **{
        f"polls are {outcome}": (
            only_b({polls("ok"): counter(4, 10, 0), polls(outcome): counter(0, 10, 4)}),
            ("FeedPollsFailing", {"instance": "b"}, "Most GTFS-Realtime polls from b fail."),
        )
        for outcome in ("failed", "throttled")
    },
    "one 429 has stopped polls for 14 minutes": (
        only_b({polls("ok"): counter(4, 14, 0), polls("throttled"): step(0, 14, 1)}),
        ("FeedPollsFailing", {"instance": "b"}, "Most GTFS-Realtime polls from b fail."),
    ),
    "one replica's timetable has six days left": (
        only_b({CALENDAR_END: f"{NOW_S + 6 * DAY_S}x120"}),
        ("TimetableExpiring", {}, "The timetable ends within 7 days, or has ended."),
    ),
    "the timetable has ended": (
        both({CALENDAR_END: "0x120", SCHEDULED: "0x120"} | silent(100)),
        ("TimetableExpiring", {}, "The timetable ends within 7 days, or has ended."),
    ),
    "the actor failed once": (
        only_b({"unbunch_fallbacks_total": step(0, 3, 1)}),
        (
            "FallbackInUse",
            {},
            "The actor failed in the last 10 minutes, and the welfare rule answered.",
        ),
    ),
    "a route bunches": (
        both({CV: step(0.4, 25, 0.9), CV.replace("20", "66"): "0.4x120"}),
        (
            "BunchingRising",
            {"route": "20"},
            "Bunching is rising on route 20: its headway CV is 0.90.",
        ),
    ),
    "a quarter of a route's trips report": (
        both({REPORTING: step(0.95, 35, 0.25), REPORTING.replace("20", "66"): "1x120"}),
        ("FewTripsReporting", {"route": "20"}, "Only 25% of route 20's trips report."),
    ),
    "drivers follow one hold in five": (
        both({FOLLOWED: "0+1x120", LEFT_EARLY: "0+4x120"}),
        ("LowCompliance", {}, "Drivers followed 20% of the last hour's holds."),
    ),
    "six holds in ten pass, and five would by chance": (
        both({FOLLOWED: "0+6x120", LEFT_EARLY: "0+4x120", BY_CHANCE: "0+5x120"}),
        ("LowCompliance", {}, "Drivers followed 20% of the last hour's holds."),
    ),
}

USUAL = {
    "all is well": both({}),
    "there is one process": only_b(dict.fromkeys(HEALTHY)),
    "the service restarts": both(down(0)),
    "one replica restarts": only_b(down(1)),
    "a new model has reached one replica": only_b(
        {INFO: f"1x114 {GONE}", INFO.replace("@1", "@2"): "_x115 1x5"}
    ),
    "the store failed once": only_b(
        {"unbunch_journal_up": step(1, 0, 0), "unbunch_journal_failures_total": step(0, 3, 1)}
    ),
    "one answer in 200 is slow": both(slow(60, 995)),
    "answers were slow for a minute": both({answers("0.25"): "0+1000x115 115000+1000x4"}),
    "streams stay open": both(
        {
            answers("0.25", "/v1/advice/stream"): "0x120",
            answers("1.0", "/v1/advice/stream"): "0x120",
            answers("+Inf", "/v1/advice/stream"): "0+100x120",
        }
    ),
    "the feed pauses for five minutes": both(silent(5)),
    "no bus runs at night": both(silent(100) | {SCHEDULED: step(1, 100, 0)}),
    "the day's first bus is three minutes late": both(silent(100) | {SCHEDULED: step(0, 3, 1)}),
    "one replica has not caught up": only_b(silent(30)),
    "a simulation on an old timetable has ended": both(
        silent(100) | {SCHEDULED: None, CALENDAR_END: "0x120"}
    ),
    "one poll in five fails": both({polls("failed"): "0+1x120"}),
    "polls failed, and have recovered": both({polls("failed"): step(0, 10, 20)}),
    "the feed is empty or frozen": both(
        {polls("ok"): "0x120", polls("empty"): "0+2x120", polls("stale"): "0+2x120"}
    ),
    "there is no poller": both({polls("ok"): None, polls("failed"): None}),
    "the timetable has eight days left": both({CALENDAR_END: f"{NOW_S + 8 * DAY_S}x120"}),
    "the actor failed long ago": both({"unbunch_fallbacks_total": step(0, 30, 5)}),
    "a restart clears the count of fallbacks": both({"unbunch_fallbacks_total": step(5, 3, 0)}),
    "a few trips are missed": both({REPORTING: "0.8x120"}),
    "few trips report for ten minutes": both({REPORTING: step(0.95, 10, 0.5)}),
    "one replica has heard fewer trips": only_b({REPORTING: "0.2x120"}),
    "few of a simulation's trips report": both({REPORTING.replace("live", "simulation"): "0x120"}),
    "a route is always uneven": both({CV: "0.9x120"}),
    "an even route gets a little worse": both({CV: step(0.2, 25, 0.45)}),
    "a route is uneven for five minutes": both({CV: step(0.4, 5, 0.9)}),
    "a simulation bunches": both({CV.replace("live", "simulation"): step(0.4, 25, 0.9)}),
    "twelve holds an hour are ignored": both({FOLLOWED: "0x120", LEFT_EARLY: "0+0.1x120"}),
    "the feed is too coarse to check holds": both(
        {FOLLOWED: "0x120", LEFT_EARLY: "0x120", "unbunch_holds_unknown_total": "0+5x120"}
    ),
    "a few events are stale or rejected": both(
        {decisions("advised", "policy"): "0+70x120"}
        | {decisions("skipped", "stale"): "0+20x120", decisions("rejected", "x"): "0+10x120"}
    ),
    "a backlog of stale events is caught up on": both(
        {decisions("advised", "policy"): "0+70x120"}
        | {decisions("skipped", "stale"): "0x115 5000x4"}
    ),
    "most of the feed is of other routes": both(
        {REPORTS % "used": "0+50x120", REPORTS % "not_in_network": "0+900x120"}
        | {DROPPED % "not_in_network": "0+900x120", DROPPED % "off_route": "0+5x120"}
    ),
    "both feeds are frozen at night": both(
        silent(100)
        | {SCHEDULED: "0x120", REPORTS % "bad_time": "0+9x120", DROPPED % "too_old": "0+9x120"}
        | {TRIP_POLLS % "stale": "0+6x120", TRIP_POLLS % "ok": "0x120"}
    ),
    "the trips feed failed, and has recovered": both(
        {TRIP_POLLS % "ok": "0+6x120", TRIP_POLLS % "throttled": step(0, 10, 15)}
    ),
    "a pilot has a day left": both({PILOT_END: f"{NOW_S + DAY_S}x120"}),
    "the journal was damaged two hours ago": both(
        {"unbunch_journal_damage_timestamp_seconds": "1x120"}
    ),
    "no departure is seen": both({FOLLOWED: "0x120", LEFT_EARLY: "0x120"}),
}


def series_of(changes):
    for instance, changed in zip("ab", changes, strict=True):
        for key, values in (HEALTHY | changed).items():
            name, *labels = key.split()
            labels += ['job="unbunch"', f'instance="{instance}"']
            if values is not None:
                yield {"series": f"{name}{{{','.join(labels)}}}", "values": values}


def expectation(rule, alert):
    if not alert or alert[0] != rule["alert"]:
        return []
    _, labels, summary = alert
    annotations = rule["annotations"] | {"summary": summary}
    return [{"exp_labels": labels | rule["labels"], "exp_annotations": annotations}]


def rules_reading(names):
    """To save time. The others see healthy series, as all do in the case that changes none."""
    return [
        rule
        for rule in RULES.values()
        if not names or names & set(re.findall(r"\w+", rule["expr"]))
    ]


@pytest.fixture(scope="module")
def verdicts(program, tmp_path_factory):
    """What promtool says of each case, in which no alert but the one expected may fire."""
    cases = TROUBLE | {title: (changes, None) for title, changes in USUAL.items()}
    cases["unexpected"] = (both(down(5)), None)
    folder = tmp_path_factory.mktemp("cases")
    for title, (changes, alert) in cases.items():
        rules = rules_reading({key.split()[0] for changed in changes for key in changed})
        (folder / f"{title}.yml").write_text(
            json.dumps({"groups": [{"name": "-", "rules": rules}]})
        )
        checks = [
            {"eval_time": f"{NOW_S}s", "alertname": name, "exp_alerts": expectation(rule, alert)}
            for name, rule in RULES.items()
        ]
        case = {"interval": "1m", "input_series": [*series_of(changes)], "alert_rule_test": checks}
        (folder / title).write_text(json.dumps({"rule_files": [f"{title}.yml"], "tests": [case]}))
    done = subprocess.run(
        [program("promtool"), "test", "rules", *cases],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    # A verdict for each file, in order.
    found = re.findall(r"SUCCESS|FAILED.*?(?=SUCCESS|FAILED|\Z)", done.stdout, re.DOTALL)
    return dict(zip(cases, found, strict=True))


@pytest.mark.parametrize("title", TROUBLE)
def test_one_alert_fires_once_when(verdicts, title):
    assert verdicts[title] == "SUCCESS"


@pytest.mark.parametrize("title", USUAL)
def test_no_alert_fires_when(verdicts, title):
    assert verdicts[title] == "SUCCESS"


def test_an_alert_that_was_not_expected_fails_a_case(verdicts):
    assert "ServiceDown" in verdicts["unexpected"]


def test_every_alert_says_what_to_do():
    for rule in RULES.values():
        assert set(rule["annotations"]) == {"summary", "description"}
        assert rule["labels"]["severity"] in ("warning", "critical")
