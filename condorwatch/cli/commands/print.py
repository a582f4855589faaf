"""`condorwatch print`."""

import json
import re
import sys
from typing import Annotated

import typer

from condorwatch.shipped import shipped

SHORT_NAMES = {
    "config": "config/condorwatch.toml",
    "unit": "systemd/condorwatch.service",
    "prometheus-scrape": "config/prometheus/scrape.yaml",
    "prometheus-rules": "config/prometheus/rules.yaml",
    "grafana-alerts": "config/grafana/alerts.yaml",
    "grafana-dashboard": "config/grafana/dashboard.json",
    "grafana-provider": "config/grafana/provider.yaml",
    "runbook": "docs/runbook.md",
}
RUNBOOK_LINK = re.compile(r'(?<=runbook_url: )"?runbook\.md(#\w+)"?')
DATASOURCE = re.compile(r"(?<=datasourceUid: )prometheus\b")
UID = re.compile(r"[\w-]{1,40}", re.ASCII)
# The alert's anchor follows the URL, and braces would be run as a template.
URL = re.compile(r"https?://(?:(?![#{}])[!-~])+")


def print_file(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A name or a path from the list.")] = None,
    datasource_uid: Annotated[
        str | None,
        typer.Option(metavar="UID", help="For grafana-alerts: your Prometheus data source. Default: prometheus."),
    ] = None,
    runbook_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="For prometheus-rules and grafana-alerts: where you publish the runbook."),
    ] = None,
) -> None:
    """Print a file that comes with condorwatch, or list them."""
    text = _listing() if name is None else _read(name)
    if datasource_uid is not None:
        if not UID.fullmatch(datasource_uid):
            raise typer.BadParameter("a UID is 1 to 40 letters, digits, - or _", param_hint="--datasource-uid")
        text, count = DATASOURCE.subn(json.dumps(datasource_uid), text)
        if not count:
            raise typer.BadParameter("it applies only to grafana-alerts", param_hint="--datasource-uid")
    if runbook_url is not None:
        if not URL.fullmatch(runbook_url):
            raise typer.BadParameter("write an http(s):// URL with no #, braces or spaces", param_hint="--runbook-url")
        text, count = RUNBOOK_LINK.subn(lambda link: json.dumps(runbook_url + link[1]), text)
        if not count:
            raise typer.BadParameter(
                "it applies only to prometheus-rules and grafana-alerts", param_hint="--runbook-url"
            )
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _paths() -> list[str]:
    files = (file for folder in ("config", "systemd") for file in shipped(folder).rglob("[!.]*") if file.is_file())
    # The dashboard's and the alerts' generators are for developers.
    found = (file.relative_to(shipped("")).as_posix() for file in files if file.suffix not in (".py", ".pyc"))
    return [*sorted(found), SHORT_NAMES["runbook"]]


def _listing() -> str:
    names = {path: name for name, path in SHORT_NAMES.items()}
    paths = _paths()
    width = max(map(len, paths))
    return "".join(f"{path:{width}}  {names.get(path, '')}".rstrip() + "\n" for path in paths)


def _read(name: str) -> str:
    path = SHORT_NAMES.get(name, name)
    if path not in _paths():
        known = f"choose one of {', '.join(SHORT_NAMES)}, or a path that `condorwatch print` lists"
        raise typer.BadParameter(f"no shipped file is called {name!r}; {known}", param_hint="NAME")
    return shipped(path).read_text(encoding="utf-8")


print_file.__name__ = "print"  # a function of that name would hide Python's own
COMMANDS = [print_file]
