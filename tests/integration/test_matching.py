"""The matcher's claims, held against real daemons."""

import random
from contextlib import closing
from pathlib import Path

from condorwatch.classads.old_syntax import old_text
from condorwatch.matching.analysis import analyse
from condorwatch.matching.slots import Slots
from condorwatch.matching.why_not.suggestions import qedit_command
from condorwatch.worker import Worker
from devpool.pool import wait_for
from tests.matching.ads import jobs_of, partitionable, slots_of

RUNNING, IDLE = 2, 1


def slot_type(number, resources, count=1, divisible=False):
    return (
        f"SLOT_TYPE_{number} = {resources},disk=5%\nSLOT_TYPE_{number}_PARTITIONABLE = {divisible}\n"
        f"NUM_SLOTS_TYPE_{number} = {count}\n"
    )


def wait_slots(pool, count):
    return wait_for(lambda: len(slots := Slots(slots_of(pool))) == count and slots, f"{count} slots")


MISMATCH = (
    slot_type(1, "cpus=1,memory=256", count=3)
    + slot_type(2, "cpus=1,memory=503", count=4)
    + slot_type(3, "cpus=2,memory=1024", divisible=True)
    + r"""
Flavor = ifThenElse(SlotID <= 3, "linux", ifThenElse(SlotID <= 7, "windows", "big"))
HasMatlab = true
STARTD_ATTRS = $(STARTD_ATTRS) Flavor HasMatlab
PICKY = TARGET.Department == "it's a\b é" && TARGET.Level <= -2
START = ifThenElse(SlotID == 4 || SlotID == 5, $(PICKY), ifThenElse(SlotID == 6 || SlotID == 7, KeyboardIdle < 0, true))
"""
)


def test_each_mismatch_is_explained_and_its_suggested_command_starts_the_job(start_pool):
    pool = start_pool(MISMATCH)
    (filler,) = pool.submit('request_cpus = 2\nrequirements = TARGET.Flavor == "big"')
    pool.wait_status(filler, RUNNING)
    two_sided, misspelt, conflicting, waiting, too_large = (
        pool.submit(lines)[0]
        for lines in (
            'requirements = TARGET.Flavor == "windows"',
            'requirements = TARGET.Flavor == "linux" && TARGET.HasMatlb',
            'requirements = TARGET.Flavor == "linux" && TARGET.Memory > 500',
            'request_cpus = 2\nrequirements = TARGET.Flavor == "big"',
            'request_cpus = 3\nrequirements = TARGET.Flavor == "big"',
        )
    )
    wait_for(lambda: pool.run("condor_status", "-constraint", "Cpus == 0", "-af", "Name"), "the big slot to fill")
    slots = wait_slots(pool, 8)
    found = {job: analyse(ad, slots) for job, ad in jobs_of(pool).items()}

    assert (found[two_sided].classes.slot_refuses, found[two_sided].fitting) == (4, 2)
    assert [missing.name for missing in found[two_sided].missing if missing.makes_difference] == ["Department", "Level"]
    assert found[misspelt].undefined[0].nearest == "HasMatlab"
    assert found[conflicting].conflicts[0].clauses == ('TARGET.Flavor == "linux"', "TARGET.Memory > 500")
    assert (found[waiting].classes.busy, found[waiting].suggestions) == (1, ())
    assert found[too_large].oversized[0].largest == 2

    pool.run("condor_rm", filler, waiting)
    (set_both,) = (one for one in found[two_sided].suggestions if one.edits[0].attribute == "Department")
    commands = {job: found[job].suggestions[0].command for job in (misspelt, conflicting, too_large)}
    for job, command in (commands | {two_sided: set_both.command}).items():
        assert pool.status(job) == IDLE
        pool.run("sh", "-c", command, user="alice")
    for job in (*commands, two_sided):
        pool.wait_status(job, RUNNING)


