import json
import pickle
import random

import pytest
from classad2 import ClassAd, ExprTree

from condorwatch.core.model.match import Edit
from condorwatch.matching.analysis import analyse
from condorwatch.matching.slots import Slots
from tests.matching.ads import dynamic, job, partitionable, static


def counts(slot_ads, job_ad):
    match = Slots(slot_ads).judge(job_ad)
    return match.fitting, len(match.free)


def test_an_empty_pool_says_nothing():
    assert Slots([]).judge(job()) is None
    assert Slots([]).count_fitting(job()) == 0


def test_both_sides_must_agree():
    slots = Slots([static("a", Fast=True), static("b"), static("c", Fast=True, Start='TARGET.Owner == "bob"')])
    match = slots.judge(job("TARGET.Fast"))
    assert (match.slots, match.fitting, match.free, match.why_not) == (3, 1, ("a",), None)


def test_a_full_partitionable_slot_fits_by_its_whole_size_and_is_counted_once():
    ads = [partitionable(Cpus=1, Memory=100), dynamic(Cpus=3, Memory=1948)]
    assert len(Slots(ads)) == 1
    assert counts(ads, job()) == (1, 1)
    assert counts(ads, job(RequestCpus=4, RequestMemory=2048)) == (1, 0)
    assert counts(ads, job(RequestCpus=5)) == (0, 0)


def test_gpus_in_use_count_towards_the_whole_with_their_properties():
    ads = [
        partitionable(gpus=2, GPUs=1, AvailableGPUs="{GPUs_old}", GPUs_old="[Capability = 6.0]"),
        dynamic(GPUs=1, AvailableGPUs="{GPUs_new}", GPUs_new="[Capability = 9.0]"),
    ]
    wanted = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"
    assert counts(ads, job(wanted, RequestGPUs=1, RequireGPUs="Capability > 5")) == (1, 1)
    assert counts(ads, job(wanted, RequestGPUs=1, RequireGPUs="Capability > 8")) == (1, 0)
    assert counts(ads, job(wanted, RequestGPUs=2, RequireGPUs="Capability > 5")) == (1, 0)
    assert counts(ads, job(wanted, RequestGPUs=2, RequireGPUs="Capability > 8")) == (0, 0)


def test_a_partitionable_slot_is_matched_by_the_plain_request_and_its_own_size():
    assert counts([partitionable(memory=200)], job(RequestMemory=190)) == (1, 1)
    assert counts([partitionable()], job("TARGET.Memory > 500", RequestMemory=64)) == (1, 1)


@pytest.mark.parametrize(
    "attributes",
    [
        {"Start": "KeyboardIdle > 900"},
        {"Start": "Idle || TARGET.Vip =?= true", "Idle": "!(KeyboardIdle < 900)"},
        {"Start": "ifThenElse(ClockMin > 480, TARGET.Vip, true)", "ClockMin": 600},
        {"Start": "!CpuBusy", "CpuBusy": True},
        {"Start": "time() < 0"},
        {"Start": False, "State": '"Owner"'},
        {"Requirements": False, "State": '"Drained"', "Draining": True},
        {"Requirements": False, "State": '"Preempting"', "Start": None},
        {"State": '"Claimed"'},
        {"Offline": True},
        {"Start": "TARGET.SubmitterUserResourcesInUse < 10"},
        {"Start": "SubmitterUserPrio =?= undefined || SubmitterUserPrio < 10"},
    ],
    ids=str,
)
def test_a_passing_refusal_fits_but_is_not_free(attributes):
    assert counts([static(**attributes)], job()) == (1, 0)


@pytest.mark.parametrize(
    "attributes",
    [
        {"Start": False},
        {"Start": "KeyboardIdle > 900 && TARGET.Vip"},
        {"Start": "KeyboardIdle > TARGET.Patience"},
        {"Start": "ifThenElse(Cpus == 1, TARGET.Vip, true)", "State": '"Owner"'},
        {"Requirements": False, "Start": "TARGET.Vip", "State": '"Drained"'},
    ],
    ids=str,
)
def test_a_passing_refusal_does_not_hide_a_lasting_one(attributes):
    assert counts([static(**attributes)], job()) == (0, 0)


def test_a_held_job_is_judged_as_if_idle_and_its_ad_is_not_changed():
    held = job(JobStatus=5, RequestMemory=9999)
    before = repr(held)
    slots = Slots([static(Start="TARGET.JobStatus == 1")])
    assert slots.count_fitting(held, [Edit("requestmemory", "100")]) == 1
    assert slots.judge(held).fitting == 0
    assert repr(held) == before


def test_largest_memory_is_of_slots_that_accept_the_job_in_all_else():
    slots = Slots([partitionable("a", memory=4096, Memory=0), static("b", Memory=9000, Start=False), static("c")])
    assert slots.judge(job(RequestMemory=99999)).largest_memory_mb == 4096
    assert slots.judge(job("false")).largest_memory_mb is None


def test_free_names_are_the_first_fifty():
    names = [f"slot{number:02}" for number in range(60)]
    assert Slots(map(static, reversed(names))).judge(job()).free == tuple(names[:50])


