from rich.console import Console

from unbunch.control.decisions import Decision, Reason, Status
from unbunch.visits.replay import Summary, print_summary


def advised(headway_s, proposal_s, hold_s):
    return Decision(
        Status.ADVISED,
        Reason.POLICY,
        "welfare",
        hold_s=hold_s,
        proposal_s=proposal_s,
        forward_headway_s=headway_s,
        forward_target_s=300,
    )


def test_means_are_over_advised_mid_route_events_by_headway():
    summary = Summary()
    for decision in (
        advised(30, 50, 40),
        advised(149, 30, 10),
        advised(150, 9, 9),
        advised(451, 4, 0),
        advised(None, 9, 9),
        Decision(Status.SKIPPED, Reason.STALE, "welfare"),
    ):
        summary.add(decision, mid_route=True)
    summary.add(advised(30, 9, 9), mid_route=False)

    assert summary.advised_share == 5 / 6
    assert (summary.bunched.mean_proposal_s, summary.bunched.mean_hold_s) == (40, 25)
    assert (summary.gapped.mean_proposal_s, summary.gapped.mean_hold_s) == (4, 0)
    assert summary.outcomes[Status.ADVISED, Reason.POLICY] == 6


def test_an_id_from_the_file_is_shown_as_text():
    summary = Summary()
    detail = "no trip [/bold]\x1b[2J"
    summary.add(Decision(Status.REJECTED, Reason.UNKNOWN_TRIP, "welfare", detail=detail), True)
    console = Console()
    with console.capture() as shown:
        print_summary(summary, console)
    assert r"no trip [/bold]\x1b[2J" in shown.get()
