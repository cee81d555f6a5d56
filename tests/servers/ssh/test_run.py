from hypothesis import given
from hypothesis import strategies as st

from servers.ssh.run import _Reader

PRINTED = st.lists(st.sampled_from([b"a", b"\x1e", b"\x1etok", b"000"])).map(b"".join)


class Bytes(bytearray):
    def write(self, data, stream):
        self.extend(data)


@given(PRINTED, PRINTED, st.integers(1, 20))
def test_marks_are_found_however_the_stream_is_split(during, after, size):
    stream = b"greeting\x1etokengo!" + during + b"\x1etoken042" + after
    reader = _Reader("stdout", "token", output := Bytes())
    for start in range(0, len(stream), size):
        reader.feed(stream[start : start + size])
    reader.flush()
    assert (reader.greeting, output, reader.code) == (b"greeting", during + after, 42)
