"""A worker dies at any point of a server's output, and another goes on from what was stored."""

import json

from hypothesis import given
from hypothesis import strategies as st

from servers.ssh.following import Reading
from tasks.runtime import capture as capture_module
from tasks.runtime.capture import Capture

SECRET, SOUGHT = "päss-pässword", "ERROR €"
STREAMS = ("stdout", "stderr")
PIECES = [text.encode() for text in (SECRET, SOUGHT, "päss-", "word", "ERR", "€", "x\n", "\0")]
PRINTED = st.lists(st.sampled_from([*PIECES, b"\xff", b"\xe2\x82"]), max_size=12).map(b"".join)
#: What a worker does before it dies: it reads so many bytes of a stream, or stores.
LIFE = st.lists(st.tuples(st.sampled_from(STREAMS), st.integers(1, 20)) | st.none(), max_size=12)


def new_capture(stored=True, bookmark=None, chunks=()):
    capture = Capture(1, 1, [SECRET], stored=stored, read_back=True)
    capture.resume(chunks[-1].end if chunks else 0, bookmark, chunks)
    capture.watch_for([SOUGHT])
    return capture


def facts(capture):
    capture.flush()
    return capture.has_seen(SOUGHT), [(capture.text(s), capture.length(s)) for s in STREAMS]


@given(PRINTED, PRINTED, st.lists(LIFE, max_size=4))
def test_adopters_end_with_the_output_that_one_worker_would_have(out, err, lives):
    printed, chunks, bookmark = dict(zip(STREAMS, (out, err), strict=True)), [], None
    kept_from = dict.fromkeys(STREAMS, 0)
    for life in [*lives, [(stream, 10_000) for stream in STREAMS]]:
        reading = Reading(capture := new_capture(bookmark=bookmark, chunks=chunks))
        assert all(reading.offsets[stream] >= kept_from[stream] for stream in STREAMS)
        for step in life:
            if step:
                stream, size = step
                offset = reading.offsets[stream]
                reading.write(printed[stream][offset : offset + size], offset, stream)
            elif taken := capture.take(1):
                chunks += taken
                bookmark = json.loads(json.dumps(capture.take_bookmark(taken)))
                capture.note_stored(bookmark)
                kept_from = {stream: reading.needed_from(stream) for stream in STREAMS}
    alone = new_capture()
    for stream in STREAMS:
        alone.write(printed[stream], stream)
    assert facts(capture) == facts(alone)
    assert capture.size == alone.size


def test_half_a_secret_is_not_shown_where_the_output_breaks_off():
    reading = Reading(capture := new_capture())
    reading.write(f"login {SECRET[:9]}".encode(), 0, "stdout")
    reading.write(f"{SECRET[3:]} after a gap".encode(), 5, "stderr")
    reading.break_off("stdout")
    capture.flush()
    assert (capture.text(), reading.broken_off) == ("login ", set(STREAMS))


def test_what_conditions_printed_is_not_counted_as_the_works():
    capture = new_capture()
    capture.write("checked\n")
    Reading(capture).write(b"work", 0, "stdout")
    assert capture.take_bookmark(capture.take(1000))["offsets"] == {"stdout": 4}


def test_output_that_is_not_stored_is_let_go_only_past_what_is_kept(monkeypatch):
    monkeypatch.setattr(capture_module, "KEPT_BYTES", 10)
    reading = Reading(capture := new_capture(stored=False))
    reading.write(SOUGHT.encode(), 0, "stdout")
    assert not capture.may_have_unstored
    reading.write(b"x" * 100, reading.offsets["stdout"], "stdout")
    assert capture.may_have_unstored
    capture.note_stored(bookmark := capture.take_bookmark(capture.take(1000)))
    assert (capture.may_have_unstored, reading.needed_from("stdout") > 0) == (False, True)
    adopter = new_capture(stored=False, bookmark=bookmark)
    assert (adopter.has_seen(SOUGHT), adopter.size) == (True, capture.size)
