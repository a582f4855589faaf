"""`condorwatch install` and `condorwatch uninstall`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from condorwatch.cli.commands.doctor import exit_status, show_checks
from condorwatch.cli.render.tables import say
from condorwatch.setup.installation import plan_install, plan_uninstall, staged
from condorwatch.setup.plan import Plan
from condorwatch.worker import Problem

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before carrying out the plan.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")]
Root = Annotated[
    Path | None,
    typer.Option(
        "--root", metavar="DIR", file_okay=False, help="Only the files, under DIR: no account, schedd or systemctl."
    ),
]


def install(
    yes: Yes = False,
    dry_run: DryRun = False,
    read_user_files: Annotated[
        bool, typer.Option("--read-user-files", help="Let the service read jobs' logs and output in private folders.")
    ] = False,
    root: Root = None,
) -> None:
    """Set up the systemd service, or upgrade it. The site's settings are never overwritten."""
    if root:
        plan = Plan()
        staged(root).plan_files(plan, read_user_files)
        _offer(plan, yes, dry_run)
        return
    installation, plan = plan_install(read_user_files)
    if _offer(plan, yes, dry_run):
        checks = installation.doctor.examine(installation.layout.account)
        show_checks(checks)
        if exit_status(checks):
            raise Problem("it is installed, but cannot do its whole job; apply the cures, then `condorwatch doctor`")
        say("condorwatch is watching. `condorwatch status` shows what it finds.")


def uninstall(yes: Yes = False, dry_run: DryRun = False, root: Root = None) -> None:
    """Remove the service and its rights. The settings and the state are kept."""
    if root:
        plan = Plan()
        staged(root).plan_removal(plan)
    else:
        plan = plan_uninstall()
    _offer(plan, yes, dry_run)


def _offer(plan: Plan, yes: bool, dry_run: bool) -> bool:
    """Shows the plan. Returns whether it was then carried out."""
    say("The plan:" if plan.steps else "There is nothing to do.", "bold")
    for number, step in enumerate(plan.steps, 1):
        say(f"{number:3}. {step.summary}")
    for note in plan.notes:
        say(note)
    if not plan.steps:
        return False
    for obstacle in plan.obstacles:
        say(f"In the way: {obstacle}", "red", stderr=True)
    if dry_run:
        say("This was a dry run, so nothing was changed.")
        return False
    if plan.obstacles:
        raise Problem("nothing was changed")
    if not (yes or (sys.stdin and sys.stdin.isatty())):
        raise typer.BadParameter("there is no terminal to ask on; add --yes to carry out the plan")
    if not (yes or typer.confirm("Go ahead?", err=True)):
        raise Problem("nothing was changed")
    plan.carry_out(lambda number, step: say(f"[{number}/{len(plan.steps)}] {step.summary}", "dim", stderr=True))
    return True


COMMANDS = [install, uninstall]
