"""Admitting past data to live streams."""

from dataclasses import replace

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.engine import Engine
from streamhmm.engine.ingest.intake import Admission, Intake
from streamhmm.engine.ingest.observations import Readings
from streamhmm.engine.settings import Limits


def admit_history(engine: Engine, readings: Readings, limits: Limits, keep: int) -> Admission:
    """Leave out what is held already, and what is too old to be kept, so that twice is as once."""
    tables, wanted = engine.tables, np.zeros(len(readings.ts), dtype=np.bool_)
    for position, name in enumerate(readings.names):
        own, row = np.flatnonzero(readings.source == position)[-keep:], tables.rows.get(name)
        if row is not None and tables.streams["count"][row] > keep:
            own = own[readings.ts[own] > engine.past(row, keep).ts.min()]
        wanted[own] = True
    kept = {name: getattr(readings, name)[wanted] for name in ("source", "ts", "values")}
    admission = Intake(engine, limits).admit(replace(readings, **kept), NO_TIME, is_past=True)
    for refusal in admission.refusals:
        raise ValueError(f"{readings.names[kept['source'][refusal.row]]}: {refusal.reason}")
    return admission
