import json
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "config/examples"
# All that the ClassAd library and HTCondor register.
FUNCTIONS = """
    isUndefined isError isString isInteger isReal isList isClassAd isBoolean isAbstime isReltime member identicalMember
    size sum avg min max anyCompare allCompare time currentTime timeZoneOffset dayTime getYear getMonth getDayOfYear
    getDayOfMonth getDayOfWeek getHours getMinutes getSeconds getDays splitTime formatTime strcat join toUpper toLower
    substr strcmp stricmp versioncmp versionLE versionLT versionGE versionGT versionEQ version_in_range regexp
    regexpMember regexps replace replaceAll int real string bool absTime relTime unparse unresolved floor ceil ceiling
    round pow quantize random ifThenElse interval eval debug stringListsIntersect stringListSize stringListSum
    stringListAvg stringListMin stringListMax stringListMember stringListIMember stringListSubsetMatch
    stringListISubsetMatch stringList_regexpMember envV1ToV2 mergeEnvironment listToArgs argsToList userHome userMap
    splitUserName splitSlotName split evalInEachContext countMatches
""".split()  # noqa: SIM905


def rules(**expressions):
    return "".join(f"[custom.{name}]\nwhen = {json.dumps(when)}\n" for name, when in expressions.items())


@pytest.fixture
def check(cli, tmp_path):
    def run(config):
        (tmp_path / "site.toml").write_text(config)
        done = cli("check", "site.toml", "--json")
        return done.returncode, {one["key"]: one["message"] for one in json.loads(done.stdout)["mistakes"]}

    return run


def test_every_syntax_error_and_unknown_function_is_named(check):
    status, mistakes = check(
        rules(
            unfinished="JobStatus ==",
            assigns="JobStatus = 2",
            has_unit="RequestMemory > 2GB",
            trails="true) || (false",
            misspelt='JobStatus == 2 && regex("a", Owner)',
            unreached="false && ifThenElse(true, 1, sqrt(4))",
        )
    )
    assert status == 2
    for name in ("unfinished", "assigns", "has_unit", "trails"):
        assert "not a ClassAd expression" in mistakes[f"custom.{name}.when"]
    assert mistakes["custom.misspelt.when"] == "regex() is not a ClassAd function"
    assert mistakes["custom.unreached.when"] == "sqrt() is not a ClassAd function"


def test_no_real_function_and_no_quoted_text_is_called_unknown(check):
    quoted = """Cmd == "it's nosuch(1) \\" other(2)" && 'odd(name)' is (undefined) && Owner isnt ("a")"""
    assert check(rules(quoted=quoted, **{name: f"{name}(Owner)" for name in FUNCTIONS})) == (0, {})


def test_the_examples_are_valid_together(check):
    assert check("".join(path.read_text() for path in sorted(EXAMPLES.glob("*.toml")))) == (0, {})


def test_an_attribute_that_no_job_has_gets_a_warning(start_pool):
    pool = start_pool()
    (config := pool.dir / "site.toml").write_text(
        rules(
            misspelt="MY.RequestMemroy > 100 && jobstatus == 5",
            sound='Nested.Part > 0 && CondorwatchInterruptions > 1 && CurrentTime > QDate && [a = 1]["a"] == 1',
        )
    )

    def warnings():
        return json.loads(pool.run(sys.executable, "-m", "condorwatch", "check", config, "--json"))["warnings"]

    assert warnings() == [], "an empty queue says nothing about spelling"
    pool.submit("hold = true\n+Nested = [Part = 1]")
    assert warnings() == ["custom.misspelt uses RequestMemroy, which no job in the queue has; check its spelling"]
