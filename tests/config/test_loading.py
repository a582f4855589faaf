import json
import re

import pytest

from condorwatch.config.loading import load_config
from condorwatch.config.mistakes import ConfigError
from condorwatch.config.tables import Config
from condorwatch.core.model.events import JobId
from condorwatch.core.model.job import JobAd, Status
from condorwatch.shipped import shipped

SAMPLE = """# café
mode = "enforce"
[rules.stuck_rerun]
no_progress_for = "1h30m"
[[overrides]]
owners = ["a*"]
rules.stuck_rerun.min_siblings = 0
"""


@pytest.fixture
def load(tmp_path):
    def load(main, **drop_ins):
        (tmp_path / "conf.d").mkdir(exist_ok=True)
        for name, text in drop_ins.items():
            (tmp_path / f"conf.d/{name}.toml").write_text(text)
        (tmp_path / "cw.toml").write_bytes(main if isinstance(main, bytes) else main.encode())
        return load_config(tmp_path / "cw.toml")

    return load


def ad(**facts):
    return JobAd(
        job=JobId(1, 0), global_id="", observed_at=0, owner="alice", status=Status.IDLE, entered_status=0, **facts
    )


def essence(config):
    policy = config.policy
    tables = (config.source, config.metrics, config.retention, config.notify)
    return policy.mode, policy.safety, policy.settings, policy.submit_attributes, tables


def test_the_shipped_file_shows_the_real_defaults(load):
    text = shipped("config/condorwatch.toml").read_text()
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", text)
    assert uncommented != text
    assert essence(load(text)) == essence(load(uncommented)) == essence(Config())


def test_a_sites_rule_keeps_a_name_that_has_since_been_built_in(load):
    policy = load("[custom.stuck_run]\nwhen = 'Slow'").policy
    assert (policy.rules["stuck_run"].is_custom, policy.settings["stuck_run"].when) == (True, "Slow")
    with pytest.raises(ConfigError, match="a built-in rule has this name"):
        load("[custom.stuck_run]\nwhen = 'Slow'\n[rules.stuck_run]\nenabled = false")


def test_half_a_login_gets_a_warning(load):
    assert "smtp_password_file" in load('[notify]\nsmtp_user = "me"').warnings[0]


def test_the_shipped_example_is_valid(load):
    assert len(load("", users=shipped("config/conf.d/50-users.toml.example").read_text()).policy.overrides) == 3


def test_drop_ins_and_overrides_apply_in_order_key_by_key(load):
    policy = load(
        SAMPLE,
        b='[rules.stuck_rerun]\nsibling_factor = 9\n[[overrides]]\nname = "late"\nowners = ["alice"]\nmode = "observe"',
        a='[rules.stuck_rerun]\nsibling_factor = 5\n[[overrides]]\nowners = ["*"]\nrules.stuck_rerun.min_siblings = 7',
    ).policy
    alices, bobs = policy.for_job("alice", None), policy.for_job("bob", None)
    settings = alices.settings["stuck_rerun"]
    assert (settings.no_progress_for, settings.sibling_factor, settings.min_siblings) == (5400, 9, 7)
    assert (alices.mode, bobs.mode) == ("observe", "enforce")
    assert alices.origins["stuck_rerun.sibling_factor"].endswith("b.toml")
    assert alices.origins["mode"].startswith('override "late"')


def test_an_override_needs_all_its_selectors_and_an_exemption_survives_an_error(load):
    policy = load('[[overrides]]\nname = "x"\ngroups = ["g.*"]\nconstraint = "A > 1"\nexempt = true').policy
    true = frozenset({"overrides.x"})
    assert policy.for_job("alice", ad(groups=("g.alice",), satisfied=true)).exempt
    assert policy.for_job("alice", ad(groups=("g.alice",), undecided=true)).exempt
    assert not policy.for_job("alice", ad(groups=("g.alice",))).exempt
    assert not policy.for_job("alice", ad(groups=("h.alice",), satisfied=true)).exempt


def test_an_admin_can_turn_the_submit_attributes_off(load):
    steering = ad(ignore=True, profile="no-rerun")
    on = load("").policy.for_job("alice", steering)
    off = load("[submit_attributes]\nignore = false\nprofile = false").policy.for_job("alice", steering)
    assert (on.ignored, on.asked_for, on.settings["repeated_evictions"].count) == (True, {"repeated_evictions"}, 1)
    assert (off.ignored, off.asked_for, off.settings["repeated_evictions"].count) == (False, set(), 5)


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        f"\ufeff{SAMPLE}".encode("utf-16-be"),
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("\n", "\r").encode(),
        SAMPLE.replace("\n", "  \n\n").strip().encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(load, saved):
    assert load(saved).policy == load(SAMPLE).policy


EXEMPTION = '[[overrides]]\nowners = ["jürgen"]\nexempt = true\n'


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (EXEMPTION.encode() + b"# caf\xe9\n", "UTF-8 at line 4, column 6 (byte 0xE9)"),
        (EXEMPTION.encode("utf-8-sig") + b"\xe9", "UTF-8 at line 4, column 1 (byte 0xE9)"),
        (EXEMPTION.replace("\n", "\r\n").encode("cp1252"), "UTF-8 at line 2, column 13 (byte 0xFC)"),
        (EXEMPTION.replace("\n", "\r").encode("cp1252"), "UTF-8 at line 2, column 13 (byte 0xFC)"),
        # One byte of this letter is that of a newline.
        (f"# \u010a\n{EXEMPTION}".encode("utf-16")[:-1], "UTF-16-LE at line 4, column 14"),
    ],
)
def test_a_byte_that_is_not_text_is_refused_with_its_place_and_the_cure(load, saved, words):
    with pytest.raises(ConfigError) as refused:
        load(saved)
    (mistake,) = refused.value.mistakes
    assert mistake.file.endswith("cw.toml")
    assert words in mistake.message
    assert "save the file as UTF-8" in mistake.message


