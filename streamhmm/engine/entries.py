"""Everything that changes the engine. Its tables are a fold over these, which the journal keeps."""

from typing import Literal

from msgspec import Struct

from streamhmm.engine.ingest.observations import Gathering
from streamhmm.engine.state.notes import Note

Outcome = Literal["accepted", "rejected", "failed", "rolled_back", "replayed"]


class StoredModel(Struct, frozen=True):
    """A predictor's document, and what results need of it, so that they parse nothing."""

    version: str
    document: bytes  # JSON, from which the rest can be made again
    states: tuple[str, ...]
    symbols: tuple[str, ...]


class Observed(Struct, tag="observed", omit_defaults=True):
    """Observations, with the streams and symbols that they introduce."""

    observations: bytes
    width: int  # of each
    joined: list[tuple[int, str, int]] = []  # row, name and feed
    symbols: list[tuple[int, float, str]] = []  # stream, key and spelling, of those new to it
    turned_symbolic: list[int] = []
    gatherings: dict[str, Gathering] = {}  # of the joined streams that it touches
    quiet: bool = False  # they are past history, which opens no alert


class Refitted(Struct, tag="refitted", omit_defaults=True):
    """The end of a refit, of one stream's own model or of a feed's shared one."""

    feed: int
    stream: int | None  # None for a shared model
    outcome: Outcome
    count: int  # of the observations that the refit knew of
    at: int  # when it ended
    note: str = ""
    model: StoredModel | None = None  # None if the current one stays
    # The streams that run the model from now on, each with its memory. Those and the packed model
    # only save time: under another layout they are ignored, and made again.
    memories: dict[int, bytes] = {}
    packed: bytes = b""
    layout: str = ""


class Expired(Struct, tag="expired"):
    """Streams that are forgotten, as they have been idle for long or were deleted."""

    streams: list[int]
    deleted: bool = False


class Noted(Struct, tag="noted"):
    """All the notes that some streams have from now on."""

    notes: dict[int, list[Note]]


class Reset(Struct, tag="reset"):
    """A stream learns afresh, from its next observation."""

    stream: int


class Renamed(Struct, tag="renamed"):
    stream: int
    name: str
    feed: int


class Ticked(Struct, tag="ticked"):
    """Time has passed with the worker listening: corrections and alerts that wait on it are due."""


class Resumed(Struct, tag="resumed"):
    """The worker is listening again."""


Entry = Observed | Refitted | Expired | Ticked | Resumed | Noted | Reset | Renamed
