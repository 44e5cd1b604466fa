"""Reads a column of dates in one order of day and month, or finds that it could be in two."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

from dateutil.parser import parse  # type: ignore[import-untyped]

FIRST_YEAR, LAST_YEAR = 1970, 2999
MOST_DATES = 5000
"""Different spellings that are tried in one part of a table."""
ORDERS = ("ymd", "mdy", "dmy")
_NO_DATE = datetime(1, 1, 1)  # noqa: DTZ001 (a date has no zone)


@lru_cache(MOST_DATES)
def readings(text: str) -> dict[str, date]:
    """By each order in which it is a date. A month's name leaves no doubt, and so suits all."""
    if re.fullmatch("[3-6][0-9]{4}", text):  # A spreadsheet's count of days.
        return dict.fromkeys(ORDERS, date(1899, 12, 30) + timedelta(int(text)))
    numbers = re.findall("[0-9]+", text)
    if re.fullmatch("[0-9]{8}", text):
        numbers = [text[:4], text[4:6], text[6:]]
    named = len(numbers) == 2 and re.search("[A-Za-z]{3}", text)
    if len(text) > 40 or not (named or len(numbers) == 3):
        return {}
    # By custom, dots follow a day, and a short year comes first only before a dash.
    orders = ORDERS if named or "-" in text else ("dmy",) if "." in text else ("mdy", "dmy")
    found = {}
    for order in ("ymd",) if len(numbers[0]) == 4 and not named else orders:
        first = "d" if named else order[0]
        with suppress(ValueError, OverflowError):
            day = parse(
                text, default=_NO_DATE, dayfirst=first == "d", yearfirst=first == "y"
            ).date()
            # dateutil swaps day and month where they do not fit.
            in_order = named or int(numbers[order.index("d")]) == day.day
            if in_order and FIRST_YEAR <= day.year <= LAST_YEAR:
                found[order] = day
    return found


class OrderVotes:
    """What the rows so far say of one column's order, so that 13/09/2019 settles 03/09/2019."""

    def __init__(self) -> None:
        self._readable, self._near = Counter[str](), Counter[str]()

    def add(self, text: str, near: date | None, rows: int) -> None:
        """Failing all else, the order whose dates are `near` their service dates wins."""
        for order, day in readings(text).items():
            self._readable[order] += rows
            self._near[order] += rows * (near is not None and abs((day - near).days) <= 1)

    def best(self) -> list[str]:
        fits = {order: (self._readable[order], self._near[order]) for order in ORDERS}
        return [order for order, fit in fits.items() if fit == max(fits.values())]
