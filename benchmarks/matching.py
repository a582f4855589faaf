"""Times the analysis of one job against 10,000 slots:  python -m benchmarks.matching [--slots N] [--collector]"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import htcondor2
from classad2 import ClassAd, ExprTree

from condorwatch.matching.analysis import analyse
from condorwatch.matching.fetching import fetch_slots
from condorwatch.matching.slots import Slots
from devpool import daemons
from devpool.pool import Pool, add_accounts, wait_for

T = TypeVar("T")

LIMITS = (
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"
    " && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk"
    " && (TARGET.RequestGPUs is undefined || MY.GPUs >= TARGET.RequestGPUs)"
)
POLICIES = (
    "true",
    "NodeIsHealthy is true && TARGET.MaxRuntime <= 259200",
    'ifThenElse(TotalSlotGPUs > 0, TARGET.RequestGPUs > 0, TARGET.Department == "physics")',
    "KeyboardIdle > 900 && LoadAvg - CondorLoadAvg < 0.3",
    'stringListMember(TARGET.Project, "atlas,cms,ligo")',
)
STOCK_REQUIREMENTS = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)'
    " && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)"
)
JOBS: dict[str, tuple[str, dict[str, object]]] = {
    "matches": ("true", {}),
    "misspelt attribute": ("TARGET.HasSingularty", {}),
    "too much memory": ("true", {"RequestMemory": 4_000_000}),
    "too much disk": ("true", {"RequestDisk": 10**11}),
    "both sides refuse": ('TARGET.Site == "site2" && TARGET.OpSysMajorVer == 7', {}),
    "ImageSize": ("TARGET.Memory * 1024 >= ImageSize", {"ImageSize": 10**10, "ResidentSetSize": 500_000}),
}


def slot_ads(count: int, children: int) -> Iterator[ClassAd]:
    """Partitionable slots, each on a machine of its own with its own disk size and load, and their dynamic slots."""
    rng = random.Random(1)
    padding = {f"Statistic{number}": number for number in range(150)}  # a real slot ad has about 180 attributes
    for machine in range(count // (children + 1)):
        cpus, site = rng.choice((8, 16, 32, 64, 128)), rng.randrange(40)
        disk, gpus, used = rng.randrange(10**8, 10**9), rng.choice((0, 0, 0, 0, 4)), rng.randint(0, cpus)
        memory = cpus * 4096 - rng.randrange(2000)
        common = padding | {
            "MyType": "Machine",
            "MyAddress": "<127.0.0.1:1>",
            "Machine": f"node{machine}.example.org",
            "Site": f"site{site}",
            "Arch": "X86_64",
            "OpSys": "LINUX",
            "OpSysMajorVer": 8 + site % 2 if site != 1 else 7,
            "HasFileTransfer": True,
            "HasSingularity": site % 3 > 0,
            "NodeIsHealthy": rng.random() > 0.02,
            "KeyboardIdle": rng.randrange(5000),
            "LoadAvg": rng.random(),
            "CondorLoadAvg": rng.random(),
            "MachineResources": "Cpus Memory Disk Swap GPUs",
            "Start": ExprTree(POLICIES[site % len(POLICIES)]),
            "WithinResourceLimits": ExprTree(LIMITS),
            "Requirements": ExprTree("Start && WithinResourceLimits"),
        }
        whole = {"Cpus": cpus, "Memory": memory, "Disk": disk, "GPUs": gpus}
        left = {name: size * (cpus - used) // cpus for name, size in whole.items()}
        totals = {f"TotalSlot{name}": size for name, size in whole.items()}
        parent = {"Name": f"slot1@node{machine}", "PartitionableSlot": True, "State": "Unclaimed"}
        yield ClassAd(common | left | totals | parent)
        for child in range(children):
            share = {"Name": f"slot1_{child + 1}@node{machine}", "DynamicSlot": True, "State": "Claimed"}
            yield ClassAd(common | share | {"Cpus": 1, "Memory": 2048, "Disk": 10**6, "GPUs": 0})


def job_ad(requirements: str, attributes: dict[str, object]) -> ClassAd:
    requests = {"ClusterId": 1, "ProcId": 0, "RequestCpus": 1, "RequestMemory": 2048, "RequestDisk": 10**6}
    return ClassAd(requests | attributes | {"Requirements": ExprTree(f"({requirements}) && {STOCK_REQUIREMENTS}")})


def timed(work: Callable[[], T]) -> tuple[T, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, f"{time.perf_counter() - wall:5.2f} s ({time.process_time() - cpu:.2f} s CPU)"


def time_analyses(ads: list[ClassAd]) -> None:
    for name, (requirements, attributes) in JOBS.items():
        job = job_ad(requirements, attributes)
        analysis, took = timed(lambda job=job: analyse(job, Slots(ads)))  # type: ignore[misc]
        print(f"  {name:20} {took}  {analysis.fitting} fit, {len(analysis.suggestions)} suggestions")
    slots = Slots(ads)
    jobs = [job_ad("true", {"RequestMemory": 1024 * (1 + number % 20)}) for number in range(1000)]
    print(f"  {'judge 1,000 jobs':20} {timed(lambda: [slots.judge(job) for job in jobs])[1]}  of 20 kinds")


def time_fetching(ads: list[ClassAd]) -> None:
    if os.getuid() == 0:
        add_accounts()
    with Pool(daemons.fetch("25"), "DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD\n") as pool:
        os.environ["CONDOR_CONFIG"] = pool.env["CONDOR_CONFIG"]
        htcondor2.reload_config()
        collector, startds = htcondor2.Collector(), htcondor2.AdType.Startd
        collector.advertise(ads, "UPDATE_STARTD_AD", True)
        wait_for(lambda: len(collector.query(startds, projection=["Name"])) > len(ads), "the collector to fill")
        job = job_ad(*JOBS["both sides refuse"])
        print(f"  {'with fetch_slots':20} {timed(lambda: analyse(job, fetch_slots(collector, [job])))[1]}")
        print(f"  {'with whole ads':20} {timed(lambda: analyse(job, Slots(collector.query(startds))))[1]}")
        time_command(pool)


def time_command(pool: Pool) -> None:
    """From starting the process to the last line of output, as its user waits for it."""
    for name in ("matches", "misspelt attribute", "both sides refuse"):
        (job,) = pool.submit(f"requirements = {JOBS[name][0]}\nshould_transfer_files = YES\nrequest_memory = 2048")
        command = [sys.executable, "-m", "condorwatch", "explain", job]
        seconds, cpu_before = [], sum(os.times()[2:4])
        for _ in range(3):
            started = time.perf_counter()
            printed = subprocess.run(command, env=pool.env, capture_output=True, text=True, check=True).stdout
            seconds.append(time.perf_counter() - started)
            assert "Match against" in printed, printed
        cpu = (sum(os.times()[2:4]) - cpu_before) / 3
        print(f"  explain, {name:20} {sorted(seconds)[1]:5.2f} s ({cpu:.2f} s CPU), the median of 3")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=10_000)
    parser.add_argument("--collector", action="store_true", help="also time a real query, and the whole command")
    options = parser.parse_args()
    for children, kind in ((9, "one in ten partitionable, the rest dynamic"), (0, "all partitionable, no two alike")):
        print(f"{options.slots:,} slot ads, {kind}; building Slots and analysing one job:")
        ads = list(slot_ads(options.slots, children))
        time_analyses(ads)
        if options.collector:
            time_fetching(ads)


if __name__ == "__main__":
    main()
