"""Turns the times in event headers into seconds since the epoch, supplying the year and zone that they may lack."""

import calendar
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

_ZONE_SLACK = 86400  # a file's time and its events' times disagree when the zone is set wrongly
_DISORDER = 300  # several processes write one log, so its times step back a little
_DISORDER_DAYS = 31  # a date further back than this is in the next year


class Clock:
    """Reads the times of one log, in file order.

    `written` is when the file last changed. A date without a year is the latest one not after that, unless
    `first_year` is given: then years advance with the order of the dates. `fresh` says that the events were
    written just now.
    """

    def __init__(
        self,
        zone: tzinfo | None,
        written: float,
        last: float | None = None,
        first_year: int | None = None,
        fresh: bool = False,
    ) -> None:
        self.last = last
        self._zone = zone
        self._written = written
        self._year = first_year
        self._day: tuple[int, int] | None = None
        self._fresh = fresh
        self._minute = self._suffix = b""
        self._start = 0.0

    def read(self, minute: bytes, seconds: bytes, suffix: bytes) -> float:
        """Raises ValueError for a time that does not exist."""
        if minute != self._minute or suffix != self._suffix:
            self._start = self._start_of(minute, suffix)
            self._minute, self._suffix = minute, suffix
        self.last = time = self._start + float(seconds)
        return time

    def _start_of(self, minute: bytes, suffix: bytes) -> float:
        zone = _named_zone(suffix) if suffix else self._zone
        if minute[2:3] == b"/":
            first, second = self._without_year(minute, zone)
        else:
            first, second = _moments(int(minute[:4]), minute[5:], zone)
        if second <= first:
            return first
        # The clocks went back, so this minute came twice.
        if self._fresh:
            return min(first, second, key=lambda moment: abs(moment - self._written))
        return second if self.last is not None and first < self.last - _DISORDER else first

    def _without_year(self, minute: bytes, zone: tzinfo | None) -> tuple[float, float]:
        day = int(minute[:2]), int(minute[3:5])
        if self._year is not None:
            year = self._year + (_years_between(self._day, day) if self._day else 0)
            moments = _moments(year, minute, zone)
            self._year, self._day = year, day
            return moments
        year = datetime.fromtimestamp(self._written + _ZONE_SLACK, UTC).year + 1
        while (day == (2, 29) and not calendar.isleap(year)) or (
            _moments(year, minute, zone)[0] > self._written + _ZONE_SLACK
        ):
            year -= 1
        return _moments(year, minute, zone)


def first_year(days: Iterable[tuple[int, int]], written: float) -> int:
    """The latest year in which a log with these (month, day) dates, in order, can have begun."""
    dated = []
    years, previous = 0, None
    for day in days:
        if 1 <= day[0] <= 12 and 1 <= day[1] <= calendar.monthrange(2000, day[0])[1]:
            years += _years_between(previous, day) if previous else 0
            dated.append((years, day))
            previous = day
    limit = datetime.fromtimestamp(written + _ZONE_SLACK, UTC)
    span, last_day = max(dated, default=(0, (1, 1)))
    latest = limit.year - span - (last_day > (limit.month, limit.day))
    leap_years = {years for years, day in dated if day == (2, 29)}
    fitting = (year for year in range(latest, latest - 8, -1) if all(calendar.isleap(year + n) for n in leap_years))
    return next(fitting, latest)


def _years_between(earlier: tuple[int, int], later: tuple[int, int]) -> int:
    days = (later[0] - earlier[0]) * 31 + later[1] - earlier[1]
    return -((days + _DISORDER_DAYS) // (12 * 31))


def _named_zone(suffix: bytes) -> tzinfo:
    if suffix == b"Z":
        return UTC
    offset = timedelta(hours=int(suffix[1:3]), minutes=int(suffix[-2:]))
    return timezone(-offset if suffix.startswith(b"-") else offset)


@lru_cache(maxsize=4096)
def _moments(year: int, minute: bytes, zone: tzinfo | None) -> tuple[float, float]:
    """The first and last moment that a wall clock showed `MM-DD HH:MM`."""
    if not 1900 < year < 3000:
        raise ValueError(year)
    wall = datetime(year, int(minute[:2]), int(minute[3:5]), int(minute[6:8]), int(minute[9:11]), tzinfo=zone)
    return wall.timestamp(), wall.replace(fold=1).timestamp()
