import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorwatch.eventlog.parse import decoding
from condorwatch.eventlog.parse.framing import MAX_EVENT_BYTES, frame
from tests.eventlog.logs import FORMATS, RECORDED, clusters, event, held, holds

SAVED_AS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "spaces for tabs": lambda data: data.expandtabs(),
    "trailing spaces": lambda data: data.replace(b"\n", b"  \n"),
    "no-break spaces": lambda data: data.replace(b": ", b":\xc2\xa0"),
    "double spaced": lambda data: data.replace(b"\n", b"\n\n"),
    "no final newline": lambda data: data.rstrip(),
    "no final separator": lambda data: data.rstrip().rpartition(b"\n")[0],
    "no separators": lambda data: data.replace(b"\n...\n", b"\n"),
    "nul runs": lambda data: data.replace(b"\n", b"\n\0\0\0"),
    "indented": lambda data: re.sub(rb"(?m)^", b"    ", data),
    "pasted": lambda data: b"Subject: help\n\n178 jobs ran, then:\n" + data + b"\nThanks,\nAda\n",
    "quoted": lambda data: b"Ada wrote:\n" + re.sub(rb"(?m)^", b"> > ", data.replace(b"\n", b"\n\n")),
}


def pieces(name):
    return re.findall(rb"(?s).*?\n(?:\.\.\.|\}|</c>)\n", (RECORDED / name).read_bytes())


def frame_in_parts(parts):
    frames, faults, pending, discarding = [], [], b"", False
    for number, part in enumerate(parts, 1):
        pending += part
        framed = frame(pending, final=number == len(parts), discarding=discarding)
        frames += [found[1:] for found in framed.frames]
        faults += [fault.why for fault in framed.faults]
        pending, discarding = pending[framed.consumed :], framed.discarding
    return frames, faults


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_log_as_people_save_it_gives_the_clean_result(decode, name, form):
    clean = (RECORDED / name).read_bytes()
    events, _ = decode(clean)
    assert len(events) == len(pieces(name))
    assert decode(SAVED_AS[form](clean)) == (events, [])


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_at_any_byte_changes_nothing(name):
    data = b"".join(pieces(name)[2:5])
    whole = frame_in_parts([data])
    assert len(whole[0]) == 3
    for cut in range(len(data)):
        assert frame_in_parts([data[:cut], data[cut:]]) == whole, cut


@pytest.mark.parametrize("name", FORMATS)
def test_an_event_torn_at_any_byte_does_not_cost_its_neighbours(decode, name):
    before, torn, after = pieces(name)[3:6] if name != "job.log" else (held(1), pieces(name)[5], held(3))
    (first, last), _ = decode(before + after)
    for cut in range(len(torn)):
        events, _ = decode(before + torn[:cut] + after)
        assert (events[0], events[-1]) == (first, last), cut


@pytest.mark.parametrize(
    "garbled",
    [
        event(5, "Job terminated.\n\t(1) Normal termi"),
        event(1, "Job was held.\n\twrong number"),
        event(10, "Job was unsuspended."),
        event(22, "Job disconnected, attempting to reconnect"),
        held(2, when="2024-13-01 10:00:00"),
        held(2, when="3/1 10:00:00"),
        held(2).replace(b"012", b"0x2"),
        held(2)[:-20],
        b'{\n  "Cluster": ,\n}\n',
        b'{\n  "Cluster": 2\n}\n',
        b'{"EventTypeNumber": 40, "Cluster": 2, "Proc": 0, "EventTime": "2024-03-01T10:00:00"}\n',
        b"<c>\n    <a n=>\n</c>\n",
        pytest.param(held(2, reason="x" * MAX_EVENT_BYTES), id="too large"),
    ],
)
def test_a_garbled_event_is_skipped_and_located(decode, garbled):
    events, skipped = decode(held(1) + garbled + held(3))
    assert clusters(events) == [1, 3]
    assert [(skip.line, skip.offset) for skip in skipped] == [(5, len(held(1)))]


@pytest.mark.parametrize("name", FORMATS)
def test_text_straight_after_a_separator_is_read_alike_however_it_arrives(name):
    # Found by fuzzing, like the transfer event without a Type above.
    first, second = pieces(name)[2].rstrip(), b"\x1a\n" + pieces(name)[3]
    assert frame_in_parts([first + second]) == frame_in_parts([first, second])
    assert len(frame_in_parts([first + second])[0]) == 2


def test_an_endless_event_is_not_kept_in_memory():
    framed = frame(held(1)[:60] + b"x" * 2 * MAX_EVENT_BYTES)
    assert framed.consumed > 2 * MAX_EVENT_BYTES
    frames, faults = frame_in_parts([held(1)[:60], *[b"x" * 100_000] * 9, b"\n...\n" + holds(2)])
    assert ([found[1] for found in frames], len(faults)) == ([b"002.000"], 1)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (12, "Job was held.\n\t{}\n\tCode 1 Subcode 0"),
        (9, "Job was aborted.\n\t{}"),
        (8, "{}"),
        (33, "Changing job attribute Note from a to {}"),
        (1, 'Job executing on host: <10.0.0.7:1>\n\tNote = "{}"'),
    ],
)
def test_a_user_cannot_forge_an_event_about_another_job(decode, kind, text):
    events, skipped = decode(event(kind, text.format("010 (666.000.000) 2024-03-01 10:00:00 Job was suspended.")))
    assert ([(found.kind, found.job.cluster) for found in events], skipped) == ([(kind, 1)], [])


@st.composite
def damaged_logs(draw):
    data = bytearray(b"".join(draw(st.lists(st.sampled_from(ALL_PIECES), min_size=1, max_size=3))))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(data)))
        inserted = st.sampled_from([b"", b"\n", b"\0", b"\r", b"...", b"{", b'"', b"> ", b"9" * 12]) | st.binary(
            max_size=3
        )
        data[start : start + draw(st.integers(0, 30))] = draw(inserted)
    return bytes(data)


ALL_PIECES = [piece for name in FORMATS for piece in pieces(name)]


@settings(max_examples=300)
@given(damaged_logs())
def test_the_bindings_are_never_given_an_event_that_they_would_sleep_on(decode, data):
    original = decoding._decode_until_refusal

    def checked(batch):
        decoded = original(batch)
        assert len(decoded) == len(batch)
        return decoded

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_decode_until_refusal", checked)
        decode(data)
