"""How much is kept on disk, and for how long."""

from pydantic import Field

from streamhmm.base.documents import Section
from streamhmm.base.times import Duration


class StorageSettings(Section):
    history: int = Field(
        default=20_000, ge=1
    )  # observations for each stream; never less than a refit's
    # Of how many of each stream's last observations to keep what was published.
    results: int = Field(default=10_000, ge=0)  # never more than its history
    forecasts: int = Field(default=1000, ge=0)
    checkpoint_every: int = Field(default=500_000, ge=1)  # observations; bounds the time to recover
    expire_after: Duration | None = None  # forget a stream that has been idle for this long
