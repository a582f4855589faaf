"""format-1.fields.json was written by the release that began format 1. It never changes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field, TypeAdapter

from condorwatch.core.model.findings import Confidence
from condorwatch.core.model.history import Ending
from condorwatch.core.model.job import Status, Visibility
from condorwatch.core.model.order import ActionResult, JobOutcome, Withheld
from condorwatch.store import schema
from condorwatch.store.codec import Codec, stores

RELEASED = json.loads((Path(__file__).parent / "released/format-1.fields.json").read_text())


@pytest.mark.parametrize("name", RELEASED["records"])
def test_no_field_of_format_1_is_lost_and_no_default_changes(name):
    record, examples = getattr(schema, name), RELEASED["records"][name]
    codec = Codec(record)
    assert json.loads(codec.dump(codec.load(json.dumps(examples["full"]), None))) == examples["full"]
    least = codec.load(json.dumps(examples["least"]), None)
    assert not isinstance(least, record), "it is read into the core's own type"
    assert examples["least means"].items() <= json.loads(TypeAdapter(record).dump_json(least, by_alias=True)).items()


KINDS = {"Result": ActionResult, "Outcome": JobOutcome} | {
    kind.__name__: kind for kind in (Withheld, Ending, Status, Visibility, Confidence)
}


@pytest.mark.parametrize("name", KINDS)
def test_every_name_of_format_1_is_still_known(name):
    assert set(RELEASED["names"][name]) <= set(KINDS[name])


@pytest.mark.parametrize("action", RELEASED["names"]["Action"])
def test_every_action_of_format_1_is_still_known(action):
    codec, stored = Codec(schema.Order), RELEASED["records"]["Order"]["least"] | {"action": action}
    assert json.loads(codec.dump(codec.load(json.dumps(stored), None))) == stored


@dataclass
class Renamed:
    host: str = ""


def test_a_renamed_field_fails_at_once_until_its_stored_key_is_named():
    with pytest.raises(TypeError, match="host, machine"):

        @stores(Renamed)
        class Forgotten:
            machine: str = ""

    @stores(Renamed)
    class Named:
        host: Annotated[str, Field(alias="machine")] = ""

    assert Codec(Named).load('{"machine":"a"}', None) == Renamed("a")
    assert Codec(Named).dump(Renamed("a")) == '{"machine":"a"}'
