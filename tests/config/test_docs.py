"""The examples in the docs are run."""

import re
import sys
import types
from pathlib import Path

import pytest

from condorwatch.config.loading import load_config
from condorwatch.core.engine import Engine
from condorwatch.core.model.events import Kind
from condorwatch.core.policy.overrides import Policy
from condorwatch.core.rules import built_in
from tests.story import Story

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_are_valid_and_links_lead_somewhere(page, tmp_path):
    text = page.read_text()
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "cw.toml").touch()
    for number, example in enumerate(re.findall(r"```toml\n(.*?)```", text, re.S), 1):
        (tmp_path / f"conf.d/{number}.toml").write_text(example)
        assert len(load_config(tmp_path / "cw.toml").files) == number + 1
    for target in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", text):
        assert (page.parent / target).exists()


def test_every_rule_is_documented():
    assert set(re.findall(r"(?m)^## `(\w+)`", (ROOT / "docs/rules.md").read_text())) == set(built_in())


def test_the_example_rule_works(monkeypatch):
    module = types.ModuleType("example_rule")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)[1], vars(module))
    story = Story()
    story.engine = Engine(Policy(rules={module.RULE.name: module.RULE}))
    assert not story.execute().event(Kind.SUSPENDED).wait("59m").raised
    assert story.wait("2m").open("left_suspended")
