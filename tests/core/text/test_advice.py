import pytest

from condorwatch.core.model.history import Ending, Run
from condorwatch.core.model.preemption import KEEP_TIERS
from condorwatch.core.text.advice import NEVER_RERUN, NEVER_RERUN_LINES, advice_for, cause_words, ending_words
from condorwatch.core.tracking.causes import CAUSES, stated_cause


def evicted(code, reason=None):
    run = Run(0, end=60, ending=Ending.EVICTED, code=code, reason=reason)
    run.cause = stated_cause(run) or "unknown"
    return run


def test_every_cause_has_words_and_advice_of_its_own():
    assert len({cause_words(cause) for cause in CAUSES}) == len(CAUSES)
    first = {advice_for([Run(0, end=60, ending=Ending.EVICTED, cause=cause)])[0] for cause in CAUSES}
    assert len(first - {NEVER_RERUN}) == len(CAUSES)


@pytest.mark.parametrize(
    ("code", "reason", "words"),
    [
        (1005, "Unspecified job interruption", "evicted, and the log does not say why (code 1005)"),
        (1012, "Startd exception", "evicted as the machine's startd crashed (code 1012)"),
        (34, "Over its memory", "sent back to the queue instead of being held: Over its memory (code 34)"),
        (1999, "Something new", "evicted: Something new (code 1999)"),
    ],
)
def test_words(code, reason, words):
    assert ending_words(evicted(code, reason)) == words


def test_no_reason_gets_no_advice_against_preemption():
    advice = " ".join(advice_for([evicted(1005)]))
    assert "StartLog" in advice
    assert "PREEMPTION_REQUIREMENTS" not in advice


def test_preemption_gets_the_advice_that_real_pools_test():
    against_preemption, against_reruns = advice_for([evicted(1019)])
    assert KEEP_TIERS in against_preemption
    assert all(line in against_reruns for line in NEVER_RERUN_LINES)