@pytest.mark.parametrize(
    ("slot", "job_attributes", "expected"),
    [
        (static(), {}, False),
        (static(Offline=True), {}, True),
        (static(GLIDEIN_Site='"far"'), {}, True),
        (dynamic(), {}, True),
        (static(), {"LastRemotePool": '"other.example"'}, True),
    ],
)
def test_slots_come_and_go(slot, job_attributes, expected):
    assert Slots([slot]).judge(job(**job_attributes)).slots_come_and_go is expected


def test_jobs_alike_share_an_answer_and_others_do_not():
    slots = Slots([static(Start="TARGET.Allowed")])
    first = slots.judge(job(Allowed="Level > 1", Level=2))
    assert slots.judge(job(Allowed="Level > 1", Level=2, ProcId=1, Args='"x"')) is first
    assert slots.judge(job(Allowed="Level > 1", Level=1)).fitting == 0


def test_computed_attribute_names_are_followed():
    slots = Slots([partitionable("a", Site1=True, Cpus=0), partitionable("b", Site2=True)])
    wanted = 'eval(strcat("TARGET.Site", Number)) && eval("TARGET.Cpus") > 0'
    assert [slots.judge(job(wanted, Number=number)).fitting for number in (1, 2, 3)] == [1, 1, 0]


@pytest.mark.parametrize(
    "attributes",
    [
        {"Requirements": "Loop", "Loop": "Loop && Requirements"},
        {"Requirements": '"a string"'},
        {"Requirements": r'TARGET.Name == "\351"'},
        {"Requirements": "A0", "A40": False} | {f"A{n}": f"A{n + 1} && A{n + 1}" for n in range(40)},
        {"Requirements": "(" * 90 + "false" + " && true)" * 90},
        {"RequestMemory": '"much"'},
    ],
    ids=range(6),
)
def test_a_strange_job_gets_an_answer(attributes):
    match = Slots([partitionable()]).judge(job(**attributes))
    assert match.fitting == 0
    assert match.why_not.startswith("No slot can run the job")


def test_why_not_names_the_side_the_clause_and_the_cure_as_plain_data():
    match = Slots([static(Start='TARGET.Department == "physics"')]).judge(job())
    assert 'by TARGET.Department == "physics", and the job has no Department' in match.why_not
    assert match.why_not.endswith('set Department to "physics".')
    assert json.loads(json.dumps(match.evidence)) == match.evidence
    assert (match.evidence["side"], match.evidence["cure"]) == ("slot", {"Department": '"physics"'})
    assert b"classad2" not in pickle.dumps(match)


ATOMS = [scope + name for scope in ("", "MY.", "TARGET.") for name in ("A", "B", "C", "Size")]
ATOMS += ["true", "false", "undefined", "error", "0", "2", '"a && (b"']
FORMS = [f"{{}} {operator} {{}}" for operator in ("&&", "&&", "||", "||", "==", "<", ">=", "=?=", "=!=", "+")]
FORMS += [f"({form})" for form in FORMS] + ["!({})", "({} ? {} : {})", "ifThenElse({}, {}, {})", "({}) ?: ({})"]


def expression(rng, depth=3):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(ATOMS)
    return rng.choice(FORMS).format(*(expression(rng, depth - 1) for _ in range(3)))


def some_values(rng):
    return {name: rng.choice([True, False, 0, 1, 3, 2.5, "Size > 1", '"x"']) for name in "ABC" if rng.random() < 0.7}


@pytest.mark.parametrize("seed", range(4))
def test_taking_expressions_apart_agrees_with_evaluating_them_whole(seed):
    rng = random.Random(seed)
    for _ in range(100):
        job_ad = job(**some_values(rng), Requirements=expression(rng))
        starts = [rng.choice(["true", expression(rng)]) for _ in range(5)]
        ads = [static(f"slot{n}", Start=start, Size=n, **some_values(rng)) for n, start in enumerate(starts)]
        expected = tuple(ad["Name"] for ad in ads if ad.symmetricMatch(job_ad))

        analysis = analyse(job_ad, Slots(ads))

        assert (analysis.free_slots, analysis.fitting) == (expected, len(expected)), (job_ad, ads)
        for suggestion in analysis.suggestions:
            edited = ClassAd(repr(job_ad))
            edited.update({edit.attribute: ExprTree(edit.value) for edit in suggestion.edits})
            assert sum(ad.symmetricMatch(edited) for ad in ads) == suggestion.slots_gained


def test_an_error_before_a_true_alternative_is_not_free():
    assert counts([static(Start='"a" > 1 || KeyboardIdle > 0')], job())[1] == 0


@pytest.mark.parametrize(
    ("big", "is_closed"),
    [
        ({"Start": False}, True),
        ({"Start": 'false && TARGET.Owner == "alice"'}, True),
        ({"Start": 'Healthy =?= true && TARGET.Owner == "alice"', "Healthy": False}, True),
        ({"Start": 'false && TARGET.Owner == "bob"'}, False),
        ({"Start": "Vip"}, False),
        ({"Start": False, "memory": 6000}, False),
    ],
    ids=str,
)
def test_a_job_waits_for_a_slot_that_refuses_every_job_and_is_not_told_to_shrink(big, is_closed):
    small = partitionable("small", memory=4096, Start="TARGET.Day =!= true")
    match = Slots([small, partitionable("big", **{"memory": 16384} | big)]).judge(job(RequestMemory=8000))
    assert (match.fitting, match.closed, "cure" in match.evidence) == (0, is_closed, not is_closed)
    assert match.why_not.startswith("The job waits for big, whose START refuses every job") == is_closed
