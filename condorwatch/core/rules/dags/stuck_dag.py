"""Nothing in a DAG, or in its sub-DAGs, can move until somebody mends something."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from condorwatch.core.model.cure import JOBS, Cure
from condorwatch.core.model.findings import Sighting
from condorwatch.core.model.subject import Group, Scope
from condorwatch.core.rules.dags.blockers import MOVES, Blocker, Settings, in_logs, in_queue
from condorwatch.core.rules.rule import Needs, PoolRule
from condorwatch.core.rules.view import PoolView
from condorwatch.core.text.formatting import capitalized, counted, duration
from condorwatch.core.tracking.dags import LoggedName, QueuedDag

NAMED = 3
MOST_IN_EVIDENCE = 20
_CAUSES = {
    "held": "a held node",
    "unmatchable": "a node that matches no slot",
    "retrying": "a node that keeps failing",
    "script": "a script that hangs",
}


def check(view: PoolView, settings: Settings) -> list[Sighting]:
    dags = view.state.dags
    if dags.queued is not None:
        return [one for known in dags.queued.values() for one in _of_queued(view, known, settings)]
    if (kept := list(_as_reported(view))) or view.pool:
        return kept
    return [one for name in sorted(dags.troubled, key=str) for one in _of_logged(view, name, settings)]


def _of_queued(view: PoolView, known: QueuedDag, settings: Settings) -> Iterator[Sighting]:
    dag, top = known.dag, known.dag.top
    is_open = any(case.finding for case in view.state.cases.get(known.group, {}).values())
    blockers = [] if dag.nodes is None else _lasting(view, in_queue(view, known, settings), settings)
    if blockers and (is_open or view.waited(known.moved_at, settings.stuck_for)):
        waiting = dag.waiting(sum(one.kind == "retrying" for one in blockers))
        behind = f"{counted(waiting, 'node')} {'waits' if waiting == 1 else 'wait'} behind that."
        title = f"DAG {top.job.cluster}" + (f" ({top.batch})" if top.batch else "")
        sighting = _sighting(title, blockers, behind if waiting else "", top.job.cluster, settings)
        marks = [one.mark for manager in dag.managers for one in manager.scripts or ()]
        evidence = {"nodes_waiting": waiting, "nodes_done": top.done, "nodes_total": top.total}
        has_script = any(blocker.kind == "script" for blocker in blockers)
        yield replace(
            sighting,
            group=known.group,
            owner=top.owner,
            cluster=top.job.cluster,
            batch=top.batch,
            evidence={**sighting.evidence, **evidence, **({"scripts": marks or [None]} if has_script else {})},
        )


def _of_logged(view: PoolView, name: LoggedName, settings: Settings) -> Iterator[Sighting]:
    dag = view.state.dags.logged[name]
    if not view.waited(dag.moved_at, settings.stuck_for):
        return
    if blockers := _lasting(view, in_logs(view, dag, settings), settings):
        job, batch = min(one.job for one in blockers if one.job), name if isinstance(name, str) else None
        number = (batch or "").rpartition("+")[2]
        yield replace(
            _sighting(f"DAG {batch}" if batch else "A DAG", blockers, "", batch or job.cluster, settings),
            confirmed=False,  # a script may be at work
            group=Group(Scope.DAG, batch or f"of node {blockers[0].node}"),
            owner=view.state.owner(job),
            cluster=int(number) if number.isdecimal() and len(number) < 10 else job.cluster,
            batch=batch,
        )


def _as_reported(view: PoolView) -> Iterator[Sighting]:
    """After a restart, what the queue showed stands until the queue has been heard again."""
    for group, case in view.state.pool_cases(RULE.name):
        if (finding := case.finding) and "nodes_total" in finding.evidence:
            kept = ("summary", "cause", "evidence", "fault", "cure", "owner", "cluster", "batch", "node", "jobs")
            told = {name: getattr(finding, name) for name in (*kept, "stands_for")}
            is_sure = finding.confidence == "confirmed"
            yield Sighting(group=group, confirmed=is_sure, evidence_at=case.evidence_at or 0, **told)


def _lasting(view: PoolView, found: Iterable[Blocker | None], settings: Settings) -> list[Blocker]:
    """None at all if anything moves, or has only just stopped."""
    blockers = []
    for blocker in found:
        if blocker is MOVES or not view.waited(blocker.since, settings.stuck_for):
            return []
        blockers += [blocker] if blocker.kind != "paused" else []
    return sorted(blockers, key=lambda blocker: blocker.since)


def _sighting(title: str, blockers: list[Blocker], behind: str, target: int | str, settings: Settings) -> Sighting:
    first = blockers[0]
    named = list({(one.kind, one.fault): one for one in reversed(blockers)}.values())[::-1][:NAMED]
    sentences = [f"{capitalized(one.words).removesuffix('.')}." for one in named]
    more = len(blockers) - len(named)
    sentences += [f"It has {counted(more, 'more such blocker')}."] if more else []
    jobs = tuple(sorted(one.job for one in blockers if one.job))
    return Sighting(
        summary=" ".join(
            [f"{title} has been stuck for over {duration(settings.stuck_for)}.", *sentences, behind]
        ).strip(),
        cause=f"a DAG waits for {_CAUSES[first.kind]}",
        confirmed=all(one.is_sure for one in blockers),
        fault=first.fault,
        cure=_cure(blockers, target),
        node=first.node,
        jobs=jobs,
        stands_for=max(1, len(jobs)),
        evidence_at=max(one.since for one in blockers),
        evidence={
            "blockers": [
                {"kind": one.kind, "node": one.node, "job": one.job and str(one.job)}
                for one in blockers[:MOST_IN_EVIDENCE]
            ]
        },
    )


def _cure(blockers: list[Blocker], target: int | str) -> Cure:
    """The nodes' ids are written in, since the finding's own cluster is DAGMan's, which must be left alone."""
    cure, jobs = blockers[0].cure, [str(one.job) for one in blockers]
    is_shared = cure is not None and len(jobs) <= NAMED and all(one.cure == cure for one in blockers)
    if not (cure and is_shared and any(words[0] in ("condor_release", "condor_qedit") for words in cure.commands)):
        return Cure.by(("condorwatch", "explain", str(target)))
    return Cure.by(*(tuple(w for word in words for w in (jobs if word is JOBS else [word])) for words in cure.commands))


def needs(settings: Settings) -> Needs:
    return Needs(
        "JobStatus == 5 && DAGManJobId isnt undefined", never_run=False, idle_for=settings.stuck_for, dags=True
    )


RULE = PoolRule(
    name="stuck_dag",
    settings=Settings,
    check=check,
    needs=needs,
    subcode=19633,
    advice="Mend what blocks it, and the DAG goes on by itself.",
)