JOB_CLAUSES = (
    'TARGET.Color == "red"',
    'TARGET.Color =!= "red"',
    "TARGET.Speed >= 2",
    "TARGET.Speed < MY.Level",
    "TARGET.Memory > 300",
    "TARGET.Memory <= 256",
    "TARGET.Cpus > 1",
    "TARGET.Unheard || Speed == 1",
    "ifThenElse(TARGET.Speed > 1, TARGET.Memory >= 128, false)",
)
SLOT_CLAUSES = (
    "TARGET.Level > Speed",
    'TARGET.Team =?= "a"',
    'Color == "red" || Team == "b"',
    "TARGET.RequestMemory <= 200",
    'ifThenElse(Team =?= "b", RequestCpus == 1, true)',
    "!isUndefined(TARGET.Team)",
)


def generated_slots(rng):
    config = "STARTD_ATTRS = $(STARTD_ATTRS) Color Speed\nMACHINE_RESOURCE_Licences = 2\n"
    for number, start in enumerate(rng.sample(SLOT_CLAUSES, 5), start=1):
        resources = f"cpus={rng.randint(1, 3)},memory={rng.choice((200, 450, 700))},licences={int(number < 3)}"
        config += slot_type(number, resources, divisible=number % 2 == 1)
        config += f'SLOT{number}_Color = "{rng.choice(("red", "blue"))}"\nSLOT{number}_Speed = {rng.randint(1, 3)}\n'
        config += f"SLOT_TYPE_{number}_START = {start}\n"
    return config


def generated_job(rng):
    clauses = " && ".join(f"({clause})" for clause in rng.sample(JOB_CLAUSES, rng.randint(1, 2)))
    return (
        f"requirements = {clauses}\nrequest_cpus = {rng.choice((1, 1, 2, 3))}\n+Level = {rng.randint(1, 4)}\n"
        f"request_memory = {rng.choice((64, 190, 280, 440, 800))}\n"
        + rng.choice(("", '+Team = "a"\n', '+Team = "b"\n'))
        + rng.choice(("", "", "", "request_licences = 1\n"))
    )


def test_a_generated_job_starts_exactly_when_it_is_said_to_match(start_pool):
    rng = random.Random(4)
    pool = start_pool(generated_slots(rng))
    slots = wait_slots(pool, 5)
    kept = "arguments = 0\nleave_in_queue = true\nhold = true\n"
    submitted = [pool.submit(kept + generated_job(rng))[0] for _ in range(60)]
    ads = jobs_of(pool)
    matches = {job: slots.judge(ads[job]) for job in submitted}
    expected = {job for job, match in matches.items() if match.free}
    assert expected == {job for job, match in matches.items() if match.fitting}
    assert 12 <= len(expected) <= 48

    def where(constraint):
        lines = pool.run("condor_q", "-allusers", "-constraint", constraint, "-af:j", "JobStatus").splitlines()
        return {line.split()[0] for line in lines}

    # In two turns, because on 25.14 twenty rejected autoclusters keep a user's later jobs from being considered.
    pool.run("condor_release", *expected)
    wait_for(lambda: where("JobStatus == 4") >= expected, "every matching job to run", timeout=250)

    wait_for(lambda: set(pool.run("condor_status", "-af", "State").split()) == {"Unclaimed"}, "the slots to empty")
    pool.run("condor_release", *(set(submitted) - expected))

    def all_turned_down():
        """Only the first of several alike jobs is stamped, so the stamped ones are put aside until none is left."""
        if stamped := where("JobStatus == 1 && LastRejMatchTime > 0"):
            pool.run("condor_hold", *stamped)
        return not where("JobStatus == 1")

    wait_for(all_turned_down, "the negotiator to turn the other jobs down on an empty pool")
    assert where("NumShadowStarts > 0") == expected


