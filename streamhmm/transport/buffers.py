"""A buffer each way around a socket, so that a batch of packets costs one system call."""

import io
import ssl

from streamhmm.transport.dial import Socket

CHUNK_BYTES = 1 << 15
WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BufferedSocket:
    """Only `fill` and `flush` touch the socket, and neither blocks."""

    def __init__(self, sock: Socket) -> None:
        sock.setblocking(False)
        self.raw = sock
        self.unsent = bytearray()
        self._unread = io.BytesIO()

    @property
    def has_decrypted(self) -> bool:
        """Whether TLS holds bytes that the event loop cannot see, and would not wake us for."""
        return hasattr(self.raw, "pending") and self.raw.pending() > 0

    def fill(self) -> int:
        """Replace what has been read with the next chunk, and return its size: 0 if none came."""
        try:
            chunk = self.raw.recv(CHUNK_BYTES)
        except WOULD_BLOCK:
            return 0
        if not chunk:
            raise EOFError
        self._unread = io.BytesIO(chunk)
        return len(chunk)

    def read(self, size: int) -> bytes:
        """Like `recv`, from the current chunk."""
        if data := self._unread.read(size):
            return data
        raise BlockingIOError

    def flush(self) -> None:
        """Write as much as the socket takes."""
        try:
            # A WebSocket reports 0 until the whole of its frame is out.
            while self.unsent and (written := self.raw.send(self.unsent[: 8 * CHUNK_BYTES])):
                del self.unsent[:written]
        except WOULD_BLOCK:
            pass
