"""Pauses: spells in which the daemon watches and reports, but does not act."""

from dataclasses import dataclass

from condorwatch.store.boot import ClockSetting
from condorwatch.store.database import Database
from condorwatch.store.records import Records


@dataclass(frozen=True)
class Pause:
    time: float
    until: float | None
    who: str
    reason: str


class Pauses:
    def __init__(self, database: Database) -> None:
        self._database = database

    def current(self, now: float) -> Pause | None:
        """Its times are as the clock shows them now: a pause lasts as long as was asked, however the clock is set."""
        rows = self._database.rows("SELECT time, until, who, reason FROM pauses WHERE ended_at IS NULL")
        if not rows:
            return None
        time, until, who, reason = rows[-1]
        setting = Records(self._database).clock("pause")
        step = setting.step_since() if setting else 0
        pause = Pause(time + step, until and until + step, who, reason)
        return pause if pause.until is None or pause.until > now else None

    def begin(self, pause: Pause) -> None:
        """It replaces any pause that is under way."""
        with self._database.transaction():
            self._end(pause.time)
            Records(self._database).save_clock("pause", ClockSetting.now())
            self._database.connection.execute(
                "INSERT INTO pauses VALUES (NULL, ?, ?, ?, ?, NULL)", (pause.time, pause.until, pause.who, pause.reason)
            )

    def end(self, now: float) -> None:
        with self._database.transaction():
            self._end(now)

    def _end(self, now: float) -> None:
        self._database.connection.execute("UPDATE pauses SET ended_at = ? WHERE ended_at IS NULL", (now,))
