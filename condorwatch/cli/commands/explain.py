"""`condorwatch explain`."""

from typing import Annotated

import typer

from condorwatch.cli import options
from condorwatch.cli.render.as_json import print_json
from condorwatch.cli.render.explanation.as_json import explanation_json
from condorwatch.cli.render.explanation.page import show
from condorwatch.cli.render.playing import play
from condorwatch.config.loading import load_config
from condorwatch.config.tables import Config
from condorwatch.operations.explain.builder import ExplanationBuilder
from condorwatch.operations.explain.saved import from_saved_ads


def explain(
    job: Annotated[
        str | None,
        typer.Argument(
            metavar="JOB", help="CLUSTER.PROC, such as 273.14. With --job-ad, only to choose among several."
        ),
    ] = None,
    log: Annotated[
        list[str] | None,
        typer.Option("--log", metavar="FILE", help="Explain it from this event log alone, with no pool. Repeatable."),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --log: whose overrides apply; logs name no owner.")
    ] = None,
    job_ad: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Explain a mismatch from this saved `condor_q -long`, with no pool."),
    ] = None,
    slot_ads: Annotated[
        str | None, typer.Option(metavar="FILE", help="With --job-ad: the saved `condor_status -long`.")
    ] = None,
    timezone: options.Timezone = None,
    every: Annotated[bool, typer.Option("--all", help="List every run, clause and setting.")] = False,
    config: options.ConfigFile = None,
    state_dir: options.StateDir = None,
    as_json: options.AsJson = False,
) -> None:
    """Tell one job's story: why each run ended, why it is not running, and what would fix it."""
    job_id, zone = None if job is None else options.parse_job(job), options.parse_zone(timezone)
    if job_ad is not None or slot_ads is not None:
        if job_ad is None or slot_ads is None:
            raise typer.BadParameter("give both --job-ad and --slot-ads; they may name the same file")
        if log:
            raise typer.BadParameter("give either --log, or --job-ad and --slot-ads")
        explanation = from_saved_ads(job_ad, slot_ads, job_id, load_config(config) if config else Config(), zone)
    elif job_id is None:
        raise typer.BadParameter("name a job, such as 273.14, or give --job-ad and --slot-ads", param_hint="JOB")
    else:
        builder = ExplanationBuilder(job_id, config, zone, play)
        explanation = builder.from_logs(log, owner) if log else builder.from_pool(state_dir)
    if as_json:
        print_json(explanation_json(explanation))
    else:
        show(explanation, every)


COMMANDS = [explain]
