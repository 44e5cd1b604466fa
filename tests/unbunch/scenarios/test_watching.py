"""The pace of a day that is watched."""

from types import SimpleNamespace

from unbunch.scenarios.watching import paced


def test_the_pace_allows_for_work_done_skips_the_night_and_never_rushes():
    clock, sent_s = SimpleNamespace(now=0.0), []

    def sleep(seconds):
        clock.now += seconds

    advise = paced(lambda _: sent_s.append(clock.now), 10, lambda: clock.now, sleep)
    for event_s, work_s in [(1000, 0.5), (1020, 0), (9000, 60), (9010, 0), (9040, 0)]:
        advise([SimpleNamespace(time=event_s)])
        clock.now += work_s
    assert sent_s == [0, 2, 14, 74, 76]