def test_repaired_jobs_run_again_after_each_eviction(start_pool):
    pool = start_pool("MEMORY = 2048\n")
    program = "executable = $(JOB)\narguments = memory 8000 5 3600\n"
    jobs = [
        pool.submit(program + lines)[0]
        for lines in (
            r'requirements = TARGET.Memory * 1024 >= ImageSize && !regexp("^é\d", TARGET.Name)',
            "requirements = RequestMemory * 1024 >= MY.ImageSize",
            "request_memory = (ImageSize + 1023) / 1024",
        )
    ]

    def evict_once_inflated(after):
        for job in jobs:
            pool.wait_running(job, after)
            wait_for(lambda job=job: pool.ad(job)["ImageSize"] > 8_000_000, f"{job} to report its size")
        pool.run("condor_vacate_job", "-fast", *jobs)

    evict_once_inflated(after=0)
    for job in jobs:
        pool.wait_status(job, IDLE)
    slots = wait_slots(pool, 1)
    for job, ad in jobs_of(pool).items():
        match = slots.judge(ad, ad["ResidentSetSize_RAW"])
        assert (match.fitting, match.blocked_by_image) == (0, True)
        pool.run("sh", "-c", qedit_command(job, match.image_repair))
        (edit,) = match.image_repair
        assert old_text(jobs_of(pool)[job], edit.attribute) == edit.value
    evict_once_inflated(after=1)
    for job in jobs:
        pool.wait_running(job, after=2)


def test_a_draining_machine_fits_but_is_not_free(start_pool):
    pool = start_pool("MAXJOBRETIREMENTTIME = 3600\n")
    (job,) = pool.submit()
    pool.wait_running(job)
    address = pool.run("condor_status", "-af", "MyAddress").split()[0]
    pool.run("condor_drain", address)
    draining = "PartitionableSlot && Draining"
    wait_for(lambda: pool.run("condor_status", "-constraint", draining, "-af", "Name"), "the drain to show")
    match = Slots(slots_of(pool)).judge(jobs_of(pool)[job])
    assert (match.fitting, match.free) == (1, ())


def test_fetching_few_attributes_gives_the_same_analysis_as_whole_ads(start_pool):
    pool = start_pool("DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD\n")
    (real,) = slots_of(pool)
    common = {name: real.lookup(name) for name in ("Arch", "OpSys", "FileSystemDomain", "CondorVersion")}
    policies = ("Inner", "Licences > 0", "TARGET.Wanted", "countMatches(TARGET.RequireGPUs, AvailableGPUs) >= 0")
    ads = [
        partitionable(
            f"slot1@node{n}",
            gpus=1,
            MyType='"Machine"',
            MyAddress='"<127.0.0.1:1>"',
            MachineResources='"Cpus Memory Disk GPUs Licences"',
            Start=policies[n % 4],
            Inner='Group == "a" || TARGET.Vip',
            Group='"a"' if n % 8 else '"b"',
            Licences=0,
            TotalSlotLicences=2,
            AvailableGPUs=f"{{GPUs_{n}}}",
            Speed=n,
            HasMatlab=True,
            **common,
            **{f"GPUs_{n}": f"[Capability = {n % 10}]"},
        )
        for n in range(300)
    ]

    def advertise(chosen):
        text = "\n".join(ad.printOld() for ad in chosen)
        pool.run("condor_advertise", "-tcp", "-multiple", "UPDATE_STARTD_AD", "-", stdin=text)

    jobs = ("+Wanted = Speed > 100", "requirements = TARGET.HasMatlb", 'requirements = eval("Speed") > 7')
    for lines in (*jobs, "request_gpus = 1\nrequire_gpus = Capability > 7"):
        pool.submit(lines)
    env = pool.env | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with closing(Worker("tests.matching.fetcher:Fetcher", env=env)) as worker:
        # A policy that reads a site's own resource makes it fall back on whole ads, so that comes second.
        for chosen, count in (([ad for n, ad in enumerate(ads) if n % 4 != 1], 226), (ads, 301)):
            advertise(chosen)
            wait_slots(pool, count)
            pairs = worker.call("analyses", deadline=120)
            assert [few for few, _ in pairs] == [whole for _, whole in pairs]
            assert sorted(few.fitting > 1 for few, _ in pairs) == [False, True, True, True]
