"""The rows of the engine's tables: one for each stream and each feed, and one for each result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.base.times import NO_TIME

Rows = NDArray[np.void]
NONE = -1
NEVER = 1 << 62
DAYS_KEPT = 15  # of a timetable: two weeks, and today

# Stored by position, so add only at the end.
STATUSES = (
    "ok",
    "missing",
    "warming_up",
    "impossible",
    "revised",
    "late",
    "excluded",
    "out_of_range",
)
OK, MISSING, WARMING_UP, IMPOSSIBLE, REVISED, TOO_LATE, LEFT_OUT, OUT_OF_RANGE = range(
    len(STATUSES)
)

# When to refit: shared by streams that have their own model and feeds that have a shared one.
SCHEDULE = [
    ("model", "i8"),  # its number
    ("count", "i8"),  # of observations; a stream's `seq`
    ("due", "i8"),  # the count at which to refit
    ("not_before", "i8"),  # the time before which not to
    ("fitted", "i8"),  # the count at the last refit
    ("origin", "i8"),  # and at the last reset, before which nothing is learned from
    ("tainted", "?"),  # its model has learned from readings that were since set aside
    ("relearned", "i8"),  # the time of the last refit that a revision called for
]

STREAM = np.dtype(
    [
        *SCHEDULE,
        # Places in the arenas.
        ("packed", "i8"),  # its model's; NONE while it is cold
        ("memory", "i8"),
        ("last_values", "i8"),
        ("feed", "i4"),
        ("symbols", "i4"),  # how many it has introduced
        ("stale", "?"),  # its memory should be replayed under its feed's model
        ("symbolic", "?"),
        ("numeric", "?"),
        # Time.
        ("lates", "i4"),  # late observations in a row
        ("in_step", "i4"),  # readings in the current interval
        ("dates", "i4"),  # how many of its times have been plain dates
        ("last_steps", "i8"),  # before its newest observation, in case that is revised
        ("clock", "i8"),  # the newest time
        ("late_clock", "i8"),
        ("left_clock", "i8"),  # where its clock was before it was set back, or NEVER
        ("step_time", "i8"),  # the middle of the current interval
        ("heard", "i8"),  # when its last observation arrived
        ("lag", "i8"),  # how long after its time the newest arrived
        ("pace", "f8"),  # the usual time between its observations
        ("irregular", "f8"),  # the recent share of them that were far from it
        # Readings out of order; see `control/corrections.py`.
        ("amended", "i8"),  # the count at the last of them
        ("corrected", "i8"),  # and when it was last run again in time order
        ("corrected_at", "i8"),
        ("imported", "?"),  # some are yet to be run under a model
        # Its likeliest state, known by its label, and the time of that stay's first observation.
        ("label", "f8"),
        ("since", "i8"),
        ("in_state", "i8"),  # observations in a row
        ("label_before", "f8"),  # before its newest observation, in case that is revised
        ("since_before", "i8"),
        ("sure_label", "f8"),  # the last state that it was surely in
        ("sure_since", "i8"),
        ("came_from", "f8"),  # the one before that
        # How its forecasts have done, as means that slowly forget.
        ("scored", "i8"),
        ("coverage", "f8"),
        ("error", "f8"),
        ("naive_error", "f8"),
        ("misses", "f8"),  # since the last refit, forgetting quickly
        # Alerts.
        ("open", "i4"),  # a bit for each kind
        ("calm", "i4"),  # ordinary observations in a row
        ("stuck", "i4"),  # the feature of the last flatline
        ("gaps", "i4"),
        ("opened_at", "i8"),  # the count at the last incident
        ("peak", "f8"),  # its highest score
        ("last_reading", "i8"),  # when a usable one last arrived
        ("longest_gap", "f8"),
        ("usual_gap", "f8"),
        ("odd_feature", "i8"),  # of the last incident
        ("side", "f8"),  # of what was expected that it was on: 1, -1, or 0 for neither
        ("edge", "f8"),
        ("beyond", "f8"),  # the recent share of readings that are still past that
        ("hot_model", "i8"),  # that it ran when it last scored high
        # What people have said of it; see `notes.py` and `alerts/marks.py`.
        ("precedents", "i4", (2,)),  # the span of its own
        ("like", "i4"),  # the feature that last matched one
        ("grace", "i4"),  # observations for which that still counts
        ("at_fault", "i4"),  # a bit for each kind whose open alert is marked as a fault
        ("excluded", "?"),  # its newest observation was
        # Its stay, as it is now or was when it got stuck.
        ("stuck_label", "f8"),
        ("steps", "f8"),
        ("usual_steps", "f8"),
        ("stuck_steps", "f8"),
        ("cycling", "?"),
        # Its timetable; see `alerts/timetable.py`.
        ("is_active", "?"),
        ("resting_label", "f8"),
        ("slot", "i8"),
        ("odd_slot", "i8"),  # at which it last left that
        ("watched", "i8", (DAYS_KEPT,)),
        ("active", "i8", (DAYS_KEPT,)),
    ],
    align=True,
)

FEED = np.dtype(
    [
        *SCHEDULE,
        ("features", "i4"),
        ("columns", "i4"),  # that its models read
        ("width", "i4"),  # the same, with its limits
        ("result_size", "i4"),  # the most numbers in any of its streams' results
        ("cost", "f8"),  # the most that one of their observations takes; see `slices.py`
        ("given", "?"),  # whether its model came from a file
        ("hold", "?"),
        ("revisions", "?"),
        ("alert_line", "f8"),  # the anomaly score that opens an alert
        ("silence", "i8"),
        ("shared", "?"),  # whether its streams have one model
        ("refits", "?"),
        ("looks_ahead", "?"),  # Python has more to add to each of its results
        ("interval", "i8"),
        ("range", "f8", 2),  # NaN where it has none, or that comes in a column
        ("range_columns", "i8", 2),
        ("standing", "i4"),  # the columns up to here, from `columns`, stand until another comes
        ("holidays", "i8", 2),  # the span of their days among the constants
        ("coming", "i8", 2),  # and of the columns at which each input's coming values begin
        ("levels", "i8", 2),  # the span of its quantile levels among the constants
        ("zone", "i8", 2),  # and of its time zone's changes, followed by their offsets
    ],
    align=True,
)

RESULT = np.dtype(
    [
        ("stream", "i8"),
        ("feed", "i8"),
        ("seq", "i8"),
        ("ts", "i8"),
        ("status", "i4"),
        ("state", "i4"),
        ("model", "i8"),
        ("log_likelihood", "f8"),
        ("p_value", "f8"),
        ("anomaly_score", "f8"),
        ("alert", "?"),
        ("late", "?"),  # it is older than the stream's newest, so it left the belief alone
        ("since", "i8"),
        ("stay_seconds", "f8"),
        ("left", "i8"),  # the state that it has surely just left, or NONE
        ("lasted", "f8"),  # seconds in that
    ],
    align=True,
)

# What the detector made of an observation. The first four have a bit for each kind.
INCIDENT = np.dtype(
    [
        ("opened", "i4"),
        ("resolved", "i4"),
        ("adopted", "i4"),  # of those resolved; the rest have recovered
        ("closed", "i4"),
        ("feature", "i8"),  # the one at fault, and what was expected of it
        ("low", "f8"),
        ("high", "f8"),
        ("value", "f8"),  # as the models saw it, through a gauge of this form
        ("form", "i8"),
        ("signal", "i8"),  # the most unusual, with its window, feature and means
        ("window", "i8"),
        ("odd_feature", "i8"),
        ("recent", "f8"),
        ("usual", "f8"),
        ("flat_feature", "i8"),  # the flattest, and its run of identical readings
        ("run", "i8"),
        ("stuck_run", "i8"),  # the run of the feature that last flatlined
        ("steps", "f8"),  # of its stay: so far, usually, and to be stuck
        ("usual_steps", "f8"),
        ("stuck_steps", "f8"),
        ("step", "f8"),  # its length in time, or 0
        ("pace", "f8"),  # the usual time between its observations
        ("short_stays", "f8"),  # in a row, if that is the greater worry
        ("slot", "i8"),
        ("is_active", "?"),
    ],
    align=True,
)


def new_streams(count: int) -> Rows:
    streams = np.zeros(count, STREAM)
    for name in ("model", "packed", "memory", "last_values", "feed"):
        streams[name] = NONE
    streams["clock"] = streams["not_before"] = streams["last_reading"] = NO_TIME
    streams["left_clock"] = NEVER
    streams["stuck_steps"] = np.inf
    streams["calm"] = 1 << 20  # it has never had an incident
    return streams


def grown(table: NDArray[Any], size: int) -> NDArray[Any]:
    """The table with room for at least `size` rows, doubling so that growth costs little."""
    if size <= len(table):
        return table
    larger = np.zeros((max(size, 2 * len(table)), *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger
