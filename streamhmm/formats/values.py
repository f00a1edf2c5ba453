"""A payload's or a file's value as a reading: a number, a symbol's key, or NaN for missing."""

import math

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, reading_of
from streamhmm.hmm.arrays import LARGEST

# `none` is a fair symbol, but `None` is how Python and ESPHome say that they have no reading.
MISSING_WORDS = frozenset({"", "nan", "null", "na", "n/a", "#n/a", "unavailable", "unknown"})


class Unusable(ValueError):
    """Input that cannot be used. `code` labels the metric."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class ValueReader:
    def __init__(self, feed: Feed, longest_symbol: int) -> None:
        symbols = feed.model.emission.symbol_names if feed.model else ()
        self._known = {symbol.casefold(): symbol for symbol in symbols}
        self._numeric, self._longest = feed.symbolic is False, longest_symbol

    def read(self, given: object, spellings: dict[float, str]) -> float:
        """A symbol's spelling is noted in `spellings`."""
        if isinstance(given, bool):
            return float(given) if self._numeric else self.read(str(given).lower(), spellings)
        if not isinstance(given, str):
            return number(given)
        word = given.strip()
        if word.casefold() in self._known:
            word = self._known[word.casefold()]
        elif word == "None" or word.casefold() in MISSING_WORDS:
            return math.nan
        elif self._numeric or _spells_a_number(word):
            return number(word)
        elif len(word) > self._longest:
            reason = f"a symbol is longer than {self._longest} characters (limits.symbol_length)"
            raise Unusable("too_large", reason)
        elif not word.isprintable():
            raise Unusable("malformed", "the value holds characters that cannot be printed")
        if (key := reading_of(word)) >= SYMBOL_FLOOR:
            spellings.setdefault(key, word)
        return key


def number(given: object) -> float:
    """A number, also from text or a flag; NaN for a missing one."""
    if given is None:
        return math.nan
    if isinstance(given, str):
        word = given.strip().casefold()
        if word == "none" or word in MISSING_WORDS:
            return math.nan
        given = float(word) if _spells_a_number(word) else {"true": 1, "false": 0}.get(word, given)
    if not isinstance(given, int | float):
        raise Unusable("not_a_number", f"expected a number, not {given!r:.60}")
    if abs(given) > LARGEST:
        raise Unusable("not_a_number", f"the value is infinite, or larger than {LARGEST:g}")
    return float(given)


def _spells_a_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return "_" not in word
