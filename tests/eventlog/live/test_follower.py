import os
import shutil
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorwatch.eventlog.live.cursor import Cursor
from condorwatch.eventlog.live.follower import source_id
from condorwatch.eventlog.live.poller import Poller
from condorwatch.eventlog.rows import as_events
from tests.eventlog.logs import FORMATS, RECORDED, append, clusters, drain, header, held, holds, without_source
from tests.eventlog.parse.test_framing import pieces

NOW = time.time()


def rotate(log, keep=9):
    for number in range(keep - 1, 0, -1):
        if os.path.exists(f"{log}.{number}"):
            os.rename(f"{log}.{number}", f"{log}.{number + 1}")
    os.rename(log, f"{log}.1" if keep > 1 else f"{log}.old")


def test_appends_arrive_once_and_an_idle_poll_changes_nothing(log, follow):
    follower = follow(log)
    assert "does not exist" in follower.poll(NOW).problems[str(log)]
    assert (follower.poll(NOW).problems, follower.states()) == ({}, {str(log): "missing"})
    log.write_bytes(holds(1))
    (first,) = follower.poll(NOW).events
    assert (first.source, follower.states()) == (source_id(str(log)), {str(log): "ok"})
    append(log, holds(2))
    assert clusters(follower.poll(NOW).events) == [2]
    idle = follower.poll(NOW)
    assert (idle.events, idle.cursors, idle.lag_bytes) == ([], {}, 0)


@pytest.mark.parametrize("name", FORMATS)
def test_an_event_written_byte_by_byte_arrives_at_its_separator(log, follow, name):
    data, follower = pieces(name)[2], follow(log)
    arrivals = []
    for length in range(1, len(data) + 1):
        append(log, data[length - 1 : length])
        reading = follower.poll(NOW)
        assert not (reading.lag_bytes or reading.behind or reading.skipped or reading.problems or reading.gaps)
        arrivals += [length] * len(reading.events)
    assert arrivals == [len(data) - 1]


@settings(max_examples=40)
@given(st.sampled_from(FORMATS), st.booleans(), st.randoms(use_true_random=True))
def test_any_split_into_appends_rotations_and_restarts_gives_the_same_events(decode, name, copying, random):
    with tempfile.TemporaryDirectory() as folder:
        log, cursors, events = Path(folder, "EventLog"), {}, []
        poller = None

        def poll(restart):
            nonlocal poller
            if restart or not poller:
                poller = Poller(UTC)
                poller.follow(
                    {str(log): frozenset([None])}, {str(log): 1}, {p: Cursor.load(c) for p, c in cursors.items()}
                )
            harvest = poller.poll(NOW, None)
            assert not (harvest.gaps or harvest.skipped or harvest.behind)
            events.extend(as_events(harvest.rows))
            cursors.update({path: cursor.dump() for path, cursor in harvest.cursors.items()})

        for piece in pieces(name):
            cut = random.randrange(len(piece) + 1)
            for part in piece[:cut], piece[cut:]:
                append(log, part)
                if random.random() < 0.2:
                    poll(restart=random.random() < 0.2)
            if random.random() < 0.2:
                rotate(log, keep=60)
                if copying:
                    os.rename(f"{log}.1", log)
                    shutil.copy(log, f"{log}.1")
                    os.truncate(log, 0)
                if random.random() < 0.3:
                    poll(restart=False)
        poll(restart=False)
    assert without_source(events) == decode((RECORDED / name).read_bytes())[0]


def test_a_header_rewritten_at_rotation_is_still_the_same_file(log, follow):
    log.write_bytes(header(1))
    cursors = follow(log).poll(NOW).cursors
    log.write_bytes(header(1, size=12345) + holds(1))
    rotate(log, keep=1)
    log.write_bytes(header(2) + holds(2))
    reading = follow(log, cursors=cursors).poll(NOW)
    assert ([event.kind for event in reading.events], reading.gaps) == ([12, 8, 12], [])


@pytest.mark.parametrize(("lost", "left"), [("2", [3, 4]), ("1", [2, 4])])
def test_a_lost_rotation_is_a_gap(log, follow, lost, left):
    log.write_bytes(header(1) + holds(0))
    rotate(log)
    log.write_bytes(header(2) + holds(1))
    cursors = follow(log).poll(NOW).cursors
    append(log, holds(2))
    for number in 3, 4:
        rotate(log)
        log.write_bytes(header(number) + holds(number))
    os.remove(f"{log}.{lost}")
    reading = follow(log, cursors=cursors).poll(NOW)
    assert (clusters(reading.events), reading.gaps) == (left, [str(log)])


def test_a_renamed_file_is_read_until_its_successor_has_bytes(log, follow):
    log.write_bytes(holds(1))
    follower = follow(log)
    rotate(log)
    log.touch()
    assert clusters(drain(follower)) == [1]
    append(f"{log}.1", holds(2))
    assert clusters(drain(follower)) == [2]


