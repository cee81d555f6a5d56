from hypothesis import given
from hypothesis import strategies as st

from servers.ssh.marks import MarkReader

PRINTED = st.lists(st.sampled_from([b"a", b"\x1e", b"\x1etok", b"\n"])).map(b"".join)


@given(PRINTED, PRINTED, st.integers(1, 20))
def test_marks_are_found_however_the_stream_is_split(during, after, size):
    stream = b"greeting\x1etokengo\n" + during + b"\x1etokenexit.42\n" + after
    found = bytearray()
    reader = MarkReader("token", found.extend, lambda text: found.extend(f"<{text}>".encode()))
    for start in range(0, len(stream), size):
        reader.feed(stream[start : start + size])
    reader.flush()
    assert found == b"greeting<go>" + during + b"<exit.42>" + after
