"""paramiko's SFTP client, with several requests under way at once, but never more than a few.

Its own prefetching holds a whole file in memory if the target is slower than the source, and its
pipelined writes drop the server's refusals.
"""

import struct
from collections import deque
from collections.abc import Iterable
from typing import Any

from paramiko import Channel, Message, SFTPClient, SFTPError
from paramiko.sftp import (
    CMD_DATA,
    CMD_EXTENDED,
    CMD_INIT,
    CMD_READ,
    CMD_STATUS,
    CMD_VERSION,
    CMD_WRITE,
    SFTP_EOF,
    SFTP_OK,
    int64,
)

from servers.files.store import CHUNK_BYTES, Chunks

#: What every server must take in one request. OpenSSH says that it takes more.
_SAFE_BYTES = 32 * 1024
#: How much may be asked for, or be unconfirmed, at once.
_UNDER_WAY_BYTES = 2 * 1024 * 1024
_LIMITS = b"limits@openssh.com"

# paramiko's stubs leave out the methods that are used here.
_Base: Any = SFTPClient


class Status(Exception):
    """The server's answer to a request that it did not carry out."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


class Client(_Base):  # type: ignore[misc]
    def __init__(self, channel: Channel) -> None:
        self.extensions: set[bytes] = set()
        #: Answers that came before their turn. A server may answer in any order.
        self._early: dict[int, tuple[int, bytes]] = {}
        self._unread = memoryview(b"")
        super().__init__(channel)
        self._read_bytes = self._write_bytes = _SAFE_BYTES
        if _LIMITS in self.extensions:
            limits = self.ask(CMD_EXTENDED, _LIMITS)
            _packet, most_read, most_written = (limits.get_int64() for _ in range(3))
            self._read_bytes = min(most_read or _SAFE_BYTES, CHUNK_BYTES)
            self._write_bytes = min(most_written or _SAFE_BYTES, CHUNK_BYTES)

    def ask(self, kind: int, *arguments: object) -> Message:
        """One request and its answer. Answers to requests that were given up are passed over."""
        answer_kind, body = self._answer(self._send(kind, *arguments))
        self._early.clear()
        if answer_kind == CMD_STATUS:
            self._require_success(answer_kind, body)
        return Message(body[4:])

    def read_all(self, handle: bytes, size: int) -> Chunks:
        """The file's first `size` bytes, or fewer if it ends before."""
        asked: deque[tuple[int, int, int]] = deque()
        ahead = 0
        while asked or ahead < size:
            while ahead < size and len(asked) * self._read_bytes < _UNDER_WAY_BYTES:
                asked.append(self._ask_for(handle, ahead, min(self._read_bytes, size - ahead)))
                ahead += asked[-1][2]
            number, offset, length = asked.popleft()
            if not (data := self._data(number, length)):
                return
            if len(data) < length:
                asked.appendleft(self._ask_for(handle, offset + len(data), length - len(data)))
            yield data

    def write_all(self, handle: bytes, chunks: Iterable[bytes]) -> None:
        unconfirmed: deque[int] = deque()
        offset = 0
        for piece in _in_pieces(chunks, self._write_bytes):
            if len(unconfirmed) * self._write_bytes >= _UNDER_WAY_BYTES:
                self._confirm(unconfirmed.popleft())
            unconfirmed.append(self._send(CMD_WRITE, handle, int64(offset), piece))
            offset += len(piece)
        for number in unconfirmed:
            self._confirm(number)

    def _send(self, kind: int, *arguments: object) -> int:
        return int(self._async_request(type(None), kind, *arguments))

    def _ask_for(self, handle: bytes, offset: int, length: int) -> tuple[int, int, int]:
        return self._send(CMD_READ, handle, int64(offset), length), offset, length

    def _data(self, number: int, most: int) -> bytes:
        kind, body = self._answer(number)
        if kind == CMD_DATA:
            return body[8 : 8 + min(int.from_bytes(body[4:8]), most)]
        try:
            self._require_success(kind, body)
        except Status as status:
            if status.code != SFTP_EOF:
                raise
        return b""

    def _confirm(self, number: int) -> None:
        self._require_success(*self._answer(number))

    def _require_success(self, kind: int, body: bytes) -> None:
        if kind != CMD_STATUS:
            raise SFTPError("it gave an answer of the wrong kind")
        message = Message(body[4:])
        if (code := message.get_int()) != SFTP_OK:
            raise Status(code, message.get_binary()[:500].decode(errors="replace"))

    def _answer(self, number: int) -> tuple[int, bytes]:
        while number not in self._early:
            kind, body = self._read_packet()
            if self._expecting.pop(answered := int.from_bytes(body[:4]), None) is None:
                raise SFTPError("it answered a request that was not made")
            self._early[answered] = kind, body
        return self._early.pop(number)

    # The rest replaces paramiko's own methods.

    def _send_version(self) -> int:
        self._send_packet(CMD_INIT, Message(struct.pack(">I", 3)))
        kind, body = self._read_packet()
        if kind != CMD_VERSION:
            raise SFTPError("it does not speak SFTP")
        message = Message(body)
        version = message.get_int()
        while name := message.get_binary():
            self.extensions.add(name)
            message.get_binary()
        return version

    def _read_all(self, count: int) -> bytes:
        pieces = []
        while count:
            # Take all that has come, since the channel moves what is left in it at each read.
            self._unread = self._unread or memoryview(self.sock.recv(2 * _UNDER_WAY_BYTES))
            if not self._unread:
                raise EOFError
            pieces.append(self._unread[:count])
            self._unread = self._unread[count:]
            count -= len(pieces[-1])
        return b"".join(pieces)

    def _write_all(self, data: bytes) -> None:
        offset, most = 0, self.sock.out_max_packet_size
        while offset < len(data):
            if not (sent := self.sock.send(data[offset : offset + most])):
                raise EOFError
            offset += sent


def _in_pieces(chunks: Iterable[bytes], most: int) -> Chunks:
    """Pieces of the largest size, since each costs a request and an answer."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        whole = len(data) - len(data) % most
        for start in range(0, whole, most):
            yield data[start : start + most]
        rest = data[whole:]
    if rest:
        yield rest
