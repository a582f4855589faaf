import pytest

from condorwatch.classads.old_syntax import old_text, parse_old
from condorwatch.matching.slots import Slots
from tests.matching.ads import job, partitionable, static

MB = 1024
INFLATED = {"ImageSize": 10_000_000, "ImageSize_RAW": 8_205_916}
FOLLOWS_IMAGE = "(ImageSize + 1023) / 1024"


def repaired(job_ad, match):
    for edit in match.image_repair:
        assert edit.old == old_text(job_ad, edit.attribute)
        job_ad[edit.attribute] = parse_old(edit.value)
    return job_ad


@pytest.mark.parametrize(
    ("requirements", "attributes", "edited"),
    [
        ("TARGET.Memory * 1024 >= ImageSize", {}, ["Requirements"]),
        ("RequestMemory * 1024 >= my.IMAGESIZE", {}, ["Requirements"]),
        ("Memory * 1024 >= ImageSize_RAW", {}, ["Requirements"]),
        ("TARGET.Memory >= Need", {"Need": "ImageSize / 1024"}, ["Need"]),
        ("true", {"RequestMemory": FOLLOWS_IMAGE}, ["RequestMemory"]),
        ("ImageSize > 0", {"RequestMemory": FOLLOWS_IMAGE, "Rank": "ImageSize"}, ["RequestMemory"]),
        ("TARGET.Memory * 1024 >= ImageSize", {"RequestMemory": FOLLOWS_IMAGE}, ["RequestMemory", "Requirements"]),
    ],
)
@pytest.mark.parametrize("slot", [static(), partitionable()], ids=["static", "partitionable"])
def test_the_repair_is_minimal_and_outlasts_a_larger_image(slot, requirements, attributes, edited):
    slots, stuck = Slots([slot]), job(requirements, **INFLATED, **attributes)
    match = slots.judge(stuck, 13 * MB)
    assert match.blocked_by_image
    assert [edit.attribute for edit in match.image_repair] == edited

    mended = repaired(stuck, match)
    mended.update({"ImageSize": 90_000_000, "ImageSize_RAW": 90_000_000, "ResidentSetSize": 15_000})
    assert slots.judge(mended).fitting == 1


@pytest.mark.parametrize(("real_mb", "requested_mb"), [(500, 1000), (1200, 1800), (1600, 1920)])
def test_the_most_generous_headroom_that_fits_is_chosen(real_mb, requested_mb):
    stuck = job(RequestMemory=FOLLOWS_IMAGE, **INFLATED)
    assert repaired(stuck, Slots([partitionable()]).judge(stuck, real_mb * MB)).eval("RequestMemory") == requested_mb


def test_a_repaired_request_follows_real_growth():
    stuck = job(RequestMemory=FOLLOWS_IMAGE, **INFLATED)
    mended = repaired(stuck, Slots([partitionable()]).judge(stuck, 13 * MB))
    mended["ResidentSetSize"] = 900 * MB
    assert mended.eval("RequestMemory") == 900


def test_a_fixed_request_without_room_for_the_headroom_is_raised_first():
    stuck = job("RequestMemory * 1024 >= ImageSize", **INFLATED)
    match = Slots([partitionable()]).judge(stuck, 60 * MB)
    assert [edit.attribute for edit in match.image_repair] == ["RequestMemory", "Requirements"]
    assert repaired(stuck, match).eval("RequestMemory") == 120


def test_strings_and_the_slots_own_image_size_are_left_alone():
    others = r'!regexp("ImageSize\\dé", TARGET.Name) && TARGET.ImageSize =!= 5'
    stuck = job(f"{others} && TARGET.Memory * 1024 >= ImageSize", **INFLATED)
    (edit,) = Slots([static()]).judge(stuck, 13 * MB).image_repair
    assert r'!regexp("ImageSize\dé",TARGET.Name) && TARGET.ImageSize =!= 5 && ' in edit.value


@pytest.mark.parametrize(
    ("stuck", "real_kb"),
    [
        (job("TARGET.Memory * 1024 >= ImageSize", **INFLATED), 2200 * MB),
        (job(RequestMemory=FOLLOWS_IMAGE, **INFLATED), 2200 * MB),
        (job("ImageSize < 4000000", **INFLATED), 2200 * MB),
        (job(RequestMemory=FOLLOWS_IMAGE, ResidentSetSize_RAW=2200 * MB, **INFLATED), 13 * MB),
        (job(RequestMemory=FOLLOWS_IMAGE, **INFLATED), None),
        (job(RequestMemory=FOLLOWS_IMAGE, **INFLATED), 0),
        (job("TARGET.HasMatlab", RequestMemory=FOLLOWS_IMAGE, **INFLATED), 13 * MB),
        (job(**INFLATED), 13 * MB),
    ],
    ids=["clause", "request", "would overrun", "queue knows more", "unknown", "zero", "other cause", "blocks nothing"],
)
def test_look_alikes_are_not_repaired(stuck, real_kb):
    match = Slots([partitionable()]).judge(stuck, real_kb)
    assert (match.blocked_by_image, match.image_repair) == (False, ())


@pytest.mark.parametrize(
    ("slot", "stuck", "real_mb"),
    [
        (static(Start="TARGET.ImageSize < 1000000"), job(**INFLATED), 13),
        (partitionable(), job(RequestMemory=FOLLOWS_IMAGE, **INFLATED), 1900),
    ],
    ids=["the slot reads it", "no room for headroom"],
)
def test_a_block_without_a_lasting_cure_is_only_reported(slot, stuck, real_mb):
    match = Slots([slot]).judge(stuck, real_mb * MB)
    assert (match.blocked_by_image, match.image_repair) == (True, ())


def test_twins_that_differ_only_in_real_use_get_their_own_answers():
    slots, stuck = Slots([partitionable()]), job(RequestMemory=FOLLOWS_IMAGE, **INFLATED)
    assert [bool(slots.judge(stuck, mb * MB).image_repair) for mb in (13, 2200, 13)] == [True, False, True]
