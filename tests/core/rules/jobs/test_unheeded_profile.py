import pytest

from condorwatch.core.policy.overrides import Override
from condorwatch.core.policy.settings import Mode, Safety, SubmitAttributes
from tests.world import World, site

RULE = "unheeded_profile"
RULES = {RULE: {}, "repeated_evictions": {}}
LENIENT = Override(name="x", owners=("alice",), rules={"repeated_evictions": {"count": 3}})


@pytest.mark.parametrize(
    ("policy", "facts", "words"),
    [
        (
            {},
            {"profile": "norerun"},
            '"norerun" is not known, so it does nothing; write +CondorwatchProfile = "no-rerun".',
        ),
        ({}, {"profile_is_unquoted": True}, "lacks its quotes"),
        ({"mode": Mode.OBSERVE}, {}, "only observes"),
        ({}, {"ignore": True}, "exempt"),
        ({"submit_attributes": SubmitAttributes(profile=False)}, {}, "does not heed"),
        ({"overrides": (LENIENT,)}, {}, "take its place"),
        ({"safety": Safety(allow=frozenset())}, {}, "safety.allow lacks hold"),
    ],
)
def test_a_profile_that_does_nothing_is_reported_once_for_its_cluster(policy, facts, words):
    world = World(site(RULES, **policy)).add("1.0", "1.1", **{"profile": "no-rerun"} | facts).run("1m")
    (finding,) = world.open(RULE)
    assert words in finding.summary
    assert not world.interrupt().done()


@pytest.mark.parametrize(("profile", "action"), [("no-rerun", "hold"), ("no-rerun-remove", "remove")])
def test_a_profile_that_works_is_not(profile, action):
    world = World(site(RULES)).add(profile=profile).interrupt()
    assert (world.done(), world.open(RULE)) == ([("repeated_evictions", action)], [])


def test_where_removing_is_not_allowed_the_profile_holds_and_says_why():
    world = World(site(RULES, safety=Safety())).add(profile="no-rerun-remove").interrupt()
    assert world.done() == [("repeated_evictions", "hold")]
    assert "safety.allow lacks remove, so condorwatch will put the job on hold instead" in world.actions[0][0].advice