@pytest.mark.parametrize("delete", [False, True])
@pytest.mark.parametrize("new", [(4,), (4, 5), (4, 5, 6)])
def test_a_truncated_or_recreated_log_is_read_from_its_start(log, follow, delete, new):
    log.write_bytes(holds(1, 2))
    follower = follow(log)
    follower.poll(NOW)
    if delete:
        log.unlink()
    log.write_bytes(holds(*new))
    reading = follower.poll(NOW)
    assert (clusters(reading.events), reading.gaps) == (list(new), [str(log)])


def test_an_edited_log_does_not_repeat_its_events(log, follow):
    log.write_bytes(holds(1, 2, 3, 4, 5, 6))
    follower = follow(log)
    follower.poll(NOW)
    log.write_bytes(holds(1, 2, 3, 4, 6) + held(7, "2024-03-01 10:00:01"))
    reading = follower.poll(NOW)
    assert (clusters(reading.events), reading.gaps) == ([7], [str(log)])


def test_nuls_get_time_to_be_filled_in(log, follow):
    log.write_bytes(holds(1) + bytes(len(held(2))) + holds(3))
    follower, now = follow(log), time.time()
    assert clusters(drain(follower, now)) == [1]
    with open(log, "r+b") as file:
        file.write(holds(1, 2, 3) + bytes(50) + holds(4))
    assert clusters(drain(follower, now + 1)) == [2, 3]
    assert clusters(drain(follower, now + 20)) == [4]


def test_a_skipped_event_is_located_in_the_whole_file(log, follow):
    log.write_bytes(holds(1))
    cursors = follow(log).poll(NOW).cursors
    append(log, held(2, "2024-02-30 10:00:00"))
    (skipped,) = follow(log, cursors=cursors).poll(NOW).skipped
    assert (skipped.path, skipped.line, skipped.offset) == (str(log), 5, len(held(1)))


def test_a_backlog_comes_in_parts_and_does_not_starve_a_small_log(tmp_path, follow):
    big, small = tmp_path / "big", tmp_path / "small"
    big.write_bytes(held(1) * 50_000)
    small.write_bytes(holds(2))
    follower = follow(big, small)
    reading = follower.poll(NOW)
    read = clusters(reading.events).count(1)
    assert 2 in clusters(reading.events) and read < 25_000
    assert (reading.behind, reading.lag_bytes) == ({str(big)}, (50_000 - read) * len(held(1)))
    assert read + len(drain(follower)) == 50_000


def test_only_leaves_the_other_logs_for_later(tmp_path, follow):
    one, two = tmp_path / "one", tmp_path / "two"
    one.write_bytes(held(1, "2024-03-01 10:00:05"))
    two.write_bytes(holds(2))
    follower = follow(one, two)
    assert clusters(follower.poll(NOW).events) == [2, 1]
    append(one, holds(3))
    append(two, holds(4))
    assert clusters(follower.poll(NOW, only=[str(two), "/not/followed"]).events) == [4]
    assert clusters(follower.poll(NOW).events) == [3]


def test_cursors_of_logs_no_longer_followed_are_forgotten(log, follow):
    log.write_bytes(holds(1))
    follower = follow(log, cursors={"/gone": Cursor().dump()})
    assert follower.poll(NOW).cursors["/gone"] is None
    follower.follow([])
    assert (follower.poll(NOW).cursors, follower.states()) == ({str(log): None}, {})


@pytest.mark.parametrize("saved", ["{", '{"version": 2}'])
def test_an_unreadable_cursor_repeats_nothing(log, follow, saved):
    log.write_bytes(holds(1))
    follower = follow(log, cursors={str(log): saved})
    reading = follower.poll(NOW)
    assert (reading.events, reading.gaps) == ([], [str(log)])
    assert "damaged" in reading.problems[str(log)]
    append(log, holds(2))
    assert clusters(follower.poll(NOW).events) == [2]


def test_a_live_log_gets_the_right_year_and_the_right_repeated_hour(log, follow):
    log.write_bytes(held(1, "12/31 23:00:00"))
    os.utime(log, (0, datetime(2024, 1, 1, 6, tzinfo=UTC).timestamp()))
    follower = follow(log, timezone=ZoneInfo("America/Chicago"))
    assert follower.poll(NOW).events[0].time == datetime(2024, 1, 1, 5, tzinfo=UTC).timestamp()
    second_time = datetime(2024, 11, 3, 7, 30, tzinfo=UTC).timestamp()
    append(log, held(1, "11/03 01:30:00"))
    os.utime(log, (0, second_time))
    assert follower.poll(NOW).events[0].time == second_time
