import pytest

from condorwatch.core.policy.overrides import Override
from condorwatch.core.policy.settings import Mode
from condorwatch.pool.queue.job_ads import groups_of
from tests.story import Story, policy

OBSERVE, ENFORCE = Mode.OBSERVE, Mode.ENFORCE


@pytest.mark.parametrize(
    ("selector", "applies"),
    [
        ({"owners": ("carol@pool.test",)}, True),
        ({"owners": ("Carol",)}, True),
        ({"owners": ("*@POOL.test",)}, True),
        ({"owners": ("carol@elsewhere",)}, False),
        ({"owners": ("car",)}, False),
        ({"groups": ("group_prod.mc",)}, True),
        ({"groups": ("group_prod",)}, True),
        ({"groups": ("group_prod.mc.carol@pool.test",)}, True),
        ({"groups": ("group_pro",)}, False),
    ],
)
def test_an_exemption_matches_as_htcondor_does(selector, applies):
    ad = Story().ad(owner="carol", user="carol@pool.test", groups=groups_of("Group_Prod.MC.carol", None))
    assert policy(overrides=(Override(name="x", exempt=True, **selector),)).for_job("carol", ad).exempt is applies


@pytest.mark.parametrize(
    ("site", "rule", "override", "modes"),
    [
        (OBSERVE, ENFORCE, {}, (ENFORCE, OBSERVE)),
        (ENFORCE, OBSERVE, {}, (OBSERVE, ENFORCE)),
        (OBSERVE, ENFORCE, {"mode": OBSERVE}, (OBSERVE, OBSERVE)),
        (OBSERVE, OBSERVE, {"mode": ENFORCE}, (OBSERVE, ENFORCE)),
        (OBSERVE, OBSERVE, {"rules": {"memory_hold": {"mode": ENFORCE}}}, (ENFORCE, OBSERVE)),
    ],
)
def test_one_rule_has_a_mode_of_its_own(site, rule, override, modes):
    overrides = (Override(name="x", owners=("alice",), **override),)
    made = policy({"memory_hold": {"mode": rule}}, mode=site, overrides=overrides)
    of_alice = made.for_job("alice", None).modes
    assert ((of_alice["memory_hold"], of_alice["stuck_rerun"]), made.enforces) == (modes, True)
    assert not policy({"memory_hold": {"mode": rule}}, mode=site, overrides=overrides, dry_run=True).enforces
