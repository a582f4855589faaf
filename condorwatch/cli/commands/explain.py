"""`condorwatch explain`."""

from typing import Annotated

import typer

from condorwatch.cli import options
from condorwatch.cli.render.as_json import print_json
from condorwatch.cli.render.explanation.as_json import explanation_json
from condorwatch.cli.render.explanation.page import show
from condorwatch.cli.render.playing import play
from condorwatch.operations.explain.builder import ExplanationBuilder


def explain(
    job: Annotated[str, typer.Argument(metavar="JOB", help="CLUSTER.PROC, such as 273.14.")],
    log: Annotated[
        list[str] | None,
        typer.Option("--log", metavar="FILE", help="Explain it from this event log alone, with no pool. Repeatable."),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --log: whose overrides apply; logs name no owner.")
    ] = None,
    timezone: options.Timezone = None,
    every: Annotated[bool, typer.Option("--all", help="List every run, clause and setting.")] = False,
    config: options.ConfigFile = None,
    state_dir: options.StateDir = None,
    as_json: options.AsJson = False,
) -> None:
    """Tell one job's story: why each run ended, why it is not running, and what would fix it."""
    builder = ExplanationBuilder(options.parse_job(job), config, options.parse_zone(timezone), play)
    explanation = builder.from_logs(log, owner) if log else builder.from_pool(state_dir)
    if as_json:
        print_json(explanation_json(explanation))
    else:
        show(explanation, every)


COMMANDS = [explain]
