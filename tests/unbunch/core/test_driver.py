import pytest

from unbunch.core.driver import NO_INSTRUCTION, leave_s


@pytest.mark.parametrize(
    ("ready_s", "aim_s", "instructed_s", "left_s"),
    [
        (110, 0, 130, 130),
        (140, 0, 130, 140),
        (10, 0, 130, 70),
        (110, 0, NO_INSTRUCTION, 110),
        (10, 100, NO_INSTRUCTION, 100),
        (10, 100, 40, 40),
        (10, 100, 500, 160),
    ],
)
def test_a_driver_waits_for_the_advised_time_within_the_longest_hold(
    ready_s, aim_s, instructed_s, left_s
):
    assert leave_s(ready_s, aim_s, instructed_s, max_hold_s=60) == left_s
