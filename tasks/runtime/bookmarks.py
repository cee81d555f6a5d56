"""Where in the raw output of work on a server the stored, masked output ends.

A bookmark is stored in the transaction that stores the chunks. It holds no text of the output: what
was held back as the possible start of a secret lies after its offsets, and is read again.
"""

from collections import Counter
from typing import TypedDict

from dueline.output import Stream
from tasks.runtime.chunks import Chunker

_LONGEST_CHARACTER_BYTES = 4


class Bookmark(TypedDict):
    """Plain JSON, which a later release must be able to read."""

    #: For each stream, in raw bytes.
    offsets: dict[Stream, int]
    #: The rest is the state of the `Chunker` at that point.
    size: int
    lengths: dict[Stream, int]
    found: list[str]


class RawPosition:
    """Counts the work's bytes on their way into a chunker."""

    def __init__(self, chunker: Chunker, earlier: Bookmark | None) -> None:
        self._chunker = chunker
        self._written: Counter[Stream] = Counter(earlier["offsets"] if earlier else {})
        self.stored = earlier
        self.since_bookmark = 0
        # A text that is sought may lie across the bookmark, so the bytes before it are read again.
        self._overlap = _LONGEST_CHARACTER_BYTES * max(map(len, chunker.is_found), default=0)
        self._to_search = {
            stream: offset - self.needed_from(stream) for stream, offset in self._written.items()
        }
        self._searched: dict[Stream, bytes] = {}

    def needed_from(self, stream: Stream) -> int:
        stored = self.stored["offsets"].get(stream, 0) if self.stored else 0
        return max(stored - self._overlap, 0)

    def write(self, data: bytes, stream: Stream) -> None:
        if count := min(self._to_search.get(stream, 0), len(data)):
            self._to_search[stream] -= count
            self._searched[stream] = self._searched.get(stream, b"") + data[:count]
            data = data[count:]
            if not self._to_search[stream]:
                self._chunker.search(self._searched.pop(stream).decode(errors="replace"), stream)
        # Count first, since writing can seal a chunk, which asks for the bookmark.
        self._written[stream] += len(data)
        self.since_bookmark += len(data)
        self._chunker.write(data, stream)

    def break_off(self, stream: Stream) -> None:
        self._written[stream] -= self._chunker.held_bytes(stream)
        self._to_search.pop(stream, None)
        self._chunker.drop_held(stream)

    def bookmark(self) -> Bookmark:
        chunker, self.since_bookmark = self._chunker, 0
        return {
            "offsets": {
                stream: max(written - chunker.held_bytes(stream), 0)
                for stream, written in self._written.items()
            },
            "size": chunker.size,
            "lengths": dict(chunker.lengths),
            "found": [text for text, is_found in chunker.is_found.items() if is_found],
        }
