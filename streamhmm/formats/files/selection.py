"""What the caller says about a file. Whatever is left out is worked out."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """A column is its name, in any letter case, or its number from 1 where there is no header."""

    value: Sequence[str] = ()  # several make a vector
    time: str | None = None
    stream: Sequence[str] = ()  # "" among them says that no other column names streams
    since: str | None = None  # rows before this date or time are left out
    labels: str | None = None  # read as text
    extras: Sequence[str] = ()  # further numeric columns; true and false are 1 and 0
    timezone: str = "UTC"  # of times that name none
    day_first: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    wide: bool = False  # each value column is a stream
    expressions: Sequence[str] = ()  # those of the names that are JMESPath, the value's first
    # If not None, the value is a symbol, and these words are, even if they look missing or numeric.
    symbols: Sequence[str] | None = None

    @property
    def names(self) -> list[str]:
        """Every column asked for."""
        asked = [*self.value, self.time, *self.stream, self.labels, *self.extras]
        return [name for name in asked if name]
