"""An attempt's output on its way to the database: decoded, masked and bounded.

What the worker writes itself is held here. What local work prints lies in its keeper's spool, and
is read from there only as it is stored. What work on a server prints passes through here, and each
chunk of it gets a bookmark, from which another worker can go on. A long text waits in a `Spill`.
"""

import threading
from collections.abc import Iterable
from typing import Any

from django.conf import settings

from dueline.output import Stream
from tasks.output import pieces_of
from tasks.runtime.bookmarks import Bookmark, RawPosition
from tasks.runtime.chunks import CHUNK_BYTES, KEPT_BYTES, Chunk, Chunker, HeadAndTail
from tasks.runtime.keeper.spooled import SpooledOutput
from tasks.runtime.spill import Spill


class Capture:
    """A `dueline.output.Output`. The attempt writes to it, and the writer takes from it."""

    def __init__(
        self,
        execution_id: int,
        attempt: int,
        secrets: Iterable[str],
        *,
        stored: bool,
        read_back: bool,
    ) -> None:
        self.execution_id, self.attempt = execution_id, attempt
        self._chunker = Chunker(secrets, self._add)
        self._is_stored, self._is_wanted = stored, stored or read_back
        self._unstored = HeadAndTail()
        self._kept = HeadAndTail() if read_back else None
        self._spill = Spill(settings.DUELINE_HOME)
        self._spooled: SpooledOutput | None = None
        #: Chunks that begin before this offset come before the spooled ones.
        self._spooled_from = 0
        self._earlier: Bookmark | None = None
        self._raw: RawPosition | None = None
        #: By the end of their chunk.
        self._bookmarks: dict[int, Bookmark] = {}
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return self._chunker.size

    @property
    def may_have_unstored(self) -> bool:
        is_spooled = self._spooled is not None and self._spooled.may_have_more
        if not self._is_stored:
            # The server keeps it for as long as all of it would be kept here, so that an adopter's
            # post-conditions can read it whole. Past that, a bookmark is stored without chunks.
            return self._raw is not None and self._raw.since_bookmark > 2 * KEPT_BYTES
        return bool(self._unstored or self._chunker.has_open_chunk or is_spooled)

    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        encoded = data.encode(errors="replace") if isinstance(data, str) else data
        for start in range(0, len(encoded), CHUNK_BYTES):
            with self._lock:
                (self._raw or self._chunker).write(encoded[start : start + CHUNK_BYTES], stream)

    def flush(self) -> None:
        """Release text that was held back because it might be part of a character or secret."""
        with self._lock:
            self._chunker.flush()

    def add_secrets(self, secrets: Iterable[str]) -> None:
        """Only before the work starts: a keeper is told the secrets once."""
        with self._lock:
            self._chunker.add_secrets(secrets)

    def withhold(self) -> None:
        """Store nothing that comes from here on. Post-conditions still read it."""
        with self._lock:
            self._is_stored = False

    def text(self, stream: Stream | None = None) -> str:
        with self._lock:
            self._chunker.seal()
            chunks = list(map(self._spill.get, self._kept or self._unstored))
            if self._spooled:
                chunks = sorted([*chunks, *self._spooled.kept()])
        return "".join(p.text for p in pieces_of(chunks) if stream in (None, p.stream))

    def watch_for(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._chunker.is_found.setdefault(text, False)

    def has_seen(self, text: str) -> bool:
        """Whether a text given to `watch_for` has appeared, even in output that was dropped."""
        return self._chunker.is_found.get(text, False)

    def length(self, stream: Stream) -> int:
        """In characters, with those that are not kept."""
        return self._chunker.lengths[stream]

    def resume(
        self, offset: int, bookmark: Bookmark | None = None, stored: Iterable[Chunk] = ()
    ) -> None:
        """Go on after what another worker has stored. `stored` is read only if it is needed."""
        with self._lock:
            self._chunker.skip_to(max(offset, bookmark["size"] if bookmark else 0))
            if bookmark:
                self._earlier = bookmark
                self._chunker.lengths.update(bookmark["lengths"])
                self._chunker.is_found.update(dict.fromkeys(bookmark["found"], True))
                if self._kept is not None:
                    for chunk in stored:
                        self._kept.add(self._spill.put(chunk))

    def resume_at(self, stream: Stream) -> int:
        """With the next two, this is `servers.work.Resumable`. The work's bytes come next."""
        with self._lock:
            if self._raw is None:
                self._chunker.flush()
                self._chunker.seal()
                self._raw = RawPosition(self._chunker, self._earlier)
        return self.needed_from(stream)

    def needed_from(self, stream: Stream) -> int:
        return self._raw.needed_from(stream) if self._raw else 0

    def break_off(self, stream: Stream) -> None:
        with self._lock:
            if self._raw:
                self._raw.break_off(stream)

    def take_bookmark(self, taken: list[Chunk]) -> Bookmark | None:
        """The bookmark to store with the chunks that `take` has just given, if any."""
        with self._lock:
            if not taken:
                return self._raw.bookmark() if self._raw and not self._is_stored else None
            end = taken[-1].end
            bookmark = self._bookmarks.get(end)
            self._bookmarks = {at: later for at, later in self._bookmarks.items() if at > end}
        return bookmark

    def note_stored(self, bookmark: Bookmark) -> None:
        """Let the server drop the output before this bookmark."""
        if self._raw:
            self._raw.stored = bookmark

    def follow(self, spooled: SpooledOutput) -> dict[str, Any]:
        """Let a keeper's output come next. Returns what the keeper must know to produce it."""
        with self._lock:
            self._chunker.seal()
            self._spooled, self._spooled_from = spooled, self.size
        return {
            "offset": self.size,
            "secrets": self._chunker.secrets,
            "sought": list(self._chunker.is_found),
            "is_output_wanted": self._is_wanted,
        }

    def end_following(self, facts: dict[str, Any] | None) -> None:
        """Go on after the keeper's output. Its facts are missing if the keeper was killed."""
        assert self._spooled
        with self._lock:
            self._chunker.skip_to(self._spooled.end(facts))
            if facts:
                self._chunker.lengths.update(facts["lengths"])
                self._chunker.is_found.update(dict.fromkeys(facts["found"], True))

    def why_incomplete(self) -> str:
        """After `end_following`: why the keeper's output is not all there. Empty if it is."""
        return self._spooled.why_incomplete() if self._spooled and self._is_wanted else ""

    def take(self, most: int) -> list[Chunk]:
        """The oldest chunks that are not stored yet, until they hold `most` bytes."""
        taken: list[Chunk] = []
        with self._lock:
            self._chunker.seal()
            while most > 0 and self._is_stored and (more := self._take_next(most)):
                taken += more
                most -= sum(chunk.end - chunk.start for chunk in more)
        return taken

    def close(self) -> None:
        """Drop what is held, once the result is stored."""
        with self._lock:
            self._unstored, self._kept = HeadAndTail(), None
            self._is_stored = self._is_wanted = False
            self._spill.close()

    def _take_next(self, most: int) -> list[Chunk]:
        is_own_first = self._unstored and self._unstored.oldest.start < self._spooled_from
        if self._spooled and not is_own_first and (chunks := self._spooled.take(most)):
            return chunks
        return [self._spill.get(self._unstored.pop_oldest())] if self._unstored else []

    def _add(self, chunk: Chunk) -> None:
        if self._is_wanted:
            chunk = self._spill.put(chunk)
        if self._is_stored:
            self._unstored.add(chunk)
        if self._kept is not None:
            self._kept.add(chunk)
        if self._raw and self._is_stored:
            self._bookmarks[chunk.end] = self._raw.bookmark()
