"""When a model is next refitted: often while it knows little, then less so."""

from datetime import timedelta

from streamhmm.base.times import MICROSECOND, NO_TIME
from streamhmm.engine.settings import RefitSettings
from streamhmm.engine.state.tables import NEVER, NONE, Row
from streamhmm.hmm.kernels.compiling import inner

FIRST_FIT = 30  # observations
FIRST_REFIT_OF_A_GIVEN_MODEL = 200
FEWEST_NEW = 10  # observations between refits, since a candidate is tested on some of them


def plan(row: Row, refit: RefitSettings | None, now: int, streams: int = 1) -> None:
    """Set a stream's or a feed's next refit, counting from its last one."""
    fitted, every = int(row["fitted"]), refit and refit.every
    row["not_before"] = NO_TIME
    if row["model"] == NONE:
        row["due"] = max(FIRST_FIT, fitted + FEWEST_NEW)
    elif refit is None:
        row["due"] = NEVER
    elif isinstance(every, int):
        row["due"] = max(FIRST_FIT, fitted + every)
    elif isinstance(every, timedelta) and now != NO_TIME:
        row["due"] = max(FIRST_FIT, fitted + FEWEST_NEW)
        row["not_before"] = now + every // MICROSECOND
    elif fitted:
        longest = (500 if fitted < refit.window * streams else 2000) * streams
        row["due"] = fitted + min(max(fitted // 4, FEWEST_NEW), longest)
    else:
        row["due"] = FIRST_REFIT_OF_A_GIVEN_MODEL


@inner
def hurry(stream: Row, feed: Row) -> None:
    """Bring forward the refit of a stream's own model, which has stopped fitting."""
    if feed.refits and not feed.shared:
        stream.due = min(stream.due, stream.fitted + FEWEST_NEW)
        stream.not_before = NO_TIME
