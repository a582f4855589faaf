import pytest

from condorwatch.matching.analysis import analyse
from condorwatch.matching.results import WholeMachines
from condorwatch.matching.slots import Slots
from tests.matching.ads import job, partitionable, static


def machine(name, **attributes):
    return [static(f"slot{n}@{name}", **{"TotalMemory": 2048, "TotalCpus": 8.0} | attributes) for n in (1, 2)]


@pytest.mark.parametrize("request_", [{"RequestMemory": 2048}, {"RequestCpus": 8}])
def test_machines_that_are_large_enough_are_counted_once(request_):
    slots = [*machine("b"), *machine("c"), *machine("a", TotalMemory=512, TotalCpus=2)]
    analysis = analyse(job(**request_), Slots(slots))
    assert analysis.whole_machines == WholeMachines(2, "b")
    assert analysis.verdict.endswith("; or ask the admin for partitionable slots, as b is large enough.")
    assert (analysis.fitting, analysis.oversized[0].largest in (1, 256)) == (0, True)


@pytest.mark.parametrize(
    "slots",
    [
        machine("too_small", TotalMemory=999),
        machine("size_unknown", TotalMemory=None),
        machine("refuses", Start='TARGET.Owner == "bob"'),
        [partitionable(memory=512, TotalMemory=2048)],
        [*machine("needless"), partitionable(memory=1024)],
    ],
)
def test_partitionable_slots_are_not_named_where_they_are_no_cure(slots):
    analysis = analyse(job(RequestMemory=1000), Slots(slots))
    assert (analysis.whole_machines, "partitionable" in analysis.verdict) == (None, False)
