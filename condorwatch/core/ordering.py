"""Words the order for a step that is due."""

from dataclasses import dataclass

from condorwatch.core.events import JobId
from condorwatch.core.findings import Sighting
from condorwatch.core.gate import Request
from condorwatch.core.matching import Edit
from condorwatch.core.order import Guard, Order
from condorwatch.core.policy import JobPolicy
from condorwatch.core.queue import ACTIVE, JobAd, Status
from condorwatch.core.rule import Rule
from condorwatch.core.settings import Action, Mode, Step
from condorwatch.core.state import Case, Subject


@dataclass(slots=True)
class Due:
    subject: Subject
    rule: Rule
    case: Case
    sighting: Sighting
    policy: JobPolicy
    owner: str | None
    index: int  # of the step; a cure's release comes after the last

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.policy.settings[self.rule.name].steps

    @property
    def step(self) -> Step:
        return Step(Action.RELEASE) if self.sighting.cured else self.steps[self.index]

    @property
    def mode(self) -> Mode:
        return self.policy.modes[self.rule.name]


def order_for(item: Due, request: Request, now: float) -> Order:
    step, sighting = item.step, item.sighting
    following = next((later for later in item.steps[item.index + 1 :] if later.action is not Action.REPORT), None)
    edits = sighting.repair if step.action is Action.REPAIR else ()
    if step.action is Action.EDIT:
        assert step.attribute and step.value
        edits = (Edit(step.attribute, step.value),)
    avoids = step.action is Action.AVOID_MACHINE
    action = Action.RELEASE if step.action is Action.REPAIR and sighting.release_repairs else step.action
    return Order(
        rule=item.rule.name,
        action=action,
        job=item.subject if isinstance(item.subject, JobId) else None,
        owner=item.owner,
        step=item.index,
        decided_at=now,
        summary=sighting.summary,
        cause=sighting.cause,
        advice=item.rule.advice,
        subcode=item.rule.subcode,
        evidence_at=sighting.evidence_at,
        guard=_guard(request.ad, any_run=sighting.never_rerun or avoids) if request.ad else None,
        edits=edits,
        then_release=action is Action.REPAIR and request.status is Status.HELD,
        ends_case=sighting.cured,
        avoid=sighting.avoid if avoids else (),
        avoid_until=now + step.expires if avoids else None,
        machine=sighting.machine,
        next_action=following.action if following else None,
        next_after=following.after if following else 0,
        owner_asked=request.owner_asked,
        confirmed=sighting.confirmed,
        enforced=item.mode is Mode.ENFORCE,
    )


def _guard(ad: JobAd, any_run: bool) -> Guard:
    if any_run and ad.status in ACTIVE:
        return Guard(global_id=ad.global_id, statuses=ACTIVE, holds=ad.holds, submitted=ad.submitted)
    return Guard(
        global_id=ad.global_id,
        statuses=(ad.status,),
        holds=ad.holds,
        shadow_starts=ad.shadow_starts,
        entered_status=ad.entered_status,
        submitted=ad.submitted,
    )
