"""What people have said about periods of a stream: excluded, a fault, or normal."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from streamhmm.engine.ingest.observations import EXCLUDED, FAULT, Bytes
from streamhmm.hmm.kernels.compiling import Ints

Verdict = Literal["excluded", "fault", "normal"]
FLAGS = {"excluded": EXCLUDED, "fault": FAULT}
PRECEDENT = np.dtype([("kind", "i8"), ("which", "f8"), ("low", "f8"), ("high", "f8")])
Precedent = tuple[int, float, float, float]  # see `alerts/marks.py`


class Note(Struct, frozen=True):
    verdict: Verdict
    start: int
    end: int  # included; NEVER for a fault that goes on
    alert: str = ""  # the id of the one that was marked
    precedents: tuple[Precedent, ...] = ()


def flagged(flags: Bytes, ts: Ints, notes: Sequence[Note]) -> Bytes:
    """The flags as the notes now have them, whatever they were when the readings arrived."""
    flags = flags & ~np.uint8(EXCLUDED | FAULT)
    for note in notes:
        flags[(note.start <= ts) & (ts <= note.end)] |= FLAGS.get(note.verdict, 0)
    return flags


def exclusions(notes: Sequence[Note]) -> list[Note]:
    return [note for note in notes if note.verdict == "excluded"]