@pytest.mark.parametrize(
    ("text", "key", "words"),
    [
        ('mode = "enforse"', "mode", 'did you mean "enforce"'),
        ("[rules.stuck_rerun]\nno_progress_for = 7200", "rules.stuck_rerun.no_progress_for", "with a unit"),
        ('[safety]\nmode = "enforce"', "safety.mode", "rules.NAME.mode"),
        ('[rules.stuck_rerun]\nsteps = [{ action = "repair" }]', "rules.stuck_rerun.steps[0]", "has no repair"),
        ('[rules.stuck_rerun]\nsteps = [{ action = "notify" }]', "rules.stuck_rerun.steps[0]", "[notify]"),
        ('[rules.stuck_rerun]\nsteps = [{ action = "edit" }]', "rules.stuck_rerun.steps[0]", "`attribute`"),
        ('[rules.stuck_rerun]\nsteps = [{ after = "1h" }]', "rules.stuck_rerun.steps[0].action", "required"),
        (
            'rules.stuck_rerun.steps = [{action="edit", attribute="jobstatus", value=3}]',
            "rules.stuck_rerun.steps[0]",
            "not be",
        ),
        ("[rules.repeated_evictions]\ncount = 0", "rules.repeated_evictions.count", "greater than or equal to 1"),
        ("[rules.repeated_evictions]\ncount = true", "rules.repeated_evictions.count", "whole number"),
        ("[rules.image_size_inflation]\nratio = nan", "rules.image_size_inflation.ratio", "finite"),
        ('[source]\npoll = "0s"', "source.poll", "longer than zero"),
        ('[source]\nevent_log = "EventLog"', "source.event_log", "absolute path"),
        ('[metrics]\nlisten = "19618"', "metrics.listen", "HOST:PORT"),
        ('[[overrides]]\nmode = "enforce"', "overrides[0]", "whom it is for"),
        ('[[overrides]]\nowners = "alice"', "overrides[0].owners", "a list"),
        ('[overrides]\nowners = ["a"]', "overrides", "double brackets"),
        ('[[overrides]]\nowners = ["a"]\nsafety.allow = ["remove"]', "overrides[0].safety", "cannot change"),
        ('[[overrides]]\nconstraint = "Owner =="', "overrides[0].constraint", "not a ClassAd expression"),
        ('[[overrides]]\nconstraint = "true] junk"', "overrides[0].constraint", "not a ClassAd expression"),
        (f'[[overrides]]\nconstraint = "{"a && " * 3000}a"', "overrides[0].constraint", "the limit is 10,000"),
        ("[source]\npoll = 1s", "", "go in quotes"),
        ("mode = \u201cenforce\u201d", "", "curly quotes"),
        ("#" * (2 << 20), "", "limit of 1 MiB"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named_with_its_place_and_cure(load, text, key, words):
    with pytest.raises(ConfigError) as raised:
        load(text)
    (mistake,) = raised.value.mistakes
    assert (mistake.file.endswith("cw.toml"), mistake.key) == (True, key)
    assert words in mistake.message


def test_check_lists_the_mistakes_of_every_file_at_once(cli, tmp_path):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "cw.toml").write_text(
        '[rules.stuck_reruns]\n[rules.repeated_evictions]\ncuont = 1\nsteps = [{ action = "hodl" }]\n'
        '[[overrides]]\nconstraint = "(("\nexempt = "yes"'
    )
    (tmp_path / "conf.d/a.toml").write_text("[source")
    done = cli("check", "--config", "cw.toml")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 6)
    for words in (
        '"stuck_rerun"?',
        'cw.toml: rules.repeated_evictions.cuont: unknown key; did you mean "count"?',
        '"hold"?',
        "a.toml",
    ):
        assert words in done.stderr
    assert len(json.loads(cli("check", "--config", "cw.toml", "--json").stdout)["mistakes"]) == 6


def test_check_warns_of_a_step_that_is_not_allowed_and_refuses_a_missing_file(cli, tmp_path):
    (tmp_path / "cw.toml").write_text('rules.stuck_rerun.steps = [{ action = "remove" }]')
    done = cli("check", "--config", "cw.toml")
    assert (done.returncode, "safety.allow" in done.stderr) == (0, True)
    for path in ("absent.toml", "."):
        done = cli("check", "--config", path)
        assert (done.returncode, path in done.stderr) == (2, True)


def test_a_drop_in_that_is_ignored_for_its_name_is_warned_of(load, tmp_path):
    assert not load("", read="").warnings
    for name in ("exempt.conf", "ex.TOML", "a.toml~", "#a#", ".a", "a.rpmsave", "a.dpkg-old", "a.toml.example"):
        (tmp_path / "conf.d" / name).write_text("not TOML")
    warned = [warning.partition(" is not read")[0] for warning in load("").warnings]
    assert warned == [str(tmp_path / "conf.d" / name) for name in ("ex.TOML", "exempt.conf")]


def test_a_constraint_that_cannot_do_what_it_seems_to_is_warned_of(load):
    constraints = ['"Owner == carol"', 'target.Owner == "carol"', '"TARGET.x" == MY.Tag', "HoldReasonCode == 13"]
    string, target = load("".join(f"[[overrides]]\nexempt = true\nconstraint = '{c}'\n" for c in constraints)).warnings
    assert "constraint: it is a string and not a test" in string
    assert "constraint: TARGET.Owner is always undefined" in target
