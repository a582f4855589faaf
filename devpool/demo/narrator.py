"""How the demo talks."""

import sys
import time

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from condorwatch.cli.render.tables import console, plain

WIDEST = 110


class Narrator:
    def __init__(self) -> None:
        self._console = Console(width=min(console().width, WIDEST), markup=False, highlight=False, emoji=False)
        self.restart_clock()

    def restart_clock(self) -> None:
        self._began = time.monotonic()

    @property
    def terminal_env(self) -> dict[str, str]:
        """Makes a command whose output is captured write as it would on this terminal."""
        colours = {"FORCE_COLOR": "1", "TERM": "xterm"} if self._console.color_system else {}
        return colours | {"COLUMNS": str(self._console.width)}

    def heading(self, title: str) -> None:
        self._console.print()
        self._console.rule(plain(title, "bold"), align="left", style="dim")

    def say(self, text: str, style: str = "") -> None:
        self._console.print(plain(text, style))

    def jobs(self, faulty: dict[str, str], healthy: dict[str, str]) -> None:
        table = Table.grid(padding=(0, 2))
        for jobs, label in ((faulty, plain("faulty", "red")), (healthy, plain("healthy", "green"))):
            for job, what in jobs.items():
                table.add_row(plain(job, "bold"), label, plain(what))
        self._console.print(Padding(table, (1, 2), expand=False))

    def happens(self, text: str) -> None:
        self._timed(plain("pool", "dim"), text)

    def daemon(self, text: str) -> None:
        self._timed(plain("condorwatch", "bold cyan"), text)

    def checked(self, text: str) -> None:
        self._timed(plain("checked", "green"), text)

    def _timed(self, speaker: Text, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        line = Table.grid(padding=(0, 2))
        line.add_column(width=5, justify="right")
        line.add_column(width=11)
        line.add_column(overflow="fold")
        line.add_row(plain(f"{minutes}:{seconds:02}", "dim"), speaker, plain(text))
        self._console.print(line)

    def command(self, typed: str, output: str) -> None:
        self._console.print("", plain(f"$ {typed}", "bold"), sep="\n")
        sys.stdout.write(output)
        sys.stdout.flush()
