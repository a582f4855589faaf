"""Any expression can be edited and restored, and a person's change is never overwritten."""

import random
from contextlib import closing
from pathlib import Path

from condorwatch.core.model.order import ActionResult, Withheld
from condorwatch.worker import Worker
from devpool.pool import wait_for

AWKWARD = [
    "max({100, ImageSize / 1000})",
    'member(TARGET.Machine, {"a", "b"})',
    '[z = {1, [b = "x"]}; a = {}; M = []]',
    r'regexp("^n\d+\.é\0", Machine)',
    r'x == "C:\dir\"',
    r'"a\\"b"',
    '"\t;t=1].t"',
    "'a b' + 1",
    "- 5",
    "0.12345678901234567891",
    "1e999",
    "undefined",
    "error",
    "member(x, {" + ",".join(f'"node{n}.é\\d"' for n in range(5000)) + "})",
    " && ".join(f"a{n}" for n in range(2000)),
]
# Pairs that a comparison of values, or one that ignores case, would take for the same.
LOOK_ALIKES = [('"a"', '"A"'), ("1", "1.0"), ("1 + 1", "2"), ("a", "b"), ("{1, 2}", "{2, 1}"), ('"é"', r'"\303\251"')]


def expression(chance, depth=3):
    def some():
        return [expression(chance, depth - 1) for _ in range(chance.randrange(4))]

    def one():
        return expression(chance, depth - 1)

    leaves = [
        lambda: str(chance.randint(-(2**62), 2**62)),
        lambda: repr(chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30)),
        lambda: '"' + "".join(chance.choices([*"aZ0 \\'é日🙂\t{],;%$", '\\"'], k=chance.randrange(8))) + '."',
        lambda: chance.choice(["TRUE", "undefined", "ImageSize", "MY.x", "target.Memory"]),
    ]
    branches = [
        lambda: f"{{{', '.join(some())}}}",
        lambda: f"[{'; '.join(f'{name} = {part}' for name, part in zip('zAm', some(), strict=False))}]",
        lambda: f"{chance.choice(['max', 'strcat', 'noSuchFunction'])}({', '.join(some())})",
        lambda: f"{one()} {chance.choice(['+', '-', '*', '&&', '||', '<=', 'is', '=!=', '?:', '>>'])} {one()}",
        lambda: f"{chance.choice('-!~+')} {one()}",
        lambda: f"({one()} ? {one()} : {one()})",
        lambda: f"({one()})[{one()}]",
    ]
    return chance.choice(branches if depth and chance.random() < 0.8 else leaves)()


def test_any_expression_is_edited_and_restored_but_never_over_a_persons_change(start_pool):
    pool = start_pool("IMMUTABLE_JOB_ATTRS = Fixed\n")
    job, _ = pool.submit("requirements = false\n+Inherited = {1, 2}\n+Fixed = {1}", queue="2")
    chance = random.Random(12)
    texts = [*AWKWARD, *dict.fromkeys(expression(chance) for _ in range(80))]
    env = pool.env | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with closing(Worker("tests.integration.editor:Editor", [job], env=env)) as worker:

        def call(*arguments):
            return worker.call(*arguments, deadline=60)

        def edit_and_restore(attribute, value):
            before = call("read", attribute)
            receipt, edit = call("edit", attribute, value)
            assert receipt.result is ActionResult.DONE, (before, value, receipt)
            assert call("read", attribute) != before
            receipt, _ = call("edit", attribute, edit.old, edit.value)
            assert (receipt.result, call("read", attribute)) == (ActionResult.DONE, before), (value, receipt)

        def loses_to_a_person(attribute, theirs):
            receipt, _ = call("edit", attribute, "{ 42 }", None, theirs)
            assert receipt.withheld is Withheld.JOB_STATE, (theirs, receipt)
            assert call("read", attribute)[0] != "{ 42 }"

        for old, new in zip(texts, [*texts[1:], texts[0]], strict=True):
            call("set", "Odd", old)
            edit_and_restore("Odd", new)
            loses_to_a_person("Odd", new)
        for old, new in LOOK_ALIKES:
            call("set", "Odd", old)
            loses_to_a_person("Odd", new)
        loses_to_a_person("Missing", "1")
        edit_and_restore("Inherited", "{3}")

        call("set", "DiskUsage", "1234567")  # rounded up by the schedd
        edit_and_restore("DiskUsage", "1234568")
        edit_and_restore("DiskUsage", "max({1, ImageSize})")
        loses_to_a_person("DiskUsage", "1234569")

        receipt, _ = call("edit", "Fixed", "{2}")
        assert receipt.result is ActionResult.FAILED
        assert "did not set Fixed, although this account may change the job" in receipt.detail


def test_an_edit_is_blamed_on_rights_where_the_account_lacks_them(start_pool, watch, needs_root):
    pool = start_pool()
    env = pool.authorize("watcher", super_user=False)
    theirs, own = (pool.submit("requirements = false\n+Odd = {1}", user=user)[0] for user in ("alice", "watcher"))
    config = """
        mode = "enforce"
        [custom.odd]
        when = "isList(Odd)"
        summary = "odd"
        steps = [{ action = "edit", attribute = "Odd", value = "2" }]
    """
    watcher = watch(pool, config, user="watcher", env=env)
    assert "QUEUE_SUPER_USERS" in watcher.wait_action(job=theirs, result="refused")["reason"]
    wait_for(lambda: pool.ad(own)["Odd"] == 2, "the edit of the account's own job")
