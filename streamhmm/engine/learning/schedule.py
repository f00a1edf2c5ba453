"""When a model is next refitted: often while it knows little, then less so."""

from datetime import timedelta

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.settings import RefitSettings
from streamhmm.engine.state.rows import NEVER, NONE
from streamhmm.hmm.kernels.compiling import inlined, inner
from streamhmm.hmm.kernels.layout import View

FIRST_FIT = 30  # observations; fewer give no useful spread
FIRST_REFIT_OF_A_GIVEN_MODEL = 200  # before then, the data know less than its author
FEWEST_NEW = 10  # observations between refits, since a candidate is tested on some of them
# The most observations between refits, while the window fills and once it is full.
LONGEST_YOUNG, LONGEST_GROWN = 500, 2000
OLD = 4  # windows, after which one refit a window will do unless its fit slips


def plan(row: View, refit: RefitSettings | None, now: int, streams: int = 1) -> None:
    """Set a stream's or a feed's next refit, counting from its last one."""
    origin, every = int(row["origin"]), refit and refit.every
    fitted = max(int(row["fitted"]) - origin, 0)
    row["not_before"] = NO_TIME
    if row["model"] == NONE:
        row["due"] = max(FIRST_FIT, fitted + FEWEST_NEW)
    elif refit is None:
        row["due"] = NEVER
    elif isinstance(every, int):
        row["due"] = min(max(FIRST_FIT, fitted + every), NEVER)
    elif isinstance(every, timedelta) and now != NO_TIME:
        row["due"] = max(FIRST_FIT, fitted + FEWEST_NEW)
        row["not_before"] = now + every // MICROSECOND
    elif fitted:
        windows = fitted / (refit.window * streams)
        longest = LONGEST_YOUNG if windows < 1 else LONGEST_GROWN
        longest = max(longest, refit.window * (windows >= OLD)) * streams
        row["due"] = fitted + min(max(fitted // 4, FEWEST_NEW), longest)
    else:
        row["due"] = FIRST_REFIT_OF_A_GIVEN_MODEL
    row["due"] = min(row["due"] + origin, NEVER)


def start_over(row: View) -> None:
    """Refit now, and let the new model win, since the old one knows what it should not."""
    if row["fitted"] > row["origin"]:
        row["tainted"], row["due"], row["not_before"] = True, row["count"], NO_TIME


def postpone(row: View) -> None:
    row["due"] = row["count"] + FIRST_FIT


@inlined
def is_due(stream: View, feed: View, ts: int) -> bool:
    count, due, not_before = stream.count, stream.due, stream.not_before
    if feed.shared:
        count, due, not_before = feed.count, feed.due, feed.not_before
    return bool(count >= due and (ts >= not_before or ts == NO_TIME))


@inner
def hurry(stream: View, feed: View) -> None:
    """Bring forward the refit of a stream's own model, which has stopped fitting."""
    if feed.refits and not feed.shared:
        stream.due = min(stream.due, stream.fitted + FEWEST_NEW)
        stream.not_before = NO_TIME
